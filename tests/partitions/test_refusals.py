"""Splitting, studies of experience and reserving refuse data in partitions under their own names."""

import polars as pl
import pytest
from book import book, dask_frame

import ratefit as rf

RATES = pl.DataFrame({"age_last": [40, 41], "qx": [0.01, 0.02]})
REFUSED = {
    "split": rf.split,
    "resample": lambda d: rf.resample(d, "fuel", method="down"),
    "expose": lambda d: rf.expose(d, policy=None, status="fuel", target="a", period="policy_year", kind="central"),
    "expected": lambda d: rf.expected(d, rf.read_table(RATES)),
    "graduation_tests": lambda d: rf.graduation_tests(d, "claims", "value", "size", parameters=0),
    "read_table": rf.read_table,
    "read_improvement": rf.read_improvement,
    "reserve": lambda d: rf.reserve(d, cumulative=True),
}


@pytest.mark.parametrize("partitioned", [rf.scan, dask_frame])
@pytest.mark.parametrize("name", REFUSED)
def test_the_refusal_names_the_function(name, partitioned):
    with pytest.raises(rf.RatefitError, match=rf"^{name}\(\) needs all the rows in memory"):
        REFUSED[name](partitioned(book()))
