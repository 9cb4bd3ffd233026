"""How strongly variables go together: correlations for numbers, Cramér's V and the chi-square test for factors."""

from functools import partial
from itertools import combinations

import numpy as np
import polars as pl

from ratefit.arrays import Floats
from ratefit.data.columns import as_names
from ratefit.data.frames import Data, as_table
from ratefit.data.partitioned import check_unchanged
from ratefit.data.sources import as_source
from ratefit.data.table import Table
from ratefit.errors import RatefitError, check_choice, listed, warn
from ratefit.evaluate.pooling import EXACT_ROWS
from ratefit.explore.correlations import pearson, spearman
from ratefit.explore.ranks import nearly_ranked, ranked
from ratefit.explore.totals import Coded, coded, tallied
from ratefit.explore.variables import (
    Names,
    check_headings,
    group_key,
    level_ranks,
    numeric_columns,
    numeric_names,
    repeats_of,
    result_table,
    squarable_columns,
)
from ratefit.formula.scope import Scope
from ratefit.formula.streamed import chosen_parts, chosen_rows
from ratefit.partitions.parts import Whole
from ratefit.significance import Test, chi_square_test
from ratefit.threads import thread_map

_MOST_NUMERIC_LEVELS = 200
_CHUNK = 1 << 18


def correlation(
    data: Data,
    columns: Names | None = None,
    *,
    method: str = "pearson",
    repeats: str | None = None,
    where: str | None = None,
) -> pl.DataFrame:
    """A matrix of correlations: `variable`, and then a column for each.

    Each pair uses the rows in which both are known. It is null, with a warning, if one does not vary there.

    Args:
        data: A table, or the path of a file. For Pearson's it may be in partitions.
        columns: Columns or expressions. By default the numeric ones, or for Cramér's V the others.
        method: "pearson", "spearman" (of ranks, with ties averaged), or "cramers_v" for factors.
        repeats: A column that counts how many identical rows each row stands for.
        where: A condition that the rows must meet, such as "claims > 0".
    """
    return correlation_table(data, columns, method, repeats, where)[0]


def correlation_table(
    data: Data, columns: Names | None, method: str, repeats: str | None, where: str | None, *, rough: bool = False
) -> tuple[pl.DataFrame, bool]:
    """`correlation`, and whether it may have ranked nearly equal values as ties, as `rough` allows for many rows."""
    check_choice("method", method, ("pearson", "spearman", "cramers_v"))
    whole = as_source(data) if method == "pearson" else as_table(data, f'correlation(method="{method}")')
    names = as_names("columns", columns)
    if columns is None:
        numeric = numeric_names(data, whole)
        names = [name for name in whole.names if (name in numeric) != (method == "cramers_v") and name != repeats]
    if len(names) < 2:
        raise RatefitError(f"A correlation needs two columns or more, and has {listed(names) or 'none'}. Name them.")
    check_headings(["variable", *names])
    parts = chosen_parts(whole, [*names, repeats], where)
    rough = rough and method == "spearman" and parts.total(lambda table: table.height) > EXACT_ROWS
    if method == "pearson":
        matrix = pearson(parts.map(lambda table: (squarable_columns(Scope(table), names), repeats_of(table, repeats))))
        check_unchanged(whole)
    else:
        assert isinstance(parts, Whole)
        table, counts = parts.value, repeats_of(parts.value, repeats)
        if method == "cramers_v":
            matrix = _cramers_v(_factors(table, names), counts)
        else:
            rank = partial(nearly_ranked if rough else ranked, repeats=counts)
            matrix = spearman(list(thread_map(rank, numeric_columns(Scope(table), names), table.height)))
    if (gaps := np.isnan(matrix)).any():
        undefined = [f"{names[i]} with {names[j]}" for i, j in zip(*np.nonzero(np.triu(gaps, 1)))]
        warn(f"There is no correlation of {listed(undefined)}: one of the two does not vary where both are known.")
    return variable_table(names, names, matrix), rough


def independence_test(
    data: Data, rows: str, columns: str, *, repeats: str | None = None, where: str | None = None
) -> Test:
    """Pearson's chi-square test that two factors are independent, with no continuity correction.

    Args:
        data: A table, or the path of a file.
        rows: One factor.
        columns: The other.
        repeats: A column that counts how many identical rows each row stands for.
        where: A condition that the rows must meet, such as "claims > 0".
    """
    table = chosen_rows(as_table(data, "independence_test()"), [rows, columns, repeats], where)
    first, second = _factors(table, [rows, columns])
    statistic, n, down, across = _chi_square(first, second, repeats_of(table, repeats))
    if min(len(down), len(across)) < 2:
        raise RatefitError(f"{rows!r} and {columns!r} each need two levels or more in the rows where both are known.")
    if (fewest := down.min() * across.min() / n) < 5:
        warn(f"A cell expects only {fewest:.2g} rows, so the p-value is rough. Merge the rare levels.")
    return chi_square_test("Pearson's test of independence", statistic, (len(down) - 1) * (len(across) - 1))


def variable_table(names: list[str], headings: list[str], matrix: Floats) -> pl.DataFrame:
    """A matrix with a row for each variable."""
    return result_table([pl.Series("variable", names, pl.String)], headings, matrix.T)


def _factors(table: Table, names: list[str]) -> list[Coded]:
    return list(thread_map(_factor, [group_key(table, name) for name in names], table.height))


def _factor(key: pl.Series) -> Coded:
    codes, levels = coded(key)
    many = key.dtype.is_numeric() and len(levels) > _MOST_NUMERIC_LEVELS
    if many and (distinct := np.count_nonzero(np.bincount(codes))) > _MOST_NUMERIC_LEVELS:
        raise RatefitError(
            f"{key.name!r} is a number with {distinct:,} values, and a factor is needed. Group it with band(), or "
            "wrap it in factor() if the numbers are codes."
        )
    return Coded(codes, levels)


def _cramers_v(factors: list[Coded], counts: Floats | None) -> Floats:
    matrix = np.eye(len(factors))
    for i, j in combinations(range(len(factors)), 2):
        statistic, n, down, across = _chi_square(factors[i], factors[j], counts)
        freedom = min(len(down), len(across)) - 1
        matrix[i, j] = matrix[j, i] = min(np.sqrt(statistic / (n * freedom)), 1) if freedom > 0 else np.nan
    return matrix


def _cells(factors: list[Coded], counts: Floats | None) -> tuple[list[Coded], Floats]:
    """The pairs of levels that occur, and the count of each."""

    def add(start: int) -> tuple[list[Coded], list[np.ndarray]]:
        rows = slice(start, start + _CHUNK)
        return tallied(
            [Coded(codes[rows], levels) for codes, levels in factors], [] if counts is None else [counts[rows]]
        )

    size = len(factors[0].codes)
    (cells, sums), *others = parts = list(thread_map(add, range(0, max(size, 1), _CHUNK), size))
    if others:
        pairs = [Coded(np.concatenate([own[k].codes for own, _ in parts]), factors[k].levels) for k in (0, 1)]
        cells, sums = tallied(pairs, [np.concatenate([own[-1] for _, own in parts])])
    return cells, sums[-1].astype(float)


def _chi_square(first: Coded, second: Coded, counts: Floats | None) -> tuple[float, float, Floats, Floats]:
    """The statistic, the count of rows and both margins, from the occupied cells alone."""
    cells, observed = _cells([first, second], counts)
    left, right = (level_ranks(key.levels)[key.codes] for key in cells)
    occupied = np.flatnonzero(~np.isnan(left) & ~np.isnan(right) & (observed > 0))
    if not len(occupied):
        return np.nan, 0, np.empty(0), np.empty(0)
    # Sorted, so that the sums below are always taken in one order.
    occupied = occupied[np.lexsort([right[occupied], left[occupied]])]
    observed = observed[occupied]
    a, b = (np.unique(ranks[occupied], return_inverse=True)[1] for ranks in (left, right))
    n, down, across = observed.sum(), np.bincount(a, observed), np.bincount(b, observed)
    products = down[a] * across[b]
    empty = down @ (n - np.bincount(a, across[b])) / n  # an empty cell adds its expected count
    return float(((observed * n - products) ** 2 / (products * n)).sum() + empty), n, down, across  # type: ignore[return-value]
