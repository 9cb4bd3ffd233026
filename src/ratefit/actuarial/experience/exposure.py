"""From census records to exposure: a row for each record in each period."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ratefit.actuarial.experience.census import (
    Census,
    Study,
    check_overlaps,
    check_statuses,
    dated_census,
    dates,
    target_exits,
    timed_census,
)
from ratefit.actuarial.experience.clocks import (
    EPOCH,
    FIRST_YEAR,
    TICKS_A_YEAR,
    Clock,
    DateClock,
    EvenClock,
    Spans,
    yearly,
)
from ratefit.actuarial.experience.columns import (
    AGE_COLUMNS,
    AGE_SHIFTS,
    EXPOSURE_COLUMNS,
    INITIAL_KINDS,
    OLDEST,
    check_free,
    quantities,
    refuse,
    with_rows,
)
from ratefit.arrays import Ints
from ratefit.data.columns import as_names
from ratefit.data.frames import Data
from ratefit.data.table import Table
from ratefit.errors import RatefitError, check_choice
from ratefit.explore.variables import Names, group_key
from ratefit.threads import thread_map

MONTHS = {"year": 12, "quarter": 3, "month": 1}
PERIODS = {f"{clock}_{unit}": (clock, MONTHS[unit]) for clock in ("policy", "calendar") for unit in MONTHS}
MOST_ROWS = 500_000_000
_ROWS_A_BLOCK = 100_000  # the arrays of a block stay in the processor's cache
_UNIT_NAMES = {months: unit for unit, months in MONTHS.items()}


def expose(
    data: Data,
    *,
    policy: str | None,
    status: str,
    target: Any,
    period: str | Sequence[str],
    kind: str,
    issue: str | None = None,
    entry: str | None = None,
    exit: str | None = None,
    exit_day: str | None = None,
    study: Study | None = None,
    duration: str | None = None,
    unit: str | None = None,
    birth: str | None = None,
    entry_age: str | None = None,
    age_basis: str | None = None,
    keep: Names | None = None,
) -> pl.DataFrame:
    """A row for each record in each period, with its exposure in years and `actual`, which is 1 at a target exit.

    policy: the column that identifies a policy, whose records must not overlap; None if there is none.
    status, target: the column of causes of exit, and the value or values under study.
    period: "policy_year", "policy_quarter" or "policy_month"; the same with "calendar"; or one of each.
    kind: "central" stops at the exit; "initial" runs a target exit on to the end of its year, quarter or month.
    issue, entry, exit: dates. Policy years count from `issue`; a record begins at `entry`, if that is later.
    exit_day: whether the day of exit is "included" in the time at risk or "excluded".
    study: the first and last day.
    duration, unit: in place of `exit`, the time to it, in "years", "quarters", "months" or "days".
    birth, entry_age: the date of birth, or the age at issue.
    age_basis: age "last", "nearest" or "next" birthday at the policy's anniversary; "exact" cuts at birthdays.
    keep: the columns to carry over; by default all but `status`, `exit` and `duration`.
    """
    check_choice("kind", kind, ("central", "initial"))
    table, months = with_rows(data, "expose()"), _months(period)
    if (exit is None) == (duration is None):
        raise RatefitError("Give either exit=, a column of dates, or duration=, a column of times to exit.")
    statuses = group_key(table, status)
    exits = target_exits(statuses, target)
    if exit is not None:
        _check_options("exit=", {"issue": issue, "exit_day": exit_day, "study": study}, {"unit": unit})
        census = dated_census(table, str(issue), entry, exit, str(exit_day), exits)
    else:
        _check_options("duration=", {"unit": unit}, {"entry": entry, "exit_day": exit_day})
        census = timed_census(table, issue, str(duration), str(unit), exits)
    if issue is None and ("calendar" in months or study is not None or birth is not None):
        raise RatefitError("Calendar periods, study= and birth= need each record's first day. Give it as issue=.")
    check_statuses(statuses, census)
    if policy is not None:
        check_overlaps(table, policy, census)
    census = census.within(study)
    rows = _plan(table, census, months, kind, _ages(table, census, birth, entry_age, age_basis)).rows()
    spent = (status, exit, duration)
    carried = table.frame([n for n in table.names if n not in spent] if keep is None else as_names("keep", keep))
    records = rows.drop_in_place("record")
    check_free(carried, rows.columns, "Rename it, or list the columns to carry over as keep=.")
    return carried[records].hstack(rows) if carried.width else rows


_WANTED = {
    "issue": "the column of dates from which policy years count",
    "exit_day": '"included" if the day of exit is a day at risk, as for a death, or "excluded" if cover ends as that '
    "day begins, as for a lapse on an anniversary",
    "study": 'its first and last day, such as ("2020-01-01", "2023-12-31")',
    "unit": '"years", "quarters", "months" or "days"',
    "age_basis": '"last", "nearest" or "next" birthday at the policy\'s anniversary, or "exact" to cut at birthdays',
}


def _check_options(given: str, needed: dict[str, object], idle: dict[str, object]) -> None:
    if missing := [f"{option}=, {_WANTED[option]}" for option, value in needed.items() if value is None]:
        raise RatefitError(f"{given} also needs {'; and '.join(missing)}.")
    if extra := [option for option, value in idle.items() if value is not None]:
        raise RatefitError(f"{extra[0]}= does not go with {given}. Leave it out.")


def _months(period: str | Sequence[str]) -> dict[str, int]:
    """The months in a period, by clock."""
    names = [period] if isinstance(period, str) or not isinstance(period, Sequence) else list(period)
    for name in names:
        check_choice("period", name, PERIODS)
    months = dict(PERIODS[name] for name in names)
    if not names or len(months) < len(names):
        raise RatefitError(f"period={period!r} must be a policy period, a calendar period, or one of each.")
    return months


@dataclass(frozen=True)
class _Ages:
    """Either each record's age at issue, which rises at anniversaries, or its birthdays."""

    basis: str
    at_issue: Ints | None = None
    birthdays: Clock | None = None


def _ages(table: Table, census: Census, birth: str | None, entry_age: str | None, basis: str | None) -> _Ages | None:
    if birth is None and entry_age is None:
        if basis is not None:
            raise RatefitError("age_basis= needs birth=, a column of dates, or entry_age=, a column of ages.")
        return None
    _check_options("birth=" if birth else "entry_age=", {"age_basis": basis}, {"entry_age": birth and entry_age})
    check_choice("age_basis", basis, AGE_SHIFTS)
    basis = str(basis)
    if birth is not None and census.issue is not None:
        born = dates(table, birth)
        refuse(born > census.issue, f"{birth!r} is after the issue date")
        if basis == "exact":
            return _Ages(basis, birthdays=DateClock.since(born, 12))
        years = DateClock.since(born, 1).period(slice(None), census.issue) / 12
    else:
        years = quantities(table, str(entry_age))
        refuse(years > OLDEST, f"{entry_age!r} is over {OLDEST}", "Give ages in years.")
        if basis == "exact":
            if census.issue is not None:
                raise RatefitError('With dates, age_basis="exact" needs birth= in place of entry_age=.')
            return _Ages(basis, birthdays=EvenClock(-np.rint(years * TICKS_A_YEAR), 12))
        if basis == "next":
            return _Ages(basis, np.ceil(years).astype(np.intp))  # whole ages are on the basis already
    return _Ages(basis, np.floor(years + 0.5 - AGE_SHIFTS[basis]).astype(np.intp))


def _plan(table: Table, census: Census, months: dict[str, int], kind: str, ages: _Ages | None) -> "_Plan":
    clocks: dict[str, Clock] = {}
    if ages is not None and ages.birthdays is not None:
        clocks["age"] = ages.birthdays
    elif ages is not None:
        months = {"policy": 12} | months
    if "policy" in months and census.issue is None:
        clocks["policy"] = EvenClock(np.zeros(table.height), months["policy"])
    elif "policy" in months and census.issue is not None:
        clocks["policy"] = DateClock.since(census.issue, months["policy"])
    if "calendar" in months:
        clocks["calendar"] = DateClock(np.zeros(table.height, np.intp), months["calendar"])
    return _Plan(census, clocks, kind, ages)


@dataclass(frozen=True)
class _Plan:
    """The first of `clocks` sets the year in which exposure is measured: of age, of the policy or of the calendar."""

    census: Census
    clocks: dict[str, Clock]
    kind: str
    ages: _Ages | None

    def rows(self) -> pl.DataFrame:
        census = self.census
        observed = np.flatnonzero(census.start < census.end)
        if not len(observed):
            raise RatefitError("No record has any time at risk in the study. Check study= and the dates or durations.")
        years = (census.end - census.start)[observed].sum() / (TICKS_A_YEAR if census.issue is None else 365.25)
        size = int(len(observed) + years * sum(12 / clock.months for clock in self.clocks.values()))
        if size > MOST_ROWS:
            raise RatefitError(
                f"The result would have about {size:,} rows, and the limit is {MOST_ROWS:,}. Take longer periods, or "
                "expose and group the records a part at a time."
            )
        blocks = np.array_split(observed, min(size // _ROWS_A_BLOCK + 1, len(observed)))
        return pl.concat(list(thread_map(self._block, blocks, size)), rechunk=False)

    def _block(self, records: Ints) -> pl.DataFrame:
        spans = Spans(records, self.census.start[records], self.census.end[records], {})
        for name, clock in self.clocks.items():
            spans = spans.cut(name, clock)
        last_rows = np.flatnonzero(np.append(spans.records[1:] != spans.records[:-1], True))
        exits = last_rows[self.census.target[records]]
        actual = np.zeros(len(spans.records), np.int32)
        actual[exits] = 1
        columns = [pl.Series(name, values.astype(np.int32)) for name, values in self._labels(spans).items()]
        if self.census.issue is not None:
            days = {"first_day": spans.start, "last_day": np.ceil(spans.end) - 1}
            columns += [pl.Series(name, day.astype(np.int32) - EPOCH).cast(pl.Date) for name, day in days.items()]
        record = pl.Series("record", spans.records.astype(np.uint32))
        return pl.DataFrame([record, *columns, self._exposure(spans, exits), pl.Series("actual", actual)])

    def _labels(self, spans: Spans) -> dict[str, Ints]:
        labels = {}
        for name, first in (("policy", 1), ("calendar", FIRST_YEAR)):
            if name in self.clocks:
                period, months = spans.periods[name], self.clocks[name].months
                labels[f"{name}_year"] = _years(period, months) + first
                if months < 12:
                    within = period if name == "policy" else period % (12 // months)
                    labels[f"{name}_{_UNIT_NAMES[months]}"] = within + 1
        if self.ages is not None:
            age = AGE_COLUMNS[self.ages.basis]
            if self.ages.at_issue is None:
                labels[age] = spans.periods["age"]
            else:
                labels[f"issue_{age}"] = self.ages.at_issue[spans.records]
                labels[age] = labels[f"issue_{age}"] + labels["policy_year"] - 1
        return labels

    def _exposure(self, spans: Spans, exits: Ints) -> pl.Series:
        time, kind = spans.end - spans.start, self.kind
        if kind == "initial":
            name, clock = min(self.clocks.items(), key=lambda item: item[1].months)
            time[exits] = clock.tick(spans.records[exits], spans.periods[name][exits] + 1) - spans.start[exits]
            kind = INITIAL_KINDS[clock.months]
        name, clock = next(iter(self.clocks.items()))
        year, years = _years(spans.periods[name], clock.months), yearly(clock)
        time /= years.tick(spans.records, year + 1) - years.tick(spans.records, year)
        return pl.Series(EXPOSURE_COLUMNS[kind], time)


def _years(periods: Ints, months: int) -> Ints:
    return periods if months == 12 else periods // (12 // months)
