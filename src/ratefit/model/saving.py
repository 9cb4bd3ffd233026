"""The saved model: versioned JSON with no row of data and no code. docs/formats.md describes it."""

import hashlib
import json
import math
import os
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
import polars as pl

from ratefit.arrays import Floats
from ratefit.data.writing import replacing
from ratefit.errors import RatefitError
from ratefit.formula.bases import Basis, Orthogonal, Powers, Smooth, Spline
from ratefit.formula.coding import Coding, Variable
from ratefit.formula.levels import level_label
from ratefit.formula.parser import parse_expression
from ratefit.formula.terms import Terms
from ratefit.model.model import Model
from ratefit.model.options import Method, Options
from ratefit.model.penalties import ElasticNet, Penalised
from ratefit.model.predictor import Predictor
from ratefit.model.sample import Account
from ratefit.solver.inverse import Inverse

FORMAT, VERSION = "ratefit-model", 1
MAX_BYTES = 2**31

_BASES: dict[str, Any] = {"powers": Powers, "orthogonal": Orthogonal, "spline": Spline, "smooth": Smooth}
_VECTORS = ("beta", "estimates", "aliasing", "separation")
_RECORDS = ("terms", "credibility", "path", "coefficients")
_COLUMN_TYPES = {str(dtype): dtype for dtype in (pl.Int64, pl.Float64, pl.String, pl.Boolean)}


def save(model: Model, path: str | os.PathLike[str]) -> None:
    file, document = _as_path(path), _document(model)
    text = json.dumps(document | {"checksum": _checksum(document)}, allow_nan=False, ensure_ascii=False)
    with replacing(file, [model.fit.sample.table.path] if model.fit else []) as draft:
        _check_replaceable(file)
        draft.write_text(text + "\n", encoding="utf-8")


def _as_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise RatefitError(f'The path is a {type(path).__name__}. Give the name of a file, such as "model.json".')
    return Path(path).expanduser()


def _check_replaceable(file: Path) -> None:
    """A data frame does not say which file it was read from, so no file that could be data is replaced."""
    if file.exists() and file.suffix.lower() != ".json":
        with file.open("rb") as stream:
            start = stream.read(100)
        if start and f'"{FORMAT}"'.encode() not in start:
            raise RatefitError(f"{file} is not a saved model, and would be overwritten. Choose another name.")


def _checksum(document: dict[str, Any]) -> str:
    """Of the content, so that the layout and the order of keys do not matter."""
    content = {key: value for key, value in document.items() if key != "checksum"}
    return hashlib.sha256(json.dumps(content, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def load(path: str | os.PathLike[str]) -> Model:
    """Open a saved model. It predicts, with intervals, exactly as the original did."""
    file = _as_path(path)
    try:
        if file.stat().st_size > MAX_BYTES:
            raise RatefitError(f"{path} is over the limit of {MAX_BYTES:,} bytes for a saved model.")
        content = file.read_bytes()
    except OSError as error:
        raise RatefitError(f"Cannot read {path}: {error.strerror}.") from error
    try:
        document = json.loads(content)
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise RatefitError(f"{path} is not a saved ratefit model, or is cut short. Write one with save() or --save.")
    if document.get("version") != VERSION:
        found = document.get("version")
        raise RatefitError(f"{path} has format version {found}, and this ratefit reads {VERSION}. Upgrade ratefit.")
    try:
        if document["checksum"] != _checksum(document):
            raise ValueError("it has changed since it was saved")
        return _model(document)
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise RatefitError(f"{path} is damaged: {cause}. Save the model again.") from error


def _plain(values: Any) -> Any:
    """JSON has no NaN or infinity, so they are written as text."""
    if isinstance(values, np.ndarray):
        return values.tolist() if np.isfinite(values).all() else _plain(values.tolist())
    if isinstance(values, list | tuple):
        return [_plain(value) for value in values]
    if isinstance(values, Mapping):
        return {str(key): _plain(value) for key, value in values.items()}
    values = values.item() if isinstance(values, np.generic) else values
    return repr(values) if isinstance(values, float) and not math.isfinite(values) else values


def _document(model: Model) -> dict[str, Any]:
    predictor, options = model.predictor, model.options
    coding, terms = predictor.coding, predictor.coding.terms
    if isinstance(options.base, Mapping):
        options = replace(options, base={name: level_label(level) for name, level in options.base.items()})
    covariance, record = predictor.covariance, model.penalised
    statistics = {name: model.statistic(name) for name in (*model.stored, "null_deviance", "loglik")}
    return _plain({
        "format": FORMAT,
        "version": VERSION,
        "options": asdict(options),
        "family": {"power": predictor.family.power, "theta": predictor.family.theta},
        "response": terms.response and terms.response.text,
        "intercept": terms.intercept,
        "terms": [[node.text for node in term] for term in terms.terms],
        "offsets": [node.text for node in terms.offsets],
        "variables": {node.text: asdict(coding.variables[node]) for node in terms.variables},
        "learnt": {text: _learnt(coding.learnt[text]) for text in _learnt_in_use(model)},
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
    })  # fmt: skip


def _learnt_in_use(model: Model) -> list[str]:
    """The calls in the formula, exposure= and weights= that learnt something. Terms since dropped are left out."""
    coding, terms = model.predictor.coding, model.predictor.coding.terms
    used = {part.text for node in (terms.response, *terms.variables, *terms.offsets) if node for part in node.walk()}
    roles = ["".join(role.split()) for role in (model.options.exposure, model.options.weights) if role]
    return sorted(t for t in coding.learnt if t in used or any("".join(t.split()) in role for role in roles))


def _learnt(value: Any) -> dict[str, Any]:
    for kind, basis in _BASES.items():
        if isinstance(value, basis):
            return {"kind": kind, **asdict(value)}
    return {"kind": "value", "value": value}


def _tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {
        name: tuple(value) if isinstance(value, list) else value for name, value in fields.items() if name != "kind"
    }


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
    variables = {parse_expression(text): Variable(**_tuples(fields)) for text, fields in document["variables"].items()}
    learnt = {
        text: fields["value"] if fields["kind"] == "value" else _BASES[fields["kind"]](**_tuples(fields))
        for text, fields in document["learnt"].items()
    }
    for node, variable in variables.items():
        basis = learnt.get(node.text)
        if variable.width > len(document["names"]) or (isinstance(basis, Basis) and basis.width != variable.width):
            raise ValueError(f"{node.text} has the wrong number of columns")
    coding = Coding(terms, variables, learnt)
    if coding.names != document["names"]:
        raise ValueError("the coefficients' names do not follow from the terms")
    return coding


def _model(document: dict[str, Any]) -> Model:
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
