"""Rows in the order of a key, with tied rows pooled so that their own order cannot matter."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ratefit.arrays import Floats, Ints, Mask

# A total divided by its exposure gives the rate back only to rounding, which must not break a tie.
_TIE_TOLERANCE = 1e-12
_ROWS_WORTH_POLARS = 20_000


@dataclass(frozen=True)
class Pools:
    """Runs of rows: `order` sorts the rows by key, `keys` are sorted, and each pool begins at one of `starts`."""

    order: Ints
    keys: Floats
    starts: Ints

    @property
    def sizes(self) -> Ints:
        return np.diff(self.starts, append=len(self.order))

    def sums(self, values: Floats) -> Floats:
        return np.add.reduceat(values[self.order], self.starts)

    def merged(self, labels: Floats | Ints) -> "Pools":
        """Neighbouring pools with the same label, as one."""
        return Pools(self.order, self.keys, self.starts[run_starts(labels[1:] != labels[:-1])])


def order_of(keys: Floats) -> Ints:
    """The rows by rising key, any NaN last. polars sorts on every core, and is quick on ties."""
    if len(keys) < _ROWS_WORTH_POLARS:
        return np.argsort(keys)
    return pl.Series(keys).arg_sort().to_numpy().astype(np.intp)


def pool_ties(keys: Floats) -> Pools:
    """A pool for each run of keys that agree to 12 digits."""
    order = order_of(keys)
    keys = keys[order]
    return Pools(order, keys, run_starts(apart(keys[:-1], keys[1:])))


def apart(lower: Floats, higher: Floats) -> Mask:
    """Where two keys, with none between them, are no tie."""
    return higher - lower > _TIE_TOLERANCE * np.abs(higher)


def run_starts(steps: Mask) -> Ints:
    """Where each run begins, given whether each item after the first begins one."""
    return np.flatnonzero(np.concatenate([[True], steps]))


def equal_bands(keys: Floats, exposure: Floats, bands: int) -> Pools:
    """Bands of about equal exposure. A tie goes whole to the band that holds its middle, so there may be fewer."""
    ties = pool_ties(keys)
    return ties.merged(band_at(ties.sums(exposure), 0.5, bands))


def band_at(weights: Floats, share: float, bands: int) -> Floats:
    """The band, from 0, of the point that is this `share` of the way through each of a series of `weights`."""
    places = (np.cumsum(weights) - weights * (1 - share)) / weights.sum()
    # Rounded, so that a point on the very edge of a band does not move with the order of addition.
    return np.minimum(np.floor((places * bands).round(9)), bands - 1)
