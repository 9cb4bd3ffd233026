"""Whatever users pass as `data`, as a Table; whatever they pass as values, as a Series."""

import datetime
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from ratefit.arrays import Ints
from ratefit.data.table import Table, frame_table
from ratefit.errors import RatefitError, listed

# A polars DataFrame or LazyFrame, a pandas or Dask DataFrame, an Arrow table, a dict of arrays, a path, or a `scan`.
Data: TypeAlias = Any


def as_table(data: Data, purpose: str = "This function") -> Table:
    """A snapshot: later changes to the user's object do not reach it. Data in partitions is refused."""
    if isinstance(data, pl.DataFrame):
        return frame_in_memory(data)
    from ratefit.data.sources import as_source, needs_memory  # it builds on this module

    source = as_source(data)
    if not isinstance(source, Table):
        raise needs_memory(purpose, source)
    return source


def frame_in_memory(data: Data) -> Table:
    if _is_pandas(data) and hasattr(data, "columns"):
        return _pandas_table(data)
    return frame_table(_polars_frame(data))


def as_frame(data: Data) -> pl.DataFrame:
    return as_table(data).frame()


def as_series(values: Any, name: str) -> pl.Series:
    """One column from a list, an array, or a polars, pandas or Arrow series."""
    if isinstance(values, pl.Series):
        return values.alias(name)
    try:
        flat = hasattr(values, "__len__") and len(getattr(values, "shape", "1")) == 1
        if not flat or isinstance(values, str | Mapping | set):
            raise RatefitError(f"{name!r} must be one column: a list or a one-dimensional array of values.")
        if _is_pandas(values):
            return _pandas_series(values, name)
        if isinstance(values, np.ma.MaskedArray) or (isinstance(values, np.ndarray) and values.dtype == object):
            values = values.tolist()
        if isinstance(values, np.ndarray) and values.dtype.kind in "Mm" and values.dtype != "M8[D]":
            values = values.astype(f"{values.dtype.kind}8[us]")  # polars takes few of NumPy's units
        if isinstance(values, list | tuple):
            return _list_series(list(values), name)
        return pl.Series(name, values.copy() if isinstance(values, np.ndarray) else values)
    except (TypeError, OverflowError, pl.exceptions.PolarsError) as error:
        raise RatefitError(f"{name!r} mixes kinds of value, such as numbers and text. Give it one type.") from error


def _list_series(values: list[Any], name: str) -> pl.Series:
    kinds = set(map(type, values)) - {type(None)}
    if all(issubclass(kind, int | float | np.number) and kind is not bool for kind in kinds):
        whole = all(issubclass(kind, int | np.integer) for kind in kinds)
        return pl.Series(name, values, pl.Int64 if whole else pl.Float64)
    if float in kinds:  # NaN is the usual spelling of a gap among text
        values = [None if value != value else value for value in values]
    return pl.Series(name, values)


def _polars_frame(data: Data) -> pl.DataFrame:
    if isinstance(data, pl.DataFrame):
        return data.clone()
    if isinstance(data, Mapping):
        single = [np.isscalar(value) or isinstance(value, datetime.date) for value in data.values()]
        columns = [as_series([v] if one else v, str(name)) for one, (name, v) in zip(single, data.items())]
        height = max(map(len, columns), default=0)
        columns = [c.new_from_index(0, height) if one else c for one, c in zip(single, columns)]
        if any(len(column) != height for column in columns):
            lengths = listed(f"{column.name!r} has {len(column):,}" for column in columns)
            raise RatefitError(f"The columns differ in length: {lengths}. Give each one value a row.")
        return pl.DataFrame(columns)
    if hasattr(data, "__arrow_c_stream__") and not isinstance(data, pl.Series) and not _is_pandas(data):
        return pl.DataFrame(data)
    raise RatefitError(
        f"The data is a {type(data).__name__}. Pass a polars or pandas DataFrame, an Arrow table, a dict of arrays "
        "or the path of a file."
    )


def comes_from(value: Any, package: str) -> bool:
    """Without importing the package."""
    kind: type = type(value)
    return package in _packages(kind)


@lru_cache(maxsize=64)
def _packages(kind: type) -> frozenset[str]:
    return frozenset(each.__module__.partition(".")[0] for each in kind.__mro__)


def _is_pandas(value: Any) -> bool:
    return comes_from(value, "pandas")


def _pandas_table(data: Any) -> Table:
    import pandas as pd  # type: ignore[import-untyped, import-not-found, unused-ignore]

    copies_on_write = int(pd.__version__.split(".")[0]) >= 3
    snapshot = data.copy(deep=not copies_on_write)
    names = list(map(str, given := snapshot.columns.tolist()))
    labels = dict(zip(names, given))
    return Table(names, len(snapshot), lambda wanted: [as_series(snapshot[labels[name]], name) for name in wanted])


def enum_series(name: str, levels: Sequence[str], codes: Ints) -> pl.Series:
    """A code of -1 is a gap, which is put last."""
    return pl.Series(name, [*levels, None], pl.Enum(levels))[codes]


def _category_label(level: object) -> str:
    """As the same value is labelled in a plain column, so that either can be used to predict."""
    if isinstance(level, float) and level.is_integer() and abs(level) < 1e15:
        return str(int(level))
    return str(level).upper() if isinstance(level, bool) else str(level)


def _pandas_series(values: Any, name: str) -> pl.Series:
    """Converted by hand where polars would need pyarrow, or would lose the declared order of levels."""
    dtype = values.dtype
    if dtype.name == "category":
        levels = [_category_label(level) for level in dtype.categories]
        if len(set(levels)) < len(levels):
            raise TypeError("two categories print alike")
        return enum_series(name, levels, np.asarray(values.array.codes))
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        array = values.to_numpy()
        return pl.Series(name, array.astype(f"{dtype.kind}8[us]") if dtype.kind in "Mm" else array)
    if getattr(dtype, "storage", None) == "pyarrow":
        return pl.Series(name, values.array.__arrow_array__())
    if dtype.name.startswith("period"):
        return _pandas_series(values.dt.start_time, name)
    if getattr(dtype, "tz", None) is not None:
        return _pandas_series(values.dt.tz_localize(None), name)
    return _list_series(values.to_numpy(dtype=object, na_value=None).tolist(), name)
