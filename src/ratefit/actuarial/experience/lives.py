"""The variance of claims where one life may hold several policies."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from ratefit.actuarial.experience.columns import refuse
from ratefit.arrays import Floats, Ints
from ratefit.data.columns import is_text
from ratefit.errors import RatefitError
from ratefit.explore.totals import Totals, joined, places_among
from ratefit.partitions.buckets import Buckets
from ratefit.partitions.parts import Parts, Whole

_BYTES_A_LIFE = 48


class Lives(NamedTuple):
    """For each row: its cell, its values with actual and expected first, and its life."""

    keys: list[pl.Series]
    values: list[Floats]
    lives: pl.Series | None


def clustered_unit(
    cluster: str, parts: Parts[Lives], cells: list[pl.Series], observed: Floats, mean: Floats, unit: Floats
) -> Floats:
    """From the sandwich variance, g/(g - 1) Σ (a - ratio · e)² over a cell's g lives, but never less than `unit`.

    A cell that cannot show its own clustering, as it has no claim or one life, takes that of the other cells.
    """
    by_life = _brought_together(parts.map(partial(_by_life, cells)))
    size, squares, different = by_life.total(partial(_squares, observed / mean))
    if different < 2:
        raise RatefitError(f"{cluster!r} has one value only. cluster= takes the column that identifies a life.")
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


def _brought_together(parts: Parts[Totals]) -> Parts[Totals]:
    """A life's rows may be in any partitions. In the new ones, each life is in one alone."""
    if isinstance(parts, Whole):
        return parts
    parts = parts.kept()
    buckets = Buckets.holding(_BYTES_A_LIFE * parts.total(lambda part: len(part[1][0])), "cluster=")

    def split(part: Totals) -> Iterator[Totals]:
        (cells, lives), sums = part
        # A life must have the same bucket in every partition, whatever the type that holds it there.
        lives = lives.cast(pl.String) if is_text(lives.dtype) else lives
        for rows in buckets.rows(lives.cast(pl.Float64) if lives.dtype.is_numeric() else lives):
            yield [cells[rows], lives[rows]], [each[rows] for each in sums]

    return parts.exchanged(split).map(lambda pieces: joined(*pieces))


def _squares(ratios: Floats, by_life: Totals) -> tuple[Ints, np.ndarray, int]:
    """Each cell's count of lives and sum of squares; and the count of different lives."""
    (cells, lives), (actual, expected) = by_life
    cell = cells.to_numpy().astype(np.intp)
    with np.errstate(invalid="ignore"):  # a cell may expect nothing
        squares = np.bincount(cell, (actual - expected * ratios[cell]) ** 2, len(ratios))
    return np.bincount(cell, minlength=len(ratios)), squares, lives.n_unique()
