"""`ratefit predict`."""

from collections.abc import Callable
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
from ratefit.loading import load
from ratefit.model.model import Model
from ratefit.model.tables import with_new_columns


def predict(
    context: typer.Context,
    model_file: Annotated[Path, Argument(metavar="MODEL", help="A saved model or rating plan.")],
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
    """Add a saved model's prediction, or a rating plan's premium, to each row of a file.

    \b
      ratefit predict model.json renewals.csv -o priced.csv --interval confidence
      ratefit predict study-results/plan.json renewals.csv -o priced.csv
    """
    _check_request(interval, level, scale)
    form = table_form(output)
    with reserved(output, [model_file, data]) as draft:
        score = _scorer(model_file, interval, level or 0.95, scale)
        original = open_original(data, context.obj)
        frame = original.values() if form == "parquet" else original.cells()
        check_fits(frame, form)
        columns = score(original.table).fill_nan(None).to_dict()
        result = with_new_columns(frame, columns)
        if taken := [repr(name) for name in columns if name in frame.columns]:
            warn(
                f"The data already has {listed(taken)}, so the new columns are {listed(result.columns[frame.width :])}."
            )
        if "prediction" in columns and (gaps := columns["prediction"].null_count()):
            warn(f"No prediction for {counted(gaps)} with a gap in a column that the model uses.")
        if "premium" in columns and (gaps := columns["premium"].null_count()):
            warn(f"No premium for {counted(gaps)} with a gap, or a level that the plan has no estimate for.")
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


def _scorer(file: Path, interval: Any, level: float, scale: Any) -> Callable[[Table], pl.DataFrame]:
    model = load(file)
    if not isinstance(model, Model):
        if interval is not None or scale != "response":
            raise RatefitError(f"{file} is a rating plan, which gives only premiums. Leave out --interval and --type.")
        return lambda table: pl.DataFrame({"premium": model.predict(table)})
    if interval is None:
        return lambda table: pl.DataFrame({"prediction": model.predict(table, type=scale)})
    return lambda table: model.predict_interval(table, interval, level=level).rename({"fit": "prediction"})
