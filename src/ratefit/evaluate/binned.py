"""Mean residuals in bins of the fitted value."""

import numpy as np
import polars as pl

from ratefit.arrays import Floats, Ints
from ratefit.data.frames import Data
from ratefit.data.sources import as_source
from ratefit.design.chunks import over_chunks
from ratefit.errors import check_count
from ratefit.evaluate.compared import Compared, compared
from ratefit.evaluate.pooling import EXACT_ROWS, pool
from ratefit.evaluate.ranking import equal_bands
from ratefit.formula.observed import Observed
from ratefit.model.model import Model, check_model
from ratefit.partitions.parts import Parts, Whole


def binned_residuals(model: Model, data: Data = None, *, bins: int = 50) -> pl.DataFrame:
    """The mean residual in bins of the fitted value. For counts and events it shows what single residuals cannot.

    The columns are the mean `fitted` value and response `residual`, the rows `n`, and `two_se`, twice the standard
    error of that mean residual.

    Args:
        model: A fitted model.
        data: Other rows than those fitted, such as a test set.
        bins: How many, of about equal size. Equal fitted values share a bin, so there may be fewer.
    """
    _check(model, bins)
    parts = compared(model, None if data is None else as_source(data), "binned_residuals()").map(_rows).kept()
    values = Observed.of(parts.map(lambda part: (part[0], part[2])))
    rows = int(values.count)
    firsts = np.unique(rows * np.arange(1, min(bins, rows)) // min(bins, rows))
    # A quantile that falls a little short of a row separates it from those before, whatever the rounding.
    edges = values.quantiles(np.maximum(firsts - 0.25, 0) / max(rows - 1, 1))
    return _table(parts.map(lambda part: (_bins_of(part[0], edges), *part)), len(edges) + 1)


def pooled_binned_residuals(model: Model, bins: int, data: Data = None) -> pl.DataFrame:
    """`binned_residuals`, in which nearly equal fitted values tie if the rows are many."""
    _check(model, bins)
    if data is not None or (fit := model.fit) is None or fit.sample.size <= EXACT_ROWS:
        return binned_residuals(model, data, bins=bins)
    whole = fit.sample, fit.means.mu

    def read(rows: slice) -> tuple[Floats, list[Floats | None]]:
        fitted, residual, repeats = _rows(whole, rows)
        total = residual if repeats is None else residual * repeats
        return fitted, [repeats, total, total * residual]

    (pooled,) = pool(read, fit.sample.size, ranks=True)
    n, total, squares = pooled.sums
    sizes = equal_bands(pooled.keys, n, bins).sizes
    codes = np.arange(len(sizes)).repeat(sizes)
    return _table(
        Whole((codes, pooled.keys, total / n, n)),
        len(sizes),
        np.bincount(codes, np.maximum(squares - total * total / n, 0)),
    )


def _bins_of(values: Floats, edges: Floats) -> Ints:
    """How many edges each value has reached: a binary search of all values in step, with no branch to mispredict."""
    depth = len(edges).bit_length()
    padded = np.append(edges, np.full((1 << depth) - len(edges), np.nan))
    bins = np.zeros(len(values), np.intp)

    def fill(rows: slice) -> None:
        own = bins[rows]
        for power in reversed(range(depth)):
            reached = values[rows] >= padded[(1 << power) - 1 :: 2 << power].take(own)
            own += own
            own += reached

    list(over_chunks(fill, len(values)))
    return bins


def _check(model: Model, bins: int) -> None:
    check_model(model, "binned_residuals()")
    check_count("bins", bins)


def _rows(part: Compared, rows: slice = slice(None)) -> tuple[Floats, Floats, Floats | None]:
    """The fitted totals, the response residuals and the repeats."""
    response, fitted = part[0].response, part[1][rows]
    residual, repeats = response.y[rows] - fitted, None if response.repeats is None else response.repeats[rows]
    if response.scale is None:
        return fitted, residual, repeats
    return fitted * response.scale[rows], residual * response.scale[rows], repeats


def _table(
    parts: Parts[tuple[Ints, Floats, Floats, Floats | None]], bins: int, within: Floats | Ints | None = None
) -> pl.DataFrame:
    """Each entry has a bin, and then what `_rows` gives. Where they are pools, `within` has the squares about them."""

    def total(codes: Ints, values: Floats, repeats: Floats | None) -> Floats:
        return np.bincount(codes, values if repeats is None else values * repeats, bins).astype(np.float64, copy=False)

    n, fitted, residual = parts.total(
        lambda p: (np.bincount(p[0], p[3], bins), total(p[0], p[1], p[3]), total(p[0], p[2], p[3]))
    )
    with np.errstate(all="ignore"):
        mean = residual / n
        squares = parts.total(lambda p: total(p[0], (p[2] - mean[p[0]]) ** 2, p[3])) + (0 if within is None else within)
        two_se = np.where(n > 1, 2 * np.sqrt(squares / (n * (n - 1))), np.nan)
        table = {"fitted": fitted / n, "residual": mean, "n": n.astype(np.int64), "two_se": two_se}
    return pl.DataFrame({name: values[n > 0] for name, values in table.items()})
