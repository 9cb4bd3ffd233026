"""CSV and TSV text as a grid of cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice, zip_longest

import numpy as np
import polars as pl

from ratefit.data.reading.cells import Grid, is_value, quoted
from ratefit.data.reading.header import Header, Row, find_header, head_rows
from ratefit.data.reading.numbers import MAYBE_THOUSANDS
from ratefit.data.reading.options import ReadOptions, way_out
from ratefit.data.reading.source import as_utf8
from ratefit.errors import RatefitError

SEPARATORS = "\t;|,"  # where two fit, the rarer in ordinary text is the separator
# Short rows are filled with gaps, so a wide header could make a small file fill the memory.
FREE_CELLS = 50_000_000
MOST_CELLS_A_BYTE = 10
_SAMPLE_BYTES = 2**16
_BLOCK_BYTES = 2**18  # stays in the processor's cache
_LEADING_ZERO = r"(?:^|[\x00-,])0[0-9]"  # up to the comma lie line ends, tab, space, plus and the quotation mark
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,17})")
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_MAYBE_THOUSANDS = re.compile(MAYBE_THOUSANDS)


def read_delimited(data: bytes, options: ReadOptions, notes: list[str]) -> Grid:
    data = as_utf8(data, options.encoding, notes)
    start = data[:_SAMPLE_BYTES]
    _check_is_table(start)
    if start.count(b"\r") > start.count(b"\r\n") + start.endswith(b"\r"):
        data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    separator = options.separator
    if declared := re.match(rb'"?sep=([^\r\n"\x80-\xff])"?[,;\t]*(?=\r?\n)', start):  # Excel's hint
        data, separator = data[declared.end() :], separator or declared[1].decode()
    sample = data[:_SAMPLE_BYTES].decode(errors="ignore")
    separator = separator or _find_separator(sample)
    head = list(islice(_records(data, separator, strict=False), head_rows(options)))
    header = find_header(head, options, notes)
    _check_cells(data, len(header.names))
    # polars is fast, but takes only regular quoting and no row longer than the header.
    is_regular = f'{separator} "' not in sample
    cells = _by_polars(data, separator, header, head, options) if is_regular else None
    if cells is None:
        cells = _by_records(data, separator, header)
    return Grid(header.names, cells, range(header.start + 1, header.start + 1 + cells.height), separator)


def _check_is_table(start: bytes) -> None:
    if re.match(rb"\s*(%PDF|<[?!a-zA-Z][^,;\t\n]*>\s*[<\n]|\[?\s*\{\s*\")", start[:1000]):
        raise RatefitError("It holds JSON, HTML, XML or PDF. Save the table as CSV, .xlsx or Parquet.")
    if b"\0" in start[:4] or re.search(rb"[\x01-\x08]", start[:1000]):
        raise RatefitError(
            "It is not a CSV, TSV, Excel or Parquet file. Save it as one or, if it is text, name its encoding, as "
            f"in {way_out('encoding', 'utf-16-le')}."
        )


def _check_cells(data: bytes, width: int) -> None:
    most = max(FREE_CELLS, MOST_CELLS_A_BYTE * len(data))
    if width * len(data) > most and width > 4 * MOST_CELLS_A_BYTE and width * data.count(b"\n") > most:
        raise RatefitError(
            f"Its rows are far shorter than its header of {width:,} columns, and would make more than {most:,} cells, "
            "which is the limit. Delete the empty rows and columns."
        )


def _find_separator(sample: str) -> str:
    lines = re.sub(r'"[^"]*"', "", sample).split("\n")[:100]
    is_one_column = not set(lines[0]) & set(SEPARATORS) and all(
        is_value(line) and re.fullmatch(r"[^,\t]*,?[^,\t]*", line) for line in map(str.strip, lines[1:]) if line
    )
    marks = ["".join(mark for mark in SEPARATORS if mark in line) for line in lines]
    counts = [sum(map(line.count, SEPARATORS)) for line in lines]
    if is_one_column or not any(counts):
        return ";"  # not a comma, which here would be a decimal mark
    # The sniffer wants every line alike. So it is not shown titles, nor how many cells each row has.
    usual = sorted(filter(None, counts))[sum(map(bool, counts)) // 2]
    commonest = set(Counter(held for held, count in zip(marks, counts) if count >= usual).most_common(1)[0][0])
    shown = (held for held, count in zip(marks, counts) if 2 * count >= usual and commonest & set(held))
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATORS)
    try:
        return sniffer.sniff("\n".join(shown), SEPARATORS).delimiter
    except csv.Error as error:
        raise RatefitError(
            f"Cannot tell what separates its cells. Say so, as in {way_out('separator', ';')}."
        ) from error


def _records(data: bytes, separator: str, *, strict: bool) -> Iterator[Row]:
    text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")
    padded_quote = re.compile(f'" +(?=[{re.escape(separator)}\r\n]|$)')
    lines = (padded_quote.sub('"', line) if '" ' in line and separator != " " else line for line in text)
    number = 1
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict):
            yield row
            number += 1
    except csv.Error as error:
        raise RatefitError(
            f"Row {number:,} has a quotation mark that is not closed at the end of its cell, or a cell of more than "
            f'{csv.field_size_limit():,} characters. Close the quotation, and write a mark inside one as "".'
        ) from error


def _by_records(data: bytes, separator: str, header: Header) -> pl.DataFrame:
    width = len(header.names)
    schema = {str(i): pl.String for i in range(width)}
    records = enumerate(_records(data, separator, strict=True), 1)
    rows = (_fitted(row, number, width, separator) for number, row in records if number > header.start)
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


def _by_polars(
    data: bytes, separator: str, header: Header, head: list[Row], options: ReadOptions
) -> pl.DataFrame | None:
    """Numbers are parsed as they are read, where the first rows promise that. One misfit and all is read as text."""
    body = head[header.start :]
    parse = partial(_parse, data, separator, header, body)
    seen = [set(cells) - {""} for _, *cells in zip_longest(header.names, *body, fillvalue="")][: len(header.names)]
    promised = [
        pl.String if name in options.types else _promised_type(cells) for name, cells in zip(header.names, seen)
    ]
    if set(promised) != {pl.String} and not (options.gaps or options.names or options.decimal == "," or not header.row):
        with ThreadPoolExecutor(1) as pool:
            in_file = pool.submit(_count_leading_zeros, data, separator)
            cells = parse(promised)
        # The parser reads 01 as 1 without a trace, so every leading zero in the file must turn up in a text column.
        if cells is not None and in_file.result() == sum(
            column.str.count_matches(_LEADING_ZERO).sum()
            for column, first in zip(cells, seen)
            if in_file.result() and column.dtype == pl.String and re.search(_LEADING_ZERO, "\n".join(first))
        ):
            return cells
    return parse([pl.String] * len(header.names))


def _parse(
    data: bytes, separator: str, header: Header, body: list[Row], dtypes: list[type[pl.DataType]]
) -> pl.DataFrame | None:
    try:
        cells = pl.read_csv(
            data,
            separator=separator,
            has_header=header.row > 0,
            skip_rows=max(header.row - 1, 0),
            skip_rows_after_header=header.start - header.row,
            infer_schema=False,
            schema_overrides=dtypes,
        )
    except pl.exceptions.PolarsError:
        return None
    cells.columns = [str(i) for i in range(cells.width)]
    return cells if cells.width == len(dtypes) and _starts_with(cells, body) else None


def _starts_with(cells: pl.DataFrame, rows: list[Row]) -> bool:
    """Whether polars counted rows as the header's finder did; a stray quotation mark in a title parts them."""
    return cells.height >= len(rows) and all(
        not isinstance(cell, str) or cell.strip() == seen.strip()
        for i, row in enumerate(rows[:3])
        for cell, seen in zip(cells.row(i), row)
    )


def _promised_type(cells: set[str]) -> type[pl.DataType]:
    if cells and all(map(_INTEGER.fullmatch, cells)):
        return pl.Int64
    return (
        pl.Float64
        if all(map(_DECIMAL.fullmatch, cells)) and not all(map(_MAYBE_THOUSANDS.fullmatch, cells))
        else pl.String
    )


def _count_leading_zeros(data: bytes, separator: str) -> int:
    """How often `_LEADING_ZERO` is found in the file's cells, at the speed of memory."""
    codes = np.frombuffer(data, np.uint8)
    count = 0
    for start in range(0, len(codes), _BLOCK_BYTES):
        block = codes[start : start + _BLOCK_BYTES + 2]
        found = block[:-2] <= ord(",")
        if separator > ",":
            found |= block[:-2] == ord(separator)
        found &= block[1:-1] == ord("0")
        found &= block[2:] - np.uint8(ord("0")) <= 9
        count += int(np.count_nonzero(found))
    return count
