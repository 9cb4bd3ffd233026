"""The exact optimum of a quantile regression, by the simplex method with Barrodale and Roberts' long steps.

A vertex fits as many rows exactly as there are coefficients: its basis. A pivot frees one of them and follows that
edge, past any number of other rows, for as long as the loss falls.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ratefit.arrays import Floats
from ratefit.solver.interior import Programme
from ratefit.solver.products import fitted_size

# A tie is given a random residual of this order. It breaks the tie, so that pivots cannot cycle, and is far too small
# to show in any real residual.
_HAIR = 1e-150
_FLAT = 1e-9
_MOST_ROUNDS = 5
_FEWEST_DRAWS = 8192


class StalledError(Exception):
    """The rows do not bound the loss, or rounding has swamped the pivots."""


@dataclass(frozen=True)
class Vertex:
    """If the optimum is not unique, `beta` has its lowest fitted values and `highest` is its other extreme."""

    beta: Floats
    highest: Floats | None
    pivots: int


def optimal_vertex(
    programme: Programme, beta: Floats, shares: Floats | None, upward: Callable[[], Floats] | None
) -> Vertex:
    """From `beta`, and the dual `shares` if an interior point method gave it.

    `upward` gives the direction that ranks equal optima. Without it, any of them will do.
    """
    simplex = _Simplex(programme, beta, shares)
    beta = simplex.settle()
    if upward is None or not simplex.has_flat_edge:
        return Vertex(beta, None, simplex.pivots)
    # A flat edge may have no length, if ties block it. The optimum is unique only if its two extremes coincide.
    highest, lowest = simplex.settle(upward()), simplex.settle(-upward())
    unique = fitted_size(programme.products, highest - lowest) <= 1e3 * programme.rounding(highest)
    return Vertex(lowest, None if unique else highest, simplex.pivots)


@lru_cache(maxsize=1)
def _draws(count: int) -> Floats:
    """A chance and a hair for each row."""
    return np.random.default_rng(1).uniform(1e-3, 1, (2, count)) * [[1], [_HAIR]]


class _Simplex:
    """The columns of `edges` invert the rows of the `basis`. A place in it that no row has yet taken holds -1.

    Rows of the basis have an infinite residual, so that no step meets them and they count as above the fit. The slope
    is X'W(tau − [r < 0]) plus the pull, and the loss falls along an edge by its product with that.
    """

    def __init__(self, programme: Programme, beta: Floats, shares: Floats | None) -> None:
        self.programme, self.products, count = programme, programme.products, len(programme.y)
        # Copies are writable and contiguous, so that the kernels are compiled for one signature.
        self.y, self.weights, self.beta = programme.y.copy(), programme.weights.copy(), beta.copy()
        self.basis, self.edges = np.full(len(beta), -1), np.diag(1 / np.maximum(self.products.extent, 1e-300))
        # Far in the tail, the loss changes slowly along every edge.
        self.tail = min(1.0, count * programme.tau, count * (1 - programme.tau))
        self.flat = _FLAT * float(self.tail * self.weights.min() + self.weights.sum() / 1e4)
        self.balance = self.products.transposed(self.weights) * (programme.tau - 0.5) + programme.pull
        self.pivots, self.has_flat_edge = 0, False
        chances, self.hairs = _draws(max(count, _FEWEST_DRAWS))[:, :count]
        # A tie goes above the fit with the chance that `shares` gives it.
        self.sides = np.copysign(1.0, (1 - programme.tau if shares is None else shares) - chances)
        self.residuals = np.zeros(count)
        if shares is not None:
            self._take_nearest()

    def _take_nearest(self) -> None:
        """Fill the basis with independent rows that `beta` all but fits, and move `beta` to fit them."""
        from scipy.linalg import qr

        residuals, width, extent = self.programme.residuals(self.beta), len(self.beta), self.products.extent
        near = np.abs(residuals).argsort()[: 3 * width]
        preference = np.where(np.arange(len(near)) < width, 1, np.geomspace(1e-2, 1e-3, len(near)))
        rows = self.products.rows(near)
        turn, triangle, order = qr((rows / extent).T * preference, pivoting=True, check_finite=False)
        chosen = order[: np.count_nonzero(np.abs(triangle.diagonal()) > 1e-7 * abs(triangle[0, 0]))]
        taken = near[chosen]
        self.basis[: len(taken)], self.residuals[taken] = taken, np.inf
        self.edges = _inverse(np.vstack([rows[chosen], turn[:, len(taken) :].T * extent]))
        self.beta += self.edges[:, : len(taken)] @ residuals[taken]

    def settle(self, preferred: Floats | None = None) -> Floats:
        """Pivot to the optimum, and then as far in the `preferred` direction as costs nothing.

        It is the optimum only if residuals and edges that no pivot's rounding has touched call for no further pivot.
        """
        for attempt in range(_MOST_ROUNDS):
            self._pivot(10.0**attempt, preferred)
            self._interpolate()
            if not self._pivot(10.0 ** (attempt + 1)):
                if self.tail * self.weights[self.basis].min() < 100 * self.flat:
                    break  # a coefficient rests on rows whose pull is lost in the rounding of the others'
                return self.beta.copy()
        raise StalledError

    def _interpolate(self) -> None:
        rows, y = self.products.rows(self.basis), self.programme.y[self.basis]
        self.edges = _inverse(rows)
        beta = self.edges.dot(y)
        self.beta = beta + self.edges.dot(y - rows.dot(beta))

    def _pivot(self, slack: float, preferred: Floats | None = None) -> int:
        """From fresh residuals, make and count all the pivots that help. A tie may be out by `slack` roundings."""
        from ratefit.design.kernels import pivot, place_rows

        parts, rounding = self.products.parts, self.programme.rounding(self.beta)
        place_rows(parts, self.y, self.beta, self.hairs, rounding, slack * rounding, self.residuals, self.sides)
        pivots, self.has_flat_edge = pivot(
            parts,
            (self.weights, self.hairs, self.residuals, self.sides),
            (self.beta, self.basis, self.edges),
            self.products.transposed(self.weights * self.sides) / 2 + self.balance,
            self.products.squares,
            np.zeros(len(self.beta)) if preferred is None else preferred,
            (self.flat, rounding, 1e20 * _HAIR, 1000 + 200 * len(self.beta)),
        )
        if pivots < 0:
            raise StalledError
        self.pivots += pivots
        return int(pivots)


def _inverse(rows: Floats) -> Floats:
    from scipy.linalg import lapack

    *_, inverse, failed = lapack.dgesv(rows, np.eye(len(rows)))
    if failed or not np.isfinite(inverse).all():
        raise StalledError
    return np.ascontiguousarray(inverse)
