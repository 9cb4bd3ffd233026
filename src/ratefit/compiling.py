"""Compiling a loop with numba. Importing this takes longer than a small job does, so it is put off until needed.

A kernel and all that it calls stay in one file, since numba's cache misses edits to helpers in other files.
"""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    options = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no folder is writable, so each process compiles for itself
        return numba.njit(**options)(function)
