"""Regular CSV text through polars' parser, without its guesses."""

import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import zip_longest
from pathlib import Path

import polars as pl

from ratefit.data.reading.header import Header, Row
from ratefit.data.reading.numbers import MAYBE_THOUSANDS
from ratefit.data.reading.options import ReadOptions
from ratefit.data.reading.source import last_line
from ratefit.data.reading.survey import count_lines, is_well_quoted, survey

_LEADING_ZERO = r"(?:^|[\x00-,])0[0-9]"  # up to the comma lie line ends, tab, space, plus and the quotation mark
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,17})")
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_MAYBE_THOUSANDS = re.compile(MAYBE_THOUSANDS)


def parse_regular(
    source: bytes | Path, separator: str, header: Header, head: list[Row], options: ReadOptions, examples: list[Row]
) -> pl.DataFrame | None:
    """The cells below the header; None if the quoting is irregular or a row is longer than the header.

    Numbers are parsed as they are read, where the rows in `examples` promise that. One misfit and all is read as text.
    """
    if isinstance(source, bytes) and b'"' in source and not is_well_quoted(source, separator):
        return None
    if isinstance(source, Path) and last_line(source).count(b'"') % 2:
        return None  # at a quotation opened by the last byte, polars prints a panic
    parse = partial(_parse, source, separator, header, head)
    seen = [set(cells) - {""} for _, *cells in zip_longest(header.names, *examples, fillvalue="")]
    promised = [
        pl.String if name in options.types else _promised_type(cells) for name, cells in zip(header.names, seen)
    ]
    texts: list[type[pl.DataType]] = [pl.String] * len(header.names)
    if options.gaps or options.names or options.decimal == "," or not header.row:
        promised = texts
    with ThreadPoolExecutor(1) as pool:
        found = pool.submit(survey, source, separator)
        cells = parse(promised)
    if promised != texts and (cells is None or not _holds_leading_zeros(cells, seen, found.result().leading_zeros)):
        cells = parse(texts)
    if cells is None or isinstance(source, bytes) or not found.result().has_quotes:
        return cells
    # A quotation left open makes polars run rows together. In a large file, lines are quicker to count than marks.
    return cells if count_lines(source) == header.start + cells.height or is_well_quoted(source, separator) else None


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
        return None  # among other things, it takes text that starts with x^ for a packed file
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
