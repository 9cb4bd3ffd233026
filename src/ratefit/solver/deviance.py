"""The least deviance alone, which takes fewer passes than a fit with standard errors."""

from contextlib import suppress

import numpy as np

from ratefit.arrays import Floats, Mask
from ratefit.solver.conditioning import no_null_space
from ratefit.solver.inverse import screen
from ratefit.solver.newton import NotConvergedError, approach, reach
from ratefit.solver.peaks import further_moves, solution_moves
from ratefit.solver.problem import AnyProblem
from ratefit.solver.solve import Solution, solve
from ratefit.threads import serial_blas

# The deviance's relative error: a hundredth of what R's `glm` allows itself.
_TOLERANCE = 1e-10


def least_deviance(problem: AnyProblem, start: Floats | None, active: Mask | None = None) -> Solution:
    """As `solve`, but the inverse is only approximate, and Pearson's statistic may be missing."""
    with serial_blas():
        if start is None or problem.family.is_least_squares:
            return solve(problem, start, active)
        return _from_nearby(problem, start, active) or _at_own_peak(problem, start, active)


def _at_own_peak(problem: AnyProblem, start: Floats, active: Mask | None) -> Solution:
    """Where there may be several peaks, a neighbour's start could lead to another than a fresh fit has."""
    solution = solve(problem, start, active)
    if solution_moves(problem, solution):
        with suppress(NotConvergedError):
            return solve(problem, None, active)
    return solution


def _from_nearby(problem: AnyProblem, start: Floats, active: Mask | None) -> Solution | None:
    layout = problem.layout
    active = np.ones(layout.width, bool) if active is None else active
    first = problem.evaluate(layout.to_working(start) * active, "observed", rough=True)
    if not first.valid or first.gram is None or not (first.gram.squares()[active] > 0).all():
        return None
    screening = screen(first.gram, active)
    if len(screening.suspects):
        return None
    beta, left = approach(problem, first.beta, screening.inverse, first.gradient)
    if left > 1e-3:
        return None
    last = problem.evaluate(beta)
    step = screening.inverse.times(last.gradient)
    fall = float(step @ last.gradient)
    if not (last.valid and fall <= _TOLERANCE * last.deviance and reach(problem, beta, step) < 1e-3):
        return None
    if further_moves(problem, beta + step, screening.inverse):
        return None
    inverse = screening.inverse.to_model(layout)
    return Solution(layout.to_model(beta + step), inverse, last.deviance - fall, np.nan, 1, no_null_space(layout.width))
