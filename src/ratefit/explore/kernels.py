"""The compiled passes over a long run of values."""

import numpy as np

from ratefit.arrays import Floats
from ratefit.compiling import kernel, summing_kernel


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
    for i in range(len(values)):
        below, to_low = below + (values[i] < low), to_low + (values[i] <= low)
        under_high, to_high = under_high + (values[i] < high), to_high + (values[i] <= high)
    between, kept = np.empty(max(under_high - to_low, 0) + 1), np.uint64(0)
    for i in range(len(values)):  # each is written, and only some are kept, so that there is no branch to mispredict
        between[kept] = values[i]
        kept += np.uint64((low < values[i]) & (values[i] < high))
    return below, to_low, to_high, between[:kept]
