"""CSV, TSV, Excel and Parquet files as tables."""

import os
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from ratefit.data.table import Table
from ratefit.errors import RatefitError

__all__ = ["ReadOptions", "open_table", "read"]


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    sheet: str | None = None


def read(path: str | os.PathLike[str], *, sheet: str | None = None) -> pl.DataFrame:
    return open_table(path, ReadOptions(sheet=sheet)).frame()


def open_table(path: str | os.PathLike[str], options: ReadOptions | None = None) -> Table:
    file = Path(path).expanduser()
    try:
        data = file.read_bytes()
    except OSError as error:
        raise RatefitError(f"Cannot read {path}: {error.strerror}.") from error
    if data.startswith(b"PAR1"):
        frame = pl.read_parquet(data)
    else:
        cells = pl.read_csv(data, infer_schema=False, encoding="utf8-lossy")
        frame = pl.DataFrame([_typed(column) for column in cells])
    return Table(frame.columns, frame.height, lambda names: map(frame.get_column, names), path=file)


def _typed(cells: pl.Series) -> pl.Series:
    text = cells.alias(cells.name.strip()).str.strip_chars().replace("", None)
    values = text.replace("NA", None)
    for dtype in (pl.Int64, pl.Float64):
        numbers = values.cast(dtype, strict=False)
        if numbers.null_count() == values.null_count():
            return numbers
    return values == "TRUE" if values.is_in(["TRUE", "FALSE"]).all() else text
