"""Rows in the order of a key, with tied rows pooled so that their own order cannot matter."""

from dataclasses import dataclass

import numpy as np

from ratefit.arrays import Floats, Ints, Mask
from ratefit.formula.observed import ordered_bits

# A total divided by its exposure gives the rate back only to rounding, which must not break a tie.
_TIE_TOLERANCE = 1e-12
_ROWS_WORTH_NUMBA = 50_000


@dataclass(frozen=True)
class Pools:
    """Runs of rows: `order` sorts the rows by key, `keys` are sorted, and each pool begins at one of `starts`."""

    order: Ints
    keys: Floats
    starts: Ints

    @property
    def sizes(self) -> Ints:
        return np.append(self.starts[1:], len(self.order)) - self.starts

    def sums(self, values: Floats) -> Floats:
        ordered = values.take(self.order)
        return ordered if len(self.starts) == len(ordered) else np.add.reduceat(ordered, self.starts)

    def merged(self, labels: Floats | Ints) -> "Pools":
        """Neighbouring pools with the same label, as one."""
        return Pools(self.order, self.keys, self.starts[run_starts(labels[1:] != labels[:-1])])


def order_of(keys: Floats) -> Ints:
    """The rows by rising key, any NaN last."""
    return in_order(keys)[0]


def in_order(keys: Floats) -> tuple[Ints, Floats]:
    """`order_of`, and the keys in that order. Doubles are in the order of their bits, once negative ones are turned."""
    if len(keys) < _ROWS_WORTH_NUMBA:
        return (order := np.argsort(keys)), keys.take(order)
    from ratefit.evaluate.kernels import sort_words

    keys, order = np.asarray(keys, np.float64), np.arange(len(keys))
    positive = keys.min() > 0
    words = keys.view(np.uint64).copy() if positive else ordered_bits(np.where(np.isnan(keys), np.nan, keys))
    sort_words(words, order, np.empty_like(words), np.empty_like(order))
    return order, words.view(np.float64) if positive else keys.take(order)


def pool_ties(keys: Floats) -> Pools:
    """A pool for each run of keys that agree to 12 digits."""
    order, keys = in_order(keys)
    return Pools(order, keys, run_starts(apart(keys[:-1], keys[1:])))


def apart(lower: Floats, higher: Floats) -> Mask:
    """Where two keys, with none between them, are no tie."""
    tolerance = np.abs(higher)
    tolerance *= _TIE_TOLERANCE
    return higher - lower > tolerance


def run_starts(steps: Mask) -> Ints:
    """Where each run begins, given whether each item after the first begins one."""
    return np.flatnonzero(np.concatenate([[True], steps]))


def equal_bands(keys: Floats, exposure: Floats, bands: int) -> Pools:
    """Bands of about equal exposure. A tie goes whole to the band that holds its middle, so there may be fewer."""
    ties = pool_ties(keys)
    return ties.merged(band_at(ties.sums(exposure), 0.5, bands))


def band_at(weights: Floats, share: float, bands: int) -> Floats:
    """The band, from 0, of the point that is this `share` of the way through each of a series of `weights`."""
    places = np.cumsum(weights)
    places -= weights * (1 - share)
    places *= bands / weights.sum()
    # So that a point on the very edge of a band does not move with the order of addition.
    places += 5e-10
    return np.minimum(np.floor(places, out=places), bands - 1, out=places)
