"""Users' text and numbers, made to fit and kept from being read as markup."""

from __future__ import annotations

import math
import textwrap
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.text import Text

MISSING = "(missing)"


def literal(text: Text) -> Text:
    """Dollar signs and backslashes are drawn as they are."""
    text.set_parse_math(False)
    text.set_usetex(False)
    return text


def shortened(text: str, most: int) -> str:
    """On one line, with the middle cut out, since names differ most at their ends."""
    text = " ".join("".join(char if char.isprintable() else " " for char in text).split())
    return text if len(text) <= most else f"{text[: most // 2]}…{text[most // 2 + 1 - most :]}"


def wrapped(text: str, width: int) -> str:
    """On about two lines."""
    return "\n".join(textwrap.wrap(shortened(text, 2 * width), width))


def distinct_labels(texts: Sequence[str], most: int) -> list[str]:
    """Shortened so that different texts stay different."""
    labels = [shortened(text, most) for text in texts]
    for clash in [label for label, count in Counter(labels).items() if count > 1]:
        places = [place for place, label in enumerate(labels) if label == clash]
        alike = takewhile(lambda chars: len(set(chars)) == 1, zip(*(texts[place] for place in places)))
        start = max(len(list(alike)) - most // 4, 0)
        for place in places:
            labels[place] = shortened(f"{'…' if start else ''}{texts[place][start:]}", most)
    counts = Counter(labels)
    unsettled = len(counts) < len(set(texts))
    return [f"{label} ({k + 1})" if unsettled and counts[label] > 1 else label for k, label in enumerate(labels)]


def tick_text(value: float, span: float) -> str:
    """A tick in full, such as 12,500 or 2.5M, with the digits that an axis of this span needs."""
    if not span or not math.isfinite(span) or not math.isfinite(value):
        return f"{value:g}"
    value = round(float(value), 3 - math.floor(math.log10(span))) + 0.0
    if value and not (span >= 1e-4 and abs(value) < 1e15):
        return f"{value:.10g}".replace("e-0", "e-").replace("-", "−")
    units = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))
    size, unit = next(((size, unit) for size, unit in units if value and span >= max(2 * size, 1e5)), (1, ""))
    text = f"{value / size:,.12f}".rstrip("0").rstrip(".") if abs(value) < 1 else f"{value / size:,.15g}"
    year = 1800 <= value <= 2200 and span < 400
    return (text.replace(",", "") if year else text).replace("-", "−") + unit
