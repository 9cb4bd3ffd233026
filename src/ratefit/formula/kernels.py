"""The compiled loops that make codes, and that add up by them."""

from typing import Any

import numpy as np

from ratefit.compiling import kernel

_BLOCK = 512
_ONE, _TWO, _HALF = np.uint64(1), np.uint64(2), np.uint64(32)
_ENTRY = np.uint64(4)  # words: a key's two, its code plus one, and a spare


@kernel
def number(words: Any, width: int, codes: Any, rows: Any) -> int:
    """Give each key of `width` words the code of the first equal one, or the next code.

    Gives the count of codes, or -1 if there are more than `rows`, which gets the first row of each, has room for.
    That room is a power of two.
    """
    table, hashes = np.zeros(4 * len(rows) * np.intp(_ENTRY), np.uint64), np.empty(_BLOCK, np.uint32)
    mask, count = np.uint64(len(table) - 1), 0
    for start in range(0, len(codes), _BLOCK):
        own, out = words[start * width : (start + _BLOCK) * width], codes[start : start + _BLOCK]
        _hash(own, width, hashes)
        for i in range(len(out)):
            first, last = own[np.uint64(i * width)], own[np.uint64(i * width + width - 1)]
            entry = np.uint64(hashes[i]) * _ENTRY & mask
            while table[entry] != first or table[entry + _ONE] != last or not table[entry + _TWO]:
                if table[entry + _TWO]:
                    entry = (entry + _ENTRY) & mask
                elif count == len(rows):
                    return -1
                else:
                    rows[count] = start + i
                    count += 1
                    table[entry], table[entry + _ONE], table[entry + _TWO] = first, last, count
            out[i] = table[entry + _TWO] - _ONE
    return count


@kernel
def _hash(words: Any, width: int, hashes: Any) -> None:
    """In loops of their own, which the processor runs on several keys at once."""
    if width == 1:
        for i in range(len(words)):
            hashes[i] = _mixed(words[i], words[i])
    else:
        for i in range(len(words) // 2):
            hashes[i] = _mixed(words[2 * i], words[2 * i + 1])


@kernel
def _mixed(first: Any, last: Any) -> Any:
    mixed = (first ^ (first >> _HALF)) * np.uint64(0x9E3779B97F4A7C15)
    return ((mixed ^ (mixed >> _HALF) ^ last) * np.uint64(0xD6E8FEB86659FD93)) >> _HALF


@kernel
def add_at(totals: Any, codes: Any, amounts: Any) -> None:
    for i in range(len(codes)):
        totals[codes[i]] += 1 if amounts is None else amounts[i]


@kernel
def widen_at(least: Any, most: Any, codes: Any, values: Any) -> None:
    for i in range(len(codes)):
        if values[i] < least[codes[i]]:
            least[codes[i]] = values[i]
        if values[i] > most[codes[i]]:
            most[codes[i]] = values[i]


@kernel
def put_at(out: Any, places: Any, codes: Any, values: Any) -> None:
    """Each value at the next free place of its code."""
    for i in range(len(codes)):
        out[places[codes[i]]] = values[i]
        places[codes[i]] += 1
