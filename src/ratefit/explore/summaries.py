"""Summary statistics of numeric columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ratefit.arrays import Floats, Ints
from ratefit.data.columns import as_names
from ratefit.data.frames import Data
from ratefit.data.partitioned import check_unchanged
from ratefit.data.sources import as_source
from ratefit.data.table import Table
from ratefit.errors import RatefitError
from ratefit.explore.grouped import Grouped, Layout, Sorted, counted_rows
from ratefit.explore.moments import moments_of
from ratefit.explore.percentiles import plain_percentiles, weighted_percentiles
from ratefit.explore.samples import as_probabilities, in_memory, values_name
from ratefit.explore.selection import selected_percentiles
from ratefit.explore.variables import Names, check_headings, numeric_names, result_columns, variable
from ratefit.formula.streamed import chosen_parts
from ratefit.partitions.parts import Partitions, Parts, Whole
from ratefit.threads import thread_map

_PERCENTILES = {"median": 0.5, "min": 0.0, "max": 1.0, "q25": 0.25, "q75": 0.75}
_HEADINGS = ("mean", "median", "sd", "min", "max", "q25", "q75", "skewness", "kurtosis")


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
        data: A table, the path of a file, data in partitions, or one list, array or series of numbers.
        columns: Columns, or expressions such as "log(paid)". By default, every numeric or boolean column.
        by: One or more factors to group by. A gap is a last level.
        repeats: A column that counts how many identical rows each row stands for.
        weights: A column, such as exposure, whose values matter only in proportion to each other.
        where: A condition that the rows must meet, such as "claims > 0".
        percentiles: Further ones: `[0.99]` adds a column `q99`.
    """
    if isinstance(data, list | tuple | pl.Series) or (hasattr(type(data), "ndim") and data.ndim == 1):
        data = _one_column(data)
    source = as_source(data)
    groups, names = as_names("by", by), as_names("columns", columns)
    if columns is None:
        names = [name for name in numeric_names(data, source) if name not in (*groups, repeats, weights)]
    if not names:
        raise RatefitError("There is no numeric column to describe. To count the levels of a factor, use one_way.")
    further = _further(percentiles)
    headings = list(dict.fromkeys([*_HEADINGS, *further]))
    check_headings([*groups, "variable", "n", "missing", *headings])

    parts = chosen_parts(source, [*names, *groups, repeats, weights], where)
    request = _Request(names, groups, repeats, weights, _PERCENTILES | further, headings)
    keys, cells = request.in_memory(parts.value) if isinstance(parts, Whole) else request.in_partitions(parts)
    check_unchanged(source)
    found = cells.transpose(0, 2, 1).reshape(len(cells), -1)
    result = [
        *(key.gather(np.arange(len(key)).repeat(len(names))) for key in keys),
        pl.Series("variable", names * cells.shape[2], pl.String),
        *result_columns(["n", "missing"], found[:2].astype(np.int64)),
        *result_columns(headings, found[2:]),
    ]
    return result[0].to_frame().hstack(result[1:], in_place=True)


def _one_column(values: Any) -> Data:
    name = values_name(values)
    if hasattr(values, "npartitions") and hasattr(values, "to_frame"):  # a Dask Series
        return values.to_frame(name)
    return in_memory(values, name, "describe() of an array").to_frame()


def _further(percentiles: Sequence[float]) -> dict[str, float]:
    if isinstance(percentiles, tuple) and not percentiles:
        return {}
    probabilities = as_probabilities(percentiles).ravel()
    if np.isnan(probabilities).any():
        raise RatefitError("percentiles has a gap. Give probabilities, such as 0.95.")
    return {f"q{100 * p:.10g}": p for p in probabilities.tolist()}


@dataclass(frozen=True)
class _Request:
    """Its results are the groups' keys, and an array by statistic (n, missing, the headings), variable and group."""

    names: list[str]
    groups: list[str]
    repeats: str | None
    weights: str | None
    percentiles: dict[str, float]
    headings: list[str]

    def in_memory(self, table: Table) -> tuple[list[pl.Series], Floats]:
        layout = Layout.of(table, self.groups, self.repeats, self.weights)

        def summarise(series: pl.Series) -> Floats:
            grouped, sizes, missing = layout.arranged(series)
            return self._summary(Whole(grouped), sizes, missing)

        cells = thread_map(summarise, [variable(table, name) for name in self.names], table.height)
        return layout.keys, np.array(list(cells)).transpose(1, 0, 2)

    def in_partitions(self, tables: Partitions[Table]) -> tuple[list[pl.Series], Floats]:
        def arrange(table: Table) -> Sorted:
            layout = Layout.of(table, self.groups, self.repeats, self.weights)
            return Sorted.of(layout, [variable(table, name) for name in self.names])

        keys, parts, sizes, missing = Sorted.together(tables.map(arrange).kept())
        found = self._summary(parts, sizes.ravel(), missing.ravel())
        return keys, found.reshape(len(found), *sizes.shape)

    def _summary(self, parts: Parts[Grouped], sizes: Ints, missing: Floats) -> Floats:
        filled = sizes.nonzero()[0]
        if len(filled) == len(sizes) > 0:
            n, *statistics = self._statistics(parts)
            return np.array([n, missing, *statistics])
        found = np.full((2 + len(self.headings), len(sizes)), np.nan)
        found[0], found[1] = 0, missing
        if len(filled):
            found[0, filled], *statistics = self._statistics(parts)
            found[2:, filled] = statistics
        return found

    def _statistics(self, parts: Parts[Grouped]) -> list[Floats]:
        """n and then the headings, for the groups that have values."""
        weighted, n, effective = counted_rows(parts, self.weights is not None)
        probabilities = np.array(list(self.percentiles.values()))
        if isinstance(weighted, Whole):
            values, runs, rows = weighted.value
            with np.errstate(invalid="ignore"):  # infinite values
                if rows is None:
                    points = plain_percentiles(values, runs, probabilities)
                else:
                    points = weighted_percentiles(values, runs, probabilities, rows)
        else:
            points = selected_percentiles(weighted, probabilities, effective)
        shape = moments_of(weighted, effective)
        found = {"mean": shape.mean, "sd": shape.sd(effective), "skewness": shape.skewness, "kurtosis": shape.kurtosis}
        found.update(zip(self.percentiles, points))
        return [n, *map(found.__getitem__, self.headings)]
