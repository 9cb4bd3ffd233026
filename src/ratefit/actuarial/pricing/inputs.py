"""The columns that a plan reads: the kind of each, which exports need, and its value for the base risk."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from ratefit.actuarial.pricing.axes import Axis, FactorAxis, level_codes
from ratefit.actuarial.pricing.scheme import Scheme
from ratefit.data.table import Table
from ratefit.formula.values import Factor, from_series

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
    assert scheme.exposure is not None and scheme.complete is not None
    value = from_series(series).take(scheme.complete)
    weights = scheme.exposure
    for axis in axes:
        if isinstance(axis, FactorAxis):
            weights = weights * (level_codes(axis, scheme.values) == axis.base)
    if isinstance(value, Factor):
        counts = value.counts(weights)
        return Input("text", value.levels[int(counts.argmax())] if counts.any() else None)
    kind: Kind = "duration" if series.dtype == pl.Duration else value.kind
    for axis in axes:
        if axis in scheme.grids and scheme.grids[axis].column == series.name:
            return Input(kind, scheme.grids[axis].base, value.single)
    chosen = np.isfinite(value.values) & (weights > 0)
    points, places = np.unique(value.values[chosen], return_inverse=True)
    base = float(points[np.bincount(places, weights[chosen]).argmax()]) if len(points) else None
    return Input(kind, base, value.single)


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
