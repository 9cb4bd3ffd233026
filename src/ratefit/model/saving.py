"""The saved model: versioned JSON with no row of data and no code. docs/formats.md describes it."""

import os
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
import polars as pl

from ratefit.arrays import Floats
from ratefit.data.writing import as_path, replacing
from ratefit.errors import RatefitError
from ratefit.formula.bases import Basis
from ratefit.formula.coding import Coding, Variable
from ratefit.formula.levels import level_label
from ratefit.formula.parser import parse_expression
from ratefit.formula.terms import Terms
from ratefit.model.documents import as_text, learnt_fields, learnt_from, tuples
from ratefit.model.model import Model
from ratefit.model.options import Method, Options
from ratefit.model.penalties import ElasticNet, Penalised
from ratefit.model.predictor import Predictor
from ratefit.model.sample import Account
from ratefit.solver.inverse import Inverse

FORMAT, VERSION = "ratefit-model", 1

_VECTORS = ("beta", "estimates", "aliasing", "separation")
_RECORDS = ("terms", "credibility", "path", "coefficients")
_COLUMN_TYPES = {str(dtype): dtype for dtype in (pl.Int64, pl.Float64, pl.String, pl.Boolean)}


def save(model: Model, path: str | os.PathLike[str]) -> None:
    file, text = as_path(path), as_text(_document(model))
    with replacing(file, [model.fit.sample.table.path] if model.fit else []) as draft:
        _check_replaceable(file)
        draft.write_text(text, encoding="utf-8")


def _check_replaceable(file: Path) -> None:
    """A data frame does not say which file it was read from, so no file that could be data is replaced."""
    if file.exists() and file.suffix.lower() != ".json":
        with file.open("rb") as stream:
            start = stream.read(100)
        if start and f'"{FORMAT}"'.encode() not in start:
            raise RatefitError(f"{file} is not a saved model, and would be overwritten. Choose another name.")


def _document(model: Model) -> dict[str, Any]:
    predictor, options = model.predictor, model.options
    coding, terms = predictor.coding, predictor.coding.terms
    if isinstance(options.base, Mapping):
        options = replace(options, base={name: level_label(level) for name, level in options.base.items()})
    covariance, record = predictor.covariance, model.penalised
    statistics = {name: model.statistic(name) for name in (*model.stored, "null_deviance", "loglik")}
    return {
        "format": FORMAT,
        "version": VERSION,
        "options": asdict(options),
        "family": {"power": predictor.family.power, "theta": predictor.family.theta},
        "response": terms.response and terms.response.text,
        "intercept": terms.intercept,
        "terms": [[node.text for node in term] for term in terms.terms],
        "offsets": [node.text for node in terms.offsets],
        "variables": {node.text: asdict(coding.variables[node]) for node in terms.variables},
        "learnt": {text: learnt_fields(coding.learnt[text]) for text in _learnt_in_use(model)},
        "names": coding.names,
        **{name: getattr(predictor, name) for name in _VECTORS},
        "statistics": statistics,
        "smearing": model.smearing,
        "rows": asdict(model.account),
        "cautions": model.cautions,
        "steps": _columns(model.steps),
        "penalised": record and {"formula": record.formula} | {n: _columns(getattr(record, n)) for n in _RECORDS},
        "covariance": covariance and vars(covariance),
        "partial": predictor.partial and vars(predictor.partial[0]) | {"unknown": predictor.partial[1]},
    }


def _learnt_in_use(model: Model) -> list[str]:
    """The calls in the formula, exposure= and weights= that learnt something. Terms since dropped are left out."""
    coding, terms = model.predictor.coding, model.predictor.coding.terms
    used = {part.text for node in (terms.response, *terms.variables, *terms.offsets) if node for part in node.walk()}
    roles = ["".join(role.split()) for role in (model.options.exposure, model.options.weights) if role]
    return sorted(t for t in coding.learnt if t in used or any("".join(t.split()) in role for role in roles))


def _array(values: Any, rows: int, dimensions: int = 1) -> Floats:
    array = np.array(values, dtype=float)
    array = array.reshape(0, 0) if dimensions == 2 and not rows else array
    if array.ndim != dimensions or len(array) != rows:
        raise ValueError(f"an array has the shape {array.shape} where there are {rows} coefficients")
    return array


def _coding(document: dict[str, Any]) -> Coding:
    terms = Terms(
        document["response"] and parse_expression(document["response"]),
        tuple(tuple(map(parse_expression, term)) for term in document["terms"]),
        tuple(map(parse_expression, document["offsets"])),
        bool(document["intercept"]),
    )
    variables = {parse_expression(text): Variable(**tuples(fields)) for text, fields in document["variables"].items()}
    learnt = {text: learnt_from(fields) for text, fields in document["learnt"].items()}
    for node, variable in variables.items():
        basis = learnt.get(node.text)
        if variable.width > len(document["names"]) or (isinstance(basis, Basis) and basis.width != variable.width):
            raise ValueError(f"{node.text} has the wrong number of columns")
    coding = Coding(terms, variables, learnt)
    if coding.names != document["names"]:
        raise ValueError("the coefficients' names do not follow from the terms")
    return coding


def model_from(document: dict[str, Any]) -> Model:
    fields = document["options"]
    penalty = fields.get("penalty") and ElasticNet(**fields["penalty"])
    options = Options(**fields | {"theta": fields["theta"] and float(fields["theta"]), "penalty": penalty})
    if options.method not in get_args(Method):
        raise ValueError(f"the method {options.method!r} is not known")
    coding, shape = _coding(document), document["family"]
    family = replace(options.make_family(), power=float(shape["power"]), theta=float(shape["theta"]))

    def inverse(saved: dict[str, Any]) -> Inverse:
        return Inverse(_array(saved["diagonal"], coding.width), _array(saved["root"], coding.width, 2))

    covariance, partial = document["covariance"] and inverse(document["covariance"]), document.get("partial")
    partial = partial and (inverse(partial), _array(partial["unknown"], coding.width))
    vectors = {name: _array(document[name], coding.width) for name in _VECTORS}
    predictor = Predictor(coding, family, options.exposure, covariance=covariance, partial=partial, **vectors)
    stored = {name: float(value) for name, value in document["statistics"].items()}
    saved = document.get("penalised")
    record = saved and Penalised(str(saved["formula"]), *(_table(saved[name]) for name in _RECORDS))
    smearing = None if document["smearing"] is None else _array(document["smearing"], 2, 2)
    return Model(
        options,
        predictor,
        Account(**document["rows"]),
        stored,
        tuple(document["cautions"]),
        None,
        _table(document["steps"]),
        smearing,
        record,
    )


def _columns(table: pl.DataFrame | None) -> dict[str, Any] | None:
    return None if table is None else {c.name: {"type": str(c.dtype), "values": c.to_list()} for c in table}


def _table(columns: dict[str, Any] | None) -> Any:
    def series(name: str, kind: str, values: list[Any]) -> pl.Series:
        return pl.Series(name, [v and float(v) for v in values] if kind == "Float64" else values, _COLUMN_TYPES[kind])

    return columns and pl.DataFrame([series(name, c["type"], c["values"]) for name, c in columns.items()])
