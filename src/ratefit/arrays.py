"""The array types that the layers pass around, and two things that are asked of any of them."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def read_only(values: np.ndarray) -> np.ndarray:
    """A contiguous view that cannot be written to, so that one compiled version of a kernel serves for any array."""
    view = np.ascontiguousarray(values).view()
    view.flags.writeable = False
    return view


def all_finite(values: Floats) -> bool:
    """A finite sum shows it without a mask of all the rows."""
    with np.errstate(all="ignore"):
        return math.isfinite(np.add.reduce(values)) or bool(np.isfinite(values).all())
