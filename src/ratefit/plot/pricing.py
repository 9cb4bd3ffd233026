"""Pictures of a rating plan's checks: consistency between periods, and dislocation."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from ratefit.actuarial.pricing import Consistency, Dislocation
from ratefit.errors import RatefitError, check_choice
from ratefit.plot import canvas, marks
from ratefit.plot.inputs import check_result
from ratefit.plot.levels import MOST_TABLE_LEVELS, LevelAxes, level_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D


def consistency(result: Consistency, term: str | None = None, *, ax: Axes | None = None) -> Figure:
    """A term's relativities and their intervals in each period.

    Args:
        result: From `rf.consistency`.
        term: By default, the least consistent one.
        ax: A matplotlib Axes to draw on, in place of a new figure.
    """
    check_result(result, Consistency, "consistency", "rf.consistency()")
    term = result.tests.sort("p_value", nulls_last=True)["term"][0] if term is None else term
    check_choice("term", term, result.tables)
    periods = result.tables[term].partition_by("period", as_dict=True)
    first = next(iter(periods.values()))
    keys = first[:, : first.columns.index("period")]
    p_value = result.tests.filter(term=term)["p_value"][0]
    title = f"Consistency of {term}" + ("" if p_value is None else f" (p = {p_value:.2g})")
    if keys.width == 1 and keys.dtypes[0] != pl.String:
        ax = canvas.single(ax, (canvas.SIZE[0] + 1, canvas.SIZE[1]))
        lines = _curves(ax, keys.to_series(), list(periods.values()))
        canvas.log_axis(ax, "y")
        canvas.label(ax, term, "relativity", title)
    else:
        axes = LevelAxes.of(ax, _labels(keys), extra_width=1)
        ax, lines = axes.ax, _points(axes, list(periods.values()))
        axes.log_values()
        axes.label(term, "relativity", title)
    canvas.legend(ax, [(line, str(period)) for line, (period,) in zip(lines, periods)], "beside", result.by)
    return canvas.figure_of(ax)


def _colour(place: int) -> str:
    return canvas.COLOURS[place % len(canvas.COLOURS)]


def _curves(ax: Axes, points: pl.Series, periods: list[pl.DataFrame]) -> list[Line2D]:
    dated = points.dtype == pl.Datetime
    x, lines = (points.dt.epoch("d") if dated else points).to_numpy(), []
    for k, table in enumerate(periods):
        relativity, lower, upper = table["relativity", "lower", "upper"].to_numpy().T
        ax.fill_between(x, lower, upper, color=_colour(k), alpha=0.12, linewidth=0)
        lines.append(marks.line(ax, x, relativity, "relativity", _colour(k), style="-" if k < 8 else "--"))
    marks.rule(ax, 1)
    if dated:
        canvas.date_axis(ax.xaxis)
    return lines


def _points(axes: LevelAxes, periods: list[pl.DataFrame]) -> list[Line2D]:
    lines = []
    for k, table in enumerate(periods):
        places = np.arange(table.height) + 0.6 * ((k + 0.5) / len(periods) - 0.5)
        relativity, lower, upper = table["relativity", "lower", "upper"].to_numpy().T
        marks.strokes(axes.ax, *axes.xy((places, places), (lower, upper)), "interval", _colour(k))
        lines.append(marks.dots(axes.ax, *axes.xy(places, relativity), "relativity", _colour(k), 5, "os"[k // 8 % 2]))
    marks.rule(axes.ax, 1, upright=axes.sideways)
    return lines


def dislocation(result: Dislocation, *, segments: bool = False, ax: Axes | None = None) -> Figure:
    """The share of exposure in each band of change in premium.

    Args:
        result: From `rf.dislocation`.
        segments: Draw each segment's change instead, with its range. The result must have been made with `by=`.
        ax: A matplotlib Axes to draw on, in place of a new figure.
    """
    check_result(result, Dislocation, "dislocation", "rf.dislocation()")
    title = f"Dislocation: {result.overall['change'][0]:+z.1%} in all"
    if not segments:
        axes, places = LevelAxes.of(ax, result.bands["band"].to_list()), np.arange(result.bands.height)
        spans = axes.xy((places - 0.4, places + 0.4), (0, result.bands["share"].to_numpy()))
        marks.boxes(axes.ax, *spans, "share", canvas.BLUE)
        axes.label("change in premium", "share of exposure", title)
    elif (table := result.segments) is not None:
        keys = table[:, : table.columns.index("policies")]
        axes, places = LevelAxes.of(ax, _labels(keys)), np.arange(table.height)
        change, least, most = table["change", "min_change", "max_change"].to_numpy().T
        marks.strokes(axes.ax, *axes.xy((places, places), (least, most)), "range", canvas.SKY, 3)
        marks.dots(axes.ax, *axes.xy(places, change), "change")
        marks.rule(axes.ax, 0, upright=axes.sideways)
        axes.label(", ".join(keys.columns), "change in premium, and its range", title)
    else:
        raise RatefitError("The result has no segments. Pass by= to dislocation().")
    canvas.number_axis(axes.value_axis, percent=True)
    return canvas.figure_of(axes.ax)


def _labels(keys: pl.DataFrame) -> list[str]:
    if keys.height > MOST_TABLE_LEVELS:
        raise RatefitError(
            f"There are {keys.height:,} levels, and a plot holds {MOST_TABLE_LEVELS}. Read the table instead."
        )
    return [", ".join(row) for row in zip(*map(level_names, keys))]
