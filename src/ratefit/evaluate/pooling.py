"""Millions of rows as some thousands of pools of nearly equal value, in one pass and with no sort."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ratefit.arrays import Floats, Ints
from ratefit.design.chunks import over_chunks
from ratefit.evaluate.ranking import order_of, pool_ties
from ratefit.formula.values import Factor

# From a slice of rows to their keys and the amounts to add up. An amount of None counts the rows.
Reader: TypeAlias = Callable[[slice], tuple[Floats, Sequence[Floats | None]]]

# Up to this many rows nothing is pooled.
EXACT_ROWS = 100_000
_CHUNK = 1 << 17
_SAMPLE = 50_000
_CELLS, _CELLS_IN_ALL, _FEWEST_CELLS = 1 << 15, 1 << 17, 1 << 11


@dataclass(frozen=True)
class Pooled:
    """Rising `keys`, any NaN last, and for each amount a row of `sums`."""

    keys: Floats
    sums: Floats


def sampled(size: int) -> slice:
    """Evenly spaced rows: all of a short table, and from 33,000 to 100,000 of a long one."""
    return slice(0, size, size // _SAMPLE | 1)


@dataclass(frozen=True)
class _Grid:
    """For each group, `cells` even steps from `low`, on a log scale if `logged`. They span all but the tails."""

    low: Floats
    density: Floats
    cells: int
    logged: bool

    @classmethod
    def over(cls, keys: Floats, codes: Ints | None, groups: int) -> "_Grid":
        cells = min(max(_CELLS_IN_ALL // groups, _FEWEST_CELLS), _CELLS)
        low, middle, high = np.full((3, groups), np.nan)  # a group with no grid keeps all its rows
        for group in range(groups):
            own = keys if codes is None else keys[codes == group]
            own = np.sort(own[np.isfinite(own)])
            if len(own) >= 20:
                tail = max(len(own) // 1000, 2)
                low[group], middle[group], high[group] = own[[tail, len(own) // 2, -1 - tail]]
        steps = (high - low) / (cells - 2)
        whole = bool((np.floor(keys) == keys)[np.isfinite(keys)].all() and not (steps > 1).any())
        skewed = (steps > low / 10) | (high > 10 * middle)
        logged = bool(not whole and not (low <= 0).any() and skewed.any())
        if logged:
            low, steps = np.log(low), np.log(high / low) / (cells - 2)
        # A group that is nearly all one value pools that value alone.
        steps = np.where(steps > 0, 1.0 if whole else steps, np.maximum(np.abs(low) * 1e-15, 1e-300))
        last = np.where(whole & (high > low), np.nan_to_num(high - low).max() + 2, 0).max()
        return cls(low, 1 / steps, int(last) or cells, logged)

    def place(self, keys: Floats, codes: Ints | None) -> tuple[Ints, Ints]:
        """Each row's cell, and the rows that are off the grid, which get a spare cell at the end."""
        group = 0 if codes is None else codes.astype(np.intp)
        position = (np.log(keys) if self.logged else keys) - self.low[group]
        position *= self.density[group]
        position += 0.5
        outside = np.flatnonzero(~((position >= 0.5) & (position < self.cells)))
        cells = position.astype(np.intp)
        if codes is not None:
            group *= self.cells
            cells += group
        cells[outside] = len(self.low) * self.cells
        return cells, outside

    def centres(self) -> Floats:
        centres = (self.low[:, None] + np.arange(self.cells) / self.density[:, None]).ravel()
        return np.append(np.exp(centres) if self.logged else centres, np.nan)


def pool(
    read: Reader, size: int, groups: Factor | None = None, *, ranks: bool = False, exact: bool = False
) -> list[Pooled]:
    """The rows of each group in order of their key. The groups must have no gaps.

    In a long table the middle 99.8% of the keys are rounded to a fine grid, and the tails stay row by row. With
    `ranks`, keys so crowded that the grid would blur their order are not pooled, and with `exact` none are.
    """
    count = 1 if groups is None else len(groups.levels)

    def codes(rows: slice) -> Ints | None:
        return None if groups is None else groups.codes[rows]

    with np.errstate(all="ignore"):
        if size > EXACT_ROWS and not exact:
            some = read(sampled(size))[0]
            grid = _Grid.over(some, codes(sampled(size)), count)
            cells, centres = grid.place(some, codes(sampled(size)))[0], grid.centres()
            centres[cells] = some  # a value that really occurs, so that ties stay exact
            if not (ranks and _crowded(some, cells, len(centres) - 1)):
                return _by_group(*_add_up(read, codes, size, grid, centres), count)
        keys, amounts = read(slice(0, size))
    return _by_group(keys, _of_rows(amounts, np.arange(size)), codes(slice(0, size)), count)


def blurs(ties: Ints, cells: Ints) -> bool:
    """Whether the rows' cells would tie over a thousandth of the pairs that differ. `ties` has the true ties' sizes.

    Pairs are counted, since a few values that join a heavy tie, as small claims may join the zeros, move far in rank.
    """
    sizes = np.unique(cells, return_counts=True)[1]
    tied, pooled, pairs = (float(np.square(counts).sum()) for counts in (ties, sizes, sizes.sum()))
    return pooled - tied > 1e-3 * (pairs - tied)


def _crowded(keys: Floats, cells: Ints, spare: int) -> bool:
    """Keys in the `spare` cell are off the grid, and keep their own order."""
    own = np.unique(keys, return_inverse=True)[1]
    return blurs(pool_ties(keys).sizes, np.where(cells == spare, spare + own, cells))


def _add_up(
    read: Reader, codes: Callable[[slice], Ints | None], size: int, grid: _Grid, centres: Floats
) -> tuple[Floats, Floats, Ints]:
    def add(rows: slice) -> tuple[list[Any], Floats, Floats, Ints]:
        (keys, amounts), own = read(rows), codes(rows)
        cells, outside = grid.place(keys, own)
        sums = [np.bincount(cells, amount, len(centres)) for amount in amounts]
        return sums, keys[outside], _of_rows(amounts, outside), np.zeros_like(outside) if own is None else own[outside]

    totals, parts = np.zeros((len(read(slice(0, 1))[1]), len(centres))), []
    for sums, *tails in over_chunks(add, size, max(_CHUNK, 2 * len(centres))):
        for total, more in zip(totals, sums):
            total += more
        parts.append(tails)
    used = np.flatnonzero(totals[:, :-1].any(axis=0))
    parts.append([centres[used], totals[:, used], used // grid.cells])
    keys, pooled, groups = (np.concatenate(pieces, axis=-1) for pieces in zip(*parts))
    return keys, pooled, groups


def _of_rows(amounts: Sequence[Floats | None], rows: Ints) -> Floats:
    return np.array([np.ones(len(rows)) if amount is None else amount[rows] for amount in amounts], float)


def _by_group(keys: Floats, sums: Floats, codes: Ints | None, count: int) -> list[Pooled]:
    members = [np.arange(len(keys))] if codes is None else [np.flatnonzero(codes == group) for group in range(count)]
    orders = (rows[order_of(keys[rows])] for rows in members)
    return [Pooled(keys[order].astype(float), sums[:, order]) for order in orders]
