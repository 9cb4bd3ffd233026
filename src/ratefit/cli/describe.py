"""`ratefit describe`."""

import math
from itertools import takewhile
from pathlib import Path
from typing import Any

import polars as pl
from click import argument, command, option

from ratefit.cli.console import json_option, kept_cautions, show, show_json
from ratefit.cli.reading import DATA_HELP, ReadingCommand, begin_job, data_paths, holds_parquet, scheduler_option
from ratefit.data.opening import connected, open_source
from ratefit.data.partitioned import PartitionedTable, check_unchanged
from ratefit.data.reading import ReadOptions
from ratefit.data.sources import Source
from ratefit.data.table import Table
from ratefit.display import Summary
from ratefit.errors import counted, listed, warn
from ratefit.explore import summaries
from ratefit.explore.samples import is_number
from ratefit.explore.variables import aggregate, check_headings, group_key, repeats_of, variable
from ratefit.formula.columns import named_node, rows_where
from ratefit.formula.scope import Scope
from ratefit.formula.streamed import meeting, parts_of, with_column

_COMMONEST = 5
_LONGEST_LABEL = 24
# In partitions, of one column's levels in all the groups.
MOST_CELLS = 1_000_000

Record = dict[str, Any]
# By variable: the keys of a group, a value and its rows. None where there are too many.
Cells = dict[str, pl.DataFrame | None]


@command(cls=ReadingCommand)
@argument("data", type=Path, help=DATA_HELP)
@argument("columns", nargs=-1, metavar="[COLUMN]...", help='Columns, or expressions such as "log(amount)".')
@option("--by", multiple=True, metavar="COLUMN", help="Describe each group. Repeatable.")
@option("--repeats", metavar="COLUMN", help="How many rows each row stands for.")
@option("--where", metavar="CONDITION", help='The rows to use, as in "claims > 0".')
@scheduler_option
@json_option
def describe(
    *,
    data: Path,
    columns: tuple[str, ...],
    by: tuple[str, ...],
    repeats: str | None,
    where: str | None,
    scheduler: str | None,
    as_json: bool,
    reading: ReadOptions,
) -> None:
    """Summarise the numbers, text and dates of a file.

    \b
      ratefit describe motor.csv
      ratefit describe motor.csv amount "log(amount)" --by region --where "claims > 0"
    """
    groups = list(dict.fromkeys(by))
    more = list(takewhile(_is_data, map(Path, columns))) if holds_parquet(data) else []  # from a shell's glob
    paths = data_paths([data, *more])
    with kept_cautions() as cautions, connected(scheduler) as client:
        source = open_source(paths, reading, client)
        begin_job(source)
        names = list(columns[len(more) :]) or [name for name in source.names if name not in (*groups, repeats)]
        table, variables = _prepared(source, where, names, [*groups, *filter(None, [repeats])])
        numeric = [name for name, values in variables.items() if is_number(values)]
        numbers = summaries.describe(table, numeric, by=groups, repeats=repeats).to_dicts() if numeric else []
        kinds = {name: _kind(values) for name, values in variables.items()}
        text, dates = ([n for n in kinds if kinds[n] in wanted] for wanted in (["text"], ["date", "time"]))
        rows, cells = _counted(table, [*text, *dates], groups, repeats, names[:1])
        sections = {"numbers": numbers, "text": _records(text, cells, groups), "dates": _records(dates, cells, groups)}
    if as_json:
        show_json({"rows": rows, "types": kinds, **sections, "cautions": cautions})
        return
    name = counted(len(paths), "file") if more else data.name
    heading = f"{name}: {counted(rows)}, {counted(len(source.names), 'column')}"
    others = [f"{name} holds {variables[name].dtype} values." for name, kind in kinds.items() if kind == "other"]
    show(Summary.of([heading, *(_table(records) for records in sections.values() if records), *others]))


def _is_data(path: Path) -> bool:
    """A folder may share its name with a column, so it counts only as a path with several parts."""
    return holds_parquet(path) and (path.is_file() or len(path.parts) > 1)


def _prepared(
    source: Source, where: str | None, names: list[str], others: list[str]
) -> tuple[Source, dict[str, pl.Series]]:
    """The chosen rows, with each expression as a column; and the variables, which in partitions have no rows."""
    if isinstance(source, Table):
        table = rows_where(source, where)
        table.columns(name for name in names if name in table.names)
        return table, {name: variable(table, name) for name in names}
    Scope(source.empty).names(named_node(source.empty, text) for text in [*names, *others])
    source = source if where is None else meeting(source, where)[0]
    for text in [*names, *others]:
        source = source if text in source.names else with_column(source, text, text)
    return source, source.empty.columns(names)


def _kind(values: pl.Series) -> str:
    if is_number(values):
        return "boolean" if values.dtype == pl.Boolean else "integer" if values.dtype.is_integer() else "number"
    if values.dtype.is_temporal():
        return "date" if isinstance(values.dtype, pl.Date | pl.Datetime) else "time"
    return "text" if isinstance(values.dtype, pl.String | pl.Categorical | pl.Enum) else "other"


def _counted(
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
        repeated, count = ({}, pl.len()) if each is None else ({"each": each}, pl.sum("each"))

        def cells(name: str) -> pl.DataFrame | None:
            rows = pl.DataFrame(keys | repeated | {"value": variable(table, name)})
            own = rows.group_by(*keys, "value").agg(rows=count.cast(pl.Int64))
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


def _merged(cells: pl.DataFrame) -> pl.DataFrame:
    value, rows, keys = pl.col("value"), pl.col("rows"), cells.columns[:-2]
    if cells["value"].dtype.is_temporal():  # only the first and last are shown, so the rest can count as the first
        first, last = value.filter(rows > 0).min().over(keys), value.filter(rows > 0).max().over(keys)
        cells = cells.with_columns(value=pl.when(value.is_null() | (value == last)).then(value).otherwise(first))
    return cells.group_by(*keys, value).agg(rows.sum())


def _records(names: list[str], cells: Cells, groups: list[str]) -> list[Record]:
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


def _table(records: list[Record]) -> list[list[str]]:
    """Words are set to the left of their column, and numbers to the right."""
    columns = []
    for name in records[0]:
        cells = [name, *(_cell(record[name]) for record in records)]
        is_words = any(isinstance(record[name], str | list) for record in records)
        width = max(map(len, cells))
        columns.append([cell.ljust(width) for cell in cells] if is_words else cells)
    return [list(row) for row in zip(*columns)]


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(f"{_shortened(each['level'])} ({each['n']:,})" for each in value)
    if isinstance(value, float):
        return f"{value:.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.5g}"
    return "NA" if value is None else " ".join(str(value).splitlines())


def _shortened(label: str) -> str:
    return _cell(label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 3] + "...")
