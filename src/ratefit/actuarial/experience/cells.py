"""Rows collapsed to cells."""

import numpy as np
import polars as pl

from ratefit.actuarial.experience.columns import number_column, numbers
from ratefit.data.columns import as_names
from ratefit.data.frames import Data
from ratefit.data.partitioned import check_unchanged
from ratefit.data.sources import as_source
from ratefit.data.table import Table
from ratefit.errors import RatefitError
from ratefit.explore.totals import Totals, totals_by, totals_over
from ratefit.explore.variables import Names, aggregate, check_headings, group_key
from ratefit.formula.streamed import chosen_parts


def group(data: Data, by: Names, sums: Names) -> pl.DataFrame:
    """A row for each combination of `by`, sorted, with the totals of `sums` and the count of rows, `n`.

    A gap in `by` makes a cell of its own, so no row is lost. To group cells again, list `n` among the sums.
    """
    source, by, sums = as_source(data), as_names("by", by), as_names("sums", sums)
    if not by and not sums:
        raise RatefitError("Name the columns to group by, or those to sum.")
    headings = [*sums, *([] if "n" in sums else ["n"])]
    check_headings([*by, *headings])

    def own(table: Table) -> Totals:
        keys, found = totals_by([group_key(table, name) for name in by], [number_column(table, name) for name in sums])
        for name, total in zip(sums, found[1:]):
            if not np.isfinite(total).all():
                numbers(table, name)  # which names the rows at fault
        return keys, found

    keys, (n, *found) = totals_over(chosen_parts(source, [*by, *sums]), own)
    check_unchanged(source)
    return pl.DataFrame([*keys, *map(pl.Series, headings, [*found, n])])


def totals(keys: list[pl.Series], values: list[pl.Series], more: list[pl.Expr] | None = None) -> pl.DataFrame:
    """The sums of `values` in each cell of `keys`; one row if there are no keys."""
    # By position, since polars would read a name such as "*" as a pattern.
    numbered = [series.alias(f"value {position}") for position, series in enumerate(values)]
    summaries = [*(pl.col(series.name).sum() for series in numbered), *(more or [])]
    if keys:
        cells, sums = aggregate(keys, numbered, summaries)
    else:
        cells, sums = [], pl.DataFrame(numbered).select(summaries).to_dict()
    return pl.DataFrame([*cells, *(sums.pop(n.name).alias(v.name) for n, v in zip(numbered, values)), *sums.values()])
