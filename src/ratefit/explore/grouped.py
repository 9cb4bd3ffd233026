"""The values of a variable put group after group, without the gaps and the rows of no weight."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl

from ratefit.arrays import Floats, Ints, Mask, all_finite
from ratefit.data.table import Table
from ratefit.errors import RatefitError, counted, listed
from ratefit.explore.moments import Runs, Weighted
from ratefit.explore.samples import as_weights, floats, is_whole
from ratefit.explore.totals import Totals, coded, have_few_levels, in_order, joined, places_among
from ratefit.explore.variables import aggregate, group_key, level_ranks, repeats_of, variable
from ratefit.formula.distinct import code_type, lookup
from ratefit.formula.sums import sorter, sums_by
from ratefit.partitions.parts import Partitions, Parts

MOST_SUMMARIES = 100_000

Arrange: TypeAlias = Callable[[Floats], Floats]


class Grouped(NamedTuple):
    values: Floats
    runs: Runs
    repeats: Floats | None
    weights: Floats | None


@dataclass(frozen=True)
class Layout:
    """The rows put group after group. `arrange` does that to values, and is None where they form one group."""

    keys: list[pl.Series]
    arrange: Arrange | None
    sizes: Ints
    repeats: Floats | None
    weights: Floats | None

    @classmethod
    def of(cls, table: Table, groups: list[str], repeats: str | None, weights: str | None) -> "Layout":
        per_row = [repeats_of(table, repeats), None if weights is None else as_weights(variable(table, weights))]
        if not groups:
            return cls([], None, np.array([table.height]), *per_row)
        columns = [group_key(table, name) for name in groups]
        keys, arrange, sizes = (
            _by_codes(columns[0]) if len(columns) == 1 and have_few_levels(columns) else _by_members(columns)
        )
        return cls(keys, arrange, sizes, *(None if v is None else arrange(v) for v in per_row))

    def arranged(self, series: pl.Series) -> tuple[Grouped, Ints, Floats]:
        """The values that count; how many of them each group has; and its gaps, with their repeats."""
        values = floats(series)
        if self.arrange is not None:
            values = self.arrange(values)
        sizes, repeats, weights = self.sizes, self.repeats, self.weights
        missing = np.zeros(len(sizes))
        if repeats is weights is None and (is_whole(series) or all_finite(values)):
            return Grouped(values, Runs.of(sizes[sizes > 0]), None, None), sizes, missing
        unused = np.isnan(values)
        if np.count_nonzero(unused):
            gaps = self._count(unused)
            group = np.arange(len(sizes)).repeat(gaps)
            missing += gaps if repeats is None else np.bincount(group, repeats[unused], len(sizes))
        for factor in (repeats, weights):
            if factor is not None:
                unused |= factor == 0
        if np.count_nonzero(unused):
            sizes, used = sizes - self._count(unused), ~unused
            values = values[used]
            repeats, weights = (None if factor is None else factor[used] for factor in (repeats, weights))
        return Grouped(values, Runs.of(sizes[sizes > 0]), repeats, weights), sizes, missing

    def _count(self, rows: Mask) -> Ints:
        """How many of these rows each group has, not counting repeats."""
        return np.diff(np.flatnonzero(rows).searchsorted(self.sizes.cumsum()), prepend=0)


@dataclass(frozen=True)
class Sorted:
    """A partition's variables one after another, with each run in order. `sizes` and `missing` have a row for each."""

    keys: list[pl.Series]
    grouped: Grouped
    sizes: Ints
    missing: Floats

    @classmethod
    def of(cls, layout: Layout, variables: list[pl.Series]) -> "Sorted":
        _check_few(layout.keys, len(layout.sizes), len(variables))
        each, sizes, missing = zip(*map(layout.arranged, variables))
        own, _, *factors = zip(*each)
        repeats, weights = (None if factor[0] is None else np.concatenate(factor) for factor in factors)
        runs = Runs.of(np.concatenate([one.runs.sizes for one in each]))
        grouped = Grouped(np.concatenate(own), runs, repeats, weights)
        _sort_runs(grouped)
        return cls(layout.keys, grouped, np.array(sizes), np.array(missing))

    @staticmethod
    def together(parts: "Partitions[Sorted]") -> tuple[list[pl.Series], Partitions[Grouped], Ints, Floats]:
        """The keys of all groups; the runs, placed among all those that have values; and all sizes and gaps."""

        def both(first: Totals, second: Totals) -> Totals:
            keys, sums = joined(first, second)
            _check_few(keys, len(sums[0]), len(sums) // 2)
            return keys, sums

        keys, sums = in_order(parts.total(lambda part: (part.keys, [*part.sizes, *part.missing]), both))
        sizes, missing = np.array(sums[: len(sums) // 2]), np.array(sums[len(sums) // 2 :])
        numbers, count = (sizes > 0).cumsum().reshape(sizes.shape) - 1, int(np.count_nonzero(sizes))

        def own_places(part: Sorted) -> Ints:
            return (numbers[:, places_among(part.keys, keys)] if keys else numbers)[part.sizes > 0]

        def placed(part: Sorted, places: Ints) -> Grouped:
            return part.grouped._replace(runs=replace(part.grouped.runs, places=places, count=count))

        return keys, parts.paired(parts.map(own_places).kept(), placed), sizes, missing


def counted_rows(parts: Parts[Grouped], has_weights: bool) -> tuple[Parts[Weighted], Floats, Floats]:
    """How many rows each value stands for; and each group's count of rows, and its effective size.

    Weights are scaled to add up to Kish's effective sample size, (Σw)² / Σw².
    """
    repeated = parts.map(lambda part: Weighted(part.values, part.runs, part.repeats))
    n = repeated.total(Weighted.total)
    if not has_weights:
        return repeated, n, n

    def largest(part: Grouped) -> Floats:
        assert part.weights is not None
        return part.runs.placed(np.maximum.reduceat(part.weights, part.runs.starts))

    def scaled(part: Grouped) -> tuple[Weighted, Floats]:
        assert part.weights is not None
        weights = part.weights / part.runs.spread(most)
        return Weighted(part.values, part.runs, weights if part.repeats is None else weights * part.repeats), weights

    def sums(part: tuple[Weighted, Floats]) -> tuple[Floats, Floats]:
        return part[0].total(), part[0].runs.sum(part[1] * part[0].weights)  # type: ignore[operator]

    most = parts.total(largest, lambda first, second: np.maximum(first, second))
    masses = parts.map(scaled)
    total, squares = masses.total(sums)
    rows = masses.map(lambda part: part[0]._replace(weights=part[0].runs.spread(total / squares) * part[0].weights))  # type: ignore[operator]
    return rows, n, total**2 / squares


def _by_members(columns: list[pl.Series]) -> tuple[list[pl.Series], Arrange, Ints]:
    numbers = pl.Series("row", np.arange(len(columns[0]), dtype=np.uint32))
    keys, members = aggregate(columns, [numbers], [pl.col("row")])
    order = members["row"].explode().drop_nulls().to_numpy().astype(np.intp)
    return keys, lambda values: values.take(order), members["row"].list.len().to_numpy().astype(np.intp)


def _by_codes(key: pl.Series) -> tuple[list[pl.Series], Arrange, Ints]:
    codes, levels = coded(key)
    order = level_ranks(levels).argsort()
    ranks = lookup(order.argsort().astype(code_type(len(levels))), codes)
    (sizes,) = sums_by(ranks, len(levels), [None])
    return [levels[order[sizes > 0]]], sorter(ranks, len(levels)), sizes[sizes > 0]


def _sort_runs(grouped: Grouped) -> None:
    """In place."""
    values, runs, *factors = grouped
    others = [factor for factor in factors if factor is not None]
    for run in map(slice, runs.starts.tolist(), (runs.starts + runs.sizes).tolist()):
        if not others:
            values[run].sort()
            continue
        order = values[run].argsort()
        for array in (values, *others):
            array[run] = array[run][order]


def _check_few(keys: list[pl.Series], groups: int, variables: int) -> None:
    if groups * variables > MOST_SUMMARIES:
        raise RatefitError(
            f"On data in partitions describe() gives at most {MOST_SUMMARIES:,} rows, and here are "
            f"{counted(variables, 'variable')} in {groups:,} groups or more of {listed(repr(k.name) for k in keys)}. "
            "Name fewer columns, or group the values with band()."
        )
