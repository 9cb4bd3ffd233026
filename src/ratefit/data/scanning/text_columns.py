"""A column's type, learnt from every block of a text file, and then its values in any block."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import polars as pl

from ratefit.data.reading.cells import Grid, tidied
from ratefit.data.reading.column import Column, Reading, settled
from ratefit.data.reading.columns import is_unguided, plain_reading
from ratefit.data.reading.dates import EXCEL_EARLIEST_YEAR
from ratefit.data.reading.kinds import read_column
from ratefit.data.reading.options import ReadOptions
from ratefit.data.scanning.tallies import Tally

# The types that blocks of plain cells may have, and the type that they have together.
_JOINT_TYPES: dict[frozenset[object], pl.DataType] = {
    frozenset([pl.Int64]): pl.Int64(),
    frozenset([pl.Float64]): pl.Float64(),
    frozenset([pl.Int64, pl.Float64]): pl.Float64(),
    frozenset([pl.Date]): pl.Date(),
    frozenset([pl.Datetime]): pl.Datetime("us"),
    frozenset([pl.Date, pl.Datetime]): pl.Datetime("us"),
}


@dataclass(frozen=True)
class Conversion:
    """From a block's cells to their values. Unless it `needs_text`, plain numbers may have been parsed already."""

    dtype: pl.DataType
    values: Callable[[pl.Series], pl.Series]
    needs_text: bool = True


@dataclass
class Evidence:
    """Blocks of plain numbers or ISO dates leave only their type, and the others a tally.

    A column that `is_free_text` is not looked at. One that `may_be_plain` may turn out to need a second look.
    """

    name: str
    options: ReadOptions
    is_free_text: bool = False
    may_be_plain: bool = True
    plain_types: set[object] = field(default_factory=set)
    tally: Tally = field(init=False)

    def __post_init__(self) -> None:
        self.tally = Tally(self.name, self.options)
        self.is_free_text |= self.options.types.get(self.name) == "text" and self.options.case == "keep"
        self.may_be_plain &= is_unguided(self.name, self.options)

    def add(self, grid: Grid, place: int) -> None:
        if self.is_free_text or not grid.cells.height:
            return
        cells = grid.cells.to_series(place)
        plain = _plain_values(cells, self.options) if self.may_be_plain else None
        if plain is not None:
            self.plain_types.add(plain.dtype.base_type())
        elif cells.dtype == pl.String:
            self.tally.add(grid, place)
        else:
            self.plain_types.add(pl.Unknown)

    @property
    def plain_type(self) -> pl.DataType | None:
        is_all_gaps = not self.tally.is_by_shape and self.tally.entries["cell"].is_in(["", "NA"]).all()
        return _JOINT_TYPES.get(frozenset(self.plain_types)) if is_all_gaps else None

    @property
    def needs_second_look(self) -> bool:
        """Whether some blocks were passed over as plain, and others then showed that their spellings matter."""
        return bool(self.plain_types) and self.plain_type is None

    def reading(self) -> Reading | str:
        if self.is_free_text:
            return settled(pl.Series(dtype=pl.String))
        if (dtype := self.plain_type) is None:
            return self.tally.reading()
        return Reading({"." if dtype == pl.Float64 else "": pl.Series(dtype=dtype)})

    def conversion(self, values: pl.Series, convention: str) -> Conversion:
        """`values` are what came of `reading`."""
        name, options, dtype = self.name, self.options, values.dtype
        if self.plain_type is not None:
            rule = _by_rule(name, _decided(name, options, dtype, "."), dtype)
            return Conversion(dtype, lambda cells: _plain_or(rule, cells, options).cast(dtype), needs_text=False)
        if self.is_free_text and name not in options.types:
            return Conversion(dtype, tidied)
        if self.is_free_text or self.tally.is_by_shape:
            return Conversion(dtype, _by_rule(name, _decided(name, options, dtype, convention), dtype))
        spellings = self.tally.entries["cell"]
        if dtype == pl.String and values.equals(spellings):
            return Conversion(dtype, lambda cells: cells)
        return Conversion(dtype, lambda cells: cells.replace_strict(spellings, values, return_dtype=dtype).cast(dtype))


def _plain_values(cells: pl.Series, options: ReadOptions) -> pl.Series | None:
    if cells.dtype != pl.String:
        return cells.fill_nan(None) if cells.dtype == pl.Float64 else cells
    reading = plain_reading(cells, options)
    return next(iter(reading.by_convention.values())) if reading else None


def _plain_or(rule: Callable[[pl.Series], pl.Series], cells: pl.Series, options: ReadOptions) -> pl.Series:
    plain = _plain_values(cells, options)
    return rule(cells) if plain is None else plain


def _decided(name: str, options: ReadOptions, dtype: pl.DataType, convention: str) -> ReadOptions:
    """The options that leave a block nothing to decide."""
    kinds: dict[object, str] = {pl.String: "text", pl.Int64: "integer", pl.Float64: "number", pl.Boolean: "boolean"}
    return replace(
        options,
        types={name: kinds.get(dtype.base_type(), "date")},
        decimal=convention if convention in (".", ",") else options.decimal or ".",
        date_order=convention if convention in ("dmy", "mdy") else options.date_order or "dmy",
        earliest_year=options.earliest_year or EXCEL_EARLIEST_YEAR,
        case="keep",
    )


def _by_rule(name: str, options: ReadOptions, dtype: pl.DataType) -> Callable[[pl.Series], pl.Series]:
    def values(cells: pl.Series) -> pl.Series:
        column = Column(name, cells, cells.unique().drop_nulls(), range(len(cells)), options)
        if dtype != pl.String and not column.values.count():
            return pl.repeat(None, len(cells), dtype=dtype, eager=True)
        return next(iter(read_column(column).by_convention.values())).cast(dtype)

    return values
