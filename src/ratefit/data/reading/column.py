"""A column of text, by its distinct spellings, and the ways in which it can be read."""

from dataclasses import dataclass, field

import polars as pl

from ratefit.caching import cached_property
from ratefit.data.reading.cells import GAP_WORDS, quoted, tidied
from ratefit.data.reading.options import ReadOptions
from ratefit.errors import counted


@dataclass(frozen=True)
class Column:
    """Each distinct spelling is parsed once. `text`, `values` and every mask have one entry for each.

    With `counts`, each cell stands for so many rows, of which it is the first.
    """

    name: str
    cells: pl.Series
    spellings: pl.Series
    rows: range | pl.Series
    options: ReadOptions
    counts: pl.Series | None = None

    @cached_property
    def text(self) -> pl.Series:
        text = tidied(self.spellings.str.replace(r'^="(.*)"$', "$1"))  # how exports stop Excel from dropping zeros
        return text.set(text.is_in(list(self.options.gaps)), None) if self.options.gaps else text

    @cached_property
    def values(self) -> pl.Series:
        """The text without NA and the like, which are gaps among numbers, dates and booleans."""
        return self.text.set(self.text.str.to_lowercase().is_in(GAP_WORDS), None)

    def spread(self, parsed: pl.Series) -> pl.Series:
        """From one value a spelling to one a row."""
        if parsed.dtype == pl.String and parsed.equals(self.spellings):
            return self.cells
        return self.cells.replace_strict(self.spellings, parsed, default=None, return_dtype=parsed.dtype)

    def holds(self, mask: pl.Series) -> pl.Series:
        """For each row, whether its spelling is in the mask."""
        return self.cells.is_in(self.spellings.filter(mask).implode()).fill_null(False)

    def rows_with(self, mask: pl.Series) -> int:
        held = self.holds(mask)
        return int((held if self.counts is None else self.counts.filter(held)).sum())

    def place(self, mask: pl.Series) -> str:
        """'x' in row 5 and 2 more rows."""
        first, others = self.holds(mask).arg_true()[0], self.rows_with(mask) - 1
        more = f" (and the like in {counted(others, 'more row')})" if others else ""
        return f"{quoted(self.cells[first].strip())} in row {self.rows[first]:,}{more}"

    def misfits(self, parsed: pl.Series) -> pl.Series:
        return self.values.is_not_null() & parsed.is_null()


@dataclass(frozen=True)
class Reading:
    """A column's values, by row. If they hang on a convention, such as the decimal mark, there is one for each."""

    by_convention: dict[str, pl.Series]
    option: str | None = None  # the option that sets the convention
    example: str = ""  # a cell that the conventions read differently, and its row
    notes: list[str] = field(default_factory=list)  # each with {} for the columns that it is true of


def settled(values: pl.Series, *notes: str) -> Reading:
    return Reading({"": values}, notes=list(notes))
