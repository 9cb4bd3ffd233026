"""Round values that stand for a numeric predictor."""

from dataclasses import dataclass

import numpy as np

from ratefit.arrays import Floats
from ratefit.formula.levels import level_label
from ratefit.formula.observed import Observed
from ratefit.formula.syntax import Node
from ratefit.formula.values import Kind, Numbers, to_series
from ratefit.partitions.parts import Whole

_SHARES = (0.05, 0.25, 0.5, 0.75, 0.95)


@dataclass(frozen=True)
class Spread:
    """The fitted range, and rising `points` within it. `middle` is the place among them of the typical one."""

    low: float
    high: float
    points: Floats
    middle: int
    kind: Kind = "number"
    two_valued: bool = False

    @classmethod
    def of(cls, observed: Observed, kind: Kind) -> "Spread":
        """At values that occur, near the median, the quartiles and the 5th and 95th percentiles."""
        low, high = observed.range
        if isinstance(observed.parts, Whole):
            values, weights = observed.parts.value
            found = np.quantile(values, _SHARES, method="inverted_cdf", weights=weights)
        else:
            found = observed.ranked(np.ceil(observed.count * np.array(_SHARES)) - 1)
        points = _rounded(np.unique(found if len(set(found)) > 2 else [low, *found, high]), low, high)
        two_valued = low < high and not observed.total(lambda values, _: int(((values > low) & (values < high)).any()))
        return cls(low, high, points, int(np.abs(points - found[2]).argmin()), kind, two_valued)

    @classmethod
    def between(cls, low: float, high: float) -> "Spread":
        points = _rounded(np.unique(np.linspace(low, high, len(_SHARES))), low, high)
        return cls(low, high, points, len(points) // 2)

    @property
    def step(self) -> float:
        """One unit, unless that would leave the range or be lost in it: then a power of ten, or a year of days."""
        width = self.high - self.low
        if self.kind == "date":
            return 365.0 if width >= 365 else 1.0
        if 1 <= width <= 1000 or not width:
            return 1.0
        return float(10 ** np.floor(np.log10((self.points[-1] - self.points[0]) / 2)))

    def label(self, value: float, digits: int = 10) -> str:
        if self.kind == "date":
            return level_label(to_series(Numbers(np.array([value]), "date"))[0]).removesuffix(" 00:00:00")
        digits = max(digits, len(f"{abs(value):.0f}")) if abs(value) < 1e15 else digits
        return f"{value + 0.0:{',' if abs(value) >= 10_000 else ''}.{digits}g}"  # years take no separator


def _rounded(points: Floats, low: float, high: float) -> Floats:
    """To two figures of the smallest gap between them."""
    if len(points) < 2:
        return points
    decimals = 1 - int(np.floor(np.log10(np.diff(points).min())))
    return np.unique(points.round(decimals).clip(low, high))


def is_straight(node: Node) -> bool:
    """Whether the expression only shifts and scales its columns."""
    if _is_constant(node) or node.kind == "name":
        return True
    varying = [arg for arg in node.args if not _is_constant(arg)]
    if node.kind == "operator" and len(node.args) == 2:
        scaled = (node.value == "*" and len(varying) == 1) or (node.value == "/" and _is_constant(node.args[1]))
        return scaled and is_straight(varying[0])
    signed = node.kind == "operator" and node.value in ("+", "-")
    return (signed or node.kind in ("sum", "brackets") or node.calls("I", "scale")) and all(map(is_straight, varying))


def _is_constant(node: Node) -> bool:
    if node.calls("mean", "median", "sd", "min", "max", "quantile"):
        return True
    return node.kind != "name" and all(map(_is_constant, node.args))
