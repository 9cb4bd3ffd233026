"""Rows in the order of a key, with tied rows pooled so that their own order cannot matter."""

from dataclasses import dataclass

import numpy as np

from ratefit.arrays import Floats, Ints, Mask
from ratefit.design.chunks import by_chunks, over_chunks
from ratefit.formula.observed import ordered_bits
from ratefit.formula.sums import sorter, sums_by
from ratefit.threads import thread_map

# A total divided by its exposure gives the rate back only to rounding, which must not break a tie.
_TIE_TOLERANCE = 1e-12
_ROWS_WORTH_NUMBA = 50_000
_STRETCH = 100_000  # rows that are sorted in the processor's cache
CELLS = 1 << 11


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
        def add(pools: slice) -> Floats:
            starts = self.starts[pools.start : pools.stop + 1]
            ordered = values.take(self.order[starts[0] : starts[-1] if pools.stop < len(self.starts) else None])
            count = pools.stop - pools.start
            return ordered if len(ordered) == count else np.add.reduceat(ordered, starts[:count] - starts[0])

        return by_chunks(add, len(self.starts), 1 << 16)

    def merged(self, labels: Floats | Ints) -> "Pools":
        """Neighbouring pools with the same label, as one."""
        return Pools(self.order, self.keys, self.starts[run_starts(labels[1:] != labels[:-1])])


def order_of(keys: Floats) -> Ints:
    """The rows by rising key, any NaN last."""
    return in_order(keys)[0]


def in_order(keys: Floats) -> tuple[Ints, Floats]:
    """`order_of`, and the keys in that order. Doubles are in the order of their bits, once negative ones are turned."""
    if len(keys) < _ROWS_WORTH_NUMBA:
        rows = np.argsort(keys)
        return rows, keys.take(rows)
    from ratefit.evaluate.kernels import sort_words

    keys = np.asarray(keys, np.float64)
    positive = keys.min() > 0
    words = keys.view(np.uint64) if positive else ordered_bits(np.where(np.isnan(keys), np.nan, keys))
    words, order, edges = _in_stretches(words)

    def sort(rows: slice) -> None:
        sort_words(words[rows], order[rows], np.empty_like(words[rows]), np.empty_like(order[rows]))

    list(thread_map(sort, list(map(slice, edges, edges[1:])), len(keys)))
    return order, words.view(np.float64) if positive else keys.take(order)


def _in_stretches(words: np.ndarray) -> tuple[np.ndarray, Ints, list[int]]:
    """A copy of the words, their rows, and the edges of stretches that only need sorting within themselves."""
    if len(words) < 3 * _STRETCH:
        return words.copy(), np.arange(len(words)), [0, len(words)]
    cells = cells_of(words)
    arranged, ends = sorter(cells, CELLS), sums_by(cells, CELLS, [None])[0].cumsum()
    edges = np.unique(ends[ends.searchsorted(np.linspace(1, len(words), len(words) // _STRETCH))])
    return arranged(words), arranged(np.arange(len(words))), [0, *edges.tolist()]


def cells_of(bits: np.ndarray) -> Ints:
    """Codes below `CELLS` that never fall as these whole numbers rise. For the bits of doubles that is a log scale."""
    some = np.sort(bits[:: len(bits) // CELLS + 1])
    some = some[some > some[0]] if some[-1] > some[0] else some  # the least may be a heap of zeros, far from the rest
    low, high = some[0] - some.dtype.type(some[0] > 0), some[-1]
    shift, cells = ((int(high) - int(low)) // CELLS).bit_length(), np.empty(len(bits), np.int16)

    def fill(rows: slice) -> None:
        own = bits[rows].clip(low, high)
        own -= low
        np.right_shift(own, shift, out=cells[rows], casting="unsafe")

    list(over_chunks(fill, len(bits)))
    return cells


def pool_ties(keys: Floats) -> Pools:
    """A pool for each run of keys that agree to 12 digits."""
    order, keys = in_order(keys)
    steps = over_chunks(lambda rows: apart(keys[:-1][rows], keys[1:][rows]), max(len(keys) - 1, 0))
    return Pools(order, keys, np.flatnonzero(np.concatenate([[True], *steps])))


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
