"""The penalty that a user may ask for, and the record of what penalties did to a fit."""

from dataclasses import KW_ONLY, dataclass
from numbers import Real

import numpy as np
import polars as pl

from ratefit.errors import RatefitError, check_choice, check_count

TERM_COLUMNS = {"term": pl.String, "penalty": pl.String} | dict.fromkeys(("edf", "strength", "sd"), pl.Float64)


@dataclass(frozen=True)
class ElasticNet:
    """A penalty for `glm`: the lasso, ridge regression, or a mixture of the two.

    Minimise deviance / (2 · total weight) + strength · Σ (l1_ratio · |β| + (1 - l1_ratio) · β² / 2), as glmnet does.

    The intercept and any s() and cred() terms are left out of the sum.

    Args:
        strength: Cross-validated if not given.
        l1_ratio: 1 for the lasso, 0 for ridge regression.
        standardize: Whether each β is that of its column scaled to a standard deviation of 1.
        whole_terms: The group lasso: a term's coefficients are all zero or none are.
        rule: "one_se" for the greatest strength whose held-out deviance is within one standard error of the least,
            or "min" for the least.
        folds, seed, group: Of the cross-validation. Rows with the same value of the column `group` stay together.
    """

    strength: float | None = None
    l1_ratio: float = 1.0
    standardize: bool = True
    _: KW_ONLY
    whole_terms: bool = False
    rule: str = "one_se"
    folds: int = 10
    seed: int = 1
    group: str | None = None

    def __post_init__(self) -> None:
        if self.strength is not None and not (isinstance(self.strength, Real) and 0 < self.strength < np.inf):
            raise RatefitError(f"strength={self.strength!r} must be a positive number, or None to cross-validate it.")
        if not (isinstance(self.l1_ratio, Real) and 0 <= self.l1_ratio <= 1):
            raise RatefitError(f"l1_ratio={self.l1_ratio!r} must be from 0 (ridge) to 1 (lasso).")
        for name in ("standardize", "whole_terms"):
            if not isinstance(getattr(self, name), bool | np.bool_):
                raise RatefitError(f"{name}={getattr(self, name)!r} must be True or False.")
        check_choice("rule", self.rule, ("one_se", "min"))
        check_count("folds", self.folds, least=2)
        check_count("seed", self.seed, least=0)


@dataclass(frozen=True)
class Penalised:
    """What the penalties did.

    Attributes:
        formula: As it was written. The model's own has bands and groups in place of each fuse().
        terms: `term`, `penalty`, its effective degrees of freedom `edf`, its `strength`, and for cred() the `sd` of
            the levels' true effects.
        credibility: For each level of a cred() factor: `term`, `level`, `exposure`, `estimate`, `std_error` and
            `credibility`.
        path: For a cross-validated strength: each `strength` tried, its `edf`, its `held_out` deviance, the
            `std_error` of that one's excess over the least, and whether it was `chosen`.
        coefficients: The coefficients at each strength of the path, a column for each.
    """

    formula: str
    terms: pl.DataFrame
    credibility: pl.DataFrame | None = None
    path: pl.DataFrame | None = None
    coefficients: pl.DataFrame | None = None

    @property
    def selects(self) -> bool:
        """Whether an elastic net or fuse() was at work, after which no standard error is valid."""
        return not set(self.terms["penalty"]) <= {"smooth", "credibility"}
