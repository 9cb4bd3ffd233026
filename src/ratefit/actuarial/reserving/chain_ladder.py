"""The chain ladder, which needs only the totals by origin and by development period.

Each function also takes a stack of triangles' totals along a leading axis.
"""

import numpy as np

from ratefit.arrays import Floats, Ints


def bases(by_origin: Floats, by_development: Floats, lengths: Ints) -> Floats:
    """For each period after the first, what the origins that have reached it had paid before it."""
    reached = (lengths[:, None] > np.arange(1, by_development.shape[-1])).sum(axis=0)
    paid_since = np.cumsum(by_development[..., :0:-1], axis=-1)[..., ::-1]
    return np.cumsum(by_origin, axis=-1)[..., reached - 1] - paid_since


def to_ultimate(factors: Floats, tail: float) -> Floats:
    """From the end of each period, given the factors from each period to the next."""
    with_tail = np.concatenate([factors, np.full((*factors.shape[:-1], 1), tail)], axis=-1)
    return np.cumprod(with_tail[..., ::-1], axis=-1)[..., ::-1]
