"""Columns, expressions and conditions, for functions that take them by name."""

import numpy as np
import polars as pl

from ratefit.arrays import Mask
from ratefit.data.table import Table
from ratefit.errors import RatefitError
from ratefit.formula.parser import parse_expression
from ratefit.formula.scope import Scope
from ratefit.formula.staging import StagedTable
from ratefit.formula.syntax import Node, column_node
from ratefit.formula.terms import expand
from ratefit.formula.values import Curve, Factor, Numbers, to_series


def named_node(table: Table, text: str) -> Node:
    """The column of exactly this name, or else the expression that the text spells."""
    if isinstance(text, str) and text in table.names:
        return column_node(text)
    if isinstance(text, str) and text.replace(" ", "").isalnum():
        table.require([text])
    return parse_expression(text)


def column(table: Table, text: str) -> pl.Series:
    """A column untouched, or an expression's numbers (Float64), conditions (Boolean) or factor (Enum)."""
    node = named_node(table, text)
    if node.kind == "name":
        return table[node.value]
    return to_series(evaluated(Scope(table), node), text)


def evaluated(scope: Scope, node: Node) -> Numbers | Factor:
    """An expression that gives one column, and is defined wherever its inputs are."""
    value = one_column(scope, node)
    scope.check_defined(node, value, scope.gaps({node: value})[0])
    return value


def one_column(scope: Scope, node: Node) -> Numbers | Factor:
    if isinstance(value := scope.column(node), Curve):
        raise node.error(f"{node.text} gives several columns, and one is needed here.")
    return value


def sides(formula: str) -> tuple[str, list[str]]:
    """The text of the response, and of each term."""
    terms = expand(formula)
    if terms.response is None:
        raise RatefitError(f"The formula {formula!r} needs a response before the ~.")
    return terms.response.text, terms.labels


def condition(table: Table, where: str, scope: Scope | None = None) -> tuple[Mask, dict[str, int], Mask | None]:
    """The rows that meet a condition; then, by column and by row, the gaps that leave it undecided."""
    node, scope = named_node(table, where), scope or Scope(table)
    value = scope.column(node)
    if not isinstance(value, Numbers) or value.kind != "condition":
        raise RatefitError(f'where={where!r} is not a condition. Compare it with something, as in "claims > 0".')
    gaps, counts = scope.gaps({node: value})
    if (made := value.gaps()) is not None:
        scope.refuse(node, made, gaps, "cannot be decided", "Test for those rows first, as in x > 0 & log(x) < 5.")
    return np.asarray(value.values == 1), counts, gaps


def subset(table: Table, keep: Mask) -> Table:
    if keep.all():
        return table
    if isinstance(table, StagedTable):
        return table.filter(keep)
    mask = pl.Series(keep)
    return Table(table.names, int(keep.sum()), lambda names: table.frame(names).filter(mask), table.path)


def rows_where(table: Table, where: str | None) -> Table:
    return table if where is None else subset(table, condition(table, where)[0])
