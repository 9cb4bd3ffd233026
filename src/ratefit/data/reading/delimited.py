"""CSV and TSV text as a grid of cells."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import polars as pl

from ratefit.data.reading.cells import Grid, quoted
from ratefit.data.reading.header import Header, Row, find_header, head_rows
from ratefit.data.reading.options import ReadOptions, way_out
from ratefit.data.reading.parsing import parse_regular
from ratefit.data.reading.separator import find_separator
from ratefit.data.reading.source import as_utf8, size_of
from ratefit.data.reading.survey import count_lines, is_well_quoted
from ratefit.errors import RatefitError

# Short rows are filled with gaps, so a wide header could make a small file fill the memory.
FREE_CELLS = 50_000_000
MOST_CELLS_A_BYTE = 10
SAMPLE_BYTES = 2**16


@dataclass(frozen=True)
class Outline:
    """What the first rows show."""

    text: bytes  # UTF-8, with line ends that polars knows
    separator: str
    head: list[Row]
    header: Header

    @property
    def first_rows(self) -> list[Row]:
        return self.head[self.header.start :]

    @property
    def suits_polars(self) -> bool:
        """It would keep quotation marks that follow a space, and see empty cells in a run of spaces."""
        start = self.text[:SAMPLE_BYTES]
        return self.separator != " " and (b" " not in start or f'{self.separator} "'.encode() not in start)

    @property
    def has_sound_header(self) -> bool:
        """Whether the first line is quoted as polars expects."""
        line = self.text[: self.text.find(b"\n")]
        return b'"' not in line or is_well_quoted(line, self.separator)

    def parse(self, source: bytes | Path, options: ReadOptions, examples: list[Row]) -> pl.DataFrame | None:
        _check_cells(source, len(self.header.names))
        if not self.suits_polars:
            return None
        return parse_regular(source, self.separator, self.header, self.head, options, examples)

    def by_records(self, above: int = 0) -> pl.DataFrame:
        """Slower, and for any text. `above` is how many of the file's rows come before this text."""
        return _by_records(self.text, self.separator, self.header, above)

    def grid(self, cells: pl.DataFrame) -> Grid:
        first = self.header.start + 1
        return Grid(self.header.names, cells, range(first, first + cells.height), self.separator)


def read_delimited(outline: Outline, options: ReadOptions, as_text: bool) -> Grid:
    cells = outline.parse(outline.text, options, [] if as_text else outline.first_rows)
    return outline.grid(outline.by_records() if cells is None else cells)


def outline_in_place(start: bytes, options: ReadOptions, notes: list[str]) -> Outline | None:
    """From the start of a large file. None unless polars may be able to parse the file as it lies."""
    try:
        outline = outline_of(start, options, notes)
    except RatefitError:
        return None  # the fault may be only that `start` is not the whole
    is_as_it_lies = outline.text == start.removeprefix(codecs.BOM_UTF8)
    return outline if is_as_it_lies and len(outline.head) >= head_rows(options) else None


def outline_of(data: bytes, options: ReadOptions, notes: list[str]) -> Outline:
    data = as_utf8(data, options.encoding, notes)
    start = data[:SAMPLE_BYTES]
    _check_is_table(start)
    if has_bare_returns(start):
        data = with_newlines(data)
    separator = options.separator
    if declared := re.match(rb'"?sep=([^\r\n"\x80-\xff])"?[,;\t]*(?=[\r\n])', start):  # Excel's hint
        data, separator = data[declared.end() :], separator or declared[1].decode()
    separator = separator or find_separator(data[:SAMPLE_BYTES].decode(errors="ignore"), options, notes)
    head = list(islice(records(data, separator, strict=False), head_rows(options)))
    return Outline(data, separator, head, find_header(head, options, notes))


def has_bare_returns(data: bytes) -> bool:
    start = data[:SAMPLE_BYTES]
    return b"\r" in start and start.count(b"\r") > start.count(b"\r\n") + start.endswith(b"\r")


def with_newlines(data: bytes) -> bytes:
    return data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _check_is_table(start: bytes) -> None:
    if re.match(rb"\s*(%PDF|<[?!a-zA-Z][^,;\t\n]*>\s*[<\n]|\[?\s*\{\s*\")", start[:1000]):
        raise RatefitError("It holds JSON, HTML, XML or PDF. Save the table as CSV, .xlsx or Parquet.")
    if b"\0" in start[:4] or re.search(rb"[\x01-\x08]", start[:1000]):
        raise RatefitError(
            "It is not a CSV, TSV, Excel or Parquet file. Save it as one or, if it is text, name its encoding, as "
            f"in {way_out('encoding', 'utf-16-le')}."
        )


def _check_cells(source: bytes | Path, width: int) -> None:
    size = size_of(source)
    if width > 4 * MOST_CELLS_A_BYTE and width * size > FREE_CELLS:
        check_short_rows(width, count_lines(source), size)


def check_short_rows(width: int, rows: int, size: int) -> None:
    most = max(FREE_CELLS, MOST_CELLS_A_BYTE * size)
    if width > 4 * MOST_CELLS_A_BYTE and width * rows > most:
        raise RatefitError(
            f"Its rows are far shorter than its header of {width:,} columns, and would make more than {most:,} cells, "
            "which is the limit. Delete the empty rows and columns."
        )


def records(data: bytes, separator: str, *, strict: bool, above: int = 0) -> Iterator[Row]:
    text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")
    padded_quote = re.compile(f'" +(?=[{re.escape(separator)}\r\n]|$)')
    lines = (padded_quote.sub('"', line) if '" ' in line and separator != " " else line for line in text)
    number = above + 1
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict):
            yield row
            number += 1
    except csv.Error as error:
        raise open_quotation(number) from error


def open_quotation(row: int) -> RatefitError:
    return RatefitError(
        f"Row {row:,} has a quotation mark that is not closed at the end of its cell, or a cell of more than "
        f'{csv.field_size_limit():,} characters. Close the quotation, and write a mark inside one as "".'
    )


def _by_records(data: bytes, separator: str, header: Header, above: int) -> pl.DataFrame:
    width = len(header.names)
    schema = {str(i): pl.String for i in range(width)}
    numbered = enumerate(records(data, separator, strict=True, above=above), 1)
    rows = (_fitted(row, above + number, width, separator) for number, row in numbered if number > header.start)
    batches = [pl.DataFrame(schema=schema)]
    while batch := list(islice(rows, 20_000)):
        batches.append(pl.DataFrame(list(zip(*batch)), schema=schema, orient="col"))
    return pl.concat(batches)


def _fitted(row: Row, number: int, width: int, separator: str) -> Row:
    if len(row) > width and (extra := "".join(row[width:]).strip()):
        raise RatefitError(
            f"Row {number:,} has {len(row):,} cells and the header has {width:,}; {quoted(extra)} is left over. Put "
            f"quotation marks round a value that holds {separator!r}, or give every column a name."
        )
    return row[:width] + [""] * (width - len(row))
