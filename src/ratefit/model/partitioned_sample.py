"""The rows that a model is fitted to, in partitions. The source is read once, and its columns kept in small form."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ratefit.arrays import Floats
from ratefit.caching import cached_property
from ratefit.data.partitioned import PartitionedTable
from ratefit.data.sources import Source
from ratefit.data.table import Table
from ratefit.design.build import typical_rows
from ratefit.errors import cautions_held
from ratefit.families.family import Family
from ratefit.formula.coding import Coding, Variable
from ratefit.formula.columns import subset
from ratefit.formula.partitioned_scope import PartitionedScope, limited_levels, merged_levels
from ratefit.formula.scope import Scope
from ratefit.formula.staging import StagedTable, staged_columns
from ratefit.formula.syntax import Node
from ratefit.formula.terms import Terms
from ratefit.formula.values import Column, Curve, Factor, Numbers, as_factor
from ratefit.formula.variables import learn_variable, with_bases
from ratefit.model.options import Options
from ratefit.model.response import Roles
from ratefit.model.sample import (
    Account,
    AnySample,
    Sample,
    announce_gaps,
    check_chosen,
    check_left,
    chosen_rows,
    columns_read,
    evaluated,
    level_sizes,
    make_sample,
    without_idle,
)
from ratefit.partitions.parts import Partitions, added, starts
from ratefit.solver.partitioned import PartitionedProblem

# The rows that meet where=, and what became of the others.
Chosen = tuple[StagedTable, Account]


def any_sample(
    terms: Terms, source: Source, options: Options, shared: tuple[Node, ...] = (), *, announce: bool = True
) -> AnySample:
    if isinstance(source, Table):
        return make_sample(terms, source, options, shared, announce=announce)
    sample = _partitioned_sample(terms, source, options, shared)
    if announce:
        announce_gaps(sample.account)
    return sample


@dataclass(frozen=True)
class Encoder:
    """From a partition's table to its sample. It goes to the partitions, and so holds no rows."""

    terms: Terms
    options: Options
    shared: tuple[Node, ...]
    where_learnt: dict[str, Any]
    learnt: dict[str, Any] = field(default_factory=dict)
    variables: dict[Node, Variable] = field(default_factory=dict)

    @classmethod
    def of(
        cls, terms: Terms, options: Options, shared: tuple[Node, ...], names: list[str], staged: Partitions[StagedTable]
    ) -> "Encoder":
        """With what where= learns from all the rows. `names` are the source's columns."""
        if options.where is None:
            return cls(terms, options, shared, {})
        scope = PartitionedScope(names, staged)
        chosen_rows(scope, options.where)
        return cls(terms, options, shared, scope.learnt)

    def chosen(self, table: StagedTable) -> Chosen:
        keep, account = chosen_rows(Scope(table, self.where_learnt, frozen=True), self.options.where)
        return table if keep is None else subset(table, keep), account  # type: ignore[return-value]

    def evaluated(self, chosen: Chosen) -> Sample:
        table, account = chosen
        return evaluated(Scope(table, self.learnt, frozen=True), self.terms, self.options, self.shared, account)

    def encoded(self, table: StagedTable) -> Sample:
        with cautions_held():  # they were given when the levels were learnt
            sample = self.evaluated(self.chosen(table))
        values = {node: _on_levels(value, self.variables[node]) for node, value in sample.values.items()}
        return replace(without_idle(replace(sample, values=values)), idle=None)


def _on_levels(value: Column, variable: Variable) -> Column:
    if variable.levels and not isinstance(value, Curve):
        return as_factor(value).recoded(variable.levels)
    # A column of nothing but gaps has no real type, and leaves no rows.
    return Numbers(np.zeros(0)) if isinstance(value, Factor) else value


@dataclass(frozen=True, eq=False)
class PartitionedSample(AnySample):
    """`columns` of the `table` are `staged`, and each use encodes them afresh, with any `changes`."""

    table: PartitionedTable
    columns: tuple[str, ...]
    staged: Partitions[StagedTable]
    encoder: Encoder
    coding: Coding
    account: Account
    shared: tuple[Node, ...]
    part_sizes: tuple[int, ...]
    repeated: int
    typical: dict[Node, float]
    changes: tuple[Callable[[Sample], Sample], ...] = ()

    @property
    def parts(self) -> Partitions[Sample]:
        return self._encoded(self.staged)

    def parts_with(self, names: Iterable[str]) -> Partitions[Sample]:
        columns = list(dict.fromkeys([*self.columns, *names]))
        if len(columns) == len(self.columns):
            return self.parts
        return self._encoded(staged_columns(self.table, columns))

    def _encoded(self, tables: Partitions[StagedTable]) -> Partitions[Sample]:
        coding, typical = self.coding, self.typical
        parts = tables.map(self.encoder.encoded).map(lambda part: replace(part, coding=coding, typical=typical))
        for change in self.changes:
            parts = parts.map(change)
        return parts

    @property
    def source(self) -> PartitionedTable:
        return self.table

    @property
    def sizes(self) -> tuple[int, ...]:
        return self.part_sizes

    @property
    def nobs(self) -> int:
        return self.repeated

    @property
    def encoded(self) -> Collection[Node]:
        return self.encoder.variables

    @cached_property
    def _problem(self) -> PartitionedProblem:
        family = self.encoder.options.make_family()
        return PartitionedProblem(self.parts.map(lambda part: part.problem(family)).kept())

    def problem(self, family: Family) -> PartitionedProblem:
        return self._problem if family == self._problem.family else self._problem.with_family(family)

    def with_coding(self, coding: Coding) -> "PartitionedSample":
        return self if coding is self.coding else replace(self, coding=coding)

    def mapped(self, change: Callable[[Sample], Sample]) -> "PartitionedSample":
        coding = self.coding
        # The change sees the present coding, whatever coding follows.
        changed = replace(
            self, changes=(*self.changes, lambda part: change(part.with_coding(coding)).with_coding(part.coding))
        )
        sizes, repeated = zip(*changed.parts.each(lambda part: (part.size, part.nobs)))
        return replace(changed, part_sizes=sizes, repeated=sum(repeated))

    def narrowed(self, terms: Terms) -> "PartitionedSample":
        return replace(self.with_terms(terms), shared=self._shared_beside(terms))


@dataclass(frozen=True)
class _Found:
    """What some rows show of one variable: a number's range, or a factor's levels that occur."""

    low: float = np.inf
    high: float = -np.inf
    levels: tuple[str, ...] = ()

    @classmethod
    def of(cls, node: Node, value: Column) -> "_Found":
        if isinstance(value, Factor):
            return cls(levels=limited_levels(node.text, value.without_unused().levels, ()))
        return cls(*(value.x if isinstance(value, Curve) else value).range)

    def joined(self, other: "_Found", node: Node) -> "_Found":
        levels = limited_levels(node.text, self.levels, other.levels)
        return _Found(min(self.low, other.low), max(self.high, other.high), levels)

    def example(self, outline: Column) -> Column:
        """A few values from which the same is learnt. The `outline` has no rows, and the order of the levels."""
        if isinstance(outline, Factor):
            used = set(self.levels)
            levels = tuple(level for level in merged_levels(outline.levels, self.levels) if level in used)
            return Factor(np.arange(len(levels)), levels, outline.declared, all_occur=True)
        ends = np.array([self.low, self.high])
        return replace(outline, x=Numbers(ends)) if isinstance(outline, Curve) else replace(outline, values=ends)


@dataclass(frozen=True)
class _Survey:
    account: Account
    sizes: tuple[int, ...]
    nobs: int
    idle_repeats: int
    found: dict[Node, _Found]

    @classmethod
    def of(cls, sample: Sample) -> "_Survey":
        found = {node: _Found.of(node, value) for node, value in sample.values.items()}
        fitted = without_idle(sample)
        return cls(sample.account, (fitted.size,), fitted.nobs, sample.nobs - fitted.nobs, found)

    def __add__(self, other: "_Survey") -> "_Survey":
        found = {node: own.joined(other.found[node], node) for node, own in self.found.items()}
        counts = added((self.nobs, self.idle_repeats), (other.nobs, other.idle_repeats))
        return _Survey(self.account + other.account, self.sizes + other.sizes, *counts, found)  # type: ignore[call-arg]


def _partitioned_sample(
    terms: Terms, table: PartitionedTable, options: Options, shared: tuple[Node, ...]
) -> PartitionedSample:
    names = Scope(table.empty)
    roles = Roles.to_fit(names, terms, options, options.make_family())
    names.names(terms.removed)
    columns = tuple(columns_read(names, terms, options, shared))
    staged = staged_columns(table, columns).kept()

    encoder = Encoder.of(terms, options, shared, table.names, staged)
    chosen = staged.map(encoder.chosen)
    check_chosen(chosen.total(lambda part: part[1]), options.where)
    scope = PartitionedScope(table.names, chosen.map(lambda part: part[0]), roles.repeats)
    outlines = evaluated(scope, terms, options, shared, Account()).values
    encoder = replace(encoder, learnt=scope.learnt)

    survey = chosen.map(encoder.evaluated).total(_Survey.of)
    check_left(survey.account)
    rows = survey.nobs + survey.idle_repeats
    variables = {n: learn_variable(n, survey.found[n].example(outline), rows)[0] for n, outline in outlines.items()}
    encoder = replace(encoder, variables=variables)
    sizes = _level_sizes(chosen, encoder) if isinstance(options.base, str) else {}
    coding = Coding(terms, with_bases(variables, options.base, sizes.__getitem__), scope.learnt)
    numeric = [
        node for node, outline in outlines.items() if isinstance(outline, Numbers) and not variables[node].levels
    ]
    typical = _typical(staged.map(encoder.encoded), survey.sizes, numeric) if numeric else {}
    return PartitionedSample(
        table, columns, staged, encoder, coding, survey.account, shared, survey.sizes, survey.nobs, typical
    )


def _level_sizes(chosen: Partitions[Chosen], encoder: Encoder) -> dict[Node, Floats]:
    def own(part: Chosen) -> dict[Node, Floats]:
        with cautions_held():
            sample = encoder.evaluated(part)
        factors = {node: variable for node, variable in encoder.variables.items() if variable.levels}
        return {n: level_sizes(_on_levels(sample.values[n], v), sample.response) for n, v in factors.items()}

    return chosen.total(own)


def _typical(parts: Partitions[Sample], sizes: tuple[int, ...], numeric: list[Node]) -> dict[Node, float]:
    """From the same rows as in memory, so that the fit takes the same steps and ends at the same place."""
    size = sum(sizes)

    def own(part: Sample, start: int) -> Floats:
        return np.array([part.values[node].values[typical_rows(size, start)].sum() for node in numeric])  # type: ignore[union-attr]

    totals = parts.paired(starts(sizes), own).total(lambda sums: sums)
    return dict(zip(numeric, (totals / len(range(size)[typical_rows(size)])).tolist()))
