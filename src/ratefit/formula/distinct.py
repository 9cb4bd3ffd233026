"""Numbering the distinct values of a column, in a few nanoseconds a row."""

import numpy as np
from numpy.typing import NDArray

from ratefit.arrays import Ints

_CHUNK = 1 << 17
_SAMPLE = 1 << 10
_ATTEMPTS = 4


def code_type(levels: int) -> type[np.signedinteger]:  # type: ignore[type-arg, unused-ignore]
    return np.int8 if levels < 2**7 else np.int16 if levels < 2**15 else np.int32


def lookup(table: NDArray[np.generic], codes: Ints) -> np.ndarray:
    """`table[codes]`, in pieces, because NumPy first widens all the codes to 8 bytes. -1 is the last entry."""
    out = np.empty(len(codes), table.dtype)
    for start in range(0, len(codes), _CHUNK):
        table.take(codes[start : start + _CHUNK], out=out[start : start + _CHUNK], mode="wrap")
    return out


def tally(codes: Ints, levels: int, weights: NDArray[np.float64] | None = None) -> NDArray[np.float64]:
    """The rows, or the total weight, at each code. Gaps (-1) are not counted."""
    totals = np.zeros(levels + 1)
    step = max(_CHUNK, levels)
    for start in range(0, len(codes), step):
        rows = slice(start, start + step)
        totals += np.bincount(codes[rows] + 1, None if weights is None else weights[rows], levels + 1)
    return totals[1:]


def mixed(keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """A one-to-one scramble, after which every bit of a key bears on its leading bits."""
    return keys * np.uint64(0x9E3779B97F4A7C15)


def distinct(keys: NDArray[np.uint64], attempt: int = 0) -> tuple[Ints, Ints]:
    """A code for each key, in no particular order, and a row that holds each code. Keys are hashes or `mixed`.

    The keys of a sample go into a hash table, in which all rows are looked up at once. The few that are not
    found there go round again.
    """
    if len(keys) <= _SAMPLE or attempt == _ATTEMPTS:
        return _by_sorting(keys)
    stride = len(keys) // min(max(_SAMPLE, len(keys) // 128), 1 << 14) | 1
    sample = keys[::stride]
    ordered = np.sort(sample)
    count = 1 + np.count_nonzero(ordered[1:] != ordered[:-1])
    if count > 0.9 * len(sample):
        return _by_sorting(keys)

    bits = min(int(count).bit_length() + 7, 18)
    shift = np.uint64(64 - bits)
    row_at = np.full(1 << bits, -1)
    row_at[(sample >> shift).view(np.int64)] = np.arange(len(sample)) * stride
    slots = np.flatnonzero(row_at >= 0)
    rows = row_at[slots]
    # An empty slot holds a key that belongs to another, so it matches nothing.
    key_at, code_at = np.full(1 << bits, keys[rows[0]]), np.zeros(1 << bits, code_type(len(rows)))
    key_at[slots], code_at[slots] = keys[rows], np.arange(len(rows))

    codes = np.empty(len(keys), code_at.dtype)
    missed = []
    for start in range(0, len(keys), _CHUNK):
        chunk = keys[start : start + _CHUNK]
        slot = (chunk >> shift).view(np.int64)
        code_at.take(slot, out=codes[start : start + _CHUNK], mode="wrap")
        missed.append(start + np.flatnonzero(key_at.take(slot) != chunk))
    left = np.concatenate(missed)
    if not len(left):
        return codes, rows
    more_codes, more_rows = distinct(mixed(keys[left]), attempt + 1)
    codes = codes.astype(code_type(len(rows) + len(more_rows)), copy=False)
    codes[left] = more_codes.astype(codes.dtype) + len(rows)
    return codes, np.concatenate([rows, left[more_rows]])


def _by_sorting(keys: NDArray[np.uint64]) -> tuple[Ints, Ints]:
    seen, codes = np.unique(keys, return_inverse=True)
    rows = np.empty(len(seen), np.intp)
    rows[codes] = np.arange(len(keys))
    return codes.astype(code_type(len(seen))), rows
