"""What users pass to a plot, as arrays and as ordered samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ratefit.data.frames import Data, as_table
from ratefit.data.table import Table
from ratefit.errors import RatefitError, counted, warn
from ratefit.evaluate.by_factor import banded
from ratefit.evaluate.inputs import as_numbers, refuse_partitions
from ratefit.evaluate.pooling import Pooled, pool
from ratefit.explore.samples import Sample, values_name
from ratefit.explore.variables import repeats_of, variable
from ratefit.formula.columns import rows_where
from ratefit.formula.distinct import code_type
from ratefit.formula.values import Factor, Numbers, from_series
from ratefit.plot.canvas import MOST_PANELS
from ratefit.plot.words import MISSING

MOST_LEVELS = 60


@dataclass(frozen=True)
class Groups:
    """A sample for each level of `by` that has values, or one for all rows. Values rise, and `repeats` are given."""

    name: str
    by: str | None
    levels: list[str]
    samples: list[Sample]

    @property
    def range(self) -> tuple[float, float]:
        return min(each.values[0] for each in self.samples), max(each.values[-1] for each in self.samples)

    def titles(self, alone: str) -> list[str]:
        return [alone] if self.by is None else [f"{self.by}: {v}" if len(v) < 16 else v for v in self.levels]

    def require_positive(self, purpose: str, way_out: str) -> None:
        if rows := sum(each.repeats[each.values <= 0].sum() for each in self.samples if each.repeats is not None):
            raise RatefitError(f"{self.name!r} is zero or negative in {counted(rows)}, and {purpose}. {way_out}")

    def require_loggable(self) -> None:
        self.require_positive("a log scale has no place for those", f'Use where="{self.name} > 0".')


def numbers(table: Table, text: str) -> Numbers:
    value = from_series(variable(table, text))
    if isinstance(value, Factor):
        raise RatefitError(f"{text!r} is a factor, and numbers are needed. To compare its levels, use box(..., by=).")
    return value


def grouping(value: Numbers | Factor, name: str, bands: int, most: int) -> Factor:
    """Levels or bands, with the gaps as a last level."""
    factor = banded(value, name, bands)
    if len(factor.levels) > most:
        factor = factor.without_unused()
    if len(factor.levels) > most:
        raise RatefitError(
            f"{name} has {len(factor.levels):,} levels, and this plot takes {most}. Merge some with group_levels(), or "
            "choose some with where=."
        )
    if (gaps := factor.gaps()) is None:
        return factor
    codes = factor.codes.astype(code_type(len(factor.levels) + 1))
    codes[gaps] = len(factor.levels)
    return Factor(codes, (*factor.levels, MISSING))


def read_groups(
    data: Data,
    column: str | None,
    by: str | None,
    repeats: str | None,
    where: str | None,
    most: int = MOST_PANELS,
    *,
    exact: bool = False,
    function: str = "plot",
) -> Groups:
    """`data` is a table if there is a `column`, and otherwise the values themselves. `exact` is as in `pool`."""
    factor = counts = None
    if column is None:
        refuse_partitions(function, data)
        if hasattr(type(data), "columns") or isinstance(data, dict | str) or (by, repeats, where) != (None,) * 3:
            raise RatefitError('Pass a table and its column, as in (data, "amount", by="area"), or the values alone.')
        name = values_name(data)
        values = as_numbers(data, name)
    else:
        name, table = column, rows_where(as_table(data, f"{function}()"), where)
        values, counts = as_numbers(variable(table, column), column), repeats_of(table, repeats)
        factor = None if by is None else grouping(from_series(variable(table, by)), by, 12, most)
    pools = pool(
        lambda rows: (np.asarray(values[rows], float), [None if counts is None else counts[rows]]),
        len(values),
        factor,
        exact=exact,
    )
    return as_groups(name, pools, by, factor)


def as_groups(name: str, pools: list[Pooled], by: str | None = None, factor: Factor | None = None) -> Groups:
    levels, samples = [], []
    if infinite := sum(each.sums[0, np.isinf(each.keys)].sum() for each in pools):
        raise RatefitError(f"{name!r} is infinite in {counted(infinite)}. Correct those rows or leave them out.")
    for level, each in zip(factor.levels if factor else [""], pools):
        if (kept := ~np.isnan(each.keys) & (each.sums[0] > 0)).any():
            levels.append(level)
            samples.append(Sample(name, each.keys[kept], each.sums[0, kept]))
    if not samples:
        raise RatefitError(f"{name!r} is empty or all gaps, so there is nothing to draw.")
    return Groups(name, by, levels, samples)


def each_group(groups: Groups, work: Any) -> list[Any]:
    """`work` on each sample. A level for which it fails gets None and a warning, so that the others are still drawn."""
    results, faults = [], []
    for level, sample in zip(groups.levels, groups.samples):
        try:
            results.append(work(sample))
        except RatefitError as error:
            results.append(None)
            faults.append((level, error))
    if len(faults) == len(results):
        raise faults[0][1]
    if faults:
        warn(f"There is no fit for {counted(len(faults), 'level')}, such as {faults[0][0]!r}. {faults[0][1]}")
    return results


def check_result(result: object, kind: type, function: str, source: str) -> None:
    if not isinstance(result, kind):
        raise RatefitError(f"{function}() draws the result of {source}, and was given a {type(result).__name__}.")
