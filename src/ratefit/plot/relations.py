"""How variables go together: scatter plots, and a fitted line with its bands."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from ratefit.arrays import Floats
from ratefit.data.columns import as_names
from ratefit.data.frames import Data, as_table
from ratefit.errors import RatefitError, check_share, listed
from ratefit.evaluate.by_factor import variable_of
from ratefit.evaluate.pooling import sampled
from ratefit.explore.variables import Names, numeric_names, repeats_of
from ratefit.formula.columns import rows_where
from ratefit.formula.distinct import tally
from ratefit.formula.scope import Scope
from ratefit.formula.syntax import column_node
from ratefit.formula.values import Numbers, to_series
from ratefit.model.model import Model, check_model
from ratefit.plot import canvas, marks
from ratefit.plot.canvas import ORANGE, SKY, Panels
from ratefit.plot.clouds import Scale, draw_cloud, draw_trend
from ratefit.plot.inputs import numbers
from ratefit.plot.words import distinct_labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_PAIRED = 8


def scatter(
    data: Data,
    x: str,
    y: str,
    *,
    trend: bool = False,
    repeats: str | None = None,
    where: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """One number against another. For a model's line through them, see `fitted_line`.

    Args:
        data: A table, or the path of a file.
        x: The column or expression along the foot.
        y: That up the side.
        trend: Add a smooth line through the mean of y.
        repeats: A column that counts how many identical rows each row stands for.
        where: A condition that the rows must meet, such as "claims > 0".
        ax: A matplotlib Axes to draw on, in place of a new figure.
    """
    table = rows_where(as_table(data, "scatter()"), where)
    across, up, counts = numbers(table, x), numbers(table, y), repeats_of(table, repeats)
    scales = Scale.of(across.values, x), Scale.of(up.values, y)
    ax = canvas.single(ax)
    draw_cloud(ax, *scales, counts)
    if trend:
        draw_trend(ax, *scales, counts)
    mark_dates(ax, across, up)
    canvas.label(ax, x, y, f"{y} against {x}")
    return canvas.figure_of(ax)


def fitted_line(model: Model, *, level: float = 0.95, ax: Axes | None = None) -> Figure:
    """The rows of a model in one number, with its line or curve, the band for the mean and that for a new row.

    With exposure or weights, the points are rates and the prediction band is for one unit.

    Args:
        model: A fitted model whose formula reads one numeric predictor.
        level: Of both bands.
        ax: A matplotlib Axes to draw on, in place of a new figure.
    """
    check_model(model, "fitted_line()")
    check_share("level", level)
    sample, coding = model.require_fit_in_memory("fitted_line()").sample, model.predictor.coding
    nodes, response = coding.terms.variables, sample.response
    columns = Scope(sample.table).names([*nodes, *coding.terms.offsets])
    source = variable_of(sample, columns[0]) if len(columns) == 1 else None
    if not isinstance(source, Numbers) or source.kind == "condition":
        raise RatefitError(
            f"fitted_line() draws a model in one number, and this one reads {listed(columns) or 'none'}. Use "
            "observed_fitted() or relativities()."
        )
    if any(node.calls("cred") for node in nodes):
        raise RatefitError("A cred() factor has levels and no line. Use credibility() or observed_fitted().")
    # log(y) ~ log(x) is drawn on the scale where it is straight.
    node = nodes[0] if len(nodes) == 1 and isinstance(sample.values[nodes[0]], Numbers) else column_node(columns[0])
    across, x_name = variable_of(sample, node.text), node.value if node.kind == "name" else node.text
    assert isinstance(across, Numbers) and coding.terms.response is not None
    y_name = coding.terms.response.text + (f" / {model.options.exposure}" if model.options.exposure else "")
    rates = response.y if response.exposure is None or response.scale is not None else response.y / response.exposure
    new = _even_rows(model, columns[0], source)
    x = Scope(as_table(new), coding.learnt, frozen=True).column(node)
    assert isinstance(x, Numbers)
    scales = Scale.of(across.values, x_name), Scale.of(rates, y_name)
    ax = canvas.single(ax)
    draw_cloud(ax, *scales, response.repeats)
    mark_dates(ax, across)
    canvas.label(ax, x_name, y_name, coding.shortened(model.formula))
    _draw_bands(ax, model, new[np.argsort(x.values)], Numbers(np.sort(x.values)), level)
    return canvas.figure_of(ax)


def _even_rows(model: Model, name: str, source: Numbers) -> pl.DataFrame:
    """Rows across the fitted range, each of one unit of exposure and weight."""
    (low, high), table = source.range, model.require_fit_in_memory("fitted_line()").sample.table
    points = np.linspace(low, high, 100)
    if low > 0:
        points = np.union1d(points, np.geomspace(low, high, 30))
    roles = [role for role in (model.options.exposure, model.options.weights) if role in table.names and role != name]
    rows = to_series(Numbers(points, source.kind), name).to_frame()
    return rows.with_columns(pl.lit(1.0).alias(role) for role in set(roles) if role)


def _draw_bands(ax: Axes, model: Model, new: pl.DataFrame, x: Numbers, level: float) -> None:
    entries: list[tuple[object, str]] = []
    fitted = marks.line(ax, x.values, model.predict(new), "fit", ORANGE)
    if model.predictor.covariance is None:
        canvas.note(ax, "No intervals are valid after selection.")
    else:
        mean = model.predict_interval(new, level=level)
        band = ax.fill_between(x.values, mean["lower"], mean["upper"], color=ORANGE, alpha=0.25, lw=0, gid="confidence")
        band.set_zorder(2)
        entries.append((band, f"{100 * level:g}% for the mean"))
    if entries and model.options.method in ("lm", "glm") and not model.predictor.family.is_binomial:
        row = model.predict_interval(new, "prediction", level=level)
        limits = [
            marks.line(ax, x.values, row[end], f"prediction {end}", ORANGE, 1.1, "--") for end in ("lower", "upper")
        ]
        unit = "one unit" if model.options.exposure or model.options.weights else "a new row"
        entries.append((limits[0], f"{100 * level:g}% for {unit}"))
    canvas.legend(ax, [(fitted, "Fitted"), *entries], "above")


def scatter_matrix(
    data: Data, columns: Names | None = None, *, repeats: str | None = None, where: str | None = None, ax: Panels = None
) -> Figure:
    """A scatter plot of each pair of numbers, with histograms on the diagonal.

    Args:
        data: A table, or the path of a file.
        columns: Two to eight columns or expressions. By default, the numeric columns.
        repeats: A column that counts how many identical rows each row stands for.
        where: A condition that the rows must meet, such as "claims > 0".
        ax: A square array of matplotlib Axes, in place of a new figure.
    """
    table = rows_where(as_table(data, "scatter_matrix()"), where)
    names = [n for n in numeric_names(data, table) if n != repeats] if columns is None else as_names("columns", columns)
    if not 2 <= len(names) <= _MOST_PAIRED:
        raise RatefitError(
            f"A scatterplot matrix takes 2 to {_MOST_PAIRED} columns, and has {len(names)}. Name them; correlation() "
            "shows more."
        )
    values, counts, size = [numbers(table, name) for name in names], repeats_of(table, repeats), len(names)
    scales = [Scale.of(value.values, name, 100) for value, name in zip(values, names)]
    side = min(2.3 * size + 0.6, 11.5)
    axes, labels = canvas.panels(ax, size * size, columns=size, size=(side, side)), distinct_labels(names, 36)
    for (row, column), panel in zip(np.ndindex(size, size), axes):
        if row == column:
            _draw_margin(panel, scales[row], counts)
        elif row > column:
            draw_cloud(panel, scales[column], scales[row], counts, 2.8)
        else:
            panel.set_visible(False)
        mark_dates(panel, values[column], values[row] if row > column else None)
        panel.tick_params(labelbottom=row == size - 1, labelleft=column == 0, labelsize=7.5)
        canvas.label(panel, labels[column] if row == size - 1 else None, None if column else labels[row], room=24)
    return canvas.figure_of(axes[0])


def _draw_margin(ax: Axes, scale: Scale, repeats: Floats | None) -> None:
    counts = tally(scale.codes, scale.steps + 1, repeats)[:-1]
    edges, some = np.linspace(scale.low, scale.high, scale.steps + 1), scale.values[sampled(len(scale.values))]
    firsts = np.arange(0, scale.steps, 5 if len(some) > 500 else 10)
    counts, edges = np.add.reduceat(counts, firsts), edges[[*firsts, -1]]
    if 1 < edges[1] - edges[0] < 10 and not (some % 1 > 0).any():  # bars hold unequally many whole numbers
        each = Scale.of(np.arange(scale.low, scale.high + 1, dtype=float), "", scale.steps)
        counts /= np.add.reduceat(tally(each.codes, scale.steps), firsts).clip(1)
    marks.boxes(ax, (edges[:-1], edges[1:]), (0, counts), "bars", SKY, "white")
    ax.set(yticks=[], ylim=(0, None))
    ax.grid(False)


def mark_dates(ax: Axes, x: Numbers, y: Numbers | None = None) -> None:
    for axis, value in ((ax.xaxis, x), (ax.yaxis, y)):
        if value is not None and value.kind == "date":
            canvas.date_axis(axis)
