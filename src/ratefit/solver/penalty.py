"""What may be added to the deviance: quadratics that smooth and shrink, and lengths that select.

No penalty touches the intercept, so each is the same in the model's basis and in the working one.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ratefit.arrays import Floats, Ints
from ratefit.caching import cached_property
from ratefit.design.gram import Gram
from ratefit.solver.inverse import Inverse


@dataclass(frozen=True)
class Quadratic:
    """|root · β[columns]|², where a `root` of None is the identity. It has `rank` penalised directions."""

    columns: Ints
    root: Floats | None
    rank: int

    @cached_property
    def matrix(self) -> Floats:
        return np.eye(len(self.columns)) if self.root is None else self.root.T @ self.root

    def times(self, beta: Floats) -> Floats:
        """The slope of half of it, on its own columns."""
        own = beta[self.columns]
        return own if self.root is None else self.root.T @ (self.root @ own)

    def trace(self, inverse: Inverse) -> float:
        """Of the inverse times its matrix."""
        rows = inverse.root[self.columns]
        rows = rows if self.root is None else self.root @ rows
        return float(np.einsum("ij,ij->", rows, rows) + inverse.diagonal[self.columns].sum())


@dataclass(frozen=True)
class Shrinkage:
    """Quadratics with their `strengths`. No two share a column, and only an identity may be on the wide factor."""

    parts: tuple[Quadratic, ...]
    strengths: Floats

    def times(self, beta: Floats) -> Floats:
        result = np.zeros(len(beta))
        for part, strength in zip(self.parts, self.strengths):
            result[part.columns] = strength * part.times(beta)
        return result

    def added_to(self, gram: Gram) -> Gram:
        diagonal = np.zeros(len(gram.wide) + len(gram.rest))
        for part, strength in zip(self.parts, self.strengths):
            if part.root is None:
                diagonal[part.columns] = strength
        result = gram.plus_diagonal(diagonal)
        for part, strength in zip(self.parts, self.strengths):
            if part.root is not None:
                places = np.searchsorted(gram.rest, part.columns)
                result.core[places[:, None], places] += strength * part.matrix
        return result


@dataclass(frozen=True)
class Selection:
    """A penalty that can hold `values` at zero, where β[columns] = transform · values (None is the identity).

    The values fall into groups of these `sizes`. At strength λ a group v adds λ · (2 · weight · |v| + ridge · |v|²)
    to the deviance. A group of one value may be held to a sign.
    """

    columns: Ints
    transform: Floats | None
    sizes: Ints
    weights: Floats
    ridges: Floats
    signs: Floats

    @classmethod
    def singly(
        cls,
        columns: Ints,
        transform: Floats | None = None,
        weights: Floats | float = 0,
        ridges: Floats | float = 0,
        sign: int = 0,
    ) -> "Selection":
        ones = np.ones(len(columns))
        return cls(columns, transform, np.ones(len(columns), np.intp), weights * ones, ridges * ones, sign * ones)

    @classmethod
    def joined(cls, parts: Sequence["Selection"]) -> "Selection":
        from scipy.linalg import block_diag

        parts = parts or [cls.singly(np.zeros(0, np.intp))]
        transform = None
        if any(part.transform is not None for part in parts):
            transform = block_diag(*(np.eye(len(p.columns)) if p.transform is None else p.transform for p in parts))
        columns, *by_group = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("columns", "sizes", "weights", "ridges", "signs")
        )
        return cls(columns, transform, *by_group)

    @cached_property
    def starts(self) -> Ints:
        return np.concatenate([[0], np.cumsum(self.sizes)]).astype(np.int64)

    def coefficients(self, values: Floats) -> Floats:
        return values if self.transform is None else self.transform @ values

    def pulled_back(self, slopes: Floats) -> Floats:
        """Derivatives by the coefficients (along the first axis), as derivatives by the values."""
        return slopes if self.transform is None else self.transform.T @ slopes

    def lengths(self, values: Floats) -> Floats:
        return np.sqrt(np.add.reduceat(values * values, self.starts[:-1])) if len(values) else values

    def cost(self, values: Floats) -> float:
        """At strength 1."""
        lengths = self.lengths(values)
        return float(lengths @ (2 * self.weights + self.ridges * lengths))

    def derivatives(self, values: Floats) -> tuple[Ints, Floats, Floats]:
        """The places in groups that are not zero, and there the slope and the curvature of half the cost."""
        lengths, group = self.lengths(values), np.repeat(np.arange(len(self.sizes)), self.sizes)
        places = np.flatnonzero(lengths[group])
        group = group[places]
        pull, unit = self.weights[group] / lengths[group], values[places] / lengths[group]
        curvature = np.diag(self.ridges[group])
        if len(self.sizes) < len(values):
            curvature += np.diag(pull) - np.outer(pull * unit, unit) * (group[:, None] == group)
        return places, (pull + self.ridges[group]) * values[places], curvature
