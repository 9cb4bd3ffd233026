"""A solution together with the rows that it was fitted to, and the statistics that follow from the two."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from ratefit.caching import cached_property
from ratefit.design.build import build_design
from ratefit.families.family import Family
from ratefit.families.means import Means
from ratefit.model.sample import AnySample, Sample
from ratefit.partitions.parts import Parts, Whole
from ratefit.solver.problem import AnyProblem, Problem
from ratefit.solver.solve import Solution, Unbounded, solve
from ratefit.solver.start import mean_is_best, mean_start


@dataclass(frozen=True, eq=False)
class AnyFit:
    """To rows in memory or in partitions. A penalised fit has an `effective_rank`."""

    sample: AnySample
    family: Family
    solution: Solution
    effective_rank: float | None = None

    @staticmethod
    def of(sample: AnySample, family: Family, solution: Solution, effective_rank: float | None = None) -> "AnyFit":
        if isinstance(sample, Sample):
            return Fit(sample, family, solution, effective_rank)
        return AnyFit(sample, family, solution, effective_rank)

    @property
    def parts(self) -> "Parts[Fit]":
        return self.on(self.sample.parts)

    def on(self, samples: Parts[Sample]) -> "Parts[Fit]":
        """The same solution with each partition's rows. Statistics of the whole fit do not hold for these."""
        family, solution = self.family, self.solution
        return samples.map(lambda sample: Fit(sample, family, solution))

    @property
    def problem(self) -> AnyProblem:
        return self.sample.problem(self.family)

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
    def null_deviance(self) -> float:
        terms = self.sample.coding.terms
        if not terms.terms:
            return self.deviance
        bare = self.sample.coding.with_terms(terms.with_terms([]))
        problem = self.problem.mapped(lambda part: part.with_design(build_design(bare, {}, part.size)))
        if not terms.intercept:
            return problem.deviance(np.zeros(0))
        return problem.deviance(mean_start(problem)) if mean_is_best(problem) else solve(problem).deviance

    @cached_property
    def loglik(self) -> float:
        return self.sample.likelihood(self.family).at(self.deviance, self.dispersion)


@dataclass(frozen=True, eq=False)
class Fit(AnyFit):
    """To rows in memory."""

    sample: Sample

    @property
    def parts(self) -> "Whole[Fit]":
        return Whole(self)

    @property
    def problem(self) -> Problem:
        return self.sample.problem(self.family)

    @cached_property
    def means(self) -> Means:
        with np.errstate(all="ignore"):
            return Means(self.family, self.problem.eta(self.solution.beta))


Rows = TypeVar("Rows", bound=AnySample)


def without_separated(sample: Rows, family: Family, unbounded: Unbounded) -> Rows:
    return sample.mapped(lambda part: part.take(np.flatnonzero(~unbounded.rows(part.problem(family)))))
