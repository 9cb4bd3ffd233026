"""The saved plan: versioned JSON with no row of data and no code. docs/exports.md describes it."""

import datetime
import math
import os
from dataclasses import asdict
from typing import Any, get_args

import numpy as np
import polars as pl

from ratefit.actuarial.pricing.axes import Axis, Expression, FactorAxis, NumberAxis, feature_width
from ratefit.actuarial.pricing.files import write
from ratefit.actuarial.pricing.inputs import Input, Kind
from ratefit.actuarial.pricing.plan import RatingPlan
from ratefit.actuarial.pricing.reconciliation import Reconciliation
from ratefit.actuarial.pricing.tables import LAYERS, RatingTable
from ratefit.arrays import Floats
from ratefit.formula.coding import Variable
from ratefit.formula.parser import parse_expression
from ratefit.model.documents import as_text, learnt_fields, learnt_from, tuples

FORMAT, VERSION = "ratefit-plan", 1
_TYPES: dict[str, Any] = {"text": pl.String, "number": pl.Float64, "date": pl.Datetime("ms")}


def save(plan: RatingPlan, path: str | os.PathLike[str]) -> None:
    write(path, as_text(_document(plan)).encode(), f'"{FORMAT}"'.encode(), plan.sources)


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


def _expression(fields: dict[str, Any]) -> Expression:
    learnt = {text: learnt_from(each) for text, each in fields["learnt"].items()}
    found = Expression(parse_expression(fields["text"]), learnt, Variable(**tuples(fields["variable"])))
    if found.variable.width != getattr(found.basis, "width", 1):
        raise ValueError(f"{found.node.text} has the wrong number of columns")
    return found


def _axis(name: str, fields: dict[str, Any]) -> Axis:
    if fields["kind"] == "factor":
        return FactorAxis(name, _expression(fields["expression"]))
    features = tuple(tuple(map(_expression, feature)) for feature in fields["features"])
    return NumberAxis(name, features, _finite(fields["origin"], (sum(map(feature_width, features)),)))


def _finite(values: Any, shape: tuple[int, ...]) -> Floats:
    array = np.array(values, dtype=float)
    if array.shape != shape or not np.isfinite(array).all():
        raise ValueError(f"an array must be finite and of the shape {shape}")
    return array


def _series(name: str, fields: dict[str, Any]) -> pl.Series:
    values = fields["values"]
    if fields["kind"] == "number":
        values = [None if value is None else float(value) for value in values]
    return pl.Series(name, values, pl.Int64 if fields["kind"] == "date" else None).cast(_TYPES[fields["kind"]])


def _table(fields: dict[str, Any], known: dict[str, Axis]) -> RatingTable:
    axes = tuple(known[name] for name in fields["axes"])
    shape = tuple(math.prod(a.size for a in axes if isinstance(a, kind)) for kind in (FactorAxis, NumberAxis))
    exhibit = pl.DataFrame([_series(name, column) for name, column in fields["exhibit"].items()])
    if exhibit.select("relativity", "note").height < shape[0] or math.prod(shape) > 10**7:
        raise ValueError("a table has the wrong number of rows")
    log, aliased, unbounded = (np.zeros(shape) if fields[k] is None else _finite(fields[k], shape) for k in LAYERS)
    return RatingTable(axes, log, aliased, unbounded, exhibit)


def plan_from(document: dict[str, Any]) -> RatingPlan:
    axes = {name: _axis(name, fields) for name, fields in document["axes"].items()}
    tables = tuple(_table(fields, axes) for fields in document["tables"])
    inputs = {name: Input(**fields) for name, fields in document["inputs"].items()}
    held = {name: _day(v["date"]) if isinstance(v, dict) else v for name, v in document["held"].items()}
    steps = {step: float(value) for step, value in document["steps"].items()}
    read = {name for axis in axes.values() for each in axis.expressions for name in each.columns}
    if tables[0].axes or not steps or not all(0 < value < np.inf for value in steps.values()):
        raise ValueError("the base rate is missing or not positive")
    if not read <= {*inputs, *held} or any(column.kind not in get_args(Kind) for column in inputs.values()):
        raise ValueError("the inputs do not follow from the axes")
    totals, cautions = Reconciliation(**document["reconciliation"]), tuple(document["cautions"])
    return RatingPlan(steps, tables, inputs, held, dict(document["formulas"]), totals, document["level"], cautions)


def _day(text: str) -> datetime.date:
    return (datetime.datetime if "T" in text else datetime.date).fromisoformat(text)
