"""A multiplicative model that both drives a simulator and tells the user what a fit should find."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from ratefit.arrays import Floats
from ratefit.threads import SETTINGS_LOCK


@dataclass(frozen=True)
class Slope:
    """A numeric term: how it is computed, and the relativity for each unit of it."""

    values: pl.Expr
    relativity: float


@dataclass(frozen=True, repr=False)
class TrueModel:
    """The model that simulated data was drawn from: a `base_rate` times a relativity for each term.

    `factors` gives each factor's relativities by level. The first level is the base, with a relativity of 1.
    """

    response: str
    base_rate: float
    factors: Mapping[str, Mapping[str, float]]
    slopes: Mapping[str, Slope]  # by the term's label

    @property
    def formula(self) -> str:
        """The formula whose fit should find these relativities."""
        return f"{self.response} ~ {' + '.join([*self.factors, *self.slopes])}"

    @property
    def relativities(self) -> pl.DataFrame:
        """`term, relativity`: exp of each true coefficient, named and ordered as in a fit of `formula`."""
        rows = [("(Intercept)", self.base_rate)]
        for factor, levels in self.factors.items():
            rows += [(factor + level, relativity) for level, relativity in list(levels.items())[1:]]
        rows += [(term, slope.relativity) for term, slope in self.slopes.items()]
        return pl.DataFrame(rows, schema=["term", "relativity"], orient="row")

    def rate(self, rows: pl.DataFrame) -> Floats:
        """The base rate times each row's relativities."""
        parts = [pl.col(name).replace_strict(levels, return_dtype=pl.Float64) for name, levels in self.factors.items()]
        parts += [(slope.values * np.log(slope.relativity)).exp() for slope in self.slopes.values()]
        rate = np.full(rows.height, self.base_rate)
        for part in parts:
            rate *= rows.select(part).to_series().to_numpy()
        return rate

    def __repr__(self) -> str:
        with SETTINGS_LOCK, pl.Config(tbl_rows=-1, fmt_str_lengths=60):
            return f"{self.formula}\n{self.relativities}"
