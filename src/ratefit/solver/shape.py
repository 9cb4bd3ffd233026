"""Estimating the negative binomial's theta and the Tweedie power, by profile likelihood."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np

from ratefit.arrays import Floats
from ratefit.families.family import Family
from ratefit.families.likelihood import Likelihood
from ratefit.families.means import Means
from ratefit.solver.newton import NotConvergedError
from ratefit.solver.problem import AnyProblem
from ratefit.solver.solve import Solution, solve

POWER_RANGE = (1.01, 1.99)


def _refitter(problem: AnyProblem, solution: Solution) -> Callable[[Family], Solution]:
    """Fits under other families, each starting from the one before."""

    @cache
    def refit(family: Family) -> Solution:
        nonlocal solution
        solution = solve(problem.with_family(family), None if solution.unbounded else solution.beta)
        return solution

    return refit


def estimate_theta(problem: AnyProblem) -> tuple[Family, Solution]:
    """Theta is infinite where the counts vary no more than Poisson counts do."""
    from scipy.optimize import brentq

    poisson = replace(problem.family, theta=np.inf)
    limit = solve(problem.with_family(poisson))
    to_working = problem.layout.to_working
    excess = problem.sum_of(to_working(limit.beta), lambda means, y: (y - means.mu) ** 2 - y)
    if excess <= 0:
        return poisson, limit
    refit = _refitter(problem, limit)

    def family_at(log_theta: float) -> Family:
        return replace(poisson, theta=float(np.exp(log_theta)))

    @cache
    def score(log_theta: float) -> float:
        family = family_at(log_theta)
        return family.theta * problem.with_family(family).sum_of(to_working(refit(family).beta), _theta_score)

    near = float(np.log(problem.sum_of(to_working(limit.beta), lambda means, y: means.mu**2) / excess))
    largest = problem.parts.total(lambda part: part.y.max(initial=0), max)
    step = 0.3 if score(near) > 0 else -0.3

    def shortened(step: float) -> float:
        """Beyond the best theta, a link such as sqrt may put means on the edge of their range."""
        for _ in range(5):
            with suppress(NotConvergedError):
                score(near + step)
                break
            step /= 2
        return step

    while score(near + (step := shortened(step))) * step > 0:
        near, step = near + step, 2 * step
        if near > np.log(1e7 * largest):
            return poisson, limit
    family = family_at(brentq(score, near, near + step, xtol=1e-8))
    return family, refit(family)


def _theta_score(means: Means, y: Floats) -> Floats:
    from scipy.special import digamma

    theta, rows = means.family.theta, np.flatnonzero(y != 0)
    score = (means.mu - y) / (means.mu + theta) - np.log1p(means.mu / theta)
    score[rows] += digamma(y[rows] + theta) - digamma(theta)
    return score


def estimate_power(problem: AnyProblem, likelihood: Likelihood) -> tuple[Family, Solution]:
    """At each power, the coefficients and the dispersion are those of greatest likelihood."""
    from scipy.optimize import minimize_scalar

    refit = _refitter(problem, solve(problem))
    positive = likelihood.positive_rows()
    count = positive.parts.total(lambda part: len(part.y) if part.repeats is None else part.repeats.sum())
    # The dispersion is sought relative to its saddlepoint estimate, and from the last power's answer.
    log_ratio = 0.0

    def profile(power: float) -> float:
        nonlocal log_ratio
        family = replace(problem.family, power=float(power))
        deviance, at_power = refit(family).deviance, positive.with_family(family)
        guess = deviance / count
        best = minimize_scalar(
            lambda shift: -at_power.at(deviance, guess * np.exp(log_ratio + shift - 1)),
            bracket=(0.95, 1.05),
            options={"xtol": 1e-5},
        )
        log_ratio += best.x - 1
        return float(best.fun)

    best = minimize_scalar(profile, bounds=POWER_RANGE, method="bounded", options={"xatol": 1e-5})
    family = replace(problem.family, power=float(best.x))
    return family, refit(family)
