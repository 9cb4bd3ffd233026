"""Percentiles of each run of an array, all runs at once: R's type 7, and its extension to weights."""

import numpy as np

from ratefit.arrays import Floats
from ratefit.explore.moments import Runs

_SORT_UP_TO = 4096  # in longer runs it is quicker to select the few values that are needed


def plain_percentiles(values: Floats, runs: Runs, probabilities: Floats) -> Floats:
    """A row for each probability and a column for each run. It rearranges `values` within their runs."""
    position = probabilities[:, None] * (runs.sizes - 1)
    below, above = position.astype(np.intp), np.ceil(position).astype(np.intp)
    for run, (start, size) in enumerate(zip(runs.starts.tolist(), runs.sizes.tolist())):
        part = values[start : start + size]
        if size <= _SORT_UP_TO or _has_many_ties(part):
            part.sort()
        else:
            _place(part, sorted({*below[:, run].tolist(), *above[:, run].tolist()}))
    return _between(values[runs.starts + below], values[runs.starts + above], position - below)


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


def _has_many_ties(run: Floats) -> bool:
    """Ties, such as the zeros among claims, make NumPy's selection many times slower and its sort faster."""
    sample = np.sort(run[:: len(run) // 256 | 1])
    return bool(np.count_nonzero(sample[1:] == sample[:-1]) > len(sample) // 8)


def _place(run: Floats, ranks: list[int]) -> None:
    """Put the values of these ranks where sorting would. NumPy's selection is vectorised for one rank only."""
    if not ranks:
        return
    middle = (len(ranks) - 1) // 2
    rank = ranks[middle]
    if rank in (0, len(run) - 1):
        extreme = run.argmax() if rank else run.argmin()
        run[rank], run[extreme] = run[extreme], run[rank]
    else:
        run.partition(rank)
    _place(run[:rank], ranks[:middle])
    _place(run[rank + 1 :], [later - rank - 1 for later in ranks[middle + 1 :]])
