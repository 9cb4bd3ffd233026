"""The text and dates of `ratefit describe`: how often each value occurs, and what is shown of that."""

import math
from typing import Any

import polars as pl

from ratefit.arrays import Floats
from ratefit.data.partitioned import PartitionedTable, check_unchanged
from ratefit.data.sources import Source
from ratefit.data.table import Table
from ratefit.errors import listed, warn
from ratefit.explore.totals import have_few_levels, totals_by
from ratefit.explore.variables import aggregate, check_headings, group_key, repeats_of, variable
from ratefit.formula.streamed import parts_of

_COMMONEST = 5
_ROWS_WORTH_NUMBA = 2_000_000
# In partitions, of one column's levels in all the groups.
MOST_CELLS = 1_000_000

Record = dict[str, Any]
# By variable: the keys of a group, a value and its rows. None where there are too many.
Cells = dict[str, pl.DataFrame | None]


def count_values(
    source: Source, names: list[str], groups: list[str], repeats: str | None, readable: list[str]
) -> tuple[int, Cells]:
    """The number of rows, and how often each variable has each value in each group."""
    most = MOST_CELLS if isinstance(source, PartitionedTable) else math.inf

    def merged(*frames: pl.DataFrame | None) -> pl.DataFrame | None:
        if any(frame is None for frame in frames):
            return None
        cells = _merged(pl.concat(frame for frame in frames if frame is not None))
        return cells if cells.height <= most else None

    def own(table: Table) -> tuple[int, Cells]:
        each = repeats_of(table, repeats)
        keys = {f"key {position}": group_key(table, name) for position, name in enumerate(groups, 1)}

        def cells(name: str) -> pl.DataFrame | None:
            own = _counted(pl.DataFrame(keys | {"value": variable(table, name)}), each)
            # The constant key makes one group of a table that has no other.
            return merged(own.insert_column(0, pl.zeros(own.height, pl.Int8, eager=True).alias("key 0")))

        return table.height, {name: cells(name) for name in names}

    used = [*names, *groups, *filter(None, [repeats])]
    rows, cells = parts_of(source, used or readable).total(
        own, lambda a, b: (a[0] + b[0], {n: merged(a[1][n], b[1][n]) for n in names})
    )
    check_unchanged(source)
    if many := [name for name in names if cells[name] is None]:
        warn(f"Left out {listed(map(repr, many))}, with over {MOST_CELLS:,} values to count in partitions.")
    return rows, cells


def _counted(keys: pl.DataFrame, repeats: Floats | None) -> pl.DataFrame:
    """The `rows` of each combination. Many are not put in order, which would take longer than counting them."""
    columns = keys.get_columns()
    if keys.height > _ROWS_WORTH_NUMBA and have_few_levels(columns):
        levels, sums = totals_by(columns, [] if repeats is None else [repeats])
        return pl.DataFrame([*levels, pl.Series("rows", sums[-1]).cast(pl.Int64)])
    if repeats is None:
        return keys.group_by(keys.columns).agg(rows=pl.len().cast(pl.Int64))
    return keys.with_columns(rows=repeats).group_by(keys.columns).agg(pl.sum("rows").cast(pl.Int64))


def _merged(cells: pl.DataFrame) -> pl.DataFrame:
    value, rows, keys = pl.col("value"), pl.col("rows"), cells.columns[:-2]
    if cells["value"].dtype.is_temporal():  # only the first and last are shown, so the rest can count as the first
        first, last = value.filter(rows > 0).min().over(keys), value.filter(rows > 0).max().over(keys)
        cells = cells.with_columns(value=pl.when(value.is_null() | (value == last)).then(value).otherwise(first))
    return cells.group_by(*keys, value).agg(rows.sum())


def value_records(names: list[str], cells: Cells, groups: list[str]) -> list[Record]:
    """A record for each variable in each group, in the order of the table of numbers."""
    tables = [_summarised(name, own, groups).to_dicts() for name in names if (own := cells[name]) is not None]
    return [record for group in zip(*tables) for record in group]


def _summarised(name: str, cells: pl.DataFrame, by: list[str]) -> pl.DataFrame:
    value, rows = pl.col("value"), pl.col("rows")
    present = value.is_not_null() & (rows > 0)
    statistics = {"n": rows.filter(present).sum(), "missing": rows.filter(value.is_null()).sum()}
    if cells["value"].dtype.is_temporal():
        statistics |= {"first": value.filter(present).min(), "last": value.filter(present).max()}
    else:
        level = value.cast(pl.String)
        levels = pl.struct(level=level, n=rows).filter(present)
        ranked = levels.top_k_by([rows.filter(present), level.filter(present)], _COMMONEST, reverse=[False, True])
        commonest = ranked.sort_by(-ranked.struct.field("n"), ranked.struct.field("level"))
        statistics |= {"levels": present.sum(), "commonest": commonest}
    check_headings([*by, "variable", *statistics])
    (_, *groups), found = aggregate(
        [key.alias(heading) for key, heading in zip(cells[:, :-2], ["", *by])],
        [cells["value"], cells["rows"]],
        [statistic.alias(name) for name, statistic in statistics.items()],
    )
    return pl.DataFrame([*groups, pl.Series("variable", [name] * len(found["n"]), pl.String), *found.values()])
