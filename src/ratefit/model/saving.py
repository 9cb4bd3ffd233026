"""The saved model: versioned JSON with no row of data and no code. docs/formats.md describes it."""

import os
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ratefit.arrays import Floats
from ratefit.data.inputs import input_paths
from ratefit.data.writing import as_path, replacing
from ratefit.errors import RatefitError
from ratefit.formula.coding import Coding
from ratefit.formula.levels import level_label
from ratefit.formula.parser import parse_expression
from ratefit.formula.terms import MAX_TERMS, Terms
from ratefit.model.documents import as_text, learnt_fields
from ratefit.model.fields import learnt_from, numbers, require, typed, variable_from
from ratefit.model.model import Model
from ratefit.model.options import Options
from ratefit.model.penalties import TERM_COLUMNS, Penalised
from ratefit.model.predictor import Predictor
from ratefit.model.sample import Account
from ratefit.solver.inverse import Inverse

FORMAT, VERSION = "ratefit-model", 1

_VECTORS = ("beta", "estimates", "aliasing", "separation")
_RECORDS = ("terms", "credibility", "path", "coefficients")
_COLUMN_TYPES = {str(dtype): dtype for dtype in (pl.Int64, pl.Float64, pl.String, pl.Boolean)}


def save(model: Model, path: str | os.PathLike[str]) -> None:
    file, text = as_path(path), as_text(_document(model), model_from)
    with replacing(file, input_paths(model.any_fit.sample.source) if model.any_fit else []) as draft:
        _check_replaceable(file)
        draft.write_text(text, encoding="utf-8", newline="\n")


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


def _coding(document: dict[str, Any]) -> Coding:
    response = typed(str | None, document["response"])
    terms = Terms(
        None if response is None else parse_expression(response),
        tuple(tuple(map(parse_expression, term)) for term in typed(list[list[str]], document["terms"])),
        tuple(map(parse_expression, typed(list[str], document["offsets"]))),
        typed(bool, document["intercept"]),
    )
    require(all(terms.terms) and len(terms.terms) <= MAX_TERMS, f"a term is empty, or there are over {MAX_TERMS:,}")
    require(all(node.calls("offset") and len(node.args) == 1 for node in terms.offsets), "an offset is no offset()")
    learnt = learnt_from(document["learnt"])
    variables = {node: variable_from(node, document["variables"][node.text], learnt) for node in terms.variables}
    coding = Coding(terms, variables, learnt)
    require(coding.names == document["names"], "the coefficients' names do not follow from the terms")
    return coding


def _inverse(saved: dict[str, Any], coding: Coding) -> Inverse:
    """With no residual degrees of freedom, it is NaN."""
    diagonal = np.array(saved["diagonal"], dtype=float)
    require(diagonal.shape == (coding.width,) and not (diagonal < 0).any(), "a variance is missing or negative")
    beyond = any((diagonal[block.columns] > 0).any() for block in coding.blocks if not block.only_factors)
    require(not beyond, "the covariance's diagonal covers more than factors")
    return Inverse(diagonal, numbers(saved["root"], (coding.width, None), finite=False))


def _predictor(document: dict[str, Any], options: Options) -> Predictor:
    coding, shape = _coding(document), typed(dict[str, float], document["family"])
    family = replace(options.make_family(), power=float(shape["power"]), theta=float(shape["theta"]))
    # Stated coefficients may leave either as NaN.
    require(not (family.power < 0 or family.theta <= 0), "the family's power or theta is out of range")
    width, covariance, partial = coding.width, document["covariance"], document.get("partial")
    covariance = None if covariance is None else _inverse(covariance, coding)
    partial = None if partial is None else (_inverse(partial, coding), numbers(partial["unknown"], (width,)))
    vectors = {name: numbers(document[name], (width,), finite=name != "estimates") for name in _VECTORS}
    return Predictor(coding, family, options.exposure, covariance=covariance, partial=partial, **vectors)


def _statistics(saved: Any) -> dict[str, float]:
    stored = {name: float(value) for name, value in typed(dict[str, float], saved).items()}
    require(all(0 <= stored.get(name, 0) < 2**63 for name in ("nobs", "rank")), "a count is out of range")
    require(not stored.get("dispersion", 0) < 0, "the dispersion is negative")
    numbers([stored.get("edf", 0)], (1,))
    return stored


def _penalised(saved: dict[str, Any]) -> Penalised:
    record = Penalised(typed(str, saved["formula"]), *(_table(saved[name]) for name in _RECORDS))
    is_whole = record.terms.schema == pl.Schema(TERM_COLUMNS) and not any(c.has_nulls() for c in record.terms[:, :4])
    require(is_whole, "the table of penalties is not whole")
    return record


def model_from(document: dict[str, Any]) -> Model:
    options, penalised = typed(Options, document["options"]), document.get("penalised")
    return Model(
        options,
        _predictor(document, options),
        typed(Account, document["rows"]),
        _statistics(document["statistics"]),
        typed(tuple[str, ...], document["cautions"]),
        None,
        _table(document["steps"]),
        None if document["smearing"] is None else _smearing(document["smearing"]),
        None if penalised is None else _penalised(penalised),
    )


def _smearing(saved: Any) -> Floats:
    points = numbers(saved, (2, None), finite=False)
    require(points.size, "the smearing has no points")
    return points


def _columns(table: pl.DataFrame | None) -> dict[str, Any] | None:
    return None if table is None else {c.name: {"type": str(c.dtype), "values": c.to_list()} for c in table}


def _table(columns: dict[str, Any] | None) -> Any:
    def series(name: str, kind: str, values: list[Any]) -> pl.Series:
        return pl.Series(name, [v and float(v) for v in values] if kind == "Float64" else values, _COLUMN_TYPES[kind])

    return None if columns is None else pl.DataFrame([series(n, c["type"], c["values"]) for n, c in columns.items()])
