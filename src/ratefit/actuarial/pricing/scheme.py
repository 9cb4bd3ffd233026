"""Choosing a plan's axes and their bases from the models and the exposure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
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
from ratefit.actuarial.pricing.components import Component
from ratefit.actuarial.pricing.names import axis_names, find_axis, level_place
from ratefit.actuarial.pricing.portfolio import (
    Experience,
    LevelSums,
    Policies,
    Portfolio,
    Sizes,
    exposure_quantiles,
    few_sizes,
    sizes_of,
)
from ratefit.arrays import Floats
from ratefit.caching import cached_property
from ratefit.data.frames import as_table
from ratefit.data.partitioned import outline
from ratefit.data.table import Table
from ratefit.errors import RatefitError, listed
from ratefit.formula.levels import UNSEEN
from ratefit.formula.values import Column, Curve, Factor, Numbers, as_factor, from_series, to_series
from ratefit.formula.variables import conform
from ratefit.partitions.parts import Parts, SourceError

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

    def by_policy(self, expression: Expression, policies: Policies) -> Floats:
        """`expression` is the first of the axis."""
        value = policies.values[expression] if self.column is None else policies.columns[self.column]
        # A column of nothing but gaps has no real type.
        return np.full(len(policies.exposure), np.nan) if isinstance(value, Factor) else argument(value).values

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

    With no portfolio there are no `policies`. `gaps` counts those left out for a gap in a rating variable.
    """

    axes: list[Axis]
    grids: dict[Axis, Grid]
    held: Values
    policies: Parts[Policies] | None
    gaps: int

    @cached_property
    def axis_of(self) -> dict[Expression, Axis]:
        return {expression: axis for axis in self.axes for expression in axis.expressions}

    def ordered(self, axes: Any) -> tuple[Axis, ...]:
        return tuple(sorted(set(axes), key=lambda axis: (isinstance(axis, NumberAxis), self.axes.index(axis))))

    def columns_at(self, axis: NumberAxis, points: Floats) -> Floats:
        return axis.columns(self.grids[axis].values(axis.expressions, points))


def make_scheme(
    parts: Sequence[Component], portfolio: Portfolio | None, hold: Mapping[str, Any], base: Mapping[str, Any]
) -> Scheme:
    terms = [term for part in parts for term in part.terms]
    expressions = list(dict.fromkeys(expression for term in terms for expression in term))
    fixed = [each for each in expressions if set(each.columns) <= set(hold)]
    held = evaluate(fixed, with_held(Table([], 1, lambda _: []), hold))[0]
    free = [each for each in expressions if each not in held]
    policies = None if portfolio is None else _on_portfolio(free, portfolio, dict(hold))
    survey = _Survey() if portfolio is None or policies is None else _Survey.of(policies, outline(portfolio.source))

    groups: dict[str | Expression, list[Expression]] = {}
    for each in free:
        groups.setdefault(_number_column(each, None if policies is None else survey.numeric) or each, []).append(each)
    names = axis_names(groups)
    stated = {find_axis("base", key, dict(zip(names, groups.values()))): value for key, value in base.items()}
    axes: list[Axis] = []
    grids: dict[Axis, Grid] = {}
    for name, (key, members) in zip(names, groups.items()):
        first = members[0]
        if first.variable.levels:
            fitted = [each.variable.levels for term in terms for each in term if each == first]
            axes.append(_factor_axis(name, first, fitted, survey.levels.get(first), stated.get(name)))
            continue
        grid = replace(_bare_grid(first), column=key if isinstance(key, str) else None)
        grid = grid if policies is None else _grid(grid, first, policies)
        if name in stated:
            grid = replace(grid, base=grid.number(name, stated[name]))
        features = tuple(dict.fromkeys(filter(None, (feature_in(term, members) for term in terms))))
        origin = feature_columns(features, grid.values(members, np.array([grid.base])))[0]
        axes.append(NumberAxis(name, features, origin))
        grids[axes[-1]] = replace(grid, points=np.union1d(grid.points, [grid.base]))
    levels = {axis.expression: axis.levels for axis in axes if isinstance(axis, FactorAxis)}
    return Scheme(axes, grids, held, policies and policies.map(lambda part: _on_levels(part, levels)), survey.gaps)


def feature_in(term: Sequence[Expression], members: Sequence[Expression]) -> Feature:
    return tuple(each for each in term if each in members)


def _on_portfolio(expressions: list[Expression], portfolio: Portfolio, hold: dict[str, Any]) -> Parts[Policies]:
    names = list(dict.fromkeys(name for each in expressions for name in each.columns if name not in hold))

    def policies(part: Experience) -> Policies:
        table = with_held(part.table, hold)
        values, complete = evaluate(expressions, table) if table.height else ({}, np.zeros(0, bool))
        gaps = int((~complete).sum())
        if gaps == table.height:
            return Policies({}, {}, np.zeros(0), None, gaps)
        values = {each: _as_rated(each, value) for each, value in values.items()}
        read = {each.node.value: value for each, value in values.items() if _is_text(each, value)}
        rows = complete if gaps else slice(None)
        columns = {name: read.get(name) or from_series(table[name]).take(rows) for name in names}  # type: ignore[arg-type]
        actual = None if part.actual is None else part.actual[rows]
        return Policies(values, columns, part.exposure[rows], actual, gaps)  # type: ignore[arg-type]

    try:
        outline(portfolio.source).require(names)
        return portfolio.read(names).map(policies).kept()
    except SourceError:
        raise
    except RatefitError as error:
        raise RatefitError(
            f"Every rating variable is read from the policies, to find its exposure. {error}\nFix a control variable "
            "with hold=, or pass the policies as data=."
        ) from None


def _is_text(expression: Expression, value: Column) -> bool:
    return expression.node.kind == "name" and isinstance(value, Factor) and not value.declared


def _as_rated(expression: Expression, value: Column) -> Column:
    if expression.variable.levels and not isinstance(value, Curve):
        return as_factor(value)
    return conform(expression.node, expression.variable, value)


def _on_levels(part: Policies, levels: dict[Expression, tuple[str, ...]]) -> Policies:
    recoded = {each: v.recoded(levels[each]) for each, v in part.values.items() if isinstance(v, Factor)}
    return replace(part, values={**part.values, **recoded})


@dataclass(frozen=True)
class _Survey:
    """For each factor, the policies, exposure and any claims at its `levels`; and the columns that hold numbers."""

    levels: dict[Expression, LevelSums] = field(default_factory=dict)
    numeric: frozenset[str] = frozenset()
    gaps: int = 0

    @classmethod
    def of(cls, policies: Parts[Policies], types: Table) -> "_Survey":
        def own(part: Policies) -> tuple[dict[Expression, LevelSums], dict[str, int], int, int]:
            weights = [None, part.exposure] + [part.actual] * (part.actual is not None)
            factors = {each: value for each, value in part.values.items() if isinstance(value, Factor)}
            levels = {each: LevelSums.of(each.node.text, value, weights) for each, value in factors.items()}
            finite = {n: 1 for n, v in part.columns.items() if isinstance(v, Numbers) and np.isfinite(v.values).any()}
            return levels, finite, part.gaps, len(part.exposure)

        levels, finite, gaps, complete = policies.total(own)
        if not complete:
            raise RatefitError("Every policy has a gap in some rating variable. Fill the gaps, or use addNA().")
        dtypes = {name: types[name].dtype for name in finite}
        numeric = (name for name, dtype in dtypes.items() if dtype.is_numeric() or dtype in (pl.Date, pl.Datetime))
        return cls(levels, frozenset(numeric), gaps)


def _number_column(expression: Expression, numeric: frozenset[str] | None) -> str | None:
    """The one numeric column that a curve or slope depends on, if it is known to."""
    columns = expression.columns
    if expression.variable.levels or len(columns) != 1:
        return None
    known = expression.node.kind == "name" if numeric is None else columns[0] in numeric
    return columns[0] if known else None


def _factor_axis(
    name: str, expression: Expression, fitted: list[tuple[str, ...]], found: LevelSums | None, stated: Any
) -> FactorAxis:
    """The base is the most exposed of the levels that every model saw and that have claims."""
    present = () if found is None else tuple(compress(found.levels, found.sums[0]))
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
    if found is not None:
        _, exposure, *actual = found.on(levels)
        sizes = exposure * (actual[0] != 0 if actual else 1)
    base = int(np.where(usable, sizes, -1).argmax()) if stated is None else level_place("base", name, levels, stated)
    if not usable[base]:
        raise RatefitError(f"base: one of the models never saw {name} at {levels[base]!r}. Choose another level.")
    variable = replace(expression.variable, levels=levels, base=base)
    return FactorAxis(name, replace(expression, variable=variable))


def _grid(bare: Grid, first: Expression, policies: Parts[Policies]) -> Grid:
    """Based on the value with most exposure or, among many values, on the median."""

    def own(part: Policies) -> tuple[Sizes, bool]:
        if not len(part.exposure):
            return (part.exposure, part.exposure), False
        value = part.values[first] if bare.column is None else part.columns[bare.column]
        dated = not isinstance(value, Factor) and argument(value).kind == "date"
        return sizes_of(bare.by_policy(first, part), part.exposure), dated

    found = policies.map(own).kept()
    sizes, kind = found.map(lambda part: part[0]), "date" if any(found.each(lambda part: part[1])) else "number"
    if (few := few_sizes(sizes, _MOST_POINTS)) is None:
        points = exposure_quantiles(sizes, np.linspace(0, 1, _QUANTILES))
        return Grid(bare.column, points, float(points[_QUANTILES // 2]), kind)
    # Rounded, so that the order in which threads added cannot break a tie.
    return Grid(bare.column, few[0], float(few[0][np.round(few[1] / few[1].sum(), 12).argmax()]), kind)


def _bare_grid(expression: Expression) -> Grid:
    """With no exposure to go by, the base is as near to zero as the fitted range allows."""
    low, high = expression.variable.range or getattr(expression.basis, "boundary", (0.0, 1.0))
    return Grid(None, np.linspace(low, high, 11), float(np.clip(0, low, high)))
