"""The eight distributions: each one's maximum likelihood estimate, with parameters named as in R."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ratefit.arrays import Floats
from ratefit.errors import RatefitError
from ratefit.explore.moments import mean_and_variance
from ratefit.explore.samples import Sample, dot, elementwise, over_blocks
from ratefit.formula.distinct import distinct, tally

# Past this shape a law cannot be told from its limit, and its likelihood is lost to rounding.
_LARGEST_SHAPE = 1e9


@dataclass(frozen=True)
class Law:
    """`estimate` gives the parameters and then the mean log density at them.

    `arguments` turns the parameters into those of the distribution that SciPy calls `scipy_name`.
    """

    parameters: tuple[str, ...]
    support: Literal["real", "positive", "counts"]
    estimate: Callable[[Sample], tuple[float, ...]]
    scipy_name: str
    arguments: Callable[..., tuple[float, ...]]


def _normal(sample: Sample) -> tuple[float, ...]:
    mean, variance = mean_and_variance(sample)
    return mean, np.sqrt(variance), -(np.log(2 * np.pi * variance) + 1) / 2 if variance else np.nan  # underflow


def _lognormal(sample: Sample) -> tuple[float, ...]:
    centre = sample.average(sample.values)
    logs = sample.values / centre
    mean, sd, density = _normal(Sample(sample.name, np.log(logs, out=logs), sample.repeats))
    return mean + np.log(centre), sd, density - mean - np.log(centre)


def _gamma(sample: Sample) -> tuple[float, ...]:
    from scipy import special

    mean = sample.average(sample.values)

    def excess(rows: slice) -> float:
        ratio = sample.values[rows] / mean
        logs = np.log(ratio)
        ratio -= 1
        ratio -= logs
        return float(ratio.sum()) if sample.repeats is None else dot(ratio, sample.repeats[rows])

    # The log of the mean less the mean log, without cancellation.
    gap = sum(over_blocks(excess, len(sample.values))) / sample.n
    if 2 * gap * _LARGEST_SHAPE < 1:
        raise RatefitError(f"{sample.name!r} varies so little that the gamma is the normal distribution. Fit that.")
    shape = _root(lambda a: np.log(a) - special.digamma(a) - gap, 0.25 / gap, 2 / gap)
    if shape < 1e4:
        constant = shape * (np.log(shape) - 1) - math.lgamma(shape)
    else:  # Stirling's series, since those terms all but cancel
        constant = np.log(shape / (2 * np.pi)) / 2 - 1 / (12 * shape)
    return shape, shape / mean, constant - (shape - 1) * gap - np.log(mean)


def _weibull(sample: Sample) -> tuple[float, ...]:
    largest = sample.values.max()
    logs = elementwise(lambda some: np.log(some / largest), sample.values)  # at most zero, so that no power overflows
    depth = -sample.average(logs)

    def means(shape: float) -> Floats:
        """Of the powers, and of their products with the logarithms."""

        def add(rows: slice) -> tuple[float, float]:
            powers = np.exp(shape * logs[rows])
            powers = powers if sample.repeats is None else powers * sample.repeats[rows]
            return powers.sum(), dot(powers, logs[rows])

        return np.add.reduce(over_blocks(add, len(logs))) / sample.n

    def score(shape: float) -> float:
        moment, product = means(shape)
        return 1 / shape - depth - product / moment

    low = 0.5 / depth
    while score(4 * low) > 0:
        low *= 4
    shape = _root(score, low, 4 * low)
    moment = means(shape)[0]
    return shape, largest * moment ** (1 / shape), np.log(shape / moment) - np.log(largest) - (shape - 1) * depth - 1


def _pareto(sample: Sample) -> tuple[float, ...]:
    """The likelihood, profiled over the scale, can have several peaks or none; so a grid finds them first."""
    values, mean = sample.values, sample.average(sample.values)

    def shape_at(scale: float) -> float:
        return 1 / sample.average(np.log1p(values / scale))

    def score(scale: float) -> float:
        return (shape_at(scale) + 1) * sample.average(values / (values + scale)) - 1

    def gain_on_exponential(scale: float) -> float:
        shape = shape_at(scale)
        return np.log(shape * mean / scale) - 1 / shape

    grid = np.exp(np.arange(np.log(values.min()) - 8, np.log(values.max()) + 14))
    rising = [score(scale) > 0 for scale in grid]
    peaks = [_root(score, grid[i], grid[i + 1]) for i in range(len(grid) - 1) if rising[i] and not rising[i + 1]]
    scale = max(peaks, key=gain_on_exponential, default=None)
    if scale is None or gain_on_exponential(scale) <= 0:
        raise RatefitError(
            f"The tail of {sample.name!r} is no heavier than an exponential's, so no Pareto fits best. "
            "Fit the gamma or the Weibull."
        )
    return shape_at(scale), scale, gain_on_exponential(scale) - np.log(mean) - 1


def _inverse_gaussian(sample: Sample) -> tuple[float, ...]:
    mean = sample.average(sample.values)
    ratio = sample.values / mean
    spread = sample.average((ratio - 1) ** 2 / ratio)
    return mean, mean / spread, -(np.log(2 * np.pi * spread) + 1 + 3 * sample.average(np.log(ratio))) / 2 - np.log(mean)


def _shares(sample: Sample) -> tuple[Floats, Floats]:
    """The different values in order, and the share of each."""
    codes, rows = distinct(sample.values)
    order = sample.values[rows].argsort()
    return sample.values[rows[order]], tally(codes, len(rows), sample.repeats)[order] / sample.n


def _poisson(sample: Sample) -> tuple[float, ...]:
    from scipy import special

    counts, shares = _shares(sample)
    mean = sample.average(sample.values)
    return mean, shares @ (special.xlogy(counts, mean) - special.gammaln(counts + 1) - mean)


def _negative_binomial(sample: Sample) -> tuple[float, ...]:
    from scipy import special, stats

    mean, variance = mean_and_variance(sample)
    excess = variance - mean
    if excess <= 1e-6 * mean:
        raise RatefitError(
            f"The variance of {sample.name!r}, {variance:.4g}, is not above its mean, {mean:.4g}, so no negative "
            "binomial fits best. Fit the Poisson."
        )
    counts, shares = _shares(sample)

    def score(size: float) -> float:
        if size < 1e3:
            return shares @ (special.digamma(counts + size) - special.digamma(size)) - np.log1p(mean / size)
        # Digamma's asymptotic series, arranged so that its leading terms cancel exactly.
        step, total = (counts - mean) / (size + mean), counts + size
        return float(shares @ (np.log1p(step) - step + counts / (2 * size * total) + (size**-2 - total**-2) / 12))

    low = high = mean**2 / excess
    while score(low) < 0:
        low /= 4
    while score(high) > 0:
        high *= 4
    size = _root(score, low / 2, high * 2)
    return size, mean, shares @ stats.nbinom.logpmf(counts, size, size / (size + mean))


def _root(function: Callable[[float], float], low: float, high: float) -> float:
    from scipy import optimize

    return optimize.brentq(function, low, high, xtol=low * 1e-14)


LAWS = {
    "normal": Law(("mean", "sd"), "real", _normal, "norm", lambda mean, sd: (mean, sd)),
    "lognormal": Law(("meanlog", "sdlog"), "positive", _lognormal, "lognorm", lambda mean, sd: (sd, 0, np.exp(mean))),
    "gamma": Law(("shape", "rate"), "positive", _gamma, "gamma", lambda shape, rate: (shape, 0, 1 / rate)),
    "weibull": Law(("shape", "scale"), "positive", _weibull, "weibull_min", lambda shape, scale: (shape, 0, scale)),
    "pareto": Law(("shape", "scale"), "positive", _pareto, "lomax", lambda shape, scale: (shape, 0, scale)),
    "inverse_gaussian": Law(
        ("mean", "shape"), "positive", _inverse_gaussian, "invgauss", lambda mean, shape: (mean / shape, 0, shape)
    ),
    "poisson": Law(("lambda",), "counts", _poisson, "poisson", lambda mean: (mean,)),
    "negative_binomial": Law(
        ("size", "mu"), "counts", _negative_binomial, "nbinom", lambda size, mean: (size, size / (size + mean))
    ),
}
