"""An axis of levels: along the foot if their names fit there, and otherwise down the side."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import polars as pl

from ratefit.arrays import Floats
from ratefit.explore.variables import level_labels
from ratefit.plot import canvas, marks
from ratefit.plot.words import MISSING, distinct_labels, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.patches import PathPatch

Value = TypeVar("Value")

# The most that a table of results may bring. Plots of rows take fewer.
MOST_TABLE_LEVELS = 150
_ROOM = 72  # characters along the foot
_LONGEST = 48


def level_names(levels: pl.Series) -> pl.Series:
    """As text, with a name for gaps."""
    return pl.Series(level_labels(levels), dtype=pl.String).fill_null(MISSING)


@dataclass(frozen=True)
class LevelAxes:
    """Levels sit at 0, 1, 2 and so on; values run the other way."""

    ax: Axes
    sideways: bool = False

    @classmethod
    def of(cls, ax: Axes | None, levels: Sequence[str], *, extra_width: float = 0) -> LevelAxes:
        labels = distinct_labels(levels, _LONGEST)
        longest = max(map(len, labels))
        crowded = (longest + 1) * len(labels) > _ROOM
        # Bands of a number read best from left to right, even if their names must lean.
        numeric = all(text.lstrip("<-([")[:1].isdigit() for text in labels[:-1])
        sideways = crowded and not (numeric and longest <= 24 and len(labels) <= 30)
        width, height = canvas.SIZE
        if sideways:
            width, height = 5.8 + 0.07 * longest, max(1.9 + 0.19 * len(labels), 3.6)
        ax = canvas.single(ax, (width + extra_width, height + 0.04 * longest * (crowded and not sideways)))
        axis = ax.yaxis if sideways else ax.xaxis
        axis.grid(sideways)  # while there is only one tick to restyle
        axis.set_ticks(range(len(labels)), labels)
        for text in map(literal, axis.get_ticklabels()):
            if crowded and not sideways:
                text.set(rotation=45, ha="right", rotation_mode="anchor")
        ends = -0.6, len(labels) - 0.4
        ax.set_ylim(ends[::-1]) if sideways else ax.set_xlim(ends)
        return cls(ax, sideways)

    def xy(self, places: Value, values: Value) -> tuple[Value, Value]:
        return (values, places) if self.sideways else (places, values)

    @property
    def value_axis(self) -> Axis:
        return self.ax.xaxis if self.sideways else self.ax.yaxis

    def log_values(self) -> None:
        canvas.log_axis(self.ax, "x" if self.sideways else "y")

    def label(self, levels: str, values: str, title: str) -> None:
        canvas.label(self.ax, *self.xy(levels, values), title, room=52 if self.sideways else 60)

    def exposure_bars(self, places: Floats, exposure: Floats, name: str, width: float | Floats = 0.8) -> PathPatch:
        """Behind the rest, in the lowest third, on a scale of their own."""
        back = self.ax.twiny() if self.sideways else self.ax.twinx()
        spans = self.xy((places - width / 2, places + width / 2), (np.zeros(len(places)), exposure))
        bars = marks.boxes(back, *spans, "exposure", canvas.PALE)
        axis, most = back.xaxis if self.sideways else back.yaxis, float(exposure.max()) or 1.0
        (back.set_xlim if self.sideways else back.set_ylim)(0, 3 * most)
        canvas.number_axis(axis)
        back.grid(False)
        back.tick_params(length=0, labelsize=8.5, labelcolor=canvas.GREY)
        axis.set_ticks([0, float(f"{most:.1g}")])
        back.spines[:].set_visible(False)
        if self.sideways:
            literal(back.set_xlabel(name, loc="left", fontsize=9, color=canvas.GREY))
        else:
            literal(back.set_ylabel(name, loc="bottom", fontsize=9, color=canvas.GREY))
        self.ax.set_zorder(back.get_zorder() + 1)
        self.ax.patch.set_visible(False)
        back.patch.set(visible=True, facecolor="white")
        return bars
