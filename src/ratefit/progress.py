"""A progress bar for work that turns out to take long."""

import math
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")

_DELAY_SECONDS = 1.0
_job = threading.local()


def with_progress(items: Sequence[Item], description: str, *, elapsed: float = 0.0) -> Iterable[Item]:
    """The items, with a bar on a terminal or in a notebook. `elapsed` is the time that the job has taken so far."""
    return _bar(items, len(items), description, "fit", elapsed)


def pass_progress(partitions: Iterable[Item], count: int | None) -> Iterator[Item]:
    """A bar for one pass over partitions. Passes that follow closely are one job, and are numbered."""
    now = time.monotonic()
    if now - getattr(_job, "active", -math.inf) > _DELAY_SECONDS:
        _job.began, _job.passes = now, 0
    _job.passes += 1
    for partition in _bar(partitions, count, f"Pass {_job.passes}", "partition", now - _job.began):
        _job.active = time.monotonic()
        yield partition


def _bar(items: Iterable[Item], count: int | None, description: str, unit: str, elapsed: float) -> Iterable[Item]:
    if sys.stderr is None or not (sys.stderr.isatty() or "ipykernel" in sys.modules):
        return items
    from tqdm import tqdm

    return tqdm(items, description, count, delay=max(_DELAY_SECONDS - elapsed, 0), leave=False, unit=unit)
