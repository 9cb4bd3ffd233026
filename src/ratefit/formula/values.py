"""What an expression evaluates to, and how a polars column becomes one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from ratefit.arrays import Floats, Ints, Mask
from ratefit.caching import cached_property
from ratefit.data.columns import is_text
from ratefit.data.frames import enum_series
from ratefit.errors import RatefitError
from ratefit.formula.bases import Basis
from ratefit.formula.distinct import code_type, lookup, tally
from ratefit.formula.keys import distinct_values
from ratefit.formula.levels import level_label, sort_levels

_MICROSECONDS_A_DAY = 86_400e6

Kind = Literal["number", "condition", "date"]


@dataclass(frozen=True)
class Numbers:
    """A number for each row, or a constant. NaN is a gap. Conditions are 0 or 1; dates are days since 1970."""

    values: Floats
    kind: Kind = "number"
    # Whether the values are a Float32 column's, in which 0.1 is not the double nearest to 0.1.
    single: bool = False

    def stored(self, stated: ArrayLike) -> Floats:
        """Numbers from the formula, as this column would hold them."""
        return np.asarray(stated, np.float32 if self.single else float).astype(float)

    @cached_property
    def range(self) -> tuple[float, float]:
        """NaN if there is any gap."""
        return float(self.values.min(initial=np.inf)), float(self.values.max(initial=-np.inf))

    def gaps(self) -> Mask | None:
        return np.isnan(self.values) if np.isnan(self.range[0]) else None

    def take(self, rows: Ints | Mask) -> "Numbers":
        return Numbers(self.values[rows], self.kind, self.single)


@dataclass(frozen=True)
class Factor:
    """A code into `levels` for each row; -1 is a gap. Plain text is a factor that nobody `declared`."""

    codes: Ints
    levels: tuple[str, ...]
    declared: bool = True
    # Whether each level is known to occur, which saves counting them.
    all_occur: bool = False

    def gaps(self) -> Mask | None:
        return self.codes < 0 if self.codes.min(initial=0) < 0 else None

    def take(self, rows: Ints | Mask) -> "Factor":
        return Factor(self.codes[rows], self.levels, self.declared)

    def counts(self, weights: Floats | None = None) -> Floats:
        return tally(self.codes, len(self.levels), weights)

    def by_level(self, values: Sequence[Any] | np.ndarray, gap: float = np.nan) -> Floats:
        """Each row's entry of `values`, which has one for each level."""
        return lookup(np.array([*values, gap], dtype=float), self.codes)

    def recoded(self, levels: Sequence[str], labels: Sequence[str] | None = None) -> "Factor":
        """On new `levels`, with the present ones known as `labels`. Rows of any other level become gaps."""
        if labels is None and tuple(levels) == self.levels:
            return self
        place = {level: code for code, level in enumerate(levels)}
        table = [place.get(label, -1) for label in (self.levels if labels is None else labels)]
        codes = lookup(np.array([*table, -1], code_type(len(levels))), self.codes)
        return Factor(codes, tuple(levels), self.declared)

    def without_unused(self) -> "Factor":
        return self if self.all_occur else self.recoded([v for v, n in zip(self.levels, self.counts()) if n])


@dataclass(frozen=True)
class Curve:
    """The columns of a spline or polynomial in `x`, not yet worked out.

    Where x has few distinct values, `grid` holds them and `codes` points each row into it.
    """

    x: Numbers
    basis: Basis
    grid: Floats | None = None
    codes: Ints | None = None

    def gaps(self) -> Mask | None:
        return self.x.gaps()

    def take(self, rows: Ints | Mask) -> "Curve":
        return replace(self, x=self.x.take(rows), codes=None if self.codes is None else self.codes[rows])


Column: TypeAlias = Numbers | Factor | Curve
# A list is what c() makes.
Value: TypeAlias = Column | str | list[float | str]


def constant(value: float, kind: Kind = "number") -> Numbers:
    return Numbers(np.asarray(value, dtype=float), kind)


def date_or_number(*values: Numbers) -> Kind:
    """The kind of a value that is picked from among these."""
    return "date" if any(value.kind == "date" for value in values) else "number"


def from_series(series: pl.Series) -> Numbers | Factor:
    dtype = series.dtype
    if is_text(dtype):
        return series_factor(series)
    if dtype in (pl.Date, pl.Datetime):
        moments = series.cast(pl.Datetime("us")) if dtype == pl.Date else series.dt.replace_time_zone(None)
        return Numbers(_floats(moments.dt.epoch("us")) / _MICROSECONDS_A_DAY, "date")
    if dtype == pl.Duration:
        return Numbers(_floats(series.dt.total_microseconds()) / _MICROSECONDS_A_DAY)
    if dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
        return Numbers(_floats(series), "condition" if dtype == pl.Boolean else "number", dtype == pl.Float32)
    raise RatefitError(f"The column {series.name!r} holds values of type {dtype}. Convert it to numbers or text.")


def _floats(series: pl.Series) -> Floats:
    plain = series.dtype in (pl.Float64, pl.Int64, pl.Int32) and not series.null_count()
    return series.to_numpy().astype(float, copy=False) if plain else series.cast(pl.Float64).to_numpy()


def series_factor(series: pl.Series) -> Factor:
    """Levels in their declared order, else by value for numbers and dates, else as `sort_levels` has them."""
    if isinstance(series.dtype, pl.Enum):
        levels, physical = tuple(series.dtype.categories.to_list()), series.to_physical()
        physical = physical.cast(pl.Int32).fill_null(-1) if physical.null_count() else physical
        return Factor(physical.to_numpy().astype(code_type(len(levels))), levels)
    codes, rows = distinct_values(series)
    values = [series[row] for row in rows.tolist()] if len(rows) < 100 else series.gather(rows).to_list()
    if series.dtype == pl.Float32:
        values = [value and float(str(np.float32(value))) for value in values]
    labels: list[Any] = [None if value is None or value != value else level_label(value) for value in values]
    present = [(value, label) for value, label in zip(values, labels) if label is not None]
    if series.dtype in (pl.String, pl.Categorical):
        ordered = sort_levels(label for _, label in present)
    else:
        ordered = list(dict.fromkeys(label for _, label in sorted(present)))
    factor = Factor(codes, (), declared=series.dtype != pl.String).recoded(ordered, labels)
    return replace(factor, all_occur=True)


def as_factor(value: Numbers | Factor) -> Factor:
    if isinstance(value, Factor):
        return value
    if value.kind == "condition":
        return Factor(np.where(np.isnan(value.values), -1, value.values).astype(np.int8), ("FALSE", "TRUE"))
    return series_factor(to_series(value).cast(pl.Float32) if value.single else to_series(value))


def to_series(value: Numbers | Factor, name: str = "") -> pl.Series:
    if isinstance(value, Factor):
        return enum_series(name, value.levels, value.codes)
    series = pl.Series(name, np.atleast_1d(value.values), nan_to_null=True)
    if value.kind == "date":
        if (series.abs() > 1e8).any():
            raise RatefitError("A date lies over 200,000 years from now. Check any arithmetic on dates.")
        return (series * (_MICROSECONDS_A_DAY / 1000)).round().cast(pl.Int64).cast(pl.Datetime("ms"))
    return series.cast(pl.Boolean) if value.kind == "condition" else series
