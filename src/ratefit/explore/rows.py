"""The rows that a call works on, in memory or in partitions, as tables from which `variable` takes its columns."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ratefit.data.partitioned import PartitionedTable
from ratefit.data.sources import Source
from ratefit.data.table import Table, frame_table
from ratefit.explore.variables import check_text
from ratefit.formula.columns import condition, named_node, rows_where, subset
from ratefit.formula.partitioned_scope import PartitionedScope
from ratefit.formula.scope import Scope
from ratefit.formula.staging import StagedTable
from ratefit.formula.syntax import Node
from ratefit.formula.values import Curve, Factor, Numbers, to_series
from ratefit.partitions.parts import Partitions, Parts, Whole


def chosen_parts(source: Source, texts: Iterable[str | None], where: str | None = None) -> Parts[Table]:
    """The rows that meet `where`. In partitions, each of the `texts` that is an expression becomes a column.

    Expressions learn from all those rows, so with any of them the source is read now and kept.
    """
    if isinstance(source, Table):
        return Whole(rows_where(source, where))
    nodes = {text: named_node(source.empty, check_text(text)) for text in texts if text is not None}
    plain = {text: node.value for text, node in nodes.items() if node.kind == "name"}
    expressions = {text: node for text, node in nodes.items() if text not in plain}
    asked = [*expressions.values(), *([] if where is None else [named_node(source.empty, where)])]
    read = Scope(source.empty).names(asked)
    tables = source.partitions([*plain.values(), *read])

    def columns(table: Table) -> Table:
        return _table({text: table[name].alias(text) for text, name in plain.items()}, table.height)

    if not asked:
        return tables.map(columns)
    parts = tables.map(lambda table: _Part(columns(table).frame(), StagedTable.of(table, read))).kept()
    if where is not None:
        scope = _scope(source, parts)
        condition(scope.table, where, scope)
        learnt = scope.learnt
        parts = parts.map(lambda part: part.where(where, learnt))
    return parts.map(_Expressions.learn(source, parts, expressions).added_to)


def check_unchanged(source: Source) -> None:
    if isinstance(source, PartitionedTable):
        source.check()


@dataclass(frozen=True)
class _Part:
    """The columns that are used as they are, and those that expressions read."""

    plain: pl.DataFrame
    staged: StagedTable

    def where(self, where: str, learnt: dict[str, Any]) -> "_Part":
        keep = condition(self.staged, where, Scope(self.staged, learnt, frozen=True))[0]
        return _Part(subset(frame_table(self.plain), keep).frame(), self.staged.filter(keep))


@dataclass(frozen=True)
class _Expressions:
    """Each one's node, and its value on no rows, which has the levels of all rows."""

    outlines: dict[str, tuple[Node, Numbers | Factor]]
    learnt: dict[str, Any]

    @classmethod
    def learn(cls, source: PartitionedTable, parts: Partitions[_Part], nodes: dict[str, Node]) -> "_Expressions":
        if not nodes:
            return cls({}, {})
        scope = _scope(source, parts)
        return cls({text: (node, _one_column(scope, node)) for text, node in nodes.items()}, scope.learnt)

    def added_to(self, part: _Part) -> Table:
        scope, columns = Scope(part.staged, self.learnt, frozen=True), part.plain.to_dict()
        for text, (node, outline) in self.outlines.items():
            value = _one_column(scope, node)
            scope.check_defined(node, value, scope.gaps({node: value})[0])
            columns[text] = to_series(_like(outline, value), text)
        return _table(columns, part.staged.height)


def _scope(source: PartitionedTable, parts: Partitions[_Part]) -> Scope:
    return PartitionedScope(source.names, parts.map(lambda part: part.staged))


def _one_column(scope: Scope, node: Node) -> Numbers | Factor:
    if isinstance(value := scope.column(node), Curve):
        raise node.error(f"{node.text} gives several columns, and one is needed here.")
    return value


def _like(outline: Numbers | Factor, value: Numbers | Factor) -> Numbers | Factor:
    if not isinstance(value, Factor):
        return value
    if isinstance(outline, Factor):
        return value.recoded(outline.levels) if set(value.levels) <= set(outline.levels) else value
    # A column of nothing but gaps has no real type.
    return value if value.levels else Numbers(np.full(len(value.codes), np.nan), outline.kind)


def _table(columns: dict[str, pl.Series], height: int) -> Table:
    return Table(list(columns), height, lambda names: map(columns.__getitem__, names))
