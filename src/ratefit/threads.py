"""The pool of threads that all work on rows shares."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache
from typing import Any, TypeVar

from ratefit.errors import RatefitError
from ratefit.forks import Lock

Item = TypeVar("Item")
Result = TypeVar("Result")

# Below this many rows, handing work to another thread costs more than it saves.
ROWS_WORTH_THREADS = 40_000

# Held while a library's settings for the whole process are changed. Two threads would restore each other's.
SETTINGS_LOCK = Lock()

_thread = threading.local()
_blas_lock = Lock()
_blas_users: dict[object, int] = {}  # the thread of each
_blas_limit: Any = None


def thread_count() -> int:
    """RATEFIT_THREADS, or else every core that this process may use."""
    setting = os.environ.get("RATEFIT_THREADS")
    if not setting:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not setting.isdecimal() or int(setting) < 1:
        raise RatefitError(f"RATEFIT_THREADS is {setting!r}. Set it to a whole number of at least 1, or unset it.")
    return int(setting)


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    # A pool's thread that waited for the same pool could wait for ever.
    return ThreadPoolExecutor(threads, "ratefit", lambda: setattr(_thread, "serial", True))


def thread_map(function: Callable[[Item], Result], items: Sequence[Item], rows: int) -> Iterator[Result]:
    """`map`, in order, on every core. `rows` is the size of the job."""
    if len(items) < 2 or rows < ROWS_WORTH_THREADS or _is_serial():
        return map(function, items)
    return _shared(_in_context(function), items)


def _shared(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """The caller takes items too, since waking a thread and being woken by it can take longer than an item does."""
    results = deque(Future[Result]() for _ in items)
    unclaimed = deque(zip(items, results))

    def do_next() -> bool:
        try:
            item, result = unclaimed.popleft()
        except IndexError:
            return False
        try:
            result.set_result(function(item))
        except BaseException as error:  # as polars' panics are
            unclaimed.clear()
            result.set_exception(error)
            if isinstance(error, KeyboardInterrupt):  # which does not wait for the items before it
                raise
        return True

    def do_all() -> None:
        while do_next():
            pass

    try:
        for _ in range(min(thread_count(), len(items)) - 1):
            _pool(thread_count()).submit(do_all)
        while results:
            with serially():
                while not results[0].done() and do_next():
                    pass
            yield results.popleft().result()
    finally:
        unclaimed.clear()


def _in_context(function: Callable[[Item], Result]) -> Callable[[Item], Result]:
    """So that cautions from the pool go where the caller's own do."""
    context = copy_context()
    return lambda item: context.copy().run(function, item)


def thread_stream(function: Callable[[Item], Result], items: Iterable[Item], most: int) -> Iterator[Result]:
    """As `thread_map`, for items or results too large to hold together: at `most` so many are in hand."""
    if _is_serial():
        yield from map(function, items)
        return
    pool, waiting = _pool(thread_count()), deque[Future[Result]]()
    try:
        for item in items:
            waiting.append(pool.submit(_in_context(function), item))
            if len(waiting) >= most:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        wait([future for future in waiting if not future.cancel()])


def _is_serial() -> bool:
    return getattr(_thread, "serial", False) or thread_count() == 1


@contextmanager
def serially() -> Iterator[None]:
    """For work on a thread of somebody else's pool, which has the cores busy already."""
    before, _thread.serial = getattr(_thread, "serial", False), True
    try:
        yield
    finally:
        _thread.serial = before


@cache
def _blas() -> Any:
    import scipy.linalg.lapack  # noqa: F401  (SciPy has a BLAS of its own, which must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, since its own threads fight the pool's. The last user out restores it."""
    global _blas_limit
    user = object()
    try:
        with _blas_lock:
            if not _blas_users:
                # Noted before anything changes, so that Ctrl-C at any point leaves something to restore.
                _blas_limit = _blas_limit or _blas().limit()
                _blas().limit(limits=1)
                _disown_blas()
            _blas_users[user] = threading.get_ident()
        yield
    finally:
        _release_blas([user])


def _release_blas(users: list[object]) -> None:
    global _blas_limit
    for user in users:
        _blas_users.pop(user, None)
    with _blas_lock:
        if _blas_limit and not _blas_users:
            _blas_limit.restore_original_limits()
            _disown_blas()
            _blas_limit = None


def _disown_blas() -> None:
    """threadpoolctl ignores all threads but the one that set a limit, until that one leaves a `with` block."""
    with _blas().limit():
        pass


def _after_fork() -> None:
    """The child has none of the pool's threads, nor those that were in a fit."""
    _pool.cache_clear()
    _release_blas([user for user, thread in _blas_users.items() if thread != threading.get_ident()])


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
