"""The example data by name, as the command line and a study file ask for it."""

import polars as pl

from ratefit.datasets.disability_income import disability
from ratefit.datasets.heights import galton
from ratefit.datasets.motor_portfolio import motor


def example_data(name: str, rows: int | None, seed: int) -> pl.DataFrame:
    if name == "galton":
        return galton()
    simulate = motor if name == "motor" else disability
    # `disability` counts policies, each of which has at least one row.
    return simulate(seed=seed) if rows is None else simulate(rows, seed=seed).head(rows)
