"""What is remembered of a column's cells, in bounded room, for the reader to judge it by.

It is each spelling with its count and its first row. Where those are too many, one spelling stands for all that
differ from it only in digits which cannot change how the column is read.
"""

from dataclasses import dataclass, field

import polars as pl

from ratefit.data.reading import dates
from ratefit.data.reading.cells import Grid
from ratefit.data.reading.column import Column, Reading
from ratefit.data.reading.kinds import folded_levels, has_codes, read_column
from ratefit.data.reading.numbers import parse_numbers
from ratefit.data.reading.options import ReadOptions, way_out
from ratefit.errors import RatefitError

MOST_SPELLINGS = 2**15  # that are kept apart whatever they are
MOST_SHAPES = 2**19
# The reader tells a few classes from many numbers by counting, so this many spellings always stand for themselves.
_KEPT_APART = 500
_SCHEMA = pl.Schema({"cell": pl.String(), "rows": pl.Int64(), "first": pl.Int64()})


@dataclass
class Tally:
    name: str
    options: ReadOptions
    entries: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=_SCHEMA))
    is_by_shape: bool = False
    has_overflowed: bool = False

    def add(self, grid: Grid, place: int) -> None:
        if self.has_overflowed:
            return
        cells = pl.DataFrame({"cell": grid.cells.to_series(place), "first": grid.row_numbers()})
        new = cells.group_by("cell").agg(pl.len().cast(pl.Int64).alias("rows"), pl.col("first").min())
        if not self.is_by_shape:
            self.entries = _merged(pl.concat([self.entries, new]), "cell")
            if self.entries.height <= MOST_SPELLINGS:
                return
            self.is_by_shape, new = True, self.entries[_KEPT_APART:]
            self.entries = self.entries[:_KEPT_APART].with_columns(shape="cell", traits=pl.lit(-1, pl.Int64))
        new = new.with_columns(shape=_shapes(new["cell"]), traits=self._traits(new["cell"]))
        self.entries = _merged(pl.concat([self.entries, new]), "shape", "traits")
        if self.entries.height > MOST_SHAPES:
            self.has_overflowed, self.entries = True, self.entries.clear()

    def _traits(self, cells: pl.Series) -> pl.Series:
        """As bits, whatever the reader asks of a cell that its shape does not answer."""
        options, kind = self.options, self.options.types.get(self.name)
        column = Column(self.name, cells, cells, range(len(cells)), options)
        text = column.text
        traits = [
            text.is_null(),
            text.is_in(list(options.zeros)),
            text.str.contains(r"^[^0-9]*0"),
            text.str.contains(r"^[^1-9]*0[^1-9]*(?:[eE][-+]?[0-9]|$)"),
            text.cast(pl.Int64, strict=False).is_null(),
        ]
        if kind == "integer":
            traits += [parse_numbers(text, mark) % 1 == 0 for mark in ".,"]
        if kind in (None, "date"):
            traits += _date_traits(text, kind, options)
        bits = (pl.lit(trait).fill_null(False).cast(pl.Int64) * 2**i for i, trait in enumerate(traits))
        return pl.select(pl.sum_horizontal(bits)).to_series()

    def column(self) -> Column:
        cells, counts, rows = (self.entries[name] for name in _SCHEMA)
        return Column(self.name, cells, cells.drop_nulls().unique(), rows, self.options, counts)

    def reading(self) -> Reading | str:
        """With a value for each entry; or the message for whoever asks for the column."""
        column = self.column()
        try:
            reading = None if self.has_overflowed else read_column(column)
        except RatefitError as error:
            return str(error)
        if reading and not (self.is_by_shape and _is_open(column, next(iter(reading.by_convention.values())))):
            return reading
        return (
            f"Column {self.name!r} has too many different values for its type and levels to be checked in partitions. "
            f"If it is text, use {way_out('types', {self.name: 'text'})}, with {way_out('case', 'keep')}; if not, give "
            "it its type."
        )


def _merged(entries: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """In order of first row."""
    firsts = pl.exclude("rows", *keys).first()
    groups = entries.sort("first").group_by(keys, maintain_order=True)
    return groups.agg(pl.col("rows").sum(), firsts).select(entries.columns)


def _shapes(cells: pl.Series) -> pl.Series:
    return cells.str.replace_many(list("023456789"), ["1"] * 9)


def _date_traits(text: pl.Series, kind: str | None, options: ReadOptions) -> list[pl.Series]:
    """Those that may be left out come last, so that each keeps its bit."""
    readings = [dates.formatted_dates(text, options.date_format)] if options.date_format else []
    if kind:
        readings += [dates.formatted_dates(text, "%Y%m%d"), dates.numbered_dates(text.str.replace(r"^[0-9]{8}$", ""))]
    traits = [trait for reading in readings for trait in _validity(reading)]
    if not dates.date_parts(_shapes(text).unique())["a"].count():
        return traits
    parts, earliest = dates.date_parts(text), options.earliest_year or dates.EXCEL_EARLIEST_YEAR
    one, other = (dates.assembled(parts, options.date_order or order, earliest) for order in ("dmy", "mdy"))
    years = parts["a" if options.date_order == "ymd" else "c"]
    is_doubtful = parts["is_short"] & years.is_between(*dates.DOUBTFUL_YEARS)
    return [*traits, *_validity(one), *_validity(other), one != other, is_doubtful]


def _validity(reading: pl.Series) -> list[pl.Series]:
    """Whether each is a date, and whether it has a time of day."""
    return [reading.is_not_null(), reading.cast(pl.Datetime("us")) != reading.cast(pl.Date).cast(pl.Datetime("us"))]


def _is_open(column: Column, values: pl.Series) -> bool:
    """Whether spellings that were not kept apart could have led to another outcome."""
    options, text = column.options, column.values
    by_format = dates.formatted_dates(text, options.date_format).count() if options.date_format else 0
    if values.dtype != pl.String:
        return 0 < by_format < text.count()
    shapes = _shapes(column.text).unique()
    if options.case != "keep" and _shapes(folded_levels(shapes)).n_unique() < len(shapes):
        return True
    if column.name in options.types:
        return False
    if by_format or dates.date_parts(text)["a"].count():
        return True
    numbers = max(parse_numbers(text, mark).count() for mark in options.decimal or ".,")
    return 0 < numbers < text.count() and not has_codes(text)
