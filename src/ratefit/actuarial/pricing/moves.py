"""Dislocation: who moves by how much between two plans."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from operator import add

import numpy as np
import polars as pl

from ratefit.actuarial.pricing.plan import RatingPlan
from ratefit.arrays import Floats, Ints, all_finite
from ratefit.data.columns import Columns, as_names
from ratefit.data.frames import Data, as_table
from ratefit.data.table import Table
from ratefit.design.chunks import by_chunks, over_chunks
from ratefit.errors import RatefitError, counted, listed, warn
from ratefit.explore.samples import floats
from ratefit.formula.columns import column
from ratefit.formula.distinct import code_type, distinct
from ratefit.formula.keys import distinct_values
from ratefit.formula.streamed import chosen_rows
from ratefit.formula.sums import extremes_by, sums_by

_BREAKS = (-0.25, -0.1, -0.05, -0.02, 0.02, 0.05, 0.1, 0.25)
_ROUNDING = 12
_CHUNK = 1 << 16


@dataclass(frozen=True, eq=False, repr=False)
class Dislocation:
    """`overall` has one row, `bands` one for each size of move, and `segments` one for each value of `by`.

    `change` is each policy's new premium over its old, less 1; NaN where either is missing.
    """

    overall: pl.DataFrame
    bands: pl.DataFrame
    segments: pl.DataFrame | None
    change: Floats

    def __repr__(self) -> str:
        return "\n".join(str(table) for table in (self.overall, self.bands, self.segments) if table is not None)


def dislocation(
    old: RatingPlan | str,
    new: RatingPlan | str,
    data: Data,
    *,
    exposure: str | None = None,
    by: Columns = None,
    breaks: Sequence[float] = _BREAKS,
    rebalance: bool = False,
) -> Dislocation:
    """Compare two plans' premiums on some policies. Either may be a column of premiums per unit of exposure.

    Args:
        exposure: The column that premiums are totalled over. Without it, each row counts as one unit.
        by: Columns or expressions whose values make the segments.
        breaks: The changes at which bands meet. A change on a break goes to the band nearer to no change.
        rebalance: Whether to scale the new premiums to the old total first, which leaves only the change in shape.
    """
    table, edges = as_table(data, "dislocation()"), _edges(breaks)
    segments_by = as_names("by", by)
    premiums = [plan for plan in (old, new) if isinstance(plan, str)]
    table = chosen_rows(table, [exposure, *segments_by, *premiums])  # all the rows, in one reading of a file
    weights = np.ones(table.height) if exposure is None else _numbers(table, exposure)
    before, after = _rates(old, table, "old"), _rates(new, table, "new")
    is_complete = all(map(all_finite, (weights, before, after)))
    rows = slice(None) if is_complete else ~np.isnan(weights + before + after)
    if not weights[rows].sum() > 0:
        raise RatefitError("No policy has exposure and a premium under both plans.")
    if lost := table.height - len(weights[rows]):
        warn(f"Left out {lost:,} of {counted(table.height)} for want of a premium or exposure.")
    if rebalance:
        after = after * (weights * before)[rows].sum() / (weights * after)[rows].sum()
    change = by_chunks(lambda some: after[some] / before[some] - 1, table.height)
    if lost:
        change[np.isnan(weights)] = np.nan
    keys = [column(table, name) for name in segments_by]
    codes, levels = _segments(keys if isinstance(rows, slice) else [key.filter(rows) for key in keys])
    policies, count = [values[rows] for values in (weights, before, after, change)], len(levels[0]) if keys else 1

    def own(some: slice) -> _Totals:
        return _Totals.of([values[some] for values in policies], None if codes is None else codes[some], count, edges)

    cells = reduce(add, over_chunks(own, len(policies[0]), max(_CHUNK, count)))
    segments = _labelled(levels, _measures(cells.sums, cells.least, cells.most)) if keys else None
    overall = _measures(cells.sums.sum(1, keepdims=True), cells.least.min(keepdims=True), cells.most.max(keepdims=True))
    return Dislocation(_frame(overall), _bands(cells.by_band, edges), segments, change)


def _edges(breaks: Sequence[float]) -> Floats:
    try:
        edges = np.array(breaks, dtype=float)
    except (TypeError, ValueError):
        edges = np.zeros(0)
    if edges.ndim != 1 or not len(edges) or not np.isfinite(edges).all() or (np.diff([-1, *edges]) <= 0).any():
        raise RatefitError(f"breaks={breaks!r} must be rising changes above -1, as in [-0.1, 0, 0.1].")
    return edges


def _numbers(table: Table, name: str, *, positive: bool = False) -> Floats:
    series = column(table, name)
    if not series.dtype.is_numeric():
        raise RatefitError(f"{name!r} holds {series.dtype} values. Convert it to numbers.")
    values = floats(series)
    if values.min(initial=1) > 0 and values.max(initial=1) < np.inf:
        return values
    if len(rows := np.flatnonzero((values <= 0 if positive else values < 0) | np.isinf(values)) + 1):
        fault = "zero, negative or infinite" if positive else "negative or infinite"
        raise RatefitError(f"{name!r} is {fault} in {counted(len(rows))}: {listed(rows)}. Correct or filter them.")
    return values


def _rates(plan: RatingPlan | str, table: Table, which: str) -> Floats:
    if isinstance(plan, str):
        return _numbers(table, plan, positive=True)
    if not isinstance(plan, RatingPlan):
        raise RatefitError(
            f"The {which} plan is a {type(plan).__name__}. Pass what rating_plan() returns, or a column of premiums."
        )
    return plan.predict(table)


def _segments(keys: list[pl.Series]) -> tuple[Ints | None, list[pl.Series]]:
    """Each row's segment, and each segment's keys."""
    if not keys:
        return None, []
    codes, rows = _distinct(keys[0])
    for key in keys[1:]:
        others, holders = _distinct(key)
        codes, rows = distinct(codes.astype(np.int64) * len(holders) + others)
    return codes, [key.gather(rows) for key in keys]


def _distinct(key: pl.Series) -> tuple[Ints, Ints]:
    # By their bits, 0 and -0 would differ, as would two NaNs.
    return distinct_values(key.rank("dense") if key.dtype.is_float() else key)


@dataclass(frozen=True)
class _Totals:
    """Policies, exposure, old and new `by_band`. By segment, `sums` has those and the exposure going up and down."""

    by_band: Floats
    sums: Floats
    least: Floats
    most: Floats

    @classmethod
    def of(cls, policies: list[Floats], segments: Ints | None, count: int, edges: Floats) -> "_Totals":
        exposure, before, after, change = policies
        move = change.round(_ROUNDING)
        amounts = None, exposure, exposure * before, exposure * after
        bands = np.zeros(len(move), code_type(len(edges) + 1))
        for edge in edges:  # several times quicker than a binary search
            bands += (move >= edge if edge < 0 else move > edge).view(np.int8)
        codes = np.zeros(len(move), np.int8) if segments is None else segments
        by_band = np.array(sums_by(bands, len(edges) + 1, amounts), float)
        sums = np.array(sums_by(codes, count, [*amounts, exposure * (move > 0), exposure * (move < 0)]), float)
        return cls(by_band, sums, *extremes_by(codes, count, move))

    def __add__(self, other: "_Totals") -> "_Totals":
        least, most = np.minimum(self.least, other.least), np.maximum(self.most, other.most)
        return _Totals(self.by_band + other.by_band, self.sums + other.sums, least, most)


def _columns(sums: Floats) -> dict[str, np.ndarray]:
    policies, exposure, old, new = sums[:4]
    with np.errstate(all="ignore"):
        change = new / old - 1
    return {"policies": policies.astype(np.int64), "exposure": exposure, "old": old, "new": new, "change": change}


def _measures(sums: Floats, least: Floats, most: Floats) -> dict[str, np.ndarray]:
    with np.errstate(all="ignore"):
        up, down = sums[4:] / sums[1]
    moves = {"share_up": up, "share_down": down, "min_change": least, "max_change": most}
    return _columns(sums) | moves


def _frame(columns: dict[str, np.ndarray], *first: pl.Series) -> pl.DataFrame:
    return pl.DataFrame([*first, *(pl.Series(name, values, nan_to_null=True) for name, values in columns.items())])


def _bands(sums: Floats, edges: Floats) -> pl.DataFrame:
    texts = [f"{100 * edge:+.6g}%" if edge else "0%" for edge in edges]
    labels = [f"below {texts[0]}", *(f"{a} to {b}" for a, b in pairwise(texts)), f"above {texts[-1]}"]
    limits = {"lower": np.append(np.nan, edges), "upper": np.append(edges, np.nan)}
    return _frame(limits | _columns(sums) | {"share": sums[1] / sums[1].sum()}, pl.Series("band", labels))


def _labelled(levels: list[pl.Series], measures: dict[str, np.ndarray]) -> pl.DataFrame:
    order = np.lexsort([key.rank("dense").to_numpy() for key in reversed(levels)])  # a gap is NaN, which sorts last
    keys = [key.gather(order).alias(f"{key.name} (level)" if key.name in measures else key.name) for key in levels]
    return _frame({name: values[order] for name, values in measures.items()}, *keys)
