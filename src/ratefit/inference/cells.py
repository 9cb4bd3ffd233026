"""Adding up rows that a model cannot tell apart, so that refits are quick and no answer changes.

Rows with the same predictors give the same coefficients as one row of their mean response and total weight, and a
deviance that differs by a constant.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from ratefit.arrays import Floats, Ints
from ratefit.design.build import build_design
from ratefit.families.family import Family
from ratefit.families.links import LINKS
from ratefit.families.means import Means
from ratefit.formula.coding import Coding
from ratefit.formula.distinct import distinct
from ratefit.formula.syntax import Node
from ratefit.formula.values import Column, Curve, Factor
from ratefit.model.sample import AnySample, Sample
from ratefit.partitions.parts import Partitions
from ratefit.solver.partitioned import PartitionedProblem
from ratefit.solver.problem import AnyProblem, Problem

_FROM_ROWS = 5_000
_MOST_VALUES = 2_000
# Cells must be at most this share of the rows to be worth making.
_WORTHWHILE = 0.4


@dataclass(frozen=True)
class Cells:
    """`codes` number each variable's values, and `rows` hold one of the sample's rows from each cell."""

    codes: dict[Node, tuple[Ints, int]]
    rows: Ints | None
    totals: Floats
    weights: Floats

    def merged(self, nodes: Iterable[Node]) -> "Cells | None":
        """The cells of just these variables, if they are much fewer."""
        nodes, count = list(nodes), len(self.totals)
        keys: Ints = np.zeros(count, np.intp)
        size = 1
        for codes, levels in (self.codes[node] for node in nodes):
            if size * levels > 8 * count:
                keys, size = _renumbered(keys, size)
                if size > _WORTHWHILE * count:
                    return None
            keys *= levels
            keys += codes
            size *= levels
        if size > count:
            keys, size = _renumbered(keys, size)
        weights: Floats = np.bincount(keys, self.weights, size).astype(float, copy=False)
        filled = np.flatnonzero(weights)
        if len(filled) > _WORTHWHILE * count:
            return None
        member = np.empty(size, np.intp)
        member[keys] = np.arange(count)
        member = member[filled]
        codes_by_cell = {node: (self.codes[node][0][member], self.codes[node][1]) for node in nodes}
        rows = member if self.rows is None else self.rows[member]
        return Cells(codes_by_cell, rows, np.bincount(keys, self.totals, size)[filled].astype(float), weights[filled])


def _renumbered(keys: Ints, size: int) -> tuple[Ints, int]:
    if size > 8 * len(keys):
        codes, rows = distinct(keys)
        return codes.astype(np.intp), len(rows)
    used = np.zeros(size, bool)
    used[keys] = True
    places, numbers = np.flatnonzero(used), np.empty(size, np.int32)
    numbers[places] = np.arange(len(places))
    return numbers[keys].astype(np.intp), len(places)


def _codes(value: Column) -> tuple[Ints, int] | None:
    if isinstance(value, Factor):
        return value.codes, len(value.levels)
    if isinstance(value, Curve):
        return None if value.codes is None or value.grid is None else (value.codes, len(value.grid))
    values = np.ascontiguousarray(value.values)
    if len(np.unique(values[:: len(values) // _MOST_VALUES])) > _MOST_VALUES / 4:
        return None
    codes, rows = distinct(values)
    return codes, len(rows)


class Collapser:
    """Makes cells for any of the sample's variables, from finer cells where it has them."""

    def __init__(self, sample: Sample, family: Family) -> None:
        self.sample, self.family = sample, family
        self.sources: list[Cells] = []
        self._rows = _without_offset(sample, family) if sample.size >= _FROM_ROWS else None
        codes = {} if self._rows is None else {n: c for n, v in sample.values.items() if (c := _codes(v))}
        if self._rows is None or not codes:
            return
        y, weights = self._rows
        self.sources.append(Cells(codes, None, y * weights, weights))
        self._centre = float(self.sources[0].totals.sum() / weights.sum())
        self._row_deviance: float | None = None
        # Most models then start from these, unless the variables' combinations are too many to repeat.
        if math.prod(levels for _, levels in codes.values()) < 1e4 * sample.size and (
            finest := self.sources[0].merged(codes)
        ):
            self.sources.insert(0, finest)

    def problem(self, coding: Coding) -> tuple[Problem, float] | None:
        """A problem on cells, and what its deviance falls short of that on the rows; None if it would not pay."""
        nodes = coding.terms.variables
        if not self.sources or not all(node in self.sources[0].codes for node in nodes):
            return None
        cells = self.sources[0].merged(nodes) or self.sources[0]
        if cells.rows is None:
            return None
        values = {node: self.sample.values[node].take(cells.rows) for node in nodes}
        y = cells.totals / cells.weights
        y = np.minimum(y, 1) if self.family.is_binomial else y
        problem = Problem(
            build_design(coding, values, len(y), typical=self.sample.typical), self.family, y, cells.weights
        )
        if self._row_deviance is None:
            assert self._rows is not None
            self._row_deviance = self._deviance(*self._rows)
        within = self._row_deviance - self._deviance(y, cells.weights)
        # A difference of two deviances that all but cancel would have too few digits.
        return (problem, within) if within > 1e-4 * self._row_deviance else None

    def _deviance(self, y: Floats, weights: Floats) -> float:
        """At one common mean, at which the two deviances differ by their constant as they do at any other."""
        eta = np.full(len(y), self._centre)
        family = replace(self.family, link=LINKS["identity"])
        return float(2 * np.dot(Means(family, eta).half_deviance(y), weights))


class _PartitionedCollapser:
    """Each partition makes its own cells, or keeps its rows where that would not pay."""

    def __init__(self, sample: AnySample, family: Family) -> None:
        self.sample, self.family = sample, family
        self._too_fine: list[set[Node]] = []

    def problem(self, coding: Coding) -> tuple[AnyProblem, float] | None:
        family, nodes = self.family, set(coding.terms.variables)
        if any(tried <= nodes for tried in self._too_fine):
            return None

        def collapsed(part: Sample) -> tuple[Problem, float]:
            own = replace(part, values={node: part.values[node] for node in nodes})
            return Collapser(own, family).problem(coding) or (part.problem(family), 0.0)

        parts = self.sample.with_coding(coding).parts.map(collapsed).kept()
        assert isinstance(parts, Partitions)
        problem = PartitionedProblem(parts.map(lambda part: part[0]))
        if problem.size > _WORTHWHILE * self.sample.size:
            self._too_fine.append(nodes)
        return problem, parts.total(lambda part: part[1])


AnyCollapser: TypeAlias = Collapser | _PartitionedCollapser


def collapser(sample: AnySample, family: Family) -> AnyCollapser:
    return Collapser(sample, family) if isinstance(sample, Sample) else _PartitionedCollapser(sample, family)


def _without_offset(sample: Sample, family: Family) -> tuple[Floats, Floats] | None:
    """A response and weights that give the same deviance with no offset, where there are such."""
    y, weights, offset = sample.response.y, sample.response.total_weights, sample.response.offset
    weights = np.ones(len(y)) if weights is None else weights
    if offset is None:
        return y, weights
    if family.is_least_squares:
        return y - offset, weights
    if family.link.name != "log" or family.quadratic or np.abs(offset).max() > 100:
        return None
    exposure = np.exp(offset)
    return y / exposure, weights * exposure ** (2 - family.power)
