"""M-estimation with the scale re-estimated at every step, as `MASS::rlm` does."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ratefit.arrays import Floats
from ratefit.errors import RatefitError
from ratefit.formula.weighted import quantiles
from ratefit.solver.newton import NotConvergedError
from ratefit.solver.problem import weighted_sum
from ratefit.solver.products import Products, Solver, fitted_size, typical_size

MOST_ITERATIONS = 1000
# The last step may move the fitted values by this share of the scale.
_TOLERANCE = 1e-7
_ROUNDING = 1e-14
_NORMAL_MAD = 0.6745
_HUBER_BEND = 1.345
_BISQUARE_REACH = 4.685
_PATIENCE = 40
# Newton's method begins once steps are below the scale over this. Sooner, it may leap to another root.
_WARINESS = 10

# From absolute residuals and their scale to the weights ψ(u)/u and the slopes ψ'(u).
Psi = Callable[[Floats, float], tuple[Floats, Floats]]


def huber(sizes: Floats, scale: float) -> tuple[Floats, Floats]:
    bend = _HUBER_BEND * scale
    return bend / np.maximum(sizes, bend), (sizes <= bend).astype(float)


def bisquare(sizes: Floats, scale: float) -> tuple[Floats, Floats]:
    reach = _BISQUARE_REACH * scale
    left = 1 - np.square(np.minimum(sizes, reach) / reach)
    return left * left, left * (5 * left - 4)


PSI: dict[str, Psi] = {"huber": huber, "bisquare": bisquare}


class _NoWeightError(RatefitError):
    pass


@dataclass(frozen=True)
class Estimate:
    """`dispersion` times the inverse of X'WX, at the prior weights, is the covariance."""

    beta: Floats
    scale: float
    dispersion: float
    iterations: int


@dataclass(frozen=True)
class Observations:
    """`roots` are the square roots of the prior weights, and `weights` are those weights times the `repeats`.

    Residuals below `grain` count as zero, however small `y` is.
    """

    y: Floats
    roots: Floats | None
    repeats: Floats | None
    weights: Floats | None
    grain: float = 0.0

    def weighted(self, values: Floats) -> Floats:
        return values if self.weights is None else values * self.weights

    def sizes(self, residuals: Floats) -> Floats:
        return np.abs(residuals if self.roots is None else residuals * self.roots)


def m_estimate(products: Products, rows: Observations, psi: Psi) -> Estimate:
    """Start from least squares. If that is so far out that some level loses all its weight, from Huber's fit."""
    start = products.least_squares(rows.weighted(rows.y))
    try:
        return _iterate(products, rows, psi, start)
    except _NoWeightError:
        return _iterate(products, rows, psi, _iterate(products, rows, huber, start).beta)


def _iterate(products: Products, rows: Observations, psi: Psi, beta: Floats) -> Estimate:
    """Reweighted least squares, which picks the root that MASS finds, turning into Newton's method near it."""
    moved, unit = np.inf, 1.0 if rows.roots is None else float(rows.roots.mean())
    solver, response_size = None, typical_size(rows.y)
    for iteration in range(1, MOST_ITERATIONS + 1):
        residuals = rows.y - products.times(beta)
        sizes, rounding = rows.sizes(residuals), _ROUNDING * unit * max(fitted_size(products, beta), response_size)
        scale = _median(sizes, rows.repeats) / _NORMAL_MAD
        _check_scale(scale, max(1e3 * rounding, unit * rows.grain))
        weights, slopes = psi(sizes, scale)
        if moved <= _TOLERANCE + rounding / scale:
            return Estimate(beta, scale, _dispersion(sizes * weights, slopes, rows.repeats, len(beta)), iteration)
        patient = iteration < _PATIENCE
        if solver is None or moved > 0.001 or iteration > 8:
            solver = _curvature(
                products, rows, weights, slopes, min(1.0, max(_WARINESS * moved, 0.01 if patient else 0.1))
            )
        step = solver(products.transposed(rows.weighted(weights * residuals)))
        moved = unit * fitted_size(products, step) / scale
        # The median's kinks can make full steps circle the root for ever.
        beta = beta + (step if patient else step / 2)
    raise NotConvergedError(
        f"The robust fit did not converge after {MOST_ITERATIONS:,} iterations. Look for a response that is tied in "
        "about half the rows, and for levels with very few rows; or use rq(), which needs no scale."
    )


def _curvature(products: Products, rows: Observations, weights: Floats, slopes: Floats, caution: float) -> Solver:
    """A `caution` of 1 gives reweighted least squares, and 0 Newton's method."""
    solver = products.solver(rows.weighted(slopes + caution * (weights - slopes))) if caution < 1 else None
    if solver is None and (solver := products.solver(rows.weighted(weights))) is None:
        raise _NoWeightError(_NO_WEIGHT)
    return solver


_NO_WEIGHT = (
    "Every row that bears on some coefficient counts as an outlier, as in a small level with scattered responses, so "
    'it cannot be estimated. Merge such levels with group_levels(), or use psi="huber".'
)


def _median(sizes: Floats, repeats: Floats | None) -> float:
    if repeats is not None:
        return float(quantiles(sizes, 0.5, repeats))
    # np.median selects two ranks, which is several times slower than selecting one.
    middle = len(sizes) // 2
    parted = np.partition(sizes, middle)
    return float(parted[middle] if len(sizes) % 2 else (parted[middle] + parted[:middle].max()) / 2)


def _check_scale(scale: float, least: float) -> None:
    if not scale > least:
        raise RatefitError(
            "At least half the rows are fitted exactly, so the robust scale is zero and every other row would count "
            'as an outlier. Use rq(), or leave tied rows out, as with where="claims > 0".'
        )


def _dispersion(influences: Floats, slopes: Floats, repeats: Floats | None, rank: int) -> float:
    """Huber's (κ / mean ψ')² Σ(sψ)² / (n − p), with κ = 1 + p var(ψ') / (n mean(ψ')²)."""
    count = len(slopes) if repeats is None else float(repeats.sum())
    mean = weighted_sum(slopes, repeats) / count
    variance = (weighted_sum(slopes * slopes, repeats) - count * mean * mean) / (count - 1)
    kappa = 1 + rank * variance / (count * mean * mean)
    return weighted_sum(influences * influences, repeats) / (count - rank) * (kappa / mean) ** 2
