"""Actual against expected claims, by count or by amount."""

import numpy as np
import polars as pl

from ratefit.actuarial.experience.cells import totals
from ratefit.actuarial.experience.columns import claim_counts, quantities, refuse, with_rows
from ratefit.arrays import Floats
from ratefit.data.frames import Data
from ratefit.errors import RatefitError, check_share, listed
from ratefit.explore.variables import Names, as_names, check_headings, group_key
from ratefit.significance import critical_value

RESULTS = ("actual", "expected", "ratio", "difference", "lower", "upper", "credibility")


def actual_vs_expected(
    data: Data,
    actual: str,
    expected: str,
    by: Names | None = None,
    *,
    amount: str | None = None,
    cluster: str | None = None,
    level: float = 0.95,
    tolerance: float = 0.05,
    probability: float = 0.9,
) -> pl.DataFrame:
    """The `by` columns, then `actual`, `expected`, their `ratio` and `difference`, the ratio's limits and credibility.

    `actual` and `expected` are numbers of claims. `amount` is the size of one claim in that row, and weights both.
    `cluster` identifies a life that may hold several policies. The limits are exact for a Poisson count; amounts
    and clusters get those of the Poisson count that has the same relative variance. `credibility` is 1 where the
    ratio is within `tolerance` of the truth with `probability`, and follows the square-root rule below that.
    """
    from scipy import special

    for option, share in (("level", level), ("tolerance", tolerance), ("probability", probability)):
        check_share(option, share)
    table, names = with_rows(data), as_names("by", by)
    check_headings([*names, *RESULTS])
    keys = [group_key(table, name) for name in names]
    claims, means = claim_counts(table, actual), quantities(table, expected)
    columns = {"actual": claims, "expected": means}
    if amount is not None:
        sizes = quantities(table, amount)
        columns = {"actual": claims * sizes, "expected": means * sizes, "ratio": means * sizes**2}
    values = [pl.Series(name, column) for name, column in columns.items()]
    cells = totals(keys, values)
    observed, mean = cells["actual"].to_numpy(), cells["expected"].to_numpy()
    if (unexpected := (mean == 0) & (observed > 0)).any():
        where = listed(cells.filter(unexpected)[names].iter_rows(named=True), 4) if names else "the data"
        raise RatefitError(f"There are claims but {expected!r} is 0 in {where}. Check the exposure and the table.")
    with np.errstate(invalid="ignore", divide="ignore"):
        # The variance of the total over its mean: the size of a claim, in a Poisson count of equal claims.
        unit = np.ones(cells.height) if amount is None else cells["ratio"].to_numpy() / mean
        if cluster is not None:
            lives = group_key(table, cluster)
            refuse(lives.is_null().to_numpy(), f"{cluster!r} has a gap")
            unit = _clustered_unit(keys, lives, values[:2], observed, unit)
        count, scale, tail = observed / unit, unit / np.where(mean > 0, mean, np.nan), (1 - level) / 2
        results = {
            "ratio": observed / mean,
            "difference": observed - mean,
            "lower": np.where(count > 0, special.gammaincinv(count, tail), 0) * scale,
            "upper": special.gammaincinv(count + 1, 1 - tail) * scale,
            "credibility": np.minimum(np.sqrt(np.nan_to_num(count)) * tolerance / critical_value(probability), 1),
        }
    return cells[[*names, "actual", "expected"]].hstack([pl.Series(n, v, nan_to_null=True) for n, v in results.items()])


def _clustered_unit(
    keys: list[pl.Series], lives: pl.Series, values: list[pl.Series], observed: Floats, unit: Floats
) -> Floats:
    """From the sandwich variance, g/(g - 1) Σ (a - ratio · e)² over a cell's g lives, but never less than `unit`.

    A cell that cannot show its own clustering, as it has no claim or one life, takes that of the other cells.
    """
    if lives.n_unique() < 2:
        raise RatefitError(f"{lives.name!r} has one value only. cluster= takes the column that identifies a life.")
    keys = [key.alias(f"key {position}") for position, key in enumerate(keys)]
    names = [key.name for key in keys]
    by_life = pl.DataFrame([*keys, lives.alias("life"), *values]).group_by(*names, "life").sum()
    actual, expected = pl.col("actual"), pl.col("expected")
    ratio = actual.sum() / expected.sum()
    squares = by_life.select(squares=(actual - expected * (ratio.over(names) if names else ratio)) ** 2)
    cells = totals([by_life[name] for name in names], squares.get_columns(), [pl.len()])
    size = cells["len"].to_numpy().astype(np.float64)
    variance = cells["squares"].to_numpy() * size / (size - 1)
    known = (observed > 0) & (size > 1)
    pooled = variance[known].sum() / (observed * unit)[known].sum() if known.any() else 1.0
    return np.maximum(unit, np.where(known, variance / observed, pooled * unit))
