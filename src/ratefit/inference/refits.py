"""Many fits to one sample, each encoded from the same values and started from its neighbour."""

from dataclasses import dataclass, replace

import numpy as np

from ratefit.arrays import Floats, Mask
from ratefit.caching import cached_property
from ratefit.design.build import build_design
from ratefit.design.design import Design
from ratefit.families.family import Family, make_family
from ratefit.formula.coding import Coding
from ratefit.formula.terms import Term, Terms
from ratefit.inference.cells import AnyCollapser, collapser
from ratefit.inference.scope import beyond
from ratefit.model.fit import AnyFit
from ratefit.model.sample import AnySample, Sample
from ratefit.solver.deviance import least_deviance
from ratefit.solver.inverse import Inverse
from ratefit.solver.problem import AnyProblem, Problem, weighted_sum
from ratefit.solver.solve import Solution, solve

Key = frozenset[frozenset[object]]


@dataclass(frozen=True)
class Trial:
    """What comparing models needs. `inverse` is None where aliasing or separation makes `beta` a poor guide."""

    coding: Coding
    deviance: float
    rank: int
    beta: Floats
    inverse: Inverse | None

    @classmethod
    def of(cls, coding: Coding, solution: Solution, active: Mask | None = None) -> "Trial":
        active = np.ones(len(solution.beta), bool) if active is None else active
        aliased = int(solution.null.aliased.sum())
        regular = not aliased and solution.unbounded is None
        inverse = Inverse(solution.inverse.diagonal[active], solution.inverse.root[active]) if regular else None
        return cls(coding, solution.deviance, coding.width - aliased, solution.beta[active], inverse)

    @property
    def terms(self) -> Terms:
        return self.coding.terms

    def without(self, dropped: Mask) -> tuple[Floats, float]:
        """The coefficients and the rise in deviance if these were zero, taking the deviance as quadratic."""
        assert self.inverse is not None
        root, beta = self.inverse.root[dropped], self.beta[dropped]
        multipliers = np.zeros(len(self.beta))
        multipliers[dropped] = np.linalg.solve(root @ root.T + np.diag(self.inverse.diagonal[dropped]), beta)
        return self.beta - self.inverse.times(multipliers), float(beta @ multipliers[dropped])


class Refits:
    def __init__(self, sample: AnySample, family: Family, own: AnyFit | None = None) -> None:
        """`own` is a fit to this sample, whose design then serves for any model made of its columns."""
        self.sample, self.family, self.own = sample, family, own
        self._done: dict[Key, Trial] = {}
        if own is not None:
            self._done[key(own.sample.coding.terms)] = Trial.of(own.sample.coding, own.solution)

    @cached_property
    def _collapser(self) -> AnyCollapser:
        return collapser(self.sample, self.family)

    def fit(self, terms: Terms, near: Trial | None = None) -> Trial:
        if key(terms) not in self._done:
            self._done[key(terms)] = self._fit(self.sample.coding.with_terms(terms), near)
        return self._done[key(terms)]

    def without_columns(self, term: Term, near: Trial) -> Trial:
        """As in R's `drop1`. It differs from the fit of the other terms if they would be coded to fill the gap."""
        terms = near.terms.with_terms(beyond(near.terms.terms, [term]))
        if set(self.sample.coding.with_terms(terms).names) <= set(near.coding.names):
            return self.fit(terms, near)
        active = np.ones(near.coding.width, bool)
        active[next(b.columns for b in near.coding.blocks if frozenset(b.term) == frozenset(term))] = False
        solution = solve(self.sample.with_coding(near.coding).problem(self.family), active=active)
        return Trial(near.coding, solution.deviance, int((active & ~solution.null.aliased).sum()), solution.beta, None)

    def _fit(self, coding: Coding, near: Trial | None) -> Trial:
        start = None
        if near is not None and near.inverse is not None:
            places, dropped = _shared(near.coding, coding)
            moved, rise = near.without(dropped) if 0 < dropped.sum() <= 500 else (near.beta, np.nan)
            start = np.where(places >= 0, np.append(moved, 0)[places], 0)
            if self.family.is_least_squares and self._is_exact(near, rise) and (places >= 0).all():
                return Trial(coding, near.deviance + rise, coding.width, start, None)
        problem, within, active = self._problem(coding)
        if start is not None and active is not None:
            start, some = np.zeros(len(active)), start
            start[active] = some
        trial = Trial.of(coding, least_deviance(problem, start, active), active)
        return replace(trial, deviance=trial.deviance + within)

    def _is_exact(self, near: Trial, rise: float) -> bool:
        """For least squares the quadratic is the deviance itself, provided that its matrix is well conditioned."""
        own = self.own
        return own is not None and own.solution.change is None and near.coding is own.sample.coding and rise >= 0

    def _problem(self, coding: Coding) -> tuple[AnyProblem, float, Mask | None]:
        if collapsed := self._collapser.problem(coding):
            return *collapsed, None
        if self.own is not None:
            places, dropped = _shared(self.own.sample.coding, coding)
            if (places >= 0).all() and (np.diff(places) > 0).all() and 2 * coding.width > len(dropped):
                return self.own.problem, 0.0, ~dropped
        return self.sample.with_coding(coding).problem(self.family), 0.0, None

    def dispersion(self, trial: Trial) -> float:
        """Pearson's estimate, which needs the rows themselves."""
        spare = self.sample.nobs - trial.rank
        if not self.family.estimates_dispersion:
            return 1.0
        if spare <= 0:
            return np.nan
        if self.family.power == 0:
            return trial.deviance / spare
        if self.own is not None and trial.coding is self.own.sample.coding:
            return self.own.dispersion
        problem = self.sample.with_coding(trial.coding).problem(self.family)
        return solve(problem, None if trial.inverse is None else trial.beta).pearson / spare


def key(terms: Terms) -> Key:
    """The same for any order of the terms and of their variables."""
    return frozenset(map(frozenset, terms.terms))


def _shared(old: Coding, new: Coding) -> tuple[np.ndarray, Mask]:
    """The place among the old coefficients of each new one, or -1; and which old ones are not among the new."""
    place = {name: k for k, name in enumerate(old.names)}
    places = np.array([place.get(name, -1) for name in new.names], np.intp)
    dropped = np.ones(old.width, bool)
    dropped[places[places >= 0]] = False
    return places, dropped


def regression(design: Design, values: Floats, weights: Floats | None) -> Problem:
    return Problem(design, make_family("gaussian"), values, weights)


def regress(problem: AnyProblem) -> tuple[float, float, int]:
    """The explained and the total sum of squares about zero, and the rank, of an auxiliary `regression`."""
    solution = solve(problem)
    beta = solution.beta
    explained = problem.parts.total(lambda part: weighted_sum(part.times(beta) ** 2, part.weights))
    return explained, explained + solution.deviance, len(beta) - int(solution.null.aliased.sum())


class Restricted:
    """Fits of a model with some of its coefficients held at stated values."""

    def __init__(self, fit: AnyFit, held: Mask, *, stand_ins: bool = False) -> None:
        """With `stand_ins`, columns that were aliased may take the place of those held."""
        self.problem, family = fit.problem, fit.family
        if held[0] and self.problem.layout.centres.any():  # so that holding the intercept means the model's own
            parts = fit.sample.parts.map(lambda part: part.problem(family).with_design(_uncentred(part)))
            self.problem = self.problem.with_parts(parts.kept())
        self.held, self.free = held, ~held & (stand_ins | ~fit.solution.null.aliased)

    def fit(self, values: Floats, start: Floats | None = None) -> Solution:
        """The solution's `beta` includes the held values."""
        fixed = np.zeros(len(self.held))
        fixed[self.held] = values
        solution = solve(self.problem.mapped(lambda part: replace(part, offset=part.eta(fixed))), start, self.free)
        return replace(solution, beta=solution.beta + fixed)


def _uncentred(sample: Sample) -> Design:
    return build_design(sample.coding, sample.values, sample.size, centre=False, typical=sample.typical)
