"""The functions that a formula may call, and how R's arguments reach them."""

import inspect
from collections.abc import Callable
from functools import cache

import numpy as np

from ratefit.errors import suggestion
from ratefit.formula import arithmetic, curves, factors, penalised
from ratefit.formula.call import Call
from ratefit.formula.syntax import Node
from ratefit.formula.values import Value

FUNCTIONS: dict[str, Callable[..., Value]] = {
    "I": arithmetic.identity,
    "c": arithmetic.combine,
    "seq": arithmetic.seq,
    "log": arithmetic.log,
    "log1p": arithmetic.elementwise(np.log1p),
    "log2": arithmetic.elementwise(np.log2),
    "log10": arithmetic.elementwise(np.log10),
    "exp": arithmetic.elementwise(np.exp),
    "sqrt": arithmetic.elementwise(np.sqrt),
    "abs": arithmetic.elementwise(np.abs),
    "sin": arithmetic.elementwise(np.sin),
    "cos": arithmetic.elementwise(np.cos),
    "floor": arithmetic.elementwise(np.floor),
    "ceiling": arithmetic.elementwise(np.ceil),
    "round": arithmetic.rounded,
    "boxcox": arithmetic.boxcox,
    "pmin": arithmetic.extreme(np.minimum, np.fmin),
    "pmax": arithmetic.extreme(np.maximum, np.fmax),
    "ifelse": arithmetic.ifelse,
    "is.na": arithmetic.is_na,
    "as.numeric": arithmetic.as_numeric,
    "as.integer": arithmetic.as_integer,
    "as.Date": arithmetic.as_date,
    "factor": factors.factor,
    "as.factor": factors.factor,
    "addNA": factors.add_na,
    "relevel": factors.relevel,
    "group_levels": factors.group_levels,
    "cut": factors.cut,
    "band": factors.band,
    "poly": curves.poly,
    "bs": curves.bs,
    "ns": curves.ns,
    "s": penalised.smooth,
    "cred": penalised.cred,
    "fuse": penalised.fuse,
    "scale": curves.scale,
    "quantile": curves.quantile,
    "range": curves.value_range,
    "mean": curves.summary(lambda x: x.mean()),
    "median": curves.summary(lambda x: float(x.quantiles(0.5))),
    "sd": curves.summary(lambda x: x.spread(x.mean()), spread=True),
    "min": curves.summary(lambda x: x.range[0]),
    "max": curves.summary(lambda x: x.range[1]),
}

_MISPLACED = {
    "offset": "offset() is a term of its own, added with +.",
    "cbind": "cbind(successes, failures) can only be the response of a binomial model.",
    "interaction": "There is no function interaction(). Write a:b.",
    "C": "There is no function C(). Write factor().",
}


def check_known(node: Node) -> None:
    if node.value not in FUNCTIONS:
        unknown = f"There is no function {node.value}(). {suggestion(node.value, [*FUNCTIONS, 'offset'])}"
        raise node.error(_MISPLACED.get(node.value, unknown))


@cache
def _signature(function: str) -> inspect.Signature:
    return inspect.signature(FUNCTIONS[function])


def apply(call: Call, values: list[Value]) -> Value:
    """Match arguments as R does: by keyword first, then the rest by position."""
    node = call.node
    positional = [value for keyword, value in zip(node.tags, values) if not keyword]
    named = {keyword: value for keyword, value in zip(node.tags, values) if keyword}
    if len(positional) + len(named) < len(values):
        raise call.error("an argument is given twice.")
    if node.value == "group_levels":
        if len(positional) != 1 or not named:
            raise call.error('name each group, as in group_levels(area, north = c("A", "B")).')
        return factors.group_levels(call, positional[0], named)

    parameters = list(_signature(node.value).parameters.values())[1:]
    known = {p.name.strip("_").replace("_", "."): p.name for p in parameters if p.kind != p.VAR_POSITIONAL}
    for keyword in named:
        if keyword.lower() not in known:
            raise call.error(f"there is no argument {keyword!r}. {suggestion(keyword, known) if known else ''}")
    keywords = {known[keyword.lower()]: value for keyword, value in named.items()}
    if not any(p.kind == p.VAR_POSITIONAL for p in parameters):
        free = [p.name for p in parameters if p.name not in keywords]
        keywords.update(zip(free, positional))
        positional = positional[len(free) :]
    try:
        _signature(node.value).bind(call, *positional, **keywords)
    except TypeError as error:
        raise call.error(f"{error}.") from None
    return FUNCTIONS[node.value](call, *positional, **keywords)
