"""Columns that say which rows belong together: their names, their gaps, and their values as codes."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np
import polars as pl

from ratefit.arrays import Ints
from ratefit.data.table import Table
from ratefit.errors import RatefitError, counted

Columns: TypeAlias = str | Sequence[str] | None

_TRIAL_ROWS, _MOST_LABELS = 2000, 50_000


def as_names(option: str, names: Columns) -> list[str]:
    if names is None:
        return []
    texts = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    # An array that repeats itself is a column's values.
    if not all(isinstance(text, str) for text in texts) or (hasattr(names, "dtype") and len(set(texts)) < len(texts)):
        raise RatefitError(f"{option}= takes a column's name, or names of columns. Add any values to the data first.")
    return list(dict.fromkeys(texts))


def complete_column(table: Table, name: str) -> pl.Series:
    if not isinstance(name, str):
        raise RatefitError(f"Expected one column's name, not a {type(name).__name__}.")
    column = nan_as_gap(table[name])
    if gaps := column.null_count():
        raise RatefitError(f"{name!r} has a gap in {counted(gaps)}. Fill the gaps, or leave those rows out first.")
    return column


def value_codes(column: pl.Series) -> Ints:
    """0, 1, 2, ... in the order of the values, so the same in any order of rows. Gaps come first."""
    if column.dtype.is_nested() or column.dtype == pl.Object:
        raise RatefitError(f"{column.name!r} holds {column.dtype} values. Use a column of numbers, text or dates.")
    if column.null_count() == len(column):
        return np.zeros(len(column), np.int64)
    if isinstance(column.dtype, pl.String) and 2 * len(some := _different(column.head(_TRIAL_ROWS))) <= _TRIAL_ROWS:
        column = _as_enum(column, some)
    if isinstance(column.dtype, pl.Enum | pl.Date):
        column = column.to_physical()
    elif isinstance(column.dtype, pl.Boolean):
        column = column.cast(pl.Int8)
    if is_whole(column) and (steps := _steps(column.to_numpy())) is not None:
        occurs = np.zeros(steps.max() + 1, bool)
        occurs[steps] = True
        return steps if occurs.all() else (occurs.cumsum() - 1).take(steps)
    ranks = nan_as_gap(column).rank("dense").fill_null(0).to_numpy().astype(np.int64)
    return ranks - ranks.min()


def _different(texts: pl.Series) -> set[str]:
    return set(texts.unique().to_list()) - {None}


def _as_enum(texts: pl.Series, some: set[str]) -> pl.Series:
    """The first rows mostly show all the values, and then one pass is enough. Text of very many stays as it is."""
    coded = texts.cast(pl.Enum(sorted(some)), strict=False)
    if coded.null_count() == texts.null_count():
        return coded
    others = texts.filter(coded.is_null()).unique()
    return texts if len(others) > _MOST_LABELS else _as_enum(texts, some | _different(others))


def is_text(dtype: pl.DataType | None) -> bool:
    return dtype in (pl.String, pl.Categorical, pl.Enum)


def is_whole(column: pl.Series) -> bool:
    """Whether it has no gaps, and NumPy can hold it as 64-bit whole numbers."""
    kinds = pl.Int64 | pl.Int32 | pl.Int16 | pl.Int8 | pl.UInt32 | pl.UInt16 | pl.UInt8
    return isinstance(column.dtype, kinds) and not column.has_nulls()


def _steps(numbers: Ints) -> Ints | None:
    """Each one's distance from the least, if they are close enough together to index an array."""
    least = int(numbers.min())
    return np.subtract(numbers, least, dtype=np.int64) if _fits(least, int(numbers.max()), len(numbers)) else None


def _fits(least: int, most: int, rows: int) -> bool:
    return most - least < 4 * rows + (1 << 16)


def places_among(known: Ints, wanted: Ints) -> Ints:
    """The place of each of the `wanted` numbers among the `known`, or -1. The `known` must all differ."""
    if not len(known) or not len(wanted):
        return np.full(len(wanted), -1)
    least, most = int(min(known.min(), wanted.min())), int(max(known.max(), wanted.max()))
    if _fits(least, most, len(known) + len(wanted)):
        places = np.full(most - least + 1, -1, np.int32)
        places[np.subtract(known, least, dtype=np.int64) if least else known] = np.arange(len(known), dtype=np.int32)
        return places.take(np.subtract(wanted, least, dtype=np.int64))
    numbers = pl.Series(wanted, dtype=pl.Int64)
    return numbers.replace_strict(known.astype(np.int64), np.arange(len(known)), default=-1).to_numpy()


def nan_as_gap(column: pl.Series) -> pl.Series:
    return column.fill_nan(None) if column.dtype.is_float() else column


def total_of(values: pl.Series) -> float:
    return float(np.nansum(values.cast(pl.Float64).to_numpy()))
