"""Numbering the distinct values of a column, in a few nanoseconds a row."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ratefit.arrays import Ints, read_only
from ratefit.formula.sums import sums_by
from ratefit.short_jobs import worth_importing

# One word for each row, or a pair of them.
Keys = NDArray[np.uint64]

_CHUNK = 1 << 17
# Fewer rows are numbered sooner than numba is imported.
ROWS_WORTH_HASHING = 1 << 14
# The keys that each table in turn has room for. A quarter full, the first stays in the fastest cache.
_ROOMS = (1 << 8, 1 << 12, 1 << 16)


def code_type(levels: int) -> type[np.signedinteger[Any]]:
    return np.int8 if levels < 2**7 else np.int16 if levels < 2**15 else np.int32


def lookup(table: NDArray[np.generic], codes: Ints) -> np.ndarray:
    """`table[codes]`, in pieces, because NumPy first widens all the codes to 8 bytes. -1 is the last entry."""
    out = np.empty(len(codes), table.dtype)
    for start in range(0, len(codes), _CHUNK):
        table.take(codes[start : start + _CHUNK], out=out[start : start + _CHUNK], mode="wrap")
    return out


def tally(codes: Ints, levels: int, weights: NDArray[np.float64] | None = None) -> NDArray[np.float64]:
    """The rows, or the total weight, at each code. Gaps (-1) are not counted."""
    return sums_by(codes, levels + 1, [weights])[0][:-1].astype(float)


def distinct(values: np.ndarray) -> tuple[Ints, Ints]:
    """A code for each number, in no particular order, and a row that holds each code. Floats go by their bits."""
    keys = np.ascontiguousarray(values, np.float64 if values.dtype.kind == "f" else np.int64).view(np.uint64)
    if len(keys) >= worth_importing(ROWS_WORTH_HASHING) and (found := by_hashing(keys)):
        return found[0].astype(code_type(len(found[1]))), found[1]
    seen, codes = np.unique(keys, return_inverse=True)
    return codes.astype(code_type(len(seen))), rows_holding(codes, len(seen))


def rows_holding(codes: Ints, count: int) -> Ints:
    rows = np.empty(count, np.intp)
    rows[codes] = np.arange(len(codes))
    return rows


def by_hashing(keys: Keys) -> tuple[Ints, Ints] | None:
    """As `distinct`, or None if there are too many different keys for a table that stays in cache."""
    from ratefit.formula.kernels import number

    words, codes = read_only(keys.reshape(-1)), np.empty(len(keys), np.int32)
    for room in _ROOMS:
        rows = np.empty(room, np.intp)
        if (count := number(words, keys.ndim, codes, rows)) >= 0:
            return codes, rows[:count]
    return None
