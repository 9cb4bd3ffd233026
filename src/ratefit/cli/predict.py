"""`ratefit predict`."""

from pathlib import Path
from typing import Annotated, Any

import polars as pl
import typer
from typer import Argument, Option

from ratefit.cli.console import show_note
from ratefit.cli.output import TableFile, check_fits, reserved, table_form, write_table
from ratefit.cli.reading import DataFile
from ratefit.data.reading import open_original
from ratefit.data.table import Table
from ratefit.errors import RatefitError, check_choice, check_share, counted, listed, warn
from ratefit.model.model import Model
from ratefit.model.saving import load
from ratefit.model.tables import with_new_columns


def predict(
    context: typer.Context,
    model_file: Annotated[Path, Argument(metavar="MODEL", help="A file from ratefit fit --save.")],
    data: DataFile,
    output: TableFile = None,
    interval: Annotated[
        str | None, Option(metavar="confidence|prediction", help="Add limits for the mean, or for a new response.")
    ] = None,
    level: Annotated[float | None, Option(metavar="SHARE", help="The interval's level. Without it, 0.95.")] = None,
    scale: Annotated[
        str,
        Option(
            "--type",
            metavar="response|link|original",
            help="The mean; the linear predictor; or the mean of y in a model of log(y).",
        ),
    ] = "response",
) -> None:
    """Add a saved model's prediction to each row of a file.

    \b
      ratefit predict model.json renewals.csv -o priced.csv --interval confidence
    """
    _check_request(interval, level, scale)
    form = table_form(output)
    with reserved(output, [model_file, data]) as draft:
        model = load(model_file)
        original = open_original(data, context.obj)
        frame = original.values() if form == "parquet" else original.cells()
        check_fits(frame, form)
        columns = _predictions(model, original.table, interval, level or 0.95, scale)
        result = with_new_columns(frame, columns)
        if taken := [repr(name) for name in columns if name in frame.columns]:
            warn(
                f"The data already has {listed(taken)}, so the new columns are {listed(result.columns[frame.width :])}."
            )
        if gaps := columns["prediction"].null_count():
            warn(f"No prediction for {counted(gaps)} with a gap in a column that the model uses.")
        has_semicolons = original.separator == ";" and frame.width > 1
        separator = ";" if has_semicolons or original.decimal == "," else ","
        write_table(result, draft, form, separator=separator, decimal=original.decimal)
    if output is not None:
        show_note(f"Wrote {counted(result.height)} to {output}.")


def _check_request(interval: str | None, level: float | None, scale: str) -> None:
    check_choice("type", scale, ("response", "link", "original"))
    if interval is not None:
        check_choice("interval", interval, ("confidence", "prediction"))
        if scale != "response":
            raise RatefitError(f"Intervals are on the response's scale. Leave out --interval or --type {scale}.")
    if level is not None:
        check_share("level", level)
        if interval is None:
            raise RatefitError("--level is an interval's. Add --interval confidence or --interval prediction.")


def _predictions(model: Model, table: Table, interval: Any, level: float, scale: Any) -> dict[str, pl.Series]:
    if interval is None:
        frame = pl.DataFrame({"prediction": model.predict(table, type=scale)})
    else:
        frame = model.predict_interval(table, interval, level=level).rename({"fit": "prediction"})
    return frame.fill_nan(None).to_dict()
