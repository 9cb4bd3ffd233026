"""Jobs that are over sooner than numba is imported.

A notebook imports it once and goes on gaining, so there it pays from a few thousand rows. A command has one job.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_MOST_CELLS = 2_000_000
_STRETCH = 32

_is_short = ContextVar("is_short", default=False)


@contextmanager
def only_job(cells: float) -> Iterator[None]:
    """For all the work that this process will do, on a table of so many cells."""
    token = _is_short.set(cells <= _MOST_CELLS)
    try:
        yield
    finally:
        _is_short.reset(token)


def worth_importing(size: int) -> int:
    """The size from which a heavy import pays now, if it is `size` in a notebook."""
    return size * _STRETCH if _is_short.get() else size
