"""Newton's method on a penalised deviance, kept in hand so that each new strength starts from the last."""

import numpy as np

from ratefit.arrays import Floats, Mask
from ratefit.design.gram import Gram
from ratefit.solver.lines import check_lines
from ratefit.solver.newton import failure, halve, inverse_or_failure, is_no_worse, reach
from ratefit.solver.penalty import Selection, Shrinkage
from ratefit.solver.problem import AnyProblem, Curvature, Point
from ratefit.solver.selecting import Stepper

# In units of η: how far to go on one curvature, the longest step taken on trust, and the longest of all.
_STALE = 0.5
_TRUSTED = 0.1
_LONGEST = 4.0
# From this tolerance up, rough passes are precise enough.
_ROUGH = 1e-5
# A fit that takes longer is a hard one, where rough passes, old curvatures and Fisher's scoring can circle for ever.
_HASTY_ITERATIONS = 30
_MOST_CAREFUL_ITERATIONS = 1000
# So is one that can take only this share of a step.
_STUCK = 1e-6
_SUSPICIOUS_PASSES = 20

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
        self._may_run_off = selection is None and anchor is None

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
        near: Curvature = "observed" if _is_strictly_convex(self.problem) else "expected"
        for _ in range(_HASTY_ITERATIONS):
            step, values, moved = self.step(strength, tolerance)
            # For least squares the step is exact, and a further pass only takes out its rounding.
            if moved <= tolerance or (rough and self.problem.family.is_least_squares):
                return self._after(step, values)
            stale = self._drift + moved > _STALE or moved > 0.2 * last
            curvature = near if moved < 1 else "expected"
            if self.advance(step, values, strength, curvature if stale else None, rough=rough) < _STUCK:
                break
            last = moved
        best = self._settle_with_care(strength, tolerance)
        # Degrees of freedom come from the last curvature, and must not depend on how hard the fit was.
        self._move_to(self.problem.evaluate(self.point.beta, near))
        return best

    def _settle_with_care(self, strength: float, tolerance: float) -> tuple[Floats, Floats]:
        """By exact passes, each with a curvature that does not overshoot, and with steps that may grow."""
        self._move_to(self.problem.evaluate(self.point.beta, "convex"))
        longest = _LONGEST
        for _ in range(_MOST_CAREFUL_ITERATIONS):
            # Coordinate descent creeps along aliased columns, and must not be let off for gaining little.
            step, values, moved = self.step(strength, tolerance * 1e-3)
            if moved <= tolerance:
                return self._after(step, values)
            # Where every row that a coefficient moves is fitted all but exactly, steps gain nothing and never shrink.
            rounding = 1e-15 * self._objective(self.point, self.values, strength)
            if self._promised(step, values, strength) <= max(rounding, 1e-4 * tolerance**2 * self._noise):
                return self._after(0 * step, self.values)
            share = self.advance(step, values, strength, "convex", longest=longest)
            if share * moved < _STUCK * min(moved, longest):
                raise failure(self.problem, "because no step improves it")
            longest = max(_LONGEST, 2 * share * moved)
        raise failure(self.problem, f"after {_MOST_CAREFUL_ITERATIONS} iterations")

    def _after(self, step: Floats, values: Floats) -> tuple[Floats, Floats]:
        beta = self.point.beta + step
        beta[self.selection.columns] = self.selection.coefficients(values)
        return beta, values

    def advance(
        self,
        step: Floats,
        values: Floats,
        strength: float,
        curvature: Curvature | None,
        *,
        rough: bool = False,
        longest: float = _LONGEST,
    ) -> float:
        """Take the step, or as much of it as lowers the penalised deviance. Gives the share taken."""
        problem, beta, moved = self.problem, self.point.beta, reach(self.problem, self.point.beta, step)
        family = problem.family
        if self.passes >= _SUSPICIOUS_PASSES and self._may_run_off:
            self._may_run_off = False
            check_lines(problem, self.free, self.shrinkage.parts)
        is_newton = family.is_canonical or self._observed
        trusted = family.is_least_squares or moved < (_TRUSTED if is_newton else 1e-4)
        before = np.inf if trusted else self._objective(self._exact(self.point), self.values, strength)
        promised = self._promised(step, values, strength)

        def at(share: float) -> Point:
            self.passes += 1
            wanted = None if family.is_least_squares else curvature
            return problem.evaluate(beta + share * step, wanted, rough=rough and trusted)

        def reached(share: float) -> Floats:
            return values if share == 1 else self.values + share * (values - self.values)

        def gains_enough(trial: Point, share: float) -> bool:
            """A step that overshoots by much gains little of what its slope promised."""
            return is_no_worse(self._objective(trial, reached(share), strength) + 0.2 * share * promised, before)

        trial, share = halve(problem, at, gains_enough, longest / max(moved, longest) if family.link.limits else 1.0)
        self.values, self._drift = reached(share), self._drift + share * moved
        self._move_to(trial)
        return share

    def _promised(self, step: Floats, values: Floats, strength: float) -> float:
        """The fall in the penalised deviance, if the smooth part kept its slope."""
        cost = self.selection.cost
        return float(2 * self.gradient() @ step + strength * (cost(self.values) - cost(values)))

    def _move_to(self, point: Point) -> None:
        self.point = point
        if point.gram is not None:
            self.gram, self._stepper, self._drift = point.gram, None, 0.0
            self._observed = point.curvature == "observed"

    def _exact(self, point: Point) -> Point:
        """A rough pass finds no deviance."""
        return point if point.deviance else self.problem.evaluate(point.beta)

    def _objective(self, point: Point, values: Floats, strength: float) -> float:
        beta, away = point.beta, point.beta - self.anchor[0]
        quadratics = beta @ self.shrinkage.times(beta) + away @ (self.anchor[1] * away)
        return float(point.deviance + quadratics + strength * self.selection.cost(values))


def _is_strictly_convex(problem: AnyProblem) -> bool:
    """Whether the observed curvature, which converges faster than the expected, is sure to be positive."""
    family = problem.family
    return len(family.link.limits) == 2 or (
        family.link.name == "log" and 1 <= family.power <= 2 and not family.is_binomial
    )
