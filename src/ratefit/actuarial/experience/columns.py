"""Checked columns, and the column names that carry an age basis or a kind of exposure.

A name goes wherever its column goes: through a filter, a grouping, pandas or a file.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from ratefit.arrays import Floats, Ints, Mask, all_finite
from ratefit.data.frames import Data, as_table
from ratefit.data.table import Table
from ratefit.errors import RatefitError, check_choice, counted, listed
from ratefit.explore.samples import floats, is_number, is_whole
from ratefit.explore.variables import variable

OLDEST = 150

# Lives labelled x are on average this much older than x when their year begins.
AGE_SHIFTS = {"last": 0.5, "nearest": 0.0, "next": -0.5, "exact": 0.0}
AGE_COLUMNS = {basis: f"age_{basis}" for basis in AGE_SHIFTS}

# By the months in the interval to whose end the exposure of a life that claims runs on.
INITIAL_KINDS = {12: "initial", 3: "initial_quarterly", 1: "initial_monthly"}
EXPOSURE_COLUMNS = {kind: f"{kind}_exposure" for kind in ("central", *INITIAL_KINDS.values())}


def labelled(
    names: Iterable[str], known: Mapping[str, str], column: tuple[str, str | None], label: tuple[str, str | None]
) -> tuple[str, str]:
    """A column and its label, each given as an (option, value) pair or told by one of the `known` column names."""
    (column_option, name), (label_option, stated) = column, label
    if stated is not None:
        check_choice(label_option, stated, known)
    if name is None:
        found = [candidate for candidate in known.values() if candidate in names]
        if stated is not None and known[stated] in found:
            found = [known[stated]]
        if len(found) != 1:
            raise RatefitError(
                f"Name the column with {column_option}=, and state {label_option}= ({listed(map(repr, known))}): the "
                f"data has {'more than one' if found else 'none'} of the columns {listed(map(repr, known.values()))}."
            )
        name = found[0]
    told = next((label for label, candidate in known.items() if candidate == name), stated)
    if told is None:
        raise RatefitError(f"State {label_option}= for {name!r}, as it changes the answer: {listed(map(repr, known))}.")
    if stated not in (None, told):
        raise RatefitError(f"{label_option}={stated!r} contradicts the column's name, {name!r}. Leave it out.")
    return name, told


def refuse(bad: Mask, fault: str, way_out: str = "Correct them or leave them out.") -> None:
    """Raise an error that names the bad rows, counted from 1."""
    if bad.any():
        rows = np.flatnonzero(bad)
        more = ", ..." if len(rows) > 8 else ""
        raise RatefitError(
            f"{fault} in {counted(len(rows))} (row {listed(rows[:8] + 1)}{more}, counted from 1). {way_out}"
        )


def number_column(table: Table, name: str) -> pl.Series:
    series = variable(table, name)
    if not is_number(series):
        raise RatefitError(f"{name!r} holds {series.dtype.base_type()} values, not numbers. Convert it.")
    return series


def numbers(table: Table, name: str, *, gaps: bool = False) -> Floats:
    """A column or an expression, finite. With `gaps`, NaN is allowed."""
    values = floats(series := number_column(table, name))
    if not is_whole(series) and not all_finite(values):
        refuse(np.isinf(values), f"{name!r} is infinite")
        if not gaps:
            refuse(np.isnan(values), f"{name!r} has a gap")
    return values


def quantities(table: Table, name: str) -> Floats:
    values = numbers(table, name)
    if values.min(initial=0) < 0:
        refuse(values < 0, f"{name!r} is negative")
    return values


def whole_numbers(table: Table, name: str, least: int, most: int, *, gaps: bool = False) -> Ints:
    """Ages, policy years or calendar years. With `gaps`, a gap is -1."""
    is_integer = (
        name in table.names and table[name].dtype in (pl.Int64, pl.Int32, pl.Int16) and not table[name].has_nulls()
    )
    values: Any = table[name].to_numpy() if is_integer else numbers(table, name, gaps=gaps)
    if is_integer and least <= values.min(initial=least) and values.max(initial=most) <= most:
        return values.astype(np.int64, copy=False)
    bad = (values < least) | (values > most) | (values > np.floor(values))
    refuse(bad, f"{name!r} is not a whole number from {least} to {most}")
    return (np.nan_to_num(values, nan=-1) if gaps else values).astype(np.int64, copy=False)


def claim_counts(table: Table, name: str) -> Floats:
    counts = quantities(table, name)
    if name not in table.names or not is_whole(table[name]):
        way_out = "It must count claims; actual_vs_expected takes each claim's size as amount=."
        refuse(counts != np.floor(counts), f"{name!r} is not a whole number", way_out)
    return counts


def with_rows(data: Data, purpose: str = "This function") -> Table:
    table = as_table(data, purpose)
    check_has_rows(table.height)
    return table


def check_has_rows(height: int) -> None:
    if not height:
        raise RatefitError("The data has no rows. Check the file, or the filter that made it.")


def check_free(frame: pl.DataFrame, added: Iterable[str], way_out: str) -> None:
    if taken := [name for name in added if name in frame.columns]:
        raise RatefitError(f"The data already has a column named {taken[0]!r}, which the result needs. {way_out}")
