"""How well predictions rank and match outcomes. The arguments are those of the tables of the same names."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from ratefit.arrays import Floats
from ratefit.data.frames import Data
from ratefit.errors import RatefitError
from ratefit.evaluate.bands import double_lift_table, lift_table
from ratefit.evaluate.concentration import gini_index, lorenz_curve
from ratefit.evaluate.inputs import Totals, Values, refuse_partitions
from ratefit.evaluate.outcomes import are_arrays, outcomes
from ratefit.evaluate.pooled_measures import pooled_roc, pooled_totals
from ratefit.model.model import Model
from ratefit.partitions.parts import Parts, Whole
from ratefit.plot import canvas, marks
from ratefit.plot.canvas import BLUE, GREEN, ORANGE
from ratefit.plot.levels import LevelAxes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_CURVE_POINTS = 600
_LINES = {"actual": BLUE, "predicted": ORANGE, "current": GREEN}


def roc(actual: Values, score: Values, *, ax: Axes | None = None) -> Figure:
    """The share of events caught against the share of other rows flagged, with the area under the curve.

    Args:
        actual: Each row's outcome: 0 or 1, or a boolean.
        score: Higher where the event is more likely.
        ax: A matplotlib Axes to draw on, in place of a new figure.
    """
    refuse_partitions("roc", actual, score)
    found = pooled_roc(actual, score)
    x, y = (found.curve[name].to_numpy()[::-1] for name in ("false_positive_rate", "sensitivity"))
    ax = _draw_shares(ax, x, y, f"AUC {found.auc:.3f}", "lower right")
    canvas.label(ax, "False positive rate (1 − specificity)", "True positive rate (sensitivity)", "ROC curve")
    return canvas.figure_of(ax)


def lorenz(actual: Values, predicted: Values, *, exposure: Values | None = None, ax: Axes | None = None) -> Figure:
    """The share of outcomes against the share of exposure, from the lowest predicted rate, with the Gini index.

    Args:
        actual: Each row's outcome, as a total over its exposure.
        predicted: Each row's predicted total, as `predict` gives it.
        exposure: Each row's exposure. Without it, a row is one unit.
        ax: A matplotlib Axes to draw on, in place of a new figure.
    """
    refuse_partitions("lorenz", actual, predicted, exposure)
    x, y = lorenz_curve(Whole(pooled_totals({"actual": actual, "predicted": predicted}, exposure)), "predicted")
    ax = _draw_shares(ax, x, y, f"Gini {gini_index(x, y):.3f}", "upper left")
    share = "rows" if exposure is None else "exposure"
    canvas.label(ax, f"Share of {share}, lowest predicted rate first", "Share of actual", "Lorenz curve")
    return canvas.figure_of(ax)


def lift(
    actual: Values,
    predicted: Values = None,
    *,
    exposure: Values | None = None,
    data: Data = None,
    bands: int = 10,
    ax: Axes | None = None,
) -> Figure:
    """Actual and predicted rates in bands of equal exposure, from the lowest predicted rate.

    Args:
        actual: Each row's outcome, as a total over its exposure.
        predicted: Each row's predicted total, as `predict` gives it.
        exposure: Each row's exposure. Without it, a row is one unit.
        data: With names of columns in place of arrays, their table. With a model, other rows than those fitted.
        bands: How many, of about equal exposure. Ties may make them fewer.
        ax: A matplotlib Axes to draw on, in place of a new figure.
    """
    table = lift_table(_rows("lift", {"actual": actual, "predicted": predicted}, exposure, data), bands)
    return draw_lift(table, _exposed(table, actual, exposure), ax)


def double_lift(
    actual: Values,
    predicted: Values,
    current: Values = None,
    *,
    exposure: Values | None = None,
    data: Data = None,
    bands: int = 10,
    ax: Axes | None = None,
) -> Figure:
    """Three rates in bands of predicted / current. The better model follows the actual rate at both ends.

    Args:
        actual: Each row's outcome, as a total over its exposure.
        predicted: Each row's predicted total, as `predict` gives it.
        current: Each row's total under the other model.
        exposure: Each row's exposure. Without it, a row is one unit.
        data: With names of columns in place of arrays, their table. With a model, other rows than those fitted.
        bands: How many, of about equal exposure. Ties may make them fewer.
        ax: A matplotlib Axes to draw on, in place of a new figure.
    """
    rows = _rows("double_lift", {"actual": actual, "predicted": predicted, "current": current}, exposure, data)
    table = double_lift_table(rows, bands)
    return _draw_bands(
        ax, table, _exposed(table, actual, exposure), "Band of predicted / current, lowest first", "Double lift"
    )


def calibration(table: pl.DataFrame, *, ax: Axes | None = None) -> Figure:
    """Each band's actual over predicted, with its interval.

    Args:
        table: From `rf.calibration`.
        ax: A matplotlib Axes to draw on, in place of a new figure.
    """
    if not isinstance(table, pl.DataFrame) or not {"predicted_rate", "ratio", "lower", "upper"} <= {*table.columns}:
        raise RatefitError("calibration() draws a table, as in rf.plot.calibration(rf.calibration(actual, predicted)).")
    x, ratio, lower, upper = (table[name].to_numpy() for name in ("predicted_rate", "ratio", "lower", "upper"))
    ax = canvas.single(ax)
    marks.rule(ax, 1)
    marks.strokes(ax, (x, x), (lower, upper), "intervals", BLUE, 1.5)
    marks.dots(ax, x, ratio, "ratios", BLUE, 6)
    canvas.label(ax, "Predicted rate", "Actual / predicted", "Calibration")
    return canvas.figure_of(ax)


def draw_lift(table: pl.DataFrame, exposed: bool, ax: Axes | None = None) -> Figure:
    return _draw_bands(ax, table, exposed, "Band of predicted rate, lowest first", "Lift")


def _rows(function: str, given: dict[str, Values], exposure: Values | None, data: Data) -> Parts[Totals]:
    if not are_arrays(given, data) or any(value is None for value in given.values()):
        return outcomes(function, given, exposure, data)
    refuse_partitions(function, *given.values(), exposure)
    return Whole(pooled_totals(given, exposure))


def _exposed(table: pl.DataFrame, actual: Values, exposure: Values | None) -> bool:
    return exposure is not None or (isinstance(actual, Model) and (table["exposure"] != table["n"]).any())


def _draw_shares(ax: Axes | None, x: Floats, y: Floats, name: str, where: str) -> Axes:
    if len(x) > _CURVE_POINTS:  # even steps along the curve, with both ends of any jump
        length = np.append(0, np.hypot(np.diff(x), np.diff(y)).cumsum())
        after = length.searchsorted(np.linspace(0, length[-1], _CURVE_POINTS // 2))
        kept = np.unique(np.clip([*after, *(after - 1), len(x)], 0, len(x) - 1))
        x, y = x[kept], y[kept]
    ax = canvas.single(ax, (5.2, 5))
    entries = [(marks.line(ax, x, y, "curve"), name), (marks.diagonal(ax), "No skill")]
    for axis in (ax.xaxis, ax.yaxis):
        canvas.number_axis(axis, percent=True)
    canvas.legend(ax, entries, where)
    return ax


def _draw_bands(ax: Axes | None, table: pl.DataFrame, exposed: bool, name: str, title: str) -> Figure:
    frame, bands, entries = LevelAxes(canvas.single(ax)), table["band"].to_numpy(), []
    frame.exposure_bars(bands, table["exposure"].to_numpy(), "Exposure" if exposed else "Rows")
    for role, colour in _LINES.items():
        if role in table.columns:
            drawn = marks.line(frame.ax, bands, table[f"{role}_rate"], role, colour, 1.6)
            drawn.set(marker="o", markersize=5 if len(bands) <= 30 else 2.5)
            entries.append((drawn, role.capitalize()))
    canvas.number_axis(frame.ax.xaxis, whole=True)
    frame.ax.set_xlim(0.4, len(bands) + 0.6)
    frame.ax.grid(False, axis="x")
    frame.label(name, "Rate per unit of exposure" if exposed else "Mean", title)
    canvas.legend(frame.ax, entries, "above")
    return canvas.figure_of(frame.ax)
