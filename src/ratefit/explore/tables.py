"""One-way tables of experience, and cross-tabulations."""

from typing import Any

import numpy as np
import polars as pl

from ratefit.arrays import Floats
from ratefit.data.frames import Data, as_table
from ratefit.data.table import Table
from ratefit.errors import RatefitError, check_choice
from ratefit.explore.samples import as_weights, finite_floats, refuse_rows
from ratefit.explore.totals import totals_by
from ratefit.explore.variables import (
    Names,
    aggregate,
    as_names,
    check_headings,
    group_key,
    level_labels,
    levels_of,
    repeats_of,
    variable,
)
from ratefit.formula.columns import rows_where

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
        data: A table, or the path of a file.
        by: A factor, or a list of them. For a number, write `band(age, c(25, 40))`.
        exposure: A column of exposure. Without it, each row is one unit.
        claims: A column of claim counts.
        amount: A column of claim amounts.
        where: A condition that the rows must meet, such as "claims > 0".
    """
    table, groups = rows_where(as_table(data), where), as_names("by", by)
    if not groups:
        raise RatefitError("by is empty. Name the factor whose levels are to be compared.")
    asked = {"exposure": exposure, "claims": claims, "amount": amount}
    sources = {role: variable(table, text) for role, text in asked.items() if text is not None}
    values = [_addable(series) for series in sources.values()]
    keys, (n, *sums) = totals_by([group_key(table, name) for name in groups], values)
    totals = dict(zip(sources, sums))
    for role, series in sources.items():
        if not np.isfinite(totals[role]).all():
            _refuse_gaps(series)
    if exposure is not None and table.height and values[0].min() < 0:  # type: ignore[operator]
        as_weights(sources["exposure"])
    known: dict[str, Any] = {"exposure": n} | totals
    ratios = {name: _ratio(known[a], known[b]) for name, (a, b) in _RATIOS.items() if a in known and b in known}
    results = {"n": n} | totals | ratios
    check_headings([*groups, *results])
    return pl.DataFrame([*keys, *(pl.Series(name, result, nan_to_null=True) for name, result in results.items())])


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
        data: A table, or the path of a file.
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
    table = rows_where(as_table(data), where)
    counts = repeats_of(table, repeats)
    measures = [np.ones(table.height) if counts is None else counts]
    if (measured := mean if sum is None else sum) is not None:
        series = variable(table, measured)
        _refuse_gaps(series)
        measures.append(measures[0] * finite_floats(series))
    down, across, grids = _grids(table, rows, columns, measures)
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
    body = [pl.Series(heading, cell[: len(down)], nan_to_null=True) for heading, cell in zip(headings, cells.T)]
    return pl.DataFrame([down, *body])


def _grids(table: Table, rows: str, columns: str, measures: list[Floats]) -> tuple[pl.Series, pl.Series, Floats]:
    """The levels down and across, and each measure's sums by both, with totals in the last row and column."""
    values = [pl.Series(str(position), measure) for position, measure in enumerate(measures)]
    keys = [group_key(table, rows).alias("down"), group_key(table, columns).alias("across")]
    occupied, sums = aggregate(keys, values, [pl.col(series.name).sum() for series in values])
    cells = pl.DataFrame(occupied)
    down, across = levels_of(cells["down"]), levels_of(cells["across"])
    if len(across) > _MOST_COLUMNS or len(down) * len(across) > _MOST_CELLS:
        raise RatefitError(
            f"{rows!r} has {len(down):,} levels and {columns!r} has {len(across):,}; a table holds at most "
            f"{_MOST_COLUMNS:,} columns and {_MOST_CELLS:,} cells. Group the values with band(), or use one_way."
        )
    for levels in (down, across):
        numbered = levels.to_frame().with_row_index(f"{levels.name} at")
        cells = cells.join(numbered, levels.name, "left", nulls_equal=True, maintain_order="left")
    grids = np.zeros((len(measures), len(down) + 1, len(across) + 1))
    grids[:, cells["down at"].to_numpy(), cells["across at"].to_numpy()] = [total.to_numpy() for total in sums.values()]
    grids[:, :, -1] = grids.sum(axis=2)
    grids[:, -1] = grids.sum(axis=1)
    return down.alias(rows), across, grids


def _addable(series: pl.Series) -> pl.Series:
    """In 64 bits, since polars would add narrow integers until they overflow and single precision until it blurs."""
    if series.has_nulls():
        _refuse_gaps(series)
    if isinstance(series.dtype, pl.Int64 | pl.Float64):
        return series
    if isinstance(series.dtype, pl.Boolean) or series.dtype.is_integer():
        return series.cast(pl.Int64)
    return pl.Series(series.name, finite_floats(series))


def _refuse_gaps(series: pl.Series) -> None:
    name = series.name if series.name.isidentifier() else "x"
    way_out = f'If a gap means none, write "ifelse(is.na({name}), 0, {name})"; else pass where="!is.na({name})".'
    refuse_rows(series.name, np.isnan(finite_floats(series)), "has a gap", way_out)


def _ratio(numerator: Floats, denominator: Floats) -> Floats:
    return numerator / np.where(denominator == 0, np.nan, denominator)
