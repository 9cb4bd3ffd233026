"""A model from stated coefficients, such as a published one or the current tariff.

With no data to learn from, each variable is known by the formula and by the names of its coefficients.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from ratefit.arrays import Floats
from ratefit.errors import RatefitError, listed, suggestion
from ratefit.formula.coding import INTERCEPT, Coding, Variable
from ratefit.formula.levels import level_label
from ratefit.formula.parser import parse_formula
from ratefit.formula.syntax import Node
from ratefit.formula.terms import Term, Terms, check_unpenalised, expand
from ratefit.formula.values import Curve
from ratefit.formula.variables import factors_named
from ratefit.model.model import Model
from ratefit.model.options import Options
from ratefit.model.predictor import Predictor
from ratefit.model.sample import Account
from ratefit.model.stated_formula import argument, probe, stated_constants, stated_levels
from ratefit.model.tables import effects_multiply

FACTOR_MAKERS = ("factor", "as.factor", "addNA", "relevel", "group_levels", "band", "cut")


@dataclass(frozen=True)
class _Stated:
    """One coefficient. `suffixes` follow the term's variables in its name: a level, a column's number, or nothing."""

    term: Term
    suffixes: tuple[str, ...]
    value: float

    @property
    def name(self) -> str:
        return ":".join(node.text + suffix for node, suffix in zip(self.term, self.suffixes)) or INTERCEPT


def given(
    formula: str,
    coef: Mapping[str, float | Mapping[Any, float]],
    *,
    family: str,
    link: str | None = None,
    exposure: str | None = None,
    base: Mapping[str, object] | None = None,
    relativities: bool = False,
    power: float | None = None,
    theta: float | None = None,
) -> Model:
    """A model that predicts from stated coefficients. It has no standard errors. Other options are those of `glm`.

    Args:
        coef: Numbers by name, as in a fitted model's `coef`. A factor's may be a table, as in
            {"area": {"A": 0, "B": 0.2}}.
        base: Each factor's base level, unless it is listed with no effect or follows from the formula.
        relativities: Whether the numbers are exponentiated: the base rate, and what multiplies it.
    """
    options = Options("given", family, link, power, theta, exposure)
    kind, terms = options.make_family(), _terms(formula)
    if options.estimates_shape:  # predictions do not need it, and a starting value must not pass for a stated one
        kind = replace(kind, power=np.nan) if kind.name == "tweedie" else replace(kind, theta=np.nan)
    if relativities and not effects_multiply(kind.link.name, terms.response):
        raise RatefitError(f'With the {kind.link.name} link, effects do not multiply. Relativities need link="log".')
    learnt, stated = stated_constants(terms), list(_read(coef, terms, relativities))
    coding = _with_bases(
        Coding(terms, {node: _variable(node, stated, learnt) for node in terms.variables}, learnt), stated, base
    )
    beta, zeros = _in_order(coding, stated), np.zeros(coding.width)
    bases = {node.text: v.levels[v.base] for node, v in coding.variables.items() if v.levels}
    predictor = Predictor(coding, kind, exposure, beta, beta, None, zeros, zeros)
    return Model(replace(options, base=bases or None), predictor, Account(), {})


def _terms(formula: str) -> Terms:
    if "." in parse_formula(formula)[1].columns:
        raise RatefitError("A dot stands for the data's columns, and given() has no data. Write the terms out.")
    terms = expand(formula)
    check_unpenalised(terms.terms, "given()")
    return terms


def _read(coef: Mapping[str, Any], terms: Terms, relativities: bool) -> Iterator[_Stated]:
    if not isinstance(coef, Mapping) or not all(isinstance(name, str) for name in coef):
        raise RatefitError('coef must be a dict of numbers by name, as in {"(Intercept)": 700, "age": 48}.')
    # The term that spells out most of a name has it: "age_bandB" is not the level "_bandB" of age.
    ordered = sorted(terms.terms, key=lambda term: (-len(term), -sum(len(node.text) for node in term)))
    patterns = [(term, re.compile(":".join(map(_pattern, term)), re.DOTALL)) for term in ordered]
    patterns += [((), re.compile(re.escape(INTERCEPT)))] * terms.intercept
    crossed = re.compile("|".join(":" + _pattern(node) for node in terms.variables) or "$^")
    for name, value in coef.items():
        if isinstance(value, Mapping):
            node = _factor_named("coef", name, [term[0] for term in terms.terms if len(term) == 1])
            for level, number in value.items():
                yield _Stated((node,), (level_label(level),), _number(f"{name} {level}", number, relativities))
            continue
        matches = ((term, found.groups()) for term, pattern in patterns if (found := pattern.fullmatch(name)))
        match = next((m for m in matches if not any(map(crossed.search, m[1]))), None)
        if match is None:
            hint = suggestion(name, [INTERCEPT] * terms.intercept + terms.labels)
            raise RatefitError(f"The formula has no term for the coefficient {name!r}. {hint}")
        yield _Stated(*match, _number(name, value, relativities))


def _pattern(node: Node) -> str:
    """A variable, however a call is spaced, and then its suffix."""
    spelt = re.escape(node.text) if node.kind == "name" else r"\s*".join(map(re.escape, "".join(node.text.split())))
    return spelt + "(.*?)"


def _factor_named(option: str, name: str, factors: list[Node]) -> Node:
    found = factors_named(name, factors, required=False)
    found = [node for node in found if node.calls(*FACTOR_MAKERS)] or found
    if len(found) != 1:
        hint = suggestion(name, [node.text for node in found or factors]) if factors else "It has no factor at all."
        raise RatefitError(f"{option}: the formula has no single factor {name!r}. {hint}")
    return found[0]


def _number(name: str, value: Any, relativities: bool) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not np.isfinite(float(value)):
        raise RatefitError(f"The coefficient {name!r} is {value!r}. State a finite number.")
    if relativities and not float(value) > 0:
        raise RatefitError(f"The relativity {name!r} is {value!r}. It must be above 0, and is 1 for no effect.")
    return float(np.log(float(value)) if relativities else value)


def _variable(node: Node, stated: list[_Stated], learnt: dict[str, Any]) -> Variable:
    if node.calls("poly", "ns", "bs"):
        curve = probe(node, learnt)
        assert isinstance(curve, Curve)
        return Variable(width=curve.basis.width)
    suffixes = dict.fromkeys(s.suffixes[s.term.index(node)] for s in stated if node in s.term)
    if not suffixes:
        raise RatefitError(f"No coefficient is stated for {node.text}. State it, or take it out of the formula.")
    if "" in suffixes and not node.calls(*FACTOR_MAKERS):
        return Variable()
    if "" in suffixes:
        raise RatefitError(f"{node.text} is a factor. State a number for each level, as in {{{node.text!r}: {{...}}}}.")
    levels = stated_levels(node) or (("FALSE", "TRUE") if set(suffixes) <= {"FALSE", "TRUE"} else tuple(suffixes))
    if unknown := [level for level in suffixes if level not in levels]:
        raise RatefitError(f"{node.text} has no level {unknown[0]!r}. Its levels are {listed(map(repr, levels), 20)}.")
    return Variable(levels)


def _with_bases(coding: Coding, stated: list[_Stated], base: Mapping[str, object] | None) -> Coding:
    if base is not None and not isinstance(base, Mapping):
        raise RatefitError(f'base={base!r} is not known. Pass levels by factor, as in {{"area": "C"}}.')
    variables = dict(coding.variables)
    factors = [node for node, variable in variables.items() if variable.levels]
    chosen = {_factor_named("base", name, factors): level_label(level) for name, level in (base or {}).items()}
    parts = [part for block in coding.blocks for part in block.parts]
    for node in factors:
        levels = variables[node].levels
        if node in chosen or any(part.node == node and len(part.kept) < len(levels) for part in parts):
            level = chosen[node] if node in chosen else _evident_base(node, levels, stated)
            if level not in levels and stated_levels(node):
                raise RatefitError(f"base: {node.text} has no level {level!r}. {suggestion(level, levels)}")
            levels = levels if level in levels else (level, *levels)
            variables[node] = Variable(levels, levels.index(level))
    return replace(coding, variables=variables)


def _evident_base(node: Node, levels: tuple[str, ...], stated: list[_Stated]) -> str:
    """A level that is merely absent may have been forgotten, so it is the base only where a fit would make it so."""
    if node.calls("relevel") and (ref := argument(node, "ref", 1)) and ref.kind == "string":
        return ref.value
    own = [(s.suffixes[s.term.index(node)], s) for s in stated if node in s.term]
    named, priced = {level for level, _ in own}, {level for level, s in own if s.value}
    neutral = [level for level in levels if level in named and level not in priced]
    absent = [level for level in levels if level not in named]
    if neutral and not absent:
        return neutral[0]
    if absent[:1] == [levels[0]] and not neutral:
        return levels[0]
    if absent:
        raise RatefitError(
            f"{node.text} has no coefficient for {listed(map(repr, absent))}. State it or, if that is the base level, "
            f"pass base={{{node.text!r}: {absent[0]!r}}}."
        )
    numeric = "" if node.calls(*FACTOR_MAKERS) else f" If it is a number, its coefficient is named {node.text!r}."
    raise RatefitError(
        f"{node.text} has coefficients for the levels {listed(map(repr, levels))}, but no base level. Name it, as in "
        f"base={{{node.text!r}: ...}}, or list it with a coefficient of 0 (a relativity of 1).{numeric}"
    )


def _in_order(coding: Coding, stated: list[_Stated]) -> Floats:
    values: dict[str, float] = {}
    known = set(coding.names)
    for each in stated:
        if each.name in values:
            raise RatefitError(f"The coefficient {each.name!r} is stated twice. Keep one.")
        values[each.name] = each.value
        if each.name in known:
            continue
        variables = [coding.variables[node] for node in each.term]
        if not any(v.levels and v.levels[v.base] == suffix for v, suffix in zip(variables, each.suffixes)):
            raise RatefitError(f"The formula has no coefficient {each.name!r}. {suggestion(each.name, coding.names)}")
        if each.value:
            raise RatefitError(
                f"{each.name!r} is at a base level, so its coefficient must be 0 (a relativity of 1). Choose another "
                "base, or state the other levels relative to it."
            )
    if missing := [name for name in coding.names if name not in values]:
        raise RatefitError(
            f"No coefficient is stated for {listed(map(repr, missing))}. Where there is no effect, state 0 (a "
            "relativity of 1)."
        )
    return np.array([values[name] for name in coding.names])
