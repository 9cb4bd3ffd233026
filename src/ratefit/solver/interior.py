"""Quantile regression as a linear programme, and the interior point method that gets near its optimum."""

from dataclasses import dataclass, replace

import numpy as np

from ratefit.arrays import Floats, Ints
from ratefit.solver.products import Products, Solver, fitted_size

_ROUNDING = 2e-14
_MOST_ITERATIONS = 80
_TO_BOUNDARY = 0.9995


@dataclass(frozen=True)
class Programme:
    """Minimise Σ weight · r · (tau − [r < 0]) − pull · β, where r = y − Xβ.

    `pull` stands for rows that are left out because the signs of their residuals are taken as known. `unit` is
    the size of a typical response.
    """

    products: Products
    y: Floats
    weights: Floats
    unit: float
    tau: float = 0.5
    pull: Floats | float = 0.0

    def take(self, rows: Ints, pull: Floats | float = 0.0) -> "Programme":
        return replace(self, products=self.products.take(rows), y=self.y[rows], weights=self.weights[rows], pull=pull)

    def residuals(self, beta: Floats) -> Floats:
        return self.y - self.products.times(beta)

    def rounding(self, beta: Floats) -> float:
        """Residuals below this are ties."""
        return _ROUNDING * max(fitted_size(self.products, beta), self.unit)


@dataclass(frozen=True)
class _Iterate:
    """A point or a step. r = `over` − `under`, and the dual `share` tends to 1 where r > 0 and 0 where r < 0."""

    beta: Floats
    share: Floats
    over: Floats
    under: Floats

    def gap(self, weights: Floats) -> float:
        return float(weights.dot(self.share * self.under + (1 - self.share) * self.over))

    def after(self, step: "_Iterate") -> "_Iterate":
        """As much of the step, up to all of it, as keeps every variable inside its bounds."""
        dual = _length(-(step.share / self.share).min(), (step.share / (1 - self.share)).max())
        primal = _length(-(step.over / self.over).min(), -(step.under / self.under).min())
        return _Iterate(
            self.beta + primal * step.beta,
            self.share + dual * step.share,
            self.over + primal * step.over,
            self.under + primal * step.under,
        )


def _length(*rates: float) -> float:
    return _TO_BOUNDARY / max(*rates, _TO_BOUNDARY)


def approach(programme: Programme, beta: Floats) -> tuple[Floats, Floats]:
    """Coefficients near the optimum and each row's dual variable, by Mehrotra's predictor and corrector.

    Nothing rests on their accuracy: they only save the simplex method its pivots.
    """
    products, weights, tau = programme.products, programme.weights, programme.tau
    residuals, total = programme.residuals(beta), float(weights.sum())
    share = np.full(len(weights), 1 - tau)
    target = products.transposed(weights * share) - programme.pull
    if not (margin := float(weights.dot(np.abs(residuals))) / total):
        return beta, share
    point = _Iterate(beta, share, np.maximum(residuals, 0) + margin, np.maximum(-residuals, 0) + margin)
    with np.errstate(all="ignore"):
        for _ in range(_MOST_ITERATIONS):
            gap = point.gap(weights) / total
            if gap <= max(1e-3 * _typical_residual(point) / len(weights), 1e-13 * margin):
                break
            following = _advance(programme, point, target, gap)
            if following is None or not following.gap(weights) < 1e6 * margin * total:
                break
            point = following
    return point.beta, point.share


def _typical_residual(point: _Iterate) -> float:
    some = slice(None, None, len(point.share) // 256 + 1)
    sizes = np.sort(np.abs(point.over[some] - point.under[some]))
    return float(sizes[len(sizes) // 2])


def _advance(programme: Programme, point: _Iterate, target: Floats, gap: float) -> _Iterate | None:
    products, weights, rest = programme.products, programme.weights, 1 - point.share
    over_rate, under_rate = point.over / rest, point.under / point.share
    ease = 1 / (over_rate + under_rate)

    def step(solver: Solver, to_over: Floats, to_under: Floats) -> _Iterate:
        drive = to_under - to_over
        beta = solver(products.transposed(weights * (ease * drive + point.share)) - target)
        share = ease * (drive - products.times(beta))
        return _Iterate(beta, share, to_over + over_rate * share, to_under - under_rate * share)

    if (solver := products.solver(weights * ease)) is None:
        return None
    trial = step(solver, -point.over, -point.under)
    aim = gap / 2 * min(point.after(trial).gap(weights) / weights.sum() / gap, 1) ** 3
    to_over = (aim + trial.share * trial.over) / rest - point.over
    to_under = (aim - trial.share * trial.under) / point.share - point.under
    return point.after(step(solver, to_over, to_under))
