"""One-way tables of experience, and cross-tabulations."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

from ratefit.arrays import Floats, all_finite
from ratefit.data.columns import as_names
from ratefit.data.frames import Data
from ratefit.data.partitioned import check_unchanged
from ratefit.data.sources import as_source
from ratefit.data.table import Table
from ratefit.errors import RatefitError, check_choice
from ratefit.explore.samples import as_weights, finite_floats, floats, refuse_rows
from ratefit.explore.totals import Totals, ordered_codes, totals_by, totals_over
from ratefit.explore.variables import Names, check_headings, group_key, level_labels, repeats_of, result_table, variable
from ratefit.formula.streamed import chosen_parts

_RATIOS = {
    "frequency": ("claims", "exposure"),
    "severity": ("amount", "claims"),
    "loss_cost": ("amount", "exposure"),
}
_MOST_COLUMNS = 2_000
_MOST_CELLS = 20_000_000


def one_way(
    data: Data,
    by: Names,
    *,
    exposure: str | None = None,
    claims: str | None = None,
    amount: str | None = None,
    where: str | None = None,
) -> pl.DataFrame:
    """For each level: the count of rows `n`, the totals asked for, and the ratios that they allow.

    `frequency` is claims / exposure, `severity` is amount / claims and `loss_cost` is amount / exposure. Rows with a
    gap in `by` form a last level, so that the totals are the portfolio's.

    Args:
        data: A table, the path of a file, or data in partitions.
        by: A factor, or a list of them. For a number, write `band(age, c(25, 40))`.
        exposure: A column of exposure. Without it, each row is one unit.
        claims: A column of claim counts.
        amount: A column of claim amounts.
        where: A condition that the rows must meet, such as "claims > 0".
    """
    source, groups = as_source(data), as_names("by", by)
    if not groups:
        raise RatefitError("by is empty. Name the factor whose levels are to be compared.")
    asked = {"exposure": exposure, "claims": claims, "amount": amount}
    texts = {role: text for role, text in asked.items() if text is not None}
    parts = chosen_parts(source, [*groups, *texts.values()], where)
    keys, (n, *sums) = totals_over(parts, partial(_experience, groups, texts))
    check_unchanged(source)
    totals = dict(zip(texts, sums))
    known: dict[str, Any] = {"exposure": n} | totals
    ratios = {name: _ratio(known[a], known[b]) for name, (a, b) in _RATIOS.items() if a in known and b in known}
    results = {"n": n} | totals | ratios
    check_headings([*groups, *results])
    return pl.DataFrame([*keys, *(pl.Series(name, result, nan_to_null=True) for name, result in results.items())])


def _experience(groups: list[str], texts: dict[str, str], table: Table) -> Totals:
    sources = [variable(table, text) for text in texts.values()]
    keys, sums = totals_by([group_key(table, name) for name in groups], sources)
    for series, total in zip(sources, sums[1:]):
        if not np.isfinite(total).all():
            _refuse_gaps(series)
    if "exposure" in texts and table.height and sources[0].min() < 0:  # type: ignore[operator]
        as_weights(sources[0])
    return keys, sums


def crosstab(
    data: Data,
    rows: str,
    columns: str,
    *,
    sum: str | None = None,
    mean: str | None = None,
    share: str | None = None,
    totals: bool = False,
    repeats: str | None = None,
    where: str | None = None,
) -> pl.DataFrame:
    """Counts of rows by two factors, or the sum or mean of a column. A gap is a level of its own, the last.

    Args:
        data: A table, the path of a file, or data in partitions.
        rows: The factor down the side.
        columns: The factor across the top.
        sum: A column to add up in each cell.
        mean: A column to average in each cell.
        share: Divide by the total of each "row", each "column" or "all".
        totals: Add a last row and column of totals.
        repeats: A column that counts how many identical rows each row stands for.
        where: A condition that the rows must meet, such as "claims > 0".
    """
    if share is not None:
        check_choice("share", share, ("row", "column", "all"))
    if mean is not None and (sum is not None or share is not None):
        raise RatefitError("mean= goes with neither sum= nor share=. Make one table for each.")
    source, measured = as_source(data), mean if sum is None else sum
    parts = chosen_parts(source, [rows, columns, repeats, measured], where)
    keys, (n, *sums) = totals_over(parts, partial(_cells, [rows, columns], repeats, measured))
    check_unchanged(source)
    down, across, grids = _grids(keys, [n, *sums] if repeats is None else sums)
    cells = grids[-1]
    if mean is not None:
        cells = _ratio(cells, grids[0])
    elif share is not None:
        cells = _ratio(cells, {"row": cells[:, -1:], "column": cells[-1:], "all": cells[-1:, -1:]}[share])
    elif sum is None:
        cells = cells.astype(np.int64)
    headings = ["(missing)" if label is None else label for label in level_labels(across)]
    if totals:
        down, headings = pl.Series(rows, [*level_labels(down), "Total"]), [*headings, "Total"]
    check_headings([rows, *headings])
    return result_table([down], headings, cells[: len(down), : len(headings)].T)


def _cells(factors: list[str], repeats: str | None, measured: str | None, table: Table) -> Totals:
    counts = repeats_of(table, repeats)
    measures = [] if counts is None else [counts]
    if measured is not None:
        series = variable(table, measured)
        if not all_finite(values := floats(series)):
            _refuse_gaps(series)
        measures.append(values if counts is None else counts * values)
    return totals_by([group_key(table, name) for name in factors], measures)


def _grids(keys: list[pl.Series], sums: list[np.ndarray]) -> tuple[pl.Series, pl.Series, Floats]:
    """The levels down and across, and each measure's sums by both, with totals in the last row and column."""
    (row, down), (column, across) = map(ordered_codes, keys)
    if len(across) > _MOST_COLUMNS or len(down) * len(across) > _MOST_CELLS:
        raise RatefitError(
            f"{down.name!r} has {len(down):,} levels and {across.name!r} has {len(across):,}; a table holds at most "
            f"{_MOST_COLUMNS:,} columns and {_MOST_CELLS:,} cells. Group the values with band(), or use one_way."
        )
    grids = np.zeros((len(sums), len(down) + 1, len(across) + 1))
    grids[:, row, column] = sums
    grids[:, :, -1] = grids.sum(axis=2)
    grids[:, -1] = grids.sum(axis=1)
    return down, across, grids


def _refuse_gaps(series: pl.Series) -> None:
    name = series.name if series.name.isidentifier() else "x"
    way_out = f'If a gap means none, write "ifelse(is.na({name}), 0, {name})"; else pass where="!is.na({name})".'
    refuse_rows(series.name, np.isnan(finite_floats(series)), "has a gap", way_out)


def _ratio(numerator: Floats, denominator: Floats) -> Floats:
    return numerator / np.where(denominator == 0, np.nan, denominator)
