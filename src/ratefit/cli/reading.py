"""What every command that reads a file takes: DATA, and the reader's options."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
from click import Option

from ratefit.data.reading import ReadOptions
from ratefit.data.scanning.parquet import is_parquet
from ratefit.data.sources import Source
from ratefit.data.table import Table
from ratefit.errors import RatefitError
from ratefit.short_jobs import only_job


class WholeNumber(click.IntRange):
    name = "integer"  # or click says that "10,000" is not a valid integer range


DATA_HELP = "A CSV, TSV, Excel or Parquet file, gzipped or not; or a folder or glob of Parquet files."

data_argument = click.argument("data", type=Path, nargs=-1, required=True, help=DATA_HELP)
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="A Dask scheduler, such as tcp://host:8786, whose workers do the work."
)

# One for each field of `ReadOptions`, which checks the values.
_READER = [
    Option(["--sheet"], metavar="NAME", help="A workbook's sheet, by name or position."),
    Option(["--encoding"], metavar="NAME", help="Of a text file, such as cp1251."),
    Option(["--separator"], metavar="MARK", help="One character, or tab."),
    Option(["--decimal"], metavar="MARK", help="The decimal mark: '.' or ','."),
    Option(["--header-row"], type=int, metavar="ROW", help="The row of column names; 0 for none."),
    Option(["--skip-rows"], type=WholeNumber(1), multiple=True, metavar="ROW", help="A row to leave out. Repeatable."),
    Option(["--totals/--no-totals"], default=None, help="Whether the last row holds totals, and so is left out."),
    Option(["--names"], multiple=True, metavar="POSITION=NAME", help="A column's name. Repeatable."),
    Option(["--types"], multiple=True, metavar="NAME=TYPE", help="text, number, integer, date or boolean. Repeatable."),
    Option(["--gaps"], multiple=True, metavar="WORD", help="A word that means a gap. Repeatable."),
    Option(["--zeros"], multiple=True, metavar="WORD", help="A word that means 0. Repeatable."),
    Option(["--date-order"], metavar="ORDER", help="dmy, mdy or ymd."),
    Option(["--date-format"], metavar="FORMAT", help="As strftime's, such as %Y%m%d."),
    Option(["--earliest-year"], type=int, metavar="YEAR", help="The earliest that a two-digit year can be."),
    Option(["--case"], metavar="merge|keep", help="For levels that differ only in case."),
]


def data_paths(given: Sequence[Path]) -> list[Path]:
    """Several are what a shell makes of a glob."""
    paths = [Path(os.path.expanduser(path)) for path in given]
    for path in paths if len(paths) > 1 else ():
        if not holds_parquet(path):
            raise RatefitError(
                f"DATA is {len(paths):,} names, and {str(path)!r} is not a Parquet file or a folder. Only those can be "
                "read together. Put a formula, or a name with spaces, in quotation marks."
            )
    return paths


def holds_parquet(path: Path) -> bool:
    return os.path.isdir(path) or (os.path.isfile(path) and is_parquet(path))


def begin_job(source: Source, *, by_column: bool = False) -> None:
    """Say that the rest of the command works on this alone; if `by_column`, with a few passes over each column."""
    if isinstance(source, Table):
        click.get_current_context().with_resource(only_job(source.height * (1 if by_column else len(source.names))))


class ReadingCommand(click.Command):
    """A command that also takes the reader's options, and is given them together as `reading`."""

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*super().get_params(ctx), *_READER]

    def invoke(self, ctx: click.Context) -> Any:
        given = {str(option.name): ctx.params.pop(str(option.name)) for option in _READER}
        given["names"] = dict(map(_position_and_name, given["names"]))
        given["types"] = dict(map(_name_and_type, given["types"]))
        ctx.params["reading"] = ReadOptions(**given)
        return super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        own = [each for each in super().get_params(ctx) if isinstance(each, Option)]
        sections = {"Options": own, "Reading DATA, where the reader's own decision will not do": _READER}
        for title, options in sections.items():
            with formatter.section(title):
                formatter.write_dl([record for each in options if (record := each.get_help_record(ctx))])


def _position_and_name(text: str) -> tuple[int, str]:
    position, _, name = text.partition("=")
    if not (position.isdecimal() and int(position) and name):
        raise RatefitError(f"--names {text!r} must be a position, counted from 1, and a name, as in --names 3=age.")
    return int(position), name


def _name_and_type(text: str) -> tuple[str, str]:
    name, _, kind = text.rpartition("=")
    if not name:
        raise RatefitError(f"--types {text!r} must be a column and a type, as in --types zip=text.")
    return name, kind
