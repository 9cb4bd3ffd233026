"""A sheet of an Excel workbook as a grid of cells."""

import io
import re
import zipfile
import zlib
from typing import TYPE_CHECKING

import polars as pl

from ratefit.data.reading.cells import Grid, is_value
from ratefit.data.reading.header import Row, find_header, head_rows
from ratefit.data.reading.options import ReadOptions, way_out
from ratefit.data.reading.source import check_growth
from ratefit.errors import RatefitError, listed, suggestion

if TYPE_CHECKING:
    from fastexcel import ExcelReader

ZIP, OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
MOST_CELLS = 100_000_000


def read_workbook(data: bytes, options: ReadOptions, notes: list[str]) -> Grid:
    import fastexcel

    try:
        if data.startswith(ZIP):
            _check_size(data)
        book = fastexcel.read_excel(data)
        sheet, head = _choose_sheet(book, options, notes)
        header = find_header(head, options, notes)
        cells = _body(book, sheet, header.start, len(header.names))
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise RatefitError(
            "It is not an Excel workbook, or it is damaged or locked by a password. Unpack a zip file first; save a "
            "workbook again as .xlsx, with no password."
        ) from error
    return Grid(header.names, cells, range(header.start + 1, header.start + 1 + cells.height))


def _check_size(data: bytes) -> None:
    """A sheet is loaded as a full rectangle, so one far-off cell can ask for more memory than there is."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_growth(len(data), sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            if not re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                continue
            xml = archive.read(name)
            far = set(re.findall(rb'<c r="([A-Z]{2,3})\d+"[^<>/]*>', xml))
            last = re.compile(rb'<c r="[A-Z]+(\d{1,9})').match(xml, max(xml.rfind(b'<c r="', 0, xml.rfind(b"</c>")), 0))
            width = max((sum((c - 64) * 26**i for i, c in enumerate(reversed(letters))) for letters in far), default=26)
            if last and width * int(last[1]) > MOST_CELLS:
                raise RatefitError(
                    f"A sheet spans {int(last[1]):,} rows and {width:,} columns, and the limit is {MOST_CELLS:,} "
                    "cells. Delete the cells that lie far from the table, or save it as CSV."
                )


def _choose_sheet(book: "ExcelReader", options: ReadOptions, notes: list[str]) -> tuple[str, list[Row]]:
    """The sheet's name and first rows. Unless one is named, it is the only one that holds a table."""
    names = book.sheet_names
    if options.sheet is not None:
        by_position = {str(position): name for position, name in enumerate(names, 1)}
        name = options.sheet if options.sheet in names else by_position.get(str(options.sheet))
        if not isinstance(name, str):
            raise RatefitError(f"It has no sheet {options.sheet!r}. {suggestion(options.sheet, names)}")
        return name, _head(book, name, options)[0]
    heads = {name: _head(book, name, options) for name in names}
    ranks = {name: _likeness_to_data(*head) for name, head in heads.items()}
    best = [name for name in names if ranks[name] == max(ranks.values())]
    if len(best) > 1 and ranks[best[0]][0]:
        raise RatefitError(
            f"It has tables on the sheets {listed(map(repr, best))}. Choose one, as in {way_out('sheet', best[0])}."
        )
    if others := [name for name in names if name != best[0] and ranks[name][0]]:
        notes.append(f"Read the sheet {best[0]!r}, and not {listed(map(repr, others))}.")
    return best[0], heads[best[0]][0]


def _head(book: "ExcelReader", name: str, options: ReadOptions) -> tuple[list[Row], bool]:
    """The first rows as text, and whether the sheet is visible."""
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, n_rows=head_rows(options), dtypes="string")
    rows = sheet.to_polars().rows() if sheet.width else []
    return [[cell or "" for cell in row] for row in rows], sheet.visible == "visible"


def _likeness_to_data(head: list[Row], is_visible: bool) -> tuple[bool, ...]:
    with_numbers = sum(any(map(is_value, row)) for row in head)
    with_columns = sum(len(row) - row.count("") > 1 for row in head)
    return any(map(any, head)), is_visible, with_numbers > 1, with_columns > 1 or with_numbers > 1


def _body(book: "ExcelReader", name: str, start: int, width: int) -> pl.DataFrame:
    """Columns of one kind of cell keep their type, and the rest are text."""
    first = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
    text = first.to_polars().slice(start)
    if text.is_empty():
        return pl.DataFrame(schema={str(i): pl.String for i in range(width)})
    numbers = book.load_sheet(name, header_row=None, skip_rows=start, dtypes="float").to_polars()
    kinds = _kinds(book, name, start)
    return pl.DataFrame(
        {str(i): _column(text[:, i], numbers[:, i], kinds.get(i) == "float") for i in range(text.width)}
    )


def _kinds(book: "ExcelReader", name: str, start: int) -> dict[int, str]:
    import fastexcel

    try:
        sheet = book.load_sheet(name, header_row=None, skip_rows=start, schema_sample_rows=None)
    except fastexcel.UnsupportedColumnTypeCombinationError:
        return {}
    return {column.index: column.dtype for column in sheet.selected_columns}


def _column(text: pl.Series, numbers: pl.Series, is_numeric: bool) -> pl.Series:
    shown = text.cast(pl.Float64, strict=False)
    if is_numeric and shown.null_count() == text.null_count():
        is_whole = ((numbers == numbers.floor()) & (numbers.abs() < 2**53)).all()
        return numbers.cast(pl.Int64) if is_whole else numbers
    # As text, a number comes rounded to nine decimals.
    return numbers.cast(pl.String).zip_with((shown != numbers).fill_null(False), text)
