"""From the syntax tree of a formula's expression to the small language: numbers and truths."""

import math
from collections.abc import Callable
from functools import reduce

import numpy as np

from ratefit.actuarial.pricing.axes import bare
from ratefit.actuarial.pricing.exports import numerals
from ratefit.actuarial.pricing.exports.form import GAP, Form, balanced, choice, differs, form, match, number
from ratefit.actuarial.pricing.exports.levels import Outcomes, by_level
from ratefit.actuarial.pricing.exports.numerals import INFINITY
from ratefit.actuarial.pricing.exports.reading import Reader, arguments
from ratefit.formula.syntax import Node
from ratefit.formula.values import Factor, Numbers

_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
# A longer sum is added in pairs, and not from left to right, to keep the tree shallow.
_LONGEST_CHAIN = 30
_LOG_BASES = {"log": math.e, "log2": 2.0, "log10": 10.0}
_OF_ONE: dict[str, Callable[[Form], Form]] = {
    "exp": lambda x: form("exp", x),
    "sin": lambda x: form("sin", x),
    "cos": lambda x: form("cos", x),
    "floor": lambda x: form("floor", x),
    "ceiling": numerals.ceiling,
    "sqrt": numerals.sqrt,
}
_OF_TWO: dict[str, Callable[[Form, Form], Form]] = {
    "+": Form.__add__,
    "-": Form.__sub__,
    "*": Form.__mul__,
    "^": numerals.power,
    "%/%": numerals.quotient,
    "%%": lambda a, b: a - b * numerals.quotient(a, b),
}


class Translator(Reader):
    """With `saturate`, the infinity of log(0) or 1/0 is a very large number, fit to be compared, and not a gap."""

    def numeric(self, node: Node, *, saturate: bool = False) -> Form:
        node = bare(node)
        value = self.call(node).numbers(self.value(node))
        if self.is_fixed(node):
            stated = float(value.values.ravel()[0])
            return number(np.clip(stated, -INFINITY, INFINITY)) if saturate or np.isfinite(stated) else GAP
        if node.kind == "name":
            return Form("column", value=node.value)
        if _is_test(node):
            return choice(self.truth(node), 1, 0)
        return self._call(node, saturate) if node.kind == "call" else self._arithmetic(node, saturate)

    def _arithmetic(self, node: Node, saturate: bool) -> Form:
        if len(node.args) == 1:
            x = self.numeric(node.args[0], saturate=saturate)
            return number(0) - x if node.value == "-" else x
        first, *rest = map(self.numeric, node.args)
        if node.value == "/":
            return numerals.divide(first, rest[0], saturate=saturate)
        if len(rest) > _LONGEST_CHAIN:
            signed = (x if sign == "+" else number(0) - x for sign, x in zip(node.tags, [first, *rest]))
            return balanced(Form.__add__, signed, GAP)
        pairs = zip(node.tags[1:] or (node.value,), rest)
        return reduce(lambda total, pair: _OF_TWO[pair[0]](total, pair[1]), pairs, first)

    def _call(self, node: Node, saturate: bool) -> Form:
        name, given = node.value, arguments(node)
        if name in ("pmin", "pmax"):
            sides = [self.numeric(arg, saturate=True) for tag, arg in zip(node.tags, node.args) if tag in ("", "x")]
            skip_gaps = "na.rm" in map(str.lower, node.tags) and self.flag(dict(zip(node.tags, node.args))["na.rm"])
            return numerals.extreme(sides, least=name == "pmin", skip_gaps=skip_gaps)
        if name == "ifelse":
            return choice(
                self.truth(given["test"]), *(self.numeric(given[k], saturate=saturate) for k in ("yes", "no"))
            )
        if name in ("as.numeric", "as.integer", "as.Date"):
            return self._converted(node, bare(given["x"]))
        if name == "abs":
            return form("abs", self.numeric(given["x"], saturate=saturate))
        if "x" not in given:
            raise self.refusal(node)
        x = self.numeric(given["x"])
        if name in _OF_ONE:
            return _OF_ONE[name](x)
        if name in _LOG_BASES:
            return numerals.log(
                x, self.number(given["base"]) if "base" in given else _LOG_BASES[name], saturate=saturate
            )
        match name:
            case "log1p":
                return numerals.log(x + 1, saturate=saturate)
            case "round":
                return numerals.rounded(x, int(self.number(given["digits"])) if "digits" in given else 0)
            case "boxcox":
                return numerals.boxcox(x, self.number(given["power"]))
            case "scale":
                middle, spread = self.learnt[node.text]
                return (x - middle) / spread
        raise self.refusal(node)

    def _converted(self, node: Node, inner: Node) -> Form:
        if not isinstance(self.value(inner), Factor):
            x = self.numeric(inner)
        elif inner.kind == "name":
            x = form("parse_date" if node.calls("as.Date") else "parse_number", self.source(inner))
        else:
            raise self.refusal(node)
        return form("floor", x) if node.calls("as.Date") else numerals.truncated(x) if node.calls("as.integer") else x

    def source(self, node: Node) -> Form:
        """A text column, or a number."""
        is_text = node.kind == "name" and isinstance(self.value(node), Factor)
        return Form("column", value=node.value) if is_text else self.numeric(node, saturate=True)

    def truth(self, node: Node) -> Form:
        node = bare(node)
        if self.is_fixed(node) or not _is_test(node):
            return differs(self.numeric(node, saturate=True), 0)
        if node.calls("is.na"):
            inner = bare(node.args[0])
            if isinstance(self.value(inner), Factor) and inner.kind != "name":
                return self._holds(inner, Outcomes({}, 0, 1))
            return form("missing", self.source(inner))
        if node.value in ("!", "&", "|"):
            return form(
                "not" if node.value == "!" else "and" if node.value == "&" else "or", *map(self.truth, node.args)
            )
        left, right = map(bare, node.args)
        if node.value == "%in%":
            return self._is_in(left, right)
        test = self._comparison(node, left, right)
        return form("not", test) if node.value == "!=" else test

    def _holds(self, node: Node, outcomes: Outcomes) -> Form:
        return form("=", by_level(self, node, outcomes), 1)

    def _is_in(self, left: Node, right: Node) -> Form:
        value, items = self.value(left), self.call(right).constants("the set", self.value(right))
        at_gap = float(any(item != item for item in items))
        if not isinstance(value, Numbers) or any(isinstance(item, str) for item in items):
            return self._holds(left, Outcomes(dict.fromkeys(self.labels(right), 1.0), 0, at_gap))
        stated = [float(item) for item in items if item == item]
        keys = np.clip(sorted({*stated, *value.stored(stated)}), -INFINITY, INFINITY).tolist()
        return form("=", form("coalesce", match(self.source(left), keys, [1] * len(keys), 0), at_gap), 1)

    def _comparison(self, node: Node, left: Node, right: Node) -> Form:
        values = self.value(left), self.value(right)
        dated = any(isinstance(value, Numbers) and value.kind == "date" for value in values)
        if not dated and any(isinstance(value, Factor | str) for value in values):
            return self._same_level(node, left, right)
        if node.value in (">", ">="):
            left, right = right, left
        (a_low, a_high), (b_low, b_high) = self._limits(left, right), self._limits(right, left)
        if node.value in ("<", ">"):
            return form("<", a_high, b_low)
        if node.value in ("<=", ">="):
            return form("<=", a_low, b_high)
        if a_low is a_high and b_low is b_high:
            return form("=", a_low, b_low)
        return form("and", form("<=", a_low, b_high), form("<=", b_low, a_high))

    def _limits(self, node: Node, other: Node) -> tuple[Form, Form]:
        """A stated 0.1 beside a Float32 column stands for both its roundings."""
        value, beside = self.value(node), self.value(other)
        x = number(self.call(node).day(value)) if isinstance(value, str) else self.numeric(node, saturate=True)
        if x.constant is None or not isinstance(beside, Numbers) or not beside.single or abs(x.constant) > 1e38:
            return x, x
        low, high = sorted([x.constant, float(beside.stored(x.constant))])
        return number(low), number(high)

    def _same_level(self, node: Node, left: Node, right: Node) -> Form:
        if self.is_fixed(left):
            left, right = right, left
        if self.is_fixed(right):
            value = self.value(right)
            labels = [value.levels[value.codes[0]]] if isinstance(value, Factor) else self._fixed_labels(right)
            return self._holds(left, Outcomes(dict.fromkeys(labels, 1.0), 0, None))
        if all(side.kind == "name" and isinstance(self.value(side), Factor) for side in (left, right)):
            return form("same_text", self.source(left), self.source(right))
        raise self.refusal(node)

    def _fixed_labels(self, node: Node) -> list[str]:
        value = self.value(node)
        if isinstance(value, Numbers) and value.values.ndim:
            return list(self.call(node).factor(value).without_unused().levels)
        return self.labels(node)


def _is_test(node: Node) -> bool:
    return node.calls("is.na") or (node.kind == "operator" and node.value in (*_COMPARISONS, "!", "&", "|", "%in%"))
