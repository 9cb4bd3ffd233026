"""Columns that say which rows belong together: their names, their gaps, and their values as codes."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np
import polars as pl

from ratefit.arrays import Ints
from ratefit.data.table import Table
from ratefit.errors import RatefitError, counted

Columns: TypeAlias = str | Sequence[str] | None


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
    ranks = nan_as_gap(column).rank("dense").fill_null(0).to_numpy().astype(np.int64)
    return ranks - ranks.min()


def nan_as_gap(column: pl.Series) -> pl.Series:
    return column.fill_nan(None) if column.dtype.is_float() else column
