"""Telling a column's values apart. A hash may say where to look, but never that two values are equal."""

from collections import defaultdict
from itertools import count

import numpy as np
import polars as pl

from ratefit.arrays import Ints
from ratefit.formula.distinct import code_type, distinct, mixed, sample_stride, with_sample
from ratefit.formula.views import INLINE_BYTES, text_views

_ROWS_WORTH_VIEWS = 2_000
_ONE_WORD = (pl.UInt32, pl.Int64, pl.Int32, pl.Int16, pl.Int8, pl.UInt64, pl.UInt16, pl.UInt8)


def distinct_values(series: pl.Series) -> tuple[Ints, Ints]:
    """A code for each value, gaps among them, in no particular order; and a row that holds each code."""
    if isinstance(series.dtype, pl.Categorical | pl.Enum):
        series = series.to_physical()
    if series.dtype == pl.String and len(series) < _ROWS_WORTH_VIEWS:
        return _by_dict(series)
    if not series.null_count():
        if series.dtype == pl.String and len(series) >= _ROWS_WORTH_VIEWS * series.n_chunks():
            return _by_views(series) or _by_checked_hashes(series)
        if series.dtype in _ONE_WORD:
            return distinct(mixed(series.to_numpy().astype(np.int64, copy=False).view(np.uint64)))
    return _by_checked_hashes(series)


def _by_views(series: pl.Series) -> tuple[Ints, Ints] | None:
    """Short texts are equal just where their views are, and comparing those costs no more than hashing."""
    with text_views(series) as pieces:
        if not pieces:
            return None
        stride, starts = sample_stride(len(series)), np.cumsum([0, *map(len, pieces)]).tolist()
        sample = np.concatenate([piece[-start % stride :: stride] for start, piece in zip(starts, pieces)])
        if sample.view(np.uint32)[:, 0].max() > INLINE_BYTES:
            return None
        return with_sample(pieces, sample, lambda left: _rest(series.gather(left)))


def _rest(texts: pl.Series) -> tuple[Ints, Ints]:
    return _by_dict(texts) if len(texts) < _ROWS_WORTH_VIEWS else _by_checked_hashes(texts)


def _by_dict(texts: pl.Series) -> tuple[Ints, Ints]:
    code_of: defaultdict[str | None, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(code_of.__getitem__, texts.to_list()), np.intp, len(texts))
    rows = np.empty(len(code_of), np.intp)
    rows[codes] = np.arange(len(codes))
    return codes.astype(code_type(len(rows))), rows


def _by_checked_hashes(series: pl.Series) -> tuple[Ints, Ints]:
    codes, rows = distinct(series.hash().to_numpy())
    if series.gather(rows).gather(codes).equals(series):
        return codes, rows
    return distinct_values(series.rank("dense").fill_null(0))
