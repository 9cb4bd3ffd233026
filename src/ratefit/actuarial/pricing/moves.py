"""Dislocation: who moves by how much between two plans."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from ratefit.actuarial.pricing.plan import RatingPlan
from ratefit.arrays import Floats
from ratefit.data.columns import Columns, as_names
from ratefit.data.frames import Data, as_table
from ratefit.data.table import Table
from ratefit.errors import RatefitError, counted, listed, warn
from ratefit.formula.columns import column

_BREAKS = (-0.25, -0.1, -0.05, -0.02, 0.02, 0.05, 0.1, 0.25)
_ROUNDING = 12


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
    weights = np.ones(table.height) if exposure is None else _numbers(table, exposure)
    before, after = _rates(old, table, "old"), _rates(new, table, "new")
    complete = ~np.isnan(weights + before + after)
    if not weights[complete].sum() > 0:
        raise RatefitError("No policy has exposure and a premium under both plans.")
    if not complete.all():
        warn(f"Left out {np.count_nonzero(~complete):,} of {counted(table.height)} for want of a premium or exposure.")
    if rebalance:
        after = after * (weights * before)[complete].sum() / (weights * after)[complete].sum()
    change = np.where(complete, after / before - 1, np.nan)
    rounded = change.round(_ROUNDING)
    band = np.where(rounded < 0, np.searchsorted(edges, rounded, "right"), np.searchsorted(edges, rounded))
    rows = pl.DataFrame({"exposure": weights, "old": weights * before, "new": weights * after, "move": rounded})
    rows = rows.with_columns(band=band).filter(complete)
    names = as_names("by", by)
    segments = _segments(rows, [column(table, name).filter(complete) for name in names]) if names else None
    return Dislocation(rows.select(_measures()), _bands(rows, edges), segments, change)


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
    values = series.cast(pl.Float64).to_numpy()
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


def _measures() -> list[pl.Expr]:
    exposure, move = pl.col("exposure"), pl.col("move")
    return [
        pl.len().cast(pl.Int64).alias("policies"),
        pl.col("exposure", "old", "new").sum(),
        (pl.col("new").sum() / pl.col("old").sum() - 1).fill_nan(None).alias("change"),
        ((exposure * (move > 0)).sum() / exposure.sum()).fill_nan(None).alias("share_up"),
        ((exposure * (move < 0)).sum() / exposure.sum()).fill_nan(None).alias("share_down"),
        move.min().alias("min_change"),
        move.max().alias("max_change"),
    ]


def _bands(rows: pl.DataFrame, edges: Floats) -> pl.DataFrame:
    texts = [f"{100 * edge:+.6g}%" if edge else "0%" for edge in edges]
    labels = [f"below {texts[0]}", *(f"{a} to {b}" for a, b in pairwise(texts)), f"above {texts[-1]}"]
    bands = pl.DataFrame({"band": labels, "lower": [None, *edges], "upper": [*edges, None]})
    totals = rows.group_by(place=pl.col("band").cast(pl.UInt32)).agg(_measures()[:3])
    bands = bands.with_row_index("place").join(totals, on="place", how="left").sort("place").drop("place")
    bands = bands.with_columns(pl.col("policies", "exposure", "old", "new").fill_null(0))
    return bands.with_columns(share=pl.col("exposure") / pl.col("exposure").sum())


def _segments(rows: pl.DataFrame, keys: list[pl.Series]) -> pl.DataFrame:
    named = {f"key{k}": key for k, key in enumerate(keys)}
    found = rows.with_columns(**named).group_by(list(named)).agg(_measures()).sort(list(named), nulls_last=True)
    return found.rename(
        {k: f"{key.name} (level)" if key.name in found.columns else key.name for k, key in named.items()}
    )
