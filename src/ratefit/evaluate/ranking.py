"""Rows in the order of a key, with tied rows pooled so that their own order cannot matter."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ratefit.arrays import Floats, Ints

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
        return Pools(self.order, self.keys, self.starts[np.concatenate([[True], labels[1:] != labels[:-1]])])


def order_of(keys: Floats) -> Ints:
    """The rows by rising key, any NaN last. polars sorts on every core, and is quick on ties."""
    if len(keys) < _ROWS_WORTH_POLARS:
        return np.argsort(keys)
    return pl.Series(keys).arg_sort().to_numpy().astype(np.intp)


def pool_ties(keys: Floats) -> Pools:
    """A pool for each run of keys that agree to 12 digits."""
    order = order_of(keys)
    keys = keys[order]
    steps = np.diff(keys) > _TIE_TOLERANCE * np.abs(keys[1:])
    return Pools(order, keys, np.flatnonzero(np.concatenate([[True], steps])))


def equal_bands(keys: Floats, exposure: Floats, bands: int) -> Pools:
    """Bands of about equal exposure. A tie goes whole to the band that holds its middle, so there may be fewer."""
    ties = pool_ties(keys)
    weights = ties.sums(exposure)
    middles = (np.cumsum(weights) - weights / 2) / weights.sum()
    # Rounded, so that a middle on the very edge of a band does not move with the order of addition.
    return ties.merged(np.minimum(np.floor((middles * bands).round(9)), bands - 1))
