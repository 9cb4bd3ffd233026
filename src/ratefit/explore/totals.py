"""Counts and sums by level. For one key of few levels, NumPy is quicker than polars' group_by."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import TypeAlias

import numpy as np
import polars as pl

from ratefit.arrays import Ints
from ratefit.errors import RatefitError, listed
from ratefit.explore.variables import aggregate, level_ranks
from ratefit.formula.keys import distinct_values
from ratefit.formula.partitioned_scope import merged_levels
from ratefit.partitions.parts import Other, Parts, Whole, added
from ratefit.threads import thread_map

MOST_GROUPS = 1_000_000
_CHUNK = 1 << 18
_MOST_CODES = 1 << 12
_SAMPLE = 1 << 10
# Starting a query costs more than coding fewer rows of text than these, and hashing pays for more.
_ROWS_LEFT_TO_POLARS = range(3_000, 10_000)

# The keys of each group in level order; then its count of rows, and its sum of each column.
Totals: TypeAlias = tuple[list[pl.Series], list[np.ndarray]]


def totals_by(keys: Sequence[pl.Series], values: Sequence[pl.Series]) -> Totals:
    """`values` are Int64 or Float64, with no nulls. With no keys there is one group, and `values` must not be empty."""
    if not keys:
        return [], [np.array([len(values[0])]), *(np.array([series.sum()]) for series in values)]
    key = keys[0]
    if not have_few_levels(keys):
        return _grouped(keys, values, [pl.len().cast(pl.Int64)])
    arrays = [series.to_numpy() for series in values]

    def tally(start: int) -> Totals:
        return _tallied(key.slice(start, _CHUNK), [array[start : start + _CHUNK] for array in arrays])

    if len(key) <= _CHUNK:
        return _tallied(key, arrays)
    parts = list(thread_map(tally, range(0, len(key), _CHUNK), len(key)))
    columns = [pl.Series(np.concatenate(column)) for column in zip(*(sums for _, sums in parts))]
    return _grouped([pl.concat([levels[0] for levels, _ in parts])], columns, [])


def totals_over(parts: Parts[Other], own: Callable[[Other], Totals]) -> Totals:
    """The totals of all rows, from each partition's `own`."""
    if isinstance(parts, Whole):
        return own(parts.value)
    return in_order(parts.total(lambda part: _few(own(part)), lambda first, second: _few(joined(first, second))))


def joined(*several: Totals) -> Totals:
    """In no particular order."""
    if not several[0][0]:
        return reduce(added, several)
    filled = [each for each in several if len(each[0][0])]
    if len(filled) < 2:
        return (filled or several)[0]
    own_keys, own_sums = zip(*filled)
    keys = {f"key {place}": reduce(_stacked, pieces) for place, pieces in enumerate(zip(*own_keys))}
    sums = {str(place): np.concatenate(pieces) for place, pieces in enumerate(zip(*own_sums))}
    cells = pl.DataFrame(keys | sums).group_by(list(keys)).sum()
    return [cells[label].alias(key.name) for label, key in keys.items()], [cells[label].to_numpy() for label in sums]


def in_order(totals: Totals) -> Totals:
    keys, sums = totals
    if not keys:
        return totals
    order = np.lexsort([level_ranks(key) for key in reversed(keys)])
    return [key[order] for key in keys], [each[order] for each in sums]


def places_among(keys: Sequence[pl.Series], levels: Sequence[pl.Series]) -> Ints:
    """Which of the groups that have these `levels` each row of the `keys` is in."""
    known = pl.DataFrame({str(place): level for place, level in enumerate(levels)})
    own = pl.DataFrame({label: _as_type(key, known[label].dtype) for label, key in zip(known.columns, keys)})
    found = own.join(known.with_row_index(), known.columns, "left", nulls_equal=True, maintain_order="left")
    return found["index"].to_numpy().astype(np.intp)


def _few(totals: Totals) -> Totals:
    if len(totals[1][0]) > MOST_GROUPS:
        raise RatefitError(
            f"There are more than {MOST_GROUPS:,} groups of {listed(repr(key.name) for key in totals[0])}, the limit "
            "for data in partitions. Use fewer factors, or group their values with band()."
        )
    return totals


def _stacked(first: pl.Series, second: pl.Series) -> pl.Series:
    """Partitions of a Dask DataFrame may differ in type, and those of an expression in their levels."""
    own, other = first.dtype, second.dtype
    if own == other:
        dtype = own
    elif isinstance(own, pl.Enum) and isinstance(other, pl.Enum):
        dtype = pl.Enum(merged_levels(tuple(own.categories), tuple(other.categories)))
    elif not first.count() or not second.count():
        dtype = own if first.count() else other
    elif own.is_numeric() and other.is_numeric():
        return pl.concat([first.to_frame(), second.to_frame()], how="vertical_relaxed").to_series()
    else:
        raise RatefitError(f"The column {first.name!r} differs in type between partitions. Give it one type.")
    return pl.concat([_as_type(first, dtype), _as_type(second, dtype)], rechunk=False)


def _as_type(key: pl.Series, dtype: pl.DataType) -> pl.Series:
    if key.dtype == dtype:
        return key
    if not key.count():
        return pl.Series(key.name, dtype=dtype).extend_constant(None, len(key))
    return (key.cast(pl.String) if isinstance(dtype, pl.Enum) else key).cast(dtype)


def _grouped(keys: Sequence[pl.Series], values: Sequence[pl.Series], first: list[pl.Expr]) -> Totals:
    named = [series.alias(str(position)) for position, series in enumerate(values)]
    levels, cells = aggregate(keys, named, [*first, *(pl.col(series.name).sum() for series in named)])
    return levels, [cell.to_numpy() for cell in cells.values()]


def have_few_levels(keys: Sequence[pl.Series]) -> bool:
    """Whether there is one key, which is soon `coded`."""
    if len(keys) > 1 or not len(key := keys[0]):
        return False
    if isinstance(key.dtype, pl.Int8 | pl.Int16 | pl.Int32 | pl.Int64):
        return not key.has_nulls() and int(key.max()) - int(key.min()) < _MOST_CODES  # type: ignore[arg-type]
    if len(key) in _ROWS_LEFT_TO_POLARS or not isinstance(key.dtype, pl.String | pl.Categorical | pl.Enum):
        return False
    return len(key) < _SAMPLE or key.slice(len(key) // 2, _SAMPLE).n_unique() < _SAMPLE // 2


def _tallied(key: pl.Series, arrays: list[np.ndarray]) -> Totals:
    codes, levels, order = coded(key)
    codes = codes.astype(np.intp, copy=False)
    sums = [np.bincount(codes)]
    for array in arrays:
        sums.append(np.zeros(len(sums[0]), array.dtype))
        np.add.at(sums[-1], codes, array)  # bincount would round long integers to floats
    return occupied(levels, order, sums)


def occupied(levels: pl.Series, order: Ints, sums: list[np.ndarray]) -> Totals:
    """From sums by code, of which the first counts rows."""
    if np.count_nonzero(sums[0]) < len(order):
        used = sums[0][order] > 0
        levels, order = levels.filter(used), order[used]
    return [levels], [each[order] for each in sums]


def coded(key: pl.Series) -> tuple[Ints, pl.Series, Ints]:
    """Each row's code, the levels in order, and their codes."""
    if key.dtype.is_integer():
        numbers = key.to_numpy().astype(np.intp, copy=False)
        low, high = int(numbers.min()), int(numbers.max())
        shift = 0 if 0 <= low <= _MOST_CODES else low
        levels = np.arange(high - low + 1) + low
        return numbers - shift if shift else numbers, pl.Series(key.name, levels, key.dtype), levels - shift
    codes, rows = distinct_values(key)
    found = key[rows]  # gather() would start polars' query engine
    order = level_ranks(found).argsort()
    return codes, found[order], order
