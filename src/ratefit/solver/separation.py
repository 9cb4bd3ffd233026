"""Separation: rows, such as those of a level with no claims, that are fitted best at an infinite coefficient."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ratefit.arrays import Floats, Mask
from ratefit.families.means import Means
from ratefit.solver.conditioning import condition
from ratefit.solver.problem import AnyProblem, Problem


@dataclass(frozen=True)
class Separation:
    """Going along `direction` brings some rows closer to their responses, and moves no other by more than `noise`.

    They were guessed from a Newton `step` at `beta`. All three vectors are in the model's basis.
    """

    beta: Floats
    step: Floats
    direction: Floats
    noise: float

    def rows(self, part: Problem) -> Mask:
        return _guess(part, self.beta, self.step) & (self._moves(part) > self.noise)

    def _moves(self, part: Problem) -> Floats:
        return part.times(self.direction) * _outward(part)

    def is_proved(self, problem: AnyProblem) -> bool:
        def ends(part: Problem) -> Floats:
            moves = self._moves(part)[_guess(part, self.beta, self.step)]
            return np.array([-moves.min(initial=np.inf), moves.max(initial=-np.inf)])

        inward, outward = problem.parts.total(ends, lambda a, b: np.maximum(a, b))
        return bool(inward <= self.noise < outward)

    def limit(self, problem: AnyProblem, beta: Floats) -> Floats:
        """`beta`, taken along the direction until the rows' means are their responses to within rounding."""
        size = problem.parts.total(lambda part: np.abs(part.y).sum()) / problem.size
        low, high = problem.family.link.link(np.array([1e-15 * (size or 1), 1 - 1e-15]))

        def furthest(part: Problem) -> float:
            rows = self.rows(part)
            moves, eta = part.times(self.direction)[rows], part.eta(beta)[rows]
            return float(((np.where(moves < 0, low, high) - eta) / moves).max(initial=-np.inf))

        return beta + problem.parts.total(furthest, max) * self.direction

    def reindexed(self, pick: Callable[[Floats], Floats]) -> "Separation":
        return replace(self, beta=pick(self.beta), step=pick(self.step), direction=pick(self.direction))


def _outward(part: Problem) -> Floats:
    limits = part.family.link.limits
    return (part.y == 1) * float(1 in limits) - (part.y == 0) * float(0 in limits)


def _guess(part: Problem, beta: Floats, step: Floats) -> Mask:
    """The rows at a limit whose distance from it the step closes by much."""
    with np.errstate(all="ignore"):
        means = Means(part.family, part.eta(beta))
        closed = part.times(step) * means.slope() / (part.y - means.mu)
    return (_outward(part) != 0) & ~(closed < 0.1)


def find_separation(problem: AnyProblem, active: Mask, beta: Floats, step: Floats) -> Separation | None:
    """Guess the rows from a Newton step (in the model's basis), and then prove it. So there are no false alarms."""
    if not problem.parts.total(lambda part: _guess(part, beta, step).sum()):
        return None
    null, layout = condition(problem.where(lambda part: ~_guess(part, beta, step)), active).null, problem.layout
    for drift in (step, beta):
        direction = null.through(drift)
        noise = 1e-9 * float((np.abs(direction) * (layout.extent + np.abs(layout.centres))).max())
        if (separation := Separation(beta, step, direction, noise)).is_proved(problem):
            return separation
    return None
