"""Regular CSV text through polars' parser, without its guesses."""

import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import zip_longest
from pathlib import Path

import numpy as np
import polars as pl

from ratefit.data.reading.header import Header, Row
from ratefit.data.reading.numbers import MAYBE_THOUSANDS
from ratefit.data.reading.options import ReadOptions
from ratefit.data.reading.source import blocks

_LEADING_ZERO = r"(?:^|[\x00-,])0[0-9]"  # up to the comma lie line ends, tab, space, plus and the quotation mark
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,17})")
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_MAYBE_THOUSANDS = re.compile(MAYBE_THOUSANDS)


def parse_regular(
    source: bytes | Path, separator: str, header: Header, head: list[Row], options: ReadOptions, as_text: bool
) -> pl.DataFrame | None:
    """The cells below the header; None if the quoting is irregular or a row is longer than the header.

    Numbers are parsed as they are read, where the first rows promise that. One misfit and all is read as text.
    """
    body = head[header.start :]
    parse = partial(_parse, source, separator, header, head)
    seen = [set(cells) - {""} for _, *cells in zip_longest(header.names, *body, fillvalue="")]
    promised = [
        pl.String if as_text or name in options.types else _promised_type(cells)
        for name, cells in zip(header.names, seen)
    ]
    if set(promised) != {pl.String} and not (options.gaps or options.names or options.decimal == "," or not header.row):
        with ThreadPoolExecutor(1) as pool:
            zeros = pool.submit(_count_leading_zeros, source, separator)
            cells = parse(promised)
        if cells is not None and _holds_leading_zeros(cells, seen, zeros.result()):
            return cells
    return parse([pl.String] * len(header.names))


def _holds_leading_zeros(cells: pl.DataFrame, seen: list[set[str]], in_file: int) -> bool:
    """The parser reads 01 as 1 without a trace, so every leading zero in the file must turn up in a text column."""
    if not in_file:
        return True
    text = pl.col([column.name for column, first in zip(cells, seen) if re.search(_LEADING_ZERO, "\n".join(first))])
    codes = cells.select(text).select(pl.col(pl.String))
    at_start, anywhere = (
        pl.all().is_between(pl.lit("00"), pl.lit("0:"), "left"),
        pl.all().str.count_matches(_LEADING_ZERO),
    )
    return codes.width > 0 and any(sum(codes.select(found.sum()).row(0)) == in_file for found in (at_start, anywhere))


def _parse(
    source: bytes | Path, separator: str, header: Header, head: list[Row], dtypes: list[type[pl.DataType]]
) -> pl.DataFrame | None:
    titles = head[: max(header.row - 1, 0)]
    try:
        cells = pl.read_csv(
            source,
            separator=separator,
            has_header=header.row > 0,
            skip_lines=sum(1 + "".join(row).count("\n") for row in titles),
            skip_rows_after_header=header.start - header.row,
            infer_schema=False,
            schema_overrides=dtypes,
            glob=False,
        )
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        # It panics at a quotation opened by the last byte, and takes text that starts with x^ for a packed file.
        return None
    if cells.width != len(dtypes) or not _agrees(cells, header, head):
        return None
    cells.columns = [str(i) for i in range(cells.width)]
    return cells


def _agrees(cells: pl.DataFrame, header: Header, head: list[Row]) -> bool:
    """Whether polars began at the row meant. It has its own rules for empty lines and stray quotation marks."""
    names = zip(cells.columns, head[header.row - 1] if header.row else [])
    return cells.height >= len(head) - header.start and all(
        theirs.replace('"', "").strip().startswith(ours.replace('"', "").strip()) for theirs, ours in names
    )


def _promised_type(cells: set[str]) -> type[pl.DataType]:
    if cells and all(map(_INTEGER.fullmatch, cells)):
        return pl.Int64
    return (
        pl.Float64
        if all(map(_DECIMAL.fullmatch, cells)) and not all(map(_MAYBE_THOUSANDS.fullmatch, cells))
        else pl.String
    )


def _count_leading_zeros(source: bytes | Path, separator: str) -> int:
    """How often `_LEADING_ZERO` is found in the file's cells, at the speed of memory."""
    count, carried = 0, b""
    for block in blocks(source):
        block = carried + block
        codes, carried = np.frombuffer(block, np.uint8), block[-2:]
        found = codes[:-2] <= ord(",")
        if separator > ",":
            found |= codes[:-2] == ord(separator)
        found &= codes[1:-1] == ord("0")
        found &= codes[2:] - np.uint8(ord("0")) <= 9
        count += int(np.count_nonzero(found))
    return count
