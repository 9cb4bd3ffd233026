"""How strongly variables go together: correlations for numbers, Cramér's V and the chi-square test for factors."""

from itertools import combinations

import numpy as np
import polars as pl

from ratefit.arrays import Floats
from ratefit.data.frames import Data, as_table
from ratefit.data.table import Table
from ratefit.errors import RatefitError, check_choice, listed, warn
from ratefit.explore.variables import (
    Names,
    as_names,
    check_headings,
    group_key,
    numeric_matrix,
    numeric_names,
    repeats_of,
)
from ratefit.formula.columns import rows_where
from ratefit.formula.scope import Scope
from ratefit.significance import Test, chi_square_test

_MOST_NUMERIC_LEVELS = 200


def correlation(
    data: Data,
    columns: Names | None = None,
    *,
    method: str = "pearson",
    repeats: str | None = None,
    where: str | None = None,
) -> pl.DataFrame:
    """The matrix of "pearson" or "spearman" correlations, or of "cramers_v" between factors.

    Each pair uses the rows in which both are known. By default the columns are the numeric ones, or for Cramér's V
    the others.
    """
    check_choice("method", method, ("pearson", "spearman", "cramers_v"))
    whole, names = as_table(data), as_names("columns", columns)
    if columns is None:
        numeric = numeric_names(data, whole)
        names = [name for name in whole.names if (name in numeric) != (method == "cramers_v") and name != repeats]
    if len(names) < 2:
        raise RatefitError(f"A correlation needs two columns or more, and has {listed(names) or 'none'}. Name them.")
    check_headings(["variable", *names])
    table = rows_where(whole, where)
    counts = repeats_of(table, repeats)
    if method == "cramers_v":
        matrix = _cramers_v([_factor(table, name) for name in names], counts)
    else:
        matrix = _pairwise(numeric_matrix(Scope(table), names), counts, ranked=method == "spearman")
    undefined = [f"{names[i]} with {names[j]}" for i, j in zip(*np.nonzero(np.triu(np.isnan(matrix), 1)))]
    if undefined:
        warn(f"There is no correlation of {listed(undefined)}: one of the two does not vary where both are known.")
    return variable_table(names, names, matrix)


def independence_test(
    data: Data, rows: str, columns: str, *, repeats: str | None = None, where: str | None = None
) -> Test:
    """Pearson's chi-square test that two factors are independent, with no continuity correction."""
    table = rows_where(as_table(data), where)
    statistic, n, down, across = _chi_square(_factor(table, rows), _factor(table, columns), repeats_of(table, repeats))
    if min(len(down), len(across)) < 2:
        raise RatefitError(f"{rows!r} and {columns!r} each need two levels or more in the rows where both are known.")
    if (fewest := down.min() * across.min() / n) < 5:
        warn(f"A cell expects only {fewest:.2g} rows, so the p-value is rough. Merge the rare levels.")
    return chi_square_test("Pearson's test of independence", statistic, (len(down) - 1) * (len(across) - 1))


def variable_table(names: list[str], headings: list[str], matrix: Floats) -> pl.DataFrame:
    """A matrix with a row for each variable."""
    body = [pl.Series(heading, values, nan_to_null=True) for heading, values in zip(headings, matrix.T)]
    return pl.DataFrame([pl.Series("variable", names), *body])


def _pairwise(variables: Floats, counts: Floats | None, *, ranked: bool) -> Floats:
    if counts is not None:
        variables, counts = variables[:, counts > 0], counts[counts > 0]
    known = ~np.isnan(variables)
    whole = np.array([rows.all() for rows in known])
    matrix = np.empty((len(variables), len(variables)))
    matrix[np.ix_(whole, whole)] = _correlate(variables[whole], counts, ranked=ranked)
    for i, j in combinations(range(len(variables)), 2):
        if not (whole[i] and whole[j]):
            rows = known[i] & known[j]
            pair = np.array([variables[i, rows], variables[j, rows]])
            matrix[i, j] = matrix[j, i] = _correlate(pair, None if counts is None else counts[rows], ranked=ranked)[
                0, 1
            ]
    np.fill_diagonal(matrix, 1)
    return matrix


def _correlate(variables: Floats, counts: Floats | None, *, ranked: bool) -> Floats:
    """It overwrites `variables`."""
    if not variables.size:
        return np.full((len(variables), len(variables)), np.nan)
    for values in variables:
        if ranked:
            values[:] = _ranks(values, counts)
        values -= values[0]  # a constant becomes exactly zero, and a large offset costs no digits
        values -= np.average(values, weights=counts)
    if counts is not None:
        variables *= np.sqrt(counts)
    products = variables @ variables.T
    lengths = np.sqrt(np.where(products.diagonal() > 0, products.diagonal(), np.nan))
    return (products / np.outer(lengths, lengths)).clip(-1, 1)


def _ranks(values: Floats, counts: Floats | None) -> Floats:
    """Ties share their average rank, less a half."""
    which = np.unique(values, return_inverse=True)[1]
    sizes = np.bincount(which, counts)
    return (sizes.cumsum() - sizes / 2)[which]


def _factor(table: Table, text: str) -> pl.Series:
    key = group_key(table, text)
    if key.dtype.is_numeric() and (distinct := key.n_unique()) > _MOST_NUMERIC_LEVELS:
        raise RatefitError(
            f"{text!r} is a number with {distinct:,} values, and a factor is needed. Group it with band(), or wrap it "
            "in factor() if the numbers are codes."
        )
    return key


def _cramers_v(factors: list[pl.Series], counts: Floats | None) -> Floats:
    matrix = np.eye(len(factors))
    for i, j in combinations(range(len(factors)), 2):
        statistic, n, down, across = _chi_square(factors[i], factors[j], counts)
        freedom = min(len(down), len(across)) - 1
        matrix[i, j] = matrix[j, i] = min(np.sqrt(statistic / (n * freedom)), 1) if freedom > 0 else np.nan
    return matrix


def _chi_square(first: pl.Series, second: pl.Series, counts: Floats | None) -> tuple[float, float, Floats, Floats]:
    """The statistic, the count of rows and both margins, from the occupied cells alone."""
    frame = pl.DataFrame({"a": first, "b": second} | ({} if counts is None else {"n": pl.Series(counts)}))
    size = pl.len().cast(pl.Float64) if counts is None else pl.col("n").sum()
    # Sorted, so that the sums below are always taken in one order.
    cells = frame.group_by("a", "b").agg(n=size).drop_nulls().filter(pl.col("n") > 0).sort("a", "b")
    if cells.is_empty():
        return np.nan, 0, np.empty(0), np.empty(0)
    observed = cells["n"].to_numpy()
    a, b = (cells[key].to_physical().rank("dense").to_numpy() - 1 for key in "ab")
    n, down, across = observed.sum(), np.bincount(a, observed), np.bincount(b, observed)
    products = down[a] * across[b]
    empty = down @ (n - np.bincount(a, across[b])) / n  # an empty cell adds its expected count
    return float(((observed * n - products) ** 2 / (products * n)).sum() + empty), n, down, across  # type: ignore[return-value]
