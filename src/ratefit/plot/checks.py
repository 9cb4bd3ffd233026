"""Pictures of a model's residuals."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ratefit import explore
from ratefit.arrays import Floats, Ints
from ratefit.data.frames import Data
from ratefit.errors import RatefitError
from ratefit.evaluate.binned import pooled_binned_residuals
from ratefit.evaluate.by_factor import variable_of
from ratefit.evaluate.pooling import pool, sampled
from ratefit.evaluate.thinning import ALL_ROWS, thinned
from ratefit.explore.residual_rows import influence, pearson_size, shown
from ratefit.formula.values import Factor, Numbers
from ratefit.model.fit import Fit
from ratefit.model.model import Model, check_model
from ratefit.model.residuals import fitted_residuals
from ratefit.plot import canvas, marks
from ratefit.plot.canvas import BLUE, GREY, INK, ORANGE, PALE, Panels
from ratefit.plot.clouds import Scale, draw_cloud, draw_trend
from ratefit.plot.inputs import MOST_LEVELS, Groups, as_groups, grouping
from ratefit.plot.quantiles import draw_boxes, draw_qq
from ratefit.plot.relations import mark_dates
from ratefit.plot.shapes import Bins, are_fine, beyond_note, bin_edges, draw_histogram, height_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def diagnostics(model: Model, *, ax: Panels = None) -> Figure:
    """R's four: residuals against fitted values, normal qq, scale against location, and residuals against leverage.

    The three rows of largest residual, and of largest Cook's distance, carry their place in the data, from 0. After
    fuse() or an elastic net there is no leverage, so residuals are only scaled, and the last panel has them in order.

    Args:
        model: A fitted model.
        ax: Four matplotlib Axes, in place of a new figure.
    """
    fit = _fit(model, "diagnostics")
    selected, note, hat = model.penalised is not None and model.penalised.selects, None, None
    if not selected:
        model.require_fit_in_memory("diagnostics()", likelihood=True, shrunk=True)
    if fit.sample.size > ALL_ROWS:
        some = thinned(fit, leverage=not selected, pearson=True)
        fit, note = some.fit, some.note
    pearson = fitted_residuals(fit, "pearson")
    if selected:
        standard, scaling = fitted_residuals(fit, "deviance") / np.sqrt(model.dispersion), "Scaled"
    else:
        table, scaling = influence(model, fit), "Standardized"
        hat, standard, cooks = (table[name].to_numpy() for name in ("leverage", "std_residual", "cooks_distance"))
    if np.isnan(standard).all():
        raise RatefitError("The model fits every row exactly, so it has no residuals to check. Use fewer terms.")
    linear = model.family == "gaussian" and model.link == "identity"
    location, kind = "Fitted value" if linear else "Linear predictor", "" if linear else "deviance "
    x, size = Scale.of(fit.means.eta, location), np.abs(standard)
    largest, axes = _largest(size), canvas.panels(ax, 4, size=(9, 7.2))

    _draw_residuals(axes[0], fit, x, pearson, largest)
    canvas.label(axes[0], location, _name(model, "pearson"), "Residuals against fitted", room=44)
    draw_qq(axes[1], _groups(fit, standard, "residual").samples[0])
    canvas.label(axes[1], "Normal quantile", f"{scaling} {kind}residual", "Normal qq", room=44)
    _draw_residuals(axes[2], fit, x, np.sqrt(size, out=size), largest, zero=False)
    short = scaling if hat is None else "Std."
    canvas.label(axes[2], location, f"√|{short} {kind}residual|", "Scale against location", room=44)
    canvas.finished(axes[2], note)
    if hat is None:
        _draw_residuals(axes[3], fit, Scale.of(_places(fit), "row"), standard, largest)
        canvas.label(axes[3], "Row", f"Scaled {kind}residual", "Residuals in row order", room=44)
        canvas.note(axes[3], "No leverage is valid after selection.")
        return canvas.figure_of(axes[0])
    # Cook's distance is a function of leverage and the Pearson residual, so its contours need that one.
    pulled = standard if linear else np.copysign(pearson_size(cooks, hat, model.edf), pearson)
    _draw_residuals(axes[3], fit, Scale.of(hat, "leverage"), pulled, _largest(cooks))
    _draw_cooks_contours(axes[3], model.edf)
    pearsons = "" if linear else "Pearson "
    canvas.label(axes[3], "Leverage", f"Standardized {pearsons}residual", "Residuals against leverage", room=44)
    return canvas.figure_of(axes[0])


def residuals(
    model: Model, against: str | None = None, *, type: str = "deviance", seed: int = 1, ax: Axes | None = None
) -> Figure:
    """Residuals against the fitted values or another variable, with their trend.

    Args:
        model: A fitted model.
        against: Any column or expression, in the model or not. A factor gets a box for each level.
        type: One of those of `Model.residuals`, or "standardized".
        seed: For quantile residuals, which are randomised.
        ax: A matplotlib Axes to draw on, in place of a new figure.
    """
    fit = _fit(model, "residuals")
    column = None if against is None else variable_of(fit.sample, against)
    against = against and model.predictor.coding.shortened(against)
    x_name = against or ("Fitted value" if fit.sample.response.scale is None else "Fitted rate")
    if column is not None and (isinstance(column, Factor) or column.kind == "condition"):
        column = grouping(column, x_name, 2, MOST_LEVELS)
    rows, name = shown(model, type, seed, column), _name(model, type)
    x = Numbers(rows.fit.means.mu) if rows.against is None else rows.against
    if isinstance(x, Factor):
        frame = draw_boxes(ax, _groups(rows.fit, rows.values, name, x_name, x))
        marks.rule(frame.ax, 0, upright=frame.sideways)
        frame.label(x_name, name, f"Residuals by {x_name}")
        return canvas.finished(frame.ax, rows.note)
    scale, ax = Scale.of(x.values, x_name), canvas.single(ax)
    _draw_residuals(ax, rows.fit, scale, rows.values)
    mark_dates(ax, x)
    canvas.label(ax, x_name, name, f"Residuals against {against or 'fitted'}")
    return canvas.finished(ax, rows.note)


def residual_order(model: Model, *, type: str = "deviance", seed: int = 1, ax: Axes | None = None) -> Figure:
    """Residuals against each row's place in the data, from 0. A drift or a wave means that rows are not independent.

    Args:
        model: A fitted model.
        type: One of those of `Model.residuals`, or "standardized".
        seed: For quantile residuals, which are randomised.
        ax: A matplotlib Axes to draw on, in place of a new figure.
    """
    _fit(model, "residual_order")
    rows, ax = shown(model, type, seed), canvas.single(ax)
    _draw_residuals(ax, rows.fit, Scale.of(_places(rows.fit), "row"), rows.values)
    canvas.number_axis(ax.xaxis, whole=True)
    canvas.label(ax, "Row", _name(model, type), "Residuals in the order of the rows")
    return canvas.finished(ax, rows.note)


def residual_histogram(
    model: Model, *, type: str = "deviance", bins: Bins = None, seed: int = 1, ax: Axes | None = None
) -> Figure:
    """The residuals under their normal curve. For counts and events, only type="quantile" should look normal.

    Args:
        model: A fitted model.
        type: One of those of `Model.residuals`, or "standardized".
        bins: How many bars, or their edges, as in `histogram`.
        seed: For quantile residuals, which are randomised.
        ax: A matplotlib Axes to draw on, in place of a new figure.
    """
    _fit(model, "residual_histogram")
    rows = shown(model, type, seed)
    groups = _groups(rows.fit, rows.values, _name(model, type), exact=are_fine(bins))
    (sample,), (low, high) = groups.samples, groups.range
    law = explore.fit_distribution(sample.values, "normal", repeats=sample.repeats) if high > low else None
    edges, ax = bin_edges(groups, bins), canvas.single(ax)
    draw_histogram(ax, sample, edges, law)
    canvas.label(ax, groups.name, height_name(edges), "Distribution of residuals")
    return canvas.finished(ax, " ".join(filter(None, [rows.note, beyond_note(groups, edges)])))


def binned_residuals(model: Model, data: Data = None, *, bins: int = 50, ax: Axes | None = None) -> Figure:
    """`rf.binned_residuals`: about 95% of the bins' mean residuals should lie within two standard errors of zero.

    Args:
        model: A fitted model.
        data: Other rows than those fitted, such as a test set.
        bins: How many, of about equal size.
        ax: A matplotlib Axes to draw on, in place of a new figure.
    """
    table = pooled_binned_residuals(model, bins, data)
    x, y, margin = (table[name].to_numpy() for name in ("fitted", "residual", "two_se"))
    ax, outside = canvas.single(ax), np.abs(y) > margin
    band = ax.fill_between(x, -margin, margin, color=PALE, linewidth=0, gid="band")
    marks.rule(ax, 0)
    within = marks.dots(ax, x[~outside], y[~outside], "within", BLUE)
    beyond = marks.dots(ax, x[outside], y[outside], "beyond", ORANGE)
    canvas.label(ax, "Mean fitted value", "Mean residual", "Binned residuals")
    entries = [
        (band, "±2 standard errors"),
        (within, f"{(~outside).sum()} within"),
        (beyond, f"{outside.sum()} beyond"),
    ]
    canvas.legend(ax, entries, "above")
    return canvas.figure_of(ax)


def _fit(model: Model, function: str) -> Fit:
    check_model(model, f"{function}()")
    return model.require_fit_in_memory(f"{function}()")


def _name(model: Model, kind: str) -> str:
    raw = model.family == "gaussian" and kind in ("deviance", "pearson")
    weighted = model.fit is not None and model.fit.sample.response.weights is not None
    return ("Weighted residual" if weighted else "Residual") if raw else f"{kind.capitalize()} residual"


def _places(fit: Fit) -> Floats:
    return np.arange(fit.sample.size, dtype=float) if fit.sample.rows is None else fit.sample.rows.astype(float)


def _groups(
    fit: Fit, values: Floats, name: str, by: str | None = None, factor: Factor | None = None, *, exact: bool = False
) -> Groups:
    repeats = fit.sample.response.repeats
    pools = pool(
        lambda rows: (values[rows], [None if repeats is None else repeats[rows]]), len(values), factor, exact=exact
    )
    return as_groups(name, pools, by, factor)


def _largest(values: Floats, count: int = 3) -> Ints:
    some = np.sort(np.nan_to_num(values[sampled(len(values))]))
    rows = np.flatnonzero(values >= some[-min(count, len(some))])
    return rows[np.argsort(values[rows])[-count:]]


def _draw_residuals(
    ax: Axes, fit: Fit, x: Scale, values: Floats, named: Ints | None = None, *, zero: bool = True
) -> None:
    y, repeats = Scale.of(values, "residual", 100), fit.sample.response.repeats
    draw_cloud(ax, x, y, repeats)
    draw_trend(ax, x, y, repeats)
    if zero:
        marks.rule(ax, 0)
    placed: list[tuple[Floats, int]] = []
    for row in [] if named is None else named[::-1]:
        spot = np.array([x.codes[row] / x.steps, y.codes[row] / y.steps])
        crowd = max((below + 1 for other, below in placed if (np.abs(spot - other) < (0.2, 0.05)).all()), default=0)
        side, place = -1 if spot[0] > 0.7 else 1, row if fit.sample.rows is None else fit.sample.rows[row]
        marks.dots(ax, x.values[[row]], values[[row]], "named", INK, 3.6)
        words = ax.annotate(str(place), (x.values[row], values[row]), (4 * side, -8 * crowd), "data", "offset points")
        words.set(ha="left" if side > 0 else "right", va="center", size=7.5, color=INK, in_layout=False)
        placed.append((spot, crowd))


def _draw_cooks_contours(ax: Axes, rank: float) -> None:
    (left, right), (low, high) = ax.get_xlim(), ax.get_ylim()
    hat = np.linspace(max(left, right / 1000), min(right, 1), 100)
    entries = []
    for distance, style in ((0.5, ":"), (1, "-.")):
        size = pearson_size(distance, hat, rank)
        if size.min() < max(-low, high):
            contour = marks.line(ax, [*hat, np.nan, *hat], [*size, np.nan, *-size], "cooks", GREY, 1, style)
            entries.append((contour, f"Cook's distance {distance}"))
    ax.set(xlim=(left, right), ylim=(low, high))
    if entries:
        canvas.legend(ax, entries)
