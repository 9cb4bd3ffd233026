"""Files that a command writes, and tables on standard output."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from ratefit.cli.console import standard_output
from ratefit.data.columns import is_text
from ratefit.data.inputs import with_their_files
from ratefit.data.writing import check_output, check_writable, replacing
from ratefit.errors import RatefitError, counted, listed, warn

_FORMS = {".csv": "csv", ".tsv": "tsv", ".parquet": "parquet", ".pq": "parquet"}
_FORMULA = r"^\s*[-+=@]"
_SIGNED_NUMBER = r"^\s*[-+][\d\s.,'’%$€£¥]*([eE][-+]?\d+|(?i:inf))?\s*$"
_BATCH_ROWS = 100_000


def table_form(path: Path | None) -> str:
    """The format that a name asks for."""
    if path is not None and path.suffix.lower() not in _FORMS:
        raise RatefitError(f"Cannot tell which format to give {path}. End its name in .csv, .tsv or .parquet.")
    return "csv" if path is None else _FORMS[path.suffix.lower()]


@contextmanager
def reserved(path: Path | None, inputs: Sequence[Path] = ()) -> Iterator[Path | None]:
    """A draft of the output, made before the work so that a refusal comes first. It is kept only if all goes well."""
    if path is None:
        yield None
        return
    inputs = list(with_their_files(inputs))
    check_output(path, inputs)
    check_writable(path)
    with replacing(path, inputs) as draft:
        yield draft


def check_fits(frame: pl.DataFrame, form: str) -> None:
    unfit = [name for name, kind in frame.schema.items() if kind.is_nested() or kind in (pl.Binary, pl.Duration)]
    if unfit and form != "parquet":
        raise RatefitError(f"CSV cannot hold the values of {listed(map(repr, unfit))}. Use -o with a .parquet file.")


def write_table(
    frame: pl.DataFrame, draft: Path | None, form: str, *, separator: str = ",", decimal: str = "."
) -> None:
    """To the draft or, without one, to standard output. Text is always UTF-8."""
    if draft is not None and form == "parquet":
        frame.write_parquet(draft)
    else:
        write_text([frame], draft, form, separator=separator, decimal=decimal)


def write_text(
    frames: Iterable[pl.DataFrame], draft: Path | None, form: str, *, separator: str = ",", decimal: str = "."
) -> None:
    """One after another, under one header."""
    batches = _lines(frames, "\t" if form == "tsv" else separator, decimal)
    if draft is not None:
        with draft.open("wb") as file:
            file.writelines(batches)
    else:
        with standard_output() as stream:
            stream.buffer.writelines(batches)


def _lines(frames: Iterable[pl.DataFrame], separator: str, decimal: str) -> Iterator[bytes]:
    marked = 0
    for place, frame in enumerate(frames):
        for part in [frame] if place else [pl.DataFrame([frame.columns], orient="row"), frame]:
            text, count = _as_text(part)
            marked += count
            for batch in text.iter_slices(_BATCH_ROWS):
                yield batch.write_csv(include_header=False, separator=separator, decimal_comma=decimal == ",").encode()
    if marked:
        warn(f"Put an apostrophe before {counted(marked, 'cell')} that a spreadsheet would run as a formula.")


def _as_text(frame: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """With an apostrophe before each cell that a spreadsheet would run as a formula; and how many those are."""
    marked, columns = 0, frame.get_columns()
    for position, column in enumerate(columns):
        if is_text(column.dtype):
            text = column.cast(pl.String)
            if len(rows := _formulas(text)):
                columns[position] = text.scatter(rows, "'" + text.gather(rows))
                marked += len(rows)
    return pl.DataFrame(columns), marked


def _formulas(text: pl.Series) -> pl.Series:
    rows = text.str.contains(_FORMULA).arg_true()
    return rows.filter(~text.gather(rows).str.contains(_SIGNED_NUMBER))
