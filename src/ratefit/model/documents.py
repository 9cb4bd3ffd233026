"""What saved models and plans share: JSON with a format, a version and a checksum."""

import hashlib
import json
import math
import os
from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any, TypeVar

import numpy as np
import polars as pl

from ratefit.data.writing import as_path
from ratefit.errors import RatefitError
from ratefit.model.fields import BASES

Document = dict[str, Any]
Built = TypeVar("Built")

MAX_BYTES = 2**31
_LEADING = b"\xef\xbb\xbf\xfe\xff\0 \t\r\n"
_DAMAGE = (
    ArithmeticError,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
    pl.exceptions.PolarsError,
)


def as_text(document: Document, build: Callable[[Document], object]) -> str:
    """Of a document that `build` can read back."""
    plain = _plain(document)
    try:
        build(plain)
    except _DAMAGE as error:
        raise RatefitError(
            f"It cannot be saved: {error}. Change the units or the formula, and fit it again."
        ) from error
    return json.dumps(plain | {"checksum": checksum(plain)}, allow_nan=False, ensure_ascii=False) + "\n"


def read_document(path: str | os.PathLike[str]) -> Document:
    """Empty if the file is not a JSON object."""
    file = as_path(path)
    try:
        if file.stat().st_size > MAX_BYTES:
            raise RatefitError(f"{path} is over the limit of {MAX_BYTES:,} bytes for a saved model or plan.")
        with file.open("rb") as stream:
            # A large file of data is told from its start, whatever its encoding.
            start = stream.read(1_000)
            content = start + stream.read() if start.lstrip(_LEADING)[:1] == b"{" else b""
    except OSError as error:
        raise RatefitError(f"Cannot read {path}: {error.strerror}.") from error
    try:
        document = json.loads(content)
    except (ValueError, RecursionError):
        return {}
    return document if isinstance(document, dict) else {}


def built(document: Document, version: int, build: Callable[[Document], Built], path: object) -> Built:
    if (found := document.get("version")) != version:
        raise RatefitError(
            f"{path} has format version {found!s:.20}, and this ratefit reads {version}. Upgrade ratefit."
        )
    try:
        if document["checksum"] != checksum(document):
            raise ValueError("it has changed since it was saved")
        return build(document)
    except _DAMAGE as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise RatefitError(f"{path} is damaged: {cause}. Save it again.") from error


def learnt_fields(value: Any) -> Document:
    for kind, basis in BASES.items():
        if isinstance(value, basis):
            return {"kind": kind, **asdict(value)}
    return {"kind": "value", "value": value}


def checksum(document: dict[str, Any]) -> str:
    """Of the content, so that the layout and the order of keys do not matter."""
    content = {key: value for key, value in document.items() if key != "checksum"}
    return hashlib.sha256(json.dumps(content, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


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
