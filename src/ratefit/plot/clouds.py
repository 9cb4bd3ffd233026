"""Clouds of points. A large one keeps a real row for each occupied spot, shaded by how many rows lie there."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ratefit.arrays import Floats, Ints
from ratefit.design.chunks import over_chunks
from ratefit.errors import RatefitError
from ratefit.explore.trend import local_trend
from ratefit.plot import marks
from ratefit.plot.canvas import BLUE, ORANGE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ALL_POINTS = 3_000
_SHADES = ("#8dbbe0", "#64a0d2", "#3d84c0", "#1f68a8", "#134c82", "#0b3159")


@dataclass(frozen=True)
class Scale:
    """Values with their finite range, and the rows at its ends, cut into `steps`."""

    values: Floats
    low: float
    high: float
    ends: Ints
    steps: int
    # Each row's step, and `steps` itself for a gap.
    codes: Ints

    @classmethod
    def of(cls, values: Floats, name: str, steps: int = 140) -> Scale:
        def extremes(rows: slice) -> Ints:
            part = values[rows]
            ends = [part.argmin(), part.argmax()] if len(part) else []
            if np.isnan(part[ends]).any():
                known = np.flatnonzero(~np.isnan(part))
                ends = list(known[[part[known].argmin(), part[known].argmax()]]) if len(known) else []
            return rows.start + np.array(ends, np.intp)

        found = np.concatenate(list(over_chunks(extremes, len(values))))
        if not len(found):
            raise RatefitError(f"{name!r} is empty or all gaps, so there is nothing to draw.")
        ends = found[[values[found].argmin(), values[found].argmax()]]
        low, high = values[ends].tolist()
        if not np.isfinite([low, high]).all():
            raise RatefitError(f"{name!r} is infinite in some rows. Correct those rows or leave them out.")
        codes, density = np.empty(len(values), np.uint8), (steps - 1e-6) / (high - low) if high > low else 0.0

        def fill(rows: slice) -> None:
            position = values[rows] - low
            position *= density
            codes[rows] = position
            codes[rows][np.isnan(position)] = steps

        list(over_chunks(fill, len(values)))
        return cls(values, low, high, ends, steps, codes)


def draw_cloud(ax: Axes, x: Scale, y: Scale, repeats: Floats | None = None, size: float = 3.6) -> None:
    """Rows with a gap in either are left out."""
    if len(x.values) > ALL_POINTS:
        rows, counts = _thinned(x, y, repeats)
        shades = (np.log(counts) / np.log(max(counts.max(initial=0), 8) + 1) * len(_SHADES)).astype(int)
        for shade, colour in enumerate(_SHADES):
            own = rows[shades == shade]
            marks.dots(ax, x.values[own], y.values[own], "points", colour, size).set_zorder(-1)
        # The shades, which lie under the grid, go into a vector file as one image.
        ax.set_rasterization_zorder(0)
        ax.grid(False)
    elif repeats is None:
        few = len(x.values) <= 200
        marks.dots(ax, x.values, y.values, "points", BLUE, size * (1.4 if few else 1)).set_alpha(0.75 if few else 0.45)
    else:
        areas = 12 * size**2 * repeats / max(repeats.max(), 6)
        ax.scatter(x.values, y.values, areas, BLUE, alpha=0.6, linewidths=0, gid="points", rasterized=len(areas) > 300)


def _thinned(x: Scale, y: Scale, repeats: Floats | None) -> tuple[Ints, Floats]:
    """A row in each occupied cell, and the rows at the extremes, with the count in each one's cell."""
    shape = x.steps + 1, y.steps + 1

    def cells_of(rows: slice | Ints) -> Ints:
        cells = x.codes[rows].astype(np.uint16)
        cells *= shape[1]
        cells += y.codes[rows]
        return cells.astype(np.intp)

    def tally(rows: slice) -> tuple[np.ndarray, Ints]:
        cells, member = cells_of(rows), np.full(shape[0] * shape[1], -1, np.int32)
        member[cells] = np.arange(len(cells), dtype=np.int32)
        counts = np.bincount(cells, None if repeats is None else repeats[rows], len(member))
        return counts, np.where(member < 0, -1, member + np.intp(rows.start))

    counts, members = np.zeros(shape[0] * shape[1]), np.full(shape[0] * shape[1], -1)
    for more, rows in over_chunks(tally, len(x.values), 1 << 18):
        counts += more
        np.maximum(members, rows, out=members)
    counts.reshape(shape)[-1] = counts.reshape(shape)[:, -1] = 0
    kept = np.union1d(members[counts > 0], [*x.ends, *y.ends])
    kept = kept[counts[cells_of(kept)] > 0]
    return kept, counts[cells_of(kept)]


def draw_trend(ax: Axes, x: Scale, y: Scale, repeats: Floats | None = None) -> None:
    """A guide for the eye: local straight lines through the mean of y in each step of x, over 2/3 of the rows."""

    def add(rows: slice) -> Floats:
        codes, values = x.codes[rows].astype(np.intp), y.values[rows]
        codes[y.codes[rows] == y.steps] = x.steps
        weights = None if repeats is None else repeats[rows]
        amounts = weights, values if weights is None else values * weights
        return np.array([np.bincount(codes, amount, x.steps + 1)[:-1] for amount in amounts])

    counts, sums = sum(over_chunks(add, len(x.values)), np.zeros((2, x.steps)))
    shown, trend = local_trend(counts, sums)
    if len(shown):
        marks.line(ax, x.low + (shown + 0.5) * (x.high - x.low) / x.steps, trend, "trend", ORANGE, 1.6)
