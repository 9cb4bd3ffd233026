"""Learning each variable's levels or range from the fitted rows, and holding new rows to them."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from ratefit.arrays import Floats
from ratefit.errors import RatefitError, counted, listed, suggestion, warn
from ratefit.formula.call import Call
from ratefit.formula.coding import Variable
from ratefit.formula.findings import Extrapolation, NewLevels, worded
from ratefit.formula.levels import (
    MAX_CREDIBILITY_LEVELS,
    MAX_FUSED_LEVELS,
    MAX_LEVELS,
    UNSEEN,
    check_level_count,
    check_not_numbers,
    level_label,
)
from ratefit.formula.syntax import Node
from ratefit.formula.values import Column, Curve, Factor, Numbers, as_factor

Base: TypeAlias = str | Mapping[str, object] | None


def learn_variable(node: Node, value: Column, rows: float) -> tuple[Variable, Column]:
    """The variable, and its values on just the levels that occur. A condition keeps both, as in R."""
    if isinstance(value, Curve):
        return Variable(range=value.x.range, width=value.basis.width), value
    if isinstance(value, Numbers) and value.kind != "condition":
        return Variable(range=value.range), value
    factor = as_factor(value) if isinstance(value, Numbers) else value.without_unused()
    if not factor.declared:
        check_not_numbers(node.text, factor.levels, rows)
    if node.calls("cred"):  # a row to each level is usual here, as in a table by postcode
        check_level_count(node.text, len(factor.levels), np.inf, MAX_CREDIBILITY_LEVELS)
    else:
        check_level_count(node.text, len(factor.levels), rows, MAX_FUSED_LEVELS if node.calls("fuse") else MAX_LEVELS)
    if len(factor.levels) < 2:
        raise RatefitError(
            f"{node.text} has only the level {factor.levels[0]!r} in the rows fitted, so it has no effect to "
            "estimate. Take it out of the formula."
        )
    if node.calls("cred"):
        if UNSEEN in factor.levels:
            raise RatefitError(f"{node.text} has the level {UNSEEN!r}, which is kept for new levels. Rename it.")
        factor = factor.recoded([*factor.levels, UNSEEN])
    return Variable(levels=factor.levels), factor


def with_bases(variables: dict[Node, Variable], base: Base, sizes: Callable[[Node], Floats]) -> dict[Node, Variable]:
    """Set the base levels. "largest" goes by the `sizes` of a factor's levels."""
    if base is None:
        return variables
    factors = {node: variable for node, variable in variables.items() if variable.levels and not node.calls("cred")}
    chosen = {}
    if isinstance(base, Mapping):
        for name, level in base.items():
            for node in factors_named(name, list(factors)):
                levels, wanted = factors[node].levels, level_label(level)
                if wanted not in levels:
                    raise RatefitError(f"base: {node.text} has no level {wanted!r}. {suggestion(wanted, levels)}")
                chosen[node] = levels.index(wanted)
    elif isinstance(base, str) and base == "largest":
        chosen = {node: int(sizes(node).argmax()) for node in factors if not node.calls("relevel")}
    else:
        raise RatefitError(f'base={base!r} is not known. Pass "largest", or levels by factor, as in {{"area": "C"}}.')
    return {node: replace(variable, base=chosen.get(node, 0)) for node, variable in variables.items()}


def factors_named(name: str, factors: list[Node], *, required: bool = True) -> list[Node]:
    """By label, however it is spaced; or else by the column that they are made from."""
    squeezed = "".join(str(name).split())
    found = [node for node in factors if "".join(node.text.split()) == squeezed]
    found = found or [node for node in factors if node.columns == [name]]
    if required and not found:
        hint = suggestion(name, [node.text for node in factors]) if factors else "It has no factor at all."
        raise RatefitError(f"base: the formula has no factor {name!r}. {hint}")
    return found


def conform(node: Node, variable: Variable, value: Column) -> Column:
    """New rows, without gaps, in the fitted variable's terms."""
    if isinstance(value, Curve):
        return value
    if not variable.levels:
        return Call(node, {}, True, None).numbers(value)
    factor = as_factor(value)
    result = factor.recoded(variable.levels)
    if (unseen := result.gaps()) is not None:
        levels = [factor.levels[code] for code in np.unique(factor.codes[unseen])]
        if node.calls("cred"):
            if words := worded(node, NewLevels(node.text, levels, int(unseen.sum()))):
                warn(words)
            return replace(result, codes=np.where(unseen, len(variable.levels) - 1, result.codes))
        raise RatefitError(
            f"{node.text} has the level {listed(map(repr, levels))} in {counted(unseen.sum())}, which the model was "
            f"not fitted to. {suggestion(levels[0], variable.levels)} Otherwise filter those rows out, or refit with "
            "group_levels() to price them as another level."
        )
    return result


def beyond_range(node: Node, variable: Variable, value: Column) -> str | None:
    """Words for any extrapolation."""
    return worded((node, variable.range), _extrapolation(node, variable, value))


def _extrapolation(node: Node, variable: Variable, value: Column) -> Extrapolation | None:
    if variable.range is None or isinstance(value, Factor):
        return None
    numbers = value.x if isinstance(value, Curve) else value
    low, high = variable.range
    slack = 1e-12 * max(abs(low), abs(high))
    if low - slack <= numbers.range[0] and numbers.range[1] <= high + slack:
        return None
    outside = numbers.values[(numbers.values < low - slack) | (numbers.values > high + slack)]
    furthest = outside[np.abs(outside - (low + high) / 2).argmax()]
    name = node.args[0].text if isinstance(value, Curve) else node.text
    return Extrapolation(name, low, high, numbers.kind == "date", len(outside), float(furthest))
