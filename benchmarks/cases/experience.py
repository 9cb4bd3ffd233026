"""Experience studies. A census has a policy for every four rows of the size, or forty for months and quarters."""

import numpy as np
import polars as pl
from registry import NO_PEER, pandas, polars, topic, untimed
from tables import STUDY, mortality
from timing import prepared

import ratefit as rf

from .models import Lazy, column

case = topic("experience", table="lives")
of_table = topic("experience", table="lives", via=("polars",), sized=False, alone=NO_PEER)
actxps, special = Lazy("actxps"), Lazy("scipy.special")
PERIODS_A_YEAR = {"year": 1, "quarter": 4, "month": 12}
AGES = np.arange(20, 111)
RATES = pl.DataFrame({"age": AGES, "qx": mortality(AGES)})
untimed("gives a stored value", "select_period", "RateTable.")


def expose(period, table):
    """actxps counts each quarter or month as 1, whatever its days. It gives a new lapse the whole calendar period."""
    clock, length = period.split("_")

    def ours(source):
        columns = {"policy": "pol_num", "status": "status", "issue": "issue_date", "exit": "term_date"}
        options = {"exit_day": "included", "target": "Lapse", "study": STUDY, "period": period, "kind": "initial"}
        return rf.expose(source.data, **columns, **options)

    def our_totals(rows):
        return len(rows), rows["actual"].sum(), rows.select("^initial.*$").to_series().sum() * PERIODS_A_YEAR[length]

    def theirs(frame):
        options = {"cal_expo": clock == "calendar", "expo_length": length, "default_status": "Active"}
        return actxps.ExposedDF(frame, STUDY[1], STUDY[0], target_status="Lapse", **options).data

    def their_totals(rows):
        rows = rows.filter(pl.col("exposure") > 0)
        return len(rows), (rows["status"] == "Lapse").sum(), rows["exposure"].sum()

    peer, tolerance = polars(theirs, "actxps", answer=their_totals), 1e-10 if period == "policy_year" else 0.01
    case(f"expose, {period}", ours, peer, table=table, answer=our_totals, tolerance=tolerance)


expose("policy_year", "census")
expose("calendar_year", "census")
expose("policy_month", "short_census")
expose("calendar_quarter", "short_census")


@prepared
def standard():
    return rf.read_table(RATES, age_basis="exact")


@prepared
def regression(source):
    return rf.glm("actual ~ sex", source.data, family="poisson", exposure="standard")


def expected(frame):
    force = pl.col("age_exact").replace_strict(AGES, -np.log1p(-mortality(AGES)))
    return frame.with_columns(expected=force * pl.col("central_exposure"))["expected"]


def ratios(frame):
    totals = frame.group_by(KEYS).agg(pl.sum("actual", "standard")).sort(KEYS)
    actual, base = totals["actual"].to_numpy(), totals["standard"].to_numpy()
    lower, upper = special.gammaincinv(actual, 0.025) / base, special.gammaincinv(actual + 1, 0.975) / base
    return totals.with_columns(ratio=actual / base, lower=lower, upper=upper)["upper"]


KEYS, SUMS = ["sex", "age_exact"], ["central_exposure", "actual"]
case(
    "group",
    lambda s: rf.group(s.data, KEYS, SUMS),
    polars(lambda d: d.group_by(KEYS).agg(pl.col(SUMS).sum(), pl.len()).sort(KEYS)[SUMS]),
    pandas(lambda d: d.groupby(KEYS).agg(e=(SUMS[0], "sum"), a=(SUMS[1], "sum"), n=("actual", "size"))[["e", "a"]]),
    columns=" ".join(KEYS + SUMS),
    answer=column(*SUMS),
)
case("expected", lambda s: rf.expected(s.data, standard()), polars(expected), answer=column("expected"))
case(
    "actual_vs_expected, by count",
    lambda s: rf.actual_vs_expected(s.data, "actual", "standard", KEYS),
    polars(ratios),
    columns="sex age_exact actual standard",
    answer=column("upper"),
)
case(
    "actual_vs_expected, by amount in clusters",
    lambda s: rf.actual_vs_expected(s.data, "actual", "standard", "sex", amount="pension", cluster="life"),
    alone=NO_PEER,
)
case(
    "graduation_tests",
    lambda s: rf.graduation_tests(s.data, "actual", "standard", "age_exact", parameters=0),
    alone=NO_PEER,
)
of_table("read_table", lambda s: rf.read_table(RATES, age_basis="exact"))
of_table("read_improvement", lambda s: rf.read_improvement({"age": AGES, "rate": 0.01}))
of_table(
    "adjusted_table", lambda s: rf.adjusted_table(standard(), regression(s), kind="central", levels={"sex": ["F", "M"]})
)
of_table("RateTable.on_basis", lambda s: standard().on_basis("last"))
of_table("RateTable.write", lambda s: standard().write(s.path("table.csv")))
