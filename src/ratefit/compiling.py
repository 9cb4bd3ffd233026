"""Compiling a loop with numba. Importing this takes longer than a small job does, so it is put off until needed.

A kernel and all that it calls stay in one file, since numba's cache misses edits to helpers in other files.
"""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    return _compiled(function, {"contract"})


def summing_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Its sums may be taken in another order, so that the processor can add several at once."""
    return _compiled(function, {"contract", "reassoc"})


def _compiled(function: Callable[..., Any], liberties: set[str]) -> Callable[..., Any]:
    options = {"nogil": True, "error_model": "numpy", "fastmath": liberties}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no folder is writable, so each process compiles for itself
        return numba.njit(**options)(function)
