"""A run-off triangle, checked for holes and for the usual slips in laying one out."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from ratefit.actuarial.reserving.layouts import Cells, cell_names, label_numbers
from ratefit.arrays import Floats, Ints, Mask
from ratefit.errors import RatefitError, warn

# So many payments in a row hardly ever all rise by chance.
_TELLING_RISES = 10


@dataclass(frozen=True)
class Triangle:
    """Incremental `payments` by origin and development, zero in the future.

    Each origin has had `lengths` development periods, and starts `step` of them after the one before.
    """

    origins: pl.Series
    developments: pl.Series
    payments: Floats
    lengths: Ints
    step: int

    @property
    def past(self) -> Mask:
        return np.arange(len(self.developments)) < self.lengths[:, None]


def make_triangle(cells: Cells, cumulative: bool) -> Triangle:
    if np.isnan(cells.values).all():
        raise RatefitError("The triangle has no amounts.")
    # Labels such as "Jan-23" and "Q1 2024" do not sort by date, so the table's own order may be the true one.
    is_text = cells.origins.dtype in (pl.String, pl.Enum)
    orders = [list(range(len(cells.origins))), *([cells.as_given, cells.as_given[::-1]] if is_text else [])]
    order = min(orders, key=lambda order: int(_holes(_trimmed(cells.values[order])).sum()))
    values = _trimmed(cells.values[order])
    origins, developments = cells.origins.gather(order).head(len(values)), cells.developments.head(values.shape[1])
    if (holes := _holes(values)).any():
        raise RatefitError(
            f"The triangle has a hole: no amount for {cell_names(origins, developments, holes)}. Every origin must run "
            "from the first development period, counted from its own start, to the same latest date. Give 0 for a "
            "period with no payment." + " Origins that do not sort by date must be listed in order." * is_text
        )
    payments = np.nan_to_num(np.diff(values, prepend=0) if cumulative else values)
    triangle = Triangle(origins, developments, payments, *_diagonal(~np.isnan(values)))
    _check_periods(triangle)
    _check_future(triangle, values)
    rises = np.diff(values)[triangle.past[:, 1:]]
    if not cumulative and np.count_nonzero(rises) >= _TELLING_RISES and rises.min() >= 0:
        warn("No origin's amounts ever fall, as with totals to date. If that is what they are, use cumulative=True.")
    return triangle


def _trimmed(values: Floats) -> Floats:
    """Periods that have not begun may stand empty at the edges."""
    height, width = (int(np.flatnonzero(~np.isnan(values).all(axis=axis))[-1]) + 1 for axis in (1, 0))
    return values[:height, :width]


def _holes(values: Floats) -> Mask:
    known = ~np.isnan(values)
    return ~known & (np.arange(known.shape[1]) < _diagonal(known)[0][:, None])


def _check_periods(triangle: Triangle) -> None:
    developments = triangle.developments
    ages, starts = label_numbers(developments), label_numbers(triangle.origins)
    if ages is None or len(ages) < 3:
        return
    if starts is not None and starts.max() < 1900 <= ages.min() <= ages.max() < 2200:
        raise RatefitError(
            f"The development periods are years, from {developments[0]}, and the origins are not. Swap the two, or "
            "transpose the table so that each origin has a row."
        )
    steps = np.abs(np.diff(ages))
    if (leaps := np.flatnonzero(steps > 1.9 * np.median(steps))).size:
        before, after = developments.slice(int(leaps[0]), 2)
        raise RatefitError(
            f"The triangle has a hole: its development periods leap from {before} to {after}. They must be evenly "
            "spaced. Give 0 for a period with no payment."
        )


def _check_future(triangle: Triangle, values: Floats) -> None:
    """Future cells that hold 0, or the latest total again, would leave nothing to reserve for."""
    if not triangle.past.all():
        return
    moving = (triangle.payments != 0) & (values != 0)
    lasts = (moving * np.arange(1, moving.shape[1] + 1)).max(axis=1)
    if lasts[-1] < lasts[0]:
        raise RatefitError(
            f"Origin {triangle.origins[-1]} has an amount for every period, but no payment from "
            f"{triangle.developments[int(lasts[-1])]} on. Leave future cells empty."
        )


def _diagonal(known: Mask) -> tuple[Ints, int]:
    """How many periods each origin should have had by the latest date, and how far apart origins start."""
    width = known.shape[1]
    lengths = (known * np.arange(1, width + 1)).max(axis=1)
    falls, within = -np.diff(lengths), lengths[:-1] < width
    # The fall from a fully developed origin may be cut short, so it counts only where there is no other.
    seen = Counter(falls[within & (falls > 0)].tolist()) or Counter(falls[falls > 0].tolist())
    step = min(seen, key=lambda fall: (-seen[fall], fall), default=1)
    starts = step * np.arange(len(lengths))
    return np.clip((starts + lengths).max() - starts, 0, width), step
