"""Splines and polynomials as polynomial pieces, which need only a lookup and Horner's rule."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ratefit.actuarial.pricing.exports.form import Form, lookup, number, steps
from ratefit.arrays import Floats
from ratefit.formula.bases import Basis, Orthogonal, Powers, Smooth, Spline

# Above this degree, powers about one centre cancel too many digits.
_ONE_PIECE_DEGREE = 6
# Up to this many pieces, each is written out, which reads better than looking up its coefficients.
_MOST_BRANCHES = 30


@dataclass(frozen=True)
class Pieces:
    """From edge k - 1 up to edge k, column j is the sum over d of coefficients[k, d, j] · (x - centres[k])^d."""

    edges: Floats
    centres: Floats
    coefficients: Floats

    def combination(self, x: Form, cell: Form, weights: Floats) -> Form:
        """The columns times the row of `weights` that `cell` counts to."""
        count, combined = len(self.centres), np.einsum("kdj,cj->dck", self.coefficients, weights)
        if len(weights) == 1 and 1 < count <= _MOST_BRANCHES:
            branches = (_horner(x - c, map(number, combined[::-1, 0, k])) for k, c in enumerate(self.centres))
            return Form("branches", (x, *branches), keys=tuple(self.edges.tolist()))
        piece = steps(x, self.edges.tolist(), range(count)) if count > 1 else number(0)
        place = piece if len(weights) == 1 else cell * count + piece
        coefficients = (lookup(place, each.ravel().tolist()) if each.any() else number(0) for each in combined[::-1])
        total = _horner(x - lookup(piece, self.centres.tolist()), coefficients)
        return total if total.constant is None else x * 0 + total  # a gap in x is still a gap


def _horner(distance: Form, highest_first: Iterable[Form]) -> Form:
    total = number(0)
    for coefficient in highest_first:
        total = coefficient if total.constant == 0 else total * distance + coefficient
    return total


def pieces(basis: Basis | None) -> Pieces:
    """With no basis, the one column is x."""
    if isinstance(basis, Spline):
        return _spline(basis)
    if isinstance(basis, Orthogonal):
        return _orthogonal(basis)
    if isinstance(basis, Smooth):
        return _smooth(basis)
    assert basis is None or isinstance(basis, Powers)
    width = 1 if basis is None else basis.width
    return Pieces(np.zeros(0), np.zeros(1), np.eye(width + 1, width, -1)[None])


def _spline(basis: Spline) -> Pieces:
    """Taylor's series about the middle of each piece. A natural spline has a straight piece beyond each end."""
    knots = np.unique([*basis.boundary, *basis.knots])

    def series(centres: Floats) -> Floats:
        return np.stack([basis.pieces(centres, nu=d) / math.factorial(d) for d in range(basis.degree + 1)], axis=1)

    centres = (knots[1:] + knots[:-1]) / 2
    if not basis.natural:
        return Pieces(knots[1:-1], centres, series(centres))
    centres = np.concatenate([knots[:1], centres, knots[-1:]])
    coefficients = series(centres)
    coefficients[[0, -1], 2:] = 0
    return Pieces(knots, centres, coefficients)


def _smooth(basis: Smooth) -> Pieces:
    """Each cubic through four of its points, and a straight piece beyond each end through two."""
    knots = np.array([basis.boundary[0], *basis.knots, basis.boundary[1]])
    step = knots[1] - knots[0]
    starts, coefficients = np.append(knots[0] - step, knots), np.zeros((len(knots) + 1, 4, basis.width))
    for k, start in enumerate(starts):
        order = 4 if 0 < k < len(knots) else 2
        points = start + step * np.linspace(0, 1, order)
        scaled = np.linalg.solve(np.vander((points - start) / step, increasing=True), basis(points))
        coefficients[k, :order] = scaled / step ** np.arange(order)[:, None]
    return Pieces(knots, starts, coefficients)


def _orthogonal(basis: Orthogonal) -> Pieces:
    """The basis's own recurrence, run on series about each centre. The centres are the roots of the last column."""
    recurrence = np.diag(basis.centres) + np.diag(basis.norms[1:-1], -1)
    centres = np.linalg.eigvalsh(recurrence) if basis.width > _ONE_PIECE_DEGREE else np.array(basis.centres[:1])
    series = np.zeros((basis.width + 2, len(centres), basis.width + 1))
    series[1, :, 0] = 1 / basis.norms[0]
    for k, middle in enumerate(basis.centres):
        times_x = np.roll(series[k + 1], 1, axis=1) + (centres - middle)[:, None] * series[k + 1]
        series[k + 2] = (times_x - basis.norms[k] * series[k]) / basis.norms[k + 1]
    return Pieces((centres[1:] + centres[:-1]) / 2, centres, series[2:].transpose(1, 2, 0))
