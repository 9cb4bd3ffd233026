"""The compiled passes over a long run of values."""

import numpy as np

from ratefit.arrays import Floats
from ratefit.compiling import kernel, summing_kernel

_CACHED = 2048


@summing_kernel
def power_sums(values: Floats, centre: float) -> tuple[float, float, float, float]:
    """Of the first four powers of the distance from the centre."""
    first = second = third = fourth = 0.0
    for i in range(len(values)):
        deviation = values[i] - centre
        square = deviation * deviation
        first, second, third, fourth = (
            first + deviation,
            second + square,
            third + square * deviation,
            fourth + square**2,
        )
    return first, second, third, fourth


@kernel
def sift(values: Floats, low: float, high: float) -> tuple[int, int, int, Floats]:
    """How many are below `low`, at most `low` and at most `high`; and those that are strictly between."""
    below = to_low = to_high = under_high = 0
    marks = np.zeros(len(values) // 8 + 1, np.uint64)
    is_inside = marks.view(np.bool_)
    for i in range(len(values)):
        is_inside[i] = (low < values[i]) & (values[i] < high)
        below, to_low = below + (values[i] < low), to_low + (values[i] <= low)
        under_high, to_high = under_high + (values[i] < high), to_high + (values[i] <= high)
    between, kept = np.empty(max(under_high - to_low, 0) + 1), 0
    for word in range(len(marks)):  # few are inside, so they are sought eight at a time
        if marks[word]:
            for i in range(8 * word, min(8 * word + 8, len(values))):
                between[kept] = values[i]
                kept += is_inside[i]
    return below, to_low, to_high, between[:kept]


@kernel
def pair_sums(block: Floats) -> Floats:
    """At [i, j], where rows i and j are both known: their count, and the sums of i, of its square and of products."""
    sums = np.zeros((4, len(block), len(block)))
    for start in range(0, block.shape[1], _CACHED):
        for i in range(len(block)):
            for j in range(i + 1):
                n, x, y, xx, yy, xy = _pair(block[i, start : start + _CACHED], block[j, start : start + _CACHED])
                for layer, (own, other) in enumerate(((n, n), (x, y), (xx, yy), (xy, xy))):
                    sums[layer, i, j] += own
                    sums[layer, j, i] += other * (i != j)
    return sums


@summing_kernel
def _pair(first: Floats, second: Floats) -> tuple[float, ...]:
    n = sum_x = sum_y = xx = yy = xy = 0.0
    for i in range(len(first)):
        is_known = (first[i] == first[i]) & (second[i] == second[i])
        x, y = first[i] if is_known else 0.0, second[i] if is_known else 0.0
        n, sum_x, sum_y, xx, yy, xy = n + is_known, sum_x + x, sum_y + y, xx + x * x, yy + y * y, xy + x * y
    return n, sum_x, sum_y, xx, yy, xy
