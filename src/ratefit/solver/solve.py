"""A whole fit: conditioning, starting, iterating, and any separation."""

from dataclasses import dataclass, replace

import numpy as np

from ratefit.arrays import Floats, Mask
from ratefit.design.layout import Change
from ratefit.solver.conditioning import Conditioned, NullSpace, condition, no_null_space, orthogonalised
from ratefit.solver.inverse import Inverse, screen
from ratefit.solver.newton import Optimum, minimise
from ratefit.solver.problem import AnyProblem, Point, Problem
from ratefit.solver.separation import Separation, find_separation
from ratefit.solver.start import Start, mean_start, projected_start, sample_start, starts_at_mean
from ratefit.threads import serial_blas

# Working weights may spoil the conditioning that the prior weights had. Up to this, seven digits are left.
_MOST_FINAL_INFLATION = 1e9


@dataclass(frozen=True)
class Unbounded:
    """The `count` of separated rows, the coefficients that the other rows leave `open`, and the way they run off."""

    separations: tuple[Separation, ...]
    count: int
    open: NullSpace
    direction: Floats

    def rows(self, part: Problem) -> Mask:
        return np.logical_or.reduce([separation.rows(part) for separation in self.separations])


@dataclass(frozen=True)
class Solution:
    """In the model's basis. `beta` is zero where aliased, and large but finite where it has no finite estimate.

    `inverse` is that of the expected information. `change` gives a basis in which it is well conditioned.
    """

    beta: Floats
    inverse: Inverse
    deviance: float
    pearson: float
    iterations: int
    null: NullSpace
    change: Change | None = None
    unbounded: Unbounded | None = None


class _SeparatedError(Exception):
    def __init__(self, separation: Separation) -> None:
        self.separation = separation


def solve(problem: AnyProblem, start: Floats | None = None, active: Mask | None = None) -> Solution:
    """The maximum-likelihood fit of the `active` columns. `start`, in the model's basis, is a neighbouring fit."""
    width = problem.layout.width
    active = np.ones(width, bool) if active is None else active
    if not problem.size:
        null = replace(no_null_space(width), empty=active)
        return Solution(np.zeros(width), Inverse(np.zeros(width), np.zeros((width, 0))), 0.0, 0.0, 0, null)
    with serial_blas():
        conditioned, point = _first_point(problem, start, active)
        try:
            optimum, conditioned = _iterate(problem, conditioned, point)
        except _SeparatedError as found:
            return _solve_separated(problem, conditioned, found.separation)
    layout = conditioned.problem.layout
    pearson = optimum.point.pearson if problem.family.power else optimum.deviance
    inverse, beta = optimum.inverse.to_model(layout), layout.to_model(optimum.beta)
    return Solution(beta, inverse, optimum.deviance, pearson, optimum.iterations, conditioned.null, layout.change)


def _first_point(problem: AnyProblem, start: Floats | None, active: Mask) -> tuple[Conditioned[AnyProblem], Point]:
    layout = problem.layout
    if problem.family.is_least_squares:
        point = problem.evaluate(np.zeros(layout.width), "expected")
        conditioned = condition(problem, active, point.gram)
        if conditioned.problem is not problem:
            point = replace(conditioned.problem.evaluate(point.beta), gram=conditioned.gram)
        return conditioned, replace(point, curvature="expected")

    near = None if start is None else Start(layout.to_working(start * active))
    if near is None and active.all():
        near = sample_start(problem)
    if near is not None:
        start, point = layout.to_model(near.beta), problem.evaluate(near.beta, "expected" if near.final else "observed")
        # Columns that are well conditioned at any positive weights are independent.
        if point.valid and (near.sound or _is_sound(point, active)):
            return Conditioned(problem, active, no_null_space(layout.width), None), point
    elif starts_at_mean(problem) and active[0]:
        point = problem.evaluate(mean_start(problem), "expected")
        if point.valid and _is_sound(point, active):
            return Conditioned(problem, active, no_null_space(layout.width), None), point

    conditioned = condition(problem, active)
    problem = conditioned.problem
    if start is not None:
        start = problem.layout.to_working(start * active - conditioned.null.through(start))
    elif starts_at_mean(problem) and conditioned.active[0]:
        start = mean_start(problem)
    if start is None or not (point := problem.evaluate(start * conditioned.active, "expected")).valid:
        point = projected_start(problem, conditioned.active)
    return conditioned, point


def _is_sound(point: Point, active: Mask) -> bool:
    assert point.gram is not None
    return bool((point.gram.squares()[active] > 0).all()) and not len(screen(point.gram, active).suspects)


def _iterate(
    base: AnyProblem, conditioned: Conditioned[AnyProblem], point: Point
) -> tuple[Optimum, Conditioned[AnyProblem]]:
    problem, active = conditioned.problem, conditioned.active
    to_model = problem.layout.to_model

    def look_for_separation(beta: Floats, step: Floats) -> None:
        if separation := find_separation(base, active, to_model(beta), to_model(step)):
            raise _SeparatedError(separation)

    optimum = minimise(problem, point, active, look_for_separation if base.family.link.limits else None)
    gram = optimum.point.gram
    assert gram is not None
    if (optimum.inverse.variances() * gram.squares())[gram.rest].max(initial=0) < _MOST_FINAL_INFLATION:
        return optimum, conditioned
    screening = screen(gram, active)
    if not len(screening.suspects):
        return optimum, conditioned
    problem = orthogonalised(base, problem, Change(screening.suspects, screening.vectors))
    point = problem.evaluate(problem.layout.to_working(to_model(optimum.beta)) * active, "expected")
    return minimise(problem, point, active), replace(conditioned, problem=problem)


def _solve_separated(problem: AnyProblem, conditioned: Conditioned[AnyProblem], separation: Separation) -> Solution:
    """In the limit the separated rows fit exactly, so the other rows decide all that can be decided."""
    others = problem.where(lambda part: ~separation.rows(part))
    rest = solve(others, active=conditioned.active)
    found, count, direction, open_space = [separation], problem.size - others.size, separation.direction, rest.null
    if rest.unbounded is not None:
        found, count = [separation, *rest.unbounded.separations], count + rest.unbounded.count
        direction = np.where(direction == 0, rest.unbounded.direction, direction)
        more = rest.unbounded.open
        columns, vectors = (
            np.concatenate([rest.null.columns, more.columns]),
            np.hstack([rest.null.vectors, more.vectors]),
        )
        open_space = NullSpace(rest.null.empty | more.empty, columns, vectors)
    beta = separation.limit(problem, rest.beta)
    return replace(
        rest, beta=beta, null=conditioned.null, unbounded=Unbounded(tuple(found), count, open_space, direction)
    )
