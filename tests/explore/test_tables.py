import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

from ratefit import RatefitError
from ratefit.explore import crosstab, one_way


def test_one_way_matches_pandas(claims):
    frame = claims.to_pandas()
    sums = frame.groupby("area")[["years", "count", "loss"]].sum()
    found = one_way(frame, "area", exposure="years", claims="count", amount="loss")
    assert found["area"].to_list() == ["A", "B", "C"]
    assert_allclose(found.select("exposure", "claims", "amount"), sums)
    assert_allclose(found["frequency"], sums["count"] / sums["years"])
    assert_allclose(found["severity"], sums["loss"] / sums["count"])
    assert_allclose(found["loss_cost"], sums["loss"] / sums["years"])


@pytest.mark.parametrize(
    ("key", "levels"),
    [
        (["B", None, "a", "C"], ["a", "B", "C", None]),
        (pl.Series(["B", None, "a", "C"], dtype=pl.Categorical), ["a", "B", "C", None]),
        (pl.Series(["low", "high", None, "low"], dtype=pl.Enum(["low", "mid", "high"])), ["low", "high", None]),
        (pl.Series([10, np.nan, 9, None], dtype=pl.Float64), [9, 10, None]),
        ([True, False, None, True], [False, True, None]),
    ],
)
def test_levels_are_in_order_with_gaps_last(key, levels):
    found = one_way({"g": key}, "g")
    assert found["g"].to_list() == levels
    assert found["n"].sum() == 4
    assert crosstab({"g": key}, "g", "g")["g"].to_list() == levels


def test_narrow_integers_do_not_overflow_and_no_claims_have_no_severity():
    data = {"g": ["a", "a", "b"], "paid": np.array([2e9, 2e9, 0], np.int32), "claim": [True, True, False]}
    found = one_way(data, "g", claims="claim", amount="paid")
    assert found.select("amount", "frequency", "severity").rows() == [(4e9, 1, 2e9), (0, 0, None)]


def test_bands(claims):
    found = one_way(claims, "band(years, c(0.5))", claims="count")
    assert found["n"].to_list() == [(claims["years"] < 0.5).sum(), (claims["years"] >= 0.5).sum()]


@pytest.mark.parametrize(
    ("value", "message"), [(None, "gap"), (np.nan, "gap"), (np.inf, "infinite"), (-1.0, "negative")]
)
def test_bad_exposure_is_refused(value, message):
    with pytest.raises(RatefitError, match=f"'years' .*{message} in 1 row"):
        one_way({"g": ["a", "a"], "years": [2.0, value]}, "g", exposure="years")


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [({}, {}), ({"totals": True}, {"margins": True})]
    + [({"share": a}, {"normalize": b}) for a, b in [("row", "index"), ("column", "columns"), ("all", "all")]],
)
def test_counts_match_pandas(claims, ours, theirs):
    frame = claims.to_pandas()
    want = pd.crosstab(frame["count"], frame["area"], **theirs)
    assert_allclose(crosstab(claims, "count", "area", **ours).drop("count"), want)


@pytest.mark.parametrize("statistic", ["sum", "mean"])
def test_pivot_matches_pandas_and_repeats_are_rows(claims, repeated, statistic):
    want = repeated.to_pandas().pivot_table("loss", "area", "lawyer", statistic, margins=True)
    found = crosstab(claims, "area", "lawyer", totals=True, repeats="count", **{statistic: "loss"})
    assert_allclose(found.drop("area"), want)
    assert_frame_equal(crosstab(claims, "area", "lawyer", repeats="count"), crosstab(repeated, "area", "lawyer"))


def test_headings():
    data = {"a": ["x", "y", "y"], "b": [1.0, 2.5, None], "c": ["a", "b", "b"]}
    assert crosstab(data, "a", "b").columns == ["a", "1", "2.5", "(missing)"]
    with pytest.raises(RatefitError, match="two columns named 'a'"):
        crosstab(data, "a", "c")
    with pytest.raises(RatefitError, match="band"):
        crosstab({"x": np.arange(3000)}, "x", "x")


@pytest.mark.parametrize("rows", [20_000, 300_000])
@pytest.mark.parametrize(
    "levels",
    [
        pl.Series([-3, 0, 7], dtype=pl.Int8),
        pl.Series([2**62, 2**62 + 1, 2**62 + 9]),
        pl.Series([1, 2, 10**9]),
        pl.Series(["a", "B", None]),
        pl.Series(["a", "B", None], dtype=pl.Categorical),
        pl.Series(["low", "high", None], dtype=pl.Enum(["low", "mid", "high"])),
    ],
)
def test_long_tables_add_up_exactly(levels, rows):
    random = np.random.default_rng(1)
    which = np.append(random.integers(2, size=rows - 1), 2)  # the last level is in the last row alone
    cents = random.integers(10**13, size=rows)
    found = one_way(
        {"g": levels.gather(which), "cents": cents, "years": cents / 8}, "g", amount="cents", exposure="years"
    )
    assert found["g"].equals(levels, check_dtypes=True)
    assert found["n"].to_list() == np.bincount(which).tolist()
    assert found["amount"].to_list() == [cents[which == level].sum() for level in range(3)]
    assert_allclose(found["exposure"], found["amount"] / 8)


def test_unsigned_amounts_too_large_for_int64_are_added_as_floats():
    data = {"area": ["a", "a", "b"], "paid": np.array([2**63, 2**63, 5], np.uint64)}
    assert one_way(data, "area", amount="paid")["amount"].to_list() == [2.0**64, 5]
