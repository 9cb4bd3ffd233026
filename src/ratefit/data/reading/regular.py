"""Whether every line of a text file is one full row, so that a column can be parsed without the others."""

import mmap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ratefit.data.reading.source import BYTES_A_ROW, is_utf8
from ratefit.threads import thread_map

SPAN_BYTES = 2**22

Text = bytes | mmap.mmap


@dataclass(frozen=True)
class Lines:
    """The lines below the first."""

    count: int
    leading_zeros: int
    last: bytes


def regular_lines(source: bytes | Path, separator: str, width: int) -> Lines | None:
    """None unless the text is UTF-8 and well quoted, and each line has `width` cells, of which one is not blank."""
    text = _mapped(source) if isinstance(source, Path) else source
    last = text[text.rfind(b"\n", 0, len(text) - 1) + 1 :]
    spans = list(_spans(text))
    found = list(thread_map(lambda span: _counts(text, *span, separator, width), spans, len(text) // BYTES_A_ROW))
    if not found or None in found:
        return None
    count, zeros = map(sum, zip(*filter(None, found)))
    return Lines(count, zeros, last)


def _mapped(path: Path) -> mmap.mmap:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _spans(text: Text) -> Iterator[tuple[int, int]]:
    """Whole lines, with the newline before them."""
    start = text.find(b"\n")
    while 0 <= start < len(text) - 1:
        stop = text.find(b"\n", start + SPAN_BYTES) + 1 or len(text)
        yield start, stop
        start = stop - 1


def _counts(text: Text, start: int, stop: int, separator: str, width: int) -> tuple[int, int] | None:
    """Of a span's lines and its leading zeros, if it is regular."""
    from ratefit.data.reading.kernels import BLOCK, check_lines

    if stop + BLOCK > len(text):
        text = text[start:stop].removesuffix(b"\n") + b"\n" + bytes(BLOCK)
        start, stop = 0, len(text) - BLOCK
    codes = np.frombuffer(text, np.uint8, offset=start)
    lines, zeros, is_ascii = check_lines(codes, stop - start, ord(separator), width)
    return (lines, zeros) if lines >= 0 and (is_ascii or is_utf8(codes[: stop - start].data)) else None
