"""Numbering the distinct values of a column, in a few nanoseconds a row."""

import numpy as np
from numpy.typing import NDArray

from ratefit.arrays import Ints

_CHUNK = 1 << 15
_SAMPLE = 1 << 11
_MULTIPLIERS = (0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0xD6E8FEB86659FD93, 0xFF51AFD7ED558CCD)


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
    step = max(4 * _CHUNK, levels)
    for start in range(0, len(codes), step):
        rows = slice(start, start + step)
        totals += np.bincount(codes[rows] + 1, None if weights is None else weights[rows], levels + 1)
    return totals[1:]


def distinct(keys: NDArray[np.uint64], attempt: int = 0) -> tuple[Ints, Ints]:
    """A code for each key, in no particular order, and a row that holds each code.

    The keys of a sample go into a hash table, in which all rows are looked up at once. The few that are not
    found there go round again.
    """
    if len(keys) <= _SAMPLE or attempt == len(_MULTIPLIERS):
        return _by_sorting(keys)
    stride = len(keys) // min(max(_SAMPLE, len(keys) // 128), 1 << 14) | 1
    seen, rows = np.unique(keys[::stride], return_index=True)
    if len(seen) > 0.9 * len(keys) / stride:
        return _by_sorting(keys)

    bits = min(len(seen).bit_length() + 6, 18)
    multiplier, shift = np.uint64(_MULTIPLIERS[attempt]), np.uint64(64 - bits)
    slots, winners = np.unique((seen * multiplier) >> shift, return_index=True)
    seen, rows = seen[winners], rows[winners] * stride
    table = np.zeros(1 << bits, np.intp)
    table[slots] = np.arange(len(seen))

    codes = np.empty(len(keys), code_type(len(seen)))
    missed = []
    for start in range(0, len(keys), _CHUNK):
        chunk = keys[start : start + _CHUNK]
        slot = chunk * multiplier
        slot >>= shift
        guess = table.take(slot.view(np.int64))
        codes[start : start + _CHUNK] = guess
        missed.append(start + np.flatnonzero(seen.take(guess) != chunk))
    left = np.concatenate(missed)
    if not len(left):
        return codes, rows
    more_codes, more_rows = distinct(keys[left], attempt + 1)
    codes = codes.astype(code_type(len(rows) + len(more_rows)), copy=False)
    codes[left] = more_codes.astype(codes.dtype) + len(rows)
    return codes, np.concatenate([rows, left[more_rows]])


def _by_sorting(keys: NDArray[np.uint64]) -> tuple[Ints, Ints]:
    seen, codes = np.unique(keys, return_inverse=True)
    rows = np.empty(len(seen), np.intp)
    rows[codes] = np.arange(len(keys))
    return codes.astype(code_type(len(seen))), rows
