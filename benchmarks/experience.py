"""`expose` against actxps (pip install actxps), after checking that both give the same exposure and claims."""

import datetime

import actxps
import numpy as np
import polars as pl
from harness import best_of, compare

from ratefit.actuarial.experience import expose

STUDY = (datetime.date(2015, 1, 1), datetime.date(2023, 12, 31))
PERIODS_A_YEAR = {"year": 1, "quarter": 4, "month": 12}


def census(policies):
    """Issued within the study, since actxps leaves out a period that begins before it."""
    rng = np.random.default_rng(1)
    issue = np.datetime64(STUDY[0]) + rng.integers(0, 9 * 365, policies)
    term = issue + rng.exponential(12 * 365, policies).astype(int)
    left = term <= np.datetime64(STUDY[1])
    return pl.DataFrame(
        {
            "pol_num": np.arange(policies),
            "status": np.where(left, rng.choice(["Lapse", "Death"], policies, p=[0.8, 0.2]), "Active"),
            "issue_date": issue,
            "term_date": np.where(left, term, np.datetime64("NaT")),
            "sex": rng.choice(["F", "M"], policies),
            "sum_assured": rng.lognormal(11, 1, policies).round(-3),
        }
    )


def race(policies, period, container="polars"):
    data = census(policies) if container == "polars" else census(policies).to_pandas()
    clock, length = period.split("_")

    def ours():
        columns = {"policy": "pol_num", "status": "status", "issue": "issue_date", "exit": "term_date"}
        return expose(data, **columns, exit_day="included", target="Lapse", study=STUDY, period=period, kind="initial")

    def theirs():
        options = {"cal_expo": clock == "calendar", "expo_length": length, "default_status": "Active"}
        return actxps.ExposedDF(data, STUDY[1], STUDY[0], target_status="Lapse", **options).data

    check(ours(), theirs(), period)
    compare(f"expose, {policies:,} policies, {period}, {container}", best_of(ours), {"actxps": best_of(theirs)}, 2)


def check(ours, theirs, period):
    """actxps counts each quarter or month as 1, whatever its days. It gives a new lapse the whole calendar period."""
    theirs = theirs.filter(pl.col("exposure") > 0)
    # Its count of policy months is one out for some exits near the end of a month.
    assert abs(ours.height - theirs.height) <= (ours.height // 10_000 if period == "policy_month" else 0)
    assert ours["actual"].sum() == (theirs["status"] == "Lapse").sum()
    exposure = ours.select(pl.col("^initial.*$")).to_series() * PERIODS_A_YEAR[period.split("_")[1]]
    assert abs(exposure.sum() / theirs["exposure"].sum() - 1) < (1e-12 if period == "policy_year" else 0.01)


if __name__ == "__main__":
    for policies in (1_000, 1_000_000):
        race(policies, "policy_year")
        race(policies, "policy_year", "pandas")
        race(policies, "calendar_year")
    race(100_000, "policy_month")
    race(100_000, "calendar_quarter")
