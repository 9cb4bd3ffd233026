"""Percentiles of each run of an array, all runs at once: R's type 7, and its extension to weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ratefit.arrays import Floats, read_only
from ratefit.design.chunks import over_chunks
from ratefit.explore.moments import Runs
from ratefit.short_jobs import worth_importing

_ROWS_WORTH_NUMBA = 1 << 16
_SORT_UP_TO = 4096  # in longer runs it is quicker to select the few values that are needed
_MOST_SELECTED = 16


def plain_percentiles(values: Floats, runs: Runs, probabilities: Floats) -> Floats:
    """A row for each probability and a column for each run."""
    position = probabilities[:, None] * (runs.sizes - 1)
    below, above = position.astype(np.intp), np.ceil(position).astype(np.intp)
    spans = list(zip(runs.starts.tolist(), (runs.starts + runs.sizes).tolist()))
    longest = _SORT_UP_TO if len(probabilities) <= _MOST_SELECTED else len(values)
    short = [(start, stop) for start, stop in spans if stop - start <= longest]
    values = values.copy() if short else values
    for start, stop in short:
        values[start:stop].sort()
    low, high = values[runs.starts + below], values[runs.starts + above]
    for run, (start, stop) in enumerate(spans):
        if stop - start > longest:
            low[:, run], high[:, run] = _select(values[start:stop], below[:, run].tolist(), above[:, run].tolist())
    return _between(low, high, position - below)


def weighted_percentiles(values: Floats, runs: Runs, probabilities: Floats, rows: Floats) -> Floats:
    """Each value stands for `rows` rows, which need not be whole.

    With the sorted values laid end to end over those lengths, type 7 is their average over the stretch, one row long,
    that starts p(n − 1) rows in. For whole numbers that is exactly type 7 on the repeated rows.
    """
    order = np.concatenate(
        [start + values[start : start + size].argsort() for start, size in zip(runs.starts, runs.sizes)]
    )
    values, ends = values[order], rows[order].cumsum()
    last = runs.starts + runs.sizes - 1
    before = np.append(0, ends[last[:-1]])
    found = np.empty((len(probabilities), len(last)))
    for row, probability in zip(found, probabilities):
        if probability in (0, 1):  # the extremes, however little they weigh
            row[:] = values[last if probability else runs.starts]
            continue
        offset = probability * np.maximum(ends[last] - before - 1, 0)
        first = ends.searchsorted(before + offset, "right").clip(runs.starts, last)
        stretch = Runs.of(ends.searchsorted(before + offset + 1).clip(first, last) - first + 1)
        inside = np.arange(stretch.sizes.sum()) + stretch.spread(first - stretch.starts)
        reach = (ends[inside] - stretch.spread(before) - stretch.spread(offset)).clip(0, 1)
        share = np.diff(reach, prepend=0)
        share[stretch.starts] = reach[stretch.starts]
        low, high = values[first], values[first + stretch.sizes - 1]
        row[:] = stretch.sum(share * values[inside]).clip(low, high)
    return found


def _between(low: Floats, high: Floats, share: Floats) -> Floats:
    return np.where(low == high, low, (1 - share) * low + share * high)


def _select(run: Floats, below: list[int], above: list[int]) -> Floats:
    """The values of these ranks, as two rows. A sorted sample brackets each pair, as Floyd and Rivest proposed."""
    sift = _sift
    if len(run) > worth_importing(_ROWS_WORTH_NUMBA):
        from ratefit.explore.kernels import sift

    sample, last = np.sort(run[:: int(len(run) ** 0.36) | 1]), len(run) - 1
    inner = sorted(set(zip(below, above)) - {(0, 0), (last, last)})
    brackets = [_bracket(sample, first / len(run)) for first, _ in inner]

    def sifted(rows: slice) -> list[Any]:
        block = read_only(run[rows])
        return [block.min(), block.max(), *(sift(block, *bracket) for bracket in brackets)]

    least, most, *pieces = zip(*over_chunks(sifted, len(run)))
    found = {(0, 0): [min(least)] * 2, (last, last): [max(most)] * 2}
    for ranks, bracket, own in zip(inner, brackets, pieces):
        found[ranks] = _bracketed(own, *bracket, ranks) or np.partition(run, ranks)[list(ranks)].tolist()
    return np.array([found[ranks] for ranks in zip(below, above)]).T


def _sift(values: Floats, low: float, high: float) -> tuple[Any, Any, Any, Floats]:
    """As the kernel `sift`."""
    counts = (np.count_nonzero(rows) for rows in (values < low, values <= low, values <= high))
    return *counts, values.compress((low < values) & (values < high))  # type: ignore[return-value]


def _bracket(sample: Floats, share: float) -> tuple[float, float]:
    centre, reach = int(share * len(sample)), int(3.5 * (len(sample) * share * (1 - share)) ** 0.5) + 4
    low = sample[centre - reach] if centre >= reach else -np.inf
    return low, sample[centre + reach] if centre + reach < len(sample) else np.inf


def _bracketed(pieces: Sequence[Any], low: float, high: float, ranks: tuple[int, int]) -> list[float] | None:
    """None unless the values lie from `low` to `high`. Ties with those, as of zero claims, are only counted."""
    *counts, inside = zip(*pieces)
    (below, before, to_high), between = map(sum, counts), np.concatenate(inside)
    if ranks[0] < below or ranks[-1] >= to_high:
        return None
    places = [rank - before for rank in ranks]
    if wanted := [place for place in places if 0 <= place < len(between)]:
        between.partition(wanted[0])  # NumPy's selection is vectorised for one rank only
        between[wanted[-1]] = between[wanted[-1] :].min()
    return [low if place < 0 else between[place] if place < len(between) else high for place in places]
