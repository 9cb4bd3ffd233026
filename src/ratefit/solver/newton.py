"""Newton's method on the deviance."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ratefit.arrays import Floats, Mask
from ratefit.design.gram import Gram
from ratefit.errors import RatefitError
from ratefit.solver.inverse import Inverse, invert
from ratefit.solver.problem import AnyProblem, Curvature, Point

MOST_ITERATIONS = 100
# The last step may move the linear predictor by this much. Standard errors are taken before it, so this bounds
# their relative error; the coefficients' own error is about its square.
TOLERANCE = 1e-6
_NEAR = 0.6
_FIRST_RADIUS = 4.0
_MOST_HALVINGS = 50
# A fit that takes longer is a hard one, where rough passes and Fisher's scoring can stall or circle for ever.
_HASTY_ITERATIONS = 8


class NotConvergedError(RatefitError):
    pass


@dataclass(frozen=True)
class Optimum:
    """In the working basis. `point` is the last pass, and `inverse` that of its expected information."""

    beta: Floats
    deviance: float
    point: Point
    inverse: Inverse
    iterations: int


def reach(problem: AnyProblem, beta: Floats, step: Floats) -> float:
    """The most that any one column's part of a step moves η: absolutely, or if η has units, relative to its size."""
    extent = problem.layout.extent
    moved = float((np.abs(step) * extent).max(initial=0))
    if problem.family.link.limits or not moved:
        return moved
    return moved / float((np.maximum(np.abs(beta), np.abs(beta + step)) * extent).max())


def minimise(
    problem: AnyProblem, point: Point, active: Mask, on_slow: Callable[[Floats, Floats], None] | None = None
) -> Optimum:
    """From a valid point that has its curvature. `on_slow(beta, step)` is called while progress is only linear."""
    radius, last_fall = _FIRST_RADIUS, np.inf
    inverse = None
    for iteration in range(1, MOST_ITERATIONS + 1):
        if inverse is None or not problem.family.is_least_squares:
            point, inverse, exact = _inverted(problem, point, active)
        step = inverse.times(point.gradient)
        fall, moved = float(step @ point.gradient), reach(problem, point.beta, step)
        if point.curvature == "expected" and exact and _converged(problem, point, fall, moved):
            return Optimum(point.beta + step, max(point.deviance - fall, 0.0), point, inverse, iteration)
        if on_slow and iteration > 3 and fall > 0.05 * last_fall and moved > 0.01:
            on_slow(point.beta, step)
        last_fall = fall
        if problem.family.is_least_squares:
            point = replace(problem.evaluate(point.beta + step), gram=point.gram, curvature="expected")
            continue
        is_newton = point.curvature == "observed" or problem.family.is_canonical
        hasty = iteration <= _HASTY_ITERATIONS
        left = moved * (moved if is_newton else 0.1)
        if hasty and left > TOLERANCE and moved < _NEAR / 2:
            reached, left = approach(problem, point.beta, inverse, point.gradient)
            step = reached - point.beta
        elif moved > radius and problem.family.link.limits:
            step, radius = _within_radius(problem, step, radius)
        observed = (left > TOLERANCE and moved < 2) if hasty else (not is_newton or left > TOLERANCE)
        trusted = moved < (0.02 if is_newton and not hasty else 1e-4)
        point = _descend(problem, point, step, "observed" if observed else "expected", trusted, hasty)
    raise failure(problem, f"after {MOST_ITERATIONS} iterations")


def _converged(problem: AnyProblem, point: Point, fall: float, moved: float) -> bool:
    """No test here depends on the response's units. `fall` is what the step would take off the deviance."""
    scale = point.deviance / max(problem.size, 1)
    if problem.family.is_least_squares and fall <= 1e-20 * scale:
        return True
    return moved <= TOLERANCE and (fall <= 1e-8 * scale or moved <= 1e-11)


def _inverted(problem: AnyProblem, point: Point, active: Mask) -> tuple[Point, Inverse, bool]:
    """The inverse curvature, and whether it is exact: far from the optimum it may need a ridge."""
    assert point.gram is not None
    if (inverse := invert(point.gram, active)) is not None:
        return point, inverse, True
    if point.curvature == "observed":
        return _inverted(problem, problem.evaluate(point.beta, "expected"), active)
    squares = point.gram.squares()
    return point, inverse_or_failure(problem, point.gram.plus_diagonal(1e-10 * squares + 1e-200), active), False


def inverse_or_failure(problem: AnyProblem, gram: Gram, active: Mask) -> Inverse:
    if (inverse := invert(gram, active)) is None:
        raise failure(problem, "because its information matrix became singular")
    return inverse


def approach(
    problem: AnyProblem, beta: Floats, inverse: Inverse, gradient: Floats | None = None
) -> tuple[Floats, float]:
    """Go towards the optimum by cheap passes, while that pays. Gives the place reached, and the distance left.

    The curvature is an old one, or a sample's, corrected by the gradients met on the way (BFGS).
    """
    gradient = problem.evaluate(beta, rough=True).gradient if gradient is None else gradient
    step, history = inverse.times(gradient), []
    moved = left = reach(problem, beta, step)
    if not moved < _NEAR:
        return beta, np.inf
    while left > TOLERANCE:
        point = problem.evaluate(beta + step, rough=True)
        change = gradient - point.gradient
        if not point.valid or step @ change <= 0:
            break
        history.append((step, change))
        more = _corrected(inverse, history, point.gradient)
        moved, before = reach(problem, point.beta, more), moved
        if moved >= before:
            break
        beta, gradient, step, left = point.beta, point.gradient, more, 3 * moved * moved / before
        if moved > 0.3 * before:
            break
    return beta + step, left


def _corrected(inverse: Inverse, history: list[tuple[Floats, Floats]], gradient: Floats) -> Floats:
    if not history:
        return inverse.times(gradient)
    step, change = history[-1]
    share = step @ gradient / (step @ change)
    older = _corrected(inverse, history[:-1], gradient - share * change)
    return older + (share - change @ older / (step @ change)) * step


def _within_radius(problem: AnyProblem, step: Floats, radius: float) -> tuple[Floats, float]:
    """Shorten a step that would move some η further than the radius, which then grows."""
    furthest = problem.parts.total(lambda part: float(np.abs(part.design.times(step)).max(initial=0)), max)
    return (step * (radius / furthest), 2 * radius) if furthest > radius else (step, radius)


def _descend(
    problem: AnyProblem, point: Point, step: Floats, curvature: Curvature, trusted: bool, hasty: bool
) -> Point:
    """As much of the step as lowers the deviance, unless it is too small to tell."""
    trial, share = halve(
        problem,
        lambda share: problem.evaluate(point.beta + share * step, curvature if share == 1 else None),
        lambda trial, _: trusted or is_no_worse(trial.deviance, point.deviance),
    )
    return trial if share == 1 else problem.evaluate(trial.beta, "expected" if hasty else curvature)


def halve(
    problem: AnyProblem, at: Callable[[float], Point], will_do: Callable[[Point, float], bool], share: float = 1.0
) -> tuple[Point, float]:
    """Halve the `share` of a step until the point `at` it has its means in range, and will do."""
    for _ in range(_MOST_HALVINGS):
        if (trial := at(share)).valid and will_do(trial, share):
            return trial, share
        share /= 2
    raise failure(problem, "because no step improves it")


def is_no_worse(after: float, before: float) -> bool:
    """But for rounding."""
    return after <= before + 1e-12 * abs(before)


def failure(problem: AnyProblem, when: str) -> NotConvergedError:
    family = problem.family
    usual = "logit" if family.is_binomial else "log"
    way_out = (
        "Look for extreme responses or predictors, and for levels with very few rows."
        if family.link.name == usual or len(family.link.limits) == 2
        else f'With the {family.link.name} link the best means may lie on the edge of their range. Try link="{usual}".'
    )
    if family.power == 0 and family.link.name == "log":
        way_out += (
            " A level whose responses average zero or less has no finite estimate under the log link: merge it, or use "
            'link="identity".'
        )
    return NotConvergedError(f"The {family.name} fit did not converge {when}. {way_out}")
