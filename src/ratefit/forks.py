"""Living through a fork, which leaves the child one thread, and locks that nobody will release.

polars cannot restart its threads, and waits for them for ever. Most fits and predictions never need them, so a child is
not refused outright: the calls that ratefit makes to polars are watched there, and one that stalls becomes an error.
"""

import os
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Future, thread, wait
from functools import wraps
from types import FrameType
from typing import Any

from ratefit.errors import RatefitError

_STALL_SECONDS = 0.5
_LONGEST_WAIT_SECONDS = 60
_LONG_TURN_SECONDS = 0.2
# Nearly all of polars' eager methods end in `collect`. The others here go to its threads directly.
_WATCHED = {
    "LazyFrame": ["collect", "_collect_eager"],  # the second is new in polars 2
    "DataFrame": ["__getitem__", "partition_by", "rechunk", "to_numpy", "transpose", "write_csv"],
    "Series": ["__getitem__", "arg_sort", "n_unique", "sort", "unique", "value_counts"],
}
# threadpoolctl holds the lock of the system's loader while it lists the libraries.
_LOADERS = {"importlib", "_frozen_importlib", "numba", "threadpoolctl"}
_locks: "weakref.WeakSet[Lock]" = weakref.WeakSet()
_usual_turns: list[float] = []
_has_inherited_polars = False


class Lock:
    """A re-entrant lock that a forked child finds free."""

    def __init__(self) -> None:
        self.renew()
        _locks.add(self)

    def renew(self) -> None:
        self._lock, self._depth = threading.RLock(), 0

    def __enter__(self) -> None:
        self._lock.acquire()
        self._depth += 1

    def __exit__(self, *_: object) -> None:
        if self._depth:  # none in a child that was forked inside the block
            self._depth -= 1
            self._lock.release()


def check_polars_threads() -> None:
    """For work that is sure to need them, such as reading a file."""
    if _has_inherited_polars and _stalls(_started(_use_polars_threads)):
        raise RatefitError(
            "This process was forked from one that had used polars, whose threads do not survive a fork. Start it "
            'afresh instead, as multiprocessing.get_context("spawn") does.'
        )


def _use_polars_threads() -> None:
    import polars as pl

    query = pl.LazyFrame({"key": [1, 2, 1]}).group_by("key").len()
    for engine in ("in-memory", "streaming"):  # each has threads of its own
        query.collect(engine=engine)


class _Errand(threading.Thread):
    """A thread that may never return, and is then abandoned."""


def _started(call: Callable[[], Any]) -> Future[Any]:
    future = Future[Any]()

    def run() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    _Errand(target=run, daemon=True).start()
    return future


def _stalls(future: Future[Any]) -> bool:
    """Whether the process falls idle before the result comes."""
    while True:
        before = time.process_time()
        if wait([future], _STALL_SECONDS).done:
            return False
        if time.process_time() - before < _STALL_SECONDS / 100:
            return True


def _watched(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def watched(*arguments: Any, **options: Any) -> Any:
        if isinstance(threading.current_thread(), _Errand) or "ratefit" not in _packages(sys._getframe(1)):
            return method(*arguments, **options)
        future = _started(lambda: method(*arguments, **options))
        while _stalls(future):
            check_polars_threads()  # if they answer, it is only waiting for a disk or a network
        return future.result()

    return watched


def _calls(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def _packages(frame: FrameType) -> set[str]:
    """Those with a call in progress, apart from the calls of this file."""
    names = {call.f_globals.get("__name__", "") for call in _calls(frame)}
    return {str(name).partition(".")[0] for name in names - {__name__}}


def _at_work() -> list[FrameType]:
    """The other threads that are in ratefit."""
    others = (frame for ident, frame in sys._current_frames().items() if ident != threading.get_ident())
    return [frame for frame in others if "ratefit" in _packages(frame)]


def _is_loading(frame: FrameType) -> bool:
    """Or is handing work to a pool. The fork would wait for that, and meanwhile the thread could begin to load."""
    submit = thread.ThreadPoolExecutor.submit.__code__
    return bool(_packages(frame) & _LOADERS) or any(call.f_code is submit for call in _calls(frame))


def _before_fork() -> None:
    """Python and numba hold locks while they load code, which the child would inherit with the work half done."""
    if not _at_work():
        return
    # Long turns, so that no thread starts loading between the last look and the fork.
    _usual_turns.append(sys.getswitchinterval())
    sys.setswitchinterval(_LONG_TURN_SECONDS)
    deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
    time.sleep(0.01)
    while any(map(_is_loading, _at_work())) and time.monotonic() < deadline:
        time.sleep(0.01)


def _restore_turns() -> None:
    while _usual_turns:
        sys.setswitchinterval(_usual_turns.pop())


def _after_fork() -> None:
    global _has_inherited_polars
    _restore_turns()
    for lock in _locks:
        lock.renew()
    if (polars := sys.modules.get("polars")) and not _has_inherited_polars:
        _has_inherited_polars = True
        for owner, names in _WATCHED.items():
            kind = getattr(polars, owner)
            for name in set(names) & set(dir(kind)):
                setattr(kind, name, _watched(getattr(kind, name)))


# The hook registered last runs first. Ours must wait before `logging` and `concurrent.futures` take their own locks.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_restore_turns, after_in_child=_after_fork)
