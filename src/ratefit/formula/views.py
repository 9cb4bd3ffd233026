"""A text column as polars holds it, through Arrow's C interface, which needs neither pyarrow nor a copy.

Each row is a view of 16 bytes: the text's length, then the text itself if it is short, or else where it is kept.
"""

import ctypes
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import numpy as np
import polars as pl

from ratefit.formula.distinct import Keys

INLINE_BYTES = 12

_Get = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
_LAST_FIELDS = (
    ("children", ctypes.c_void_p),
    ("dictionary", ctypes.c_void_p),
    ("release", ctypes.PYFUNCTYPE(None, ctypes.c_void_p)),
    ("private_data", ctypes.c_void_p),
)


class _Schema(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_char_p) for name in ("format", "name", "metadata")),
        *((name, ctypes.c_int64) for name in ("flags", "n_children")),
        *_LAST_FIELDS,
    )


class _Array(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int64) for name in ("length", "null_count", "offset", "n_buffers", "n_children")),
        ("buffers", ctypes.POINTER(ctypes.c_void_p)),
        *_LAST_FIELDS,
    )


class _Stream(ctypes.Structure):
    _fields_ = (("get_schema", _Get), ("get_next", _Get))


_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@contextmanager
def text_views(series: pl.Series) -> Iterator[list[Keys]]:
    """Each chunk's views as two words a row, valid until the block ends. Empty if the layout is another."""
    capsule = series.__arrow_c_stream__()
    address = _capsule_pointer(capsule, b"arrow_array_stream")
    stream, schema, pieces = _Stream.from_address(address), _Schema(), []
    with ExitStack() as exported:
        if not stream.get_schema(address, ctypes.byref(schema)):
            exported.callback(schema.release, ctypes.byref(schema))
        while (
            schema.format == b"vu" and not stream.get_next(address, ctypes.byref(array := _Array())) and array.release
        ):
            exported.callback(array.release, ctypes.byref(array))
            if array.length:
                pieces.append(_words(array))
        yield pieces if sum(map(len, pieces)) == len(series) else []


def _words(array: _Array) -> Keys:
    start = array.buffers[1] + 16 * array.offset
    layout = {"version": 3, "shape": (array.length, 2), "typestr": "u8", "data": (start, True)}
    return np.asarray(SimpleNamespace(__array_interface__=layout))
