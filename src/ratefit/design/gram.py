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

    def __add__(self, other: "Gram") -> "Gram":
        return Gram(
            self.wide, self.rest, self.diagonal + other.diagonal, self.cross + other.cross, self.core + other.core
        )

    def squares(self) -> Floats:
        """The whole diagonal."""
        squares = np.empty(len(self.wide) + len(self.rest))
        squares[self.wide], squares[self.rest] = self.diagonal, self.core.diagonal()
        return squares

    def plus_diagonal(self, extra: Floats) -> "Gram":
        core = self.core + np.diag(extra[self.rest])
        return Gram(self.wide, self.rest, self.diagonal + extra[self.wide], self.cross, core)

    def rows(self, columns: Ints) -> Floats:
        """Those rows of the whole matrix."""
        result = np.zeros((len(columns), len(self.wide) + len(self.rest)))
        is_wide = np.isin(columns, self.wide)
        wide, rest = np.flatnonzero(is_wide), np.flatnonzero(~is_wide)
        in_wide, in_rest = np.searchsorted(self.wide, columns[wide]), np.searchsorted(self.rest, columns[rest])
        result[wide, columns[wide]] = self.diagonal[in_wide]
        result[wide[:, None], self.rest] = self.cross[in_wide]
        result[rest[:, None], self.wide] = self.cross[:, in_rest].T
        result[rest[:, None], self.rest] = self.core[in_rest]
        return result

    def dense(self) -> Floats:
        return self.rows(np.arange(len(self.wide) + len(self.rest)))
