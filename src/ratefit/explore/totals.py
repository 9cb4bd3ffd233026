"""Counts and sums by level. For one key of few levels, NumPy is quicker than polars' group_by."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import polars as pl

from ratefit.arrays import Ints
from ratefit.explore.variables import aggregate, level_ranks
from ratefit.formula.keys import distinct_values
from ratefit.threads import thread_map

_CHUNK = 1 << 18
_MOST_CODES = 1 << 12
_SAMPLE = 1 << 10
_ROWS_WORTH_CODING = 10_000

# The keys of each group in level order; then its count of rows, and its sum of each column.
Totals: TypeAlias = tuple[list[pl.Series], list[np.ndarray]]


def totals_by(keys: Sequence[pl.Series], values: Sequence[pl.Series]) -> Totals:
    """`values` are Int64 or Float64, with no nulls."""
    key = keys[0]
    if len(keys) > 1 or not len(key) or not _has_few_levels(key):
        return _grouped(keys, values, [pl.len().cast(pl.Int64)])
    arrays = [series.to_numpy() for series in values]

    def tally(start: int) -> Totals:
        return _tallied(key.slice(start, _CHUNK), [array[start : start + _CHUNK] for array in arrays])

    parts = list(thread_map(tally, range(0, len(key), _CHUNK), len(key)))
    if len(parts) == 1:
        return parts[0]
    columns = [pl.Series(np.concatenate(column)) for column in zip(*(sums for _, sums in parts))]
    return _grouped([pl.concat([levels[0] for levels, _ in parts])], columns, [])


def _grouped(keys: Sequence[pl.Series], values: Sequence[pl.Series], first: list[pl.Expr]) -> Totals:
    named = [series.alias(str(position)) for position, series in enumerate(values)]
    levels, cells = aggregate(keys, named, [*first, *(pl.col(series.name).sum() for series in named)])
    return levels, [cell.to_numpy() for cell in cells.values()]


def _has_few_levels(key: pl.Series) -> bool:
    if isinstance(key.dtype, pl.Int8 | pl.Int16 | pl.Int32 | pl.Int64):
        return not key.has_nulls() and int(key.max()) - int(key.min()) < _MOST_CODES  # type: ignore[arg-type]
    if len(key) < _ROWS_WORTH_CODING or not isinstance(key.dtype, pl.String | pl.Categorical | pl.Enum):
        return False
    return key.slice(len(key) // 2, _SAMPLE).n_unique() < _SAMPLE // 2


def _tallied(key: pl.Series, arrays: list[np.ndarray]) -> Totals:
    codes, levels, order = _coded(key)
    sums = [np.bincount(codes)]
    for array in arrays:
        sums.append(np.zeros(len(sums[0]), array.dtype))
        np.add.at(sums[-1], codes, array)  # bincount would round long integers to floats
    occupied = sums[0][order] > 0
    return [levels if occupied.all() else levels.filter(occupied)], [each[order[occupied]] for each in sums]


def _coded(key: pl.Series) -> tuple[Ints, pl.Series, Ints]:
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
    return codes.astype(np.intp), found[order], order
