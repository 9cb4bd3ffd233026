import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from scipy.stats import contingency

from ratefit import RatefitError, RatefitWarning
from ratefit.explore import correlation, crosstab, independence_test


@pytest.mark.parametrize("method", ["pearson", "spearman"])
def test_matches_r(claims, r, method):
    assert_allclose(correlation(claims, list("abcdef"), method=method).drop("variable"), r[method], rtol=1e-10)


@pytest.mark.parametrize("method", ["pearson", "spearman"])
def test_gaps_are_left_out_by_pair(claims, method):
    data = claims.select("c", "d", a=pl.when(pl.col("e") > 0).then("a"), b=pl.when(pl.col("f") < 1).then("b"))
    assert_allclose(correlation(data, method=method).drop("variable"), data.to_pandas().corr(method))


@pytest.mark.parametrize("method", ["pearson", "spearman", "cramers_v"])
def test_repeats_are_rows(claims, repeated, method):
    columns = ["area", "lawyer"] if method == "cramers_v" else ["a", "loss"]
    found = correlation(claims, columns, method=method, repeats="count")
    assert_frame_equal(found, correlation(repeated, columns, method=method))


def test_cramers_v_with_empty_cells(claims):
    counts = crosstab(claims, "count", "area").drop("count").to_numpy()
    assert (counts == 0).any()
    found = correlation(claims, ["count", "area"], method="cramers_v")
    assert found["area"][0] == pytest.approx(contingency.association(counts))
    assert correlation(claims, method="cramers_v").columns == ["variable", "lawyer", "area"]


def test_independence_matches_r(claims, r):
    test = independence_test(claims, "lawyer", "area")
    assert_allclose([test.statistic, test.df, test.p_value], list(r["chi_square"].values()))
    with pytest.warns(RatefitWarning, match="rare levels"):
        independence_test(claims, "count", "area")


def test_constants_and_continuous_factors():
    with pytest.warns(RatefitWarning, match="x with y"):
        assert correlation({"x": [0.1] * 3, "y": [1, 2, 4]})["y"][0] is None
    with pytest.raises(RatefitError, match="band"):
        correlation({"x": np.arange(500.0), "g": ["a", "b"] * 250}, ["x", "g"], method="cramers_v")
