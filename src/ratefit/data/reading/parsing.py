"""Regular CSV text through polars' parser, without its guesses."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from itertools import zip_longest
from operator import call
from pathlib import Path
from typing import Any

import polars as pl

from ratefit.data.reading.header import Header, Row
from ratefit.data.reading.numbers import MAYBE_THOUSANDS
from ratefit.data.reading.options import ReadOptions
from ratefit.data.reading.source import BYTES_A_ROW, last_line, size_of
from ratefit.data.reading.survey import count_lines, is_well_quoted, survey
from ratefit.threads import thread_map

_LEADING_ZERO = r"(?:^|[\x00-,])0[0-9]"  # up to the comma lie line ends, tab, space, plus and the quotation mark
_WHOLE = "-?(?:0|[1-9][0-9]{0,17})"
_INTEGERS, _DECIMALS, _MAYBE_THOUSANDS = (
    re.compile(rf"(?:{cell}\n)*") for cell in (_WHOLE, rf"{_WHOLE}(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?", MAYBE_THOUSANDS)
)

Types = Mapping[int, type[pl.DataType]]  # by place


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
    seen = dict(enumerate(set(cells) - {""} for _, *cells in zip_longest(header.names, *examples, fillvalue="")))
    promised, texts = _promised_types(header, seen, options), dict.fromkeys(range(len(header.names)), pl.String)
    jobs: list[Callable[[], Any]] = [partial(parse, promised), partial(survey, source, separator)]
    cells, found = thread_map(call, jobs, size_of(source) // BYTES_A_ROW)
    if promised != texts and (cells is None or not _holds_leading_zeros(cells, seen, found.leading_zeros)):
        cells = parse(texts)
    if cells is None or isinstance(source, bytes) or not found.has_quotes:
        return cells
    # A quotation left open makes polars run rows together. In a large file, lines are quicker to count than marks.
    return cells if count_lines(source) == header.start + cells.height or is_well_quoted(source, separator) else None


def parse_places(
    source: bytes | Path,
    separator: str,
    header: Header,
    head: list[Row],
    options: ReadOptions,
    places: list[int],
    leading_zeros: int,
) -> pl.DataFrame | None:
    """As `parse_regular`, for the columns in these places of a file that is known to be regular."""
    parse = partial(_parse, source, separator, header, head)
    looked_at = range(len(header.names)) if leading_zeros else places
    seen = {place: {row[place] for row in head[header.start :]} - {""} for place in looked_at}
    promised = _promised_types(header, {place: seen[place] for place in places}, options)
    texts: Types = dict.fromkeys(places, pl.String)
    if promised != texts:
        cells = parse({**dict.fromkeys(_zero_led(seen) if leading_zeros else (), pl.String), **promised})
        if cells is not None and _holds_leading_zeros(cells, seen, leading_zeros):
            return cells
    return parse(texts)


def _promised_types(header: Header, seen: dict[int, set[str]], options: ReadOptions) -> Types:
    is_guided = options.gaps or options.names or options.decimal == "," or not header.row
    return {
        place: pl.String if is_guided or name in options.types else _promised_type(seen[place])
        for place, name in enumerate(header.names)
        if place in seen
    }


def _zero_led(seen: dict[int, set[str]]) -> list[int]:
    return [place for place, cells in seen.items() if re.search(_LEADING_ZERO, "\n".join(cells))]


def _holds_leading_zeros(cells: pl.DataFrame, seen: dict[int, set[str]], in_file: int) -> bool:
    """The parser reads 01 as 1 without a trace, so every leading zero in the file must turn up in a text column."""
    if not in_file:
        return True
    led = set(map(str, _zero_led(seen)))
    codes = pl.DataFrame([column for column in cells if column.name in led and column.dtype == pl.String])
    at_start, anywhere = (
        pl.all().is_between(pl.lit("00"), pl.lit("0:"), "left"),
        pl.all().str.count_matches(_LEADING_ZERO),
    )
    return codes.width > 0 and any(sum(codes.select(found.sum()).row(0)) == in_file for found in (at_start, anywhere))


def _parse(source: bytes | Path, separator: str, header: Header, head: list[Row], dtypes: Types) -> pl.DataFrame | None:
    """The columns in `dtypes`, named by their places. Only if these are all does polars notice a row too long."""
    titles, places, width = head[: max(header.row - 1, 0)], sorted(dtypes), len(header.names)
    try:
        cells = pl.read_csv(
            source,
            separator=separator,
            has_header=header.row > 0,
            columns=places if len(places) < width else None,
            skip_lines=sum(1 + "".join(row).count("\n") for row in titles),
            skip_rows_after_header=header.start - header.row,
            infer_schema=False,
            schema_overrides=_overrides(dtypes, header, head),
            glob=False,
        )
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        return None  # among other things, it takes text that starts with x^ for a packed file
    if cells.dtypes != [dtypes[place] for place in places] or not _agrees(cells, places, header, head):
        return None
    cells.columns = list(map(str, places))
    return cells


def _overrides(
    dtypes: Types, header: Header, head: list[Row]
) -> list[type[pl.DataType]] | dict[str, type[pl.DataType]]:
    """For some of the columns, versions of polars count places differently, so these go by name."""
    if len(dtypes) == len(header.names):
        return [dtypes[place] for place in sorted(dtypes)]
    return {head[header.row - 1][place]: dtype for place, dtype in dtypes.items() if dtype != pl.String}


def _agrees(cells: pl.DataFrame, places: list[int], header: Header, head: list[Row]) -> bool:
    """Whether polars began at the row meant. It has its own rules for empty lines and stray quotation marks."""
    names = zip(cells.columns, (head[header.row - 1][place] for place in places) if header.row else [])
    return cells.height >= len(head) - header.start and all(
        theirs.replace('"', "").strip().startswith(ours.replace('"', "").strip()) for theirs, ours in names
    )


def _promised_type(cells: set[str]) -> type[pl.DataType]:
    lines = "\n".join([*cells, ""])  # one match is quicker than one for each cell
    if cells and _INTEGERS.fullmatch(lines):
        return pl.Int64
    return pl.Float64 if _DECIMALS.fullmatch(lines) and not _MAYBE_THOUSANDS.fullmatch(lines) else pl.String
