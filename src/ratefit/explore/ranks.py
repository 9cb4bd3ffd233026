"""Each variable ranked once, as codes from which its ranks among any of the rows follow with no further sort."""

from dataclasses import dataclass

import numpy as np

from ratefit.arrays import Floats, Ints, Mask
from ratefit.caching import cached_property
from ratefit.design.chunks import over_chunks
from ratefit.evaluate.pooling import blurs, sampled
from ratefit.evaluate.ranking import order_of
from ratefit.formula.distinct import by_hashing, lookup

_ROWS_WORTH_HASHING = 200_000
# A cell is a single-precision number without the last 13 of its 32 bits, so it is at most a 1,024th of its size wide.
_DROPPED_BITS = 13
_CELLS = 1 << (32 - _DROPPED_BITS)


@dataclass(frozen=True)
class Ranked:
    """`codes` rise with the values, and `sizes` has the rows at each. The last code is for gaps."""

    values: Floats
    codes: Ints
    sizes: Floats
    repeats: Floats | None

    @classmethod
    def of(cls, values: Floats, codes: Ints, levels: int, repeats: Floats | None) -> "Ranked":
        """From codes that are below `levels`, or equal to it for a gap."""

        def add(rows: slice) -> np.ndarray:
            return np.bincount(codes[rows], None if repeats is None else repeats[rows], levels + 1)

        sizes = sum(over_chunks(add, len(codes), max(levels, 1 << 20)), np.zeros(levels + 1))
        return cls(values, codes, sizes, repeats)

    @property
    def has_gaps(self) -> bool:
        return bool(self.sizes[-1])

    @cached_property
    def gaps(self) -> Ints:
        return np.flatnonzero(self.codes == len(self.sizes) - 1)

    def exactly_on(self, rows: Mask) -> "Ranked":
        return ranked(self.values[rows], None if self.repeats is None else self.repeats[rows])

    def scores(self, other: "Ranked") -> tuple[Floats, float]:
        """Each code's mean rank, less that of all, among the rows where both are known; and those rows' squares.

        A gap scores zero, and so adds nothing to a sum of products.
        """
        sizes = self.sizes.copy()
        if other.has_gaps:
            lost = 1.0 if self.repeats is None else self.repeats[other.gaps]
            np.subtract.at(sizes, self.codes[other.gaps], lost)
        sizes[-1] = 0
        scores = sizes.cumsum()
        scores -= (sizes + scores[-1]) / 2
        scores[-1] = 0
        return scores, float(np.einsum("i,i,i", sizes, scores, scores))


def ranked(values: Floats, repeats: Floats | None) -> Ranked:
    """Exactly. Where the distinct values are few, only they are sorted."""
    if len(values) < _ROWS_WORTH_HASHING:
        return Ranked.of(values, *_sorted_codes(values), repeats)
    if found := by_hashing(np.ascontiguousarray(values).view(np.uint64)):
        codes, levels = _sorted_codes(values[found[1]])
        return Ranked.of(values, lookup(codes, found[0]), levels, repeats)
    return Ranked.of(values, *_codes_about_tie(values), repeats)


def _codes_about_tie(values: Floats) -> tuple[Ints, int]:
    """As `_sorted_codes`. A value that a third of the rows share, as no claim or a gap may be, is sorted only once."""
    seen, counts = np.unique(values[sampled(len(values))], return_counts=True)
    if 3 * counts.max() < counts.sum():
        return _sorted_codes(values)
    common = seen[counts.argmax()]
    others = np.flatnonzero(~np.isnan(values) if np.isnan(common) else values != common)
    own, levels = _sorted_codes(np.append(values[others], common))
    codes = np.full(len(values), own[-1])
    codes[others] = own[:-1]
    return codes, levels


def nearly_ranked(values: Floats, repeats: Floats | None) -> Ranked:
    """With no sort: values tie if their distances from the median, or else from zero, agree to about three digits.

    If either would blur the order of a sample, they are ranked exactly.
    """
    some = values[sampled(len(values))] if repeats is None else _by_repeats(values, repeats)
    some = some[~np.isnan(some)]
    ties = np.unique(some, return_counts=True)[1]
    for centre in (float(np.median(some)), 0.0) if len(some) >= 1000 else ():
        if not blurs(ties, _cells(some, centre)):
            return Ranked.of(values, _cells(values, centre), _CELLS, repeats)
    return ranked(values, repeats)


def _by_repeats(values: Floats, repeats: Floats) -> Floats:
    """Evenly spaced among the rows written out, so that a row of many repeats is seen for the heavy tie that it is."""
    ends = repeats.cumsum()
    return values[ends.searchsorted(np.linspace(0, ends[-1], 50_000))]


def _sorted_codes(values: Floats) -> tuple[Ints, int]:
    """Each value's place among the distinct ones, and their count, which is also the code of a gap."""
    order = order_of(values)
    ordered = values[order]
    known = int(ordered.searchsorted(np.nan))
    steps = np.zeros(len(values), bool)
    np.not_equal(ordered[1:known], ordered[: max(known - 1, 0)], out=steps[1:known])
    levels = int(np.count_nonzero(steps)) + 1
    codes = np.full(len(values), levels, np.int32)
    codes[order[:known]] = steps[:known].cumsum(dtype=codes.dtype)
    return codes, levels


def _cells(values: Floats, centre: float) -> Ints:
    cells = np.empty(len(values), np.int32)

    def fill(rows: slice) -> None:
        bits = cells[rows]
        np.add(values[rows], 0.0 - centre, out=bits.view(np.float32), casting="same_kind")  # -0.0 becomes 0.0
        gaps = np.isnan(bits.view(np.float32))
        bits ^= (bits >> 31) & 0x7FFFFFFF  # a negative number's bits rise as it falls
        bits >>= _DROPPED_BITS
        bits += _CELLS // 2
        np.putmask(bits, gaps, _CELLS)

    list(over_chunks(fill, len(values)))
    return cells
