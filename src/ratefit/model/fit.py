"""A solution together with the rows that it was fitted to, and the statistics that follow from the two."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ratefit.families.family import Family
from ratefit.families.means import Means
from ratefit.model.sample import Sample
from ratefit.solver.solve import Solution, solve


@dataclass(frozen=True, eq=False)
class Fit:
    """A penalised fit has an `effective_rank`."""

    sample: Sample
    family: Family
    solution: Solution
    effective_rank: float | None = None

    @property
    def rank(self) -> int:
        return self.sample.coding.width - int(self.solution.null.aliased.sum())

    @property
    def edf(self) -> float:
        return self.rank if self.effective_rank is None else self.effective_rank

    @property
    def deviance(self) -> float:
        return self.solution.deviance

    @property
    def dispersion(self) -> float:
        if not self.family.estimates_dispersion:
            return 1.0
        spare = self.sample.nobs - self.edf
        return self.solution.pearson / spare if spare > 0 else np.nan

    @cached_property
    def means(self) -> Means:
        design, offset = self.sample.design, self.sample.response.offset
        eta = design.times(design.layout.to_working(self.solution.beta))
        with np.errstate(all="ignore"):
            return Means(self.family, eta if offset is None else eta + offset)

    @cached_property
    def null_deviance(self) -> float:
        terms = self.sample.coding.terms
        if not terms.terms:
            return self.deviance
        problem = replace(self.sample, idle=None).with_terms(terms.with_terms([])).problem(self.family)
        return solve(problem).deviance if terms.intercept else problem.evaluate(np.zeros(0)).deviance

    @cached_property
    def loglik(self) -> float:
        return self.sample.likelihood(self.family).at(self.deviance, self.dispersion)
