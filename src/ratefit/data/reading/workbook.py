"""A sheet of an Excel workbook as a grid of cells."""

import io
import re
import zipfile
import zlib
from typing import TYPE_CHECKING, Literal

import polars as pl

from ratefit.data.reading.cells import Grid, is_value
from ratefit.data.reading.header import HEAD_ROWS, Row, find_header, head_rows
from ratefit.data.reading.numbers import LEADING_ZERO, MAYBE_THOUSANDS
from ratefit.data.reading.options import ReadOptions, way_out
from ratefit.data.reading.source import ZIP, check_growth
from ratefit.errors import RatefitError, listed, suggestion

if TYPE_CHECKING:
    from fastexcel import ExcelReader

MOST_CELLS = 100_000_000


def read_workbook(data: bytes, options: ReadOptions, notes: list[str]) -> Grid:
    import fastexcel

    try:
        if data.startswith(ZIP):
            _check_size(data)
        book = fastexcel.read_excel(data)
        sheet = _choose_sheet(book, options, notes)
        text = _load(book, sheet, "string")
        header = find_header(_rows(text.head(head_rows(options))), options, notes)
        cells = _body(book, sheet, text, header.start)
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


def _choose_sheet(book: "ExcelReader", options: ReadOptions, notes: list[str]) -> str:
    """The sheet that is named, or else the only one that holds a table."""
    names = book.sheet_names
    if options.sheet is not None:
        by_position = {str(position): name for position, name in enumerate(names, 1)}
        name = options.sheet if options.sheet in names else by_position.get(str(options.sheet))
        if not isinstance(name, str):
            raise RatefitError(f"It has no sheet {options.sheet!r}. {suggestion(options.sheet, names)}")
        return name
    if len(names) == 1:
        return names[0]
    ranks = {name: rank for name in names if (rank := _likeness_to_data(book, name))}
    if not ranks:
        raise RatefitError("Its sheets are empty. Check the export.")
    best, *rivals = (name for name, rank in ranks.items() if rank == max(ranks.values()))
    if rivals:
        raise RatefitError(
            f"It has tables on the sheets {listed(map(repr, [best, *rivals]))}. Choose one, as in "
            f"{way_out('sheet', best)}."
        )
    if len(ranks) > 1:
        notes.append(f"Read the sheet {best!r}, and not {listed(repr(name) for name in ranks if name != best)}.")
    return best


def _load(book: "ExcelReader", name: str, dtype: Literal["string", "float"]) -> pl.DataFrame:
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)
    return sheet.to_polars() if sheet.width else pl.DataFrame()


def _rows(text: pl.DataFrame) -> list[Row]:
    return [[cell or "" for cell in row] for row in text.rows()]


def _likeness_to_data(book: "ExcelReader", name: str) -> tuple[bool, ...]:
    """Whether a sheet is visible, has rows of numbers, and has columns. Nothing for an empty sheet."""
    sheet = book.load_sheet(name, header_row=None, n_rows=HEAD_ROWS, dtypes="string")
    if not sheet.width:
        return ()
    head = _rows(sheet.to_polars())
    has_numbers = sum(any(map(is_value, row)) for row in head) > 1
    has_columns = sum(len(row) - row.count("") > 1 for row in head) > 1
    return sheet.visible == "visible", has_numbers, has_numbers or has_columns


def _body(book: "ExcelReader", name: str, text: pl.DataFrame, start: int) -> pl.DataFrame:
    """The sheet is loaded as text and as floats, since as text a number comes rounded to nine decimals."""
    columns = {}
    for i, (cells, numbers) in enumerate(zip(text.slice(start), _load(book, name, "float").slice(start))):
        shown = cells.cast(pl.Float64, strict=False)
        is_numeric = shown.count() == cells.count() > 0 and not cells.str.contains(LEADING_ZERO + "|^[0-9]{16}").any()
        if is_numeric and numbers.count() == cells.count() and not _is_doubtful_text(book, name, start, i, cells):
            is_whole = ((numbers == numbers.floor()) & (numbers.abs() < 2**53)).all()
            columns[str(i)] = numbers.cast(pl.Int64) if is_whole else numbers
        else:
            columns[str(i)] = numbers.cast(pl.String).zip_with((shown != numbers).fill_null(False), cells)
    return pl.DataFrame(columns)


def _is_doubtful_text(book: "ExcelReader", name: str, start: int, column: int, cells: pl.Series) -> bool:
    """Whether cells such as 1.234 are stored as text, in which the point may mark thousands."""
    if not cells.str.contains(f"^{MAYBE_THOUSANDS}$").all() or not cells.str.contains(".", literal=True).any():
        return False
    sheet = book.load_sheet(
        name, header_row=None, skip_rows=start, schema_sample_rows=None, use_columns=lambda info: info.index == column
    )
    return sheet.selected_columns[0].dtype == "string"
