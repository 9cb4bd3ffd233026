from fractions import Fraction
from statistics import mean, stdev

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from scipy import stats

from ratefit import RatefitError
from ratefit.explore import describe


def test_matches_r(claims, r):
    row = describe(claims, "loss").row(0)
    assert row[:3] == ("loss", 80, 0)
    assert_allclose(row[3:], r["describe"], rtol=1e-10)


@pytest.mark.parametrize("groups", [1, 7, 3000])
@pytest.mark.parametrize("share_of_zeros", [0, 0.8])
def test_long_and_short_groups_match_numpy(groups, share_of_zeros):
    generator = np.random.default_rng(1)
    x, g = generator.gamma(2, size=100_001).round(3), generator.integers(groups, size=100_001)
    x[generator.random(len(x)) < share_of_zeros] = 0
    x[::50] = np.nan
    untouched = x.copy()
    found = describe(pl.DataFrame({"x": x, "g": g}), "x", by="g", percentiles=[0.995])
    for group in {0, groups // 3, groups - 1}:
        v = x[(g == group) & ~np.isnan(x)]
        middle, *others, top = np.quantile(v, [0.5, 0, 1, 0.25, 0.75, 0.995])
        counts = [len(v), np.isnan(x[g == group]).sum()]
        want = [*counts, v.mean(), middle, v.std(ddof=1), *others, stats.skew(v), stats.kurtosis(v), top]
        assert_allclose(found.row(group)[2:], want, rtol=1e-10)
    assert found.columns[-1] == "q99.5"
    np.testing.assert_array_equal(x, untouched)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 2), st.none() | st.integers(-9, 9), st.integers(0, 4)), min_size=1))
def test_repeats_are_repeated_rows(rows):
    rows = [*rows, *((group, None, 1) for group in range(3))]
    schema = {"g": pl.Int64, "x": pl.Float64, "r": pl.Int64}
    short = pl.DataFrame(rows, schema, orient="row")
    long = pl.DataFrame([row for row in rows for _ in range(row[2])], schema, orient="row")
    assert_frame_equal(describe(short, "x", by="g", repeats="r"), describe(long, "x", by="g"), abs_tol=1e-12)


def test_weights_match_cov_wt_and_have_no_unit(claims, repeated, r):
    weighted = describe(claims, "loss", weights="years")
    assert_allclose(weighted.select("mean", "sd").row(0), r["weighted"], rtol=1e-10)
    assert_frame_equal(weighted, describe(claims, "loss", weights="years * 365"))
    assert_frame_equal(describe(claims, "loss", weights="years * 0 + 0.1"), describe(claims, "loss"))
    assert_frame_equal(
        describe(claims, "loss", by="area", weights="years", repeats="count"),
        describe(repeated, "loss", by="area", weights="years"),
    )


def test_weighted_median_follows_the_weight():
    data = {"x": np.arange(100.0), "w": np.where(np.arange(100) < 20, 1, 1e-9)}
    assert describe(data, "x", weights="w")["median"][0] == pytest.approx(9.5)


def test_large_offset_costs_no_digits():
    values = [1e9 + 0.2] + [1e9 + 0.1, 1e9 + 0.3] * 500
    exact = list(map(Fraction, values))
    found = describe({"x": values})
    assert found["mean"][0] == float(mean(exact))
    assert found["sd"][0] == pytest.approx(float(stdev(exact)), rel=1e-13)


def test_what_is_undefined_is_null():
    data = {"same": [0.1] * 3, "one": [None, 2.0, np.nan], "none": [np.nan] * 3, "wild": [1, 2, np.inf]}
    same, one, none, wild = describe(data).rows(named=True)
    assert (same["mean"], same["sd"], same["skewness"]) == (0.1, 0, None)
    assert (one["n"], one["missing"], one["median"], one["sd"]) == (1, 2, 2, None)
    assert (none["n"], none["mean"]) == (0, None)
    assert (wild["mean"], wild["median"], wild["max"], wild["sd"]) == (np.inf, 2, np.inf, None)


def test_no_rows(claims):
    assert describe(claims.clear(), "loss")["n"].to_list() == [0]
    assert describe(claims.clear(), "loss", by="area").is_empty()


def test_expressions_conditions_and_pandas(claims):
    found = describe(claims, ["log(loss)", "count > 0"], where="area == 'A'")
    rows = claims.filter(area="A")
    assert_allclose(found["mean"], [rows["loss"].log().mean(), (rows["count"] > 0).mean()])
    mixed = claims.to_pandas().assign(junk=[1, "a"] * 40)
    assert_frame_equal(describe(mixed, by=["area", "lawyer"]), describe(claims, by=["area", "lawyer"]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": "area"}, "'area' holds String"),
        ({"columns": "los"}, "loss"),
        ({"columns": [3]}, "names of columns"),
        ({"repeats": "years"}, "'years' is not a whole number"),
        ({"weights": "a"}, "'a' is negative"),
        ({"percentiles": [95]}, "between 0 and 1"),
    ],
)
def test_bad_input(claims, options, message):
    with pytest.raises(RatefitError, match=message):
        describe(claims, **options)


@pytest.mark.parametrize(
    "make",
    [
        lambda random, n: random.normal(size=n),
        lambda random, n: random.gamma(random.poisson(0.3, n)),
        lambda random, n: random.integers(4, size=n) * 1.0,
        lambda random, n: np.arange(n) * 1.0,
        lambda random, n: np.arange(n) // (n // 2) * 1.0,
        *(lambda random, n, k=k: np.arange(n) % k + random.random(n) for k in (35, 73)),  # in step with the sample
    ],
)
@pytest.mark.parametrize("rows", [20_000, 140_001])
def test_percentiles_of_long_columns_are_exact(make, rows):
    values, shares = make(np.random.default_rng(1), rows), [0, 0.25, 0.5, 0.75, 1, 1e-5, 0.74, 0.9999]
    row = describe({"x": values}, percentiles=shares[5:]).row(0, named=True)
    found = [row[name] for name in ("min", "q25", "median", "q75", "max", "q0.001", "q74", "q99.99")]
    np.testing.assert_allclose(found, np.quantile(values, shares), 1e-12)
