"""Polynomial and spline bases, as R defines them. Each is plain data that maps x to columns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from ratefit.arrays import Floats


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
    def _pieces(self) -> Any:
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
            return self._pieces(x)
        edge = np.clip(x, *self.boundary)
        columns = self._pieces(edge)
        beyond = np.flatnonzero(edge != x)
        columns[beyond] += (x - edge)[beyond, None] * self._pieces(edge[beyond], nu=1)
        return columns


Basis: TypeAlias = Powers | Orthogonal | Spline
