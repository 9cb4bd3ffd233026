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
