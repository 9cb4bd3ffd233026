"""Work on rows a chunk at a time."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from ratefit.arrays import Floats
from ratefit.design.design import even_slices
from ratefit.threads import thread_map

Result = TypeVar("Result")

_CHUNK = 1 << 17


def over_chunks(work: Callable[[slice], Result], size: int, chunk: int = _CHUNK) -> Iterator[Result]:
    """On every core. What is undefined is left as NaN for the caller to judge."""

    def quietly(rows: slice) -> Result:
        with np.errstate(all="ignore"):
            return work(rows)

    return thread_map(quietly, even_slices(0, size, size // chunk + 1), size)


def by_chunks(work: Callable[[slice], np.ndarray], size: int, chunk: int = _CHUNK) -> Floats:
    """One array of what `work` gives for each chunk, whose intermediate results stay in the processor's cache."""
    result = np.empty(size)
    list(over_chunks(lambda rows: result.__setitem__(rows, work(rows)), size, chunk))
    return result
