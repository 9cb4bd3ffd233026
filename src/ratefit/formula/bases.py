"""Polynomial and spline bases, as R defines them. Each is plain data that maps x to columns."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ratefit.arrays import Floats, Ints
from ratefit.caching import cached_property


@dataclass(frozen=True)
class Powers:
    """x, x², ..."""

    width: int

    def __call__(self, x: Floats) -> Floats:
        return np.stack([x**power for power in range(1, self.width + 1)], axis=1)


@dataclass(frozen=True)
class Orthogonal:
    """Polynomials by the recurrence q[k+1] = ((x - centres[k]) q[k] - norms[k] q[k-1]) / norms[k+1]."""

    centres: tuple[float, ...]
    norms: tuple[float, ...]

    @classmethod
    def learn(cls, x: Floats, repeats: Floats | None, degree: int) -> "Orthogonal":
        """Those that are orthonormal over the rows."""
        weights = np.ones(len(x)) if repeats is None else repeats
        middle = float(np.average(x, weights=repeats))
        x = x - middle
        centres, norms = [], [float(np.sqrt(weights.sum()))]
        before, now = np.zeros(len(x)), np.full(len(x), 1 / norms[0])
        for _ in range(degree):
            centres.append(float((weights * x * now * now).sum()))
            after = (x - centres[-1]) * now - norms[-1] * before
            norms.append(float(np.sqrt((weights * after * after).sum())))
            before, now = now, after / norms[-1]
        return cls(tuple(middle + centre for centre in centres), tuple(norms))

    @property
    def width(self) -> int:
        return len(self.centres)

    def __call__(self, x: Floats) -> Floats:
        columns = np.zeros((self.width + 2, len(x)))
        columns[1] = 1 / self.norms[0]
        for k, centre in enumerate(self.centres):
            columns[k + 2] = ((x - centre) * columns[k + 1] - self.norms[k] * columns[k]) / self.norms[k + 1]
        return columns[2:].T


@dataclass(frozen=True)
class Spline:
    """B-splines, whose end pieces carry on beyond the boundary; or natural cubics, which go on straight."""

    knots: tuple[float, ...]
    boundary: tuple[float, float]
    degree: int
    intercept: bool
    natural: bool

    @property
    def width(self) -> int:
        return len(self.knots) + self.degree + self.intercept - 2 * self.natural

    @cached_property
    def pieces(self) -> Any:
        from scipy.interpolate import BSpline

        low, high = self.boundary
        order = self.degree + 1
        # A knot on the boundary adds a B-spline that is zero everywhere, and so an aliased column.
        inside = [knot for knot in self.knots if low < knot < high]
        knots = np.array([low] * order + inside + [high] * order)
        columns = np.eye(len(inside) + order, len(self.knots) + order, self.knots.count(low))[:, 1 - self.intercept :]
        if self.natural:
            curvature = BSpline(knots, columns, self.degree)([low, high], nu=2)
            columns = columns @ np.linalg.qr(curvature.T, "complete")[0][:, 2:]
        return BSpline(knots, columns, self.degree)

    def __call__(self, x: Floats) -> Floats:
        if not self.natural:
            return self.pieces(x)
        edge = np.clip(x, *self.boundary)
        columns = self.pieces(edge)
        beyond = np.flatnonzero(edge != x)
        columns[beyond] += (x - edge)[beyond, None] * self.pieces(edge[beyond], nu=1)
        return columns


@dataclass(frozen=True)
class Smooth:
    """Cubic B-splines on even knots, each added to all those after it, less their `centres`; straight beyond the ends.

    So a coefficient is the step between two neighbouring B-splines' own, and a curve whose steps all have the sign
    of `direction` is monotone.
    """

    boundary: tuple[float, float]
    centres: tuple[float, ...]
    direction: int

    @classmethod
    def spanning(cls, low: float, high: float, size: int, direction: int) -> "Smooth":
        """`size` B-splines, placed as mgcv places them, and not yet centred."""
        margin = (high - low) / 1000
        return cls((low - margin, high + margin), (0.0,) * (size - 1), direction)

    def totals(self, x: Floats, repeats: Floats | None) -> Floats:
        """Of each column, which is not written out."""
        pieces, rising = self._rising(x)
        weights = np.ones(len(x)) if repeats is None else repeats
        totals = np.bincount(pieces, weights, self.width - 2) @ self._risen
        for k, values in enumerate(rising):
            totals += np.bincount(pieces + k, values * weights, self.width)
        return totals

    @property
    def width(self) -> int:
        return len(self.centres)

    @property
    def knots(self) -> tuple[float, ...]:
        return tuple(np.linspace(*self.boundary, self.width - 1)[1:-1].tolist())

    @cached_property
    def _risen(self) -> Floats:
        """In each piece, the columns that have reached 1."""
        return np.tri(self.width - 2, self.width, -1) - self.centres

    def _rising(self, x: Floats) -> tuple[Ints, list[Floats]]:
        """Each value's piece, and the three columns that are on their way from 0 to 1 there."""
        low, high = self.boundary
        place = (x - low) * ((self.width - 2) / (high - low))
        pieces = np.clip(np.nan_to_num(place), 0, self.width - 3).astype(np.intp)
        place -= pieces
        u = np.clip(place, 0, 1)
        beyond, v = (place - u) / 2, 1 - u
        first, last = 1 - v * v * (v / 6 - beyond), u * u * (u / 6 + beyond)
        return pieces, [first, place + 1 - first - last, last]

    def __call__(self, x: Floats) -> Floats:
        pieces, rising = self._rising(x)
        columns = self._risen[pieces]
        places = np.arange(len(x)) * self.width + pieces
        for k, values in enumerate(rising):
            columns.ravel()[places + k] += values
        return columns


Basis: TypeAlias = Powers | Orthogonal | Spline | Smooth
