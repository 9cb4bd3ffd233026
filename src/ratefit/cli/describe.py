"""`ratefit describe`."""

from itertools import takewhile
from pathlib import Path
from typing import Any

import polars as pl
from click import argument, command, option

from ratefit.cli.console import json_option, kept_cautions, show, show_json
from ratefit.cli.frequencies import Record, count_values, value_records
from ratefit.cli.reading import DATA_HELP, ReadingCommand, begin_job, data_paths, holds_parquet, scheduler_option
from ratefit.data.columns import is_text
from ratefit.data.opening import connected, open_source
from ratefit.data.reading import ReadOptions
from ratefit.data.sources import Source
from ratefit.data.table import Table
from ratefit.display import Summary
from ratefit.errors import counted
from ratefit.explore import summaries
from ratefit.explore.samples import is_number
from ratefit.explore.variables import variable
from ratefit.formula.columns import named_node, rows_where
from ratefit.formula.scope import Scope
from ratefit.formula.streamed import meeting, with_column

_LONGEST_LABEL = 24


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
        begin_job(source, by_column=True)
        names = list(columns[len(more) :]) or [name for name in source.names if name not in (*groups, repeats)]
        table, variables = _prepared(source, where, names, [*groups, *filter(None, [repeats])])
        numeric = [name for name, values in variables.items() if is_number(values)]
        numbers = summaries.describe(table, numeric, by=groups, repeats=repeats).to_dicts() if numeric else []
        kinds = {name: _kind(values) for name, values in variables.items()}
        text, dates = ([n for n in kinds if kinds[n] in wanted] for wanted in (["text"], ["date", "time"]))
        rows, cells = count_values(table, [*text, *dates], groups, repeats, names[:1])
        sections = {"numbers": numbers} | {
            key: value_records(own, cells, groups) for key, own in {"text": text, "dates": dates}.items()
        }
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
    return "text" if is_text(values.dtype) else "other"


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
