"""Data in partitions with fewer rows or more columns. What an expression learns, it learns from all the rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import polars as pl

from ratefit.data.partitioned import PartitionedTable
from ratefit.data.sources import Source
from ratefit.data.table import Table
from ratefit.formula.columns import condition, named_node
from ratefit.formula.levels import MAX_CREDIBILITY_LEVELS, check_level_count
from ratefit.formula.partitioned_scope import PartitionedScope, merged_levels
from ratefit.formula.scope import Scope
from ratefit.formula.staging import StagedTable
from ratefit.formula.syntax import Node
from ratefit.formula.values import Column, Curve, Factor, to_series
from ratefit.partitions.parts import Partitions, Parts, Whole


def outline(source: Source) -> Table:
    """A table on which names can be checked."""
    return source if isinstance(source, Table) else source.empty


def parts_of(source: Source, columns: list[str]) -> Parts[Table]:
    return Whole(source) if isinstance(source, Table) else source.partitions(columns)


def learnt_by(source: Source, where: str) -> dict[str, Any]:
    """What a condition learns from all the rows, with which a frozen Scope decides it for any of them."""
    scope = Scope(source) if isinstance(source, Table) else _staged(source, named_node(source.empty, where))[2]
    condition(scope.table, where, scope)
    return scope.learnt


def keeping(table: PartitionedTable, columns: list[str], keep: Callable[[Table], Any]) -> PartitionedTable:
    """The rows for which `keep`, given a partition with these `columns`, is true."""

    def read(names: list[str]) -> Partitions[pl.DataFrame]:
        return table.partitions([*names, *columns]).map(lambda part: part.frame(names).filter(pl.Series(keep(part))))

    return replace(table, read=read)


def meeting(table: PartitionedTable, where: str) -> tuple[PartitionedTable, int, dict[str, int]]:
    """The rows that meet a condition, their number, and by column the gaps that leave it undecided."""
    columns, staged, scope = _staged(table, named_node(table.empty, where))
    condition(scope.table, where, scope)
    learnt = scope.learnt

    def decided(part: Table) -> tuple[Any, dict[str, int]]:
        return condition(part, where, Scope(part, learnt, frozen=True))[:2]

    rows, gaps = staged.map(decided).total(lambda own: (int(own[0].sum()), own[1]))
    return keeping(table, columns, lambda part: decided(part)[0]), rows, gaps


def with_column(table: PartitionedTable, name: str, text: str) -> PartitionedTable:
    """With a new column, of the values that `column` gives in memory."""
    node = named_node(table.empty, text)
    if node.kind == "name":
        return _extended(table, name, table.empty[node.value].dtype, [node.value], lambda part: part[node.value])
    columns, staged, scope = _staged(table, node)
    blank, learnt = scope.column(node), scope.learnt
    if isinstance(blank, Curve):
        raise node.error(f"{node.text} gives several columns, and one is needed here.")

    def evaluated(part: Table) -> Column:
        own = Scope(part, learnt, frozen=True)
        value = own.column(node)
        own.check_defined(node, value, own.gaps({node: value})[0])
        return value

    def joined(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
        levels = merged_levels(first, second)
        check_level_count(node.text, len(levels), float("inf"), MAX_CREDIBILITY_LEVELS)
        return levels

    found = staged.map(evaluated).total(lambda value: value.levels if isinstance(value, Factor) else (), joined)
    dtype = pl.Enum(joined(blank.levels, found)) if isinstance(blank, Factor) else to_series(blank).dtype

    def values(part: Table) -> pl.Series:
        value = evaluated(part)
        assert not isinstance(value, Curve)
        series = to_series(value)
        return (series.cast(pl.String) if isinstance(dtype, pl.Enum) else series).cast(dtype)

    return _extended(table, name, dtype, columns, values)


def _extended(
    table: PartitionedTable, name: str, dtype: pl.DataType, columns: list[str], values: Callable[[Table], pl.Series]
) -> PartitionedTable:
    def read(names: list[str]) -> Partitions[pl.DataFrame]:
        if name not in names:
            return table.read(names)
        parts = table.partitions([*(other for other in names if other != name), *columns])
        return parts.map(lambda part: pl.DataFrame({n: values(part) if n == name else part[n] for n in names}))

    return replace(table, schema=pl.Schema({**table.schema, name: dtype}), read=read)


def _staged(table: PartitionedTable, node: Node) -> tuple[list[str], Partitions[StagedTable], PartitionedScope]:
    columns = Scope(table.empty).names([node])
    staged = table.partitions(columns).map(lambda part: StagedTable.of(part, columns)).kept()
    return columns, staged, PartitionedScope(table.names, staged)
