"""Mean residuals in bins of the fitted value."""

import numpy as np
import polars as pl

from ratefit.arrays import Floats, Ints
from ratefit.errors import check_count
from ratefit.evaluate.pooling import EXACT_ROWS, pool
from ratefit.evaluate.ranking import equal_bands
from ratefit.formula.weighted import quantiles
from ratefit.model.fit import Fit
from ratefit.model.model import Model, check_model


def binned_residuals(model: Model, *, bins: int = 50) -> pl.DataFrame:
    """The mean residual in bins of the fitted value. For counts and events it shows what single residuals cannot.

    The columns are the mean `fitted` value and response `residual`, the rows `n`, and `two_se`, twice the standard
    error of that mean residual.

    Args:
        model: A fitted model.
        bins: How many, of about equal size. Equal fitted values share a bin, so there may be fewer.
    """
    fitted, residual, repeats = _rows(_checked_fit(model, bins), slice(None))
    rows = model.nobs
    firsts = np.unique(rows * np.arange(1, min(bins, rows)) // min(bins, rows))
    # A quantile that falls a little short of a row separates it from those before, whatever the rounding.
    edges = quantiles(fitted, np.maximum(firsts - 0.25, 0) / max(rows - 1, 1), repeats)
    return _table(np.searchsorted(edges, fitted, "right"), fitted, residual, repeats)


def pooled_binned_residuals(model: Model, bins: int) -> pl.DataFrame:
    """`binned_residuals`, in which nearly equal fitted values tie if the rows are many."""
    fit = _checked_fit(model, bins)
    if fit.sample.size <= EXACT_ROWS:
        return binned_residuals(model, bins=bins)

    def read(rows: slice) -> tuple[Floats, list[Floats | None]]:
        fitted, residual, repeats = _rows(fit, rows)
        total = residual if repeats is None else residual * repeats
        return fitted, [repeats, total, total * residual]

    (pooled,) = pool(read, fit.sample.size, ranks=True)
    n, total, squares = pooled.sums
    sizes = equal_bands(pooled.keys, n, bins).sizes
    codes = np.arange(len(sizes)).repeat(sizes)
    return _table(codes, pooled.keys, total / n, n, np.maximum(squares - total * total / n, 0))


def _checked_fit(model: Model, bins: int) -> Fit:
    check_model(model, "binned_residuals()")
    check_count("bins", bins)
    return model.fitted("binned_residuals()")


def _rows(fit: Fit, rows: slice) -> tuple[Floats, Floats, Floats | None]:
    """The fitted totals, the response residuals and the repeats."""
    response, fitted = fit.sample.response, fit.means.mu[rows]
    residual, repeats = response.y[rows] - fitted, None if response.repeats is None else response.repeats[rows]
    if response.scale is None:
        return fitted, residual, repeats
    return fitted * response.scale[rows], residual * response.scale[rows], repeats


def _table(
    codes: Ints, fitted: Floats, residual: Floats, repeats: Floats | None, within: Floats | None = None
) -> pl.DataFrame:
    """An entry that stands for a pool has its mean residual, and `within` has the squares about that mean."""
    n = np.bincount(codes, repeats)

    def total(values: Floats) -> Floats:
        return np.bincount(codes, values if repeats is None else values * repeats).astype(np.float64, copy=False)

    with np.errstate(all="ignore"):
        mean = total(residual) / n
        squares = total((residual - mean[codes]) ** 2) + (0 if within is None else np.bincount(codes, within))
        two_se = np.where(n > 1, 2 * np.sqrt(squares / (n * (n - 1))), np.nan)
        table = {"fitted": total(fitted) / n, "residual": mean, "n": n.astype(np.int64), "two_se": two_se}
    return pl.DataFrame(table).filter(n > 0)
