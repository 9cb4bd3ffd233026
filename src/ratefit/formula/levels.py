"""The labels of a factor's levels, their order, and text that should not be a factor."""

import datetime
import re
from collections.abc import Iterable, Sequence

import numpy as np

from ratefit.errors import RatefitError, counted, listed

MAX_LEVELS = 10_000
MAX_CREDIBILITY_LEVELS = 60_000
MAX_FUSED_LEVELS = 1_000
# The level of a cred() factor that stands for all those that the fit did not see.
UNSEEN = "(unseen)"
# Beyond this, neighbouring whole numbers are one float.
MAX_EXACT = 2**53

_NUMBER = re.compile(r"\s*+[-+(]?[$€£¥]?\s?[-+]?(\d[\d,.' \u00a0]*+|[.,]\d+)([eE][-+]?\d+)?\s?[%$€£¥]?\)?\s*")


def sort_levels(labels: Iterable[str]) -> list[str]:
    """By code point, ignoring case, so that the order is the same in every locale."""
    return sorted(labels, key=lambda label: (label.lower(), label.swapcase()))


def level_label(value: object) -> str:
    """The label of a value as a level. 3 and 3.0 are one level."""
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, float | np.floating):
        whole = abs(float(value)) <= MAX_EXACT and value == int(value)
        return str(int(value)) if whole else f"{value:.15g}".replace("inf", "Inf")
    if isinstance(value, datetime.datetime):
        return value.replace(tzinfo=None).isoformat(" ").removesuffix(" 00:00:00")
    return str(value)


def check_level_count(name: str, levels: int, rows: float, most: int = MAX_LEVELS) -> None:
    if levels > most or (levels > 200 and levels > 0.9 * rows):
        cause = f"the limit is {most:,}" if levels > most else f"the data has only {counted(rows)}"
        raise RatefitError(
            f"{name} has at least {levels:,} levels, and {cause}. If it is an identifier, leave it out. If it is a "
            "number that was read as text, convert it. Otherwise merge levels with group_levels() or band()."
        )


def check_not_numbers(name: str, levels: Sequence[str], rows: float) -> None:
    """Refuse text that is mostly numbers, unless the numbers look like codes."""
    if len(levels) <= 20 and (len(levels) < 6 or len(levels) <= rows / 2):
        return
    tried = levels[:: len(levels) // 200 + 1]
    numbers = [level for level in tried if _NUMBER.fullmatch(level)]
    if len(numbers) < 0.8 * len(tried):
        return
    if all(map(str.isdigit, numbers)):
        padded = any(len(level) > 1 and level[0] == "0" for level in levels)
        if padded or (len(set(map(len, numbers))) == 1 and len(numbers[0]) > 2):
            return
    words = [repr(level) for level in levels if not _NUMBER.fullmatch(level)]
    raise RatefitError(
        f"{name} is text, but its {len(levels):,} values look like numbers ({listed(map(repr, numbers[:3]))})"
        f"{f', apart from {listed(words, 3)}' if words else ''}. Convert the column to numbers, or write "
        f"factor({name}) if they are codes."
    )
