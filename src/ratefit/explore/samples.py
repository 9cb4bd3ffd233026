"""Checked arrays of numbers, from a column or from values passed by themselves."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from ratefit.arrays import Floats, Mask
from ratefit.data.frames import as_series, comes_from
from ratefit.data.partitioned import PartitionedTable
from ratefit.errors import RatefitError, counted


@dataclass(frozen=True)
class Sample:
    """Finite values with no gaps. `repeats`, if given, are all above zero."""

    name: str
    values: Floats
    repeats: Floats | None

    @property
    def n(self) -> int:
        return len(self.values) if self.repeats is None else int(self.repeats.sum())

    def average(self, values: Floats) -> float:
        return float(np.average(values, weights=self.repeats))

    def require_spread(self, fewest: int, purpose: str) -> None:
        if self.n < fewest:
            raise RatefitError(f"{purpose} needs at least {fewest} values, and {self.name!r} has {self.n}.")
        if self.values.min() == self.values.max():
            raise RatefitError(f"{purpose} needs values that differ, and all of {self.name!r} are {self.values[0]:g}.")


def values_name(values: Any) -> str:
    """The name of a series, or else "values"."""
    label = getattr(values, "name", None)
    return label if isinstance(label, str) and label else "values"


def in_memory(values: Any, name: str, purpose: str) -> pl.Series:
    """`as_series`, which would collect a Dask Series."""
    if isinstance(values, PartitionedTable) or comes_from(values, "dask"):
        raise RatefitError(
            f"{purpose} needs all the rows in memory, and {name!r} is in partitions. Pass one column, or a sample of "
            "it, as an array or a polars or pandas Series."
        )
    return as_series(values, name)


def as_sample(values: Any, repeats: Any = None, purpose: str = "This function") -> Sample:
    """Without the gaps, and the values that occur no times."""
    name = values_name(values)
    numbers = finite_floats(in_memory(values, name, purpose))
    kept = ~np.isnan(numbers)
    counts = None
    if repeats is not None:
        counts = as_repeats(in_memory(repeats, "repeats", purpose))
        if len(counts) != len(numbers):
            raise RatefitError(f"There are {len(numbers):,} values and {len(counts):,} repeats. Give one for each.")
        kept &= counts > 0
    if not kept.any():
        raise RatefitError(f"{name!r} is empty or all gaps. Give at least one number.")
    return Sample(name, numbers[kept], None if counts is None else counts[kept])


def is_number(series: pl.Series) -> bool:
    dtype = series.dtype
    return dtype.is_numeric() or isinstance(dtype, pl.Boolean | pl.Null)


def floats(series: pl.Series) -> Floats:
    """NaN marks a gap. The array may be a read-only view of the user's data."""
    if isinstance(series.dtype, pl.Float64):
        return series.to_numpy()
    if not is_number(series):
        raise RatefitError(
            f"{series.name!r} holds {series.dtype.base_type()} values, and numbers are needed. For a factor, use "
            'one_way, crosstab or correlation with method="cramers_v"; otherwise convert it to numbers.'
        )
    if isinstance(series.dtype, pl.Int64 | pl.Int32) and not series.has_nulls():
        return series.to_numpy().astype(np.float64)
    return series.cast(pl.Float64).to_numpy()


def finite_floats(series: pl.Series) -> Floats:
    values = floats(series)
    refuse_rows(series.name, np.isinf(values), "is infinite", "Correct those rows or leave them out.")
    return values


def as_weights(series: pl.Series) -> Floats:
    values = finite_floats(series)
    refuse_rows(series.name, np.isnan(values), "has a gap", "Fill the gaps or leave those rows out.")
    refuse_rows(series.name, values < 0, "is negative", "Correct those rows or leave them out.")
    return values


def as_repeats(series: pl.Series) -> Floats:
    values = as_weights(series)
    refuse_rows(series.name, values != np.floor(values), "is not a whole number", "Repeats are counts of rows.")
    return values


def refuse_rows(name: str, bad: Mask, fault: str, way_out: str) -> None:
    if bad.any():
        raise RatefitError(f"{name!r} {fault} in {counted(int(bad.sum()))}. {way_out}")


def check_number(option: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not np.isfinite(float(value)):
        raise RatefitError(f"{option}={value!r} must be a finite number.")


def as_points(values: Any, name: str) -> Floats:
    """Where a function is evaluated: one number, or an array of any shape."""
    try:
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise RatefitError(f"{name} must be a number or an array of numbers.") from error


def as_probabilities(values: Any) -> Floats:
    points = as_points(values, "The probability")
    outside = points[(points < 0) | (points > 1)]
    if outside.size:
        raise RatefitError(f"The probability {outside[0]:g} is not between 0 and 1. Write the 75th percentile as 0.75.")
    return points
