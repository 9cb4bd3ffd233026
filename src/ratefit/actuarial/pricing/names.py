"""Naming a plan's axes and tables, and finding them by any name that a user would try."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from ratefit.actuarial.pricing.axes import Axis, Expression
from ratefit.actuarial.pricing.tables import table_name
from ratefit.errors import RatefitError, suggestion
from ratefit.formula.levels import level_label
from ratefit.model.given import FACTOR_MAKERS


def axis_names(groups: Mapping[str | Expression, Sequence[Expression]]) -> list[str]:
    """The column's name where that is clear, and otherwise the expression."""
    short = [key if isinstance(key, str) else _short_name(key) for key in groups]
    uses = Counter(short)
    names = [n if uses[n] == 1 or isinstance(key, str) else key.node.text for n, key in zip(short, groups)]
    return [f"{name} (severity)" if name in names[:k] else name for k, name in enumerate(names)]


def _short_name(expression: Expression) -> str:
    node = expression.node
    while node.calls(*FACTOR_MAKERS, "cred"):
        node = node.subject
    return node.value if node.kind == "name" else expression.node.text


def _squeezed(text: Any) -> str:
    return "".join(str(text).split())


def find_axis(option: str, name: str, axes: Mapping[str, Sequence[Expression]]) -> str:
    if name in axes:
        return name
    for own, expressions in axes.items():
        if any(_squeezed(each.node.text) == _squeezed(name) for each in expressions):
            return own
    raise RatefitError(f"{option}: the plan has no rating variable {name!r}. {suggestion(name, axes)}")


def find_table(option: str, name: str, tables: Sequence[tuple[Axis, ...]]) -> tuple[Axis, ...]:
    """The table's axes in the order that the name gives them."""
    names = [table_name(axes) for axes in tables]
    if name in names:
        return tables[names.index(name)]
    axes = {axis.name: axis for each in tables for axis in each}
    expressions = {own: axis.expressions for own, axis in axes.items()}
    pieces, depth = [""], 0
    for character in str(name):
        depth += (character == "(") - (character == ")")
        pieces[-1:] = [pieces[-1], ""] if character == ":" and not depth else [pieces[-1] + character]
    found = tuple(axes[find_axis(option, piece.strip(), expressions)] for piece in pieces)
    if not any(set(found) == set(each) and len(found) == len(each) for each in tables):
        raise RatefitError(f"{option}: the plan has no table {name!r}. {suggestion(name, names)}")
    return found


def level_place(option: str, name: str, levels: Sequence[str], level: Any) -> int:
    label = level_label(level)
    if label not in levels:
        raise RatefitError(f"{option}: {name} has no level {label!r}. {suggestion(label, levels)}")
    return levels.index(label)
