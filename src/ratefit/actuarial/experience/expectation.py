"""Expected claims: each row's exposure at the table's rate."""

from collections.abc import Mapping
from numbers import Real

import numpy as np
import polars as pl

from ratefit.actuarial.experience.clocks import FIRST_YEAR, LAST_YEAR
from ratefit.actuarial.experience.columns import (
    AGE_COLUMNS,
    AGE_SHIFTS,
    EXPOSURE_COLUMNS,
    INITIAL_KINDS,
    OLDEST,
    check_free,
    labelled,
    numbers,
    quantities,
    refuse,
    whole_numbers,
    with_rows,
)
from ratefit.actuarial.experience.improvement import MOST_IMPROVEMENT, ImprovementScale
from ratefit.actuarial.experience.lookup import refuse_cells
from ratefit.actuarial.experience.table import RateTable, check_table, find_rates
from ratefit.arrays import Floats, Ints
from ratefit.data.frames import Data
from ratefit.data.table import Table
from ratefit.design.chunks import by_chunks
from ratefit.errors import RatefitError, check_count, suggestion
from ratefit.explore.variables import group_key


def expected(
    data: Data,
    table: RateTable,
    *,
    exposure: str | None = None,
    kind: str | None = None,
    age: str | None = None,
    age_basis: str | None = None,
    policy_year: str = "policy_year",
    keys: Mapping[str, str] | None = None,
    improvement: float | ImprovementScale | None = None,
    base_year: int | None = None,
    year: str | float = "calendar_year",
    name: str = "expected",
) -> pl.DataFrame:
    """The data with a column of expected claims: exposure times q if it is initial, or -log(1 - q) if central.

    The names that `expose` gives its columns tell the kind of exposure and the age basis. For other columns, give
    `exposure` (in years) with its `kind`, and `age` with its `age_basis`. `keys` maps a key of the table to the
    data's column, where their names differ. `improvement`, an annual rate or a scale, takes the table from
    `base_year` to `year`, which is a column or one year for all rows.
    """
    check_table(table)
    rows, renamed = with_rows(data, "expected()"), dict(keys or {})
    frame = rows.frame()
    check_free(frame, [name], "Give the new column another name with name=.")
    known = [*table.keys, *(improvement.keys if isinstance(improvement, ImprovementScale) else ())]
    if unknown := [key for key in renamed if key not in known]:
        raise RatefitError(f"The table has no key {unknown[0]!r}. {suggestion(unknown[0], known) if known else ''}")
    exposure, kind = labelled(rows.names, EXPOSURE_COLUMNS, ("exposure", exposure), ("kind", kind))
    levels = {key: _key(rows, key, renamed.get(key, key)) for key in known}
    ages, years = _ages(rows, table, age, age_basis), _policy_years(rows, table, policy_year)
    own_keys = {key: levels[key] for key in table.keys}
    qx = find_rates(table, own_keys, ages, years)
    cell = own_keys | {label: values for label, values in (("age", ages), ("policy year", years)) if values[0] >= 0}
    refuse_cells(np.isnan(qx), cell, "The table has no rate for", "Leave those rows out, or extend the table.")
    if improvement is not None or base_year is not None:
        factors = _improvement(rows, improvement, levels, ages, base_year, year)
        qx = np.where(qx < 1, np.minimum(qx * factors, 1), 1)
    if kind == "central":
        way_out = "Its force is infinite: leave those rows out, or use initial exposure."
        refuse_cells(qx == 1, cell, "The table's rate is 1 for", way_out)
    time = quantities(rows, exposure)
    return frame.hstack([pl.Series(name, by_chunks(lambda some: time[some] * claim_rate(qx[some], kind), len(qx)))])


def claim_rate(qx: Floats, kind: str) -> Floats:
    """Claims for each year of exposure of this kind, with the force constant over the year."""
    if kind == "initial":
        return qx
    with np.errstate(divide="ignore"):
        force = -np.log1p(-qx)
    return force if kind == "central" else -np.expm1(-force * _interval(kind)) / _interval(kind)


def probability(rate: Floats, kind: str) -> Floats:
    """The inverse of `claim_rate`, held to 1."""
    if kind == "central":
        return -np.expm1(-rate)
    with np.errstate(divide="ignore"):
        return -np.expm1(np.log1p(-np.minimum(rate * _interval(kind), 1)) / _interval(kind))


def _interval(kind: str) -> float:
    return next(months for months, name in INITIAL_KINDS.items() if name == kind) / 12


def _key(rows: Table, key: str, column: str) -> pl.Series:
    if column == key and key not in rows.names:
        raise RatefitError(f"The table is by {key!r}, which the data lacks. Name its column: keys={{{key!r}: ...}}.")
    return group_key(rows, column)


def _ages(rows: Table, table: RateTable, age: str | None, basis: str | None) -> Ints:
    if table.age_basis is None:
        return np.broadcast_to(-1, rows.height)
    age, basis = labelled(rows.names, AGE_COLUMNS, ("age", age), ("age_basis", basis))
    if AGE_SHIFTS[basis] != AGE_SHIFTS[table.age_basis]:
        raise RatefitError(
            f"The data's age basis is {basis!r} and the table's is {table.age_basis!r}, so the same age means lives "
            f"that are older on one side. Expose with age_basis={table.age_basis!r}, or convert the table with "
            f"table.on_basis({basis!r})."
        )
    if basis == "exact" and table.select_period:
        raise RatefitError(
            'A select table follows the age at issue through policy years, and "exact" ages change between '
            'anniversaries. Expose with age_basis="nearest".'
        )
    return whole_numbers(rows, age, 0, OLDEST)


def _policy_years(rows: Table, table: RateTable, column: str) -> Ints:
    if not table.select_period:
        return np.broadcast_to(-1, rows.height)
    if column == "policy_year" and column not in rows.names:
        raise RatefitError("The table is by policy year. Name the data's column, counted from 1, with policy_year=.")
    return whole_numbers(rows, column, 1, LAST_YEAR - FIRST_YEAR)


def _improvement(
    rows: Table, scale: object, levels: dict[str, pl.Series], ages: Ints, base_year: int | None, year: str | float
) -> Floats:
    if scale is None or base_year is None:
        raise RatefitError("improvement= and base_year=, the year that the table describes, go together. Give both.")
    check_count("base_year", base_year, FIRST_YEAR)
    if year == "calendar_year" and year not in rows.names:
        raise RatefitError("Improvement needs year=: a column of calendar years, or one year for all rows.")
    years = np.full(rows.height, float(year)) if isinstance(year, Real) else numbers(rows, str(year))
    inside = (years >= FIRST_YEAR) & (years <= LAST_YEAR) & (base_year <= LAST_YEAR)
    refuse(~inside, f"year={year!r} or base_year={base_year} is not from {FIRST_YEAR} to {LAST_YEAR}")
    if isinstance(scale, ImprovementScale):
        if ages[0] < 0:
            raise RatefitError("The scale is by age and the table is not. Give improvement= as one rate.")
        return scale.factors({key: levels[key] for key in scale.keys}, ages, base_year, years)
    if not isinstance(scale, Real) or not abs(float(scale)) <= MOST_IMPROVEMENT:
        raise RatefitError(
            f"improvement={scale!r:.60} must be an annual rate, such as 0.015 for 1.5%, or a scale from "
            "rf.read_improvement."
        )
    return (1 - float(scale)) ** (years - base_year)
