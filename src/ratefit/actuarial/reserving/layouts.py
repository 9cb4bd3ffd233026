"""The cells of a triangle from a long or a wide table, without its totals."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from ratefit.arrays import Floats
from ratefit.data.columns import complete_column, nan_as_gap
from ratefit.data.frames import Data, as_table, comes_from
from ratefit.data.table import Table, frame_table
from ratefit.errors import RatefitError, listed

MAX_PERIODS = 1_000
# The prediction error squares sums of amounts.
MAX_AMOUNT = 1e100
Development: TypeAlias = str | Sequence[str | int] | None
_TOTAL = r"(?i)^\s*((grand |row |column )?totals?|sum|all)(\s*:)?\s*$"
_NUMBER = re.compile(r"(\d+(?:\.\d+)?)")


@dataclass(frozen=True)
class Cells:
    """`values` by origin and development, NaN where empty. `as_given` has the origins' places in the table's order."""

    origins: pl.Series
    developments: pl.Series
    values: Floats
    as_given: list[int]


def read_cells(data: Data, origin: str | None, development: Development, value: str | None) -> Cells:
    table = as_table(_with_index(data, origin) if comes_from(data, "pandas") else data, "reserve()")
    if not table.height:
        raise RatefitError("The triangle has no rows.")
    if isinstance(development, str) != (value is not None) or not isinstance(development, Iterable | None):
        raise RatefitError(
            "For a row to each cell, name both the development and the value column. For a column to each development "
            "period, name no value; list those columns as development if there are others."
        )
    if origin is None and value is not None:
        raise RatefitError("For a row to each cell, name the origin column too.")
    origin = table.names[0] if origin is None else origin
    if isinstance(development, str) and value is not None:
        table = _without_totals(table, [origin, development], [value])
        developments, columns = _periods(complete_column(table, development))
        amounts, copies = _amounts(table[value]), 1
    else:
        names = _period_columns(table, origin) if development is None else [str(name) for name in development]
        table = _without_totals(table, [origin], names)
        developments = _limited(pl.Series("development", names, pl.String))
        columns = np.repeat(np.arange(len(names)), table.height)
        amounts, copies = np.array([_amounts(table[name]) for name in names]).ravel(), len(names)
    origins, places = _periods(complete_column(table, origin))
    rows, shape = np.tile(places, copies), (len(origins), len(developments))
    counts = np.bincount(rows * shape[1] + columns, minlength=shape[0] * shape[1]).reshape(shape)
    if (counts > 1).any():
        raise RatefitError(
            f"The triangle has more than one row for {cell_names(origins, developments, counts > 1)}. "
            + ("Add them up with group()." if value else "If it has a row for each cell, name all three columns.")
        )
    values = np.full(shape, np.nan)
    values[rows, columns] = amounts
    return Cells(origins, developments, values, pl.Series(places).unique(maintain_order=True).to_list())


def cell_names(origins: pl.Series, developments: pl.Series, chosen: Any) -> str:
    return listed((f"origin {origins[int(i)]} at {developments[int(j)]}" for i, j in np.argwhere(chosen)), 4)


def label_numbers(periods: pl.Series) -> Floats | None:
    """The number in each label, if each has just one."""
    found = [_NUMBER.findall(str(period)) for period in periods]
    return np.array(found, float)[:, 0] if found and all(len(numbers) == 1 for numbers in found) else None


def _with_index(data: Any, origin: str | None) -> Any:
    """A pandas object with its index as the first columns, unless that only counts rows or the origin is a column."""
    frame = data.to_frame() if data.ndim == 1 else data
    if frame.columns.nlevels > 1:
        if len(quantities := frame.columns.droplevel(-1).unique()) > 1:
            raise RatefitError(f"The table holds several triangles: {listed(quantities)}. Pass one of them.")
        frame = frame.set_axis(frame.columns.get_level_values(-1), axis=1)
    counts_rows = frame.index.name is None and frame.index.nlevels == 1 and _is_counter(frame)
    if origin not in frame.columns and not counts_rows:
        names = [name or origin or "origin" for name in frame.index.names]
        frame = frame.drop(columns=names, errors="ignore").rename_axis(names).reset_index(allow_duplicates=True)
    # Periods, and years with a "Total" among them, are labels.
    labels = [
        name
        for name, column in frame.items()
        if column.dtype.name.startswith(("period", "interval"))
        or (column.dtype == object and any(isinstance(cell, str) for cell in column))
    ]
    frame = frame.copy()
    for name in labels:
        frame[name] = frame[name].astype(object).map(str, na_action="ignore")
    return frame


def _is_counter(frame: Any) -> bool:
    """An unnamed index holds the origins if every column is a development period."""
    return not all(_NUMBER.search(str(name)) or re.match(_TOTAL, str(name)) for name in frame.columns)


def _period_columns(table: Table, origin: str) -> list[str]:
    """All the other columns but empty ones and totals, provided that they are named alike."""
    table.require([origin])
    names = [name for name in table.names if name != origin and not re.match(_TOTAL, name)]
    styles = {name: (re.sub(r"[\W\d_]+|s\b", "", name.casefold()), bool(_NUMBER.search(name))) for name in names}
    numbered = Counter(style for style in styles.values() if style[1])
    if not numbered:
        return names
    usual = numbered.most_common(1)[0][0]
    if others := [name for name in names if styles[name] != usual and table[name].null_count() < table.height]:
        raise RatefitError(
            f"The triangle has columns that are not named as its development periods are: {listed(map(repr, others))}. "
            "Take them out, or list the periods' columns as development=."
        )
    return sorted((name for name in names if styles[name] == usual), key=_by_numbers)


def _without_totals(table: Table, keys: list[str], amounts: list[str]) -> Table:
    """Nor any row that is wholly empty."""
    names = [*keys, *amounts]
    if not all(isinstance(name, str) for name in names):
        raise RatefitError(f"The origin and the value must each be one column's name, not {listed(map(repr, names))}.")
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise RatefitError(f"The column {twice[0]!r} is named twice. Give each column one role.")
    frame = pl.DataFrame([nan_as_gap(column) for column in table.frame(names)])
    for column in frame:
        if column.dtype in (pl.Object, pl.Duration, pl.Binary) or column.dtype.is_nested():
            wanted = "numbers, dates or text" if column.name in keys else "amounts"
            raise RatefitError(f"{column.name!r} must hold {wanted}, not {column.dtype}. Convert it.")
    totals = [frame[name].cast(pl.String).str.contains(_TOTAL).fill_null(False) for name in keys]
    empty = pl.all_horizontal([column.is_null() for column in frame])
    return frame_table(frame.filter(~pl.any_horizontal(empty, *totals)))


def _limited(periods: pl.Series) -> pl.Series:
    if len(periods) > MAX_PERIODS:
        raise RatefitError(
            f"{periods.name!r} has {len(periods):,} periods, over the limit of {MAX_PERIODS:,}. Add the payments up by "
            "month, quarter or year."
        )
    return periods


def _by_numbers(text: str) -> list[Any]:
    return [float(part) if place % 2 else part for place, part in enumerate(_NUMBER.split(text))]


def _periods(column: pl.Series) -> tuple[pl.Series, Any]:
    """The periods in order, and each row's place among them. Text goes by the numbers in it: "9m" before "12m"."""
    column = column.cast(pl.String) if column.dtype == pl.Categorical else column
    periods = _limited(column.unique()).sort()
    if periods.dtype == pl.String:
        periods = pl.Series(column.name, sorted(periods, key=_by_numbers), pl.String)
    words = [str(period) for period in periods if not _NUMBER.search(str(period))]
    if 0 < len(words) < len(periods) / 2:
        raise RatefitError(f"{column.name!r} has {listed(map(repr, words))} among its periods. Take out those rows.")
    places = column.replace_strict(periods, pl.int_range(len(periods), eager=True), return_dtype=pl.Int64)
    return periods, places.to_numpy()


def _amounts(column: pl.Series) -> Floats:
    if not column.dtype.is_numeric() and column.null_count() < len(column):
        texts = column.drop_nulls().cast(pl.String, strict=False)
        example = texts[int(texts.cast(pl.Float64, strict=False).is_null().arg_max() or 0)]
        raise RatefitError(f"{column.name!r} must hold amounts, but has values such as {example!r}.")
    amounts = column.cast(pl.Float64).to_numpy()
    if (np.abs(amounts) > MAX_AMOUNT).any():
        raise RatefitError(f"{column.name!r} has an infinite amount, or one over {MAX_AMOUNT:g}. Correct it.")
    return amounts
