"""Maximum likelihood factor analysis: correlations explained by a few common factors."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ratefit.arrays import Floats
from ratefit.data.frames import Data
from ratefit.errors import RatefitError, check_choice, check_count, counted, listed, warn
from ratefit.explore.association import variable_table
from ratefit.explore.components import Scaling, standardise
from ratefit.explore.variables import Names
from ratefit.significance import Test, chi_square_test
from ratefit.threads import serial_blas

_LEAST_UNIQUENESS = 0.005  # R's bound


@dataclass(frozen=True, repr=False, eq=False)
class Factors:
    """Common factors, from the strongest.

    Attributes:
        uniquenesses: By variable, the share of its variance left unexplained.
        test: A small p-value says that more factors are needed.
        nobs: The rows that they were learnt from.
    """

    uniquenesses: dict[str, float]
    test: Test
    nobs: int
    _scaling: Scaling
    _loadings: Floats
    _correlations: Floats

    @property
    def loadings(self) -> pl.DataFrame:
        """`variable`, then Factor1, Factor2, ...: each variable's correlation with each factor."""
        return variable_table(self._scaling.names, self._headings, self._loadings)

    @property
    def importance(self) -> pl.DataFrame:
        """Each factor's share of the variance."""
        share = (self._loadings**2).mean(axis=0)
        return pl.DataFrame({"factor": self._headings, "share": share, "cumulative": share.cumsum()})

    def scores(self, data: Data, *, method: str = "regression") -> pl.DataFrame:
        """Thomson's "regression" or "bartlett" scores for each row of any data; null where a row has a gap."""
        check_choice("method", method, ("regression", "bartlett"))
        if method == "regression":
            weights = np.linalg.solve(self._correlations, self._loadings)
        else:
            precise = self._loadings.T / np.array(list(self.uniquenesses.values()))
            weights = (np.linalg.pinv(precise @ self._loadings) @ precise).T
        return self._scaling.scores(data, weights.astype(np.float64), self._headings)

    @property
    def _headings(self) -> list[str]:
        return [f"Factor{number + 1}" for number in range(self._loadings.shape[1])]

    def __repr__(self) -> str:
        table = self.loadings.with_columns(uniqueness=pl.Series(list(self.uniquenesses.values())))
        return f"Factor analysis of {counted(self.nobs)}\n{table}\n{self.test}"


def factor_analysis(
    data: Data, columns: Names, *, factors: int, rotation: str = "varimax", starts: int = 1, seed: int | None = None
) -> Factors:
    """Explain correlations by a few common factors, by maximum likelihood, as R's `factanal`.

    The model is LL' + Ψ, with the loadings in L and Ψ diagonal. Rows with a gap are left out.

    Args:
        data: A table, or the path of a file.
        columns: Columns, or expressions such as "log(paid)".
        factors: How many. One needs three columns, two need five and three need six.
        rotation: "varimax" or "none".
        starts: The likelihood can have several peaks. The first start is R's, and any others are random.
        seed: For the random starts.
    """
    check_count("factors", factors)
    check_count("starts", starts)
    check_choice("rotation", rotation, ("varimax", "none"))
    scaling, variables, correlations = standardise(data, columns, "factor_analysis()")
    n, p = len(variables[0]), len(variables)
    df = ((p - factors) ** 2 - p - factors) // 2
    if df < 0 or factors >= p:
        raise RatefitError(f"factors={factors} is too many for {p} columns. Lower it, add columns or use pca.")
    _refuse_dependence(correlations, scaling.names)
    with serial_blas():  # the search would wake BLAS's threads at every small step
        uniquenesses, discrepancy = _fit_uniquenesses(correlations, factors, starts, seed)
    if stuck := [name for name, share in zip(scaling.names, uniquenesses) if share <= _LEAST_UNIQUENESS * 1.0001]:
        warn(f"The factors explain all of {listed(stuck)} (a Heywood case). Try fewer factors, or pca.")
    loadings = _arranged(_loadings(correlations, uniquenesses, factors)[0])
    if rotation == "varimax":
        loadings = _arranged(_varimax(loadings))
    bartlett = n - 1 - (2 * p + 5) / 6 - 2 * factors / 3
    test = chi_square_test("Test that the factors are enough", bartlett * discrepancy, df)
    return Factors(dict(zip(scaling.names, uniquenesses.tolist())), test, n, scaling, loadings, correlations)


def _refuse_dependence(correlations: Floats, names: list[str]) -> None:
    values, vectors = np.linalg.eigh(correlations)
    if values[0] < 1e-12 * values[-1]:
        tied = listed(name for name, weight in zip(names, vectors[:, 0]) if abs(weight) > 1e-6)
        raise RatefitError(f"One of {tied} is an exact combination of the others. Leave one out, or use pca.")


def _loadings(correlations: Floats, uniquenesses: Floats, factors: int) -> tuple[Floats, float]:
    """The best loadings for these uniquenesses, and their discrepancy log|Σ| + tr(RΣ⁻¹) − log|R| − p."""
    root = np.sqrt(uniquenesses)
    values, vectors = np.linalg.eigh(correlations / np.outer(root, root))
    explained = np.maximum(values[-factors:] - 1, 0)
    left = np.append(values[:-factors], values[-factors:] - explained)
    return root[:, None] * vectors[:, -factors:] * np.sqrt(explained), float((left - np.log(left) - 1).sum())


def _fit_uniquenesses(correlations: Floats, factors: int, starts: int, seed: int | None) -> tuple[Floats, float]:
    """The search is in percentages, as R's is, so that its first step is as short and it climbs the same peak."""
    from scipy import optimize

    def discrepancy(percentages: Floats) -> tuple[float, Floats]:
        uniquenesses = percentages / 100
        loadings, value = _loadings(correlations, uniquenesses, factors)
        return value, ((loadings**2).sum(axis=1) + uniquenesses - 1) / uniquenesses**2 / 100

    p = len(correlations)
    usual = (1 - factors / (2 * p)) / np.linalg.inv(correlations).diagonal()
    fits = [
        optimize.minimize(
            discrepancy,
            100 * np.maximum(start, _LEAST_UNIQUENESS),
            jac=True,
            method="L-BFGS-B",
            bounds=[(100 * _LEAST_UNIQUENESS, 100)] * p,
            options={"ftol": 1e-15, "gtol": 1e-11, "maxcor": 5},
        )
        for start in [usual, *np.random.default_rng(seed).random((starts - 1, p))]
    ]
    best = min(fits, key=lambda fit: fit.fun)
    return best.x / 100, best.fun


def _varimax(loadings: Floats) -> Floats:
    """Turn the factors so that each loads heavily on few variables, which count equally (Kaiser's normalisation)."""
    lengths = np.linalg.norm(loadings, axis=1, keepdims=True)
    unit = loadings / np.where(lengths > 0, lengths, 1)
    turn, criterion = np.eye(loadings.shape[1]), 0.0
    for _ in range(1000):
        turned = unit @ turn
        left, singular, right = np.linalg.svd(unit.T @ (turned * (turned**2 - (turned**2).mean(axis=0))))
        turn, previous, criterion = left @ right, criterion, singular.sum()
        if criterion <= previous * (1 + 1e-5):  # R's rule, so that the loadings are R's
            break
    return loadings @ turn


def _arranged(loadings: Floats) -> Floats:
    """The strongest factor first, and each with loadings that add up to a positive number."""
    loadings = loadings[:, np.argsort(-(loadings**2).sum(axis=0), kind="stable")]
    return loadings * np.where(loadings.sum(axis=0) < 0, -1, 1)
