"""A run-off triangle from a long or a wide table, checked for holes."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from ratefit.arrays import Floats, Ints, Mask
from ratefit.data.splitting import complete_column
from ratefit.data.table import Table
from ratefit.errors import RatefitError, listed

MAX_PERIODS = 1_000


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


def read_triangle(
    table: Table, origin: str, development: str | Sequence[str] | None, value: str | None, cumulative: bool
) -> Triangle:
    if not table.height:
        raise RatefitError("The triangle has no rows.")
    if isinstance(development, str) != (value is not None):
        raise RatefitError(
            "For a row to each cell, name both the development and the value column. For a column to each development "
            "period, name no value; list those columns as development if there are others."
        )
    origins, rows = _periods(complete_column(table, origin))
    if isinstance(development, str) and value is not None:
        developments, columns = _periods(complete_column(table, development))
        amounts = _amounts(table[value])
    else:
        names = [name for name in table.names if name != origin] if development is None else list(development)
        developments = _limited(pl.Series("development", names, pl.String))
        rows, columns = np.tile(rows, len(names)), np.repeat(np.arange(len(names)), table.height)
        amounts = np.array([_amounts(table[name]) for name in names]).ravel()

    def cells(chosen: Mask) -> str:
        return listed((f"origin {origins[int(i)]} at {developments[int(j)]}" for i, j in np.argwhere(chosen)), 4)

    shape = (len(origins), len(developments))
    counts = np.bincount(rows * shape[1] + columns, minlength=shape[0] * shape[1]).reshape(shape)
    if (counts > 1).any():
        raise RatefitError(f"The triangle has more than one row for {cells(counts > 1)}. Add them up with group().")
    values = np.full(shape, np.nan)
    values[rows, columns] = amounts
    known = ~np.isnan(values)
    if not known.any():
        raise RatefitError("The triangle has no amounts.")
    # Periods that have not begun may stand empty at the edges.
    height, width = (int(np.flatnonzero(known.any(axis=axis))[-1]) + 1 for axis in (1, 0))
    values, known = values[:height, :width], known[:height, :width]
    lengths, step = _diagonal(known)
    if (holes := ~known & (np.arange(width) < lengths[:, None])).any():
        raise RatefitError(
            f"The triangle has a hole: no amount for {cells(holes)}. Every origin must run from the first development "
            "period, counted from its own start, to the same latest date. Give 0 for a period with no payment."
        )
    if lengths[-1] == width > 1 and not values[-1, 1:].any():
        raise RatefitError(f"Origin {origins[height - 1]} is 0 after its first period. Leave future cells empty.")
    payments = np.nan_to_num(np.diff(values, prepend=0) if cumulative else values)
    return Triangle(origins.head(height), developments.head(width), payments, lengths, step)


def _limited(periods: pl.Series) -> pl.Series:
    if len(periods) > MAX_PERIODS:
        raise RatefitError(
            f"{periods.name!r} has {len(periods):,} periods, over the limit of {MAX_PERIODS:,}. Add the payments up by "
            "month, quarter or year."
        )
    return periods


def _periods(column: pl.Series) -> tuple[pl.Series, Ints]:
    """The periods in order, and each row's place among them. Text goes by the numbers in it: "9m" before "12m"."""
    column = column.cast(pl.String) if column.dtype == pl.Categorical else column
    periods = _limited(column.unique()).sort()
    if periods.dtype == pl.String:
        order = sorted(periods, key=lambda text: [part.zfill(20) for part in re.split(r"(\d+)", text)])
        periods = pl.Series(column.name, order)
    places = column.replace_strict(periods, pl.int_range(len(periods), eager=True), return_dtype=pl.Int64)
    return periods, places.to_numpy()


def _amounts(column: pl.Series) -> Floats:
    if not column.dtype.is_numeric() and column.null_count() < len(column):
        raise RatefitError(f"{column.name!r} must hold amounts, but has values such as {column.drop_nulls()[0]!r}.")
    amounts = column.cast(pl.Float64).to_numpy()
    if np.isinf(amounts).any():
        raise RatefitError(f"{column.name!r} has an infinite amount. Correct it.")
    return amounts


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
