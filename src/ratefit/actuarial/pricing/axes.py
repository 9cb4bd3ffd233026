"""What a rating table is indexed by: factors and numbers, each read from a policy by the formula's expressions."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from ratefit.arrays import Floats, Ints, Mask
from ratefit.data.table import Table
from ratefit.formula.bases import Basis
from ratefit.formula.coding import Variable
from ratefit.formula.scope import Scope
from ratefit.formula.staging import StagedTable
from ratefit.formula.syntax import Node
from ratefit.formula.values import Column, Curve, Factor, Numbers


@dataclass(frozen=True)
class Expression:
    """A variable of a formula with what it learnt. Two models' `ns(age, 4)` differ if their knots do."""

    node: Node
    learnt: dict[str, Any] = field(hash=False)
    variable: Variable = field(compare=False)

    @classmethod
    def of(cls, node: Node, learnt: Mapping[str, Any], variable: Variable) -> "Expression":
        return cls(node, {part.text: learnt[part.text] for part in node.walk() if part.text in learnt}, variable)

    @property
    def columns(self) -> list[str]:
        """Those that it reads. The fit learnt whether T, F and pi are columns or R's constants."""
        constants = [name for name in ("T", "F", "pi") if self.learnt.get(name, True) and self.node.kind != "name"]
        return [name for name in self.node.columns if name not in constants]

    @property
    def basis(self) -> Basis | None:
        """The spline or polynomial, or None."""
        learnt = self.learnt.get(bare(self.node).text)
        return learnt if isinstance(learnt, Basis) else None


Values: TypeAlias = Mapping[Expression, Column]
# The expressions that multiply to give some of a number's columns; nearly always just one.
Feature: TypeAlias = tuple[Expression, ...]


@dataclass(frozen=True, eq=False)
class FactorAxis:
    name: str
    expression: Expression

    @property
    def expressions(self) -> list[Expression]:
        return [self.expression]

    @property
    def levels(self) -> tuple[str, ...]:
        return self.expression.variable.levels

    @property
    def base(self) -> int:
        return self.expression.variable.base

    @property
    def size(self) -> int:
        return len(self.levels)

    @property
    def takes_new_levels(self) -> bool:
        """A credibility factor's last level stands for all those that it never saw."""
        return self.expression.node.calls("cred")


@dataclass(frozen=True, eq=False)
class NumberAxis:
    """All the curves and slopes in one number. `origin` holds their columns at the base value."""

    name: str
    features: tuple[Feature, ...]
    origin: Floats

    @property
    def expressions(self) -> list[Expression]:
        return list(dict.fromkeys(expression for feature in self.features for expression in feature))

    @property
    def size(self) -> int:
        return len(self.origin)

    def place(self, feature: Feature) -> slice:
        start = sum(map(feature_width, self.features[: self.features.index(feature)]))
        return slice(start, start + feature_width(feature))

    def columns(self, values: Values, rows: slice = slice(None)) -> Floats:
        """Zero at the base value."""
        return feature_columns(self.features, values, rows) - self.origin


Axis: TypeAlias = FactorAxis | NumberAxis


def bare(node: Node) -> Node:
    while node.kind == "brackets" or node.calls("I"):
        node = node.args[0]
    return node


def feature_width(feature: Feature) -> int:
    return math.prod(expression.variable.width for expression in feature)


def feature_columns(features: Sequence[Feature], values: Values, rows: slice = slice(None)) -> Floats:
    return np.hstack([row_products([_columns(values[part], rows) for part in feature]) for feature in features])


def _columns(value: Column, rows: slice) -> Floats:
    assert not isinstance(value, Factor)
    if isinstance(value, Numbers):
        return value.values[rows, None]
    if value.grid is None or value.codes is None:
        return value.basis(value.x.values[rows])
    return value.basis(np.clip(np.nan_to_num(value.grid), *value.x.range))[value.codes[rows]]


def row_products(matrices: Sequence[Floats]) -> Floats:
    """Every product of one column from each, the last matrix's varying fastest."""
    result = matrices[0]
    for matrix in matrices[1:]:
        result = (result[:, :, None] * matrix[:, None]).reshape(len(result), result.shape[1] * matrix.shape[1])
    return result


def level_codes(axis: FactorAxis, values: Values) -> Ints:
    factor = values[axis.expression]
    assert isinstance(factor, Factor)
    return factor.codes


def argument(value: Column) -> Numbers:
    numbers = value.x if isinstance(value, Curve) else value
    assert isinstance(numbers, Numbers)
    return numbers


def with_held(table: Table, held: Mapping[str, Any]) -> Table:
    """The table, with each held column at its one value."""

    def load(names: list[str]) -> list[pl.Series]:
        table.columns(name for name in names if name not in held)
        return [pl.Series(n, [held[n]]).new_from_index(0, table.height) if n in held else table[n] for n in names]

    if not held:
        return table
    names = list(dict.fromkeys([*table.names, *held]))
    if isinstance(table, StagedTable):  # which keeps the order of its factors' levels
        return StagedTable(names, table.height, table.stored | dict(zip(held, load(list(held)))))
    return Table(names, table.height, load, table.path)


def evaluate(expressions: Iterable[Expression], table: Table) -> tuple[dict[Expression, Column], Mask]:
    """The values on the rows that have no gap, and which rows those are."""
    scope, values, gaps = Scope(table, frozen=True), {}, np.zeros(table.height, bool)
    expressions = list(dict.fromkeys(expressions))
    table.columns(name for expression in expressions for name in expression.columns)
    for expression in expressions:
        scope.learnt = expression.learnt
        values[expression] = scope.column(expression.node)
        if (own := scope.gaps({expression.node: values[expression]})[0]) is not None:
            gaps |= own
    for expression, value in values.items():
        scope.check_defined(expression.node, value, gaps)
    return {key: value.take(~gaps) for key, value in values.items()} if gaps.any() else values, ~gaps
