"""A progress bar for work that turns out to take long."""

import sys
from collections.abc import Iterable, Sequence
from typing import TypeVar

Item = TypeVar("Item")

_DELAY_SECONDS = 1.0


def with_progress(items: Sequence[Item], description: str, *, elapsed: float = 0.0) -> Iterable[Item]:
    """The items, with a bar on a terminal or in a notebook. `elapsed` is the time that the job has taken so far."""
    if sys.stderr is None or not (sys.stderr.isatty() or "ipykernel" in sys.modules):
        return items
    from tqdm import tqdm

    return tqdm(items, description, delay=max(_DELAY_SECONDS - elapsed, 0), leave=False, unit="fit")
