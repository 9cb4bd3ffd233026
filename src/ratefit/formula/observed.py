"""The finite values of one variable, wherever its rows are, and the exact summaries that knots are learnt from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ratefit.arrays import Floats
from ratefit.caching import cached_property
from ratefit.formula import weighted
from ratefit.formula.bases import Orthogonal
from ratefit.partitions.parts import Partitions, Parts, Whole

# Values, and how many times each is taken.
Counted = tuple[Floats, Floats | None]

# Up to this many different values, their counts are gathered in one place.
_FEW = 20_000
_PROBES = 1 << 14
_SIGN = np.uint64(1 << 63)


@dataclass(frozen=True)
class Observed:
    """In partitions, the values of each are different and in order."""

    parts: Parts[Counted]

    @classmethod
    def of(cls, parts: Parts[Counted]) -> "Observed":
        """Values that are not finite, or are taken no times, are left out."""
        parts = parts.map(lambda part: _finite(*part))
        if isinstance(parts, Whole):
            return cls(parts)
        parts = parts.map(lambda part: _tallied(*part)).kept()
        few = parts.total(lambda part: part if len(part[0]) <= _FEW else None, _few_of_both)
        return cls(parts if few is None else Whole(few))

    def total(self, each: Callable[[Floats, Floats | None], Any]) -> Any:
        return self.parts.total(lambda part: each(*part))

    @cached_property
    def count(self) -> float:
        return float(self.total(lambda values, repeats: len(values) if repeats is None else repeats.sum()))

    @cached_property
    def range(self) -> tuple[float, float]:
        ends = self.parts.each(lambda part: (part[0].min(initial=np.inf), part[0].max(initial=-np.inf)))
        return float(min(low for low, _ in ends)), float(max(high for _, high in ends))

    def mean(self) -> float:
        return float(self.total(_sum)) / self.count

    def spread(self, centre: float) -> float:
        """With the divisor n - 1, so that about the mean it is the standard deviation."""
        squares = self.total(lambda values, repeats: _sum((values - centre) ** 2, repeats))
        return float(np.sqrt(squares / (self.count - 1))) if self.count > 1 else np.nan

    def within(self, low: float, high: float) -> "Observed":
        def inside(part: Counted) -> Counted:
            keep = (part[0] >= low) & (part[0] <= high)
            return part[0][keep], None if part[1] is None else part[1][keep]

        return Observed(self.parts.map(inside))

    def distinct(self, enough: int) -> Floats:
        """The different values in order; or if there are `enough`, that many of them."""

        def own(part: Counted) -> Floats:
            first = np.unique(part[0][:10_000])
            return (first if len(first) >= enough else np.unique(part[0]))[:enough]

        return self.parts.total(own, lambda first, second: np.union1d(first, second)[:enough])

    def condensed(self, degree: int) -> Counted:
        """Values and weights that give the same total as these for any polynomial up to twice the `degree`."""
        if isinstance(self.parts, Whole):
            return self.parts.value
        rules = self.parts.each(lambda part: part if len(part[0]) <= 4 * degree else quadrature(*part, degree + 1))
        return np.concatenate([values for values, _ in rules]), np.concatenate([weights for _, weights in rules])

    def quantiles(self, probabilities: ArrayLike) -> Floats:
        """R's default (type 7)."""
        if isinstance(self.parts, Whole):
            values, repeats = self.parts.value
            return weighted.quantiles(values, probabilities, repeats)
        places = (self.count - 1) * np.asarray(probabilities, dtype=float)
        below, above = self.ranked(np.stack([np.floor(places), np.ceil(places)]))
        return below + (places - np.floor(places)) * (above - below)

    def ranked(self, ranks: Floats) -> Floats:
        """For each rank, the least value that has more than that much weight at or below it.

        Doubles are in the order of their bits, so a few passes close in on each exactly, and only counts travel.
        """
        assert isinstance(self.parts, Partitions)
        wanted, places = np.unique(ranks, return_inverse=True)
        lows, highs = (np.full(len(wanted), end) for end in ordered_bits(np.array(self.range)))
        steps = np.arange(max(16, _PROBES // max(len(wanted), 1)), dtype=np.uint64)
        while (lows < highs).any():
            stride = (highs - lows) // np.uint64(len(steps)) + np.uint64(1)
            offsets = np.minimum(stride[:, None] * steps + (stride - np.uint64(1))[:, None], (highs - lows)[:, None])
            probes = lows[:, None] + offsets
            short = (self._weight_up_to(from_ordered_bits(probes))[:, :-1] <= wanted[:, None]).sum(axis=1)
            lows = np.minimum(lows + stride * short.astype(np.uint64), highs)
            highs = probes[np.arange(len(wanted)), short]
        return from_ordered_bits(lows)[places].reshape(ranks.shape) + 0.0

    def _weight_up_to(self, probes: Floats) -> Floats:
        def own(values: Floats, counts: Any) -> Floats:
            return np.append(0, counts).cumsum()[values.searchsorted(probes, "right")]

        return self.total(own)


def quadrature(values: Floats, repeats: Floats | None, points: int) -> tuple[Floats, Floats]:
    """Gauss's rule for these values, of which more than `points` must differ."""
    recurrence = Orthogonal.learn(values, repeats, points)
    nodes, vectors = np.linalg.eigh(np.diag(recurrence.centres) + np.diag(recurrence.norms[1:-1], -1))
    return nodes, (vectors[0] * recurrence.norms[0]) ** 2


def _sum(values: Floats, repeats: Floats | None) -> float:
    return float(values.sum() if repeats is None else (values * repeats).sum())


def _finite(values: Floats, repeats: Floats | None) -> Counted:
    keep = np.isfinite(values) if repeats is None else np.isfinite(values) & (repeats > 0)
    return (values, repeats) if keep.all() else (values[keep], None if repeats is None else repeats[keep])


def _tallied(values: Floats, repeats: Floats | None) -> Counted:
    if repeats is None:
        different, counts = np.unique(values, return_counts=True)
        return different, counts.astype(float)
    different, places = np.unique(values, return_inverse=True)
    return different, np.bincount(places, repeats, len(different)).astype(float)


def _few_of_both(first: Any, second: Any) -> Counted | None:
    if first is None or second is None:
        return None
    both = _tallied(*map(np.concatenate, zip(first, second)))
    return both if len(both[0]) <= _FEW else None


def ordered_bits(values: Floats) -> NDArray[np.uint64]:
    bits = values.view(np.uint64)
    return np.where(bits >= _SIGN, ~bits, bits | _SIGN)


def from_ordered_bits(bits: NDArray[np.uint64]) -> Floats:
    return np.where(bits >= _SIGN, bits ^ _SIGN, ~bits).view(np.float64)
