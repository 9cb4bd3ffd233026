"""Choosing a plan's axes and their bases from the models and the exposure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from ratefit.actuarial.pricing.axes import (
    Axis,
    Expression,
    FactorAxis,
    Feature,
    NumberAxis,
    Values,
    argument,
    evaluate,
    feature_columns,
    with_held,
)
from ratefit.actuarial.pricing.components import Component, Experience
from ratefit.actuarial.pricing.names import axis_names, find_axis, level_place
from ratefit.arrays import Floats, Mask
from ratefit.data.frames import as_table
from ratefit.data.table import Table
from ratefit.errors import RatefitError, listed
from ratefit.formula.levels import UNSEEN
from ratefit.formula.values import Column, Curve, Numbers, as_factor, from_series, to_series
from ratefit.formula.variables import conform

# A number with more distinct values than this is shown at quantiles of the exposure.
_MOST_POINTS = 120
_QUANTILES = 21


@dataclass(frozen=True, eq=False)
class Grid:
    """The values at which a number is shown: those of its `column`, or else of its one expression's argument."""

    column: str | None
    points: Floats
    base: float
    kind: Any = "number"
    by_policy: Floats | None = None

    def values(self, expressions: Sequence[Expression], points: Floats) -> Values:
        numbers = Numbers(points, self.kind)
        if self.column is None:
            return {each: numbers if each.basis is None else Curve(numbers, each.basis) for each in expressions}
        return evaluate(expressions, as_table(to_series(numbers, self.column).to_frame()))[0]

    def number(self, name: str, value: Any) -> float:
        stated = from_series(pl.Series(name, [value]))
        if not isinstance(stated, Numbers) or stated.kind != self.kind or not np.isfinite(stated.values[0]):
            raise RatefitError(f"{name} takes a {self.kind}, and {value!r} is not one.")
        return float(stated.values[0])


@dataclass(frozen=True, eq=False)
class Scheme:
    """`held` has the one-row values of the expressions that only read held columns.

    `values` and `exposure` are for the portfolio's `complete` rows; with no portfolio there are none.
    """

    axes: list[Axis]
    grids: dict[Axis, Grid]
    held: Values
    values: Values
    exposure: Floats | None
    complete: Mask | None

    @cached_property
    def axis_of(self) -> dict[Expression, Axis]:
        return {expression: axis for axis in self.axes for expression in axis.expressions}

    def ordered(self, axes: Any) -> tuple[Axis, ...]:
        return tuple(sorted(set(axes), key=lambda axis: (isinstance(axis, NumberAxis), self.axes.index(axis))))

    def columns_at(self, axis: NumberAxis, points: Floats) -> Floats:
        return axis.columns(self.grids[axis].values(axis.expressions, points))


def make_scheme(
    parts: Sequence[Component], portfolio: Experience | None, hold: Mapping[str, Any], base: Mapping[str, Any]
) -> Scheme:
    terms = [term for part in parts for term in part.terms]
    expressions = list(dict.fromkeys(expression for term in terms for expression in term))
    fixed = [each for each in expressions if set(each.columns) <= set(hold)]
    held = evaluate(fixed, with_held(Table([], 1, lambda _: []), hold))[0]
    free = [each for each in expressions if each not in held]
    table = None if portfolio is None else with_held(portfolio.table, hold)
    values, complete = ({}, None) if table is None else _on_portfolio(free, table)
    exposure = None if portfolio is None else portfolio.exposure[complete]
    actual = None if portfolio is None or portfolio.actual is None else portfolio.actual[complete]

    groups: dict[str | Expression, list[Expression]] = {}
    for each in free:
        groups.setdefault(_number_column(each, table) or each, []).append(each)
    names = axis_names(groups)
    stated = {find_axis("base", key, dict(zip(names, groups.values()))): value for key, value in base.items()}
    axes: list[Axis] = []
    grids: dict[Axis, Grid] = {}
    for name, (key, members) in zip(names, groups.items()):
        first = members[0]
        if first.variable.levels:
            fitted = [each.variable.levels for term in terms for each in term if each == first]
            axis, value = _factor_axis(name, first, fitted, values.get(first), exposure, actual, stated.get(name))
            values |= {} if value is None else {first: value}
            axes.append(axis)
            continue
        numbers = None if table is None else argument(values[first])
        if isinstance(key, str) and table is not None and complete is not None:
            numbers = argument(from_series(table[key])).take(complete)
        grid = _bare_grid(first) if numbers is None or exposure is None else _grid(numbers, exposure)
        grid = replace(grid, column=key if isinstance(key, str) else None)
        if name in stated:
            grid = replace(grid, base=grid.number(name, stated[name]))
        features = tuple(dict.fromkeys(filter(None, (feature_in(term, members) for term in terms))))
        origin = feature_columns(features, grid.values(members, np.array([grid.base])))[0]
        axes.append(NumberAxis(name, features, origin))
        grids[axes[-1]] = replace(grid, points=np.union1d(grid.points, [grid.base]))
    return Scheme(axes, grids, held, values, exposure, complete)


def feature_in(term: Sequence[Expression], members: Sequence[Expression]) -> Feature:
    return tuple(each for each in term if each in members)


def _on_portfolio(expressions: list[Expression], table: Table) -> tuple[dict[Expression, Column], Mask]:
    try:
        values, complete = evaluate(expressions, table)
    except RatefitError as error:
        raise RatefitError(
            f"Every rating variable is read from the policies, to find its exposure. {error}\nFix a control variable "
            "with hold=, or pass the policies as data=."
        ) from None
    if not complete.any():
        raise RatefitError("Every policy has a gap in some rating variable. Fill the gaps, or use addNA().")
    numbers = {each: conform(each.node, each.variable, v) for each, v in values.items() if not each.variable.levels}
    return values | numbers, complete


def _number_column(expression: Expression, table: Table | None) -> str | None:
    """The one numeric column that a curve or slope depends on, if it is known to."""
    columns = expression.columns
    if expression.variable.levels or len(columns) != 1:
        return None
    if table is None:
        return columns[0] if expression.node.kind == "name" else None
    series = table[columns[0]]
    is_number = series.dtype.is_numeric() or series.dtype in (pl.Date, pl.Datetime)
    return columns[0] if is_number and series.cast(pl.Float64).is_finite().any() else None


def _factor_axis(
    name: str,
    expression: Expression,
    fitted: list[tuple[str, ...]],
    value: Column | None,
    exposure: Floats | None,
    actual: Floats | None,
    stated: Any,
) -> tuple[FactorAxis, Column | None]:
    """The base is the most exposed of the levels that every model saw and that have claims."""
    assert not isinstance(value, Curve)
    factor = None if value is None else as_factor(value).without_unused()
    present = () if factor is None else factor.levels
    own = expression.variable.levels
    leading = present if set(own) < set(present) else own
    levels = tuple(dict.fromkeys([*leading, *present, *(level for each in fitted for level in each)]))
    if expression.node.calls("cred"):
        levels = tuple(sorted(levels, key=UNSEEN.__eq__))
    common = set(levels).intersection(*fitted)
    if not common:
        raise RatefitError(f"The two models share no level of {name}. One has {listed(map(repr, own), 4)}.")
    usable = np.array([level in common for level in levels])
    sizes = np.array([level == own[expression.variable.base] for level in levels]) * 1.0
    if factor is not None:
        factor = factor.recoded(levels)
        sizes = factor.counts(exposure) * (1 if actual is None else factor.counts(actual) != 0)
    base = int(np.where(usable, sizes, -1).argmax()) if stated is None else level_place("base", name, levels, stated)
    if not usable[base]:
        raise RatefitError(f"base: one of the models never saw {name} at {levels[base]!r}. Choose another level.")
    variable = replace(expression.variable, levels=levels, base=base)
    return FactorAxis(name, replace(expression, variable=variable)), factor


def _grid(numbers: Numbers, exposure: Floats) -> Grid:
    """Based on the value with most exposure or, among many values, on the median."""
    cells = pl.DataFrame({"x": numbers.values, "exposure": exposure}).filter(pl.col("x").is_finite())
    points, sizes = cells.group_by("x").sum().sort("x").to_numpy().T
    # Rounded, so that the order in which threads added cannot break a tie.
    base = points[np.round(sizes / sizes.sum(), 12).argmax()]
    if len(points) > _MOST_POINTS:
        shares = np.round(sizes.cumsum() / sizes.sum(), 12)
        points = points[np.searchsorted(shares, np.linspace(0, 1, _QUANTILES)).clip(max=len(points) - 1)]
        base = points[_QUANTILES // 2]
    return Grid(None, points, float(base), "date" if numbers.kind == "date" else "number", numbers.values)


def _bare_grid(expression: Expression) -> Grid:
    """With no exposure to go by, the base is as near to zero as the fitted range allows."""
    low, high = expression.variable.range or getattr(expression.basis, "boundary", (0.0, 1.0))
    return Grid(None, np.linspace(low, high, 11), float(np.clip(0, low, high)))
