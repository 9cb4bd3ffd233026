"""Separation: rows, such as those of a level with no claims, that are fitted best at an infinite coefficient."""

from dataclasses import dataclass

import numpy as np

from ratefit.arrays import Floats, Mask
from ratefit.families.means import Means
from ratefit.solver.conditioning import condition
from ratefit.solver.problem import Problem


@dataclass(frozen=True)
class Separation:
    """Going along `direction` (in the model's basis) brings `rows` closer to their responses, and moves no other."""

    rows: Mask
    direction: Floats

    def limit(self, problem: Problem, beta: Floats) -> Floats:
        """`beta`, taken along the direction until the rows' means are their responses to within rounding."""
        layout, link = problem.design.layout, problem.family.link
        moves = problem.design.times(layout.to_working(self.direction))[self.rows]
        eta = problem.design.times(layout.to_working(beta))[self.rows]
        eta += 0 if problem.offset is None else problem.offset[self.rows]
        low, high = link.link(np.array([1e-15 * (np.abs(problem.y).mean() or 1), 1 - 1e-15]))
        return beta + ((np.where(moves < 0, low, high) - eta) / moves).max() * self.direction


def find_separation(problem: Problem, active: Mask, beta: Floats, step: Floats) -> Separation | None:
    """Guess the rows from a Newton step (in the model's basis), and then prove it. So there are no false alarms."""
    design, y, limits = problem.design, problem.y, problem.family.link.limits
    outward = (y == 1) * float(1 in limits) - (y == 0) * float(0 in limits)
    at_limit = np.flatnonzero(outward)
    if not len(at_limit):
        return None
    eta = design.times(design.layout.to_working(beta)) + (0 if problem.offset is None else problem.offset)
    with np.errstate(all="ignore"):
        means = Means(problem.family, eta)
        closed = design.times(design.layout.to_working(step)) * means.slope() / (y - means.mu)
    guess = (outward != 0) & ~(closed < 0.1)
    if not guess.any():
        return None
    null = condition(problem.take(np.flatnonzero(~guess)), active).null
    for drift in (step, beta):
        direction = null.through(drift)
        moves = design.times(design.layout.to_working(direction)) * outward
        noise = 1e-9 * (np.abs(direction) * (design.layout.extent + np.abs(design.layout.centres))).max()
        if moves[guess].min() >= -noise and moves[guess].max() > noise:
            return Separation(guess & (moves > noise), direction)
    return None
