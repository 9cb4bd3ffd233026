"""Numbers as a reader wants them, singly and in a table's columns."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from ratefit.errors import listed
from ratefit.explore.variables import level_labels
from ratefit.plot.words import MISSING

NONE = "–"
Numbers = Iterable[float | None]


@dataclass(frozen=True)
class Column:
    heading: str
    cells: list[str]
    numeric: bool = True

    @property
    def style(self) -> str:
        """Text breaks within a word only in a column that has one too long for the page."""
        if self.numeric:
            return ""
        return "w long" if any(len(word) > 36 for cell in self.cells for word in cell.split()) else "w"


def fixed(value: float | None, decimals: int = 0, sign: str = "") -> str:
    if value is None or math.isnan(value):
        return NONE
    text = f"{value:{sign}.3g}" if abs(value) >= 1e15 else f"{value:{sign}z,.{decimals}f}"
    return text.replace("inf", "∞").replace("-", "−")


def _decimals(size: float, digits: int) -> int:
    return max(digits - 1 - math.floor(math.log10(size)), 0) if 0 < size < math.inf else 0


def number(value: float | None, digits: int = 4) -> str:
    """To `digits` significant figures, but never rounded before the point."""
    if value and abs(value) < 1e-4:
        return f"{value:.{digits - 1}e}".replace("-", "−")
    return fixed(value, 0 if value is None or float(value).is_integer() else _decimals(abs(value), digits))


def percent(share: float | None, sign: str = "") -> str:
    return NONE if share is None or math.isnan(share) else f"{fixed(100 * share, 1, sign)}%"


def p_value(value: float | None) -> str:
    return "< 0.001" if value is not None and value < 0.001 else fixed(value, 3)


def joined(items: Iterable[str], most: int = 8) -> str:
    """'a, b and c', or the first few and how many more."""
    *first, last = list(items) or [""]
    if len(first) >= most:
        return listed([*first, last], most)
    return f"{', '.join(first)} and {last}" if first else last


def words(heading: str, values: Iterable[object]) -> Column:
    return Column(heading, ["" if value is None else str(value) for value in values], numeric=False)


def levels(heading: str, values: pl.Series) -> Column:
    if values.dtype.is_float() and not (values == values.round(2)).all():
        return words(heading, map(number, values))
    if values.dtype.is_float() and (values.abs() >= 10_000).any():
        return words(heading, (MISSING if value is None else f"{value:,.12g}" for value in values))
    return words(heading, (MISSING if label is None else label for label in level_labels(values)))


def amounts(heading: str, values: Numbers, digits: int = 4) -> Column:
    """With the same decimals throughout: none for whole numbers, or else enough for `digits` of the largest."""
    values = list(values)
    known = [abs(float(value)) for value in values if value is not None and math.isfinite(value)]
    decimals = 0 if all(value.is_integer() for value in known) else _decimals(max(known), digits)
    return Column(heading, [fixed(value, decimals) if decimals < 9 else number(value) for value in values])


def estimates(heading: str, values: Numbers, decimals: int = 4) -> Column:
    """For numbers in different units: those near 1 line up, and the others keep three figures."""
    least = 10.0 ** (1 - decimals)
    return Column(heading, [fixed(v, decimals) if v and least <= abs(v) < 100 else number(v, 3) for v in values])


def ratios(heading: str, values: Numbers, decimals: int = 3) -> Column:
    return Column(heading, [fixed(value, decimals) for value in values])


def percents(heading: str, values: Numbers, sign: str = "") -> Column:
    return Column(heading, [percent(value, sign) for value in values])


def p_values(values: Numbers, heading: str = "p-value") -> Column:
    return Column(heading, [p_value(value) for value in values])


def intervals(lower: Column, upper: Column, level: float = 0.95) -> Column:
    spans = [NONE if low == high else f"{low} to {high}" for low, high in zip(lower.cells, upper.cells)]
    return Column(f"{100 * level:g}% interval", spans)


def with_notes(spans: Column, notes: Iterable[str | None]) -> list[Column]:
    """A note stands in place of an interval that there is not, which mostly spares a column."""
    if set(spans.cells) <= {NONE}:
        return [words("Note", notes)]
    pairs = list(zip(spans.cells, notes))
    merged = Column(spans.heading, [note if note and span == NONE else span for span, note in pairs])
    return [merged, words("Note", (None if span == NONE else note for span, note in pairs))]
