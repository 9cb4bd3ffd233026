"""Totals, extremes and sorting by code. For many rows a compiled loop gives NumPy's answer sooner."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ratefit.arrays import Floats, Ints, read_only
from ratefit.short_jobs import worth_importing
from ratefit.threads import thread_map

_ROWS_WORTH_NUMBA = 1 << 15
_SHARES = 4


def sums_by(codes: Ints, count: int, amounts: Sequence[np.ndarray | None]) -> list[np.ndarray]:
    """Each amount's total at each of `count` codes, of which -1 is the last. None counts the rows.

    Whole numbers are added exactly. The compiled loop does not check that the codes are in range.
    """
    assert all(each is None or len(each) == len(codes) for each in amounts)
    sums = [np.zeros(count, np.int64 if each is None or each.dtype.kind != "f" else float) for each in amounts]
    if len(codes) < worth_importing(_ROWS_WORTH_NUMBA):
        with np.errstate(all="ignore"):
            for each, total in zip(amounts, sums):
                np.add.at(total, codes, 1 if each is None else each)
        return sums
    from ratefit.formula.kernels import add_at

    for each, total in zip(amounts, sums):
        add_at(total, read_only(codes), None if each is None else read_only(each))
    return sums


def extremes_by(codes: Ints, count: int, values: Floats) -> tuple[Floats, Floats]:
    """The least and the greatest at each code, and infinities where there is none. No value may be NaN."""
    assert len(values) == len(codes)
    least, most = np.full(count, np.inf), np.full(count, -np.inf)
    if len(codes) < worth_importing(_ROWS_WORTH_NUMBA):
        np.minimum.at(least, codes, values)
        np.maximum.at(most, codes, values)
        return least, most
    from ratefit.formula.kernels import widen_at

    widen_at(least, most, read_only(codes), read_only(values))
    return least, most


def sorter(codes: Ints, count: int) -> Callable[[np.ndarray], np.ndarray]:
    """A function that puts the rows' values in the order of their codes, and otherwise keeps their order."""
    if len(codes) < max(worth_importing(_ROWS_WORTH_NUMBA), 8 * count):
        return partial(np.take, indices=codes.argsort(kind="stable"))
    from ratefit.formula.kernels import put_at

    shares = np.array_split(read_only(codes), _SHARES)
    counts = np.array(list(thread_map(lambda own: sums_by(own, count, [None])[0], shares, len(codes))))
    # Where each share's rows of each code begin: after all lower codes, and the same code in earlier shares.
    starts = counts.T.cumsum().reshape(count, -1).T - counts

    def arranged(values: np.ndarray) -> np.ndarray:
        assert len(values) == len(codes)
        out, pieces = np.empty_like(values), np.array_split(read_only(values), _SHARES)
        list(thread_map(lambda k: put_at(out, starts[k].copy(), shares[k], pieces[k]), range(_SHARES), len(codes)))
        return out

    return arranged
