"""Counts and sums by level. For keys of few levels, NumPy is quicker than polars' group_by."""

from collections.abc import Callable, Sequence
from functools import reduce
from math import prod
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl

from ratefit.arrays import Floats, Ints
from ratefit.data.columns import is_text
from ratefit.errors import RatefitError, listed
from ratefit.explore.samples import floats, is_whole
from ratefit.explore.variables import aggregate, level_ranks
from ratefit.formula.distinct import ROWS_WORTH_HASHING, distinct
from ratefit.formula.keys import distinct_values
from ratefit.formula.partitioned_scope import merged_levels
from ratefit.formula.sums import sums_by
from ratefit.partitions.parts import Other, Parts, Whole, added
from ratefit.threads import thread_map

MOST_GROUPS = 1_000_000
_CHUNK = 1 << 18
_MOST_CODES = 1 << 12
_MOST_CELLS = 1 << 15
_SAMPLE = 1 << 10
# Starting a query costs more than coding fewer rows of text than these, and hashing pays for more.
_ROWS_LEFT_TO_POLARS = range(3_000, ROWS_WORTH_HASHING)

# The keys of each group in level order; then its count of rows, and its sum of each column.
Totals: TypeAlias = tuple[list[pl.Series], list[np.ndarray]]


class Coded(NamedTuple):
    """Each row's code, and the level of each code, in no particular order. Some codes may have no rows."""

    codes: Ints
    levels: pl.Series


def totals_by(keys: Sequence[pl.Series], values: Sequence[pl.Series | Floats]) -> Totals:
    """Whole numbers are added exactly, unless they could overflow. A gap makes its total NaN. Give keys or values."""
    if not keys:
        return [], [np.array([len(values[0])]), *(np.array([pl.Series(_addable(each)).sum()]) for each in values)]
    if not have_few_levels(keys):
        return _grouped(keys, list(map(_addable, values)), [pl.len().cast(pl.Int64)])
    step = min(max(len(keys[0]) // 8, _CHUNK), 4 * _CHUNK)  # the fewer the calls, the less threads wait for each other

    def tally(start: int) -> tuple[list[Coded], list[np.ndarray]]:
        own = [_addable(each, start, step) for each in values]
        return tallied([coded(key.slice(start, step)) for key in keys], own)

    parts = list(thread_map(tally, range(0, len(keys[0]), step), len(keys[0])))
    if len(parts) > 1:
        levels = [pl.concat([key.levels[key.codes] for key in own]) for own in zip(*(cells for cells, _ in parts))]
        return _grouped(levels, [np.concatenate(own) for own in zip(*(sums for _, sums in parts))], [])
    cells, sums = parts[0]
    order = np.lexsort([level_ranks(key.levels)[key.codes] for key in reversed(cells)])
    return [key.levels[key.codes[order]] for key in cells], [each[order] for each in sums]


def _addable(values: pl.Series | Floats, start: int = 0, length: int | None = None) -> np.ndarray:
    """In 64 bits, since narrow integers would be added until they overflow and single precision until it blurs."""
    if not isinstance(values, pl.Series):
        return values[start:][:length]
    some = values.slice(start, length)
    if is_whole(values) and not (whole := some.cast(pl.Int64, strict=False)).has_nulls():
        numbers = whole.to_numpy()
        if max(-int(numbers.min(initial=0)), int(numbers.max(initial=0))) * len(values) < 2**63:
            return numbers
    return floats(some)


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


def _grouped(keys: Sequence[pl.Series], values: Sequence[np.ndarray], first: list[pl.Expr]) -> Totals:
    named = [pl.Series(str(position), each) for position, each in enumerate(values)]
    levels, cells = aggregate(keys, named, [*first, *(pl.col(series.name).sum() for series in named)])
    return levels, [cell.to_numpy() for cell in cells.values()]


def have_few_levels(keys: Sequence[pl.Series]) -> bool:
    """Whether the keys are soon `coded`, and seem to make few cells."""
    return len(keys[0]) > 0 and prod(map(_likely_levels, keys)) <= _MOST_CELLS


def _likely_levels(key: pl.Series) -> float:
    ends = key if len(key) <= _CHUNK or key.has_nulls() else key.head(_SAMPLE).append(key.tail(_SAMPLE))
    if (span := _short_span(ends)) is not None:
        return len(span)
    if len(key) in _ROWS_LEFT_TO_POLARS or not is_text(key.dtype):
        return np.inf
    if len(key) <= _SAMPLE:
        return 1  # however many there are, they cost little
    seen = key.slice((len(key) - _SAMPLE) // 2, _SAMPLE).n_unique()
    return seen if seen < 0.75 * _SAMPLE else np.inf


def _short_span(key: pl.Series) -> range | None:
    """From the least to the greatest, of whole numbers that can be their own codes."""
    if not isinstance(key.dtype, pl.Int8 | pl.Int16 | pl.Int32 | pl.Int64) or not len(key) or key.has_nulls():
        return None
    numbers = key.to_numpy()
    low, high = int(numbers.min()), int(numbers.max())
    return range(low, high + 1) if high - low < _MOST_CODES else None


def coded(key: pl.Series) -> Coded:
    if isinstance(key.dtype, pl.Boolean) and not key.has_nulls():
        return Coded(key.cast(pl.Int8).to_numpy(), pl.Series(key.name, [False, True]))
    if (span := _short_span(key)) is None:
        codes, rows = distinct_values(key)
        return Coded(codes, key[rows])  # gather() would start polars' query engine
    numbers, low = key.to_numpy(), 0 if 0 <= span.start <= len(span) else span.start
    levels = pl.Series(key.name, (np.arange(span.stop - low) + low).astype(numbers.dtype))
    return Coded(np.subtract(numbers, low, dtype=np.intp) if low else numbers, levels)


def ordered_codes(key: pl.Series) -> Coded:
    """For a short key: its codes rise in level order, a gap last, and each has rows."""
    _, rows, codes = np.unique(level_ranks(key), return_index=True, return_inverse=True)
    return Coded(codes, key[rows])


def tallied(keys: Sequence[Coded], values: Sequence[np.ndarray]) -> tuple[list[Coded], list[np.ndarray]]:
    """The keys of each cell that has rows, in no particular order; then its count of rows, and its sums."""
    cells: Ints = keys[0].codes.astype(np.int32) if len(keys) > 1 else keys[0].codes  # a copy, to be changed in place
    held = [np.arange(len(keys[0].levels))]
    for key in keys[1:]:
        width = len(key.levels)
        cells = cells.astype(np.intp) if len(held[0]) * width >= 2**31 else cells
        cells *= width
        cells += key.codes
        if (size := len(held[0]) * width) <= _MOST_CELLS:
            pairs: Ints = np.arange(size)
        else:
            codes, rows = distinct(cells)
            pairs, cells = cells[rows], codes.astype(np.int32)
        before, own = np.divmod(pairs, width)
        held = [*(each[before] for each in held), own]
    sums = sums_by(cells, len(held[0]), [None, *values])
    used = sums[0].nonzero()[0]
    return [Coded(each[used], key.levels) for each, key in zip(held, keys)], [each[used] for each in sums]
