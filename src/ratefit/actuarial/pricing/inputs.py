"""The columns that a plan reads: the kind of each, which exports need, and its value for the base risk."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from ratefit.actuarial.pricing.axes import Axis, FactorAxis, level_codes
from ratefit.actuarial.pricing.portfolio import LevelSums, Policies, Sizes, most_exposed, sizes_of, total_over
from ratefit.actuarial.pricing.scheme import Scheme
from ratefit.arrays import Floats
from ratefit.data.table import Table
from ratefit.formula.values import Factor, Numbers, from_series

Kind = Literal["text", "number", "condition", "date", "duration", "unknown"]
_WHOLE = re.compile(r"0|-?[1-9]\d*")
_DATE = re.compile(r"\d{4}-\d\d-\d\d.*")


@dataclass(frozen=True)
class Input:
    """`base` is text or a number: 0 or 1 for a condition, and days since 1970 for a date."""

    kind: Kind
    base: str | float | None
    # Whether the column was Float32, whose 0.1 is not a double's.
    single: bool = False


def plan_inputs(scheme: Scheme, table: Table | None, held: Mapping[str, Any]) -> dict[str, Input]:
    readers: dict[str, list[Axis]] = {}
    for axis in scheme.axes:
        for name in dict.fromkeys(name for each in axis.expressions for name in each.columns):
            if name not in held:
                readers.setdefault(name, []).append(axis)
    if table is None:
        return {name: _inferred(scheme, name, axes) for name, axes in readers.items()}
    return {name: _observed(scheme, table[name], axes) for name, axes in readers.items()}


def _observed(scheme: Scheme, series: pl.Series, axes: list[Axis]) -> Input:
    """The base is that of the column's own table, or else its most exposed value among the base levels."""
    assert scheme.policies is not None
    name, value = series.name, from_series(series.clear())
    factors = [axis for axis in axes if isinstance(axis, FactorAxis)]

    def at_base(part: Policies) -> Floats:
        weights = part.exposure
        for axis in factors:
            weights = weights * (level_codes(axis, part.values) == axis.base)
        return weights

    def by_level(part: Policies) -> LevelSums | None:
        column = part.columns[name]
        return LevelSums.of(name, column, [at_base(part)]) if isinstance(column, Factor) else None

    def by_value(part: Policies) -> Sizes:
        if not isinstance(column := part.columns.get(name), Numbers):
            return np.zeros(0), np.zeros(0)
        chosen = (weights := at_base(part)) > 0
        return sizes_of(column.values[chosen], weights[chosen])

    if isinstance(value, Factor):
        found = total_over(scheme.policies, by_level)
        return Input("text", found.levels[int(found.sums[0].argmax())] if found and found.sums.any() else None)
    kind: Kind = "duration" if series.dtype == pl.Duration else value.kind
    for axis in axes:
        if axis in scheme.grids and scheme.grids[axis].column == series.name:
            return Input(kind, scheme.grids[axis].base, value.single)
    return Input(kind, most_exposed(scheme.policies.map(by_value), name), value.single)


def _inferred(scheme: Scheme, name: str, axes: list[Axis]) -> Input:
    """With no data, from the way that the formula uses the column."""
    for axis in axes:
        node = axis.expressions[0].node
        wrapped = node.calls("factor", "as.factor") and len(node.args) == 1 and node.args[0].kind == "name"
        if isinstance(axis, FactorAxis) and (wrapped or node.kind == "name"):
            if set(axis.levels) == {"FALSE", "TRUE"}:
                return Input("condition", float(axis.levels[axis.base] == "TRUE"))
            if wrapped and all(map(_WHOLE.fullmatch, axis.levels)):
                return Input("number", float(axis.levels[axis.base]))
            unclear = wrapped and any(_DATE.fullmatch(v) or re.fullmatch(r"-?\d*\.\d+", v) for v in axis.levels)
            return Input("unknown" if unclear else "text", axis.levels[axis.base])
    for part in (part for axis in axes for each in axis.expressions for part in each.node.walk()):
        any_kind = part.calls("factor", "addNA", "relevel", "group_levels", "is.na") or part.value.startswith("as.")
        direct = any(arg.kind == "name" and arg.value == name for arg in part.args)
        if direct and (any_kind or any(inner.kind == "string" for inner in part.walk())):
            return Input("unknown", None)
    bases = [scheme.grids[axis].base for axis in axes if axis in scheme.grids and scheme.grids[axis].column == name]
    return Input("number", bases[0] if bases else None)
