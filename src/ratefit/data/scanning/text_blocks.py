"""A CSV or TSV file as grids of cells, a block of rows at a time."""

import codecs
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import polars as pl

from ratefit.data.reading.cells import Grid
from ratefit.data.reading.delimited import (
    SAMPLE_BYTES,
    Outline,
    check_short_rows,
    has_bare_returns,
    open_quotation,
    outline_of,
    records,
)
from ratefit.data.reading.foot import without_empty_rows, without_skipped_rows
from ratefit.data.reading.header import HEAD_ROWS, Header, Row, head_rows
from ratefit.data.reading.options import ReadOptions
from ratefit.data.reading.survey import count_lines
from ratefit.data.scanning.text_stream import TextFile, row_blocks

MOST_BLOCK_BYTES = 2**24
_MOST_BLOCK_CELLS = 2**22


@dataclass(frozen=True)
class Block:
    """`rows` are the numbers of all its rows. If it `is_regular`, polars can parse them, and none is left out.

    `dtypes` are those that the parser can safely give its columns.
    """

    size: int
    rows: range
    is_regular: bool
    dtypes: tuple[pl.DataType, ...]


@dataclass(frozen=True)
class TextBlocks:
    file: TextFile
    separator: str
    header: Header
    examples: list[Row]  # the first rows of data, which tell the parser where to expect numbers
    options: ReadOptions

    @classmethod
    def open(cls, file: TextFile, options: ReadOptions, notes: list[str]) -> "TextBlocks":
        file = replace(file, has_bare_returns=has_bare_returns(file.start(SAMPLE_BYTES + len(codecs.BOM_UTF8))))
        start = _start(file, head_rows(options))
        outline = outline_of(start, replace(options, encoding=None), notes)
        check_short_rows(len(outline.header.names), count_lines(start), len(start))
        file = replace(file, skipped=len(start) - len(outline.text))
        examples = outline.first_rows if outline.header.row and not options.date_format else []
        return cls(file, outline.separator, outline.header, examples, options)

    def cut(self, most_rows: int, *, as_text: bool = False) -> Iterator[tuple[Block, Grid]]:
        """The first reading, which finds where the blocks are."""
        most_rows = min(most_rows, _MOST_BLOCK_CELLS // len(self.header.names))
        first, size = 1, 0
        with self.file.opened() as stream:
            for text in row_blocks(stream, self.separator, most_rows, MOST_BLOCK_BYTES):
                if text is None:
                    raise open_quotation(first)
                if not text.isascii():
                    text.decode()
                is_head = first <= self.header.start
                grid, rows, by_polars = self._grid(text, first, as_text=as_text)
                is_regular = by_polars and not is_head and grid.cells.height == len(rows)
                yield Block(len(text), rows, is_regular, tuple(grid.cells.dtypes)), grid
                first, size = rows.stop, size + len(text)
                check_short_rows(len(self.header.names), first - 1, size)

    def first_rows(self, count: int) -> pl.DataFrame:
        frames = [pl.DataFrame(schema={str(place): pl.String for place in range(len(self.header.names))})]
        for _, grid in self.cut(count, as_text=True):
            frames.append(grid.cells.head(count))
            if not (count := count - frames[-1].height):
                break
        return pl.concat(frames)

    def texts(self, blocks: Sequence[Block], start: int = 0) -> Iterator[tuple[Block, bytes]]:
        """A later reading, from the block at `start` on."""
        self.file.stamp.check()
        with self.file.opened() as stream:
            if stream.seekable():
                stream.seek(sum(block.size for block in blocks[:start]), 1)
            else:
                for block in blocks[:start]:
                    stream.read(block.size)
            for block in blocks[start:]:
                text = stream.read(block.size)
                self.file.stamp.check()
                yield block, text

    def grid(self, block: Block, text: bytes, places: Sequence[int], as_text: Sequence[int] = ()) -> Grid:
        """The columns in these places. Those of plain numbers are parsed, unless they are wanted `as_text`."""
        dtypes = [pl.String() if place in as_text else dtype for place, dtype in enumerate(block.dtypes)]
        if block.is_regular:
            grid = Grid([], self._projected(text, places, dtypes), block.rows, self.separator)
        else:
            grid, _, _ = self._grid(text, block.rows.start, as_text=bool(as_text))
        cells = pl.DataFrame([grid.cells[str(place)] for place in places])
        return replace(grid, header=[self.header.names[place] for place in places], cells=cells)

    def _projected(self, text: bytes, places: Sequence[int], dtypes: list[pl.DataType]) -> pl.DataFrame:
        return pl.read_csv(
            self._names_line() + text,
            separator=self.separator,
            columns=sorted(places),
            infer_schema=False,
            schema_overrides={str(place): dtypes[place] for place in places},
        )

    def _names_line(self) -> bytes:
        """With this above it, a block is a table of the file's width, however short its own rows are."""
        return self.separator.join(f'"{place}"' for place in range(len(self.header.names))).encode() + b"\n"

    def _grid(self, text: bytes, first: int, *, as_text: bool) -> tuple[Grid, range, bool]:
        """The rows of data, the numbers of all the rows, and whether polars could parse them."""
        above = 0
        if first <= self.header.start:
            text, above = self._below_header(text, first)
        text, start = self._names_line() + text, first + above
        head = list(islice(records(text, self.separator, strict=False, above=start - 2), HEAD_ROWS))
        outline = Outline(text, self.separator, head, Header(self.header.names, 1, 1))
        cells = parsed = outline.parse(text, self.options, [] if as_text else self.examples)
        if cells is None:
            cells = outline.by_records(above=start - 2)
        rows = range(start, start + cells.height)
        grid = without_skipped_rows(Grid(self.header.names, cells, rows, self.separator), self.options)
        # In one column an empty line is a gap, unless it is among the file's last.
        grid = without_empty_rows(grid) if cells.width > 1 else grid
        return grid, range(first, rows.stop), parsed is not None

    def _below_header(self, text: bytes, first: int) -> tuple[bytes, int]:
        """What follows the titles and the header, and how many of their rows were here."""
        rows = list(islice(records(text, self.separator, strict=False), self.header.start - first + 1))
        lines = sum(1 + "".join(row).count("\n") for row in rows)
        return b"".join(text.split(b"\n", lines)[lines:]), len(rows)


def _start(file: TextFile, rows: int) -> bytes:
    """Whole lines, and ample for so many rows, some of whose cells may run over several."""
    size = 4 * SAMPLE_BYTES
    while len(start := file.start(size)) == size < MOST_BLOCK_BYTES and count_lines(start) < 10 * rows:
        size *= 4
    if len(start) == size:
        start = start[: start.rfind(b"\n") + 1 or None]
    return codecs.getincrementaldecoder("utf-8")().decode(start).encode()
