"""The random draws that the simulators share."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from ratefit.arrays import Floats, Ints

FIRST_YEAR = 2021
YEARS = 3


def draw_levels(rng: np.random.Generator, shares: Mapping[str, float], size: int) -> pl.Series:
    return pl.Series(list(shares)).gather(rng.choice(len(shares), size, p=list(shares.values())))


def grade(score: Floats, levels: list[str], cuts: list[float]) -> pl.Series:
    """Levels cut from a latent score, so that factors which share the score are correlated."""
    return pl.Series(levels).gather(np.searchsorted(cuts, score))


def policy_years(rng: np.random.Generator, policies: int, *, lapse: float) -> tuple[Ints, Ints, Floats]:
    """For each calendar year of each policy: its policy, the years since FIRST_YEAR, and the exposure in years.

    Three policies in five are in force at the start, and the rest join evenly. `lapse` is the yearly force of lapse.
    """
    start = np.where(rng.random(policies) < 0.6, 0, rng.integers(0, YEARS * 365, policies))
    end = start + 1 + rng.exponential(365 / lapse, policies).astype(np.int64)
    new_year = np.arange(YEARS) * 365
    days = np.minimum(end[:, None], new_year + 365) - np.maximum(start[:, None], new_year)
    policy, elapsed = np.nonzero(days > 0)
    return policy, elapsed, (days[policy, elapsed] / 365).round(4)
