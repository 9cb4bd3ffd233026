"""Simulated disability income experience: at most one claim for each policy and year."""

from dataclasses import replace

import numpy as np
import polars as pl

from ratefit.data.splitting import generator
from ratefit.datasets.drawing import FIRST_YEAR, draw_levels, grade, policy_years
from ratefit.datasets.true_model import Slope, TrueModel
from ratefit.errors import check_count

DISABILITY_INCIDENCE = TrueModel(
    response="claims",
    base_rate=0.012,
    factors={
        "sex": {"female": 1.0, "male": 0.7},
        "smoker": {"no": 1.0, "yes": 1.5},
        "occupation": {"clerical": 1.0, "heavy manual": 2.6, "light manual": 1.7, "professional": 0.75},
        "waiting_period": {"14 days": 1.0, "30 days": 0.7, "90 days": 0.3},
    },
    slopes={
        "I(age - 40)": Slope(pl.col("age") - 40, 1.055),
        "pmin(duration, 5)": Slope(pl.col("duration").clip(upper_bound=5), 1.06),
    },
)

# A valuation basis that knows only sex and age, and has both somewhat wrong.
_STANDARD_TABLE = replace(
    DISABILITY_INCIDENCE,
    factors={"sex": {"female": 1.0, "male": 0.8}},
    slopes={"I(age - 40)": Slope(pl.col("age") - 40, 1.045)},
)


def disability(policies: int = 40_000, *, seed: int = 1) -> pl.DataFrame:
    """A row for each policy in each of the years 2021 to 2023 in which it was in force.

    `claims` is 1 with probability `expected_claims` = 1 - exp(-rate * exposure), where the rate is that of
    DISABILITY_INCIDENCE: a binomial model with the cloglog link. `standard_claims` is the same probability on an
    invented standard table, to compare actual with expected. `benefit_period`, `monthly_benefit` and `year` have no
    effect of their own.

    Args:
        policies: How many. Each has from one to three rows.
        seed: For the random draws.
    """
    check_count("policies", policies)
    rng = generator(seed)
    policy, elapsed, exposure = policy_years(rng, policies, lapse=0.1)
    book = _policies(rng, policies)[policy].with_columns(
        pl.col("age", "duration") + pl.Series(elapsed), exposure=exposure
    )
    book = book.insert_column(1, pl.Series("year", FIRST_YEAR + elapsed))
    probability = -np.expm1(-DISABILITY_INCIDENCE.rate(book) * exposure)
    return book.with_columns(
        claims=(rng.random(book.height) < probability).astype(np.int64),
        standard_claims=-np.expm1(-_STANDARD_TABLE.rate(book) * exposure),
        expected_claims=probability,
    )


def _policies(rng: np.random.Generator, size: int) -> pl.DataFrame:
    """Manual workers are more often men and smokers, and insure less."""
    manual = rng.normal(size=size)
    entry_age = 20 + (36 * rng.beta(2.2, 2.6, size)).astype(np.int64)
    duration = np.minimum(rng.geometric(0.18, size) - 1, 62 - entry_age)
    return pl.DataFrame(
        {
            "policy_id": np.arange(1, size + 1),
            "sex": grade(rng.normal(0.4 * manual), ["female", "male"], [-0.35]),
            "smoker": grade(rng.normal(0.3 * manual), ["no", "yes"], [1.1]),
            "occupation": grade(manual, ["professional", "clerical", "light manual", "heavy manual"], [-0.4, 0.5, 1.2]),
            "waiting_period": draw_levels(rng, {"14 days": 0.2, "30 days": 0.55, "90 days": 0.25}, size),
            "benefit_period": draw_levels(rng, {"2 years": 0.2, "5 years": 0.2, "to age 65": 0.6}, size),
            "age": entry_age + duration,
            "duration": duration,
            "monthly_benefit": rng.lognormal(np.log(4500) - 0.2 * manual, 0.35).round(-2),
        }
    )
