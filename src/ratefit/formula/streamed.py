"""A source with fewer rows or more columns, in memory or in partitions. An expression learns from all the rows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from ratefit.arrays import Mask
from ratefit.data.partitioned import PartitionedTable
from ratefit.data.sources import Source
from ratefit.data.table import Table, frame_table
from ratefit.errors import RatefitError
from ratefit.formula.columns import condition, evaluated, named_node, one_column, rows_where, subset
from ratefit.formula.partitioned_scope import PartitionedScope, limited_levels
from ratefit.formula.scope import Scope
from ratefit.formula.staging import StagedTable, staged_columns
from ratefit.formula.syntax import Node
from ratefit.formula.values import Factor, Numbers, to_series
from ratefit.partitions.parts import Partitions, Parts, Whole


def parts_of(source: Source, columns: list[str]) -> Parts[Table]:
    return Whole(source) if isinstance(source, Table) else source.partitions(columns)


def check_text(text: str) -> str:
    if not isinstance(text, str):
        raise RatefitError(f"A column is given by its name, as text, and not as a {type(text).__name__}.")
    return text


def chosen_rows(table: Table, texts: Iterable[str | None], where: str | None = None) -> Table:
    """The rows that meet `where`. All that it and the `texts` need is loaded at once, so a file is read once."""
    names = _columns_read(table, texts)
    table.columns(names if where is None else [*names, *_columns_read(table, [where])])
    return rows_where(table, where)


def chosen_parts(source: Source, texts: Iterable[str | None], where: str | None = None) -> Parts[Table]:
    """As `chosen_rows`. In partitions, each of the `texts` that is an expression becomes a column.

    Expressions learn from all those rows, so with any of them the source is read now and kept.
    """
    if isinstance(source, Table):
        return Whole(chosen_rows(source, texts, where))
    nodes = {text: named_node(source.empty, check_text(text)) for text in texts if text is not None}
    plain = {text: node.value for text, node in nodes.items() if node.kind == "name"}
    computed = [text for text in nodes if text not in plain]
    read = _columns_read(source.empty, [*computed, where])
    tables = source.partitions([*plain.values(), *read])

    def columns(table: Table) -> dict[str, pl.Series]:
        return {text: table[name].alias(text) for text, name in plain.items()}

    if not computed and where is None:
        return tables.map(lambda table: _table(columns(table), table.height))
    parts = tables.map(lambda table: _Part(pl.DataFrame(columns(table)), StagedTable.of(table, read))).kept()
    if where is not None:
        decided = _Condition.learn(PartitionedScope(source.names, parts.map(lambda part: part.staged)), where)
        parts = parts.map(lambda part: part.filter(decided.on(part.staged)[0]))
    expressions = {}
    if computed:
        scope = PartitionedScope(source.names, parts.map(lambda part: part.staged))
        expressions = {text: _Expression.learn(scope, nodes[text]) for text in computed}

    def with_expressions(part: _Part) -> Table:
        added = {text: to_series(each.on(part.staged), text) for text, each in expressions.items()}
        return _table(part.plain.to_dict() | added, part.staged.height)

    return parts.map(with_expressions)


def learnt_by(source: Source, where: str) -> dict[str, Any]:
    """What a condition learns from all the rows, with which a frozen Scope decides it for any of them."""
    return _Condition.learn(Scope(source) if isinstance(source, Table) else _staged(source, where)[2], where).learnt


def keeping(table: PartitionedTable, columns: list[str], keep: Callable[[Table], Any]) -> PartitionedTable:
    """The rows for which `keep`, given a partition with these `columns`, is true."""

    def read(names: list[str]) -> Partitions[pl.DataFrame]:
        return table.partitions([*names, *columns]).map(lambda part: part.frame(names).filter(pl.Series(keep(part))))

    return replace(table, read=read)


def meeting(table: PartitionedTable, where: str) -> tuple[PartitionedTable, int, dict[str, int]]:
    """The rows that meet a condition, their number, and by column the gaps that leave it undecided."""
    columns, staged, scope = _staged(table, where)
    decided = _Condition.learn(scope, where).on
    rows, gaps = staged.map(decided).total(lambda own: (int(own[0].sum()), own[1]))
    return keeping(table, columns, lambda part: decided(part)[0]), rows, gaps


def with_column(table: PartitionedTable, name: str, text: str) -> PartitionedTable:
    """With a new column, of the values that `column` gives in memory."""
    node = named_node(table.empty, text)
    if node.kind == "name":
        return _extended(table, name, table.empty[node.value].dtype, [node.value], lambda part: part[node.value])
    columns, staged, scope = _staged(table, text)
    expression = _Expression.learn(scope, node)
    blank = expression.blank
    joined = partial(limited_levels, node.text)
    found = staged.map(expression.on).total(lambda value: value.levels if isinstance(value, Factor) else (), joined)
    dtype = pl.Enum(joined(blank.levels, found)) if isinstance(blank, Factor) else to_series(blank).dtype

    def values(part: Table) -> pl.Series:
        series = to_series(expression.on(part))
        return (series.cast(pl.String) if isinstance(dtype, pl.Enum) else series).cast(dtype)

    return _extended(table, name, dtype, columns, values)


@dataclass(frozen=True)
class _Part:
    """The columns that are used as they are, and those that expressions read."""

    plain: pl.DataFrame
    staged: StagedTable

    def filter(self, keep: Mask) -> "_Part":
        return _Part(subset(frame_table(self.plain), keep).frame(), self.staged.filter(keep))


@dataclass(frozen=True)
class _Condition:
    where: str
    learnt: dict[str, Any]

    @classmethod
    def learn(cls, scope: Scope, where: str) -> "_Condition":
        condition(scope.table, where, scope)
        return cls(where, scope.learnt)

    def on(self, part: Table) -> tuple[Mask, dict[str, int]]:
        return condition(part, self.where, Scope(part, self.learnt, frozen=True))[:2]


@dataclass(frozen=True)
class _Expression:
    """`blank` is its value on no rows, which has the levels of all rows."""

    node: Node
    blank: Numbers | Factor
    learnt: dict[str, Any]

    @classmethod
    def learn(cls, scope: Scope, node: Node) -> "_Expression":
        return cls(node, one_column(scope, node), scope.learnt)

    def on(self, part: Table) -> Numbers | Factor:
        value, blank = evaluated(Scope(part, self.learnt, frozen=True), self.node), self.blank
        if not isinstance(value, Factor):
            return value
        if isinstance(blank, Factor):
            return value.recoded(blank.levels) if set(value.levels) <= set(blank.levels) else value
        # A column of nothing but gaps has no real type.
        return value if value.levels else Numbers(np.full(len(value.codes), np.nan), blank.kind)


def _columns_read(table: Table, texts: Iterable[str | None]) -> list[str]:
    names = []
    for text in texts:
        if text is not None:
            names += [text] if check_text(text) in table.names else Scope(table).names([named_node(table, text)])
    return list(dict.fromkeys(names))


def _table(columns: dict[str, pl.Series], height: int) -> Table:
    return Table(list(columns), height, lambda names: map(columns.__getitem__, names))


def _extended(
    table: PartitionedTable, name: str, dtype: pl.DataType, columns: list[str], values: Callable[[Table], pl.Series]
) -> PartitionedTable:
    def read(names: list[str]) -> Partitions[pl.DataFrame]:
        if name not in names:
            return table.read(names)
        parts = table.partitions([*(other for other in names if other != name), *columns])
        return parts.map(lambda part: pl.DataFrame({n: values(part) if n == name else part[n] for n in names}))

    return replace(table, schema=pl.Schema({**table.schema, name: dtype}), read=read)


def _staged(table: PartitionedTable, text: str) -> tuple[list[str], Partitions[StagedTable], PartitionedScope]:
    columns = _columns_read(table.empty, [text])
    staged = staged_columns(table, columns).kept()
    return columns, staged, PartitionedScope(table.names, staged)
