"""The eight distributions: each one's maximum likelihood estimate, with parameters named as in R."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ratefit.errors import RatefitError
from ratefit.explore.moments import sample_moments
from ratefit.explore.samples import Sample

# Past this shape a law cannot be told from its limit, and its likelihood is lost to rounding.
_LARGEST_SHAPE = 1e9


@dataclass(frozen=True)
class Law:
    """`freeze` takes the module scipy.stats and the parameters, and gives SciPy's distribution."""

    parameters: tuple[str, ...]
    support: Literal["real", "positive", "counts"]
    estimate: Callable[[Sample], tuple[float, ...]]
    freeze: Callable[..., Any]


def _normal(sample: Sample) -> tuple[float, float]:
    found = sample_moments(sample)
    return found.mean.item(), np.sqrt(found.variance).item()


def _lognormal(sample: Sample) -> tuple[float, float]:
    centre = sample.average(sample.values)
    mean, sd = _normal(Sample(sample.name, np.log(sample.values / centre), sample.repeats))
    return mean + np.log(centre), sd


def _gamma(sample: Sample) -> tuple[float, float]:
    from scipy import special

    mean = sample.average(sample.values)
    ratio = sample.values / mean
    gap = sample.average(ratio - 1 - np.log(ratio))  # log of the mean less the mean log, without cancellation
    if 2 * gap * _LARGEST_SHAPE < 1:
        raise RatefitError(f"{sample.name!r} varies so little that the gamma is the normal distribution. Fit that.")
    shape = _root(lambda a: np.log(a) - special.digamma(a) - gap, 0.25 / gap, 2 / gap)
    return shape, shape / mean


def _weibull(sample: Sample) -> tuple[float, float]:
    largest = sample.values.max()
    logs = np.log(sample.values / largest)  # at most zero, so that no power overflows
    depth = -sample.average(logs)

    def score(shape: float) -> float:
        powers = np.exp(shape * logs)
        return 1 / shape - depth - sample.average(powers * logs) / sample.average(powers)

    low = 0.5 / depth
    while score(4 * low) > 0:
        low *= 4
    shape = _root(score, low, 4 * low)
    return shape, largest * sample.average(np.exp(shape * logs)) ** (1 / shape)


def _pareto(sample: Sample) -> tuple[float, float]:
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
    return shape_at(scale), scale


def _inverse_gaussian(sample: Sample) -> tuple[float, float]:
    mean = sample.average(sample.values)
    ratio = sample.values / mean
    return mean, mean / sample.average((ratio - 1) ** 2 / ratio)


def _poisson(sample: Sample) -> tuple[float]:
    return (sample.average(sample.values),)


def _negative_binomial(sample: Sample) -> tuple[float, float]:
    from scipy import special

    mean, sd = _normal(sample)
    excess = sd**2 - mean
    if excess <= 1e-6 * mean:
        raise RatefitError(
            f"The variance of {sample.name!r}, {sd**2:.4g}, is not above its mean, {mean:.4g}, so no negative "
            "binomial fits best. Fit the Poisson."
        )
    counts, which = np.unique(sample.values, return_inverse=True)
    shares = np.bincount(which, sample.repeats) / sample.n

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
    return _root(score, low / 2, high * 2), mean


def _root(function: Callable[[float], float], low: float, high: float) -> float:
    from scipy import optimize

    return optimize.brentq(function, low, high, xtol=low * 1e-14)


LAWS = {
    "normal": Law(("mean", "sd"), "real", _normal, lambda stats, mean, sd: stats.norm(mean, sd)),
    "lognormal": Law(
        ("meanlog", "sdlog"), "positive", _lognormal, lambda stats, mean, sd: stats.lognorm(sd, scale=np.exp(mean))
    ),
    "gamma": Law(("shape", "rate"), "positive", _gamma, lambda stats, shape, rate: stats.gamma(shape, scale=1 / rate)),
    "weibull": Law(
        ("shape", "scale"), "positive", _weibull, lambda stats, shape, scale: stats.weibull_min(shape, scale=scale)
    ),
    "pareto": Law(("shape", "scale"), "positive", _pareto, lambda stats, shape, scale: stats.lomax(shape, scale=scale)),
    "inverse_gaussian": Law(
        ("mean", "shape"),
        "positive",
        _inverse_gaussian,
        lambda stats, mean, shape: stats.invgauss(mean / shape, scale=shape),
    ),
    "poisson": Law(("lambda",), "counts", _poisson, lambda stats, mean: stats.poisson(mean)),
    "negative_binomial": Law(
        ("size", "mu"), "counts", _negative_binomial, lambda stats, size, mean: stats.nbinom(size, size / (size + mean))
    ),
}
