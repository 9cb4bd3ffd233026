"""Each predictor as a few points to compare.

Variables that read one column, such as age and I(age^2), cannot move separately, so together they make one axis.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from ratefit.arrays import Floats
from ratefit.data.frames import as_table
from ratefit.errors import RatefitError
from ratefit.explore.explanation.fitted import column_levels, column_spread, column_type, variable_spread
from ratefit.explore.explanation.points import Spread, is_straight
from ratefit.explore.variables import level_labels
from ratefit.formula.bases import Powers, Spline
from ratefit.formula.scope import Scope
from ratefit.formula.syntax import Node
from ratefit.formula.values import Column, Curve, Factor, Numbers, to_series
from ratefit.formula.variables import conform
from ratefit.inference.effects import base_level
from ratefit.model.given import FACTOR_MAKERS
from ratefit.model.model import Model

PERCENT_STEP = 0.1
AVERAGE = "an average level"
_CURVES = ("poly", "ns", "bs", "s")
_LOG_BASES = {"log": np.e, "log2": 2.0, "log10": 10.0}


@dataclass(frozen=True)
class Axis:
    """`values` holds each of its variables at every point, and `labels` names the points.

    Effects run from `start` to each of `ends`; those of the axes that it interacts with are given at `contexts`.
    A "slope" moves by `step` and a "percent" by that share. At `origin`, if anywhere, all its columns are zero.
    `tied` variables share a column with it, but are held fixed.
    """

    name: str
    kind: Literal["levels", "slope", "percent", "curve"]
    values: dict[Node, Column]
    labels: list[str]
    start: int
    ends: list[int]
    contexts: list[int]
    origin: float | str | None
    spread: Spread | None = None
    step: float = np.nan
    tied: tuple[str, ...] = ()


def axes_of(model: Model, at: Mapping[str, Floats]) -> list[Axis]:
    nodes = model.predictor.coding.terms.variables
    reads = {node: _columns(model, node) for node in nodes}
    readers: dict[str, list[Node]] = {}
    for node, names in reads.items():
        for name in names:
            readers.setdefault(name, []).append(node)
    axes: list[Axis] = []
    done: set[Node] = set()
    for node in nodes:
        if node not in done:
            group = list(dict.fromkeys(other for name in reads[node] for other in readers[name])) or [node]
            column = reads[node][0] if all(len(reads[other]) == 1 for other in group) else None
            axes.append(_axis(model, node, group, column, at))
            done.update(axes[-1].values)
    return axes


def _columns(model: Model, node: Node) -> list[str]:
    """Without pi, T and F, where the data shows them to be constants."""
    return [name for name in node.columns if model.any_fit is None or name in model.any_fit.sample.source.names]


def _axis(model: Model, node: Node, group: list[Node], column: str | None, at: Mapping[str, Floats]) -> Axis:
    if column is not None and column in at:
        spread = _column_spread(model, column, group)
        return _over_numbers(model, column, group, spread, at[column], 0)
    if column is not None and (len(group) > 1 or _bends(model, node)):
        try:
            if axis := _over_column(model, column, group):
                return axis
        except RatefitError:  # some variable has no value at the chosen points
            pass
    tied = tuple(model.predictor.coding.shortened(other.text) for other in group if other != node)
    return replace(_alone(model, node, len(group) > 1), tied=tied)


def _bends(model: Model, node: Node) -> bool:
    """Whether it is a number whose own units would mean little, such as sqrt(x). A cap keeps the column's units."""
    plain = is_straight(node) or node.calls(*_LOG_BASES, "pmin", "pmax", "as.numeric", "ifelse", *_CURVES)
    return not plain and not model.predictor.coding.variables[node].levels


def _column_spread(model: Model, column: str, group: list[Node]) -> Spread | None:
    if model.any_fit is not None:
        return column_spread(model.any_fit.sample, column)
    for node in group:
        inner = node.args[0] if node.calls(*_CURVES, *_LOG_BASES) else node
        if inner.kind == "name" and not model.predictor.coding.variables[node].levels:
            axis = _alone(model, node, shared=True)
            if axis.name == column and axis.spread:
                return axis.spread
    return None


def _over_column(model: Model, column: str, group: list[Node]) -> Axis | None:
    if any(part.calls("is.na", "addNA") for node in group for part in node.walk()):
        return None  # a gap has an effect of its own, which no point on the column would show
    if model.any_fit is not None and (levels := column_levels(model.any_fit.sample, column)) is not None:
        return _listed(column, "levels", _evaluated(model, group, levels), list(map(str, level_labels(levels))), 0)
    if (spread := _column_spread(model, column, group)) is None:
        return None
    return _over_numbers(model, column, group, spread, spread.points, spread.middle)


def _over_numbers(model: Model, column: str, group: list[Node], spread: Spread | None, x: Floats, start: int) -> Axis:
    shown = spread or Spread.between(x.min(), x.max())
    values = _evaluated(model, group, to_series(Numbers(x, shown.kind), column))
    axis = _listed(column, "curve", values, [shown.label(point) for point in x], start)
    return replace(axis, spread=spread, origin=0.0 if _vanishes_at_zero(model, column, group) else None)


def _evaluated(model: Model, group: list[Node], points: pl.Series) -> dict[Node, Column]:
    coding = model.predictor.coding
    scope = Scope(as_table(points.to_frame()), coding.learnt, frozen=True)
    values = scope.columns(group)
    for node, value in values.items():
        scope.check_defined(node, value, None)
    return {node: conform(node, coding.variables[node], value) for node, value in values.items()}


def _vanishes_at_zero(model: Model, column: str, group: list[Node]) -> bool:
    def columns() -> Iterator[np.ndarray]:
        for node, value in _evaluated(model, group, pl.Series(column, [0.0])).items():
            if isinstance(value, Factor):
                yield value.codes - float(base_level(model.predictor.coding, node))
            else:
                yield value.basis(value.x.values) if isinstance(value, Curve) else value.values

    try:
        return not any(part.any() for part in columns())
    except RatefitError:
        return False


def _listed(
    name: str, kind: Literal["levels", "curve"], values: dict[Node, Column], labels: list[str], start: int
) -> Axis:
    points = list(range(len(labels)))
    return Axis(name, kind, values, labels, start, [point for point in points if point != start], points, None)


def _alone(model: Model, node: Node, shared: bool) -> Axis:
    coding = model.predictor.coding
    variable = coding.variables[node]
    if variable.levels:
        inner = node
        while inner.calls(*FACTOR_MAKERS, "cred") and not shared and inner.tags[0] in ("", "x"):
            inner = inner.args[0]
        values: dict[Node, Column] = {node: Factor(np.arange(len(variable.levels)), variable.levels)}
        base, labels = base_level(coding, node), list(variable.levels)
        if node.calls("cred"):
            labels[base] = AVERAGE
        return replace(_listed(coding.shortened(name_of(inner)), "levels", values, labels, base), origin=labels[base])
    if node.calls(*_CURVES):
        return _curve(model, node)
    if node.calls(*_LOG_BASES) and len(node.args) == 1:
        return _percent(model, node)
    return _slope(model, node, shared)


def name_of(node: Node) -> str:
    """A column's name without its backquotes."""
    return node.value if node.kind == "name" else node.text


def _spread(model: Model, node: Node, undo: Callable[[Floats], Floats] = np.asarray) -> Spread | None:
    """Of the variable's own values, or a curve's argument, after `undo`."""
    if model.any_fit is not None:
        return variable_spread(model.any_fit.sample, node, undo)
    ends = model.predictor.coding.variables[node].range
    return None if ends is None else Spread.between(*sorted(undo(np.array(ends))))


def _curve(model: Model, node: Node) -> Axis:
    basis, spread = model.predictor.coding.learnt[node.text], _spread(model, node)
    origin = 0.0 if isinstance(basis, Powers) else None
    if isinstance(basis, Spline) and not basis.intercept:
        origin = basis.boundary[0]
    shown = spread or (Spread.between(*basis.boundary) if isinstance(basis, Spline) else None)
    x = np.zeros(1) if shown is None else shown.points
    labels = ["0"] if shown is None else [shown.label(point) for point in x]
    inner = next((arg for tag, arg in zip(node.tags, node.args) if tag in ("", "x")), node)
    axis = _listed(name_of(inner), "curve", {node: Curve(Numbers(x), basis)}, labels, shown.middle if shown else 0)
    return replace(axis, origin=origin, spread=spread)


def _percent(model: Model, node: Node) -> Axis:
    scale = np.log(_LOG_BASES[node.value])
    spread = _spread(model, node, lambda logs: np.exp(logs * scale))
    typical = 1.0 if spread is None else spread.points[spread.middle]
    axis = _stepped(name_of(node.args[0]), node, lambda x: np.log(x) / scale, spread, typical, typical * PERCENT_STEP)
    return replace(axis, kind="percent", origin=1.0, step=PERCENT_STEP)


def _slope(model: Model, node: Node, shared: bool) -> Axis:
    name, shift, scale = (None if shared else _line(model, node)) or (name_of(node), 0.0, 1.0)
    spread = _spread(model, node, lambda values: (values - shift) / scale)
    if spread is not None and spread.two_valued:
        values: dict[Node, Column] = {node: Numbers(shift + scale * spread.points)}
        axis = _listed(name, "levels", values, [spread.label(point) for point in spread.points], 0)
        return replace(axis, origin=-shift / scale, spread=spread)
    chosen = not np.isclose(abs(scale), 1) and not any(part.calls("scale", "sd", "max") for part in node.walk())
    step = 1 / abs(scale) if chosen else 1.0 if spread is None else spread.step
    typical = 0.0 if spread is None else min(spread.points[spread.middle], max(spread.high - step, spread.low))
    return replace(_stepped(name, node, lambda x: shift + scale * x, spread, typical, step), origin=-shift / scale)


def _line(model: Model, node: Node) -> tuple[str, float, float] | None:
    """The column, shift and scale of a variable such as I(policies / 100)."""
    if node.kind == "name" or len(node.columns) != 1 or not is_straight(node):
        return None
    if model.any_fit and _columns(model, node) and not column_type(model.any_fit.sample, node.columns[0]).is_numeric():
        return None
    try:
        ends = _evaluated(model, [node], pl.Series(node.columns[0], [0.0, 2.0**40]))[node]
    except RatefitError:  # the column holds dates
        return None
    assert isinstance(ends, Numbers)
    scale = float(np.diff(ends.values)[0]) / 2.0**40
    return (node.columns[0], float(ends.values[0]), scale) if scale else None


def _stepped(
    name: str, node: Node, apply: Callable[[Floats], Floats], spread: Spread | None, typical: float, step: float
) -> Axis:
    """A typical value, one a step higher, and a low and a high one."""
    outer = [] if spread is None else [point for point in spread.points[[0, -1]] if point != typical]
    x = np.array([typical, typical + step, *outer])
    labels = [(spread or Spread.between(0, 1)).label(point) for point in x]
    contexts = sorted([0, *range(2, len(x))], key=x.__getitem__) if outer else [0, 1]
    return Axis(name, "slope", {node: Numbers(apply(x))}, labels, 0, [1], contexts, None, spread, step)
