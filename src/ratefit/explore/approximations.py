"""Normal and Edgeworth approximations, and a simulation that shows how good they are."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from ratefit.arrays import Floats
from ratefit.errors import RatefitError, check_count
from ratefit.explore.distributions import Distribution
from ratefit.explore.moments import mean_and_variance, sample_moments
from ratefit.explore.samples import as_points, as_probabilities, as_sample, check_number, elementwise

_BATCH = 1_000_000  # values drawn at a time
_MOST_DRAWN = 2_000_000_000


def normal_percentile(values: Any, probability: Any, *, repeats: Any = None) -> Floats:
    """The percentile that the normal curve gives: the mean plus z standard deviations.

    Args:
        values: A list, array or series of numbers. Gaps are left out.
        probability: One or several, such as 0.75.
        repeats: How often each value occurs.
    """
    from scipy import special

    sample = as_sample(values, repeats, "normal_percentile()")
    sample.require_spread(2, "The normal approximation")
    mean, variance = mean_and_variance(sample)
    return mean + (variance * sample.n / (sample.n - 1)) ** 0.5 * special.ndtri(as_probabilities(probability))


def edgeworth(x: Any, n: int, skewness: float) -> Floats:
    """The Edgeworth approximation to the distribution function of a standardised sample mean.

    Pr(√n (ȳ − μ) / σ ≤ x) ≈ Φ(x) + φ(x)(1 − x²)γ / (6√n). Far into a tail it can leave the range 0 to 1, which shows
    that it has failed there.

    Args:
        x: One number or several, in standard errors above the population's mean.
        n: The size of the sample.
        skewness: γ, that of one observation.
    """
    from scipy import special

    check_count("n", n)
    check_number("skewness", skewness)
    factor = skewness / (6 * (2 * np.pi * n) ** 0.5)

    def approximate(z: Floats) -> Floats:
        square = np.minimum(abs(z), 40) ** 2  # φ is zero beyond, and infinity times zero would be NaN
        return special.ndtr(z) + np.exp(-0.5 * square) * (1 - square) * factor

    return elementwise(approximate, as_points(x, "x"))


@dataclass(frozen=True, repr=False, eq=False)
class SampleMeans:
    """Simulated means of `n` values, with the `mean`, `sd` and `skewness` of the population that they came from."""

    means: Floats
    n: int
    mean: float
    sd: float
    skewness: float

    @property
    def std_error(self) -> float:
        """The standard deviation of a sample's mean: sd / √n."""
        return self.sd / self.n**0.5

    def table(self, z: Any = (-3, -2, -1, 0, 1, 2, 3)) -> pl.DataFrame:
        """The chance that the sample mean is at most `z` standard errors above the population's, three ways.

        The columns are `z`, the `mean` there, and the `simulated`, `normal` and `edgeworth` chances.
        """
        points = as_points(z, "z").ravel()
        bounds = self.mean + points * self.std_error
        simulated = np.sort(self.means).searchsorted(bounds, "right") / len(self.means)
        normal, corrected = edgeworth(points, self.n, 0), edgeworth(points, self.n, self.skewness)
        return pl.DataFrame(
            {"z": points, "mean": bounds, "simulated": simulated, "normal": normal, "edgeworth": corrected}
        )

    def __repr__(self) -> str:
        return f"{len(self.means):,} means of {self.n:,} values, of skewness {self.skewness:.3g}\n{self.table()}"


def simulate_mean(
    population: Any, n: int, *, draws: int = 10_000, repeats: Any = None, seed: int | None = None
) -> SampleMeans:
    """Simulate the mean of a sample, to see how well the normal and Edgeworth approximations hold.

    Args:
        population: Values, which are drawn with replacement, or a fitted or stated distribution.
        n: The size of each sample.
        draws: How many samples. `n` times `draws` may be at most 2 billion.
        repeats: How often each value occurs.
        seed: For the random draws.
    """
    check_count("n", n)
    check_count("draws", draws)
    if int(n) * int(draws) > _MOST_DRAWN:
        raise RatefitError(f"n={n:,} times draws={draws:,} is more than {_MOST_DRAWN:,} values. Lower one of them.")
    draw, mean, sd, skewness = _population(population, repeats, np.random.default_rng(seed))
    totals = np.zeros(draws)
    width = min(n, _BATCH)
    for first in range(0, draws, _BATCH // width):
        batch = totals[first : first + _BATCH // width]
        for done in range(0, n, width):
            batch += draw(len(batch) * min(width, n - done)).reshape(len(batch), -1).sum(axis=1)
    return SampleMeans(totals / n, n, mean, sd, skewness)


def _population(
    population: Any, repeats: Any, generator: np.random.Generator
) -> tuple[Callable[[int], Floats], float, float, float]:
    """A way to draw from the population, and its mean, standard deviation and skewness."""
    if not isinstance(population, Distribution):
        sample = as_sample(population, repeats, "simulate_mean()")
        sample.require_spread(2, "A simulation")
        found = sample_moments(sample)
        shares = None if sample.repeats is None else sample.repeats / sample.n
        draw: Callable[[int], Any] = partial(generator.choice, sample.values, p=shares)
        return draw, found.mean.item(), np.sqrt(found.variance).item(), found.skewness.item()
    if repeats is not None:
        raise RatefitError("repeats= goes with values, and the population is a distribution. Leave it out.")
    if not np.isfinite(population.skewness):
        raise RatefitError(
            f"This {population.name} distribution has no finite skewness, which the approximations need. "
            "Simulate from the values themselves."
        )
    return partial(population.simulate, seed=generator), population.mean, population.sd, population.skewness
