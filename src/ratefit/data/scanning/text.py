"""A CSV or TSV file in partitions, with the values, the warning and the errors that `read` gives."""

import codecs
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from ratefit.data.partitioned import PartitionedTable
from ratefit.data.reading.columns import named_columns, settle
from ratefit.data.reading.opening import check_doubts, naming
from ratefit.data.reading.options import ReadOptions
from ratefit.data.reading.separator import SEPARATORS
from ratefit.data.reading.source import BLOCK_BYTES, GZIP, OLD_EXCEL, PARQUET, WINDOWS_NOTE, ZIP, not_text
from ratefit.data.scanning.stamps import Stamp
from ratefit.data.scanning.text_blocks import Block, TextBlocks
from ratefit.data.scanning.text_columns import Conversion
from ratefit.data.scanning.text_stream import TextFile
from ratefit.data.scanning.text_survey import Survey, surveyed
from ratefit.errors import RatefitError, warn
from ratefit.partitions.local import THIS_MACHINE
from ratefit.partitions.parts import Partition, Partitions, SourceError

_CELL_BYTES = 12  # between a number's and a word's


def estimated_bytes(path: Path) -> int:
    """About what a text file's rows take in memory, judged by its first lines. 0 for any other file."""
    with naming(path), path.open("rb") as stream:
        start = stream.read(BLOCK_BYTES)
        taken, size = len(start), path.stat().st_size
    if start.startswith(GZIP):
        unpacker = zlib.decompressobj(zlib.MAX_WBITS | 16)
        try:
            start = unpacker.decompress(start, 16 * BLOCK_BYTES)
        except zlib.error:
            return 0  # the reader says what is wrong
        taken -= len(unpacker.unconsumed_tail) + len(unpacker.unused_data)
    if not start or not _is_text(start):
        return 0
    cells = max(start.count(b"\n"), start.count(b"\r")) + max(map(start.count, SEPARATORS.encode()))
    return max(len(start), _CELL_BYTES * cells) * size // taken


def _is_text(start: bytes) -> bool:
    return not start.startswith((ZIP, OLD_EXCEL)) and not (start.startswith(PARQUET) and b"\0" in start[:1000])


def scan_text(path: Path, options: ReadOptions, rows: int) -> PartitionedTable:
    """The file is read once now, since any row may change a column's type."""
    stamp = Stamp.of(path.absolute())
    with _watching(path, stamp):
        survey, notes = _survey(TextFile.at(stamp.path), options, rows)
        places, conversions = _conversions(survey, notes)
    if notes:
        warn(f"{path.name}: {' '.join(notes)}")
    text, stop = survey.text, survey.stop
    blocks = [block for block in survey.blocks if block.rows.start < stop] or survey.blocks[:1]

    def read(names: list[str]) -> Partitions[pl.DataFrame]:
        check_doubts((conversions[name] for name in names), path)
        wanted = {places[name]: own for name in names if isinstance(own := conversions[name], Conversion)}
        as_text = [place for place, own in wanted.items() if own.needs_text]

        def frame(block: Block, data: bytes) -> pl.DataFrame:
            cells = text.grid(block, data, list(wanted), as_text).before(stop).cells
            return pl.DataFrame({name: own.values(c) for name, own, c in zip(names, wanted.values(), cells)})

        return Partitions(THIS_MACHINE, _Reading(path, text, blocks), frame)

    schema = {name: own.dtype if isinstance(own, Conversion) else pl.String() for name, own in conversions.items()}
    return PartitionedTable(pl.Schema(schema), read, str(path), (stamp.path,), stamp.check)


@contextmanager
def _watching(path: Path, stamp: Stamp) -> Iterator[None]:
    """If the file has changed, that is the cause of whatever else went wrong."""
    try:
        with naming(path):
            yield
    except (RatefitError, UnicodeError) as error:
        stamp.check()
        raise SourceError(str(error)) from error.__cause__
    stamp.check()


def _survey(file: TextFile, options: ReadOptions, rows: int) -> tuple[Survey, list[str]]:
    """A byte anywhere may show that the text is not UTF-8, and the survey then starts again."""
    start = file.start(1000)
    if not _is_text(start):
        raise RatefitError("A workbook, or Parquet that is gzipped, cannot be read in partitions. Use rf.read.")
    if options.sheet is not None:
        raise RatefitError(f"It is not a workbook, so it has no sheet {options.sheet!r}. Leave out sheet=.")
    guesses = ["utf-16"] if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else ["utf-8", "cp1252"]
    for encoding in [options.encoding] if options.encoding else guesses:
        notes = [WINDOWS_NOTE] if encoding == "cp1252" and not options.encoding else []
        with suppress(UnicodeError):
            return surveyed(TextBlocks.open(file.in_encoding(encoding), options, notes), rows, notes), notes
    raise not_text(options.encoding)


def _conversions(survey: Survey, notes: list[str]) -> tuple[dict[str, int], dict[str, Conversion | str]]:
    """Each column's place, and its conversion or the message for whoever asks for it."""
    text = survey.text
    places, clashes = named_columns(
        text.header.names, survey.empty.__contains__, lambda i, j: (i, j) in survey.equal, text.options, notes
    )
    columns = {name: survey.columns[place] for name, place in places.items()}
    attempts = {name: clashes.get(name) or column.reading() for name, column in columns.items()}
    outcomes, conventions = settle(attempts, text.separator, notes)
    return places, {
        name: outcome if isinstance(outcome := outcomes[name], str) else column.conversion(outcome, conventions[name])
        for name, column in columns.items()
    }


@dataclass(frozen=True)
class _Reading:
    """Each use reads the file again, in order, as gzip needs."""

    path: Path
    text: TextBlocks
    blocks: list[Block]

    def __len__(self) -> int:
        return len(self.blocks)

    def __iter__(self) -> Iterator[Partition]:
        with _watching(self.path, self.text.file.stamp):
            for block, data in self.text.texts(self.blocks):
                label = f"{self.path}, rows {block.rows.start:,} to {block.rows.stop - 1:,}"
                yield Partition(label, (THIS_MACHINE.handle(block), THIS_MACHINE.handle(data)))
