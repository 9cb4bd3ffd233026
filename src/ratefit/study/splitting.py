"""A study's training rows and test rows, in memory or in partitions."""

import numpy as np
import polars as pl

from ratefit.data.columns import complete_column
from ratefit.data.partitioned import PartitionedTable
from ratefit.data.sources import Source
from ratefit.data.splitting import split
from ratefit.data.table import Table
from ratefit.errors import RatefitError
from ratefit.formula.columns import subset
from ratefit.formula.streamed import keeping
from ratefit.study.sections import Split
from ratefit.study.wording import within

MOST_TIMES = 1_000_000


def divided(table: Source, how: Split, seed: int) -> tuple[Source, Source]:
    """The training rows and the test rows."""
    with within("split"):
        if isinstance(table, PartitionedTable):
            return _by_time(table, how, seed)
        keys = table.frame([*how.stratify, *how.group, *filter(None, [how.time])])
        place = "_" * (1 + max(map(len, keys.columns), default=0))
        numbered = pl.DataFrame([*keys, pl.int_range(table.height, eager=True).alias(place)])
        chosen = np.zeros(table.height, bool)
        chosen[split(numbered, seed=seed, **how.given())[0][place].to_numpy()] = True
    return subset(table, chosen), subset(table, ~chosen)


def _by_time(table: PartitionedTable, how: Split, seed: int) -> tuple[PartitionedTable, PartitionedTable]:
    """The training and test rows that `split` gives in memory."""
    name = str(how.time)

    def merged(*counts: pl.DataFrame) -> pl.DataFrame:
        cells = pl.concat(counts).group_by("time").sum().sort("time")
        if how.test_from is not None:  # only the ends are needed, to check it
            return pl.concat([cells.head(1), cells.tail(1)])
        if cells.height > MOST_TIMES:
            raise RatefitError(f"{name!r} has over {MOST_TIMES:,} different times. Give test_from in place of train.")
        return cells

    def own(part: Table) -> pl.DataFrame:
        times = complete_column(part, name).to_frame("time")
        return merged(times.with_columns(rows=pl.lit(1, pl.Int64)))

    counts, first = table.partitions([name]).total(own, merged), how.test_from
    split(counts["time"].to_frame(name), seed=seed, **how.given())  # which checks the options
    if first is None:
        so_far = counts["rows"].cum_sum().to_numpy()
        first = counts["time"][1 + int(np.argmin(np.abs(so_far[:-1] - (how.train or 0.75) * so_far[-1])))]

    def earlier(part: Table) -> pl.Series:
        return part[name].to_frame("time").select(pl.col("time") < first).to_series()

    return keeping(table, [name], earlier), keeping(table, [name], lambda part: ~earlier(part))
