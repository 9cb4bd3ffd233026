"""The columns that a call names, and the groups of rows that they make."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np
import polars as pl

from ratefit.arrays import Floats
from ratefit.data.columns import nan_as_gap
from ratefit.data.frames import Data
from ratefit.data.partitioned import outline
from ratefit.data.sources import Source
from ratefit.data.table import Table
from ratefit.errors import RatefitError
from ratefit.explore.samples import as_repeats, check_squarable, finite_floats, is_number
from ratefit.formula.columns import column, evaluated, named_node
from ratefit.formula.levels import level_label, sort_levels
from ratefit.formula.scope import Scope
from ratefit.formula.streamed import check_text, chosen_rows
from ratefit.formula.values import to_series

# One column or expression, or several.
Names: TypeAlias = str | Sequence[str]


def variable(table: Table, text: str) -> pl.Series:
    return table[text] if check_text(text) in table.names else column(table, text).alias(text)


def numeric_names(data: Data, source: Source) -> list[str]:
    """The columns of numbers and of booleans."""
    table = outline(source)
    if hasattr(data, "select_dtypes"):  # pandas: converting its text only to pass it over would take most of the time
        return [
            name for name, dtype in zip(table.names, data.dtypes) if dtype.kind in "biuf" or "decimal" in str(dtype)
        ]
    return [name for name, series in table.columns(table.names).items() if is_number(series)]


def numeric_columns(scope: Scope, names: Sequence[str]) -> list[Floats]:
    """NaN marks a gap. The scope keeps what scale() and the like learn, for new rows."""
    chosen_rows(scope.table, names)
    return [finite_floats(_in_scope(scope, name)) for name in names]


def squarable_columns(scope: Scope, names: Sequence[str]) -> list[Floats]:
    variables = numeric_columns(scope, names)
    for name, values in zip(names, variables):
        check_squarable(name, values)
    return variables


def _in_scope(scope: Scope, text: str) -> pl.Series:
    if text in scope.table.names:
        return scope.table[text]
    node = named_node(scope.table, text)
    return variable(scope.table, text) if node.kind == "name" else to_series(evaluated(scope, node), text)


def repeats_of(table: Table, name: str | None) -> Floats | None:
    return None if name is None else as_repeats(variable(table, name))


def group_key(table: Table, text: str) -> pl.Series:
    """A column to group by, in which every gap is null."""
    key = variable(table, text)
    if key.dtype.is_nested() or isinstance(key.dtype, pl.Object | pl.Binary):
        raise RatefitError(f"{text!r} holds {key.dtype.base_type()} values. Group by text, numbers or dates.")
    return nan_as_gap(key)


def aggregate(
    keys: Sequence[pl.Series], values: Sequence[pl.Series], summaries: Sequence[pl.Expr]
) -> tuple[list[pl.Series], dict[str, pl.Series]]:
    """The keys of each group, in the order of their levels with gaps last, and each group's summaries of `values`."""
    labels = [f"key {position}" for position in range(len(keys))]  # a key may share its name with a value
    cells = pl.DataFrame([*map(pl.Series.alias, keys, labels), *values]).group_by(labels).agg(summaries)
    order = np.lexsort([level_ranks(cells.get_column(label)) for label in reversed(labels)])
    ordered = cells[order].get_columns()
    return [s.alias(key.name) for s, key in zip(ordered, keys)], {s.name: s for s in ordered[len(keys) :]}


def levels_of(key: pl.Series) -> pl.Series:
    """The distinct values in level order, a gap last."""
    distinct = key.unique()
    return distinct.gather(level_ranks(distinct).argsort())


def level_labels(levels: pl.Series) -> list[str | None]:
    return [None if level is None else level_label(level) for level in levels]


def result_columns(names: Sequence[str], rows: np.ndarray) -> list[pl.Series]:
    """A column from each row, with null for NaN. Slicing one series is several times quicker than making each."""
    whole, height = pl.Series(rows.ravel(), nan_to_null=True), rows.shape[-1]
    return [whole.slice(place * height, height).alias(name) for place, name in enumerate(names)]


def result_table(first: Sequence[pl.Series], names: Sequence[str], rows: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame([*first, *result_columns(names, rows)])


def check_headings(headings: Iterable[str]) -> None:
    for heading, count in Counter(headings).items():
        if count > 1:
            raise RatefitError(f"The result would have two columns named {heading!r}. Rename that column or level.")


def level_ranks(key: pl.Series) -> Floats:
    """Numbers that sort as the levels do; NaN, which sorts last, for gaps."""
    if isinstance(key.dtype, pl.String | pl.Categorical):
        labels = key.to_list()
        ranks = {label: rank for rank, label in enumerate(sort_levels(list(set(labels) - {None})))}
        return np.array([ranks.get(label, np.nan) for label in labels], dtype=np.float64)
    if isinstance(key.dtype, pl.Int64) and not key.has_nulls():
        return key.to_numpy()
    if isinstance(key.dtype, pl.Int64 | pl.UInt64 | pl.Int128 | pl.Decimal | pl.Datetime):
        key = key.rank("dense")  # long codes would lose digits as floats
    return key.to_physical().cast(pl.Float64).to_numpy()
