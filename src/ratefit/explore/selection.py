"""Exact percentiles of groups whose rows are in partitions. A few passes close in on them, and only sums travel."""

from functools import partial

import numpy as np

from ratefit.arrays import Floats, Ints
from ratefit.explore.moments import Weighted
from ratefit.formula.observed import from_ordered_bits, ordered_bits
from ratefit.partitions.parts import Partitions

_PROBES = 1 << 15
_FEWEST_STEPS = 8
_AT_ONCE = 1 << 15


def selected_percentiles(parts: Partitions[Weighted], probabilities: Floats, rows: Floats) -> Floats:
    """As `weighted_percentiles`, for runs that are sorted. `rows` is each group's total weight."""
    least, most = parts.total(_ends, _widest)
    found = np.where(probabilities[:, None] == 0, least, most)
    inner = np.flatnonzero((probabilities > 0) & (probabilities < 1))
    for start in range(0, len(rows) * len(inner), _AT_ONCE):
        groups, which = np.divmod(np.arange(start, min(start + _AT_ONCE, len(rows) * len(inner))), len(inner))
        offsets = probabilities[inner[which]] * np.maximum(rows[groups] - 1, 0)
        found[inner[which], groups] = _averages(parts, groups, offsets, least[groups], most[groups])
    return found


def _averages(parts: Partitions[Weighted], groups: Ints, offsets: Floats, least: Floats, most: Floats) -> Floats:
    """Of the values over the stretch, one row long, that starts at each offset."""
    ranks = np.append(offsets, np.nextafter(offsets + 1, 0))
    low, high = _ranked(parts, np.tile(groups, 2), ranks, np.tile(least, 2), np.tile(most, 2)).reshape(2, -1)
    before, inside, total = parts.total(partial(_between, groups, low, high))
    share = before - offsets
    with np.errstate(invalid="ignore"):  # infinite values
        return np.where(low == high, low, (share * low + total + (1 - share - inside) * high).clip(low, high))


def _ranked(parts: Partitions[Weighted], groups: Ints, ranks: Floats, low: Floats, high: Floats) -> Floats:
    """The least value of each group that has more weight than the rank at or below it.

    Probes are evenly spaced in the bits of doubles. After each pass the bounds move in to values that occur.
    """
    while len(left := np.flatnonzero(low < high)):
        count = max(_FEWEST_STEPS, _PROBES // len(left))
        first, last = ordered_bits(low[left, None]), ordered_bits(high[left, None]) - np.uint64(1)
        steps = ((last - first) // np.uint64(count) + np.uint64(1)) * np.arange(count, dtype=np.uint64)
        probes = from_ordered_bits(first + np.minimum(steps, last - first))
        weight, above, below = parts.total(partial(_probed, groups[left, None], probes), _nearest)
        short, each = (weight <= ranks[left, None]).sum(axis=1), np.arange(len(left))
        high[left] = np.column_stack([below, high[left]])[each, short]
        low[left] = np.column_stack([low[left], above])[each, short]
    return high


def _ends(part: Weighted) -> tuple[Floats, Floats]:
    runs = part.runs
    least, most = part.values[runs.starts], part.values[runs.starts + runs.sizes - 1]
    return runs.placed(least, np.inf), runs.placed(most, -np.inf)


def _widest(first: tuple[Floats, ...], second: tuple[Floats, ...]) -> tuple[Floats, Floats]:
    return np.minimum(first[0], second[0]), np.maximum(first[1], second[1])


def _nearest(first: tuple[Floats, ...], second: tuple[Floats, ...]) -> tuple[Floats, ...]:
    return first[0] + second[0], *_widest(first[1:], second[1:])


def _probed(groups: Ints, probes: Floats, part: Weighted) -> tuple[Floats, ...]:
    """The weight at or below each probe, the nearest value above it, and the nearest that is not."""
    starts, stops = _spans(part, groups)
    values = part.values if len(part.values) else np.zeros(1)
    places = _places(values, starts, stops, probes)
    above = np.where(places < stops, values.take(places, mode="clip"), np.inf)
    below = np.where(places > starts, values.take(places - 1, mode="clip"), -np.inf)
    return _weight(part, starts, places), above, below


def _between(groups: Ints, low: Floats, high: Floats, part: Weighted) -> tuple[Floats, ...]:
    """The weight at or below `low`; then the weight, and the weighted sum, of what is strictly between the two."""
    starts, stops = _spans(part, groups)
    first = _places(part.values, starts, stops, low)
    last = _places(part.values, first, stops, np.nextafter(high, -np.inf))
    inside, total = np.zeros((2, len(groups)))
    for k in np.flatnonzero(last > first):
        assert part.weights is not None  # only values of less than one row fit within a stretch
        weights, values = part.weights[first[k] : last[k]], part.values[first[k] : last[k]]
        inside[k], total[k] = weights.sum(), (weights * values).sum()
    return _weight(part, starts, first), inside, total


def _spans(part: Weighted, groups: Ints) -> tuple[Ints, Ints]:
    starts = part.runs.placed(part.runs.starts)[groups]
    return starts, starts + part.runs.placed(part.runs.sizes)[groups]


def _weight(part: Weighted, starts: Ints, stops: Ints) -> Floats:
    if part.weights is None:
        return (stops - starts).astype(float)
    running = np.append(0, part.weights).cumsum()
    return running[stops] - running[starts]


def _places(values: Floats, starts: Ints, stops: Ints, probes: Floats) -> Ints:
    """`searchsorted` to the right, with each probe in its own span."""
    places = starts + np.zeros(probes.shape, np.intp)
    for power in reversed(range(int((stops - starts).max()).bit_length())):
        further = places + (1 << power)
        np.copyto(places, further, where=(further <= stops) & (values.take(further - 1, mode="clip") <= probes))
    return places
