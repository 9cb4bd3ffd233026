"""Outcomes and predictions as checked arrays of one length, without gaps."""

from typing import Any, TypeAlias

import numpy as np
import polars as pl

from ratefit.arrays import Floats, Mask
from ratefit.data.frames import as_series
from ratefit.errors import RatefitError, counted, listed, warn

# A list, a NumPy array, or a polars, pandas or Arrow series. Rows are matched by position.
Values: TypeAlias = Any


def events_and_scores(actual: Values, score: Values) -> tuple[Mask, Floats]:
    """The rows with no gap, which must hold both events and others."""
    columns = _complete_rows({"actual": actual, "score": score})
    outcomes = columns["actual"]
    events = outcomes == 1
    way_out = "It must be 0 or 1, or a boolean such as claims > 0, and it comes before the score."
    refuse_rows("actual", outcomes, ~events & (outcomes != 0), "is neither 0 nor 1", way_out)
    if np.count_nonzero(events) in (0, len(events)):
        raise RatefitError(
            f"'actual' has one class only: it is {outcomes[0]:g} in all {counted(len(events))}. "
            "Both are needed; split(..., stratify=) keeps a rare class on both sides."
        )
    return events, columns["score"]


def totals(given: dict[str, Values], exposure: Values | None) -> dict[str, Floats]:
    """`given`, which holds "actual" and "predicted", and "exposure", for the rows that have some exposure."""
    if exposure is None:
        columns = _complete_rows(given)
        return columns | {"exposure": np.ones(len(columns["actual"]))}
    columns = _complete_rows(given | {"exposure": exposure})
    actual, exposure = columns["actual"], columns["exposure"]
    way_out = "Correct the exposure, or leave those rows out."
    refuse_rows("exposure", exposure, exposure < 0, "is negative", way_out)
    refuse_rows("actual", actual, (exposure == 0) & (actual != 0), "has a claim on zero exposure", way_out)
    exposed = exposure > 0
    if not exposed.any():
        raise RatefitError("'exposure' is 0 in every row, so there is nothing to evaluate.")
    if not exposed.all():
        columns = {name: values[exposed] for name, values in columns.items()}
    for name in given:
        if name != "actual" and _looks_like_rates(columns[name], columns["exposure"]):
            warn(
                f"{name!r} does not grow with 'exposure', yet it is read as each row's total. "
                "If it holds rates, multiply it by the exposure."
            )
    return columns


def refuse_rows(name: str, values: Floats, bad: Mask, fault: str, way_out: str) -> None:
    if bad.any():
        raise RatefitError(f"{name!r} {fault} in {counted(bad.sum())}, such as {values[bad.argmax()]:g}. {way_out}")


def _complete_rows(given: dict[str, Values]) -> dict[str, Floats]:
    columns = {name: np.asarray(as_numbers(values, name), np.float64) for name, values in given.items()}
    if len({len(values) for values in columns.values()}) > 1:
        lengths = listed(f"{name!r} has {len(values):,}" for name, values in columns.items())
        raise RatefitError(f"The arrays differ in length: {lengths}. Predict on the rows that the outcomes come from.")
    gaps = {name: np.isnan(values) for name, values in columns.items() if not np.isfinite(values).all()}
    for name in gaps:
        refuse_rows(name, columns[name], np.isinf(columns[name]), "is infinite", "Correct or leave out those rows.")
    if gaps:
        complete = ~np.logical_or.reduce(list(gaps.values()))
        columns = {name: values[complete] for name, values in columns.items()}
    where = listed(f"{gap.sum():,} in {name!r}" for name, gap in gaps.items())
    if not len(columns["actual"]):
        raise RatefitError(f"There are no rows to evaluate{f': each has a gap ({where})' if gaps else ''}.")
    if gaps:
        warn(f"Left out {counted((~complete).sum())} with gaps: {where}.")
    return columns


def as_numbers(values: Values, name: str) -> Floats:
    """NaN marks a gap. Whole numbers and booleans may keep their type, since converting them all takes a pass."""
    if hasattr(type(values), "columns"):
        raise RatefitError(f"{name!r} is a table. Pass one of its columns, such as data['claims'].")
    dtype, masked = getattr(values, "dtype", None), isinstance(values, np.ma.MaskedArray)
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf" and values.ndim == 1 and not masked:
        # Plain numbers from NumPy or pandas need no copy, as nothing here changes or keeps them.
        return np.asarray(getattr(values, "values", values))
    column = as_series(values, name)
    if not (column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null)):
        raise RatefitError(
            f"{name!r} holds {column.dtype} values, not numbers. Convert it, or compare it, as in status == 'claim'."
        )
    whole = column.dtype in (pl.Int64, pl.Int32, pl.Int16, pl.Int8) and not column.has_nulls()
    return (column if whole else column.cast(pl.Float64)).to_numpy()


def _looks_like_rates(predicted: Floats, exposure: Floats) -> bool:
    """Against exposure, on log scales, totals have a slope near 1 and rates a slope near 0."""
    if len(predicted) < 30 or predicted.min() <= 0 or exposure.max() < 2 * exposure.min():
        return False
    (spread, shared), (_, total) = np.cov(np.log(exposure), np.log(predicted))
    slope = shared / spread
    std_error = np.sqrt(max(total / spread - slope**2, 0) / (len(predicted) - 2))
    return bool(slope + 4 * std_error < 0.3)
