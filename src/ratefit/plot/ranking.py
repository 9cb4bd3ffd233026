"""How well predictions rank and match outcomes. The arguments are those of the tables of the same names."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import polars as pl

from ratefit import evaluate
from ratefit.arrays import Floats
from ratefit.errors import RatefitError, RatefitWarning
from ratefit.evaluate.inputs import Values, events_and_scores, totals
from ratefit.plot import canvas, marks
from ratefit.plot.canvas import BLUE, GREEN, ORANGE
from ratefit.plot.inputs import array
from ratefit.plot.levels import LevelAxes
from ratefit.plot.pooling import EXACT_ROWS, over_chunks, pool, sampled

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Result = TypeVar("Result")

_CURVE_POINTS = 600
_LINES = {"actual": BLUE, "predicted": ORANGE, "current": GREEN}


def roc(actual: Values, score: Values, *, ax: Axes | None = None) -> Figure:
    """The share of events caught against the share of other rows flagged, with the area under the curve."""
    events, scores = array(actual, "actual"), array(score, "score")
    if len(scores) <= EXACT_ROWS or len(events) != len(scores):
        found = evaluate.roc(events, scores)
        x, y, area = found.curve["false_positive_rate"].to_numpy(), found.curve["sensitivity"].to_numpy(), found.auc
    else:
        x, y, area = _pooled_roc(events, scores)
    ax = _draw_shares(ax, x[::-1], y[::-1], f"AUC {area:.3f}", "lower right")
    canvas.label(ax, "False positive rate (1 − specificity)", "True positive rate (sensitivity)", "ROC curve")
    return canvas.figure_of(ax)


def _pooled_roc(actual: Floats, score: Floats) -> tuple[Floats, Floats, float]:
    def plain(rows: slice) -> bool:
        return bool(((actual[rows] == 0) | (actual[rows] == 1)).all() and np.isfinite(score[rows]).all())

    if not all(over_chunks(plain, len(score))) or (actual[sampled(len(score))] == actual[0]).all():
        events, score = events_and_scores(actual, score)  # it names the fault, or leaves out the gaps
        actual = events  # type: ignore[assignment]
    (pooled,) = pool(lambda rows: (np.asarray(score[rows], float), [None, actual[rows]]), len(score), ranks=True)
    firsts = np.unique(pooled.keys, return_index=True)[1]
    rows, cases = np.add.reduceat(pooled.sums, firsts, axis=1)
    x, y = (1 - np.append(0, counts.cumsum()) / counts.sum() for counts in (rows - cases, cases))
    return x, y, float(-np.trapezoid(y, x))


def lorenz(actual: Values, predicted: Values, *, exposure: Values | None = None, ax: Axes | None = None) -> Figure:
    """The share of outcomes against the share of exposure, from the lowest predicted rate, with the Gini index."""

    def tables(rows: dict[str, Any], exposure: Values) -> tuple[pl.DataFrame, float]:
        curve = evaluate.lorenz(*rows.values(), exposure=exposure)
        with warnings.catch_warnings(action="ignore", category=RatefitWarning):  # the curve has given them
            return curve, evaluate.gini(*rows.values(), exposure=exposure)

    curve, index = _from_pools({"actual": actual, "predicted": predicted}, exposure, tables)
    ax = _draw_shares(
        ax, curve["exposure_share"].to_numpy(), curve["actual_share"].to_numpy(), f"Gini {index:.3f}", "upper left"
    )
    share = "rows" if exposure is None else "exposure"
    canvas.label(ax, f"Share of {share}, lowest predicted rate first", "Share of actual", "Lorenz curve")
    return canvas.figure_of(ax)


def lift(
    actual: Values, predicted: Values, *, exposure: Values | None = None, bands: int = 10, ax: Axes | None = None
) -> Figure:
    """Actual and predicted rates in bands of equal exposure, from the lowest predicted rate."""
    table = _from_pools(
        {"actual": actual, "predicted": predicted},
        exposure,
        lambda rows, exposure: evaluate.lift(*rows.values(), exposure=exposure, bands=bands),
    )
    return _draw_bands(ax, table, exposure is not None, "Band of predicted rate, lowest first", "Lift")


def double_lift(
    actual: Values,
    predicted: Values,
    current: Values,
    *,
    exposure: Values | None = None,
    bands: int = 10,
    ax: Axes | None = None,
) -> Figure:
    """Three rates in bands of predicted / current. The better model follows the actual rate at both ends."""
    table = _from_pools(
        {"actual": actual, "predicted": predicted, "current": current},
        exposure,
        lambda rows, exposure: evaluate.double_lift(*rows.values(), exposure=exposure, bands=bands),
    )
    return _draw_bands(ax, table, exposure is not None, "Band of predicted / current, lowest first", "Double lift")


def calibration(table: pl.DataFrame, *, ax: Axes | None = None) -> Figure:
    """The table of `rf.calibration`: each band's actual over predicted, with its interval."""
    if not isinstance(table, pl.DataFrame) or not {"predicted_rate", "ratio", "lower", "upper"} <= {*table.columns}:
        raise RatefitError("calibration() draws a table, as in rf.plot.calibration(rf.calibration(actual, predicted)).")
    x, ratio, lower, upper = (table[name].to_numpy() for name in ("predicted_rate", "ratio", "lower", "upper"))
    ax = canvas.single(ax)
    marks.rule(ax, 1)
    marks.strokes(ax, (x, x), (lower, upper), "intervals", BLUE, 1.5)
    marks.dots(ax, x, ratio, "ratios", BLUE, 6)
    canvas.label(ax, "Predicted rate", "Actual / predicted", "Calibration")
    return canvas.figure_of(ax)


def _from_pools(
    given: dict[str, Values], exposure: Values | None, table: Callable[[dict[str, Any], Values], Result]
) -> Result:
    """A `table` of the rows or, if they are many, of their totals in pools of nearly equal rank."""
    rows = {name: array(values, name) for name, values in given.items()}
    time = None if exposure is None else array(exposure, "exposure")
    size, divisors = len(rows["actual"]), ("predicted", "current") if "current" in rows else ()
    if size <= EXACT_ROWS or any(
        len(values) != size for values in (*rows.values(), rows["actual"] if time is None else time)
    ):
        return table(rows, time)

    def plain(part: slice) -> bool:
        finite = all(np.isfinite(values[part]).all() for values in rows.values())
        return finite and (time is None or 0 < time[part].min() <= time[part].max() < np.inf)

    if all(over_chunks(plain, size)):  # a sample is enough for the caution about rates
        totals(
            {name: values[sampled(size)] for name, values in rows.items()},
            None if time is None else time[sampled(size)],
        )
    else:
        rows = totals(rows, time)
        time = rows.pop("exposure")
    if any(rows[name].min() <= 0 for name in divisors):
        return table(rows, time)  # which refuses them, with the true count of rows

    def read(part: slice) -> tuple[Floats, list[Floats | None]]:
        own, predicted = None if time is None else time[part], np.asarray(rows["predicted"][part], float)
        divisor = rows["current"][part] if divisors else own
        return predicted if divisor is None else predicted / divisor, [own, *(values[part] for values in rows.values())]

    (pooled,) = pool(read, len(rows["actual"]), ranks=True)
    with warnings.catch_warnings(action="ignore", category=RatefitWarning):  # cautions are about rows, not pools
        return table(dict(zip(rows, pooled.sums[1:])), pooled.sums[0])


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
