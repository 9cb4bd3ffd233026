"""The exact optimum of a quantile regression, by the simplex method with Barrodale and Roberts' long steps.

A vertex fits as many rows exactly as there are coefficients: its basis. A pivot frees one of them and follows that
edge, past any number of other rows, for as long as the loss falls.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ratefit.arrays import Floats, Ints, Mask
from ratefit.solver.interior import Programme
from ratefit.solver.products import fitted_size

# A tie is given a random residual of this order. It breaks the tie, so that pivots cannot cycle, and is far too small
# to show in any real residual.
_HAIR = 1e-150
_FLAT = 1e-9
_MOST_ROUNDS = 5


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
    if upward is None or not simplex.has_flat_edge():
        return Vertex(beta, None, simplex.pivots)
    # A flat edge may have no length, if ties block it. The optimum is unique only if its two extremes coincide.
    highest, lowest = simplex.settle(upward()), simplex.settle(-upward())
    unique = fitted_size(programme.products, highest - lowest) <= 1e3 * programme.rounding(highest)
    return Vertex(lowest, None if unique else highest, simplex.pivots)


@lru_cache(maxsize=1)
def _draws() -> Floats:
    return np.random.default_rng(1).uniform(1e-3, 1, (2, 100_003))


class _Simplex:
    """The columns of `edges` invert the rows of the `basis`. A place in it that no row has yet taken holds -1.

    Rows of the basis have an infinite residual, so that no step meets them and they count as above the fit.
    """

    def __init__(self, programme: Programme, beta: Floats, shares: Floats | None) -> None:
        self.programme, self.products, self.weights = programme, programme.products, programme.weights
        self.balance = self.products.transposed(self.weights) * (1 - programme.tau) - programme.pull
        self.basis, self.halves = np.full(len(beta), -1), np.zeros(len(beta))
        self.edges = np.asfortranarray(np.diag(1 / self.products.extent.clip(1e-300)))
        self.pivots, self.most_pivots = 0, 1000 + 200 * len(beta)
        self.flat = _FLAT * float(self.weights.mean()) * max(1, len(self.weights) / 1e4)
        if shares is not None:
            beta = self._take_nearest(beta)
        self._restart(beta, 1 - programme.tau if shares is None else shares)

    def _take_nearest(self, beta: Floats) -> Floats:
        """Fill the basis with independent rows that `beta` all but fits, and give the coefficients that do fit them."""
        from scipy.linalg import qr

        residuals, width, extent = self.programme.residuals(beta), len(beta), self.products.extent
        near = np.abs(residuals).argsort()[: 3 * width]
        preference = np.where(np.arange(len(near)) < width, 1, np.geomspace(1e-2, 1e-3, len(near)))
        rows = self.products.rows(near)
        turn, triangle, order = qr((rows / extent).T * preference, pivoting=True, check_finite=False)
        chosen = order[: np.count_nonzero(np.abs(triangle.diagonal()) > 1e-7 * abs(triangle[0, 0]))]
        taken = near[chosen]
        self.basis[: len(taken)], self.halves[: len(taken)] = taken, self.weights[taken] / 2
        self.edges = np.asfortranarray(np.linalg.inv(np.vstack([rows[chosen], turn[:, len(taken) :].T * extent])))
        return beta + self.edges[:, : len(taken)] @ residuals[taken]

    def _restart(self, beta: Floats, shares: Floats | float) -> None:
        """Work out the residuals afresh. Each tie goes above the fit with the chance that `shares` gives it."""
        self.residuals = residuals = self.programme.residuals(beta)
        self.rounding = self.programme.rounding(beta)
        residuals[self.basis[self.basis >= 0]] = np.inf
        if len(tied := np.flatnonzero(np.abs(residuals) <= self.rounding)):
            chances = np.broadcast_to(shares, len(residuals))[tied]
            self._break_ties(tied, _draws()[0].take(tied, mode="wrap") <= chances)

    def _break_ties(self, tied: Ints, above: Mask) -> None:
        self.residuals[tied] = np.where(above, _HAIR, -_HAIR) * _draws()[1].take(tied, mode="wrap")

    def settle(self, preferred: Floats | None = None) -> Floats:
        """Pivot to the optimum, and then as far in the `preferred` direction as costs nothing.

        The answer is checked against residuals that no pivot's rounding has touched.
        """
        for attempt in range(_MOST_ROUNDS):
            while self._improve() or (preferred is not None and self._slide(preferred)):
                if self.pivots > self.most_pivots:
                    raise StalledError
            beta = self._interpolate()
            fresh, above = self.programme.residuals(beta), self.residuals > 0
            slack = 10 ** (attempt + 1) * self.programme.rounding(beta)
            if np.where(above, fresh, -fresh).min() >= -slack and self._excesses().max() <= self.flat:
                return beta
            self._restart(beta, above.astype(float))
        raise StalledError

    def _interpolate(self) -> Floats:
        rows, y = self.products.rows(self.basis), self.programme.y[self.basis]
        try:
            self.edges = np.asfortranarray(np.linalg.inv(rows))
        except np.linalg.LinAlgError:
            raise StalledError from None
        beta = self.edges.dot(y)
        return beta + self.edges.dot(y - rows.dot(beta))

    def _excesses(self) -> Floats:
        """How fast the loss falls along each edge, in the better of its two ways, which the sign of `tilts` gives."""
        slope = self.products.transposed(self.weights * (self.residuals > 0)) - self.balance
        self.tilts = slope.dot(self.edges) - self.halves
        return np.abs(self.tilts) - self.halves

    def has_flat_edge(self) -> bool:
        return bool((np.abs(self.tilts) - self.halves).max() >= -self.flat)

    def _improve(self) -> bool:
        """Follow the steepest edge, if any leads down. Empty places in the basis must be filled in any case."""
        excesses = self._excesses()
        steepness = (excesses - self.flat) / np.sqrt(self.products.squares.dot(self.edges * self.edges))
        place = steepness.argmax()
        if steepness[place] <= 0 and self.basis[place := self.basis.argmin()] >= 0:
            return False
        self._pivot(int(place), self.tilts[place] > 0, excesses[place])
        return True

    def _slide(self, preferred: Floats) -> bool:
        """Follow a flat edge that leads the preferred way, if there is one."""
        gains = np.sign(self.tilts) * preferred.dot(self.edges)
        gains[np.abs(self.tilts) - self.halves < -self.flat] = 0
        if gains[place := gains.argmax()] <= 1e-12:
            return False
        self._pivot(int(place), self.tilts[place] > 0, 0.0)
        return True

    def _pivot(self, place: int, upward: bool, excess: float) -> None:
        edge = self.edges[:, place] * (1.0 if upward else -1.0)
        change, before = self.products.times(edge), self.residuals
        change[np.abs(change) < 1e-11] = 0
        met = self._rows_met(change, excess)
        entering, leaving = int(met[-1]), self.basis[place]
        length = before[entering] / change[entering]
        self.residuals = residuals = before - length * change
        residuals[entering] = np.inf
        if leaving >= 0:
            residuals[leaving] = -length if upward else length
        if length > 1e20 * _HAIR and len(tied := (np.abs(residuals) <= self.rounding).nonzero()[0]):
            above = before > 0
            above[met] ^= True
            if leaving >= 0:
                above[leaving] = not upward
            self._break_ties(tied, above[tied])
        self._exchange(place, entering)

    def _rows_met(self, change: Floats, excess: float) -> Ints:
        """The rows that the fit crosses, in order, up to the one at which the loss stops falling."""
        speeds = change / self.residuals
        # NumPy's selection crawls on ties, so a sample sets the speed from which rows are worth sorting.
        some = speeds[:: len(speeds) // 4096 + 7].copy()
        some.sort()
        count = 4 + len(some) // 64
        while True:
            least = some[-count] if count < len(some) else 0
            met = (speeds >= least if least > 0 else speeds > 0).nonzero()[0]
            met = met[speeds[met].argsort()[::-1]]
            last = (np.abs(change[met]) * self.weights[met]).cumsum().searchsorted(excess - self.flat)
            if last < len(met):
                return met[: last + 1]
            if least <= 0:
                raise StalledError
            count *= 6

    def _exchange(self, place: int, entering: int) -> None:
        along = self.products.row(entering).dot(self.edges)
        edge = self.edges[:, place] / along[place]
        self.edges -= (along[:, None] * edge).T
        self.edges[:, place] = edge
        self.basis[place], self.halves[place] = entering, self.weights[entering] / 2
        self.pivots += 1
