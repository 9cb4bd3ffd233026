"""Telling a column's values apart. A hash may say where to look, but never that two values are equal."""

from collections import defaultdict
from itertools import count

import numpy as np
import polars as pl

from ratefit.arrays import Ints
from ratefit.formula.distinct import ROWS_WORTH_HASHING, by_hashing, code_type, distinct, lookup, rows_holding
from ratefit.formula.views import INLINE_BYTES, text_views
from ratefit.short_jobs import worth_importing

_ROWS_WORTH_A_PIECE = 2_000
_ONE_WORD = (pl.UInt32, pl.Int64, pl.Int32, pl.Int16, pl.Int8, pl.UInt64, pl.UInt16, pl.UInt8)


def distinct_values(series: pl.Series) -> tuple[Ints, Ints]:
    """A code for each value, gaps among them, in no particular order; and a row that holds each code."""
    if isinstance(series.dtype, pl.Categorical | pl.Enum):
        series = series.to_physical()
    if series.dtype == pl.String and len(series) < worth_importing(ROWS_WORTH_HASHING):
        return _by_dict(series)
    if not series.null_count():
        if series.dtype == pl.String and len(series) >= _ROWS_WORTH_A_PIECE * series.n_chunks():
            return _by_views(series) or _by_checked_hashes(series)
        if series.dtype in _ONE_WORD:
            return distinct(series.to_numpy())
    return _by_checked_hashes(series)


def _by_views(series: pl.Series) -> tuple[Ints, Ints] | None:
    """Equal views within a piece are equal texts. Equal texts have equal views if they are short, or are shared."""
    found, start, all_short = [], 0, True
    with text_views(series) as pieces:
        for piece in pieces:
            numbered = by_hashing(piece)
            if numbered is None or 2 * len(numbered[1]) > len(piece):
                return None
            found.append((numbered[0], start + numbered[1]))
            all_short &= piece[numbered[1]].view(np.uint32)[:, 0].max() <= INLINE_BYTES
            start += len(piece)
    if len(found) < 2 and all_short:
        return found[0] if found else None
    rows = np.concatenate([own for _, own in found])
    merged, kept = _by_dict(series.gather(rows))
    tables = np.split(merged, np.cumsum([len(own) for _, own in found[:-1]], dtype=int))
    return np.concatenate([lookup(table, codes) for table, (codes, _) in zip(tables, found)]), rows[kept]


def _by_dict(texts: pl.Series) -> tuple[Ints, Ints]:
    code_of: defaultdict[str | None, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(code_of.__getitem__, texts.to_list()), np.intp, len(texts))
    return codes.astype(code_type(len(code_of))), rows_holding(codes, len(code_of))


def _by_checked_hashes(series: pl.Series) -> tuple[Ints, Ints]:
    codes, rows = distinct(series.hash().to_numpy())
    if series.gather(rows).gather(codes).equals(series):
        return codes, rows
    return distinct_values(series.rank("dense").fill_null(0))
