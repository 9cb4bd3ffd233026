"""A model's predictions, or a plan's premiums, written beside the data's own columns."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

from ratefit.data.columns import as_names, is_text
from ratefit.data.frames import Data
from ratefit.data.inputs import input_paths, with_their_files
from ratefit.data.parquet_output import ParquetOutput, check_place, is_scores, names_folder, parquet_output
from ratefit.data.partitioned import check_unchanged
from ratefit.data.sources import Source, as_source
from ratefit.data.table import Table
from ratefit.data.writing import as_path
from ratefit.errors import RatefitError, check_choice, check_share, counted, listed, warn
from ratefit.model.model import Model
from ratefit.model.partitioned_prediction import each_tallied, rehearsed, without_rows
from ratefit.model.tables import with_new_columns
from ratefit.partitions.local import ThisMachine
from ratefit.partitions.parts import Parts, Whole

if TYPE_CHECKING:
    from ratefit.actuarial.pricing import RatingPlan

# The one level that Dask states for categories which it has not seen.
_UNKNOWN_TO_DASK = pl.Enum(["__UNKNOWN_CATEGORIES__"])


def score(
    model: "Model | RatingPlan",
    data: Data,
    path: str | os.PathLike[str],
    *,
    columns: str | Sequence[str] | None = None,
    type: Literal["response", "link", "original"] = "response",
    interval: Literal["confidence", "prediction"] | None = None,
    level: float | None = None,
) -> int:
    """Write the data to Parquet with each row's `prediction`, or a plan's `premium`, and return the number of rows.

    The rows keep their order. The output appears only once it is whole, and never over or inside an input.

    Args:
        model: A model or a rating plan.
        data: Rows in memory or in partitions.
        path: A name that ends in .parquet gives one file, and one with no ending a folder of files. A cluster's
            workers write a folder.
        columns: The data's columns to write, in place of all.
        type: As in `Model.predict`.
        interval: Adds `std_error`, `lower` and `upper`, as in `Model.predict_interval`.
        level: The interval's; 0.95 unless given.
    """
    check_request(type, interval, level)
    target, scorer = as_path(path), Scorer.of(model, type, interval, level)
    source = as_source(data)
    inputs = input_paths(source)
    check_place(target, [*inputs, *_fitted_from(model)])
    if not inputs and target.is_file() and target.stat().st_size and not is_scores(target):
        raise RatefitError(
            f"{target} does not hold earlier scores, and may be what the data was read from. Choose another name, or "
            "delete it first."
        )
    return write_scores(scorer, source, target, None if columns is None else as_names("columns", columns))


def _fitted_from(model: "Model | RatingPlan") -> list[Path]:
    if not isinstance(model, Model):
        return list(with_their_files(model.sources))
    return [] if model.any_fit is None else input_paths(model.any_fit.sample.source)


def check_request(scale: str, interval: str | None, level: float | None) -> None:
    check_choice("type", scale, ("response", "link", "original"))
    if interval is not None:
        check_choice("interval", interval, ("confidence", "prediction"))
        if scale != "response":
            raise RatefitError(f'Intervals are on the response\'s scale. Leave out interval= or type="{scale}".')
    if level is not None:
        check_share("level", level)
        if interval is None:
            raise RatefitError('level= is an interval\'s. Add interval="confidence" or interval="prediction".')


@dataclass(frozen=True)
class Scorer:
    """It holds no rows, and so can go to the workers."""

    new_columns: Callable[[Table], pl.DataFrame]

    @classmethod
    def of(cls, subject: Any, scale: Any, interval: Any, level: float | None, name: str = "This") -> "Scorer":
        if isinstance(subject, Model):
            model = without_rows(subject, smearing=scale == "original")
            if interval is None:
                return cls(lambda table: pl.DataFrame({"prediction": model.predict(table, type=scale)}))
            return cls(
                lambda table: model.predict_interval(table, interval, level=level or 0.95).rename({"fit": "prediction"})
            )
        from ratefit.actuarial.pricing import RatingPlan  # which a model need not wait for

        if not isinstance(subject, RatingPlan):
            raise RatefitError(
                f"score() takes a model or a rating plan first, not a {type(subject).__name__}. Open a saved one with "
                "rf.load()."
            )
        if interval is not None or scale != "response":
            raise RatefitError(f"{name} is a rating plan, which gives only premiums. Leave out interval= and type=.")
        return cls(lambda table: pl.DataFrame({"premium": subject.predict(table)}))

    def added_to(self, frame: pl.DataFrame, table: Table) -> pl.DataFrame:
        """`frame` has the columns to keep, for the rows of `table`."""
        new = self.new_columns(table).fill_nan(None)
        columns = new.to_dict()
        result = with_new_columns(frame, columns) if frame.width else new
        if taken := [repr(name) for name in columns if name in frame.columns]:
            warn(
                f"The data already has {listed(taken)}, so the new columns are {listed(result.columns[frame.width :])}."
            )
        if "prediction" in columns and (gaps := columns["prediction"].null_count()):
            warn(f"No prediction for {counted(gaps)} with a gap in a column that the model uses.")
        if "premium" in columns and (gaps := columns["premium"].null_count()):
            warn(f"No premium for {counted(gaps)} with a gap, or a level that the plan has no estimate for.")
        return result


def write_scores(scorer: Scorer, source: Source, path: Path, columns: list[str] | None = None) -> int:
    with parquet_output(path) as output:
        names, rows = write_parts(scorer, source, output, columns)
        output.publish(names)
    return rows


def write_parts(
    scorer: Scorer, source: Source, output: ParquetOutput, columns: list[str] | None = None
) -> tuple[list[str], int]:
    """The parts' names in order, and the number of rows."""
    kept, types = source.names if columns is None else columns, {}
    parts: Parts[Table]
    if isinstance(source, Table):
        parts = Whole(source)
    else:
        schema = source.empty.frame(kept).schema
        types = {name: pl.String() if dtype == _UNKNOWN_TO_DASK else dtype for name, dtype in schema.items()}
        _check_storable(schema)
        parts = source.partitions([*kept, *rehearsed(scorer.new_columns, source)[0]])
        if not isinstance(parts.place, ThisMachine) and not names_folder(output.path):
            raise RatefitError(
                "On a cluster each worker writes its own rows, so the output is a folder. Name it "
                f"{output.path.with_suffix('')}."
            )

    def write(table: Table) -> tuple[str, int]:
        frame = table.frame(kept)
        _check_storable(frame.schema)
        frame = frame.with_columns(_as_type(frame[name], dtype) for name, dtype in types.items())
        return output.write(scorer.added_to(frame, table)), table.height

    written, tally = each_tallied(parts, write)
    check_unchanged(source)
    tally.give()
    return [name for name, rows in written if rows] or [written[0][0]], sum(rows for _, rows in written)


def _check_storable(schema: pl.Schema) -> None:
    if unfit := [repr(name) for name, dtype in schema.items() if dtype == pl.Object]:
        raise RatefitError(f"Parquet cannot hold the values of {listed(unfit)}. Name the others in columns=.")


def _as_type(values: pl.Series, dtype: pl.DataType) -> pl.Series:
    """A Dask DataFrame's partitions may differ in type, and the files of one table must not."""
    if values.dtype == dtype:
        return values
    if not values.count():
        return pl.Series(values.name, dtype=dtype).extend_constant(None, len(values))
    if is_text(values.dtype) and is_text(dtype):
        values = values.cast(pl.String)
    elif values.dtype.is_float():
        values = values.fill_nan(None)
    result = values.cast(dtype, strict=False)
    if not result.cast(values.dtype, strict=False).equals(values):
        raise RatefitError(
            f"The column {values.name!r} is {values.dtype} here and {dtype} elsewhere. Give it one type."
        )
    return result
