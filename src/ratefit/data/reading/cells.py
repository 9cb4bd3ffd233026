"""The cells below a header, before they have types, and what a single cell looks like."""

import re
from bisect import bisect_left
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

GAP_WORDS = [
    *("na", "n/a", "n.a.", "n.a", "nan", "-nan", "<na>", "nat", "null", "(null)", "\\n", ".", "?", "missing"),
    *("#n/a", "#na", "#nv", "#n/d", "#n/b", "#div/0!", "#value!", "#wert!", "#valeur!", "#ref!", "#name?", "#num!"),
    "#null!",
]
NO_BREAK_SPACE = "[\xa0\u2007\u202f]"
_JOINED_ROWS = 2**16
_PADDING = " \t\r\n\0\x1a\xa0\u2007\u202f\u3000\u200b\ufeff"
# Loose on purpose: it tells a row of data from a row of names, and gives no column its type.
_VALUE = re.compile(
    r"[-+−(\s$€£¥]*[.,]?\d[\d\s.,'’/:-]*([eE][-+]?\d+|T[\d:.]+Z?)?[\s%$€£¥)]*|\d\d?[- ]?[A-Za-z]{3}[- ]?\d{2,4}"
)


@dataclass(frozen=True)
class Grid:
    """A column of `cells` is text, unless the parser has already found it to be of one type."""

    header: list[str]
    cells: pl.DataFrame
    rows: range | pl.Series  # each row's number, as a spreadsheet shows it
    separator: str | None = None

    def row_numbers(self) -> pl.Series:
        rows = self.rows
        return pl.int_range(rows.start, rows.stop, eager=True) if isinstance(rows, range) else rows

    def filter(self, keep: pl.Series) -> "Grid":
        return (
            self if keep.all() else replace(self, cells=self.cells.filter(keep), rows=self.row_numbers().filter(keep))
        )

    def head(self, height: int) -> "Grid":
        return replace(self, cells=self.cells.head(height), rows=self.rows[:height])

    def before(self, row: int) -> "Grid":
        return self.head(bisect_left(self.rows, row))

    def column(self, place: int) -> "Grid":
        return replace(self, header=[self.header[place]], cells=self.cells.to_series(place).to_frame())


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number or a date."""
    return len(cell) < 60 and _VALUE.fullmatch(cell) is not None


def is_word(cell: str) -> bool:
    return bool(cell) and not is_value(cell) and cell.lower() not in GAP_WORDS


def is_blank(cells: pl.Series) -> pl.Series:
    return (cells.str.strip_chars(_PADDING) == "").fill_null(True) if cells.dtype == pl.String else cells.is_null()


def known(cells: pl.Series) -> pl.Series:
    """`drop_nulls` starts a query even where there are none."""
    return cells.drop_nulls() if cells.has_nulls() else cells


def tidied(cells: pl.Series) -> pl.Series:
    """Without padding, and null where empty. Accents are composed and spaces plain, so equal words compare equal."""
    text = cells if _is_bare(cells) else cells.str.strip_chars(_PADDING)
    sizes = text.str.len_bytes()
    if text is not cells and sizes.sum() != text.str.len_chars().sum():
        text = text.str.normalize("NFC").str.replace_all(NO_BREAK_SPACE, " ")
    return text.set(sizes == 0, None) if sizes.min() == 0 else text


def _is_bare(cells: pl.Series) -> bool:
    """Whether the text is all ASCII, with no space: quicker to see in joined text than cell by cell."""
    parts = (cells.slice(start, _JOINED_ROWS) for start in range(0, len(cells), _JOINED_ROWS))
    # As signed bytes, those beyond ASCII are negative.
    return all(np.frombuffer(part.str.join("").cast(pl.Binary)[0], np.int8).min(initial=127) > 32 for part in parts)


def quoted(cell: object) -> str:
    text = str(cell)
    return repr(text if len(text) <= 40 else text[:37] + "...")
