"""A smooth trend through the means of y in even steps of x."""

import numpy as np

from ratefit.arrays import Floats, Ints


def local_trend(counts: Floats, sums: Floats) -> tuple[Ints, Floats]:
    """The steps that can bear a trend, and its height there, from each step's rows and its total of y.

    Each height is that of a straight line through the nearest two thirds of the rows, under tricube weights.
    """
    (steps,), least_reach = np.nonzero(counts), len(counts) / 8
    if len(steps) < 2 or counts.sum() < 8:
        return steps[:0], np.empty(0)
    counts, means = counts[steps], sums[steps] / counts[steps]
    running = counts.cumsum()
    sparse = np.clip(counts.sum() // 50, 0, 20)  # the last few rows at either end are too few
    shown = steps[(running > sparse) & (running - counts < counts.sum() - sparse)]
    return shown, np.array([_local_line(steps - step, means, counts, least_reach) for step in shown])


def _local_line(offsets: Ints, means: Floats, counts: Floats, least_reach: float) -> float:
    order = np.argsort(np.abs(offsets))
    running = counts[order].cumsum()
    reach = max(abs(offsets[order[running.searchsorted(running[-1] * 2 / 3)]]) + 1, least_reach)
    weights = counts * (1 - np.abs(offsets / reach).clip(max=1) ** 3) ** 3
    centre, level = np.average(offsets, weights=weights), np.average(means, weights=weights)
    spread = weights @ (offsets - centre) ** 2
    return float(level - centre * (weights @ ((offsets - centre) * means)) / spread if spread > 1e-9 else level)
