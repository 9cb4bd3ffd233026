"""Actual against expected claims, by count or by amount."""

from functools import partial

import numpy as np
import polars as pl

from ratefit.actuarial.experience.columns import check_has_rows, claim_counts, quantities
from ratefit.actuarial.experience.lives import Lives, clustered_unit
from ratefit.data.columns import as_names
from ratefit.data.frames import Data
from ratefit.data.partitioned import check_unchanged
from ratefit.data.sources import as_source
from ratefit.data.table import Table
from ratefit.errors import RatefitError, check_share, listed
from ratefit.explore.totals import totals_by, totals_over
from ratefit.explore.variables import Names, check_headings, group_key, result_table
from ratefit.formula.streamed import chosen_parts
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
    source, names = as_source(data), as_names("by", by)
    check_headings([*names, *RESULTS])
    parts = chosen_parts(source, [*names, actual, expected, amount, cluster])
    rows = parts.map(partial(_columns, names, actual, expected, amount, cluster))
    rows = rows if cluster is None else rows.kept()
    keys, (n, observed, mean, *squares) = totals_over(rows, lambda part: totals_by(part.keys, part.values))
    check_unchanged(source)
    check_has_rows(n.sum())
    if (unexpected := (mean == 0) & (observed > 0)).any():
        where = listed(pl.DataFrame(keys).filter(unexpected).iter_rows(named=True), 4) if names else "the data"
        raise RatefitError(f"There are claims but {expected!r} is 0 in {where}. Check the exposure and the table.")
    with np.errstate(invalid="ignore", divide="ignore"):
        # The variance of the total over its mean: the size of a claim, in a Poisson count of equal claims.
        unit = np.ones(len(n)) if amount is None else squares[0] / mean
        if cluster is not None:
            unit = clustered_unit(cluster, rows, keys, observed, mean, unit)
        count, scale, tail = observed / unit, unit / np.where(mean > 0, mean, np.nan), (1 - level) / 2
        lower = np.where(count > 0, special.gammaincinv(count, tail), 0) * scale
        upper = special.gammaincinv(count + 1, 1 - tail) * scale
        credibility = np.minimum(np.sqrt(np.nan_to_num(count)) * tolerance / critical_value(probability), 1)
        results = [observed, mean, observed / mean, observed - mean, lower, upper, credibility]
    return result_table(keys, RESULTS, np.array(results))


def _columns(by: list[str], actual: str, expected: str, amount: str | None, cluster: str | None, table: Table) -> Lives:
    """Actual and expected and, by amount, the variance of the first."""
    keys = [group_key(table, name) for name in by]
    claims, means = claim_counts(table, actual), quantities(table, expected)
    values = [claims, means]
    if amount is not None:
        sizes = quantities(table, amount)
        values = [claims * sizes, means * sizes, means * sizes**2]
    return Lives(keys, values, None if cluster is None else group_key(table, cluster))
