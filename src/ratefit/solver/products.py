"""A design's independent columns, for solvers that work on whole vectors of residuals."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ratefit.arrays import Floats, Ints, Mask
from ratefit.caching import cached_property
from ratefit.design.gram import Gram
from ratefit.solver.conditioning import Conditioned, condition, no_null_space
from ratefit.solver.inverse import MOST_INFLATION, Inverse, invert
from ratefit.solver.problem import Problem

Solver = Callable[[Floats], Floats]
# X for the kernels: codes, scales and slots; the cells' columns as a compressed sparse matrix's pointers, columns and
# entries; and the dense columns' places and values.
Parts = tuple[NDArray[np.uint16], Floats, Ints, Ints, Ints, Floats, Ints, Floats]
_NO_SLOTS = (
    np.zeros((0, 0), np.uint16),
    np.zeros((0, 0)),
    np.zeros((0, 4), np.int64),
    np.zeros(1, np.int64),
    np.zeros(0, np.int64),
    np.zeros(0),
)
_MOST_STORED = 1 << 17


@dataclass(frozen=True)
class Passes:
    """Each product is one of the engine's passes. Coefficients are those of the `active` columns alone.

    `squares` are the columns' squared lengths, and `inverse` is that of X'WX, at the prior weights.
    """

    problem: Problem
    active: Mask
    squares: Floats
    inverse: Inverse

    @cached_property
    def extent(self) -> Floats:
        return self.problem.design.layout.extent[self.active]

    def to_working(self, beta: Floats) -> Floats:
        whole = np.zeros((len(self.active), *beta.shape[1:]))
        whole[self.active] = beta
        return whole

    def times(self, beta: Floats) -> Floats:
        return self.problem.design.times(self.to_working(beta))

    def transposed(self, values: Floats) -> Floats:
        return self.problem.transposed(values)[self.active]

    def gram(self, weights: Floats) -> Floats:
        return self.problem.gram(weights).rows(np.flatnonzero(self.active))[:, self.active]

    def solver(self, weights: Floats) -> Solver | None:
        """A function that multiplies by the inverse of X'WX, or None unless that is positive definite."""
        inverse = invert(self.problem.gram(weights), self.active)
        return None if inverse is None else lambda values: inverse.times(self.to_working(values))[self.active]

    def least_squares(self, weighted: Floats) -> Floats:
        """The coefficients for a response, given times the prior weights."""
        return self.inverse.times(self.problem.transposed(weighted))[self.active]

    def unit_variances(self) -> Floats:
        """x'(X'WX)⁻¹x for each row."""
        return self.problem.design.squared_norms(self.inverse.root, self.inverse.diagonal)

    def take(self, rows: Ints) -> "Passes":
        return replace(self, problem=self.problem.take(rows))

    @cached_property
    def parts(self) -> Parts:
        from scipy.sparse import block_diag, csr_array

        design, layout, places = self.problem.design, self.problem.design.layout, self.active.cumsum() - 1
        coded = np.concatenate([layout.dense[:0], *(slot.columns for slot in layout.slots)])
        table = block_diag([csr_array((0, 0)), *(csr_array(slot.table) for slot in layout.slots)], "csr", float)
        table, kept = table[:, self.active[coded]], self.active[layout.dense]
        sparse = (table.indptr.astype(np.int64), places[coded[self.active[coded]]][table.indices], table.data)
        dense = design.dense if kept.all() else design.dense[kept]
        return design.codes, design.scales, layout.slot_array, *sparse, places[layout.dense[kept]], dense

    def rows(self, rows: Ints) -> Floats:
        """A few rows, written out."""
        return self.take(rows).times(np.eye(len(self.squares)))


@dataclass(frozen=True)
class Stored:
    """The same products for a small design that is stored whole, where a pass's overhead would outweigh its work.

    The `columns` are X · `root`, which are orthonormal at the prior weights.
    """

    columns: Floats
    root: Floats

    @cached_property
    def extent(self) -> Floats:
        return np.abs(self.columns).max(axis=1, initial=0)

    @cached_property
    def squares(self) -> Floats:
        return np.ones(len(self.columns))

    def to_working(self, beta: Floats) -> Floats:
        return self.root @ beta

    def times(self, beta: Floats) -> Floats:
        return beta.dot(self.columns)

    def transposed(self, values: Floats) -> Floats:
        return self.columns.dot(values)

    least_squares = transposed

    def gram(self, weights: Floats) -> Floats:
        return (self.columns * weights).dot(self.columns.T)

    def solver(self, weights: Floats) -> Solver | None:
        from scipy.linalg import lapack

        upper, failed = lapack.dpotrf(self.gram(weights))
        return None if failed else lambda values: lapack.dpotrs(upper, values)[0]

    def unit_variances(self) -> Floats:
        return np.einsum("ji,ji->i", self.columns, self.columns)

    def take(self, rows: Ints) -> "Stored":
        return Stored(self.columns.take(rows, axis=1), self.root)

    @cached_property
    def parts(self) -> Parts:
        return *_NO_SLOTS, np.arange(len(self.columns)), self.columns

    def rows(self, rows: Ints) -> Floats:
        return self.columns[:, rows].T


Products = Passes | Stored


def conditioned_inverse(problem: Problem, active: Mask | None = None) -> tuple[Conditioned[Problem], Inverse]:
    """The independent columns, and the inverse of their X'WX in the working basis."""
    layout, gram = problem.design.layout, problem.gram(problem.weights)
    active = np.ones(layout.width, bool) if active is None else active
    if active.all() and (inverse := _plain_inverse(problem, gram, active)):
        return Conditioned(problem, active, no_null_space(layout.width), gram), inverse
    conditioned = condition(problem, active, gram)
    assert conditioned.gram is not None
    inverse = invert(conditioned.gram, conditioned.active)
    assert inverse is not None
    return conditioned, inverse


def _plain_inverse(problem: Problem, gram: Gram, active: Mask) -> Inverse | None:
    """None unless the columns are so far from dependent, even before centring, that none needs a closer look."""
    layout, inverse = problem.design.layout, invert(gram, active)
    if inverse is None or layout.extent.min(initial=1) < 1e-100:
        return None
    with np.errstate(all="ignore"):
        inflations = inverse.variances() * (gram.squares() + layout.centres**2 * problem.total_weight)
    return inverse if inflations.max(initial=0) < MOST_INFLATION else None


def products_of(problem: Problem, conditioned: Conditioned[Problem], inverse: Inverse) -> Products:
    design, active = conditioned.problem.design, conditioned.active
    if not design.layout.slots and design.dense.size <= _MOST_STORED:
        return Stored(inverse.root[design.layout.dense].T @ design.dense, inverse.root)
    assert conditioned.gram is not None
    return Passes(Problem(design, problem.family, problem.y), active, conditioned.gram.squares()[active], inverse)


def fitted_size(products: Products, beta: Floats) -> float:
    """The largest part that one column has in a fitted value. Rounding in the residuals goes by this."""
    return float((np.abs(beta) * products.extent).max())


def typical_size(y: Floats) -> float:
    """About the median size of the responses that are not zero, so that neither zeros nor outliers sway it."""
    sizes = np.sort(np.abs(y[:: len(y) // 128 | 1]))
    return float(sizes[(sizes.searchsorted(0, "right") + len(sizes) - 1) // 2] or np.abs(y).mean() or 1)
