"""Confidence intervals for coefficients, from the profile of the deviance or from standard errors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from ratefit.arrays import Floats
from ratefit.errors import RatefitError, check_choice, check_share, suggestion
from ratefit.inference.cells import collapser
from ratefit.inference.hypotheses import squeezed, term_columns
from ratefit.inference.refits import Restricted
from ratefit.model.covariance import own_covariance
from ratefit.model.fit import AnyFit, without_separated
from ratefit.model.model import Model, check_model
from ratefit.progress import with_progress
from ratefit.significance import critical_value
from ratefit.solver.problem import AnyProblem
from ratefit.threads import serial_blas

_MOST_QUICK_STEPS = 10
_MOST_DOUBLINGS = 40


def confint(
    model: Model, terms: str | Sequence[str] | None = None, *, level: float = 0.95, method: str = "profile"
) -> pl.DataFrame:
    """`term`, `lower` and `upper` for each coefficient, or for those of `terms` (term labels or coefficient names).

    "profile" gives the values that a likelihood ratio test would not reject; a side on which the deviance never
    rises enough is infinite. "wald" gives the estimate ± a normal quantile of standard errors. For `lm`, `rlm` and
    `rq` both give the t interval.
    """
    check_model(model, "confint()")
    check_choice("method", method, ("profile", "wald"))
    check_share("level", level)
    own_covariance(model, "confint()")
    columns, is_glm = _columns(model, terms), model.options.method == "glm"
    critical = critical_value(level, np.inf if is_glm else model.df_residual)
    estimates, errors = model.predictor.estimates[columns], np.array(list(model.se.values()))[columns]
    limits = estimates[:, None] + np.outer(errors, [-critical, critical])
    if is_glm and method == "profile" and not model.predictor.family.is_least_squares:
        fit = model.require_fit('A profile interval (unlike method="wald")', likelihood=True)
        if 0 < model.dispersion < np.inf:
            with serial_blas():
                profile = _Profile.of(fit, critical * np.sqrt(model.dispersion))
                limits = np.array([profile.limits(column) for column in with_progress(columns, "Profiles")]).reshape(
                    -1, 2
                )
    names = pl.Series([model.predictor.coding.names[column] for column in columns], dtype=pl.String)
    return pl.DataFrame({"term": names, "lower": limits[:, 0], "upper": limits[:, 1]})


def _columns(model: Model, terms: str | Sequence[str] | None) -> list[int]:
    names = model.predictor.coding.names
    if terms is None:
        return list(range(len(names)))
    places = {squeezed(name): k for k, name in enumerate(names)}
    columns: list[int] = []
    for term in [terms] if isinstance(terms, str) or not isinstance(terms, Sequence) else terms:
        text = str(term)
        found = [places[squeezed(text)]] if squeezed(text) in places else term_columns(model, text)
        if found is None:
            raise RatefitError(
                f"The model has no term or coefficient {term!r}. {suggestion(term, [*model.terms, *names])}"
            )
        columns.extend(found)
    return columns


def _held_deviance(restricted: Restricted, value: float, estimates: Floats) -> float:
    """Under separation, a fit that stalls from a fresh start may still settle from the model's own estimates."""
    try:
        return restricted.fit(np.array([value])).deviance
    except RatefitError:
        return restricted.fit(np.array([value]), estimates).deviance


@dataclass(frozen=True)
class _Profile:
    """A limit is where the root of the rise in deviance is `bound`. `least` is the problem's deviance at the fit."""

    fit: AnyFit
    bound: float
    problem: AnyProblem
    least: float

    @classmethod
    def of(cls, fit: AnyFit, bound: float) -> "_Profile":
        sample, unbounded = fit.sample, fit.solution.unbounded
        # Separated rows fit exactly all along a finite coefficient's profile. Left in, they would come back from afar.
        if unbounded is not None and unbounded.count < sample.size:
            sample = without_separated(sample, fit.family, unbounded)
        collapsed = collapser(sample, fit.family).problem(sample.coding)
        if collapsed is None:
            return cls(fit, bound, sample.problem(fit.family), fit.deviance)
        problem = collapsed[0]
        return cls(fit, bound, problem, problem.evaluate(problem.layout.to_working(fit.solution.beta)).deviance)

    def limits(self, column: int) -> list[float]:
        solution = self.fit.solution
        if solution.null.aliased[column]:
            return [np.nan, np.nan]
        if solution.unbounded is not None and solution.unbounded.open.involved[column]:
            way = np.sign(solution.unbounded.direction[column])
            return [side * np.inf if side == way else self._search(column, side) for side in (-1, 1)]
        covariances = solution.inverse.times(np.eye(1, len(solution.beta), column)[0])
        wald = covariances * self.bound / np.sqrt(covariances[column])
        # The profile bends the same way on both sides, so the first limit shows where to look for the second.
        lower = self._follow(column, solution.beta - wald)
        upper = self._follow(column, solution.beta + wald if lower is None else lower + 2 * wald)
        return [
            self._search(column, side) if at is None else float(at[column]) for side, at in ((-1, lower), (1, upper))
        ]

    def _follow(self, column: int, beta: Floats) -> Floats | None:
        """Move the other coefficients to their best and this one to the bound together, a cheap pass at a time.

        The curvature is the fit's own. None if that does not settle quickly.
        """
        solution, layout = self.fit.solution, self.problem.layout
        inverse = solution.inverse
        working = inverse.to_working(layout)
        along = inverse.times(np.eye(1, len(beta), column)[0])
        variance, side = along[column], np.sign(beta[column] - solution.beta[column])
        for _ in range(_MOST_QUICK_STEPS):
            point = self.problem.evaluate(layout.to_working(beta))
            if not point.valid:
                return None
            newton = working.times(point.gradient)
            step = layout.to_model(newton)
            slope = step[column] / variance
            gain = float(newton @ point.gradient) - slope * step[column]
            rise = point.deviance - gain - self.least
            if rise <= 0 or slope * side >= 0 or gain > self.bound**2:
                return None
            move = (np.sqrt(rise) - self.bound) * np.sqrt(rise) / slope
            beta = beta + step + along * (move / variance - slope)
            # What is left is of the order of the move's square, and of a small share of the gain.
            if abs(move) < 2e-3 * self.bound * np.sqrt(variance) and gain < 1e-5 * self.bound**2:
                return beta
        return None

    def _search(self, column: int, side: int) -> float:
        """Bracket the limit with exact fits, and then close in on it."""
        from scipy.optimize import brentq

        fit, solution = self.fit, self.fit.solution
        restricted = Restricted(fit, np.arange(len(solution.beta)) == column)
        extent, variance = fit.problem.layout.extent[column], solution.inverse.variances()[column]
        unbounded = solution.unbounded is not None and solution.unbounded.open.involved[column]
        known = {float(solution.beta[column]): -self.bound}

        def excess(value: float) -> float:
            if value not in known:
                try:
                    rise = _held_deviance(restricted, value, solution.beta) - fit.deviance
                    known[value] = float(np.sqrt(max(rise, 0)) - self.bound)
                except RatefitError:
                    # Far out on the flat, a fit has too little curvature to settle. Elsewhere it is taken to be out
                    # of range. Both are checked below.
                    known[value] = -self.bound if unbounded and side * value * extent < -10 else self.bound
            return known[value]

        stride = side * (4 / extent if unbounded else self.bound * np.sqrt(variance))
        inside, last = float(solution.beta[column]), -self.bound
        for doubling in range(_MOST_DOUBLINGS):
            value = excess(inside + stride)
            if value >= 0:
                limit = float(brentq(excess, inside, inside + stride, xtol=1e-7 * abs(stride)))
                if abs(excess(limit)) > 1e-3 * self.bound:
                    way_out = (
                        "It has no finite estimate: merge thin levels, or leave it out of terms=."
                        if unbounded
                        else 'Use method="wald", or the family\'s default link.'
                    )
                    raise RatefitError(
                        f"The profile of {fit.sample.coding.names[column]} cannot be followed beyond {limit:g}, "
                        f"where the model no longer fits. {way_out}"
                    )
                return limit
            # A coefficient with no finite estimate starts on the flat, which ends once it has come back from afar.
            far = side * inside > 100 / extent if unbounded else doubling > 1
            if far and value - last < 1e-6 * self.bound:
                break
            inside, stride, last = inside + stride, 2 * stride, value
        return side * np.inf
