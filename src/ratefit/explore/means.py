"""The t-test of one mean, or of the difference between two."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ratefit.arrays import Floats, Ints
from ratefit.data.frames import Data, as_table
from ratefit.data.table import Table
from ratefit.errors import RatefitError, listed
from ratefit.explore.moments import mean_and_variance
from ratefit.explore.samples import Sample, check_number, finite_floats
from ratefit.explore.totals import coded
from ratefit.explore.variables import group_key, level_labels, level_ranks, repeats_of, variable
from ratefit.formula.columns import sides
from ratefit.formula.streamed import chosen_rows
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
    samples = _samples(formula, as_table(data, "t_test()"), repeats, where)
    levels, n = [sample.name for sample in samples], np.array([sample.n for sample in samples], np.int64)
    mean, variance = np.array([mean_and_variance(sample) for sample in samples]).T
    variance = variance * n / np.where(n > 1, n - 1, np.nan)
    name, estimate = _contrast(levels, n, mean, variance, equal_var=equal_var)
    groups = pl.DataFrame({"level": levels, "n": n, "mean": mean, "variance": variance})
    return TTest(**vars(estimate.test(name, difference, alternative, level)), groups=groups)


def _samples(formula: str, table: Table, repeats: str | None, where: str | None) -> list[Sample]:
    """One for each level, and named after it."""
    response, terms = sides(formula)
    if len(terms) > 1:
        raise RatefitError(f"A t-test takes one factor, and {formula!r} has {len(terms)} terms. For more, use lm.")
    table = chosen_rows(table, [repeats, *terms, response], where)
    counts, values = repeats_of(table, repeats), finite_floats(variable(table, response))
    known = ~np.isnan(values) if counts is None else ~np.isnan(values) & (counts > 0)
    if terms:
        codes, levels = coded(group_key(table, terms[0]))
        labels = level_labels(levels)
        found = [code for code in level_ranks(levels).argsort().tolist() if labels[code] is not None]
        if len(found) > 2:
            sizes = np.bincount(codes[known], minlength=len(labels))
            found = [code for code in found if sizes[code]]
    else:
        codes, labels, found = np.zeros(len(values), np.int8), [response], [0]
    if len(found) <= 2:
        rows = {code: np.flatnonzero((codes == code) & known) for code in found}
        found = [code for code in found if len(rows[code])]
    if not found:
        raise RatefitError(f"No row has a value of everything in {formula!r}. Check the data and where=.")
    if terms and len(found) != 2:
        raise RatefitError(
            f"A t-test compares two levels, and {terms[0]!r} has {len(found):,}: {listed(labels[k] for k in found)}. "
            "Choose two with where=, or compare more by anova."
        )
    return [Sample(str(labels[k]), values.take(rows[k]), None if counts is None else counts[rows[k]]) for k in found]


def _contrast(levels: list[str], n: Ints, mean: Floats, variance: Floats, *, equal_var: bool) -> tuple[str, Estimate]:
    """The name of the test, and what it tests."""
    pooled = equal_var or len(n) == 1
    if (n.max() if pooled else n.min()) < 2:
        raise RatefitError(f"{levels[n.argmin()]!r} has one row, which gives no variance. Add data.")
    if not (variance > 0).any():
        raise RatefitError("The response does not vary within any group, so there is no standard error to test with.")
    if pooled:
        df = n.sum() - len(n)
        squared_errors = ((n - 1) * variance)[n > 1].sum() / df / n
    else:
        squared_errors = variance / n
        df = squared_errors.sum() ** 2 / (squared_errors**2 / (n - 1)).sum()
    name = "One-sample t-test" if len(n) == 1 else "Pooled t-test" if pooled else "Welch's t-test"
    subject = " - ".join(f"mean({level})" for level in levels)
    return name, Estimate(subject, float(mean[0] - mean[1:].sum()), float(np.sqrt(squared_errors.sum())), float(df))
