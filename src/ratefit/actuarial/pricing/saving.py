"""The saved plan: versioned JSON with no row of data and no code. docs/formats.md describes it."""

import datetime
import math
import os
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from ratefit.actuarial.pricing.axes import Axis, Expression, FactorAxis, NumberAxis, feature_width
from ratefit.actuarial.pricing.files import write
from ratefit.actuarial.pricing.inputs import Input
from ratefit.actuarial.pricing.plan import RatingPlan
from ratefit.actuarial.pricing.reconciliation import Reconciliation
from ratefit.actuarial.pricing.tables import LAYERS, RatingTable
from ratefit.formula.parser import parse_expression
from ratefit.model.documents import as_text, learnt_fields
from ratefit.model.fields import learnt_from, numbers, require, typed, variable_from

FORMAT, VERSION = "ratefit-plan", 1
_TYPES: dict[str, Any] = {"text": pl.String, "number": pl.Float64, "date": pl.Datetime("ms")}
MAX_ENTRIES = 10**7


def save(plan: RatingPlan, path: str | os.PathLike[str]) -> None:
    write(path, as_text(_document(plan), plan_from).encode(), f'"{FORMAT}"'.encode(), plan.sources)


def _document(plan: RatingPlan) -> dict[str, Any]:
    axes = {axis.name: axis for table in plan.rating_tables for axis in table.axes}
    return {
        "format": FORMAT,
        "version": VERSION,
        "steps": plan.steps,
        "formulas": plan.formulas,
        "held": {name: {"date": v.isoformat()} if isinstance(v, datetime.date) else v for name, v in plan.held.items()},
        "inputs": {name: asdict(column) for name, column in plan.inputs.items()},
        "axes": {name: _axis_fields(axis) for name, axis in axes.items()},
        "tables": [_table_fields(table) for table in plan.rating_tables],
        "reconciliation": asdict(plan.reconciliation),
        "level": plan.level,
        "cautions": plan.cautions,
    }


def _axis_fields(axis: Axis) -> dict[str, Any]:
    def fields(each: Expression) -> dict[str, Any]:
        learnt = {text: learnt_fields(value) for text, value in each.learnt.items()}
        return {"text": each.node.text, "learnt": learnt, "variable": asdict(each.variable)}

    if isinstance(axis, FactorAxis):
        return {"kind": "factor", "expression": fields(axis.expression)}
    return {"kind": "number", "features": [list(map(fields, each)) for each in axis.features], "origin": axis.origin}


def _table_fields(table: RatingTable) -> dict[str, Any]:
    kinds = {str(dtype): kind for kind, dtype in _TYPES.items()}
    return {
        "axes": [axis.name for axis in table.axes],
        **{layer: getattr(table, layer) if getattr(table, layer).any() else None for layer in LAYERS},
        "exhibit": {c.name: {"kind": kinds[str(c.dtype)], "values": c.to_physical().to_list()} for c in table.exhibit},
    }


def _expression(fields: dict[str, Any], *, of_levels: bool) -> Expression:
    node, learnt = parse_expression(fields["text"]), learnt_from(fields["learnt"])
    variable = variable_from(node, fields["variable"], learnt)
    require(bool(variable.levels) == of_levels, f"{node.brief} is on the wrong kind of axis")
    return Expression(node, learnt, variable)


def _axis(name: str, fields: dict[str, Any]) -> Axis:
    if fields["kind"] == "factor":
        return FactorAxis(name, _expression(fields["expression"], of_levels=True))
    features = tuple(tuple(_expression(each, of_levels=False) for each in feature) for feature in fields["features"])
    require(features and all(features), f"the axis {name} is empty")
    return NumberAxis(name, features, numbers(fields["origin"], (sum(map(feature_width, features)),)))


def _series(name: str, fields: dict[str, Any]) -> pl.Series:
    kind, values = fields["kind"], list(fields["values"])
    if kind == "number":
        values = [None if value is None else float(value) for value in values]
    return pl.Series(name, values, pl.Int64 if kind == "date" else _TYPES[kind]).cast(_TYPES[kind])


def _table(fields: dict[str, Any], known: dict[str, Axis]) -> RatingTable:
    axes = tuple(known[name] for name in typed(list[str], fields["axes"]))
    shape = tuple(math.prod(a.size for a in axes if isinstance(a, kind)) for kind in (FactorAxis, NumberAxis))
    exhibit = pl.DataFrame([_series(name, column) for name, column in fields["exhibit"].items()])
    require(exhibit.select("relativity", "note").dtypes == [pl.Float64, pl.String], "a table has the wrong columns")
    require(exhibit.height >= shape[0], "a table has too few rows")
    require(math.prod(shape) <= MAX_ENTRIES, f"a table is over the limit of {MAX_ENTRIES:,} entries")
    log, aliased, unbounded = (np.zeros(shape) if fields[k] is None else numbers(fields[k], shape) for k in LAYERS)
    return RatingTable(axes, log, aliased, unbounded, exhibit)


def _held(value: Any) -> Any:
    return _day(value["date"]) if isinstance(value, dict) else typed(object, value)


def plan_from(document: dict[str, Any]) -> RatingPlan:
    axes = {typed(str, name): _axis(name, fields) for name, fields in document["axes"].items()}
    tables = tuple(_table(fields, axes) for fields in document["tables"])
    inputs = typed(dict[str, Input], document["inputs"])
    held = {typed(str, name): _held(value) for name, value in document["held"].items()}
    steps = {step: float(value) for step, value in typed(dict[str, float], document["steps"]).items()}
    read = {name for axis in axes.values() for each in axis.expressions for name in each.columns}
    is_positive = all(0 < value < np.inf for value in (*steps.values(), math.prod(steps.values())))
    require(steps and is_positive and not tables[0].axes, "the base rate is missing or not positive")
    require(read <= {*inputs, *held} and not inputs.keys() & held.keys(), "the inputs do not follow from the axes")
    return RatingPlan(
        steps,
        tables,
        inputs,
        held,
        typed(dict[str, str], document["formulas"]),
        typed(Reconciliation, document["reconciliation"]),
        typed(float, document["level"]),
        typed(tuple[str, ...], document["cautions"]),
    )


def _day(text: str) -> datetime.date:
    return (datetime.datetime if "T" in text else datetime.date).fromisoformat(text)
