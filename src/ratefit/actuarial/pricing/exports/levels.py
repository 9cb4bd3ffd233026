"""From a factor's expression to the small language.

The outcome wanted at each level is passed down the tree, and each function restates it for its own argument. So
`group_levels(addNA(area), ...)` ends as one lookup on the column, and no text is ever built in SQL or a workbook.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ratefit.actuarial.pricing.axes import bare
from ratefit.actuarial.pricing.exports.form import Form, Outcome, choice, form, match, number, steps
from ratefit.actuarial.pricing.exports.numerals import INFINITY
from ratefit.actuarial.pricing.exports.reading import arguments
from ratefit.errors import RatefitError
from ratefit.formula.functions import apply
from ratefit.formula.levels import UNSEEN
from ratefit.formula.syntax import Node
from ratefit.formula.values import Factor, Numbers, as_factor

if TYPE_CHECKING:
    from ratefit.actuarial.pricing.exports.translation import Translator

# A number's label has 15 digits, so those this near to it are the same level.
_SAME_LABEL = 1e-14


@dataclass(frozen=True)
class Outcomes:
    at: Mapping[str, Outcome]
    other: Outcome = None
    gap: Outcome = None

    def __getitem__(self, level: str) -> Outcome:
        return self.at.get(level, self.other)

    def by_row(self, factor: Factor) -> list[Outcome]:
        return [self.gap if code < 0 else self[factor.levels[code]] for code in factor.codes]


def by_level(reader: "Translator", node: Node, wanted: Outcomes) -> Form:
    node = bare(node)
    value = reader.value(node)
    if reader.is_fixed(node):
        if isinstance(value, str):
            return number(wanted[value])
        if isinstance(value, Numbers):
            value = as_factor(replace(value, values=np.atleast_1d(value.values)))
        return number(wanted.by_row(reader.call(node).factor(value))[0])
    if isinstance(value, Numbers):
        return _or_gap(reader.source(node), _of_number(reader, node, value, wanted), wanted)
    if node.kind == "name":
        column = reader.source(node)
        return _or_gap(column, match(column, wanted.at, wanted.at.values(), wanted.other), wanted)
    if node.calls("band", "cut"):
        return _of_bands(reader, node, wanted)
    if node.calls("ifelse"):
        given = arguments(node)
        test = reader.truth(given["test"])
        chosen = choice(test, by_level(reader, given["yes"], wanted), by_level(reader, given["no"], wanted))
        return _or_gap(choice(test, 1, 0), chosen, wanted)
    inner = node.args[node.tags.index("")] if node.calls("group_levels") else node.subject
    return by_level(reader, inner, _restated(reader, node, wanted))


def _or_gap(source: Form, present: Form, wanted: Outcomes) -> Form:
    return present if wanted.gap is None else choice(form("missing", source), wanted.gap, present)


def _restated(reader: "Translator", node: Node, wanted: Outcomes) -> Outcomes:
    if node.calls("relevel"):
        return wanted
    if node.calls("cred"):
        return replace(wanted, other=wanted[UNSEEN])
    if node.calls("addNA"):
        return replace(wanted, gap=wanted[reader.learnt[node.text]])
    if node.calls("group_levels"):
        groups = ((name, reader.labels(arg)) for name, arg in zip(node.tags, node.args) if name)
        return replace(wanted, at={**wanted.at, **{level: wanted[name] for name, levels in groups for level in levels}})
    if not node.calls("factor", "as.factor"):
        raise reader.refusal(node)
    given = arguments(node)
    if "levels" not in given and "labels" not in given:
        return wanted
    levels = reader.labels(given["levels"]) if "levels" in given else reader.learnt[node.text]
    labels = reader.labels(given["labels"]) if "labels" in given else levels
    return Outcomes({level: wanted[label] for level, label in zip(levels, labels)}, wanted.gap, wanted.gap)


def _of_number(reader: "Translator", node: Node, value: Numbers, wanted: Outcomes) -> Form:
    if value.kind == "condition":
        return choice(reader.truth(node), number(wanted["TRUE"]), number(wanted["FALSE"]))
    parsed = ((_parsed(reader, node, value, label), outcome) for label, outcome in wanted.at.items())
    found = {key: outcome for key, outcome in parsed if key is not None}
    x, keys = reader.source(node), sorted(found)
    if node.kind == "name" and all(isinstance(key, int) for key in keys):
        return match(x, keys, map(found.get, keys), wanted.other)
    edges: list[float] = []
    for key in keys:
        low, high = sorted([key, float(value.stored(key))])
        edges += [low - _SAME_LABEL * abs(low), high + max(_SAME_LABEL * abs(high), 1e-300)]
    if (np.diff(edges) <= 0).any():
        raise reader.refusal(node, "Two of its levels differ only in the last digit. Round them, or make them text.")
    outcomes = [*(each for key in keys for each in (wanted.other, found[key])), wanted.other]
    return steps(x, edges, outcomes) if keys else match(x, [], [], wanted.other)


def _parsed(reader: "Translator", node: Node, value: Numbers, label: str) -> float | None:
    """The number whose label this is. None for "north" or "007", which no number has."""
    try:
        key = reader.call(node).day(label) if value.kind == "date" else float(label)
    except (RatefitError, ValueError):
        return None
    if value.kind != "date" and label.lstrip("-").isdecimal() and str(int(label)) == label:
        return int(label)
    if as_factor(Numbers(np.array([key]), value.kind)).levels != (label,):
        return None
    return int(key) if key.is_integer() and abs(key) < 2**53 else float(np.clip(key, -INFINITY, INFINITY))


def _of_bands(reader: "Translator", node: Node, wanted: Outcomes) -> Form:
    """The function itself says which band holds each break and each stretch between, so it is not restated here."""
    given, call = arguments(node), reader.call(node)
    value = call.numbers(reader.value(given["x"]))
    stated = call.floats("breaks", reader.value(given["breaks"]), value)
    edges = np.sort(reader.learnt[node.text] if node.calls("cut") and len(stated) == 1 else stated)

    def at(points: np.ndarray) -> list[Outcome]:
        values = [Numbers(points, value.kind) if arg is given["x"] else reader.value(arg) for arg in node.args]
        return wanted.by_row(call.factor(apply(call, values)))

    inner = edges[np.isfinite(edges)]
    between = at(np.append(np.nextafter(inner, -np.inf), np.finfo(float).max))
    closed_right = at(inner)[1:-1] == between[1:-2] if len(inner) > 2 else at(inner)[:1] == between[:1]
    x, roundings = reader.source(bare(given["x"])), (inner, value.stored(inner))
    limits = np.maximum(*roundings) if closed_right else np.minimum(*roundings)
    banded = steps(x, limits.tolist(), between, closed_right=closed_right) if len(inner) else match(x, [], [], *between)
    for edge, outcome in zip(edges, at(edges)):
        if outcome != between[np.searchsorted(inner, edge, "left" if closed_right else "right")]:
            keys = np.clip(sorted({edge, float(value.stored(edge))}), -INFINITY, INFINITY).tolist()
            banded = choice(form("=", match(x, keys, [1] * len(keys), 0), 1), number(outcome), banded)
    return _or_gap(x, banded, wanted)
