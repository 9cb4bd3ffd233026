"""The strengths of quadratic penalties, by restricted maximum likelihood in Laplace's approximation.

After each pass they are chosen on the deviance's quadratic model, which needs no rows.
"""

import numpy as np

from ratefit.arrays import Floats, Mask
from ratefit.families.means import Means
from ratefit.solver.conditioning import check_not_tiny
from ratefit.solver.descent import Descent
from ratefit.solver.inverse import Inverse, invert
from ratefit.solver.penalty import Quadratic, Shrinkage
from ratefit.solver.problem import AnyProblem, Point, Problem

# The logarithms of the strengths stay this far below and above those at which penalty and data weigh alike.
_BOUNDS = (-20.0, 16.0)
_TOLERANCE = 1e-4
_NEAR = 2e-3
# Strengths that are still moving after this many passes are on a flat criterion, and stay where they are.
_MOST_ROUNDS = 50


def balanced(parts: tuple[Quadratic, ...], point: Point) -> Shrinkage:
    """Strengths at which each penalty weighs about as much as the data do."""
    assert point.gram is not None
    squares = point.gram.squares()
    floor = 1e-12 * squares.max()
    return Shrinkage(parts, np.array([max(squares[part.columns].mean(), floor) for part in parts]))


def choose_strengths(problem: AnyProblem, active: Mask, point: Point, start: Shrinkage, rows: int) -> Descent:
    """`start` is `balanced`, and `rows` counts repeats. The descent that it gives has all but settled."""
    check_not_tiny(problem.layout.extent)
    descent, middle = Descent(problem, active, point, start), np.log(start.strengths)
    drag, since_drag = np.zeros(len(active)), np.inf
    # An exact fit would leave no dispersion to divide by.
    scale, least_scale = np.inf, 1e-14 * _dispersion(descent, rows) + 1e-200
    radius, change = np.full(len(middle), np.inf), np.zeros(len(middle))
    for iteration in range(_MOST_ROUNDS):
        last_scale, scale = scale, max(_dispersion(descent, rows), least_scale)
        logs = np.log(descent.shrinkage.strengths)
        bounds = np.clip(logs[:, None] + np.outer(radius, [-1, 1]), *(middle[:, None] + end for end in _BOUNDS))
        # The criterion is flat at great strengths, so an early guess there must not be trusted.
        guess = np.minimum(logs, middle + 2) if iteration < 3 else logs
        last_change, change = change, _least(descent, scale, drag, guess, bounds) - logs
        if iteration > 5:  # on few rows, strengths and means can chase each other round
            radius = np.where((change * last_change < 0) & (np.abs(change) > 0.05), np.abs(change) / 2, radius)
        descent.shrink(Shrinkage(start.parts, np.exp(logs + change)))
        step, values, moved = descent.step(0, _TOLERANCE)
        if problem.family.link.limits:
            moved = min(moved, _typical_move(descent, step))
        if problem.family.link.limits and since_drag > _NEAR > moved:
            drag, since_drag = _drag(problem, descent.point.beta, descent.stepper.inverse), 0.0
        elif moved < _TOLERANCE and abs(scale / last_scale - 1) < 1e-4:
            break
        else:
            # A short step leaves the curvature as it was, but Pearson's statistic comes only with a fresh one.
            fresh = moved > _NEAR / 2 or problem.family.estimates_dispersion
            descent.advance(step, values, 0, "expected" if fresh else None)
            since_drag += moved
    return descent


def _typical_move(descent: Descent, step: Floats) -> float:
    """About the root mean square change in η. Unlike the largest, it is not ruled by a curve's all but empty tail."""
    extent = descent.problem.layout.extent
    information = np.divide(descent.gram.squares(), extent**2, out=np.zeros(len(extent)), where=extent > 0).max()
    return float(np.sqrt(abs(step @ descent.gradient()) / information))


def effective_counts(shrinkage: Shrinkage, inverse: Inverse, active: Mask) -> Floats:
    """Each quadratic's effective number of coefficients."""
    lost = shrinkage.strengths * [part.trace(inverse) for part in shrinkage.parts]
    return np.array([active[part.columns].sum() for part in shrinkage.parts]) - lost


def _dispersion(descent: Descent, rows: int) -> float:
    if not descent.problem.family.estimates_dispersion:
        return 1.0
    shrinkage = descent.shrinkage
    lost = shrinkage.strengths @ [part.trace(descent.stepper.inverse) for part in shrinkage.parts]
    spare = max(rows - descent.free.sum() + lost, 1e-3)
    return float(descent.point.pearson / spare)


def _least(descent: Descent, scale: float, drag: Floats, guess: Floats, bounds: Floats) -> Floats:
    """Minimise (deviance + penalty) / scale + log|information + penalty| - log|penalty| over the log strengths."""
    from scipy.optimize import minimize

    parts, point, gram = descent.shrinkage.parts, descent.point, descent.gram
    ranks, rest = np.array([part.rank for part in parts]), gram.rest[descent.free[gram.rest]]

    def criterion(logs: Floats) -> tuple[float, Floats]:
        shrinkage = Shrinkage(parts, np.exp(logs))
        if (inverse := invert(shrinkage.added_to(gram), descent.free)) is None:
            return np.inf, np.zeros(len(logs))
        step = inverse.times(point.gradient - shrinkage.times(point.beta))
        beta = point.beta + step
        pulled = shrinkage.times(beta)
        # At the step's end the gradient left is the penalty's, which gives the change in deviance.
        value = (beta @ pulled - step @ (point.gradient + pulled)) / scale + drag @ step - ranks @ logs
        value -= np.log(inverse.diagonal[inverse.diagonal > 0]).sum() + 2 * np.log(inverse.root[rest].diagonal()).sum()
        along = beta / scale - inverse.times(drag)
        slopes = [along[part.columns] @ pulled[part.columns] for part in parts]
        return float(value), slopes + shrinkage.strengths * [part.trace(inverse) for part in parts] - ranks

    return minimize(
        criterion,
        guess,
        jac=True,
        method="L-BFGS-B",
        bounds=bounds,
        options={"gtol": 1e-4, "ftol": 1e-13, "maxiter": 100},
    ).x


def _drag(problem: AnyProblem, beta: Floats, inverse: Inverse) -> Floats:
    """How the information's log determinant moves with the coefficients, since the rows' weights move with them."""

    def own(part: Problem) -> Floats:
        eta = part.working_eta(beta)

        def information(shift: float) -> Floats:
            means = Means(part.family, eta + shift)
            return means.information(means.gain(part.weights))

        with np.errstate(all="ignore"):
            growth = (information(0) - information(-1e-6)) / 1e-6
        return part.transposed(growth * part.design.squared_norms(inverse.root, inverse.diagonal))

    return problem.parts.total(own)
