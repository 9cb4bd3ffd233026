"""Outcomes and predictions as checked arrays of one length, without gaps."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from ratefit.arrays import Floats, Mask, all_finite
from ratefit.data.frames import as_series, comes_from
from ratefit.data.partitioned import PartitionedTable
from ratefit.data.sources import needs_memory
from ratefit.errors import RatefitError, counted, listed, warn
from ratefit.model.model import Model
from ratefit.partitions.parts import Parts, Whole

# A list, a NumPy array, or a polars, pandas or Arrow series. Rows are matched by position.
Values: TypeAlias = Any
# Each row's "actual", "predicted" and "exposure"; and perhaps its "current", and "n", the rows that it stands for.
Totals: TypeAlias = dict[str, Floats]
# The rows left, the rows lost, and the gaps by name.
_Gaps: TypeAlias = tuple[int, int, dict[str, int]]

_STRETCHES, _STRETCH_ROWS = 500, 100


def events_and_scores(actual: Values, score: Values) -> tuple[Mask, Floats]:
    """The rows with no gap, which must hold both events and others."""
    columns, gaps = _without_gaps({"actual": actual, "score": score})
    _announce(*gaps)
    outcomes = columns["actual"]
    events = outcomes == 1
    way_out = "It must be 0 or 1, or a boolean such as claims > 0, and it comes before the score."
    refuse_rows("actual", outcomes, ~events & (outcomes != 0), "is neither 0 nor 1", way_out)
    if np.count_nonzero(events) in (0, len(events)):
        raise RatefitError(
            f"'actual' has one class only: it is {outcomes[0]:g} in all {counted(len(events))}. "
            "Both are needed; split(..., stratify=) keeps a rare class on both sides."
        )
    return events, columns["score"].astype(np.float64, copy=False)


def totals(given: dict[str, Values], exposure: Values | None) -> Totals:
    """`given`, which holds "actual" and "predicted", and "exposure", for the rows that have some exposure."""
    given = given if exposure is None else given | {"exposure": exposure}
    return checked_totals(Whole(given)).total(lambda rows: rows)


def checked_totals(given: Parts[dict[str, Values]]) -> Parts[Totals]:
    """As `totals`, with any exposure among the `given`. The cautions are of all the rows."""
    parts = given.map(_usable).kept()
    gaps, exposed, growth = parts.total(lambda part: part[1:])
    _announce(*gaps)
    if not exposed:
        raise RatefitError("'exposure' is 0 in every row, so there is nothing to evaluate.")
    for name, own in growth.items():
        if own.looks_like_rates():
            warn(
                f"{name!r} does not grow with 'exposure', yet it is read as each row's total. "
                "If it holds rates, multiply it by the exposure."
            )
    return parts.map(lambda part: part[0])


def _usable(given: dict[str, Values]) -> tuple[Totals, _Gaps, int, dict[str, "_Growth"]]:
    columns, gaps = _without_gaps(given)
    columns = {name: values.astype(np.float64, copy=False) for name, values in columns.items()}
    if "exposure" not in columns:
        return columns | {"exposure": np.ones(len(columns["actual"]))}, gaps, len(columns["actual"]), {}
    actual, exposure = columns["actual"], columns["exposure"]
    if not exposure.min(initial=1) > 0:
        exposed, way_out = exposure > 0, "Correct the exposure, or leave those rows out."
        refuse_rows("exposure", exposure, exposure < 0, "is negative", way_out)
        refuse_rows("actual", actual, ~exposed & (actual != 0), "has a claim on zero exposure", way_out)
        columns = {name: values[exposed] for name, values in columns.items()}
    exposure = columns["exposure"]
    growth = {name: _growth(columns[name], exposure) for name in columns if name not in ("actual", "exposure")}
    return columns, gaps, len(exposure), growth


def _growth(predicted: Floats, exposure: Floats) -> "_Growth":
    """From stretches spread over a long table. Every k-th row could be the same period of each policy."""

    def some(values: Floats) -> Floats:
        if len(values) < 2 * _STRETCHES * _STRETCH_ROWS:
            return values
        return values[len(values) % _STRETCHES :].reshape(_STRETCHES, -1)[:, :_STRETCH_ROWS].ravel()

    return _Growth.of(some(predicted), some(exposure))


def refuse_partitions(function: str, *values: object) -> None:
    """For a function of arrays, which would otherwise collect a Dask Series."""
    for value in values:
        fit = value.any_fit if isinstance(value, Model) else None
        source = value if fit is None else fit.sample.source
        if isinstance(source, PartitionedTable):
            raise needs_memory(f"{function}()", source)
        if comes_from(value, "dask"):
            raise RatefitError(f"{function}() needs its arrays in memory, and was given one of Dask's. Compute it.")


def refuse_rows(name: str, values: Floats, bad: Mask, fault: str, way_out: str) -> None:
    if bad.any():
        raise RatefitError(f"{name!r} {fault} in {counted(bad.sum())}, such as {values[bad.argmax()]:g}. {way_out}")


def _without_gaps(given: dict[str, Values]) -> tuple[Totals, _Gaps]:
    columns = {name: as_numbers(values, name) for name, values in given.items()}
    if len({len(values) for values in columns.values()}) > 1:
        lengths = listed(f"{name!r} has {len(values):,}" for name, values in columns.items())
        raise RatefitError(f"The arrays differ in length: {lengths}. Predict on the rows that the outcomes come from.")
    gaps = {
        name: np.isnan(values)
        for name, values in columns.items()
        if values.dtype.kind == "f" and not all_finite(values)
    }
    for name in gaps:
        refuse_rows(name, columns[name], np.isinf(columns[name]), "is infinite", "Correct or leave out those rows.")
    height = len(columns["actual"])
    if gaps:
        complete = ~np.logical_or.reduce(list(gaps.values()))
        columns = {name: values[complete] for name, values in columns.items()}
    left = len(columns["actual"])
    return columns, (left, height - left, {name: int(gaps[name].sum()) if name in gaps else 0 for name in columns})


def _announce(left: int, lost: int, by_name: dict[str, int]) -> None:
    if left and not lost:
        return
    where = listed(f"{count:,} in {name!r}" for name, count in by_name.items() if count)
    if not left:
        raise RatefitError(f"There are no rows to evaluate{f': each has a gap ({where})' if lost else ''}.")
    warn(f"Left out {counted(lost)} with gaps: {where}.")


def as_numbers(values: Values, name: str) -> Floats:
    """NaN marks a gap. Whole numbers and booleans may keep their type, since converting them all takes a pass."""
    if hasattr(type(values), "columns"):
        raise RatefitError(f"{name!r} is a table. Pass one of its columns, such as data['claims'].")
    dtype, masked = getattr(values, "dtype", None), isinstance(values, np.ma.MaskedArray)
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf" and values.ndim == 1 and not masked:
        # Plain numbers from NumPy or pandas need no copy, as nothing here changes or keeps them.
        return np.asarray(getattr(values, "values", values))
    column = values if isinstance(values, pl.Series) else as_series(values, name)
    if not (column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null)):
        raise RatefitError(
            f"{name!r} holds {column.dtype} values, not numbers. Convert it, or compare it, as in status == 'claim'."
        )
    whole = isinstance(column.dtype, pl.Int64 | pl.Int32 | pl.Int16 | pl.Int8) and not column.has_nulls()
    return (column if whole or isinstance(column.dtype, pl.Float64) else column.cast(pl.Float64)).to_numpy()


@dataclass(frozen=True)
class _Growth:
    """The rows; then the sums of x, y, x², xy and y², for the logs of exposure and prediction. NaN if y has none."""

    sums: Floats
    least: float
    most: float

    @classmethod
    def of(cls, predicted: Floats, exposure: Floats) -> "_Growth":
        if predicted.min(initial=1) <= 0:
            return cls(np.full(6, np.nan), np.inf, 0)
        x, y = np.log(exposure), np.log(predicted)
        products = (np.einsum("i,i", *pair) for pair in ((x, x), (x, y), (y, y)))
        return cls(
            np.array([len(x), x.sum(), y.sum(), *products]), exposure.min(initial=np.inf), exposure.max(initial=0)
        )

    def __add__(self, other: "_Growth") -> "_Growth":
        return _Growth(self.sums + other.sums, min(self.least, other.least), max(self.most, other.most))

    def looks_like_rates(self) -> bool:
        """Against exposure, on log scales, totals have a slope near 1 and rates a slope near 0."""
        n, x, y, xx, xy, yy = self.sums
        if not n >= 30 or self.most < 2 * self.least:
            return False
        spread, shared, total = xx - x * x / n, xy - x * y / n, yy - y * y / n
        slope = shared / spread
        std_error = np.sqrt(max(total / spread - slope**2, 0) / (n - 2))
        return bool(slope + 4 * std_error < 0.3)
