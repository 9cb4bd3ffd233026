"""A text file of any size as UTF-8 with the line ends that polars knows, cut into blocks of whole rows."""

import codecs
import gzip
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from ratefit.data.reading.delimited import with_newlines
from ratefit.data.reading.source import BLOCK_BYTES, GZIP, MOST_BYTES, check_growth, unpacking
from ratefit.data.reading.survey import count_lines, is_well_quoted
from ratefit.data.scanning.stamps import Stamp

_FIRST_BYTES = 2**16


@dataclass(frozen=True)
class TextFile:
    """`skipped` is how many bytes of the UTF-8 come before the first row: a byte-order mark, or Excel's hint."""

    stamp: Stamp
    is_packed: bool
    encoding: str = "utf-8"
    has_bare_returns: bool = False
    skipped: int = 0

    @classmethod
    def at(cls, path: Path) -> "TextFile":
        stamp = Stamp.of(path)
        with path.open("rb") as stream:
            return cls(stamp, stream.read(len(GZIP)) == GZIP)

    def in_encoding(self, encoding: str) -> "TextFile":
        return replace(self, encoding=codecs.lookup(encoding).name)

    def start(self, size: int) -> bytes:
        with self.opened() as stream:
            return stream.read(size)

    @contextmanager
    def opened(self) -> Iterator[IO[bytes]]:
        with self.stamp.path.open("rb") as file, unpacking():
            stream: IO[bytes] = file
            if self.is_packed:
                stream = _joined(_unpacked(file, self.stamp.size))
            if self.encoding != "utf-8":
                stream = _joined(map(str.encode, codecs.iterdecode(_chunks(stream), self.encoding)))
            if self.has_bare_returns:
                stream = _joined(_with_newlines(stream))
            stream.read(self.skipped)
            yield stream


class _Joined(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._left = filter(None, chunks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        left = self._left or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(left))
        buffer[:size], self._left = left[:size], left[size:]
        return size


def _joined(chunks: Iterator[bytes]) -> IO[bytes]:
    return io.BufferedReader(_Joined(chunks))


def _chunks(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: stream.read(BLOCK_BYTES), b"")


def _unpacked(file: IO[bytes], packed: int) -> Iterator[bytes]:
    with gzip.open(file) as stream:
        while chunk := stream.read(BLOCK_BYTES):
            check_growth(packed, min(stream.tell(), MOST_BYTES))  # only the ratio matters: nothing is held
            yield chunk


def _with_newlines(stream: IO[bytes]) -> Iterator[bytes]:
    held = b""
    for chunk in _chunks(stream):
        text = held + chunk
        end = max(len(text.rstrip(b"\r")), len(text) - 2)  # a newline may yet follow
        held = text[end:]
        yield with_newlines(text[:end])
    yield with_newlines(held)


def row_blocks(stream: IO[bytes], separator: str, most_rows: int, most_bytes: int) -> Iterator[bytes | None]:
    """Whole rows. The last is None if a row does not end within `most_bytes`."""
    text, size = b"", min(_FIRST_BYTES, most_bytes)
    while text := text + stream.read(size - len(text)):
        is_last, is_crowded = len(text) < size, count_lines(text) > most_rows
        if is_crowded:
            end = _rows_end(_first_lines(text, most_rows), separator) or _matched_rows(text, separator, "")
        elif is_last or size < most_bytes:
            end = 0
        else:
            end = _rows_end(text[: text.rfind(b"\n") + 1], separator)
        if end or is_last:
            block, text = text[: end or None], text[end or len(text) :]
            yield block
        elif size == most_bytes:
            yield None
            return
        else:
            size = min(4 * size, most_bytes)


def _first_lines(text: bytes, count: int) -> bytes:
    return text[: np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))[count - 1] + 1]


def _rows_end(lines: bytes, separator: str) -> int:
    """Where the last whole row ends, or 0."""
    if b'"' not in lines or is_well_quoted(lines, separator):
        return len(lines)
    return _matched_rows(lines, separator, "*+")


def _matched_rows(text: bytes, separator: str, times: str) -> int:
    """As the csv module sees rows: a quotation mark opens a quotation only at the start of a cell."""
    mark = re.escape(separator)
    cell = rf'(?: *+"[^"]*+(?:""[^"]*+)*+"|(?! *"))[^{mark}\n]*+'
    rows = re.match(rf"(?:{cell}(?:{mark}{cell})*+\n){times}".encode(), text)
    return rows.end() if rows else 0
