"""Actual against expected claims."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from ratefit.actuarial.experience.comparison import RESULTS
from ratefit.arrays import Floats
from ratefit.data.frames import Data, as_table
from ratefit.errors import RatefitError
from ratefit.explore.variables import levels_of
from ratefit.plot import canvas, marks
from ratefit.plot.levels import MOST_TABLE_LEVELS, LevelAxes, level_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def actual_vs_expected(table: Data, *, ax: Axes | None = None) -> Figure:
    """The ratios of actual to expected and their intervals, over bars of what was expected.

    Args:
        table: From `rf.actual_vs_expected`. Its first `by` column runs along the axis, and a second gives the colours.
        ax: A matplotlib Axes to draw on, in place of a new figure.
    """
    cells = as_table(table, "plot.actual_vs_expected()").frame()
    by = _by_columns(cells)
    along = cells[by[0]] if by else pl.Series("", ["All"])
    numeric = along.dtype.is_numeric() and not along.has_nulls() and along.n_unique() > 12
    if numeric:
        axes, places = LevelAxes(canvas.single(ax)), along.cast(pl.Float64).to_numpy()
        canvas.number_axis(axes.ax.xaxis, whole=along.dtype.is_integer())
    else:
        labels, places = _levels(along, MOST_TABLE_LEVELS)
        axes = LevelAxes.of(ax, labels)
    distinct, positions = np.unique(places, return_inverse=True)
    step = float(np.diff(distinct).min()) if numeric else 1.0
    names, series = _levels(cells[by[1]], len(canvas.COLOURS)) if len(by) > 1 else ([""], np.zeros(cells.height))
    places = places + step * 0.6 * (series - (len(names) - 1) / 2) / len(names)
    entries = []
    for number, (name, colour) in enumerate(zip(names, canvas.COLOURS)):
        rows = series == number
        ratio, lower, upper = (cells[column].to_numpy()[rows] for column in ("ratio", "lower", "upper"))
        marks.strokes(axes.ax, *axes.xy((places[rows], places[rows]), (lower, upper)), "interval", colour)
        entries.append((marks.dots(axes.ax, *axes.xy(places[rows], ratio), "ratio", colour, 4 if numeric else 5), name))
    marks.rule(axes.ax, 1, upright=axes.sideways)
    canvas.number_axis(axes.value_axis, percent=True)
    axes.label(along.name, "Actual / expected", "Actual against expected")
    _limit_view(axes, cells)
    expected = np.bincount(positions, cells["expected"].to_numpy()).astype(np.float64)
    axes.exposure_bars(distinct, expected, "Expected", 0.8 * step)
    if len(by) > 1:
        canvas.legend(axes.ax, entries, title=by[1])
    return canvas.figure_of(axes.ax)


def _by_columns(cells: pl.DataFrame) -> list[str]:
    if not set(RESULTS) <= set(cells.columns) or cells["ratio"].null_count() == cells.height:
        raise RatefitError('Pass the table that rf.actual_vs_expected(data, "actual", "expected", by) returns.')
    by = [name for name in cells.columns if name not in RESULTS]
    if len(by) > 2 or (not by and cells.height > 1):
        raise RatefitError(f"The table is by {len(by)} columns, and the plot shows one or two. Compare by those.")
    return by


def _levels(key: pl.Series, most: int) -> tuple[list[str], Floats]:
    """The labels of the levels, and each row's place among them."""
    levels = levels_of(key)
    if len(levels) > most:
        raise RatefitError(f"{key.name!r} has {len(levels):,} levels, and the plot shows {most}. Merge or filter some.")
    places = {level: place for place, level in enumerate(levels)}
    return level_names(levels).to_list(), np.array([places[level] for level in key], np.float64)


def _limit_view(axes: LevelAxes, cells: pl.DataFrame) -> None:
    """A cell that expects next to nothing has a vast interval, which would flatten the rest. Every ratio is shown."""
    ratio, upper = (cells[name].drop_nulls().to_numpy() for name in ("ratio", "upper"))
    top = max(1, ratio.max(), 2 * np.median(upper))
    if upper.max() > top:
        (axes.ax.set_xlim if axes.sideways else axes.ax.set_ylim)(-0.03 * top, 1.05 * top)
        canvas.note(axes.ax, "The widest intervals run off the scale.")
