"""Newton's method on a penalised deviance, kept in hand so that each new strength starts from the last."""

import numpy as np

from ratefit.arrays import Floats, Mask
from ratefit.design.gram import Gram
from ratefit.solver.newton import MOST_ITERATIONS, failure, halve, inverse_or_failure, is_no_worse, reach
from ratefit.solver.penalty import Selection, Shrinkage
from ratefit.solver.problem import AnyProblem, Curvature, Point
from ratefit.solver.selecting import Stepper

# In units of η: how far to go on one curvature, the longest step taken on trust, and the longest of all.
_STALE = 0.5
_TRUSTED = 0.1
_LONGEST = 4.0
# From this tolerance up, rough passes are precise enough.
_ROUGH = 1e-5

# A place that the coefficients are pulled towards, and the weight of the pull on each.
Anchor = tuple[Floats, Floats]


class Descent:
    """In the working basis. `point` is the last pass, and `values` are the selection's there."""

    def __init__(
        self,
        problem: AnyProblem,
        active: Mask,
        point: Point,
        shrinkage: Shrinkage,
        selection: Selection | None = None,
        anchor: Anchor | None = None,
    ) -> None:
        """`point` has its curvature, and is zero in the selection's columns."""
        assert point.gram is not None
        self.problem, self.point, self.gram, self.shrinkage = problem, point, point.gram, shrinkage
        self.selection = selection or Selection.joined([])
        self.anchor = anchor or (np.zeros(len(active)), np.zeros(len(active)))
        self.values, self.free = np.zeros(self.selection.starts[-1]), active.copy()
        self._guess = self.values
        self.free[self.selection.columns] = False
        self.passes, self._drift, self._observed = 1, 0.0, False
        self._noise = point.deviance / problem.size
        self._stepper: Stepper | None = None

    @property
    def stepper(self) -> Stepper:
        if self._stepper is None:
            gram = self.penalised_gram()
            self._stepper = Stepper(gram, inverse_or_failure(self.problem, gram, self.free), self.selection)
        return self._stepper

    def penalised_gram(self) -> Gram:
        return self.shrinkage.added_to(self.gram).plus_diagonal(self.anchor[1])

    def shrink(self, shrinkage: Shrinkage) -> None:
        self.shrinkage, self._stepper = shrinkage, None

    def gradient(self) -> Floats:
        beta = self.point.beta
        return self.point.gradient - self.shrinkage.times(beta) - self.anchor[1] * (beta - self.anchor[0])

    def step(self, strength: float, tolerance: float) -> tuple[Floats, Floats, float]:
        """The change in the coefficients, the new values, and how far that moves η."""
        least_gain = tolerance**2 * self._noise
        step, self._guess = self.stepper.step(self.gradient(), self.values, self._guess, strength, least_gain)
        return step, self._guess, reach(self.problem, self.point.beta, step)

    def settle(self, strength: float, tolerance: float) -> tuple[Floats, Floats]:
        """The best coefficients and values. The last step, which moves η by at most `tolerance`, costs no pass."""
        last, rough = np.inf, tolerance >= _ROUGH
        for _ in range(MOST_ITERATIONS):
            step, values, moved = self.step(strength, tolerance)
            # For least squares the step is exact, and a further pass only takes out its rounding.
            if moved <= tolerance or (rough and self.problem.family.is_least_squares):
                beta = self.point.beta + step
                beta[self.selection.columns] = self.selection.coefficients(values)
                return beta, values
            stale = self._drift + moved > _STALE or moved > 0.2 * last
            curvature: Curvature = "observed" if moved < 1 and _is_convex(self.problem) else "expected"
            self.advance(step, values, strength, curvature if stale else None, rough=rough)
            last = moved
        raise failure(self.problem, f"after {MOST_ITERATIONS} iterations")

    def advance(
        self, step: Floats, values: Floats, strength: float, curvature: Curvature | None, *, rough: bool = False
    ) -> None:
        """Take the step, or as much of it as lowers the penalised deviance."""
        problem, beta, moved = self.problem, self.point.beta, reach(self.problem, self.point.beta, step)
        family = problem.family
        is_newton = family.is_canonical or self._observed
        trusted = family.is_least_squares or moved < (_TRUSTED if is_newton else 1e-4)
        before = np.inf if trusted else self._objective(self._exact(self.point), self.values, strength)
        promised = 2 * self.gradient() @ step + strength * (
            self.selection.cost(self.values) - self.selection.cost(values)
        )

        def at(share: float) -> Point:
            self.passes += 1
            wanted = None if family.is_least_squares else curvature
            return problem.evaluate(beta + share * step, wanted, rough=rough and trusted)

        def reached(share: float) -> Floats:
            return values if share == 1 else self.values + share * (values - self.values)

        def gains_enough(trial: Point, share: float) -> bool:
            """A step that overshoots by much gains little of what its slope promised."""
            return is_no_worse(self._objective(trial, reached(share), strength) + 0.2 * share * promised, before)

        longest = min(1.0, _LONGEST / moved) if family.link.limits and moved else 1.0
        trial, share = halve(problem, at, gains_enough, longest)
        self.point, self.values, self._drift = trial, reached(share), self._drift + share * moved
        if trial.gram is not None:
            self.gram, self._stepper, self._drift = trial.gram, None, 0.0
            self._observed = trial.curvature == "observed"

    def _exact(self, point: Point) -> Point:
        """A rough pass finds no deviance."""
        return point if point.deviance else self.problem.evaluate(point.beta)

    def _objective(self, point: Point, values: Floats, strength: float) -> float:
        beta, away = point.beta, point.beta - self.anchor[0]
        quadratics = beta @ self.shrinkage.times(beta) + away @ (self.anchor[1] * away)
        return float(point.deviance + quadratics + strength * self.selection.cost(values))


def _is_convex(problem: AnyProblem) -> bool:
    """Whether the observed curvature, which converges faster than the expected, is sure to be positive."""
    family = problem.family
    return len(family.link.limits) == 2 or (
        family.link.name == "log" and 1 <= family.power <= 2 and not family.is_binomial
    )
