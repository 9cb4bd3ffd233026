"""The search for a higher peak of a likelihood that may have several.

Where a row's deviance is not convex in η, it flattens out far from the response, so a fit can give that row up to suit
the others. Peaks differ in which rows they give up. So each further start moves one row's η, at the least cost to the
others: back to its response, or out to where its deviance is flat.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from ratefit.arrays import Floats, Mask
from ratefit.families.family import Family
from ratefit.families.means import Means
from ratefit.solver.conditioning import unrelated
from ratefit.solver.inverse import Inverse
from ratefit.solver.newton import NotConvergedError, Optimum, halve, minimise
from ratefit.solver.problem import AnyProblem, Problem
from ratefit.solver.solve import Solution
from ratefit.threads import serial_blas

# η is the mean to this power, or its logarithm.
_EXPONENTS = {"identity": 1.0, "sqrt": 0.5, "log": 0.0, "inverse": -1.0, "1/mu^2": -2.0}
# A row with less sway than this has seldom been seen to hold a fit at another peak.
_LEAST_SWAY = 0.2
# A row that is given up has its mean moved by this factor.
_FAR = 8.0
# The starts from one peak share this many rows between them, within these limits.
_ROWS_IN_ALL = 100_000
_FEWEST_STARTS, _MOST_STARTS = 2, 12
# Of more rows than this, a shortlist is drawn up by leverages that are estimated from a few probes.
_SHORTLIST = 1000
_PROBES = 4

# A row that is taken back is first held by this many times its weight, while the others settle round it.
_HOLD = 30.0


@dataclass(frozen=True)
class Move:
    """The `step` in the coefficients that moves one row, which is known in any partition by its `y` and `eta`."""

    sway: float
    step: Floats
    takes_back: bool
    y: float
    eta: float


def is_convex(family: Family) -> bool:
    """Whether every row's deviance is convex in η, so that there is one peak.

    For a variance μ^p and η = μ^k, its curvature has the sign of (2 - p - k) μ + (p + k - 1) y.
    """
    if len(family.link.limits) == 2:
        return True
    if family.quadratic > 0:
        return family.link.name == "log"
    return 1 <= family.power + _EXPONENTS[family.link.name] <= 2


def solution_moves(problem: AnyProblem, solution: Solution) -> list[Move]:
    """`further_moves` from a finite solution."""
    if is_convex(problem.family) or solution.unbounded is not None:
        return []
    return further_moves(problem, problem.layout.to_working(solution.beta), solution.inverse.to_working(problem.layout))


def deviance_at_higher_peak(problem: AnyProblem, solution: Solution) -> float | None:
    """Of the first that is found. It is no better an estimate: most have wild coefficients, and give up many rows."""
    with serial_blas():
        for move in solution_moves(problem, solution):
            # A start that leads to no peak says nothing against the one in hand.
            with suppress(NotConvergedError), np.errstate(all="ignore"):
                rival = _climb(problem, problem.layout.to_working(solution.beta), move, ~solution.null.aliased)
                if rival.deviance < solution.deviance * (1 - 1e-6):
                    return rival.deviance
    return None


def _climb(problem: AnyProblem, beta: Floats, move: Move, active: Mask) -> Optimum:
    def holding(part: Problem) -> Problem:
        factors = np.where((part.y == move.y) & np.isclose(part.working_eta(beta), move.eta, 1e-9, 1e-12), _HOLD, 1)
        return replace(part, weights=factors if part.weights is None else factors * part.weights)

    held = problem.mapped(holding) if move.takes_back else problem
    start, _ = halve(held, lambda share: held.evaluate(beta + share * move.step, "expected"), lambda *_: True)
    optimum = minimise(held, start, active)
    return optimum if held is problem else minimise(problem, problem.evaluate(optimum.point.beta, "expected"), active)


def further_moves(problem: AnyProblem, beta: Floats, inverse: Inverse) -> list[Move]:
    """From a peak, with the `inverse` of its information, to the starts worth trying. All is in the working basis."""
    if is_convex(problem.family):
        return []
    # Inverting the information can cost more than a pass over the rows.
    rows = max(problem.size, inverse.root.shape[1] ** 2)
    count = int(np.clip(_ROWS_IN_ALL // rows, _FEWEST_STARTS, _MOST_STARTS))

    def own(part: Problem) -> tuple[bool, list[Move]]:
        with np.errstate(all="ignore"):
            return _moves(part, beta, inverse, count)

    def both(a: tuple[bool, list[Move]], b: tuple[bool, list[Move]]) -> tuple[bool, list[Move]]:
        return a[0] or b[0], sorted(a[1] + b[1], key=lambda move: -move.sway)[:count]

    any_given_up, moves = problem.parts.total(own, both)
    return moves if any_given_up else []


def _moves(part: Problem, beta: Floats, inverse: Inverse, count: int) -> tuple[bool, list[Move]]:
    """Whether any row is given up, and the moves of most sway.

    Moving η by t costs about t² / v, where v = x'Bx. A row's sway is the deviance at stake in it, over that cost.
    """
    given_up, shifts, stakes = _stakes(part, beta)
    any_given_up = bool(given_up.any())
    if part.size > _SHORTLIST:
        probes = np.sqrt(8 / _PROBES) * (unrelated(inverse.root.shape[1] * _PROBES) - 1).reshape(-1, _PROBES)
        rough = stakes * part.design.squared_norms(inverse.root @ probes, inverse.diagonal)
        rows = np.argpartition(-rough, _SHORTLIST)[:_SHORTLIST]
        part, given_up, shifts, stakes = part.take(rows), given_up[rows], shifts[rows], stakes[rows]
    variances = part.design.squared_norms(inverse.root, inverse.diagonal)
    sways, eta = stakes * variances, part.working_eta(beta)
    sways[~given_up & (sways > 1 - 1e-6)] = 0  # a row with a coefficient to itself is in no other's way

    def move(row: int) -> Move:
        columns = part.transposed(np.eye(1, part.size, row)[0])
        step = inverse.times(columns) * (shifts[row] / variances[row])
        return Move(sways[row], step, given_up[row], part.y[row], eta[row])

    return any_given_up, [move(row) for row in np.argsort(-sways)[:count].tolist() if sways[row] > _LEAST_SWAY]


def _stakes(part: Problem, beta: Floats) -> tuple[Mask, Floats, Floats]:
    """For each row: whether it is given up; how far to move its η; and its deviance at stake, over that squared."""
    family, y, eta = part.family, part.y, part.working_eta(beta)
    means = Means(family, eta)
    gain = means.gain(part.weights)
    given_up = means.observed_information(gain, means.score(y, gain)) < 0
    flat_below = family.power + _EXPONENTS[family.link.name] < 1
    far = np.minimum(means.mu, y) / _FAR if flat_below else np.maximum(means.mu, y) * _FAR
    shifts = family.link.link(np.where(given_up, y, far)) - eta
    deviances = 2 * means.half_deviance(y) * (1 if part.weights is None else part.weights)
    stakes = np.where(given_up, deviances / shifts**2, means.information(gain))
    return given_up, shifts, np.where(np.isfinite(shifts * stakes), stakes, 0)
