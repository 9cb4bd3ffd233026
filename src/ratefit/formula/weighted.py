"""Summaries of values that each stand for several rows."""

import numpy as np
from numpy.typing import ArrayLike

from ratefit.arrays import Floats


def quantiles(values: Floats, probabilities: ArrayLike, repeats: Floats | None = None) -> Floats:
    """R's default (type 7) quantiles of `values`, each taken `repeats` times. There must be no gaps."""
    if repeats is None:
        return np.asarray(np.quantile(values, np.asarray(probabilities)))
    order = np.argsort(values)
    ends = np.cumsum(repeats[order])
    place = (ends[-1] - 1) * np.asarray(probabilities, dtype=float)
    below, above = (values[order[np.searchsorted(ends, at, "right")]] for at in (np.floor(place), np.ceil(place)))
    return below + (place - np.floor(place)) * (above - below)


def mean(values: Floats, repeats: Floats | None = None) -> float:
    return float(np.average(values, weights=repeats))


def root_mean_square(values: Floats, repeats: Floats | None = None) -> float:
    """With the divisor n - 1, so that for centred values it is the standard deviation."""
    rows = len(values) if repeats is None else repeats.sum()
    return float(np.sqrt(mean(values * values, repeats) * rows / (rows - 1))) if rows > 1 else np.nan
