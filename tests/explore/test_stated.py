"""Stated distributions, histogram edges and values of a coefficient, against R."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from plot.drawn import bars, points, words
from polars.testing import assert_frame_equal
from scipy import stats

import ratefit as rf
from ratefit.explore import distribution
from ratefit.inference.student import coefficient_test

R = json.loads(Path(__file__).with_name("stated.json").read_text(encoding="utf-8"))
PARAMS = {
    "poisson": {"lambda": 5},
    "negative_binomial": {"mu": 10, "size": 2},
    "normal": {"mean": -1, "sd": 2},
    "gamma": {"shape": 5, "rate": 3},
}


@pytest.mark.parametrize("name", PARAMS)
def test_a_stated_distribution(name):
    law = distribution(name, PARAMS[name])
    assert_allclose([*law.quantile([0.001, 0.5, 0.999]), law.density(3)], R["laws"][name], rtol=1e-10)
    assert np.isnan([law.aic, law.bic]).all()
    assert "AIC" not in repr(law)


@pytest.mark.parametrize(("params", "message"), [({"shape": 1}, "'rate'"), ({"shape": 1, "rate": 0}, "above 0")])
def test_parameters_are_checked(params, message):
    with pytest.raises(rf.RatefitError, match=message):
        distribution("gamma", params)


@pytest.mark.parametrize("kind", ["lm", "robust", "glm"])
def test_a_coefficient_against_a_value(claims, kind):
    model = rf.glm("count ~ b", claims, family="poisson") if kind == "glm" else rf.lm("a ~ b + lawyer", claims)
    vcov, expected = "HC3" if kind == "robust" else "model", R[kind]
    both, less, greater = (
        coefficient_test(model, "b", value=0.5, alternative=side, level=0.9, vcov=vcov)
        for side in ("two-sided", "less", "greater")
    )
    assert_allclose([both.statistic, less.p_value, greater.p_value, greater.interval[0]], [*expected.values()], 1e-5)
    assert both.p_value == pytest.approx(rf.wald_test(model, "b = 0.5", vcov=vcov).p_value)
    assert both.df == (None if kind == "glm" else 77)


def test_a_coefficient_must_have_an_error_of_its_own(claims):
    stated = rf.given("a ~ b", {"(Intercept)": 0, "b": 1}, family="gaussian")
    smooth = rf.lm("a ~ s(b)", claims)
    for model, name, message in [
        (stated, "b", "no standard error"),
        (stated, "B", "Did you mean 'b'"),
        (smooth, list(smooth.coef)[-1], "coefficient_test"),
    ]:
        with pytest.raises(rf.RatefitError, match=message):
            coefficient_test(model, name)


def test_unequal_bars_are_densities(claims):
    figure, loss = rf.plot.histogram(claims, "loss", bins=[0, 500.5, 1000.5, 5000.5, 1e6]), claims["loss"].to_numpy()
    assert_allclose(bars(figure, "bars")[3], R["density"])
    x, height = points(figure, "curve")
    assert_allclose(height, stats.norm.pdf(x, loss.mean(), loss.std()), atol=1e-15)
    assert "Density" in words(figure)


def test_stated_edges_round_nothing_and_count_the_rows_beyond():
    values, edges = np.random.default_rng(1).normal(size=120_000), np.linspace(0, 0.01, 21)
    figure, counts = rf.plot.histogram(values, bins=edges), np.histogram(values, edges)[0]
    assert_allclose(bars(figure, "bars")[3], counts / len(values))
    assert f"{len(values) - counts.sum():,} rows" in words(figure)
    assert "Share of rows" in words(figure)


@pytest.mark.parametrize("bins", [[1], [2, 1], [0, np.inf], [[0, 1], [2, 3]], ["a", "b"], [-9, -8]])
def test_edges_are_checked(bins):
    with pytest.raises(rf.RatefitError, match="bins"):
        rf.plot.histogram([1, 2, 3], bins=bins)


def test_values_alone_are_described(claims):
    expected = rf.describe(claims, "a")
    for values in (claims["a"], claims["a"].to_pandas()):
        assert_frame_equal(rf.describe(values), expected)
    for values in (claims["a"].to_numpy(), claims["a"].to_list()):
        assert_frame_equal(rf.describe(values)[:, 1:], expected[:, 1:])
