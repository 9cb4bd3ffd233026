"""Whether every line of a text file is one full row, so that a column can be parsed without the others."""

import mmap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ratefit.data.reading.source import is_utf8
from ratefit.data.reading.survey import Bytes, is_well_quoted, leading_zeros
from ratefit.threads import thread_map

SPAN_BYTES = 2**20
_NEWLINE, _RETURN, _QUOTE = b'\n\r"'
_MOST_BLANK_BYTES = 100
_BYTES_A_ROW = 50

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
    found = list(thread_map(lambda span: _counts(text, *span, separator, width), spans, len(text) // _BYTES_A_ROW))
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
    codes = np.frombuffer(text, np.uint8, stop - start, start)
    if codes[-1] != _NEWLINE:
        codes = np.append(codes, np.uint8(_NEWLINE))
    if codes.max() > 127 and not is_utf8(codes.data):
        return None
    ends = _places(codes == _NEWLINE)
    if text.find(b"\r", start, stop) >= 0 and np.count_nonzero(codes == _RETURN) != np.sum(
        codes[ends[1:] - 1] == _RETURN
    ):
        return None
    separators = codes == ord(separator)
    if text.find(b'"', start, stop) >= 0:
        quotes = _places(codes == _QUOTE)
        if (np.searchsorted(quotes, ends) % 2).any() or not is_well_quoted(text[start:stop], separator):
            return None
        if np.logical_or.reduceat(separators, quotes)[::2].any():
            separators &= np.repeat(np.arange(len(quotes) + 1) % 2 == 0, np.diff(quotes, prepend=0, append=len(codes)))
    if not _are_full(separators, ends, width) or _may_be_blank(codes, ends[:-1] + 1, separator):
        return None
    return len(ends) - 1, leading_zeros(codes, separator)


def _places(mask: NDArray[np.bool_]) -> NDArray[np.intp]:
    """As `np.flatnonzero`, which takes longer over a sparse mask than over its packed bits."""
    packed = np.packbits(mask)
    held = np.flatnonzero(packed != 0)
    bits = np.flatnonzero(np.unpackbits(packed[held]).view(bool))
    return (held[bits >> 3] << 3) + (bits & 7)


def _are_full(separators: NDArray[np.bool_], ends: NDArray[np.intp], width: int) -> bool:
    """Narrow sums are the quickest. One that wrapped round would leave the total too large."""
    counts = np.add.reduceat(separators.view(np.uint8), ends[:-1], dtype=np.min_scalar_type(width))
    return bool((counts == width - 1).all() and np.count_nonzero(separators) == len(counts) * (width - 1))


def _may_be_blank(codes: Bytes, places: NDArray[np.intp], separator: str) -> bool:
    """Whether any of the lines that start there shows no ASCII character of a cell near its start."""
    for _ in range(_MOST_BLANK_BYTES):
        met = codes[places]
        if (met == _NEWLINE).any():
            break
        places = places[(met.view(np.int8) <= ord(" ")) | (met == _QUOTE) | (met == ord(separator))] + 1
        if not len(places):
            return False
    return True
