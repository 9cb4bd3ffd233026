"""The policies that give a plan its exposure, in memory or in partitions, and the sums that are taken over them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ratefit.actuarial.pricing.axes import Values
from ratefit.arrays import Floats
from ratefit.caching import cached_property
from ratefit.data.sources import Source
from ratefit.data.table import Table
from ratefit.formula.levels import MAX_CREDIBILITY_LEVELS, check_level_count
from ratefit.formula.observed import Observed
from ratefit.formula.partitioned_scope import merged_levels
from ratefit.formula.values import Factor, Numbers
from ratefit.partitions.buckets import Buckets
from ratefit.partitions.parts import Parts, Whole

# Different values in order, and the exposure at each.
Sizes = tuple[Floats, Floats]


@dataclass(frozen=True, eq=False)
class Experience:
    """Policies, with each one's exposure and, where known, its claims or losses."""

    table: Table
    exposure: Floats
    actual: Floats | None


@dataclass(frozen=True, eq=False)
class Portfolio:
    """`read` gives its policies, with at least the columns named."""

    source: Source
    read: Callable[[list[str]], Parts[Experience]]

    @cached_property
    def totals(self) -> tuple[float, float | None]:
        """Exposure, and claims or losses."""
        return self.read([]).total(
            lambda part: (float(part.exposure.sum()), None if part.actual is None else float(part.actual.sum()))
        )


@dataclass(frozen=True, eq=False)
class Policies:
    """Those with no gap in a rating variable: the variables' `values`, and the `columns` that they are made from.

    `gaps` counts the others. If there are only such, there are no values or columns.
    """

    values: Values
    columns: dict[str, Numbers | Factor]
    exposure: Floats
    actual: Floats | None
    gaps: int


def total_over(parts: Parts[Policies], function: Callable[[Policies], Any]) -> Any:
    return parts.total(lambda part: function(part) if len(part.exposure) else None)


@dataclass(frozen=True, eq=False)
class LevelSums:
    """`sums` has a column for each level. Plain text is not `declared`."""

    name: str
    levels: tuple[str, ...]
    declared: bool
    sums: Floats

    @classmethod
    def of(cls, name: str, factor: Factor, weights: list[Floats | None]) -> "LevelSums":
        return cls(name, factor.levels, factor.declared, np.array([factor.counts(each) for each in weights], float))

    def on(self, levels: tuple[str, ...]) -> Floats:
        """The sums for other levels."""
        place = {level: k for k, level in enumerate(self.levels)}
        return np.pad(self.sums, ((0, 0), (0, 1)))[:, [place.get(level, -1) for level in levels]]

    def __add__(self, other: "LevelSums") -> "LevelSums":
        levels = merged_levels(self.levels, other.levels)
        check_level_count(self.name, len(levels), np.inf, MAX_CREDIBILITY_LEVELS)
        if self.declared and levels not in (self.levels, other.levels):  # a factor of numbers goes by their values
            numbers = pl.Series(levels).cast(pl.Float64, strict=False).to_numpy()
            levels = tuple(levels[k] for k in numbers.argsort(kind="stable"))
        return LevelSums(self.name, levels, self.declared, self.on(levels) + other.on(levels))


def sizes_of(values: Floats, exposure: Floats) -> Sizes:
    """Of the finite values."""
    cells = pl.DataFrame({"x": values, "exposure": exposure}).filter(pl.col("x").is_finite())
    points, sizes = cells.group_by("x").sum().sort("x").get_columns()
    return points.to_numpy() + 0.0, sizes.to_numpy()


def _joined(pieces: list[Sizes]) -> Sizes:
    return sizes_of(*map(np.concatenate, zip(*pieces)))


def few_sizes(parts: Parts[Sizes], most: int) -> Sizes | None:
    """Over all the policies, unless there are more values than that."""

    def if_few(sizes: Sizes) -> Sizes | None:
        return sizes if len(sizes[0]) <= most else None

    return parts.total(if_few, lambda a, b: None if a is None or b is None else if_few(_joined([a, b])))


def exposure_quantiles(parts: Parts[Sizes], shares: Floats) -> Floats:
    """The least values with those shares of the exposure at or below them, to twelve places."""
    if isinstance(parts, Whole):
        points, sizes = parts.value
        reached = np.round(sizes.cumsum() / sizes.sum(), 12)
        return points[np.searchsorted(reached, shares.round(12)).clip(max=len(points) - 1)]
    observed = Observed(parts)
    return observed.ranked((shares - 5e-13) * observed.count)


def most_exposed(parts: Parts[Sizes], name: str) -> float | None:
    """The least of the values that have most exposure; None if there are no values."""
    if not isinstance(parts, Whole):
        parts = parts.kept()
        buckets = Buckets.holding(16 * parts.total(lambda part: len(part[0])), f"Finding the base of {name}")
        pieces = parts.exchanged(lambda p: ((p[0][rows], p[1][rows]) for rows in buckets.rows(pl.Series(p[0]))))
        parts = pieces.map(_joined)

    def own(part: Sizes) -> tuple[float, float] | None:
        """In single precision, so that the order in which threads added cannot break a tie."""
        sizes = part[1].astype(np.float32)
        return (-float(sizes.max()), float(part[0][sizes.argmax()])) if len(sizes) else None

    best = parts.each(own)
    return min(filter(None, best), default=(0, None))[1]
