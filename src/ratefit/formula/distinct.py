"""Numbering the distinct values of a column, in a few nanoseconds a row."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ratefit.arrays import Ints

# One word for each row, or a pair of them.
Keys = NDArray[np.uint64]

_CHUNK = 1 << 17
_SAMPLE = 1 << 10
_ATTEMPTS = 4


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
    totals = np.zeros(levels + 1)
    step = max(_CHUNK, levels)
    for start in range(0, len(codes), step):
        rows = slice(start, start + step)
        totals += np.bincount(codes[rows] + 1, None if weights is None else weights[rows], levels + 1)
    return totals[1:]


def mixed(keys: Keys) -> Keys:
    """A one-to-one scramble, after which every bit of a key bears on its leading bits."""
    return keys * np.uint64(0x9E3779B97F4A7C15)


def distinct(keys: Keys, attempt: int = 0) -> tuple[Ints, Ints]:
    """A code for each key, in no particular order, and a row that holds each code. Keys are hashes or `mixed`."""
    if len(keys) <= _SAMPLE or attempt == _ATTEMPTS:
        return _by_sorting(keys)
    sample = keys[:: sample_stride(len(keys))]
    return with_sample([keys], sample, lambda left: distinct(mixed(keys[left]), attempt + 1)) or _by_sorting(keys)


def sample_stride(rows: int) -> int:
    return rows // min(max(_SAMPLE, rows // 128), 1 << 14) | 1


def with_sample(
    pieces: Sequence[Keys], sample: Keys, number_rest: Callable[[Ints], tuple[Ints, Ints]]
) -> tuple[Ints, Ints] | None:
    """As `distinct`, for keys in consecutive pieces; None if nearly all differ.

    The keys of the sample go into a hash table, in which all rows are looked up at once and compared in full.
    The few rows that are not found there go to `number_rest`.
    """
    hashes, height = _hashes(sample), sum(map(len, pieces))
    ordered = np.sort(hashes)
    count = 1 + np.count_nonzero(ordered[1:] != ordered[:-1])
    if count > 0.9 * len(sample):
        return None

    bits = min(int(count).bit_length() + 7, 18)
    shift = np.uint64(64 - bits)
    member_at = np.full(1 << bits, -1)
    member_at[(hashes >> shift).view(np.int64)] = np.arange(len(sample))
    slots = np.flatnonzero(member_at >= 0)
    members = member_at[slots]
    # An empty slot holds a key that belongs to another, so it matches nothing.
    key_at, code_at = sample[members[:1]].repeat(1 << bits, axis=0), np.zeros(1 << bits, code_type(len(slots)))
    key_at[slots], code_at[slots] = sample[members], np.arange(len(slots))

    codes: Any = np.empty(height, code_at.dtype)
    missed, start, step = [], 0, _CHUNK // sample.ndim**2
    for chunk in (piece[at : at + step] for piece in pieces for at in range(0, len(piece), step)):
        slot = (_hashes(chunk) >> shift).view(np.int64)
        code_at.take(slot, out=codes[start : start + len(chunk)], mode="wrap")
        if (unequal := key_at.take(slot, axis=0, mode="wrap") != chunk).any():
            missed.append(start + np.flatnonzero(unequal if chunk.ndim == 1 else unequal.view(np.uint16) != 0))
        start += len(chunk)
    rows = members * sample_stride(height)
    if not missed:
        return codes, rows
    left = np.concatenate(missed)
    more_codes, more_rows = number_rest(left)
    codes = codes.astype(code_type(len(rows) + len(more_rows)), copy=False)
    codes[left] = more_codes.astype(codes.dtype) + len(rows)
    return codes, np.concatenate([rows, left[more_rows]])


def _hashes(keys: Keys) -> Keys:
    return keys if keys.ndim == 1 else mixed(keys[:, 0] + keys[:, 1])


def _by_sorting(keys: Keys) -> tuple[Ints, Ints]:
    seen, codes = np.unique(keys, return_inverse=True)
    rows = np.empty(len(seen), np.intp)
    rows[codes] = np.arange(len(keys))
    return codes.astype(code_type(len(seen))), rows
