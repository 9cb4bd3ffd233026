"""The small language that SQL and the workbook both render.

A value is a number, a truth or a text column, and may be a gap: NULL in SQL, an error value in a workbook. A gap in
gives a gap out, except that `missing` and `coalesce` test for one and that `and` and `or` follow R's logic.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

Operator: TypeAlias = Literal[
    "number", "column", "parse_number", "parse_date", "same_text",
    "+", "-", "*", "/", "power", "ln", "exp", "sqrt", "abs", "sin", "cos", "floor",
    "<", "<=", "=", "and", "or", "not", "missing",
    "if", "coalesce", "match", "steps", "entry", "branches",
]  # fmt: skip
Outcome: TypeAlias = float | None


@dataclass(frozen=True, eq=False)
class Form:
    """`value` is a constant, a column's name, or for an `entry` its table's name.

    - `match` gives the one of `outcomes` at its argument's place among `keys`, or the last if it is none of them.
    - `steps` gives the one at the number of `keys` that its argument has reached or, if `value`, passed.
    - `entry` gives the one that its argument counts to, from 0.
    - `branches` is like `steps`, but gives one of its other arguments.
    """

    operator: Operator
    args: tuple["Form", ...] = ()
    value: Any = None
    keys: tuple[Any, ...] = ()
    outcomes: tuple[Outcome, ...] = ()

    def __add__(self, other: "Operand") -> "Form":
        return self if _is(other, 0) else as_form(other) if _is(self, 0) else form("+", self, other)

    def __sub__(self, other: "Operand") -> "Form":
        return self if _is(other, 0) else form("-", self, other)

    def __mul__(self, other: "Operand") -> "Form":
        return self if _is(other, 1) else as_form(other) if _is(self, 1) else form("*", self, other)

    def __truediv__(self, other: "Operand") -> "Form":
        return self if _is(other, 1) else form("/", self, other)

    @property
    def constant(self) -> Outcome:
        return self.value if self.operator == "number" else None


Operand: TypeAlias = Form | float
GAP = Form("number")


def number(value: Outcome) -> Form:
    return GAP if value is None or value != value else Form("number", value=float(value))


def as_form(operand: Operand) -> Form:
    return operand if isinstance(operand, Form) else number(operand)


def _is(operand: Operand, value: float) -> bool:
    return as_form(operand).constant == value


def form(operator: Operator, *args: Operand) -> Form:
    return Form(operator, tuple(map(as_form, args)))


def choice(test: Form, yes: Operand, no: Operand = GAP) -> Form:
    """Only the chosen side is worked out, so this can guard a logarithm or a division."""
    return form("if", test, yes, no)


def differs(a: Operand, b: Operand) -> Form:
    return form("not", form("=", a, b))


def balanced(join: Callable[[Form, Form], Form], items: Iterable[Form], empty: Form) -> Form:
    """Joined in pairs, so that a long sum is not a deep tree."""
    level = list(items) or [empty]
    while len(level) > 1:
        level = [join(*level[k : k + 2]) if k + 1 < len(level) else level[k] for k in range(0, len(level), 2)]
    return level[0]


def match(x: Form, keys: Iterable[Any], outcomes: Iterable[Outcome], other: Outcome = None) -> Form:
    kept = [(key, outcome) for key, outcome in zip(keys, outcomes) if outcome != other]
    if not kept:
        return choice(form("missing", x), GAP, number(other))
    return Form("match", (x,), keys=tuple(key for key, _ in kept), outcomes=(*(value for _, value in kept), other))


def steps(x: Form, edges: Sequence[float], outcomes: Iterable[Outcome], *, closed_right: bool = False) -> Form:
    return Form("steps", (x,), closed_right, tuple(edges), tuple(outcomes))


def lookup(place: Form, outcomes: Sequence[Outcome]) -> Form:
    """The outcome that `place` counts to. A place that is itself looked up takes the outcomes directly."""

    def found(value: Outcome) -> Outcome:
        return None if value is None else outcomes[int(value)]

    match place.operator:
        case "number":
            return number(found(place.value))
        case "match" | "steps":
            return replace(place, outcomes=tuple(map(found, place.outcomes)))
        case "if":
            return choice(place.args[0], *(lookup(side, outcomes) for side in place.args[1:]))
    return match(place, range(len(outcomes)), outcomes)
