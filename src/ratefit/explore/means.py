"""The t-test of one mean, or of the difference between two."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ratefit.data.frames import Data, as_table
from ratefit.data.table import Table
from ratefit.errors import RatefitError, check_choice, check_share, listed
from ratefit.explore.samples import check_number, finite_floats
from ratefit.explore.summaries import describe
from ratefit.explore.variables import group_key, level_labels, repeats_of, variable
from ratefit.formula.columns import rows_where, sides
from ratefit.significance import Test, critical_value, two_sided_p

_ALTERNATIVES = {"two-sided": "is not", "less": "is less than", "greater": "is greater than"}


@dataclass(frozen=True, repr=False)
class TTest(Test):
    """`estimate` is the first level's mean less the second's. `groups` has each one's `n`, `mean` and `variance`.

    The test rejects when the statistic is beyond `critical_value`: on either side, if it is two-sided.
    """

    estimate: float
    std_error: float
    interval: tuple[float, float]
    critical_value: float
    level: float
    alternative: str
    difference: float
    groups: pl.DataFrame

    def __repr__(self) -> str:
        subject = " - ".join(f"mean({level})" for level in self.groups["level"])
        low, high = self.interval
        lines = [
            Test.__repr__(self),
            f"Alternative: {subject} {_ALTERNATIVES[self.alternative]} {self.difference:g}; "
            f"critical value {self.critical_value:.4g}",
            f"Estimate {self.estimate:.6g}, {100 * self.level:g}% interval {low:.6g} to {high:.6g}",
            *(f"{level}: n = {n:,}, mean = {m:.6g}, variance = {v:.6g}" for level, n, m, v in self.groups.rows()),
        ]
        return "\n".join(lines)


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
    """Compare the means of two groups, "y ~ group", by Welch's test or, with `equal_var`, by the pooled one.

    "y ~ 1" tests one mean, and "I(after - before) ~ 1" pairs. `difference` is the value under the null hypothesis.
    """
    from scipy import special

    check_choice("alternative", alternative, _ALTERNATIVES)
    check_share("level", level)
    check_number("difference", difference)
    groups = _groups(formula, rows_where(as_table(data), where), repeats)
    name, estimate, std_error, df = _contrast(groups, equal_var=equal_var)
    statistic = (estimate - difference) / std_error
    if alternative == "two-sided":
        critical, p_value = critical_value(level, df), two_sided_p(statistic, df)
        interval = (estimate - critical * std_error, estimate + critical * std_error)
    else:
        side = 1 if alternative == "greater" else -1
        critical, p_value = side * float(special.stdtrit(df, level)), special.stdtr(df, -side * statistic)
        bound = estimate - critical * std_error
        interval = (bound, np.inf) if side > 0 else (-np.inf, bound)
    return TTest(
        name,
        statistic,
        df,
        float(p_value),
        estimate,
        std_error,
        interval,
        critical,
        level,
        alternative,
        difference,
        groups,
    )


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


def _contrast(groups: pl.DataFrame, *, equal_var: bool) -> tuple[str, float, float, float]:
    """The name of the test, the estimate, its standard error and the degrees of freedom."""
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
    return name, float(mean[0] - mean[1:].sum()), float(np.sqrt(squared_errors.sum())), float(df)
