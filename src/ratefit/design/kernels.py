"""Every numba kernel. They stay in one file, since numba's cache misses edits to helpers in other files.

`slots` has a row for each slot: its row of `codes`, its row of `scales` (or -1), its first cell and its number
of cells. Kernels work on the rows from `start` on, as many as their per-row argument holds.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np


def _kernel(function: Callable[..., None]) -> Callable[..., None]:
    options = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no folder is writable, so each process compiles for itself
        return numba.njit(**options)(function)


@_kernel
def gather(codes: Any, scales: Any, slots: Any, start: int, table: Any, out: Any) -> None:
    """out[i] += table[cell] · scale, over slots."""
    stop = start + len(out)
    for s in range(len(slots)):
        code, values = codes[slots[s, 0], start:stop], table[slots[s, 2] :]
        if slots[s, 1] < 0:
            for i in range(len(out)):
                out[i] += values[code[i]]
        else:
            scale = scales[slots[s, 1], start:stop]
            for i in range(len(out)):
                out[i] += values[code[i]] * scale[i]


@_kernel
def gather_rows(codes: Any, scales: Any, slots: Any, start: int, table: Any, out: Any) -> None:
    """out[i, :] += table[cell, :] · scale, over slots."""
    for i in range(out.shape[0]):
        for s in range(len(slots)):
            cell = np.uint64(slots[s, 2] + codes[slots[s, 0], start + i])
            scale = 1.0 if slots[s, 1] < 0 else scales[slots[s, 1], start + i]
            for j in range(out.shape[1]):
                out[i, j] += table[cell, j] * scale


@_kernel
def scatter(codes: Any, scales: Any, slots: Any, start: int, values: Any, out: Any) -> None:
    """out[j, cell] += values[j, i] · scale, over slots."""
    rows = values.shape[1]
    for j in range(values.shape[0]):
        value = values[j]
        for s in range(len(slots)):
            code, sums = codes[slots[s, 0], start : start + rows], out[j, slots[s, 2] :]
            if slots[s, 1] < 0:
                for i in range(rows):
                    sums[code[i]] += value[i]
            else:
                scale = scales[slots[s, 1], start : start + rows]
                for i in range(rows):
                    sums[code[i]] += value[i] * scale[i]


@_kernel
def cross(codes: Any, scales: Any, slots: Any, start: int, pairs: Any, weights: Any, out: Any) -> None:
    """Weighted cross-tabulations. `pairs` holds two slots and where their table starts in `out`.

    Two slots on one code have a diagonal table, and only the diagonal is kept.
    """
    rows = len(weights)
    stop = start + rows
    scaled = np.empty(rows)
    for p in range(len(pairs)):
        a, b, sums = pairs[p, 0], pairs[p, 1], out[pairs[p, 2] :]
        weight = weights
        for s in (a, b):
            if slots[s, 1] >= 0:
                scale = scales[slots[s, 1], start:stop]
                for i in range(rows):
                    scaled[i] = weight[i] * scale[i]
                weight = scaled
        first, second = codes[slots[a, 0], start:stop], codes[slots[b, 0], start:stop]
        stride = np.uint64(0 if slots[a, 0] == slots[b, 0] else slots[b, 3])
        for i in range(rows):
            sums[first[i] * stride + second[i]] += weight[i]


@_kernel
def cluster_products(
    codes: Any, scales: Any, slots: Any, table: Any, dense: Any, scores: Any, order: Any, ends: Any, out: Any
) -> None:
    """The sum over clusters of s s', where s is the sum of score · x over the rows order[ends[g]:ends[g + 1]].

    `table` is the cells' columns as a compressed sparse matrix, and `dense` is (columns, values). Each product
    goes into one of its two places in `out`, so the result is out + out', less the diagonal.
    """
    pointers, columns, entries = table
    dense_columns, dense_values = dense
    sums = np.zeros(len(out))
    touched, seen = np.empty(len(out) + 1, np.uint32), np.zeros(len(out), np.bool_)
    for g in range(len(ends) - 1):
        count = len(dense_columns)
        for j in range(count):
            touched[j] = dense_columns[j]
        for place in range(ends[g], ends[g + 1]):
            i = np.uint64(order[place])
            for j in range(len(dense_columns)):
                sums[dense_columns[j]] += scores[i] * dense_values[j, i]
            for s in range(len(slots)):
                cell = slots[s, 2] + codes[slots[s, 0], i]
                score = scores[i] if slots[s, 1] < 0 else scores[i] * scales[slots[s, 1], i]
                for k in range(pointers[cell], pointers[cell + 1]):
                    column = columns[k]
                    touched[count] = column
                    count += not seen[column]
                    seen[column] = True
                    sums[column] += score * entries[k]
        for a in range(count):
            first = touched[a]
            for b in range(a, count):
                out[first, touched[b]] += sums[first] * sums[touched[b]]
            sums[first], seen[first] = 0.0, False
