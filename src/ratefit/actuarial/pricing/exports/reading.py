"""What the formula language itself makes of an expression: its type, its constants and its arguments."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from ratefit.actuarial.pricing.axes import Expression, with_held
from ratefit.actuarial.pricing.inputs import Input
from ratefit.data.frames import as_table
from ratefit.errors import RatefitError
from ratefit.formula.call import Call
from ratefit.formula.functions import FUNCTIONS
from ratefit.formula.scope import Scope
from ratefit.formula.syntax import Node
from ratefit.formula.values import Numbers, Value

_TYPES = {"text": pl.String, "number": pl.Float64, "condition": pl.Boolean, "date": pl.Date}


class Reader(Scope):
    """Evaluates on one policy that has the held values and a gap in every other column."""

    def __init__(self, expression: Expression, inputs: Mapping[str, Input], held: Mapping[str, Any]) -> None:
        self.free = {name: inputs[name] for name in expression.columns if name not in held}
        gaps = [pl.Series(name, [None], pl.Float32 if v.single else _TYPES[v.kind]) for name, v in self.free.items()]
        super().__init__(with_held(as_table(pl.DataFrame(gaps)), held), expression.learnt, frozen=True)
        self.expression = expression
        self._values: dict[Node, Value] = {}

    def _value(self, node: Node) -> Value:
        if node not in self._values:
            with np.errstate(all="ignore"):
                self._values[node] = super()._value(node)
        return self._values[node]

    def value(self, node: Node) -> Value:
        return self._value(node)

    def call(self, node: Node) -> Call:
        return Call(node, self.learnt, True, None)

    def is_fixed(self, node: Node) -> bool:
        """Whether it is the same for every policy, as are stated numbers, a mean() and a held column."""
        value = self.value(node)
        stated = isinstance(value, str | list) or (isinstance(value, Numbers) and not value.values.ndim)
        return stated or not any(name in self.free for name in node.columns)

    def flag(self, node: Node | None, default: bool = False) -> bool:
        return default if node is None else self.call(node).flag("a flag", self.value(node), default)

    def number(self, node: Node) -> float:
        return self.call(node).number("the argument", self.value(node))

    def labels(self, node: Node) -> list[str]:
        return self.call(node).labels("the argument", self.value(node))

    def refusal(self, node: Node, way_out: str = "Work it out as a column of the data, and refit.") -> RatefitError:
        return RatefitError(f"{node.text} cannot be written as SQL or as a workbook's formula. {way_out}")


def arguments(node: Node) -> dict[str, Node]:
    """A call's arguments by the names of its function's parameters."""
    named = {tag.lower().replace(".", "_"): arg for tag, arg in zip(node.tags, node.args) if tag}
    free = [name for name in list(inspect.signature(FUNCTIONS[node.value]).parameters)[1:] if name not in named]
    return named | dict(zip(free, (arg for tag, arg in zip(node.tags, node.args) if not tag)))
