"""The functions that make and change factors."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from ratefit.errors import listed, suggestion
from ratefit.formula.call import Call
from ratefit.formula.distinct import code_type
from ratefit.formula.levels import MAX_LEVELS, level_label
from ratefit.formula.values import Factor, Numbers, Value, to_series

# The years 1 to 9999, in days since 1970.
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896


def factor(call: Call, x: Value, levels: Value | None = None, labels: Value | None = None) -> Value:
    result = call.factor(x)
    if levels is not None:
        result = result.recoded(_different(call, "levels", call.labels("levels", levels)))
    elif labels is not None:
        result = result.recoded(call.learn(lambda: list(result.without_unused().levels)))
    if labels is not None:
        names = _one_each(call, call.labels("labels", labels), len(result.levels))
        result = result.recoded(list(dict.fromkeys(names)), names)
    return replace(result, declared=True)


def add_na(call: Call, x: Value) -> Value:
    old = call.factor(x)
    name = call.learn(lambda: "<NA>" if "NA" in old.levels else "NA")
    levels = tuple(dict.fromkeys([*old.levels, name]))
    codes = old.codes.astype(code_type(len(levels)))
    codes[codes < 0] = levels.index(name)
    return Factor(codes, levels)


def relevel(call: Call, x: Value, ref: Value) -> Value:
    old = call.factor(x)
    if call.frozen:
        return old
    (first,) = _one_each(call, call.labels("ref", ref), 1)
    if isinstance(ref, Numbers) and ref.kind == "number":  # R takes a number as a position
        position = old.levels[call.whole("a ref without quotes, being a position,", ref, 1, len(old.levels)) - 1]
        if first in old.levels and first != position:
            raise call.error(f'ref = {first} could mean the level "{first}" or, as in R, "{position}". Quote one.')
        first = position
    if first not in old.levels:
        raise call.error(f"there is no level {first!r}. {suggestion(first, old.levels)}")
    return replace(old.recoded([first, *(level for level in old.levels if level != first)]), declared=True)


def group_levels(call: Call, x: Value, groups: dict[str, Value]) -> Value:
    """A group takes the place of its first member in the order of levels. Other levels stay as they are."""
    old = call.factor(x)
    members = [(level, name) for name, levels in groups.items() for level in call.labels(name, levels)]
    call.notice_absent(_different(call, "the groups' levels", [level for level, _ in members]), old)
    group_of = dict(members)
    names = [group_of.get(level, level) for level in old.levels]
    return replace(old.recoded(list(dict.fromkeys(names)), names), declared=True)


def cut(
    call: Call,
    x: Value,
    breaks: Value,
    labels: Value | None = None,
    include_lowest: Value | None = None,
    right: Value | None = None,
    dig_lab: Value | None = None,
) -> Value:
    numbers = call.rows(x)
    edges = sorted(call.floats("breaks", breaks, numbers))
    if len(edges) == 1:
        count = call.whole("the number of intervals", breaks, 2, MAX_LEVELS)
        edges = call.learn(lambda: _even_breaks(call, numbers, count))
    if len(set(edges)) < max(len(edges), 2):
        raise call.error("breaks must be two or more different numbers.")
    # R's periods of dates hold their first day, and are named by it.
    dated = numbers.kind == "date"
    closed_right, closed_end = call.flag("right", right, not dated), call.flag("include.lowest", include_lowest, False)
    stored = numbers.stored(edges)
    codes = np.searchsorted(stored, numbers.values, "left" if closed_right else "right") - 1
    if closed_end:
        codes[numbers.values == stored[0 if closed_right else -1]] = 0 if closed_right else len(edges) - 2
    codes[codes == len(edges) - 1] = -1  # NaN sorts last, so it lands here too
    digits = 3 if dig_lab is None else call.whole("dig.lab", dig_lab, 1, 17)
    names = date_labels(call, edges[:-1]) if dated else _interval_labels(edges, digits, closed_right, closed_end)
    return _labelled(call, codes, names, labels)


def date_labels(call: Call, days: list[float]) -> list[str]:
    if not all(_FIRST_DAY <= day <= _LAST_DAY for day in days):
        raise call.error('breaks must be dates, as in c("2023-01-01", "2024-01-01").')
    return [level_label(day) for day in to_series(Numbers(np.array(days), "date"))]


def _even_breaks(call: Call, x: Numbers, count: int) -> list[float]:
    low, high = call.observed(x).range
    edges = np.linspace(low, high, count + 1)
    edges[[0, -1]] += np.array([-1, 1]) * (high - low) / 1000
    return edges.tolist()


def _interval_labels(edges: list[float], digits: int, closed_right: bool, closed_end: bool) -> list[str]:
    while len({f"{edge:.{digits}g}" for edge in edges}) < len(edges):
        digits += 1
    texts = [f"{edge + 0.0:.{digits}g}".replace("inf", "Inf") for edge in edges]
    names = [f"({a},{b}]" if closed_right else f"[{a},{b})" for a, b in pairwise(texts)]
    if closed_end and closed_right:
        names[0] = "[" + names[0][1:]
    elif closed_end:
        names[-1] = names[-1][:-1] + "]"
    return names


def band(call: Call, x: Value, breaks: Value, labels: Value | None = None) -> Value:
    """Bands that each start at a break, and one below the first: <21, 21-<26, 26+."""
    numbers = call.rows(x)
    edges = call.floats("breaks", breaks, numbers)
    if not edges or not np.isfinite(edges).all() or (np.diff(edges) <= 0).any():
        raise call.error("breaks must be finite and rise, as in c(21, 26, 31). The two ends are open already.")
    codes = np.searchsorted(numbers.stored(edges), numbers.values, "right")
    if (gaps := numbers.gaps()) is not None:
        codes[gaps] = -1
    texts = date_labels(call, edges) if numbers.kind == "date" else [level_label(edge) for edge in edges]
    return _labelled(call, codes, [f"<{texts[0]}", *(f"{a}-<{b}" for a, b in pairwise(texts)), f"{texts[-1]}+"], labels)


def _labelled(call: Call, codes: np.ndarray, default: list[str], labels: Value | None) -> Factor:
    names = default if labels is None else _one_each(call, call.labels("labels", labels), len(default))
    return Factor(codes.astype(code_type(len(names))), tuple(_different(call, "labels", names)))


def _one_each(call: Call, names: list[str], count: int) -> list[str]:
    if len(names) != count:
        raise call.error(f"{len(names)} labels are given where {count} are needed.")
    return names


def _different(call: Call, what: str, names: list[str]) -> list[str]:
    if len(set(names)) < len(names):
        twice = (repr(a) for a, b in pairwise(sorted(names)) if a == b)
        raise call.error(f"{what} list {listed(twice)} twice.")
    return names
