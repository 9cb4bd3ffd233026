"""Principal components: uncorrelated combinations of correlated variables."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import polars as pl

from ratefit.arrays import Floats
from ratefit.data.columns import as_names
from ratefit.data.frames import Data, as_table
from ratefit.errors import RatefitError, counted, listed, warn
from ratefit.explore.association import variable_table
from ratefit.explore.correlations import comoments
from ratefit.explore.variables import Names, numeric_columns, squarable_columns
from ratefit.formula.scope import Scope


@dataclass(frozen=True, eq=False)
class Scaling:
    """The variables with the means and scales that they had in the fit, to be applied to any rows."""

    names: list[str]
    learnt: dict[str, Any]
    centre: Floats
    scale: Floats

    def applied(self, variables: list[Floats]) -> Floats:
        """A column for each variable."""
        return (np.array(variables).T - self.centre) / self.scale

    def scores(self, data: Data, weights: Floats, headings: list[str]) -> pl.DataFrame:
        scope = Scope(as_table(data, "scores()"), self.learnt, frozen=True)
        standardised = self.applied(numeric_columns(scope, self.names))
        scores = standardised @ weights
        scores[np.isnan(standardised).any(axis=1)] = np.nan
        return pl.DataFrame([pl.Series(name, values, nan_to_null=True) for name, values in zip(headings, scores.T)])


def standardise(
    data: Data, columns: Names, purpose: str, *, scale: bool = True
) -> tuple[Scaling, list[Floats], Floats]:
    """The scaling, the variables on the complete rows, and their covariances under that scaling."""
    names = as_names("columns", columns)
    if len(names) < 2:
        raise RatefitError(f"Two columns or more are needed, and there is {listed(names) or 'none'}. Name them.")
    scope = Scope(as_table(data, purpose))
    variables, size = squarable_columns(scope, names), scope.table.height
    gaps = reduce(np.logical_or, map(np.isnan, variables))
    if (n := size - int(np.count_nonzero(gaps))) < 2:
        raise RatefitError(f"Only {counted(n)} with no gap in {listed(names)}. Leave out sparse columns.")
    if n < size:
        warn(f"Left out {counted(size - n)} of {size:,} for gaps in {listed(names)}.")
        variables = [values[~gaps] for values in variables]
    _, centres, shifts, _, products = comoments(variables, None)
    centre, sd = (centres + shifts)[:, 0], np.sqrt(np.maximum(products.diagonal(), 0) / (n - 1))
    if constant := [name for name, spread in zip(names, sd) if spread == 0]:
        raise RatefitError(f"There is no variation in {listed(map(repr, constant))}. Leave out what is constant.")
    scaling = Scaling(names, scope.learnt, centre, sd if scale else np.ones(len(names)))
    return scaling, variables, products / (n - 1) / scaling.scale / scaling.scale[:, None]


@dataclass(frozen=True, repr=False, eq=False)
class Components:
    """Principal components, from the largest.

    Attributes:
        sd: Each one's standard deviation.
        nobs: The rows that they were learnt from.
    """

    sd: Floats
    nobs: int
    _scaling: Scaling
    _rotation: Floats

    @property
    def loadings(self) -> pl.DataFrame:
        """`variable`, then PC1, PC2, ...: the weights of the standardised variables in each component."""
        return variable_table(self._scaling.names, self._headings, self._rotation)

    @property
    def importance(self) -> pl.DataFrame:
        """Each component's share of the variance."""
        share = self.sd**2 / (self.sd**2).sum()
        return pl.DataFrame({"component": self._headings, "sd": self.sd, "share": share, "cumulative": share.cumsum()})

    def scores(self, data: Data) -> pl.DataFrame:
        """PC1, PC2, ... for each row of any data with the same columns; null where a row has a gap."""
        return self._scaling.scores(data, self._rotation, self._headings)

    @property
    def _headings(self) -> list[str]:
        return [f"PC{number + 1}" for number in range(len(self.sd))]

    def __repr__(self) -> str:
        return f"Principal components of {counted(self.nobs)}\n{self.importance}\n{self.loadings}"


def pca(data: Data, columns: Names, *, scale: bool = True) -> Components:
    """Principal components of the rows with no gap, as R's `prcomp`.

    The sign of a component is arbitrary; here its first loading that is not zero is positive.

    Args:
        data: A table, or the path of a file.
        columns: Columns, or expressions such as "log(paid)".
        scale: Use the correlations. Otherwise the covariances are used, so that units matter.
    """
    scaling, variables, covariances = standardise(data, columns, "pca()", scale=scale)
    variances, vectors = np.linalg.eigh(covariances)
    n, axes = len(variables[0]), vectors.T[::-1]
    if variances[0] > 1e-4 * variances[-1]:
        sd = np.sqrt(variances[::-1])
    else:  # the covariances have lost half the digits of so small a component, so the rows are decomposed
        _, singular, axes = np.linalg.svd(np.linalg.qr(scaling.applied(variables), mode="r"), full_matrices=False)
        sd = singular / np.sqrt(n - 1)
    leading = axes[np.arange(len(axes)), (np.abs(axes) > 1e-8).argmax(axis=1)]
    return Components(sd, n, scaling, axes.T * np.sign(leading))
