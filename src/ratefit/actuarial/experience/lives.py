"""The variance of claims where one life may hold several policies."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from ratefit.actuarial.experience.columns import refuse
from ratefit.arrays import Floats, Ints
from ratefit.errors import RatefitError
from ratefit.explore.totals import Totals, joined, places_among
from ratefit.partitions.parts import Partitions, Parts, Whole

_ROWS_AT_ONCE = 1 << 20
_BATCH_KEYS = 1 << 16


class Lives(NamedTuple):
    """For each row: its cell, its values with actual and expected first, and its life."""

    keys: list[pl.Series]
    values: list[pl.Series]
    lives: pl.Series | None


def clustered_unit(parts: Parts[Lives], cells: list[pl.Series], observed: Floats, mean: Floats, unit: Floats) -> Floats:
    """From the sandwich variance, g/(g - 1) Σ (a - ratio · e)² over a cell's g lives, but never less than `unit`.

    A cell that cannot show its own clustering, as it has no claim or one life, takes that of the other cells.
    """
    size, squares = np.zeros((2, len(observed)))
    different, name = 0, ""
    for (places, lives), (actual, expected) in _batches(parts.map(partial(_by_life, cells))):
        cell, name = places.to_numpy().astype(np.intp), lives.name
        size += np.bincount(cell, minlength=len(size))
        squares += np.bincount(cell, (actual - expected * (observed / mean)[cell]) ** 2, len(size))
        different += lives.n_unique() if different < 2 else 0
    if different < 2:
        raise RatefitError(f"{name!r} has one value only. cluster= takes the column that identifies a life.")
    variance = squares * size / (size - 1)
    known = (observed > 0) & (size > 1)
    pooled = variance[known].sum() / (observed * unit)[known].sum() if known.any() else 1.0
    return np.maximum(unit, np.where(known, variance / observed, pooled * unit))


def _by_life(cells: list[pl.Series], part: Lives) -> Totals:
    """Actual and expected by the cell's place and the life."""
    assert part.lives is not None
    refuse(part.lives.is_null().to_numpy(), f"{part.lives.name!r} has a gap")
    places = places_among(part.keys, cells) if cells else np.zeros(len(part.lives), np.intp)
    rows = pl.DataFrame({"cell": places, "life": part.lives, "actual": part.values[0], "expected": part.values[1]})
    cell, lives, *sums = rows.group_by("cell", "life").sum().get_columns()
    return [cell, lives.alias(part.lives.name)], [each.to_numpy() for each in sums]


def _batches(parts: Parts[Totals]) -> Iterator[Totals]:
    """A life's rows may be in any partitions, so these are added up for a share of the lives at a time."""
    if isinstance(parts, Whole):
        yield parts.value
        return
    kept: Partitions[tuple[Ints, Totals]] = parts.map(_by_batch_key).kept()
    count = kept.total(lambda part: len(part[0])) // _ROWS_AT_ONCE + 1
    for batch in range(count):
        yield kept.total(partial(_batch, batch * _BATCH_KEYS // count, (batch + 1) * _BATCH_KEYS // count), joined)


def _by_batch_key(totals: Totals) -> tuple[Ints, Totals]:
    """A life has the same key in every partition, whatever the type that holds it there."""
    (cells, lives), sums = totals
    if isinstance(lives.dtype, pl.Enum | pl.Categorical):
        lives = lives.cast(pl.String)
    hashes = (lives.cast(pl.Float64) if lives.dtype.is_numeric() else lives).hash()
    keys = (hashes.to_numpy() % _BATCH_KEYS).astype(np.uint16)
    order = keys.argsort(kind="stable")
    return keys[order], ([cells[order], lives[order]], [each[order] for each in sums])


def _batch(low: int, high: int, part: tuple[Ints, Totals]) -> Totals:
    batch_keys, (keys, sums) = part
    rows = slice(*batch_keys.searchsorted([low, high]).tolist())
    return [key[rows] for key in keys], [each[rows] for each in sums]
