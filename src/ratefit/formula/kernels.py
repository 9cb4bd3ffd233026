"""The compiled loops that make codes, and that add up by them."""

from typing import Any

import numpy as np

from ratefit.compiling import kernel


@kernel
def number(words: Any, width: int, codes: Any, table: Any, rows: Any) -> int:
    """Give each key of `width` words the code of the first equal one, or the next code.

    An entry of `table` is a key's two words and its code plus one. Gives the count of codes, or -1 if there are
    more than `rows`, which gets the first row of each, has room for.
    """
    mask, count = np.uint64(len(table) - 1), 0
    for i in range(len(codes)):
        first, last = words[np.uint64(i * width)], words[np.uint64(i * width + width - 1)]
        mixed = (first ^ (first >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ (mixed >> np.uint64(32)) ^ last) * np.uint64(0xD6E8FEB86659FD93)
        slot = (mixed >> np.uint64(32)) & mask
        while table[slot, 0] != first or table[slot, 1] != last or not table[slot, 2]:
            if table[slot, 2]:
                slot = (slot + np.uint64(1)) & mask
            elif count == len(rows):
                return -1
            else:
                rows[count] = i
                count += 1
                table[slot, 0], table[slot, 1], table[slot, 2] = first, last, count
        codes[i] = table[slot, 2] - np.uint64(1)
    return count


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
