import calendar
from collections import defaultdict
from datetime import date, timedelta
from itertools import count

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ratefit as rf
from ratefit.actuarial.experience import exposure

DAY = timedelta(1)
MONTHS = {"year": 12, "quarter": 3, "month": 1}
DATED = {"policy": "id", "status": "status", "target": "death", "issue": "issue", "exit": "exit"}
DATED |= {"exit_day": "included", "study": ("2019-01-01", "2021-12-31"), "period": "policy_year", "kind": "central"}
TIMED = {"policy": None, "status": "died", "target": True, "duration": "time", "unit": "years"}
TIMED |= {"period": "policy_year", "kind": "central"}


def months_on(day, months):
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    return date(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))


def periods_since(origin, day, months):
    return next(
        k
        for k in count(max((day.year - origin.year - 1) * 12 // months, 0))
        if months_on(origin, (k + 1) * months) > day
    )


def day_by_day(record, study, periods, kind, basis, exit_day):
    """Exposure and claims by cell, from a walk through the calendar."""
    birth, issue, entry, exit, died = record
    steps = {period.split("_")[0]: MONTHS[period.split("_")[1]] for period in periods}
    if basis not in (None, "exact"):
        steps.setdefault("policy", 12)
    origins = {"age": birth, "policy": issue, "calendar": date(2000, 1, 1)}
    clocks = ({"age": 12} if basis == "exact" else {}) | dict(sorted(steps.items(), reverse=True))
    main, finest = next(iter(clocks)), min(clocks, key=clocks.get)

    def year_length(day):
        years = periods_since(origins[main], day, 12)
        return (months_on(origins[main], 12 * years + 12) - months_on(origins[main], 12 * years)).days

    def cell(day):
        labels = {}
        if "policy" in steps:
            labels["policy_year"] = periods_since(issue, day, 12) + 1
            if steps["policy"] < 12:
                unit = "quarter" if steps["policy"] == 3 else "month"
                labels[f"policy_{unit}"] = periods_since(issue, day, steps["policy"]) + 1
        if "calendar" in steps:
            within = {1: {"calendar_month": day.month}, 3: {"calendar_quarter": (day.month + 2) // 3}, 12: {}}
            labels |= {"calendar_year": day.year} | within[steps["calendar"]]
        if basis == "exact":
            labels["age_exact"] = periods_since(birth, day, 12)
        elif basis:
            at_issue = (periods_since(birth, issue, 1) + {"last": 0, "nearest": 6, "next": 12}[basis]) // 12
            labels |= {f"issue_age_{basis}": at_issue, f"age_{basis}": at_issue + labels["policy_year"] - 1}
        return tuple(labels.items())

    final = exit and (exit if exit_day == "included" else exit - DAY)
    cells, days, day = defaultdict(lambda: [0.0, 0]), defaultdict(list), max(entry, study[0])
    while day <= min(final or study[1], study[1]):
        here, length = cell(day), year_length(day)
        cells[here][0] += 1 / length
        days[here].append(day)
        if died and day == final:
            cells[here][1] = 1
            if kind == "initial":
                step = clocks[finest]
                end = months_on(origins[finest], (periods_since(origins[finest], day, step) + 1) * step)
                cells[here][0] += ((end - day).days - 1) / length
        day += DAY
    return [(dict(here), days[here][0], days[here][-1], *values) for here, values in cells.items()]


AWKWARD = [date(2020, 2, 29), date(2020, 2, 28), date(2020, 3, 1), date(2019, 2, 28), date(2016, 2, 29)]
AWKWARD += [date(2019, 8, 31), date(2020, 1, 31), date(2019, 12, 31), date(2020, 1, 1), date(2019, 11, 30)]
days = st.sampled_from(AWKWARD) | st.dates(date(2018, 1, 1), date(2021, 12, 31))


@st.composite
def studies(draw):
    study = sorted([draw(days), draw(days) + DAY * draw(st.sampled_from([0, 365, 366]))])
    records = [(date(1960, 2, 29), study[0], study[0], study[0] + DAY, True)]
    for _ in range(draw(st.integers(1, 3))):
        issue = draw(days)
        birth = months_on(issue, -draw(st.sampled_from([480, 486, 485, 48, 0]))) - DAY * draw(
            st.sampled_from([0, 1, 99])
        )
        entry = issue + DAY * draw(st.sampled_from([0, 0, 40, 366]))
        edges = [months_on(issue, months) for months in (1, 3, 12, 24, 48)] + study + [draw(days)]
        exit = draw(st.sampled_from(edges)) + DAY * draw(st.integers(-1, 1))
        records.append((birth, issue, entry, *((exit, draw(st.booleans())) if exit > entry else (None, False))))
    return records, study


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    studies(),
    st.sampled_from(
        [[p] for p in exposure.PERIODS] + [["calendar_year", "policy_year"], ["policy_quarter", "calendar_month"]]
    ),
    st.sampled_from(["central", "initial"]),
    st.sampled_from([None, "last", "nearest", "next", "exact"]),
    st.sampled_from(["included", "excluded"]),
)
def test_equals_a_count_of_days(drawn, periods, kind, basis, exit_day):
    records, study = drawn
    data = pl.DataFrame(records, ["birth", "issue", "entry", "exit", "status"], orient="row").with_row_index("id")
    options = {"target": True, "entry": "entry", "study": study, "period": periods, "kind": kind, "exit_day": exit_day}
    rows = rf.expose(data, **DATED | options, birth=basis and "birth", age_basis=basis, keep="id")
    wanted = [
        (i, *cell) for i, r in enumerate(records) for cell in day_by_day(r, study, periods, kind, basis, exit_day)
    ]
    assert rows.height == len(wanted)
    for row, (record, labels, first, last, years, claims) in zip(rows.iter_rows(named=True), wanted):
        assert row.pop(rows.columns[-2]) == pytest.approx(years, abs=1e-12)
        assert row == {"id": record, **labels, "first_day": first, "last_day": last, "actual": claims}


def census(**changes):
    columns = {"id": [1, 2, 3], "status": ["active", "death", "lapse"], "sex": ["F", "M", "F"]}
    columns |= {"issue": [date(2016, 2, 29), date(2019, 5, 5), date(2020, 1, 1)]}
    return pl.DataFrame(columns | {"exit": [None, date(2020, 5, 5), date(2020, 7, 1)]} | changes)


def test_an_exit_on_an_anniversary_falls_where_exit_day_says():
    for exit_day, year in (("included", 2), ("excluded", 1)):
        rows = rf.expose(census(), **DATED | {"exit_day": exit_day})
        assert rows.filter(actual=1).select("id", "policy_year").rows() == [(2, year)]


def test_only_the_target_runs_on_and_the_column_names_the_kind():
    rows = rf.expose(census(), **DATED | {"kind": "initial"})
    assert rows.filter(pl.col("id") > 1)["initial_exposure"].to_list() == [1, 1, 183 / 366]
    assert "status" not in rows.columns
    both = rf.expose(census(), **DATED | {"kind": "initial", "target": ["death", "lapse"], "period": "policy_month"})
    assert both["actual"].sum() == 2
    assert "initial_monthly_exposure" in both.columns


def test_pandas_text_dates_files_and_blocks_change_nothing(tmp_path, monkeypatch):
    wanted = rf.expose(census(), **DATED, keep="id")
    census().write_csv(tmp_path / "census.csv")
    monkeypatch.setattr(exposure, "_ROWS_A_BLOCK", 2)
    far = census(exit=[date(9999, 12, 31), date(2020, 5, 5), date(2020, 7, 1)])
    for data in (census().to_pandas(), tmp_path / "census.csv", pd.read_csv(tmp_path / "census.csv"), far):
        assert rf.expose(data, **DATED, keep="id").equals(wanted)


def test_durations_are_cut_at_anniversaries_or_birthdays():
    data = {"age": [60.1, 70.5], "time": [1.9, 2.0], "died": [0, 1]}
    rows = rf.expose(data, **TIMED, entry_age="age", age_basis="nearest")
    assert rows.select("policy_year", "age_nearest", "actual").rows() == [
        (1, 60, 0),
        (2, 61, 0),
        (1, 71, 0),
        (2, 72, 1),
    ]
    rows = rf.expose(data | {"age": [60.0, 70.5]}, **TIMED, entry_age="age", age_basis="next")
    assert rows["age_next"].to_list() == [60, 61, 71, 72]
    rows = rf.expose(data, **TIMED | {"target": 1, "kind": "initial"}, entry_age="age", age_basis="exact")
    assert rows["age_exact"].to_list() == [60, 61, 61, 70, 71, 71, 72]
    assert rows["initial_exposure"].to_list() == pytest.approx([0.9, 0.1, 0.9, 0.5, 0.5, 0.5, 1.0])


@pytest.mark.parametrize("dated", [{}, {"issue": "issue"}])
def test_durations_keep_their_total(dated):
    rng = np.random.default_rng(1)
    data = {"time": rng.uniform(0.01, 60, 500).round(2), "died": rng.random(500) < 0.3}
    data["issue"] = np.datetime64("1995-01-01") + rng.integers(0, 4000, 500)
    period = ["policy_quarter", "calendar_year"] if dated else "policy_quarter"
    rows = rf.expose(data, **TIMED | {"unit": "quarters", "period": period}, **dated)
    assert rows["central_exposure"].sum() == pytest.approx(data["time"].sum() / 4, rel=1e-12)
    assert rows["actual"].sum() == data["died"].sum()


def test_records_of_one_policy_may_follow_each_other_but_not_overlap():
    data = census(id=[7, 7, 8], issue=[date(2019, 1, 1)] * 3, exit=[date(2020, 1, 1), date(2020, 5, 5), None])
    data = data.with_columns(status=pl.Series(["changed", "death", "active"]))
    data = data.with_columns(entry=pl.Series([date(2019, 1, 1), date(2020, 1, 1), date(2019, 1, 1)]))
    rows = rf.expose(data, **DATED | {"exit_day": "excluded"}, entry="entry")
    assert rows.filter(id=7)["central_exposure"].to_list() == [1, 125 / 366]
    with pytest.raises(rf.RatefitError, match=r"overlap in 1 place: rows 1 and 2 \(7\)"):
        rf.expose(data, **DATED, entry="entry")


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"exit": [None, date(2019, 5, 4), None]}, {}, r"before the entry.*\(row 2, counted from 1\)"),
        ({"exit": [None, None, date(2021, 1, 1)]}, {}, r"target exit but 'exit' has a gap.*row 2"),
        ({"exit": [None, date(2019, 5, 5), None]}, {"exit_day": "excluded"}, "moment of entry.*row 2"),
        ({"issue": [None, date(2019, 5, 5), date(2019, 5, 5)]}, {}, "'issue' has a gap.*row 1"),
        ({"issue": [date(1, 1, 1)] * 3}, {}, "not in the years"),
        ({"issue": [20190101] * 3}, {}, "not dates"),
        ({"issue": ["01-02-03"] * 3}, {}, "text other than a date"),
        ({"status": ["active", "death", None]}, {}, "'status' has a gap.*row 3"),
        ({"id": [1, 1, 3]}, {}, "rows 1 and 2"),
        ({"actual": [1, 1, 3]}, {}, "already has a column named 'actual'"),
        ({"born": [date(2018, 1, 1)] * 3}, {"birth": "born", "age_basis": "last"}, "after the issue date.*row 1"),
        ({"born": [date(1950, 1, 1)] * 3}, {"birth": "born"}, "needs age_basis="),
        ({}, {"age_basis": "last"}, "needs birth="),
        ({}, {"target": "Death"}, "Did you mean 'death'"),
        ({}, {"exit_day": None}, "needs exit_day="),
        ({}, {"study": ("2021-01-01", "2020-01-01")}, "first day and then the last"),
        ({}, {"study": ("2001-01-01", "2002-01-01")}, "No record has any time"),
        ({}, {"period": ["policy_year", "policy_month"]}, "one of each"),
        ({}, {"duration": "id"}, "either exit="),
    ],
)
def test_bad_input_is_named(columns, options, message):
    with pytest.raises(rf.RatefitError, match=message):
        rf.expose(census(**columns), **DATED | options)


@pytest.mark.parametrize(
    ("time", "options", "message"),
    [(-1.0, {}, "negative"), (900.0, {}, "over 150 years"), (1.0, {"period": "calendar_year"}, "issue=")],
)
def test_bad_durations_are_named(time, options, message):
    with pytest.raises(rf.RatefitError, match=message):
        rf.expose({"time": [time], "died": [True]}, **TIMED | options)


def test_an_exit_without_its_date_is_pointed_out():
    data = pl.concat([census(), census(id=[4, 5, 6], exit=[None, date(2020, 5, 5), None])])
    with pytest.warns(rf.RatefitWarning, match="1 record with the status 'lapse' but no exit date"):
        rf.expose(data, **DATED)


def test_too_many_rows_are_refused_before_they_are_made():
    data = {"time": np.full(400_000, 140.0), "died": np.zeros(400_000, bool)}
    with pytest.raises(rf.RatefitError, match="the limit is 500,000,000"):
        rf.expose(data, **TIMED | {"period": "policy_month"})
