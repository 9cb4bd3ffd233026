"""Sums over runs of a rising key, for rows in memory or in partitions.

Partitions are never sorted as a whole. Their rows are added up between cuts, and a run is cut again for as long as it
matters what lies within it. Only the sums of runs travel.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from ratefit.arrays import Floats, Ints, Mask
from ratefit.design.chunks import over_chunks
from ratefit.errors import RatefitError
from ratefit.evaluate.ranking import CELLS, Pools, apart, band_at, cells_of, in_order, pool_ties, run_starts
from ratefit.formula.distinct import lookup
from ratefit.formula.sums import extremes_by, sums_by
from ratefit.partitions.parts import Partitions, Parts, Whole, added

# Each row's key, and its amounts by name. "exposure" is one of them, and is positive.
Keyed = tuple[Floats, dict[str, Floats]]

# No run of `Ranking.ties` that is more than one tie has more than this share of the exposure.
FINEST = 5e-5
# Up to this many different keys, their sums are gathered in one place.
FEW = 100_000
_CUTS, _MOST_RUNS = 1 << 14, 1_000_000


@dataclass(frozen=True)
class Runs:
    """The `lowest` and `highest` key of each run, and its `sums` by name. "n" counts its rows."""

    lowest: Floats
    highest: Floats
    sums: dict[str, Floats]

    @classmethod
    def of(cls, pools: Pools, amounts: dict[str, Floats]) -> "Runs":
        sizes = pools.sizes
        sums = {"n": sizes.astype(float)} | _sums(pools, amounts)
        return cls(pools.keys[pools.starts], pools.keys[pools.starts + sizes - 1], sums)

    def merged(self, starts: Ints) -> "Runs":
        sums = {name: np.add.reduceat(values, starts) for name, values in self.sums.items()}
        return Runs(self.lowest[starts], np.maximum.reduceat(self.highest, starts), sums)

    def take(self, runs: Ints) -> "Runs":
        return Runs(self.lowest[runs], self.highest[runs], {name: values[runs] for name, values in self.sums.items()})

    def among(self, others: "Runs") -> "Runs":
        """With runs of other keys, in order."""
        sums = {name: np.append(values, others.sums[name]) for name, values in self.sums.items()}
        both = Runs(np.append(self.lowest, others.lowest), np.append(self.highest, others.highest), sums)
        return both.take(both.lowest.argsort())

    def __add__(self, other: "Runs") -> "Runs":
        """Of other rows, between the same cuts."""
        lowest, highest = np.minimum(self.lowest, other.lowest), np.maximum(self.highest, other.highest)
        return Runs(lowest, highest, added(self.sums, other.sums))


@dataclass(frozen=True)
class Ranking:
    """There must be some rows. In partitions, the keys of each are different and in order."""

    parts: Parts[Keyed]

    @classmethod
    def of(cls, parts: Parts[Keyed]) -> "Ranking":
        if isinstance(parts, Whole):
            return cls(parts)
        parts = parts.map(lambda part: _tallied(*part)).kept()
        most = FEW
        few = parts.total(lambda part: part if len(part[0]) <= most else None, lambda a, b: _few_of_both(a, b, most))
        return cls(parts if few is None else Whole(few))

    def bands(self, count: int) -> Runs:
        """Exactly those of `equal_bands`."""

        def pieces(exposure: Floats) -> Floats:
            astride = _astride(exposure, count)
            return np.where(astride, max(_CUTS / max(astride.sum(), 1), 4), 0.0)

        if isinstance(self.parts, Whole):
            runs = _sorted_near_edges(*self.parts.value, count)
        else:
            runs = _refined(self.parts, pieces)
        # Now each run is one tie, or else lies within one band.
        labels = band_at(runs.sums["exposure"], 0.5, count)
        return runs.merged(run_starts(labels[1:] != labels[:-1]))

    def ties(self) -> dict[str, Floats]:
        """Sums by tie; or, where partitions have over `FEW` keys, by runs of whole ties as fine as `FINEST`."""
        if isinstance(self.parts, Whole):
            return _sums(pool_ties(self.parts.value[0]), self.parts.value[1])

        def pieces(exposure: Floats) -> Floats:
            sizes = exposure / (FINEST * exposure.sum())
            return np.where(sizes > 1, 2 * sizes + 2, 0)

        return _refined(self.parts, pieces).sums


def _sums(pools: Pools, amounts: dict[str, Floats]) -> dict[str, Floats]:
    return {name: pools.sums(values) for name, values in amounts.items()}


def _astride(exposure: Floats, bands: int) -> Mask:
    return band_at(exposure, 0, bands) != band_at(exposure, 1, bands)


def _sorted_near_edges(keys: Floats, amounts: dict[str, Floats], bands: int) -> Runs:
    """The rows are added up in cells, and only those of the cells that hold an edge between bands are sorted."""
    if len(keys) < 8 * CELLS:
        return Runs.of(pool_ties(keys), amounts)
    codes = cells_of((keys if keys.min() > 0 else np.where(keys > 0, keys, 0)).view(np.uint64))

    def add(rows: slice) -> Runs:
        sums = sums_by(codes[rows], CELLS, [None, *(values[rows] for values in amounts.values())])
        return Runs(*extremes_by(codes[rows], CELLS, keys[rows]), dict(zip(["n", *amounts], sums)))

    cells = reduce(operator.add, over_chunks(add, len(keys), 1 << 19))
    used = np.flatnonzero(cells.sums["n"])
    cells = cells.take(used)
    starts = run_starts(apart(cells.highest[:-1], cells.lowest[1:]))
    runs = cells.merged(starts)
    is_open = _astride(runs.sums["exposure"], bands) & apart(runs.lowest, runs.highest)
    if not is_open.any():
        return runs
    is_wanted = np.zeros(CELLS, bool)
    is_wanted[used] = is_open.repeat(np.diff(starts, append=len(used)))
    rows = np.flatnonzero(lookup(is_wanted, codes))
    ties = Runs.of(pool_ties(keys[rows]), {name: values[rows] for name, values in amounts.items()})
    return runs.take(np.flatnonzero(~is_open)).among(ties)


def _tallied(keys: Floats, amounts: dict[str, Floats]) -> Keyed:
    if not len(keys):
        return keys, {"n": keys} | amounts
    order, keys = in_order(keys)
    runs = Runs.of(Pools(order, keys, run_starts(keys[1:] != keys[:-1])), amounts)
    return runs.lowest, runs.sums


def _few_of_both(first: Keyed | None, second: Keyed | None, most: int) -> Keyed | None:
    if first is None or second is None:
        return None
    both = _tallied(np.append(first[0], second[0]), {n: np.append(own, second[1][n]) for n, own in first[1].items()})
    return both if len(both[0]) <= most else None


def _refined(parts: Partitions[Keyed], pieces: Callable[[Floats], Floats]) -> Runs:
    """Runs that split no tie. From their exposures, `pieces` says into how many each must yet be cut, or 0."""
    cuts = np.zeros(0)
    while True:
        cells = _between(parts, cuts)
        starts = run_starts(apart(cells.highest[:-1], cells.lowest[1:]))
        runs = cells.merged(starts)
        sizes = np.diff(starts, append=len(cells.lowest))
        wanted = np.repeat(pieces(runs.sums["exposure"]) / sizes, sizes)
        # Between two keys that tie there is nothing but that tie.
        open_cells: Mask = (wanted > 0) & apart(cells.lowest, cells.highest)
        if not open_cells.any():
            return runs
        counts = wanted[open_cells].astype(int) + 2
        if len(cells.lowest) + counts.sum() > _MOST_RUNS:
            raise RatefitError(
                f"Ranking these rows in partitions would take over {_MOST_RUNS:,} cuts. Ask for fewer bands or, if "
                "the predictions differ only in their last digits, round them."
            )
        inner = map(_cuts_within, cells.lowest[open_cells], cells.highest[open_cells], counts)
        cuts = np.unique(np.concatenate([cells.lowest, cells.highest[open_cells], *inner]))


def _cuts_within(low: float, high: float, count: int) -> Floats:
    shares = np.arange(1, count) / count
    if high > 2 * low > 0:
        return np.exp(np.log(low) + shares * (np.log(high) - np.log(low)))
    return low * (1 - shares) + high * shares


def _between(parts: Partitions[Keyed], cuts: Floats) -> Runs:
    """The runs that hold any rows. A key at a cut belongs to the run above it."""

    def own(part: Keyed) -> Runs:
        keys, amounts = part
        starts = np.append(0, keys.searchsorted(cuts))
        used = np.diff(starts, append=len(keys)) > 0
        some = Runs(keys, keys, amounts).merged(starts[used])

        def spread(values: Floats, blank: float) -> Floats:
            result = np.full(len(starts), blank)
            result[used] = values
            return result

        sums = {name: spread(values, 0.0) for name, values in some.sums.items()}
        return Runs(spread(some.lowest, np.inf), spread(some.highest, -np.inf), sums)

    runs = parts.total(own)
    return runs.take(np.flatnonzero(runs.sums["n"]))
