"""The mean, spread and shape of each run of an array, all runs at once."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ratefit.arrays import Floats, Ints, read_only
from ratefit.design.chunks import over_chunks
from ratefit.explore.samples import Sample, check_squarable, dot, over_blocks
from ratefit.partitions.parts import Parts, Whole
from ratefit.short_jobs import worth_importing

_BLOCK = 32_768  # values whose powers stay in the processor's cache
_LONG_RUN, _ROWS_WORTH_NUMBA = 2_000, 1 << 16


@dataclass(frozen=True)
class Runs:
    """Groups that lie one after another in an array. None is empty.

    A partition has runs for only some of the `count` groups, and `places` says which.
    """

    starts: Ints
    sizes: Ints
    places: Ints | None = None
    count: int = 0

    @staticmethod
    def of(sizes: Ints) -> "Runs":
        return Runs(sizes.cumsum() - sizes, sizes)

    def placed(self, per_run: Any, absent: float = 0) -> Any:
        """From a value for each run to one for each group."""
        if self.places is None:
            return per_run
        per_group = np.full((*per_run.shape[:-1], self.count), absent, per_run.dtype)
        per_group[..., self.places] = per_run
        return per_group

    def own(self, per_group: Floats) -> Floats:
        return per_group if self.places is None else per_group[self.places]

    def sum(self, values: Floats) -> Floats:
        return self.placed(values.sum(keepdims=True) if len(self.starts) == 1 else np.add.reduceat(values, self.starts))

    def spread(self, per_group: Floats) -> Floats:
        """Each group's value on each of its rows."""
        return per_group if len(per_group) == 1 else self.own(per_group).repeat(self.sizes)


class Weighted(NamedTuple):
    values: Floats
    runs: Runs
    weights: Floats | None = None

    def total(self) -> Floats:
        return self.runs.placed(self.runs.sizes.astype(float)) if self.weights is None else self.runs.sum(self.weights)


@dataclass(frozen=True)
class Moments:
    """One value a run. `variance` divides by n, `skewness` is m₃/m₂^1.5 and `kurtosis` is m₄/m₂² − 3."""

    mean: Floats
    variance: Floats
    skewness: Floats
    kurtosis: Floats

    def sd(self, n: Floats | Ints | int) -> Floats:
        """With the divisor n − 1."""
        return np.sqrt(self.variance * n / np.where(n > 1, n - 1, np.nan))


def moments(values: Floats, runs: Runs, weights: Floats | None = None) -> Moments:
    whole = Weighted(values, runs, weights)
    return moments_of(Whole(whole), whole.total())


def moments_of(parts: Parts[Weighted], total: Floats) -> Moments:
    """Two passes: powers are taken about a first mean, and then corrected for that mean's rounding error."""

    def sums(part: Weighted) -> Floats:
        with np.errstate(all="ignore"):
            return part.runs.sum(part.values if part.weights is None else part.values * part.weights)

    def powers(part: Weighted) -> Floats:
        values, runs, weights = part
        own = runs if runs.places is None else Runs(runs.starts, runs.sizes)
        with np.errstate(all="ignore"):
            return runs.placed(_power_sums(values, own, runs.own(centre), weights))

    with np.errstate(all="ignore"):  # a constant or infinite run has NaN for what is undefined
        centre = parts.total(sums) / total
        about = parts.total(powers) / total
        # Arithmetic on one number is ten times quicker than on an array of one.
        return Moments(
            *np.array(_central(centre[0], *about[:, 0]))[:, None] if len(centre) == 1 else _central(centre, *about)
        )


def _central(centre: Any, shift: Any, second: Any, third: Any, fourth: Any) -> tuple[Any, ...]:
    """From the mean powers about a `centre`, which are numbers or arrays."""
    square = shift * shift
    m2 = second - square
    m2 = abs(m2) * (m2 >= 1e-12 * square)  # only rounding is left of a constant run
    m3 = third - shift * (3 * second - 2 * square)
    m4 = fourth - 4 * shift * third + square * (6 * second - 3 * square)
    spread = m2 / (m2 > 0)
    return np.where(np.isfinite(centre), centre + shift, centre), m2, m3 / spread**1.5, m4 / spread**2 - 3


def sample_moments(sample: Sample) -> Moments:
    check_squarable(sample.name, sample.values)
    return moments(sample.values, Runs.of(np.array([len(sample.values)])), sample.repeats)


def mean_and_variance(sample: Sample) -> tuple[float, float]:
    """As in `sample_moments`, in one pass about the mean of a few values."""
    values, repeats = sample.values, sample.repeats
    check_squarable(sample.name, values)

    def add(rows: slice) -> tuple[float, float]:
        deviation = values[rows] - centre
        weighted = deviation if repeats is None else deviation * repeats[rows]
        return weighted.sum(), dot(weighted, deviation)

    with np.errstate(all="ignore"):
        some = values[:: len(values) // 500 + 1]
        centre = float(values[0] + (some - values[0]).sum() / len(some))  # a constant becomes exactly zero
        for _ in range(2):
            shift, second = (float(sum(each)) / sample.n for each in zip(*over_blocks(add, len(values))))
            centre += shift
            if shift * shift <= second / 2:  # otherwise the centre was too far out, and cost digits
                break
    return centre, max(second - shift * shift, 0.0)


def _power_sums(values: Floats, runs: Runs, centre: Floats, weights: Floats | None) -> Floats:
    if weights is None and len(values) > max(_LONG_RUN * len(centre), worth_importing(_ROWS_WORTH_NUMBA)):
        return np.array(list(map(_long_sums, np.split(values, runs.starts[1:]), centre))).T
    sums = np.zeros((4, len(centre)))
    for start in range(0, len(values), _BLOCK):
        rows = slice(start, start + _BLOCK)
        which, block = (slice(None), runs) if len(values) <= _BLOCK else _runs_within(runs, rows)
        deviation = values[rows] - block.spread(centre[which])
        power = deviation.copy() if weights is None else deviation * weights[rows]
        sums[0, which] += block.sum(power)
        for order in (1, 2, 3):
            power *= deviation
            sums[order, which] += block.sum(power)
    return sums


def _long_sums(values: Floats, centre: float) -> Floats:
    from ratefit.explore.kernels import power_sums

    return np.add.reduce(list(over_chunks(lambda rows: power_sums(read_only(values[rows]), centre), len(values))))


def _runs_within(runs: Runs, rows: slice) -> tuple[slice, Runs]:
    """The runs that reach into the rows, and the parts of them that do."""
    which = slice(runs.starts.searchsorted(rows.start, "right") - 1, runs.starts.searchsorted(rows.stop))
    starts = np.maximum(runs.starts[which], rows.start)
    stops = np.minimum(runs.starts[which] + runs.sizes[which], rows.stop)
    return which, Runs(starts - rows.start, stops - starts)
