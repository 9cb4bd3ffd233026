"""Clocks that tick every month, quarter or year from each record's own origin, and spans of time cut by them.

A span runs from just after `start` up to and including `end`, so an exit at a tick belongs to the period it ends.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from ratefit.arrays import Floats, Ints

FIRST_YEAR, LAST_YEAR = 1800, 2199
# Times on the calendar are days since the start of FIRST_YEAR. This is where 1970 begins.
EPOCH = -int(np.datetime64(f"{FIRST_YEAR}-01-01").astype(np.int64))
# Times without a calendar are whole numbers of these, so that 60.1 + 0.9 is a birthday and leaves no sliver.
TICKS_A_YEAR = 12e11


@cache
def _calendar() -> tuple[Floats, Ints]:
    """The time at which day d of month m begins, at 31 m + d and held to the month's last day; each day's month."""
    months = np.arange(f"{FIRST_YEAR}-01", f"{LAST_YEAR + 200}-01", dtype="datetime64[M]")
    firsts = months.astype("datetime64[D]").astype(np.int64) + EPOCH
    lengths = np.diff(firsts)
    days = firsts[:-1, None] + np.minimum(np.arange(31), lengths[:, None] - 1)
    return days.ravel().astype(np.float64), np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)


@dataclass(frozen=True)
class DateClock:
    """Ticks on the origin's day of the month, or on the last day of a shorter month. Period 0 starts at the origin."""

    origins: Ints  # 31 · month + day
    months: int

    @classmethod
    def since(cls, dates: Floats, months: int) -> "DateClock":
        days, month_of = _calendar()
        month = month_of.take(dates.astype(np.intp)) * np.intp(31)
        return cls(month + (dates - days.take(month)).astype(np.intp), months)

    def tick(self, records: Ints | slice, period: Ints) -> Floats:
        return _calendar()[0].take(self.origins[records] + period * (31 * self.months))

    def period(self, records: Ints | slice, time: Floats) -> Ints:
        """The last period to start at or before `time`."""
        period = (_calendar()[1].take(time.astype(np.intp)) - self.origins[records] // 31) // self.months
        return period - (self.tick(records, period) > time)


@dataclass(frozen=True)
class EvenClock:
    """Ticks at equal twelfths of a year, for records that have no dates."""

    origins: Floats
    months: int

    def tick(self, records: Ints | slice, period: Ints) -> Floats:
        return self.origins[records] + period * (self.months * TICKS_A_YEAR / 12)

    def period(self, records: Ints | slice, time: Floats) -> Ints:
        return np.floor((time - self.origins[records]) / (self.months * TICKS_A_YEAR / 12)).astype(np.intp)


Clock = DateClock | EvenClock


def yearly(clock: Clock) -> Clock:
    return replace(clock, months=12)


@dataclass(frozen=True)
class Spans:
    """Stretches of time in order, each of one record. `periods` holds their period on each clock that cut them."""

    records: Ints
    start: Floats
    end: Floats
    periods: dict[str, Ints]

    def cut(self, name: str, clock: Clock) -> "Spans":
        first, last = clock.period(self.records, self.start), clock.period(self.records, self.end)
        pieces = last - first + (clock.tick(self.records, last) < self.end)
        ends = np.cumsum(pieces)
        heads = ends - pieces
        records = self.records.repeat(pieces)
        period = (first - heads).repeat(pieces)
        period += np.arange(len(period))
        start = clock.tick(records, period)
        start[heads] = self.start
        end = np.empty_like(start)
        end[:-1] = start[1:]
        end[ends - 1] = self.end
        earlier = {other: values.repeat(pieces) for other, values in self.periods.items()}
        return Spans(records, start, end, earlier | {name: period})
