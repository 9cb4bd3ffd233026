"""`ratefit predict`."""

import tempfile
from pathlib import Path

import polars as pl
from click import argument, command, option

from ratefit.cli.console import show_note
from ratefit.cli.output import check_fits, reserved, table_form, write_table, write_text
from ratefit.cli.reading import ReadingCommand, begin_job, data_argument, data_paths, holds_parquet, scheduler_option
from ratefit.data.inputs import check_apart, input_paths, with_their_files
from ratefit.data.opening import connected, is_one_file, open_source
from ratefit.data.parquet_output import ParquetOutput, check_place, names_folder, parquet_output
from ratefit.data.partitioned import PartitionedTable
from ratefit.data.reading import ReadOptions, open_original
from ratefit.data.reading.original import Original
from ratefit.data.sources import is_large_text
from ratefit.data.writing import check_writable
from ratefit.errors import RatefitError, counted
from ratefit.loading import load
from ratefit.scoring import Scorer, check_request, write_parts, write_scores


@command(cls=ReadingCommand)
@argument("model_file", type=Path, metavar="MODEL", help="A saved model or rating plan.")
@data_argument
@option(
    "--output",
    "-o",
    type=Path,
    metavar="FILE",
    help="A .csv, .tsv or .parquet file, or a folder for Parquet files. Without it, CSV on standard output.",
)
@option("--interval", metavar="confidence|prediction", help="Add limits for the mean, or for a new response.")
@option("--level", type=float, metavar="SHARE", help="The interval's level. Without it, 0.95.")
@option(
    "--type",
    "scale",
    default="response",
    show_default=True,
    metavar="response|link|original",
    help="The mean; the linear predictor; or the mean of y in a model of log(y).",
)
@scheduler_option
def predict(
    *,
    model_file: Path,
    data: tuple[Path, ...],
    output: Path | None,
    interval: str | None,
    level: float | None,
    scale: str,
    scheduler: str | None,
    reading: ReadOptions,
) -> None:
    """Add a saved model's prediction, or a rating plan's premium, to each row of a file.

    \b
      ratefit predict model.json renewals.csv -o priced.csv --interval confidence
      ratefit predict study-results/plan.json renewals.csv -o priced.csv
    """
    check_request(scale, interval, level)
    paths, output = data_paths(data), output and output.expanduser()
    form = "parquet" if output is not None and names_folder(output) else table_form(output)
    if scheduler is not None and (output is None or not names_folder(output)):
        raise RatefitError("On a cluster each worker writes its own rows. Name a folder for them, as in -o priced.")
    inputs = list(with_their_files([model_file, *paths]))
    if output is not None:
        check_writable(output)
        (check_place if form == "parquet" else check_apart)(output, inputs)
    scorer = Scorer.of(load(model_file), scale, interval, level, str(model_file))
    with connected(scheduler) as client:
        source = _opened(paths, reading, client, form)
        if not isinstance(source, PartitionedTable):
            begin_job(source.table)
            rows = _from_memory(scorer, source, output, form)
        elif output is not None and form == "parquet":
            check_place(output, input_paths(source))
            rows = write_scores(scorer, source, output)
        else:
            rows = _as_text(scorer, source, output, form)
    if output is not None:
        show_note(f"Wrote {counted(rows)} to {output}.")


def _opened(paths: list[Path], options: ReadOptions, client: object, form: str) -> Original | PartitionedTable:
    if client is None and is_one_file(paths) and not holds_parquet(file := paths[0]):
        is_large = is_large_text(file)
        if is_large and form != "parquet":
            show_note(f"{file} is read whole, to keep each cell as written. For a .parquet output it need not be.")
        if not is_large or form != "parquet":
            return open_original(file, options)
    source = open_source(paths, options, client)
    return source if isinstance(source, PartitionedTable) else Original(source)


def _from_memory(scorer: Scorer, original: Original, path: Path | None, form: str) -> int:
    if path is not None and form == "parquet":
        with parquet_output(path) as output:
            output.publish([output.write(scorer.added_to(original.values(), original.table))])
        return original.table.height
    with reserved(path) as draft:
        frame = original.cells()
        check_fits(frame, form)
        has_semicolons = original.separator == ";" and frame.width > 1
        separator = ";" if has_semicolons or original.decimal == "," else ","
        write_table(scorer.added_to(frame, original.table), draft, form, separator=separator, decimal=original.decimal)
    return original.table.height


def _as_text(scorer: Scorer, source: PartitionedTable, path: Path | None, form: str) -> int:
    """All is scored first, so that an error in a late row leaves nothing on standard output."""
    check_fits(pl.DataFrame(schema=source.schema), form)
    with (
        reserved(path) as draft,
        tempfile.TemporaryDirectory(prefix=".ratefit-", dir=draft and draft.parent) as drafts,
    ):
        output = ParquetOutput(path or Path(drafts), Path(drafts))
        names, rows = write_parts(scorer, source, output)
        write_text(map(output.read, names), draft, form)
    return rows
