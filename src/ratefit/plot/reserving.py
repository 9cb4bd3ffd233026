"""Pictures of a reserve: its triangle's residuals, and its simulated distribution."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from ratefit.actuarial.reserving.reserves import Reserve
from ratefit.actuarial.reserving.simulation import Simulation
from ratefit.arrays import Floats, Ints
from ratefit.errors import check_count, check_share, counted
from ratefit.formula.levels import level_label
from ratefit.plot import canvas, marks
from ratefit.plot.canvas import GREEN, INK, ORANGE, Panels
from ratefit.plot.clouds import Scale, draw_cloud
from ratefit.plot.inputs import check_result, read_groups
from ratefit.plot.shapes import bin_edges, draw_histogram
from ratefit.plot.words import distinct_labels, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_ROOM = 36  # characters along the foot of a panel


def reserve_residuals(reserve: Reserve, *, ax: Panels = None) -> Figure:
    """The scaled Pearson residuals by origin, development and calendar period, with each period's mean as a line.

    The model has no term for calendar periods, so a trend in the third panel, such as inflation, is one that it misses.

    Args:
        reserve: From `rf.reserve`.
        ax: Three matplotlib Axes, in place of a new figure.
    """
    check_result(reserve, Reserve, "reserve_residuals", "reserve()")
    cells = reserve.cells.filter(pl.col("residual").is_not_null() & (pl.col("fitted") > 0))
    periods = {
        "origin": reserve.by_origin["origin"],
        "development": reserve.factors["development"],
        "calendar": pl.Series(np.arange(1, cells["calendar"].to_numpy().max() + 1)),
    }
    axes, residuals = canvas.panels(ax, 3, size=(11, 3.8)), cells["residual"].to_numpy()
    for panel, (name, own) in zip(axes, periods.items()):
        labels = [level_label(period) for period in own]
        place = {period: k for k, period in enumerate(own)}
        _draw_periods(panel, np.array([place[period] for period in cells[name]]), residuals, labels)
        y_name = "Scaled Pearson residual" if panel is axes[0] else None
        canvas.label(panel, f"{name.capitalize()} period", y_name, f"By {name} period", room=40)
    canvas.note(axes[1], "The line joins each period's mean.")
    return canvas.figure_of(axes[0])


def _draw_periods(ax: Axes, places: Ints, residuals: Floats, labels: Sequence[str]) -> None:
    draw_cloud(ax, Scale.of(places.astype(float), "period"), Scale.of(residuals, "residual"))
    counts = np.bincount(places)
    (seen,) = np.nonzero(counts)
    marks.rule(ax, 0)
    marks.line(ax, seen, np.bincount(places, residuals)[seen] / counts[seen], "means", ORANGE, 1.6)
    labels = distinct_labels(labels, 16)
    step = math.ceil(len(labels) / max(_ROOM // (max(map(len, labels)) + 2), 2))
    ax.set_xticks(range(0, len(labels), step), labels[::step])
    for text in ax.get_xticklabels():
        literal(text)


def reserve_distribution(
    runs: Simulation, *, level: float = 0.995, bins: int | None = None, ax: Axes | None = None
) -> Figure:
    """The simulated totals of a reserve, with their mean, a high percentile and the mean beyond it.

    Args:
        runs: From `rf.reserve(...).simulate()`.
        level: Of the percentile.
        bins: How many bars. By default it follows from the spread and the number of values.
        ax: A matplotlib Axes to draw on, in place of a new figure.
    """
    check_result(runs, Simulation, "reserve_distribution", "reserve(...).simulate()")
    check_share("level", level)
    figures = (
        ("mean", "Mean", runs.mean, INK, "-"),
        ("percentile", f"{100 * level:.10g}% point", runs.percentile(level), ORANGE, "-"),
        ("tail mean", "Mean beyond it", runs.tail_mean(level), GREEN, "--"),
    )
    if bins is not None:
        check_count("bins", bins)
    groups = read_groups(runs.totals, None, None, None, None)
    edges, ax = bin_edges(groups, bins), canvas.single(ax, (8.4, 4.4))
    draw_histogram(ax, groups.samples[0], edges, None)
    decimals = int(np.clip(2 - math.floor(math.log10(runs.sd or 1)), 0, 10))
    entries = [
        (ax.axvline(value, color=colour, linewidth=1.5, linestyle=style, gid=name), f"{words}: {value:,.{decimals}f}")
        for name, words, value, colour, style in figures
    ]
    canvas.label(ax, "Total of future payments", "Share of runs", f"The reserve in {counted(len(runs), 'run')}")
    canvas.legend(ax, entries, "beside")
    return canvas.figure_of(ax)
