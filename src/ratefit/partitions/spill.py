"""Keeping partitions in memory while the budget lasts, and in a temporary file after that."""

import io
import mmap
import pickle
import tempfile
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

import numpy as np
import polars as pl

from ratefit.forks import Lock
from ratefit.partitions.budget import memory_budget, size_text
from ratefit.partitions.parts import SourceError

_ALIGNMENT = 64
_LARGE_BYTES = 1 << 16
_stores: "weakref.WeakSet[Store]" = weakref.WeakSet()
_stores_lock = Lock()


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """Plain numbers go as an array, which is neither copied to be written nor copied to be read."""
        if isinstance(value, pl.Series) and value.dtype in _PLAIN_TYPES and not value.null_count():
            return pl.Series, (value.name, value.to_numpy())
        return NotImplemented


_PLAIN_TYPES = (pl.Float64, pl.Float32, pl.Int64, pl.Int32, pl.Int16, pl.Int8)


def taken_apart(value: Any) -> tuple[bytes, list[memoryview]]:
    """A pickle, and the memory of its large arrays. Small ones are inside it, so that none holds a mapping open."""
    stream, buffers = io.BytesIO(), []

    def is_inside(buffer: pickle.PickleBuffer) -> bool:
        if len(buffer.raw()) >= _LARGE_BYTES:
            buffers.append(buffer.raw())
        return len(buffer.raw()) < _LARGE_BYTES

    _Pickler(stream, 5, buffer_callback=is_inside).dump(value)
    return stream.getvalue(), buffers


class Store:
    """Half the budget is for partitions in hand. Of the rest, a store takes at most half of what the others leave.

    Its file has no name, or on Windows is deleted on closing. So nobody else can open it, and the system removes it
    however the process ends.
    """

    held = 0

    def __init__(self) -> None:
        with _stores_lock:
            self._room = (memory_budget() // 2 - sum(store.held for store in _stores)) // 2
            _stores.add(self)
        self._lock = Lock()
        self._file: IO[bytes] | None = None
        self._end = 0

    def put(self, value: Any) -> Callable[[], Any]:
        """A function that gives the value back."""
        head, buffers = taken_apart(value)
        pieces = [memoryview(head), *buffers]
        with self._lock:
            if self.held + (size := sum(map(len, pieces))) <= self._room:
                self.held += size
                # A copy, since an array may be a view of something far larger.
                return _Held(self, pickle.loads(head, buffers=[np.array(buffer) for buffer in buffers]))
            try:
                return self._write(pieces)
            except OSError as error:
                raise SourceError(
                    f"Cannot keep partitions in {tempfile.gettempdir()}: {error.strerror or error}, after "
                    f"{size_text(self._end)}. Make room there, set TMPDIR to another folder, or raise RATEFIT_MEMORY."
                ) from error

    def _write(self, pieces: list[memoryview]) -> Callable[[], Any]:
        if self._file is None:
            # Unbuffered, since a forked child would write what was left in the buffer over its parent's data.
            self._file = tempfile.TemporaryFile(prefix="ratefit-", buffering=0)  # noqa: SIM115
            weakref.finalize(self, _close, self._file)
        start = _aligned(self._end, mmap.ALLOCATIONGRANULARITY)
        end, spans = start, []
        for piece in pieces:
            self._file.seek(place := _aligned(end, _ALIGNMENT) if len(piece) else end)
            end = place
            while end < place + len(piece):  # the system may take less than it is offered
                end += self._file.write(piece[end - place :])
            spans.append(slice(place - start, end - start))
        self._end = end
        return lambda: self._read(start, spans)

    def _read(self, start: int, spans: list[slice]) -> Any:
        """Mapped, so that only the arrays that are used are read, and their memory is given back with them."""
        assert self._file is not None
        view = memoryview(mmap.mmap(self._file.fileno(), spans[-1].stop, access=mmap.ACCESS_COPY, offset=start))
        return pickle.loads(view[spans[0]], buffers=[view[span] for span in spans[1:]])


class _Held:
    """It refers to its store, which counts against the budget for as long as any of its values lives."""

    def __init__(self, store: Store, value: Any) -> None:
        self.store, self.value = store, value

    def __call__(self) -> Any:
        return self.value


def _aligned(place: int, unit: int) -> int:
    return -(-place // unit) * unit


def _close(file: IO[bytes]) -> None:
    with suppress(OSError):  # a network disk may say only now that it was full
        file.close()
