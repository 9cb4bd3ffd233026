"""Inverting X'WX, with the widest factor eliminated first."""

from dataclasses import dataclass

import numpy as np

from ratefit.arrays import Floats, Ints, Mask
from ratefit.design.gram import Gram
from ratefit.design.layout import Layout

# A column is trusted while its variance inflation is below this, which leaves ten digits.
MOST_INFLATION = 1e6
_BLOCK = 128


@dataclass(frozen=True)
class Inverse:
    """The matrix diag(diagonal) + root · root'. Only one factor's dummies have entries in `diagonal`.

    The rows of columns that are left out of the fit are zero.
    """

    diagonal: Floats
    root: Floats

    def times(self, values: Floats) -> Floats:
        """Its product with a vector or a matrix."""
        return (self.diagonal * values.T).T + self.root @ (self.root.T @ values)

    def variances(self) -> Floats:
        return self.diagonal + np.einsum("ij,ij->i", self.root, self.root)

    def dense(self) -> Floats:
        matrix = self.root @ self.root.T
        matrix[np.diag_indices_from(matrix)] += self.diagonal
        return matrix

    def to_model(self, layout: Layout) -> "Inverse":
        return Inverse(self.diagonal, layout.to_model(self.root))

    def to_working(self, layout: Layout) -> "Inverse":
        return Inverse(self.diagonal, layout.to_working(self.root))


@dataclass(frozen=True)
class Screening:
    """The inverse for the trusted columns. For each of the `suspects`, X · vector is what earlier ones leave of it."""

    inverse: Inverse
    suspects: Ints
    vectors: Floats


class _Reduced:
    """The Schur complement of the active wide columns, with the other active columns scaled to unit length."""

    def __init__(self, gram: Gram, active: Mask) -> None:
        self.gram, self.width = gram, len(active)
        chosen = np.flatnonzero(active[gram.rest])
        self.columns = gram.rest[chosen]
        core = gram.core if len(chosen) == len(gram.rest) else gram.core[np.ix_(chosen, chosen)]
        self.scale = 1 / np.sqrt(core.diagonal())
        self.diagonal = np.zeros(self.width)
        if len(gram.wide):
            self.diagonal[gram.wide] = np.where(active[gram.wide], 1 / gram.diagonal, 0)
            cross = gram.cross[:, chosen]
            self.slopes = cross * self.diagonal[gram.wide, None]
            core = core - cross.T @ self.slopes
        self.matrix = core * self.scale * self.scale[:, None]

    def expand(self, vectors: Floats) -> Floats:
        """Vectors over all columns, such that X · vector is orthogonal to the wide ones."""
        result = np.zeros((self.width, vectors.shape[1]))
        result[self.columns] = vectors = vectors * self.scale[:, None]
        if len(self.gram.wide):
            result[self.gram.wide] = -self.slopes @ vectors
        return result

    def inverse_root(self) -> Floats | None:
        from scipy.linalg import lapack

        if not len(self.columns):
            return self.matrix
        upper, failed = lapack.dpotrf(self.matrix.T)
        root = None if failed else lapack.dtrtri(upper, overwrite_c=True)[0]
        return root if root is not None and np.isfinite(root).all() else None


def invert(gram: Gram, active: Mask) -> Inverse | None:
    """None unless the matrix is positive definite on the `active` columns."""
    with np.errstate(all="ignore"):
        if not (gram.squares()[active] > np.finfo(float).tiny).all():
            return None
        reduced = _Reduced(gram, active)
        root = reduced.inverse_root()
    return None if root is None else Inverse(reduced.diagonal, reduced.expand(root))


def screen(gram: Gram, active: Mask, most_inflation: float = MOST_INFLATION) -> Screening:
    """Go through the columns in order, setting aside each that the trusted ones before it all but explain."""
    with np.errstate(all="ignore"):
        reduced = _Reduced(gram, active)
        vectors = reduced.inverse_root()
        trusted = np.ones(len(reduced.columns), bool)
        if vectors is None or not ((vectors * vectors).sum(axis=0) < most_inflation).all():
            vectors, trusted = _gram_schmidt(reduced.matrix, most_inflation)
    inverse = Inverse(reduced.diagonal, reduced.expand(vectors[:, trusted]))
    return Screening(inverse, reduced.columns[~trusted], reduced.expand(vectors[:, ~trusted]) / reduced.scale[~trusted])


def _gram_schmidt(matrix: Floats, most_inflation: float) -> tuple[Floats, Mask]:
    """Orthogonalise the unit vectors in the inner product `matrix`. Trusted ones are then scaled to length 1."""
    vectors, trusted = np.eye(len(matrix)), np.zeros(len(matrix), bool)
    for start in range(0, len(matrix), _BLOCK):
        stop = min(start + _BLOCK, len(matrix))
        earlier = vectors[:start, :start][:, trusted[:start]]
        overlap = earlier.T @ matrix[:start, start:stop]
        vectors[:start, start:stop] = -earlier @ overlap
        block, inner = vectors[:stop, start:stop], matrix[start:stop, start:stop] - overlap.T @ overlap
        for j in range(stop - start):
            if inner[j, j] * most_inflation > block[:, j] @ block[:, j]:
                trusted[start + j] = True
                block[:, j] /= np.sqrt(inner[j, j])
                along = inner[j, j + 1 :] / np.sqrt(inner[j, j])
                block[:, j + 1 :] -= np.outer(block[:, j], along)
                inner[j + 1 :, j + 1 :] -= np.outer(along, along)
    return vectors, trusted
