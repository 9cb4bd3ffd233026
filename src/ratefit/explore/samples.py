"""Checked arrays of numbers, from a column or from values passed by themselves."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from ratefit.arrays import Floats, Mask, all_finite
from ratefit.caching import cached_property
from ratefit.data.frames import as_series, comes_from
from ratefit.data.partitioned import PartitionedTable
from ratefit.design.chunks import by_chunks
from ratefit.errors import RatefitError, counted
from ratefit.threads import ROWS_WORTH_THREADS, thread_map

_BLOCK = 1 << 15  # values whose intermediate results stay in the processor's cache
_PIECE = 1 << 19  # long enough to be worth a query
_SERIAL_DOT = 1 << 13  # BLAS starts threads of its own for a longer product


@dataclass(frozen=True)
class Sample:
    """Finite values with no gaps, which may share the data's memory. `repeats`, if given, are all above zero."""

    name: str
    values: Floats
    repeats: Floats | None

    @cached_property
    def n(self) -> int:
        return len(self.values) if self.repeats is None else int(self.repeats.sum())

    def average(self, values: Floats) -> float:
        return float(values.sum() if self.repeats is None else dot(values, self.repeats)) / self.n

    def require_spread(self, fewest: int, purpose: str) -> None:
        if self.n < fewest:
            raise RatefitError(f"{purpose} needs at least {fewest} values, and {self.name!r} has {self.n}.")
        if self.values[0] == self.values[-1] and self.values.min() == self.values.max():
            raise RatefitError(f"{purpose} needs values that differ, and all of {self.name!r} are {self.values[0]:g}.")


def values_name(values: Any) -> str:
    """The name of a series, or else "values"."""
    label = getattr(values, "name", None)
    return label if isinstance(label, str) and label else "values"


def in_memory(values: Any, name: str, purpose: str) -> pl.Series:
    """`as_series`, which would collect a Dask Series."""
    if isinstance(values, PartitionedTable) or comes_from(values, "dask"):
        raise RatefitError(
            f"{purpose} needs all the rows in memory, and {name!r} is in partitions. Pass one column, or a sample of "
            "it, as an array or a polars or pandas Series."
        )
    return as_series(values, name)


def as_sample(values: Any, repeats: Any = None, purpose: str = "This function") -> Sample:
    """Without the gaps, and the values that occur no times."""
    name = values_name(values)
    series, counts = in_memory(values, name, purpose), None
    numbers = floats(series)
    kept = None if all_finite(numbers) else ~np.isnan(finite_floats(series))
    if repeats is not None:
        counts = as_repeats(in_memory(repeats, "repeats", purpose))
        if len(counts) != len(numbers):
            raise RatefitError(f"There are {len(numbers):,} values and {len(counts):,} repeats. Give one for each.")
        kept = counts > 0 if kept is None else kept & (counts > 0)
    if kept is not None:
        numbers, counts = numbers[kept], None if counts is None else counts[kept]
    if not len(numbers):
        raise RatefitError(f"{name!r} is empty or all gaps. Give at least one number.")
    return Sample(name, numbers, counts)


def dot(first: Floats, second: Floats) -> float:
    whole = len(first) - len(first) % _SERIAL_DOT
    rest = first[whole:].dot(second[whole:])
    if whole:
        rest += np.vecdot(first[:whole].reshape(-1, _SERIAL_DOT), second[:whole].reshape(-1, _SERIAL_DOT)).sum()
    return float(rest)


def over_blocks(work: Callable[[slice], Any], size: int) -> list[Any]:
    """What `work` gives for each block of rows, on every core if they are many."""

    def several(start: int) -> list[Any]:
        return [work(slice(row, row + _BLOCK)) for row in range(start, min(start + 8 * _BLOCK, size), _BLOCK)]

    return [each for own in thread_map(several, range(0, size, 8 * _BLOCK), size) for each in own]


def elementwise(function: Callable[[Floats], Floats], points: Floats) -> Floats:
    """A costly `function` of each point, on every core."""
    if points.size < ROWS_WORTH_THREADS:
        return function(points)
    flat = points.ravel()
    return by_chunks(lambda rows: function(flat[rows]), len(flat), 2 * _BLOCK).reshape(points.shape)


def is_whole(series: pl.Series) -> bool:
    """Whether its type is of integers or booleans, and it has no gap."""
    return (series.dtype.is_integer() or isinstance(series.dtype, pl.Boolean)) and not series.has_nulls()


def is_number(series: pl.Series) -> bool:
    dtype = series.dtype
    return dtype.is_numeric() or isinstance(dtype, pl.Boolean | pl.Null)


def floats(series: pl.Series) -> Floats:
    """NaN marks a gap. The array may be a read-only view of the user's data."""
    if not is_number(series):
        raise RatefitError(
            f"{series.name!r} holds {series.dtype.base_type()} values, and numbers are needed. For a factor, use "
            'one_way, crosstab or correlation with method="cramers_v"; otherwise convert it to numbers.'
        )
    if isinstance(series.dtype, pl.Float64) and not series.has_nulls() and series.n_chunks() == 1:
        return series.to_numpy()
    if len(series) <= _BLOCK:
        return series.cast(pl.Float64).to_numpy()

    def converted(rows: slice) -> np.ndarray:
        some = series.slice(rows.start, rows.stop - rows.start)
        if isinstance(some.dtype, pl.Int64) and not some.has_nulls():
            return some.to_numpy()
        some = some.cast(pl.Float64)
        return (some.fill_null(np.nan) if some.has_nulls() else some).to_numpy()  # which fills gaps slowly

    return by_chunks(converted, len(series), _PIECE)


def finite_floats(series: pl.Series) -> Floats:
    values = floats(series)
    if series.dtype.is_float() and not all_finite(values):
        refuse_rows(series.name, np.isinf(values), "is infinite", "Correct those rows or leave them out.")
    return values


def check_squarable(name: str, values: Floats) -> None:
    """A few values show the column's scale."""
    size = np.fmax.reduce(np.abs(values[:: len(values) // 500 + 1]), initial=0)
    if size > 1e150 or 0 < size < 1e-150:
        raise RatefitError(f"{name!r} is too {'large' if size > 1 else 'small'} to square. Change its units.")


def as_weights(series: pl.Series) -> Floats:
    values = finite_floats(series)
    refuse_rows(series.name, np.isnan(values), "has a gap", "Fill the gaps or leave those rows out.")
    refuse_rows(series.name, values < 0, "is negative", "Correct those rows or leave them out.")
    return values


def as_repeats(series: pl.Series) -> Floats:
    values = as_weights(series)
    refuse_rows(series.name, values != np.floor(values), "is not a whole number", "Repeats are counts of rows.")
    return values


def refuse_rows(name: str, bad: Mask, fault: str, way_out: str) -> None:
    if bad.any():
        raise RatefitError(f"{name!r} {fault} in {counted(int(bad.sum()))}. {way_out}")


def check_number(option: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not np.isfinite(float(value)):
        raise RatefitError(f"{option}={value!r} must be a finite number.")


def as_points(values: Any, name: str) -> Floats:
    """Where a function is evaluated: one number, or an array of any shape."""
    try:
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise RatefitError(f"{name} must be a number or an array of numbers.") from error


def as_probabilities(values: Any) -> Floats:
    points = as_points(values, "The probability")
    outside = points[(points < 0) | (points > 1)]
    if outside.size:
        raise RatefitError(f"The probability {outside[0]:g} is not between 0 and 1. Write the 75th percentile as 0.75.")
    return points
