"""Summary statistics of numeric columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from ratefit.arrays import Floats, Ints, Mask
from ratefit.data.frames import Data, as_table
from ratefit.data.table import Table
from ratefit.errors import RatefitError
from ratefit.explore.moments import Runs, moments
from ratefit.explore.percentiles import plain_percentiles, weighted_percentiles
from ratefit.explore.samples import as_probabilities, as_weights, floats, values_name
from ratefit.explore.variables import (
    Names,
    aggregate,
    as_names,
    check_headings,
    group_key,
    numeric_names,
    repeats_of,
    result_columns,
    variable,
)
from ratefit.formula.columns import rows_where
from ratefit.threads import thread_map

_PERCENTILES = {"median": 0.5, "min": 0.0, "max": 1.0, "q25": 0.25, "q75": 0.75}
_HEADINGS = ("mean", "median", "sd", "min", "max", "q25", "q75", "skewness", "kurtosis")


@dataclass(frozen=True)
class _Layout:
    """The rows put group after group. `order` is None where they form one group."""

    order: Ints | None
    sizes: Ints
    repeats: Floats | None
    weights: Floats | None

    def count(self, rows: Mask) -> Ints:
        """How many of these rows each group has, not counting repeats."""
        return np.diff(np.flatnonzero(rows).searchsorted(self.sizes.cumsum()), prepend=0)


def describe(
    data: Data,
    columns: Names | None = None,
    *,
    by: Names | None = None,
    repeats: str | None = None,
    weights: str | None = None,
    where: str | None = None,
    percentiles: Sequence[float] = (),
) -> pl.DataFrame:
    """A row of summary statistics for each variable, in each group.

    The columns are those of `by`, then `variable`, `n`, `missing`, `mean`, `median`, `sd`, `min`, `max`, `q25`, `q75`,
    `skewness` (m₃/m₂^1.5) and `kurtosis` (m₄/m₂² − 3). Percentiles are R's type 7.

    Args:
        data: A table, the path of a file, or one list, array or series of numbers.
        columns: Columns, or expressions such as "log(paid)". By default, every numeric or boolean column.
        by: One or more factors to group by. A gap is a last level.
        repeats: A column that counts how many identical rows each row stands for.
        weights: A column, such as exposure, whose values matter only in proportion to each other.
        where: A condition that the rows must meet, such as "claims > 0".
        percentiles: Further ones: `[0.99]` adds a column `q99`.
    """
    if isinstance(data, list | tuple | pl.Series) or (hasattr(type(data), "ndim") and data.ndim == 1):
        data = {values_name(data): data}
    whole = as_table(data)
    groups, names = as_names("by", by), as_names("columns", columns)
    if columns is None:
        names = [name for name in numeric_names(data, whole) if name not in (*groups, repeats, weights)]
    if not names:
        raise RatefitError("There is no numeric column to describe. To count the levels of a factor, use one_way.")
    further = _further(percentiles)
    headings = list(dict.fromkeys([*_HEADINGS, *further]))
    check_headings([*groups, "variable", "n", "missing", *headings])

    table = rows_where(whole, where)
    keys, layout = _lay_out(table, groups, repeats, weights)
    summarise = partial(_summarise, layout=layout, percentiles=_PERCENTILES | further, headings=headings)
    cells = list(thread_map(summarise, [variable(table, name) for name in names], table.height))
    found = np.array(cells).transpose(1, 2, 0).reshape(2 + len(headings), -1)
    return pl.DataFrame(
        [
            *(key.gather(np.arange(len(key)).repeat(len(names))) for key in keys),
            pl.Series("variable", names * len(layout.sizes), pl.String),
            *result_columns(["n", "missing"], found[:2].astype(np.int64)),
            *result_columns(headings, found[2:]),
        ]
    )


def _further(percentiles: Sequence[float]) -> dict[str, float]:
    if isinstance(percentiles, tuple) and not percentiles:
        return {}
    probabilities = as_probabilities(percentiles).ravel()
    if np.isnan(probabilities).any():
        raise RatefitError("percentiles has a gap. Give probabilities, such as 0.95.")
    return {f"q{100 * p:.10g}": p for p in probabilities.tolist()}


def _lay_out(
    table: Table, groups: list[str], repeats: str | None, weights: str | None
) -> tuple[list[pl.Series], _Layout]:
    per_row = [repeats_of(table, repeats), None if weights is None else as_weights(variable(table, weights))]
    if not groups:
        return [], _Layout(None, np.array([table.height]), *per_row)
    numbers = pl.Series("row", np.arange(table.height, dtype=np.uint32))
    keys, members = aggregate([group_key(table, name) for name in groups], [numbers], [pl.col("row")])
    order = members["row"].explode().drop_nulls().to_numpy().astype(np.intp)
    sizes = members["row"].list.len().to_numpy().astype(np.intp)
    return keys, _Layout(order, sizes, *(None if v is None else v[order] for v in per_row))


def _summarise(series: pl.Series, layout: _Layout, percentiles: dict[str, float], headings: list[str]) -> Floats:
    """Rows n, missing and then the headings; a column for each group."""
    values = floats(series)
    if layout.order is not None:
        values = values.take(layout.order)
    sizes, repeats, weights = layout.sizes, layout.repeats, layout.weights
    found = np.full((2 + len(headings), len(sizes)), np.nan)
    found[:2] = 0
    unused = np.isnan(values)
    if unused.any():
        gaps = layout.count(unused)
        group = np.arange(len(sizes)).repeat(gaps)
        found[1] = gaps if repeats is None else np.bincount(group, repeats[unused], len(sizes))
    for factor in (repeats, weights):
        if factor is not None:
            unused |= factor == 0
    if unused.any():
        sizes, used = sizes - layout.count(unused), ~unused
        values = values[used]
        repeats, weights = (None if factor is None else factor[used] for factor in (repeats, weights))
    if len(values):
        filled = sizes > 0
        statistics = _statistics(values, Runs.of(sizes[filled]), repeats, weights, percentiles)
        found[0, filled] = statistics["n"]
        found[2:, filled] = [statistics[heading] for heading in headings]
    return found


def _statistics(
    values: Floats, runs: Runs, repeats: Floats | None, weights: Floats | None, percentiles: dict[str, float]
) -> dict[str, Floats]:
    n = runs.sizes.astype(np.float64) if repeats is None else runs.sum(repeats)
    rows, effective = (repeats, n) if weights is None else _effective_rows(runs, repeats, weights)
    probabilities = np.array(list(percentiles.values()))
    with np.errstate(invalid="ignore"):  # infinite values
        if rows is None:
            points = plain_percentiles(values, runs, probabilities)
        else:
            points = weighted_percentiles(values, runs, probabilities, rows)
    shape = moments(values, runs, rows)
    found = {"n": n, "mean": shape.mean, "sd": shape.sd(effective), "skewness": shape.skewness}
    return found | {"kurtosis": shape.kurtosis} | dict(zip(percentiles, points))


def _effective_rows(runs: Runs, repeats: Floats | None, weights: Floats) -> tuple[Floats, Floats]:
    """Weights scaled to add up to Kish's effective sample size, (Σw)² / Σw², and that size."""
    weights = weights / runs.spread(np.maximum.reduceat(weights, runs.starts))
    mass = weights if repeats is None else weights * repeats
    total, squares = runs.sum(mass), runs.sum(mass * weights)
    return mass * runs.spread(total / squares), total**2 / squares
