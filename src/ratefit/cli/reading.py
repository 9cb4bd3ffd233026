"""The reader's options, declared once for every command that reads a file."""

import math
import os
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option
from typer.core import TyperCommand

from ratefit.data.reading import ReadOptions
from ratefit.data.scanning.parquet import is_parquet
from ratefit.data.sources import Source
from ratefit.data.table import Table
from ratefit.errors import RatefitError
from ratefit.short_jobs import only_job

_DATA = "A CSV, TSV, Excel or Parquet file, gzipped or not; or a folder or glob of Parquet files."

DataFile = Annotated[Path, typer.Argument(metavar="DATA", help=_DATA)]
ManyFiles = Annotated[list[Path], typer.Argument(metavar="DATA", help=_DATA)]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="A Dask scheduler, such as tcp://host:8786, whose workers do the work.")
]


def data_paths(given: list[Path]) -> list[Path]:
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


def one_job_on(source: Source) -> AbstractContextManager[None]:
    return only_job(source.height * len(source.names) if isinstance(source, Table) else math.inf)


class ReadingCommand(TyperCommand):
    """A command that also takes the options of `_read_options`, and finds their result in `context.obj`."""

    def get_params(self, ctx: Any) -> list[Any]:
        return [*super().get_params(ctx), *_reader().params]

    def invoke(self, ctx: Any) -> Any:
        ctx.obj = _reader().callback(**{option.name: ctx.params.pop(option.name) for option in _reader().params})
        return super().invoke(ctx)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        own = super().get_params(ctx)
        sections = {
            "Arguments": [each for each in own if each.param_type_name == "argument"],
            "Options": [each for each in own if each.param_type_name == "option"],
            "Reading DATA, where the reader's own decision will not do": _reader().params,
        }
        for title, parameters in sections.items():
            with formatter.section(title):
                formatter.write_dl([each.get_help_record(ctx) for each in parameters])


@cache
def _reader() -> Any:
    holder = typer.Typer(add_completion=False, rich_markup_mode=None)
    holder.command()(_read_options)
    return typer.main.get_command(holder)


def _read_options(
    *,
    sheet: Annotated[str | None, Option(metavar="NAME", help="A workbook's sheet, by name or position.")] = None,
    encoding: Annotated[str | None, Option(metavar="NAME", help="Of a text file, such as cp1251.")] = None,
    separator: Annotated[str | None, Option(metavar="MARK", help="One character, or tab.")] = None,
    decimal: Annotated[str | None, Option(metavar="MARK", help="The decimal mark: '.' or ','.")] = None,
    header_row: Annotated[int | None, Option(metavar="ROW", help="The row of column names; 0 for none.")] = None,
    skip_rows: Annotated[list[int] | None, Option(metavar="ROW", min=1, help="A row to leave out. Repeatable.")] = None,
    totals: Annotated[bool | None, Option(help="Whether the last row holds totals, and so is left out.")] = None,
    names: Annotated[list[str] | None, Option(metavar="POSITION=NAME", help="A column's name. Repeatable.")] = None,
    types: Annotated[
        list[str] | None, Option(metavar="NAME=TYPE", help="text, number, integer, date or boolean. Repeatable.")
    ] = None,
    gaps: Annotated[list[str] | None, Option(metavar="WORD", help="A word that means a gap. Repeatable.")] = None,
    zeros: Annotated[list[str] | None, Option(metavar="WORD", help="A word that means 0. Repeatable.")] = None,
    date_order: Annotated[str | None, Option(metavar="ORDER", help="dmy, mdy or ymd.")] = None,
    date_format: Annotated[str | None, Option(metavar="FORMAT", help="As strftime's, such as %Y%m%d.")] = None,
    earliest_year: Annotated[
        int | None, Option(metavar="YEAR", help="The earliest that a two-digit year can be.")
    ] = None,
    case: Annotated[str | None, Option(metavar="merge|keep", help="For levels that differ only in case.")] = None,
) -> ReadOptions:
    return ReadOptions(
        sheet=sheet,
        encoding=encoding,
        separator=separator,
        decimal=decimal,
        header_row=header_row,
        skip_rows=skip_rows or (),
        totals=totals,
        names=dict(map(_position_and_name, names or ())),
        types=dict(map(_name_and_type, types or ())),
        gaps=gaps or (),
        zeros=zeros or (),
        date_order=date_order,
        date_format=date_format,
        earliest_year=earliest_year,
        case=case,
    )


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
