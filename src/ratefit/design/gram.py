"""X'WX, stored so that a factor of thousands of levels stays cheap."""

from dataclasses import dataclass

import numpy as np

from ratefit.arrays import Floats, Ints


@dataclass(frozen=True)
class Gram:
    """The `wide` columns are one factor's dummies, so their block is a `diagonal`.

    `cross` is wide by rest, and `core` is rest by rest.
    """

    wide: Ints
    rest: Ints
    diagonal: Floats
    cross: Floats
    core: Floats

    def squares(self) -> Floats:
        """The whole diagonal."""
        squares = np.empty(len(self.wide) + len(self.rest))
        squares[self.wide], squares[self.rest] = self.diagonal, self.core.diagonal()
        return squares

    def plus_diagonal(self, extra: Floats) -> "Gram":
        core = self.core + np.diag(extra[self.rest])
        return Gram(self.wide, self.rest, self.diagonal + extra[self.wide], self.cross, core)

    def dense(self) -> Floats:
        matrix = np.diag(self.squares())
        matrix[np.ix_(self.rest, self.rest)] = self.core
        matrix[np.ix_(self.wide, self.rest)] = self.cross
        matrix[np.ix_(self.rest, self.wide)] = self.cross.T
        return matrix
