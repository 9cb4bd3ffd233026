"""The t-test of one mean, or of the difference between two."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ratefit.data.frames import Data, as_table
from ratefit.data.table import Table
from ratefit.errors import RatefitError, listed
from ratefit.explore.samples import check_number, finite_floats
from ratefit.explore.summaries import describe
from ratefit.explore.variables import group_key, level_labels, repeats_of, variable
from ratefit.formula.columns import rows_where, sides
from ratefit.inference.student import Estimate, StudentTest


@dataclass(frozen=True, repr=False)
class TTest(StudentTest):
    """A t-test of means, with all that a `StudentTest` has.

    Attributes:
        estimate: The mean, or the first level's mean less the second's.
        groups: A table of each `level`, with its `n`, `mean` and `variance`.
    """

    groups: pl.DataFrame

    def __repr__(self) -> str:
        lines = (f"{level}: n = {n:,}, mean = {m:.6g}, variance = {v:.6g}" for level, n, m, v in self.groups.rows())
        return "\n".join([StudentTest.__repr__(self), *lines])


def t_test(
    formula: str,
    data: Data,
    *,
    equal_var: bool = False,
    alternative: str = "two-sided",
    difference: float = 0.0,
    level: float = 0.95,
    repeats: str | None = None,
    where: str | None = None,
) -> TTest:
    """Compare the means of two groups, or one mean with a value, as R's `t.test`.

    Args:
        formula: "y ~ group" for two groups, "y ~ 1" for one mean, or "I(after - before) ~ 1" for pairs.
        data: A table, or the path of a file.
        equal_var: Pool the two variances, in place of Welch's test.
        alternative: "two-sided", "less" or "greater".
        difference: Under the null hypothesis: the mean, or the first level's mean less the second's.
        level: Of the interval and the critical value.
        repeats: A column that counts how many identical rows each row stands for.
        where: A condition that the rows must meet, such as "claims > 0".
    """
    check_number("difference", difference)
    groups = _groups(formula, rows_where(as_table(data, "t_test()"), where), repeats)
    name, estimate = _contrast(groups, equal_var=equal_var)
    return TTest(**vars(estimate.test(name, difference, alternative, level)), groups=groups)


def _groups(formula: str, table: Table, repeats: str | None) -> pl.DataFrame:
    response, terms = sides(formula)
    if len(terms) > 1:
        raise RatefitError(f"A t-test takes one factor, and {formula!r} has {len(terms)} terms. For more, use lm.")
    counts = repeats_of(table, repeats)
    key = group_key(table, terms[0]) if terms else pl.repeat(response, table.height, eager=True)
    rows = {"y": finite_floats(variable(table, response)), "level": key} | ({} if counts is None else {"rows": counts})
    found = describe(rows, "y", by="level", repeats=None if counts is None else "rows")
    found = found.filter(pl.col("level").is_not_null(), pl.col("n") > 0)
    labels = level_labels(found["level"])
    if not labels:
        raise RatefitError(f"No row has a value of everything in {formula!r}. Check the data and where=.")
    if terms and len(labels) != 2:
        raise RatefitError(
            f"A t-test compares two levels, and {terms[0]!r} has {len(labels):,}: {listed(labels)}. "
            "Choose two with where=, or compare more by anova."
        )
    return found.select(pl.Series("level", labels), "n", "mean", variance=pl.col("sd").pow(2).fill_null(np.nan))


def _contrast(groups: pl.DataFrame, *, equal_var: bool) -> tuple[str, Estimate]:
    """The name of the test, and what it tests."""
    n, mean, variance = (groups[name].to_numpy() for name in ("n", "mean", "variance"))
    pooled = equal_var or len(n) == 1
    if (n.max() if pooled else n.min()) < 2:
        raise RatefitError(f"{groups['level'][int(n.argmin())]!r} has one row, which gives no variance. Add data.")
    if np.nanmax(variance) == 0:
        raise RatefitError("The response does not vary within any group, so there is no standard error to test with.")
    if pooled:
        df = n.sum() - len(n)
        squared_errors = np.nansum((n - 1) * variance) / df / n
    else:
        squared_errors = variance / n
        df = squared_errors.sum() ** 2 / (squared_errors**2 / (n - 1)).sum()
    name = "One-sample t-test" if len(n) == 1 else "Pooled t-test" if pooled else "Welch's t-test"
    subject = " - ".join(f"mean({level})" for level in groups["level"])
    return name, Estimate(subject, float(mean[0] - mean[1:].sum()), float(np.sqrt(squared_errors.sum())), float(df))
