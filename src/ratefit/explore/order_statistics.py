"""The figures behind box, qq and P-P plots, from a sample whose values rise and have their repeats."""

from dataclasses import dataclass

import numpy as np

from ratefit.arrays import Floats, Ints
from ratefit.explore.distributions import Distribution
from ratefit.explore.samples import Sample
from ratefit.formula.weighted import quantiles

_MOST_RANKS = 1_000
_EXTREMES = 100


def plotting_positions(ranks: Floats | Ints, n: int) -> Floats:
    """R's `ppoints` at these of `n` ranks, counted from 0."""
    offset = 3 / 8 if n <= 10 else 1 / 2
    return np.asarray((ranks + 1 - offset) / (n + 1 - 2 * offset), np.float64)


def qq_points(sample: Sample, law: Distribution) -> tuple[Floats, Floats]:
    """The distribution's quantiles, and the values of the same ranks."""
    from scipy.special import ndtr, ndtri

    reach = -ndtri(0.5 / sample.n)
    shares, values = _ranked(sample, ndtr(np.linspace(-reach, reach, _MOST_RANKS // 2)))
    return law.quantile(shares), values


def quartile_line(sample: Sample, law: Distribution, at: Floats) -> Floats | None:
    """The heights of R's `qqline`. None if the distribution's quartiles are equal."""
    x, y = law.quantile([0.25, 0.75]), quantiles(sample.values, [0.25, 0.75], sample.repeats)
    return y[0] + (at - x[0]) * (y[1] - y[0]) / (x[1] - x[0]) if x[1] > x[0] else None


def pp_points(sample: Sample, law: Distribution) -> tuple[Floats, Floats]:
    """The distribution's probability of each value or less, and the sample's share."""
    shares, values = _ranked(sample, np.linspace(0, 1, _MOST_RANKS // 2))
    if law.discrete:  # a count's probability takes in all of its ties
        values = np.unique(values)
        shares = _running(sample)[sample.values.searchsorted(values, "right") - 1] / sample.n
    return law.cdf(values), shares


@dataclass(frozen=True)
class Box:
    """`five` has the lower whisker's end, the quartiles with the median between them, and the upper whisker's end."""

    five: tuple[float, float, float, float, float]
    outliers: Floats


def box_of(sample: Sample, *, log: bool) -> Box:
    """Whiskers reach to the furthest value within 1.5 boxes, measured with `log` on the log scale."""
    scale = np.log if log else np.asarray
    lower, median, upper = quantiles(sample.values, [0.25, 0.5, 0.75], sample.repeats)
    scaled, reach = scale(sample.values), 1.5 * (scale(upper) - scale(lower))
    near = (scaled >= scale(lower) - reach) & (scaled <= scale(upper) + reach)
    within = np.append(sample.values[near], [lower, upper])
    return Box((within.min(), lower, median, upper, within.max()), sample.values[~near])


def _running(sample: Sample) -> Floats:
    assert sample.repeats is not None
    return sample.repeats.cumsum()


def _ranked(sample: Sample, shares: Floats) -> tuple[Floats, Floats]:
    """The plotting positions and the values there: for every rank, or for those at `shares` and the extremes."""
    n, ends = sample.n, np.arange(_EXTREMES)
    ranks = np.arange(n) if n <= _MOST_RANKS else np.unique([*ends, *(shares * (n - 1)).round(), *(n - 1 - ends)])
    return plotting_positions(ranks, n), sample.values[_running(sample).searchsorted(ranks, "right")]
