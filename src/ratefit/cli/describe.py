"""`ratefit describe`."""

from typing import Annotated, Any

import polars as pl
import typer
from typer import Argument, Option

from ratefit.cli.console import AsJson, kept_cautions, show, show_json
from ratefit.cli.reading import DataFile
from ratefit.data.reading import open_table
from ratefit.errors import counted
from ratefit.explore import summaries
from ratefit.explore.samples import is_number
from ratefit.explore.variables import aggregate, check_headings, group_key, repeats_of, variable
from ratefit.formula.columns import rows_where
from ratefit.model.summary import Summary

_COMMONEST = 5
_LONGEST_LABEL = 24

Record = dict[str, Any]


def describe(
    context: typer.Context,
    data: DataFile,
    columns: Annotated[
        list[str] | None, Argument(metavar="[COLUMN]...", help='Columns, or expressions such as "log(amount)".')
    ] = None,
    by: Annotated[list[str] | None, Option(metavar="COLUMN", help="Describe each group. Repeatable.")] = None,
    repeats: Annotated[str | None, Option(metavar="COLUMN", help="How many rows each row stands for.")] = None,
    where: Annotated[str | None, Option(metavar="CONDITION", help='The rows to use, as in "claims > 0".')] = None,
    as_json: AsJson = False,
) -> None:
    """Summarise the numbers, text and dates of a file.

    \b
      ratefit describe motor.csv
      ratefit describe motor.csv amount "log(amount)" --by region --where "claims > 0"
    """
    groups = list(dict.fromkeys(by or []))
    with kept_cautions() as cautions:
        table = rows_where(open_table(data, context.obj), where)
        names = columns or [name for name in table.columns(table.names) if name not in (*groups, repeats)]
        variables = {name: variable(table, name) for name in names}
        keys = [group_key(table, name) for name in groups]
        each = repeats_of(table, repeats)
        counts = pl.ones(table.height, pl.Int64, eager=True) if each is None else pl.Series(each).cast(pl.Int64)
        numeric = [name for name, values in variables.items() if is_number(values)]
        sections = {
            "numbers": summaries.describe(table, numeric, by=groups, repeats=repeats).to_dicts() if numeric else [],
            "text": _records([v for v in variables.values() if _kind(v) == "text"], keys, counts),
            "dates": _records([v for v in variables.values() if _kind(v) in ("date", "time")], keys, counts),
        }
    kinds = {name: _kind(values) for name, values in variables.items()}
    if as_json:
        show_json({"rows": table.height, "types": kinds, **sections, "cautions": cautions})
        return
    heading = f"{data.name}: {counted(table.height)}, {counted(len(table.names), 'column')}"
    others = [f"{name} holds {variables[name].dtype} values." for name, kind in kinds.items() if kind == "other"]
    show(Summary.of([heading, *(_table(records) for records in sections.values() if records), *others]))


def _kind(values: pl.Series) -> str:
    if is_number(values):
        return "boolean" if values.dtype == pl.Boolean else "integer" if values.dtype.is_integer() else "number"
    if values.dtype.is_temporal():
        return "date" if isinstance(values.dtype, pl.Date | pl.Datetime) else "time"
    return "text" if isinstance(values.dtype, pl.String | pl.Categorical | pl.Enum) else "other"


def _records(variables: list[pl.Series], keys: list[pl.Series], counts: pl.Series) -> list[Record]:
    """A record for each variable in each group, in the order of the table of numbers."""
    tables = [_summarised(values, keys, counts).to_dicts() for values in variables]
    return [record for group in zip(*tables) for record in group]


def _summarised(values: pl.Series, keys: list[pl.Series], counts: pl.Series) -> pl.DataFrame:
    value, rows = pl.col("value"), pl.col("rows")
    labels = [f"key {position}" for position in range(len(keys) + 1)]
    # The constant key makes one group of a table that has no other.
    keyed = [pl.zeros(len(values), pl.Int8, eager=True), *keys]
    cells = pl.DataFrame(dict(zip(labels, keyed), value=values, rows=counts)).group_by(*labels, value).agg(rows.sum())
    present = value.is_not_null() & (rows > 0)
    statistics = {"n": rows.filter(present).sum(), "missing": rows.filter(value.is_null()).sum()}
    if values.dtype.is_temporal():
        statistics |= {"first": value.filter(present).min(), "last": value.filter(present).max()}
    else:
        level = value.cast(pl.String)
        levels = pl.struct(level=level, n=rows).filter(present)
        ranked = levels.top_k_by([rows.filter(present), level.filter(present)], _COMMONEST, reverse=[False, True])
        commonest = ranked.sort_by(-ranked.struct.field("n"), ranked.struct.field("level"))
        statistics |= {"levels": present.sum(), "commonest": commonest}
    check_headings([*(key.name for key in keys), "variable", *statistics])
    (_, *groups), found = aggregate(
        [cells[label].alias(key.name) for label, key in zip(labels, keyed)],
        [cells["value"], cells["rows"]],
        [statistic.alias(name) for name, statistic in statistics.items()],
    )
    return pl.DataFrame([*groups, pl.Series("variable", [values.name] * len(found["n"]), pl.String), *found.values()])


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
