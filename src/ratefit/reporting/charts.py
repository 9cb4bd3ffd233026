"""Pictures of tables that the page has cut down, to the levels that it may show and has room for."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from ratefit.arrays import Floats
from ratefit.plot import canvas, marks
from ratefit.plot.canvas import BLUE, ORANGE
from ratefit.plot.levels import LevelAxes
from ratefit.plot.words import shortened
from ratefit.reporting.cells import levels

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def is_curve(table: pl.DataFrame) -> bool:
    return table.dtypes[0].is_numeric() or table.dtypes[0].is_temporal()


def _level_axes(table: pl.DataFrame, unit: str) -> tuple[LevelAxes, Floats]:
    axes, places = LevelAxes.of(None, levels("", table.to_series()).cells), np.arange(table.height, dtype=float)
    if table["exposure"].sum():
        axes.exposure_bars(places, table["exposure"].fill_null(0).to_numpy(), shortened(unit, 24))
    return axes, places


def observed_fitted(table: pl.DataFrame, name: str, rate: str, unit: str, *, ordered: bool) -> Figure:
    """Levels with no order are not joined by a line."""
    axes, places = _level_axes(table, unit)
    fitted = marks.line(axes.ax, *axes.xy(places, table["fitted"].to_numpy()), "fitted", ORANGE, 1.4 * ordered)
    fitted.set(marker="|" if axes.sideways else "_", markersize=6 if ordered else 11, markeredgewidth=1.8)
    observed = marks.dots(axes.ax, *axes.xy(places, table["observed"].to_numpy()), "observed", BLUE, 4.5)
    canvas.label(axes.ax, *axes.xy(name, rate), room=40)
    if not axes.sideways:
        canvas.legend(axes.ax, [(observed, "Observed"), (fitted, "Fitted")], "above")
    return canvas.figure_of(axes.ax)


def relativities(table: pl.DataFrame, name: str, scale: str, unit: str, neutral: float) -> Figure:
    """`table` has the levels or points, then `value`, `lower`, `upper` and `exposure`."""
    value, lower, upper = (table[each].cast(pl.Float64).to_numpy() for each in ("value", "lower", "upper"))
    if is_curve(table):
        axes, points = LevelAxes(canvas.single(None)), table.to_series()
        x = (points.dt.epoch("d") if points.dtype.is_temporal() else points).to_numpy()
        axes.ax.fill_between(x, lower, upper, color=BLUE, alpha=0.2, linewidth=0)
        marks.line(axes.ax, x, value, "effects")
        if points.dtype.is_temporal():
            canvas.date_axis(axes.ax.xaxis)
    else:
        axes, places = _level_axes(table, unit)
        marks.strokes(axes.ax, *axes.xy((places, places), (lower, upper)), "intervals", BLUE, 1.5)
        marks.dots(axes.ax, *axes.xy(places, value), "effects", BLUE, 5.5)
    marks.rule(axes.ax, neutral, upright=axes.sideways)
    drawn = np.concatenate([value, lower, upper, [neutral]])
    drawn = drawn[np.isfinite(drawn)]
    if neutral and drawn.max() > 8 * drawn.min() > 0:
        axes.log_values()
    canvas.label(axes.ax, *axes.xy(name, scale), room=40)
    return canvas.figure_of(axes.ax)
