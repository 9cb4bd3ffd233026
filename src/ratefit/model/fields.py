"""The values of a saved file, held to their types. A checksum finds accidents, but any program can write one."""

import math
from collections.abc import Mapping
from dataclasses import is_dataclass
from functools import cache
from itertools import pairwise
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from ratefit.arrays import Floats
from ratefit.formula.bases import Basis, Orthogonal, Powers, Smooth, Spline
from ratefit.formula.coding import Variable
from ratefit.formula.curves import MAX_DEGREE, MAX_KNOTS
from ratefit.formula.parser import parse_expression
from ratefit.formula.penalised import MAX_BASIS
from ratefit.formula.syntax import SURROGATE, Node

# Any larger number overflows when it is squared.
MAX_MAGNITUDE = 1e154
BASES: dict[str, Any] = {"powers": Powers, "orthogonal": Orthogonal, "spline": Spline, "smooth": Smooth}
_CURVES = {"ns": Spline, "bs": Spline, "poly": Powers | Orthogonal, "s": Smooth}
# What each other function learns, where that is not one number.
_LEARNT: dict[str, Any] = {
    **dict.fromkeys(("cut", "quantile", "range"), list[float]),
    **dict.fromkeys(("factor", "as.factor"), list[str]),
    **dict.fromkeys(("addNA", "fuse"), str),
    "scale": tuple[float, float],
}
_hints = cache(get_type_hints)


def require(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def typed(kind: Any, value: Any) -> Any:
    """JSON's value as the annotation `kind`, which may be a dataclass. Otherwise a ValueError."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        for part in parts:
            try:
                return typed(part, value)
            except ValueError:
                continue
    elif origin in (list, tuple) and isinstance(value, list):
        kinds = [parts[0]] * len(value) if origin is list or parts[-1] is ... else parts
        if len(kinds) == len(value):
            return origin(map(typed, kinds, value))
    elif origin in (dict, Mapping) and isinstance(value, dict):
        return {typed(str, key): typed(parts[1], item) for key, item in value.items()}
    elif isinstance(kind, type) and is_dataclass(kind) and isinstance(value, dict):
        if value.keys() <= (hints := _hints(kind)).keys():
            return kind(**{name: typed(hints[name], item) for name, item in value.items()})
    elif kind is float and (isinstance(value, int) or value in ("nan", "inf", "-inf")):
        return float(value)
    elif value in parts if origin is Literal else _is_scalar(kind, value):
        return value
    raise ValueError(f"{value!r:.60} is out of place")


def _is_scalar(kind: Any, value: Any) -> bool:
    is_broken = isinstance(value, str) and SURROGATE.search(value)
    return kind in (type(value), object) and not isinstance(value, list | dict) and not is_broken


def numbers(values: Any, shape: tuple[int | None, ...], *, finite: bool = True) -> Floats:
    """An array of this shape, in which None stands for any length."""
    array = np.array(values, dtype=float)
    array = array.reshape(0, 0) if len(shape) == 2 and array.shape == (0,) else array
    fits = array.ndim == len(shape) and all(size in (None, found) for size, found in zip(shape, array.shape))
    require(fits, f"an array has the shape {array.shape}, where {shape} is needed")
    present = np.isfinite(array)
    require(not finite or present.all(), "a number is missing or infinite")
    require(np.abs(array).max(initial=0, where=present) <= MAX_MAGNITUDE, f"a number is over {MAX_MAGNITUDE:g}")
    return array


def learnt_from(saved: dict[str, Any]) -> dict[str, Any]:
    """By the text of each call, what it learnt."""
    return {text: _learnt(parse_expression(text), dict(fields)) for text, fields in saved.items()}


def _learnt(node: Node, fields: dict[str, Any]) -> Any:
    if (kind := fields.pop("kind")) == "value":
        value = typed(_LEARNT.get(node.value, float), fields["value"])
        return list(value) if isinstance(value, tuple) else value
    basis = typed(BASES[kind], fields)
    require(_is_sound(basis) and isinstance(basis, _CURVES.get(node.value, ())), f"{node.brief} has no such basis")
    return basis


def _is_sound(basis: Basis) -> bool:
    if isinstance(basis, Powers):
        return 1 <= basis.width <= MAX_DEGREE
    if isinstance(basis, Orthogonal):
        numbers(basis.centres, (None,))
        norms = numbers(basis.norms, (basis.width + 1,))
        return 1 <= basis.width <= MAX_DEGREE and norms.min() > 1 / MAX_MAGNITUDE
    low, high = basis.boundary
    if not 0 < high - low < math.inf:
        return False
    if isinstance(basis, Smooth):
        return 3 <= len(numbers(basis.centres, (None,))) < MAX_BASIS
    in_order = all(a <= b for a, b in pairwise((low, *basis.knots, high)))
    has_degree = basis.degree == 3 if basis.natural else 1 <= basis.degree <= MAX_DEGREE
    return in_order and has_degree and len(basis.knots) <= MAX_KNOTS


def variable_from(node: Node, fields: Any, learnt: dict[str, Any]) -> Variable:
    variable: Variable = typed(Variable, fields)
    curves = [learnt[part.text] for part in node.walk() if part.calls(*_CURVES)]
    require(variable.width == (curves[0].width if curves else 1), f"{node.brief} has the wrong number of columns")
    if levels := variable.levels:
        is_sound = len(set(levels)) == len(levels) and 0 <= variable.base < len(levels) and not curves
        require(is_sound and variable.range is None, f"{node.brief} has the wrong levels")
    elif variable.range is not None:
        require(-math.inf < variable.range[0] <= variable.range[1] < math.inf, f"{node.brief} has the wrong range")
    return variable
