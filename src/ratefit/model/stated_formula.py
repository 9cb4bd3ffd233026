"""What a formula settles with no data to learn from: the knots, centres and levels that it states."""

from dataclasses import replace
from typing import Any

import numpy as np

from ratefit.data.frames import as_table
from ratefit.formula.functions import check_known
from ratefit.formula.scope import Scope
from ratefit.formula.syntax import Node, column_node
from ratefit.formula.terms import Terms
from ratefit.formula.values import Column, Factor

_CONSTANTS = ("T", "F", "pi")


def probe(node: Node, learnt: dict[str, Any], *, frozen: bool = True) -> Column:
    """The call on made-up values of its first argument, for what its other arguments settle. Adds to `learnt`."""
    first = next((k for k, tag in enumerate(node.tags) if tag in ("", "x")), 0)
    dated = node.calls("band", "cut") and any(
        part.kind == "string" for part in (argument(node, "breaks", 1) or node).walk()
    )
    values = np.arange(2).astype("datetime64[D]" if dated else float)
    if others := [
        name for k, arg in enumerate(node.args) if k != first for name in arg.columns if name not in _CONSTANTS
    ]:
        raise node.error(f"In {node.text}: given() has no data to take {others[0]!r} from. State it as a number.")
    scope = Scope(as_table({"x": values}), learnt, frozen=frozen)
    value = scope.column(replace(node, args=(*node.args[:first], column_node("x"), *node.args[first + 1 :])))
    learnt.update(scope.learnt)
    return value


def argument(node: Node, keyword: str, position: int) -> Node | None:
    named = {tag.lower(): arg for tag, arg in zip(node.tags, node.args)}
    return named.get(keyword) or (node.args[position] if node.tags[position : position + 1] == ("",) else None)


def stated_constants(terms: Terms) -> dict[str, Any]:
    """The knots and centres that the formula states. What only data could tell is refused."""
    response = terms.response
    responses = () if response is None else response.args if response.calls("cbind") else (response,)
    wholes = (*responses, *terms.variables, *(arg for offset in terms.offsets for arg in offset.args))
    learnt: dict[str, Any] = {}
    for node in reversed([part for whole in wholes for part in whole.walk() if part.kind == "call"]):
        check_known(node)
        if way_out := _needs_data(node):
            raise node.error(f"{node.text} is learnt from data, and given() has none. {way_out}")
        if node.calls("poly", "ns", "bs", "scale", "addNA"):
            probe(node, learnt, frozen=False)
    return learnt


def _needs_data(node: Node) -> str | None:
    """The way out, if the call would learn from data."""

    def is_true(arg: Node | None) -> bool:
        return arg is not None and arg.text in ("TRUE", "T")

    match node.value:
        case "mean" | "median" | "sd" | "min" | "max" | "quantile":
            return "State it as a number."
        case "poly" if not is_true(argument(node, "raw", 2)):
            return "For plain powers, add raw = TRUE."
        case "ns" | "bs" if "boundary.knots" not in map(str.lower, node.tags) or argument(node, "df", 1):
            return "State knots = c(...) and Boundary.knots = c(...), and no df."
        case "scale" if len(node.args) < 3 or any(map(is_true, node.args[1:])):
            return "State both numbers, as in scale(age, 40, 10)."
        case "cut" if (breaks := argument(node, "breaks", 1)) and not breaks.calls("c", "seq"):
            return "State the breaks, as in c(0, 25, 40)."
        case "factor" | "as.factor" if argument(node, "labels", 2) and not argument(node, "levels", 1):
            return "State levels = c(...) beside the labels."
    return None


def stated_levels(node: Node) -> tuple[str, ...]:
    """All the levels, where the formula lists them."""
    if node.calls("band", "cut") or (node.calls("factor", "as.factor") and argument(node, "levels", 1)):
        value = probe(node, {})
        assert isinstance(value, Factor)
        return value.levels
    if node.calls("relevel", "addNA") and node.args and (inner := stated_levels(node.args[0])):
        return (*inner, "NA") if node.calls("addNA") else inner
    return ()
