"""describe and one_way against pandas, on small and large frames of both libraries."""

import numpy as np
import polars as pl
from harness import best_of, compare

import ratefit as rf

NUMBERS = ["age", "value", "exposure", "claims", "amount"]


def portfolio(rows):
    generator = np.random.default_rng(0)
    exposure = generator.uniform(0.05, 1, rows)
    claims = generator.poisson(0.1 * exposure)
    return pl.DataFrame(
        {
            "region": pl.Series([f"R{number}" for number in range(22)]).gather(generator.integers(22, size=rows)),
            "age": generator.integers(18, 90, rows),
            "value": generator.lognormal(9, 0.7, rows),
            "exposure": exposure,
            "claims": claims,
            "amount": generator.gamma(1.5 * claims, 1200),
        }
    )


def pandas_one_way(frame, by):
    groups = frame.groupby(by)
    sums = groups[["exposure", "claims", "amount"]].sum()
    sums["n"] = groups.size()
    sums["frequency"] = sums["claims"] / sums["exposure"]
    sums["severity"] = sums["amount"] / sums["claims"]
    sums["loss_cost"] = sums["amount"] / sums["exposure"]
    return sums


def our_one_way(frame, by):
    return rf.one_way(frame, by, exposure="exposure", claims="claims", amount="amount")


# pandas' describe is timed as it comes, although it leaves out the skewness and kurtosis that ours computes.
JOBS = {
    "describe": (rf.describe, lambda d: d.describe()),
    "describe one column": (lambda d: rf.describe(d, "value"), lambda d: d["value"].describe()),
    "describe by region": (lambda d: rf.describe(d, by="region"), lambda d: d.groupby("region")[NUMBERS].describe()),
    "one_way by text": (lambda d: our_one_way(d, "region"), lambda d: pandas_one_way(d, "region")),
    "one_way by number": (lambda d: our_one_way(d, "age"), lambda d: pandas_one_way(d, "age")),
}


def main(sizes=(1_000, 100_000, 5_000_000)):
    for rows in sizes:
        frame = portfolio(rows)
        frames = {"polars": frame, "pandas": frame.to_pandas()}
        for job, (ours, theirs) in JOBS.items():
            peer = {"pandas": best_of(lambda: theirs(frames["pandas"]))}  # noqa: B023
            for library, data in frames.items():
                compare(f"{job}, {rows:,} rows, from {library}", best_of(lambda: ours(data)), peer, 2)  # noqa: B023


if __name__ == "__main__":
    main()
