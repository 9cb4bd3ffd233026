"""The compiled check of a text file's lines, 64 bytes at a time. A word has a bit for each byte, the first lowest."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ratefit.compiling import kernel

BLOCK = 64
_NEWLINE, _RETURN, _QUOTE, _COMMA, _ZERO, _NINE = b'\n\r",09'
_NONE, _ONE, _ALL = np.uint64(0), np.uint64(1), ~np.uint64(0)


@intrinsic
def _between(_: Any, codes: Any, start: Any, low: Any, high: Any) -> Any:
    """Which bytes of the block at `start` lie from `low` to `high`. LLVM picks the processor's vector instructions."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), BLOCK)

        def spread(byte: Any) -> Any:
            first = builder.insert_element(vector(None), byte, ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), BLOCK)(None))

        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        block = builder.load(builder.bitcast(builder.gep(array.data, [arguments[1]]), vector.as_pointer()), align=1)
        least, most = map(spread, arguments[2:])
        inside = builder.icmp_unsigned("<=", builder.sub(block, least), builder.sub(most, least))
        return builder.bitcast(inside, ir.IntType(BLOCK))

    return types.uint64(codes, types.intp, types.uint8, types.uint8), emit


@intrinsic
def _count(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@kernel
def _equal(codes: Any, start: int, byte: int) -> Any:
    return _between(codes, start, byte, byte)


@kernel
def _may_adjoin_quote(codes: Any, start: int, separator: int) -> Any:
    ends = _equal(codes, start, _NEWLINE) | _equal(codes, start, _RETURN)
    return ends | _equal(codes, start, separator) | _equal(codes, start, _QUOTE)


@kernel
def _quoted(quotes: Any) -> Any:
    """From each odd mark up to the next."""
    for shift in (1, 2, 4, 8, 16, 32):
        quotes ^= quotes << np.uint64(shift)
    return quotes


@kernel
def check_lines(codes: Any, size: int, separator: int, width: int) -> tuple[int, int, bool]:
    """Of `size` bytes that start and end with a newline: the lines, the leading zeros, and whether all is ASCII.

    The lines are -1 unless each is well quoted and has `width` cells, of which one shows an ASCII character.
    `codes` must go on for a block after the `size`.
    """
    lines = zeros = separators = 0
    beyond_ascii = is_open = has_shown = _NONE
    for start in range(1, size, BLOCK):
        own = _ALL >> np.uint64(max(start + BLOCK - size, 0))
        ends, marks = own & _equal(codes, start, _NEWLINE), own & _equal(codes, start, separator)
        quotes = own & _equal(codes, start, _QUOTE)
        shown = own & _between(codes, start, 33, 127) & ~marks & ~quotes
        beyond_ascii |= own & _between(codes, start, 128, 255)
        leading = own & (_between(codes, start - 1, 0, _COMMA) | _equal(codes, start - 1, separator))
        zeros += _count(leading & _equal(codes, start, _ZERO) & _between(codes, start + 1, _ZERO, _NINE))
        faults = own & _equal(codes, start, _RETURN) & ~_equal(codes, start + 1, _NEWLINE)
        if quotes | is_open:
            quoted = _quoted(quotes) ^ is_open
            faults |= quoted & (ends | quotes & ~_may_adjoin_quote(codes, start - 1, separator))
            faults |= quotes & ~quoted & ~_may_adjoin_quote(codes, start + 1, separator)
            marks, is_open = marks & ~quoted, _ALL * (quoted >> np.uint64(BLOCK - 1))
        if faults:
            return -1, 0, False
        while ends:
            line = ends ^ (ends - _ONE)
            if separators + _count(marks & line) != width - 1 or not has_shown | shown & line:
                return -1, 0, False
            ends, marks, shown = ends & ~line, marks & ~line, shown & ~line
            lines, separators, has_shown = lines + 1, 0, _NONE
        separators, has_shown = separators + _count(marks), has_shown | shown
    return lines, zeros, not beyond_ascii
