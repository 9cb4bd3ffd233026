"""Census records as checked times: when each is observed, and whether it ends in the target exit."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from ratefit.actuarial.experience.clocks import EPOCH, FIRST_YEAR, LAST_YEAR, TICKS_A_YEAR, DateClock
from ratefit.actuarial.experience.columns import OLDEST, quantities, refuse
from ratefit.arrays import Floats, Mask
from ratefit.data.table import Table
from ratefit.errors import RatefitError, check_choice, counted, listed, suggestion, warn
from ratefit.explore.variables import group_key
from ratefit.formula.levels import level_label

UNITS_A_YEAR = {"years": 1, "quarters": 4, "months": 12, "days": 365.25}

# The first and last day, as dates or as text such as "2020-01-01".
Study: TypeAlias = Sequence[datetime.date | str]


@dataclass(frozen=True)
class Census:
    """Times are on the calendar where there are `issue` dates, and in ticks since entry otherwise.

    `end` is infinite for a record that is still in force. `target` marks those that end in the target exit.
    """

    issue: Floats | None
    start: Floats
    end: Floats
    target: Mask

    def within(self, study: Study | None) -> "Census":
        opens, closes = (-np.inf, np.inf) if study is None else _study_times(study)
        instant = self.target & (self.end == self.start) & (self.end >= opens) & (self.end < closes)
        way_out = 'Give each some time at risk, as exit_day="included" does for dates, or leave them out.'
        refuse(instant, "The target exit comes at the moment of entry, with no exposure,", way_out)
        start, end = np.maximum(self.start, opens), np.minimum(self.end, closes)
        return replace(self, start=start, end=end, target=self.target & (self.end <= closes))


def dated_census(table: Table, issue: str, entry: str | None, exit: str, exit_day: str, target: Mask) -> Census:
    check_choice("exit_day", exit_day, ("included", "excluded"))
    issued = dates(table, issue)
    entered = issued if entry is None else dates(table, entry)
    refuse(entered < issued, f"{entry!r} is before {issue!r}")
    left = _days(table, exit)
    refuse(left < entered, f"The exit, {exit!r}, is before the entry, {entry or issue!r},")
    in_force = np.isnan(left)
    refuse(in_force & target, f"The status is the target exit but {exit!r} has a gap", "Give each exit its date.")
    return Census(issued, entered, np.where(in_force, np.inf, left + (exit_day == "included")), target)


def timed_census(table: Table, issue: str | None, duration: str, unit: str, target: Mask) -> Census:
    check_choice("unit", unit, UNITS_A_YEAR)
    lengths = quantities(table, duration)
    years = lengths / UNITS_A_YEAR[unit]
    refuse(years > OLDEST, f"{duration!r} is over {OLDEST} years", f"Check unit={unit!r}.")
    if issue is None:
        return Census(None, np.zeros(table.height), np.rint(years * TICKS_A_YEAR), target)
    issued = dates(table, issue)
    if unit == "days":
        return Census(issued, issued, issued + lengths, target)
    anniversaries, whole = DateClock.since(issued, 12), years.astype(np.intp)
    last, coming = (anniversaries.tick(slice(None), period) for period in (whole, whole + 1))
    return Census(issued, issued, last + (years - whole) * (coming - last), target)


def dates(table: Table, name: str) -> Floats:
    days = _days(table, name)
    refuse(np.isnan(days), f"{name!r} has a gap")
    outside = (days < 0) | (days > _time_of(datetime.date(LAST_YEAR, 12, 31)))
    refuse(outside, f"{name!r} is not in the years {FIRST_YEAR} to {LAST_YEAR}")
    return days


def _days(table: Table, name: str) -> Floats:
    series = table[name]
    if series.null_count() == len(series) or (series.dtype.is_float() and series.is_nan().all()):
        return np.full(len(series), np.nan)
    if isinstance(series.dtype, pl.Datetime):
        series = series.dt.date()
    elif isinstance(series.dtype, pl.String):
        text = series.replace("", None)
        # polars would take 01-02-03 for a day in the year 1.
        series = text.str.to_date("%Y-%m-%d", strict=False)
        bad = text.is_not_null() & (series.is_null() | (text.str.len_bytes() != 10))
        refuse(bad.to_numpy(), f"{name!r} is text other than a date such as 2020-01-31", "Convert it to dates.")
    elif not isinstance(series.dtype, pl.Date):
        raise RatefitError(
            f"{name!r} holds {series.dtype.base_type()} values, not dates. Convert it, as "
            f"rf.read(..., types={{{name!r}: 'date'}}) does, or give a length of time as duration=."
        )
    return series.to_physical().cast(pl.Float64).to_numpy() + EPOCH


def _time_of(day: datetime.date) -> float:
    return float(day.toordinal() - datetime.date(FIRST_YEAR, 1, 1).toordinal())


def _study_times(study: Study) -> tuple[float, float]:
    try:
        first, last = (day if isinstance(day, datetime.date) else datetime.date.fromisoformat(day) for day in study)
        valid = first.year >= FIRST_YEAR and last.year <= LAST_YEAR and _time_of(first) <= _time_of(last)
    except (TypeError, ValueError):
        valid = False
    if not valid:
        raise RatefitError(
            f"study={study!r} must be the first day and then the last, in the years {FIRST_YEAR} to {LAST_YEAR}, "
            'such as ("2020-01-01", "2023-12-31").'
        )
    return _time_of(first), _time_of(last) + 1


def target_exits(status: pl.Series, target: Any) -> Mask:
    wanted = list(target) if isinstance(target, list | tuple | set) else [target]
    if not wanted or None in wanted:
        raise RatefitError("target= is the status of the exit under study, such as 'death', or a list of them.")
    if isinstance(status.dtype, pl.Boolean | pl.Null) and all(value in (True, False) for value in wanted):
        return status.cast(pl.Boolean).is_in([bool(value) for value in wanted]).fill_null(False).to_numpy()
    if status.dtype.is_numeric() and all(isinstance(value, bool) for value in wanted):
        refuse(~status.cast(pl.Float64).is_in([0.0, 1.0]).fill_null(True).to_numpy(), f"{status.name!r} is not 0 or 1")
        return target_exits(status != 0, wanted)
    present = status.dtype.categories if isinstance(status.dtype, pl.Enum) else status.unique().drop_nulls()
    levels = {level_label(value): value for value in present}
    for label in map(level_label, wanted):
        if label not in levels:
            raise RatefitError(
                f"No record has the target {label!r} in {status.name!r}. {suggestion(label, sorted(levels))} For a "
                "study that has no such exit, give a boolean status and target=True."
            )
    chosen = pl.Series([levels[level_label(value)] for value in wanted], dtype=status.dtype)
    return status.is_in(chosen.implode()).fill_null(False).to_numpy()


def check_statuses(status: pl.Series, census: Census) -> None:
    """An exit needs a cause, and a cause needs an exit."""
    in_force = np.isinf(census.end)
    if status.has_nulls():
        way_out = "Give each its cause, or a status such as 'in force'."
        refuse(status.is_null().to_numpy() & ~in_force, f"The record ends but {status.name!r} has a gap", way_out)
    undated = status.filter(in_force).alias("status")
    if not len(undated) or (undated.eq_missing(undated.head(1))).all():
        return
    ended = set(status.filter(~in_force).unique())
    for level, count in undated.value_counts(sort=True).rows()[1:]:
        if level in ended:
            warn(
                f"{counted(count, 'record')} with the status {level!r} but no exit date, which others of that status "
                "have, were taken to be in force. If they have left, give their dates."
            )


def check_overlaps(table: Table, policy: str, census: Census) -> None:
    ids = group_key(table, policy)
    refuse(ids.is_null().to_numpy(), f"{policy!r} has a gap")
    if ids.n_unique() == len(ids):
        return
    records = pl.DataFrame({"id": ids, "start": census.start, "end": census.end}).with_row_index("row", 1)
    ordered = records.filter(pl.col("start") < pl.col("end")).sort("id", "start", "row")
    clashes = ordered.with_columns(other=pl.col("row").shift()).filter(
        pl.col("id") == pl.col("id").shift(), pl.col("start") < pl.col("end").shift()
    )
    if clashes.height:
        pairs = [f"rows {c['other']} and {c['row']} ({c['id']!r})" for c in clashes.head(5).iter_rows(named=True)]
        raise RatefitError(
            f"Records of one {policy!r} overlap in {counted(clashes.height, 'place')}: {listed(pairs)}, counted "
            "from 1. Their time would count twice. Remove duplicates, or give the day on which each record begins as "
            "entry=."
        )
