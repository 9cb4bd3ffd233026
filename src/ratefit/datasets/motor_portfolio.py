"""A simulated motor portfolio: Poisson claim counts and gamma claim sizes."""

import numpy as np
import polars as pl

from ratefit.data.splitting import generator
from ratefit.datasets.drawing import FIRST_YEAR, draw_levels, grade, policy_years
from ratefit.datasets.true_model import Slope, TrueModel
from ratefit.errors import check_count

_YOUTH = (30 - pl.col("driver_age")).clip(lower_bound=0)
_GAMMA_SHAPE = 1.5

MOTOR_FREQUENCY = TrueModel(
    response="claims",
    base_rate=0.1,
    factors={
        "area": {"A": 1.0, "B": 1.1, "C": 1.25, "D": 1.45, "E": 1.7},
        "region": {"central": 1.0, "east": 0.9, "north": 1.15, "south": 1.05, "west": 0.8},
        "fuel": {"diesel": 1.0, "electric": 0.95, "petrol": 0.85},
        "vehicle_group": {"G1": 1.0, "G2": 1.05, "G3": 1.15, "G4": 1.25, "G5": 1.4, "G6": 1.6},
    },
    slopes={
        "pmax(30 - driver_age, 0)": Slope(_YOUTH, 1.09),
        "pmax(driver_age - 65, 0)": Slope((pl.col("driver_age") - 65).clip(lower_bound=0), 1.025),
        "vehicle_age": Slope(pl.col("vehicle_age"), 0.98),
    },
)

MOTOR_SEVERITY = TrueModel(
    response="amount",
    base_rate=2000.0,
    factors={"fuel": {"diesel": 1.0, "electric": 1.3, "petrol": 0.95}},
    slopes={
        "pmax(30 - driver_age, 0)": Slope(_YOUTH, 1.025),
        "log(vehicle_value/15000)": Slope((pl.col("vehicle_value") / 15000).log(), 1.35),
        "I(year - 2021)": Slope(pl.col("year") - 2021, 1.05),
    },
)


def motor(rows: int = 50_000, *, seed: int = 1) -> pl.DataFrame:
    """A row for each policy in each of the years 2021 to 2023 in which it was in force.

    `claims` is Poisson with mean `expected_claims`, which is `exposure` in years times the rate of MOTOR_FREQUENCY.
    `amount` is the sum of that many gamma claims of shape 1.5 and mean `expected_severity`, from MOTOR_SEVERITY.
    `expected_amount` is the product of the two means.

    Args:
        rows: How many.
        seed: For the random draws.
    """
    check_count("rows", rows)
    rng = generator(seed)
    # Every policy has at least one row, so this many policies are always enough.
    policy, elapsed, exposure = (values[:rows] for values in policy_years(rng, rows, lapse=0.2))
    book = _policies(rng, int(policy[-1]) + 1)[policy].with_columns(elapsed=elapsed)
    vehicle_age = pl.col("vehicle_age") + pl.col("elapsed")
    book = book.select(
        "policy_id",
        (FIRST_YEAR + pl.col("elapsed")).alias("year"),
        "area",
        "region",
        "fuel",
        "vehicle_group",
        pl.col("driver_age") + pl.col("elapsed"),
        vehicle_age,
        vehicle_value=(pl.col("price_new") * 0.88**vehicle_age / 100).round().clip(lower_bound=5) * 100,
        exposure=exposure,
    )
    expected_claims = MOTOR_FREQUENCY.rate(book) * exposure
    severity = MOTOR_SEVERITY.rate(book)
    claims = rng.poisson(expected_claims)
    amount = rng.gamma(claims * _GAMMA_SHAPE, severity / _GAMMA_SHAPE)
    return book.with_columns(
        claims=claims,
        amount=np.ceil(amount * 100) / 100,  # upwards, so that no claim costs nothing
        expected_claims=expected_claims,
        expected_severity=severity,
        expected_amount=expected_claims * severity,
    )


def _policies(rng: np.random.Generator, size: int) -> pl.DataFrame:
    """Young drivers lean to towns and to small, old cars, so one-way tables mislead as they do in practice."""
    driver_age = 18 + (70 * rng.beta(1.7, 2.6, size)).astype(np.int64)
    maturity = (np.minimum(driver_age, 50) - 42) / 10
    urban = rng.normal(-0.3 * maturity)
    power = rng.normal(0.35 * maturity)
    fuel = draw_levels(rng, {"diesel": 0.36, "electric": 0.1, "petrol": 0.54}, size)
    electric = (fuel == "electric").to_numpy()
    mean_vehicle_age = np.where(electric, 3, 7 - maturity)
    return pl.DataFrame(
        {
            "policy_id": np.arange(1, size + 1),
            "area": grade(urban, list("ABCDE"), [-0.9, -0.2, 0.5, 1.2]),
            "region": draw_levels(rng, {"central": 0.3, "east": 0.15, "north": 0.2, "south": 0.25, "west": 0.1}, size),
            "fuel": fuel,
            "vehicle_group": grade(power, [f"G{group}" for group in range(1, 7)], [-1.0, -0.3, 0.3, 0.9, 1.5]),
            "driver_age": driver_age,
            "vehicle_age": np.minimum(rng.gamma(2.5, mean_vehicle_age / 2.5), 25).astype(np.int64),
            "price_new": rng.lognormal(np.log(30_000) + 0.3 * power + 0.25 * electric, 0.2),
        }
    )
