"""What polars' parser passes over in silence, found in the bytes at the speed of memory."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ratefit.data.reading.source import blocks

Bytes = NDArray[np.uint8]


@dataclass(frozen=True)
class Survey:
    leading_zeros: int  # how often a zero and another digit follow a separator or a byte up to the comma
    has_quotes: bool


def survey(source: bytes | Path, separator: str) -> Survey:
    zeros, has_quotes = 0, False
    for window in _windows(source):
        zeros += _leading_zeros(np.frombuffer(window, np.uint8), separator)
        has_quotes = has_quotes or b'"' in window
    return Survey(zeros, has_quotes)


def is_well_quoted(source: bytes | Path, separator: str) -> bool:
    """Whether every quotation opens at the start of a cell and closes at its end."""
    may_adjoin = np.zeros(256, bool)
    may_adjoin[list(f'{separator}\r\n"'.encode())] = True
    quotes = 0
    for window in _windows(source):
        codes = np.frombuffer(window, np.uint8)
        # Marks open and close in turn. A doubled one closes and opens again.
        places = np.flatnonzero(codes[1:-1] == ord('"'))
        before_opening, after_closing = codes[places[quotes % 2 :: 2]], codes[2:][places[1 - quotes % 2 :: 2]]
        if not (may_adjoin.take(before_opening).all() and may_adjoin.take(after_closing).all()):
            return False
        quotes += len(places)
    return quotes % 2 == 0


def count_lines(source: bytes | Path) -> int:
    ends, block = 0, b""
    for block in blocks(source):
        ends += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
    return ends + (not block.endswith(b"\n"))


def _windows(source: bytes | Path) -> Iterator[bytes]:
    """Overlapping blocks, such that each byte of the file is once between two others."""
    carried = b""
    for block in blocks(source):
        window = carried + block if carried else b"\n" + block.removeprefix(codecs.BOM_UTF8)
        yield window
        carried = window[-2:]
    yield carried + b"\n"


def _leading_zeros(codes: Bytes, separator: str) -> int:
    # One allocation: the system takes back several that are freed together, and is slow to hand them out again.
    found, scratch = np.empty((2, len(codes[2:])), bool)
    np.less_equal(codes[:-2], ord(","), out=found)
    if separator > ",":
        found |= np.equal(codes[:-2], ord(separator), out=scratch)
    found &= np.equal(codes[1:-1], ord("0"), out=scratch)
    digits = np.subtract(codes[2:], ord("0"), out=scratch.view(np.uint8))
    found &= np.less_equal(digits, 9, out=scratch)
    return int(np.count_nonzero(found))
