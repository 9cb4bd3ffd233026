"""Learning what a formula needs from rows in partitions.

The formula is evaluated here on no rows at all. Where a call needs the whole column, as ns() does for its knots and
relevel() for its levels, that is asked of the partitions. They then evaluate it as they would new rows.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ratefit.errors import RatefitError
from ratefit.formula.call import Call
from ratefit.formula.levels import MAX_CREDIBILITY_LEVELS, check_level_count, sort_levels
from ratefit.formula.observed import Counted, Observed
from ratefit.formula.scope import LEVEL_FUNCTIONS, Scope
from ratefit.formula.staging import StagedTable
from ratefit.formula.syntax import Node
from ratefit.formula.values import Column, Factor, Numbers, Value, series_factor, to_series
from ratefit.partitions.parts import Partitions

_NO_CODES = np.zeros(0, np.int8)


def merged_levels(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    """An order that one side declares for the levels of both stands. Otherwise they are sorted as text is."""
    longer, shorter = sorted([first, second], key=len, reverse=True)
    return longer if set(shorter) <= set(longer) else tuple(sort_levels({*first, *second}))


def limited_levels(name: str, first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    """`merged_levels`, refused as soon as they are more than any factor may have."""
    levels = merged_levels(first, second)
    check_level_count(name, len(levels), np.inf, MAX_CREDIBILITY_LEVELS)
    return levels


@dataclass(frozen=True)
class _Outline:
    """A column's type or its levels, as a column of no rows. It is `blank` if it has only gaps."""

    name: str
    column: Factor | pl.Series
    blank: bool

    @classmethod
    def of(cls, name: str, column: Factor | pl.Series) -> "_Outline":
        if isinstance(column, pl.Series) and column.dtype in (pl.String, pl.Categorical):
            return cls(name, Factor(_NO_CODES, (), column.dtype != pl.String), False)
        if isinstance(column, Factor):
            return cls(name, replace(column, codes=_NO_CODES), not column.levels)
        return cls(name, column.clear(), not column.count())

    def __add__(self, other: "_Outline") -> "_Outline":
        own, others = self.column, other.column
        if self.blank or other.blank:
            return other if self.blank else self
        if isinstance(own, Factor) and isinstance(others, Factor):
            return replace(self, column=replace(own, levels=merged_levels(own.levels, others.levels)))
        if isinstance(own, Factor) or isinstance(others, Factor) or own.dtype.is_numeric() != others.dtype.is_numeric():
            raise RatefitError(f"The column {self.name!r} differs in type between partitions. Give it one type.")
        return other if others.dtype.is_float() else self


class PartitionedScope(Scope):
    """Its values have no rows, and the levels of all. `repeats_node` counts each row."""

    def __init__(self, names: list[str], tables: Partitions[StagedTable], repeats_node: Node | None = None) -> None:
        outlines = tables.total(lambda table: {n: _Outline.of(n, column) for n, column in table.stored.items()})
        super().__init__(StagedTable(names, 0, {name: outline.column for name, outline in outlines.items()}))
        self._tables = tables
        self._observed: dict[Node, Observed] = {}
        self._repeats_node = None
        if repeats_node is not None:
            self.column(repeats_node)
            self._repeats_node = repeats_node

    def _scopes(self) -> Partitions[Scope]:
        learnt = dict(self.learnt)
        return self._tables.map(lambda table: Scope(table, learnt, frozen=True))

    def _call_of(self, node: Node) -> Call:
        return Call(node, self.learnt, False, None, self._observe)

    def _observe(self, call: Node) -> Observed:
        subject, repeats = call.subject, self._repeats_node

        def counted(scope: Scope) -> Counted:
            values = Call(call, {}, True, None).numbers(scope.column(subject)).values
            return values, None if repeats is None else scope.counts(repeats)

        if subject not in self._observed:
            self._observed[subject] = Observed.of(self._scopes().map(counted))
        return self._observed[subject]

    def _argument(self, function: Node, arg: Node) -> Value:
        value = super()._argument(function, arg)
        if not function.calls(*LEVEL_FUNCTIONS) or not {"", "x"} & set(function.tags) or arg is not function.subject:
            return value
        is_numbers = isinstance(value, Numbers) and value.kind != "condition" and value.values.ndim
        if not is_numbers and not (isinstance(value, Factor) and (not value.levels or arg.calls("ifelse"))):
            return value
        found = self._scopes().total(lambda scope: _levels_of(scope, function, arg), _joined(arg))
        return replace(found if isinstance(found, Factor) else series_factor(found), codes=_NO_CODES, all_occur=True)


def _levels_of(scope: Scope, function: Node, arg: Node) -> Factor | pl.Series:
    """Text as its levels, and numbers as their different values."""
    value: Column = scope.column(arg)
    if isinstance(value, Factor):
        check_level_count(function.text, len(value.levels), np.inf, MAX_CREDIBILITY_LEVELS)
        return Factor(_NO_CODES, value.levels, value.declared)
    assert isinstance(value, Numbers)
    whole = arg.kind == "name" and scope.table[arg.value].dtype.is_integer()  # long codes would lose digits as floats
    values = (scope.table[arg.value].cast(pl.Int128) if whole else to_series(value)).drop_nulls().unique()
    check_level_count(function.text, len(values), np.inf, MAX_CREDIBILITY_LEVELS)
    return values.cast(pl.Float32) if value.single else values


def _joined(arg: Node) -> Callable[[Factor | pl.Series, Factor | pl.Series], Factor | pl.Series]:
    def join(first: Factor | pl.Series, second: Factor | pl.Series) -> Factor | pl.Series:
        if isinstance(first, Factor) and isinstance(second, Factor):
            return replace(first, levels=merged_levels(first.levels, second.levels))
        if isinstance(first, Factor) or isinstance(second, Factor):  # the other has only gaps
            return first if (first.levels if isinstance(first, Factor) else len(first)) else second
        values = pl.concat([side.to_frame("x") for side in (first, second)], how="vertical_relaxed")["x"].unique()
        check_level_count(arg.text, len(values), np.inf, MAX_CREDIBILITY_LEVELS)
        return values

    return join
