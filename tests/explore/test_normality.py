import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from ratefit import RatefitError
from ratefit.explore import ladder, normality_test, power_transform


def test_shapiro_wilk_matches_r(claims, r):
    test = normality_test(claims["a"])
    assert_allclose([test.statistic, test.p_value], list(r["shapiro"].values()), rtol=1e-6)


def test_jarque_bera_matches_scipy(claims):
    test = normality_test(claims["a"], "jarque_bera")
    assert_allclose([test.statistic, test.p_value], stats.jarque_bera(claims["a"]))


@pytest.mark.parametrize(
    ("last", "statistic", "p_value"),
    [
        (4.5, 0.1474206988, 0.9576297652),
        (12, 0.2073621909, 0.8437621702),
        (16, 0.5850830287, 0.1116655899),
        (19, 0.9711947417, 0.01127589729),
        (30, 2.338281473, 3.529023985e-06),
    ],
)
def test_anderson_darling_matches_statsmodels_normal_ad(last, statistic, p_value):
    test = normality_test([*range(10), *range(2, 8), 4, 5, last], "anderson_darling")
    assert_allclose([test.statistic, test.p_value], [statistic, p_value], rtol=1e-8)


def test_large_samples():
    values = np.random.default_rng(0).gamma(20, size=6000)
    test = normality_test(values)
    assert test.statistic == pytest.approx(stats.goodness_of_fit(stats.norm, values, n_mc_samples=1).statistic)
    assert test.p_value < 1e-10
    with pytest.raises(RatefitError, match="anderson_darling"):
        normality_test(values, "shapiro_wilk")


def test_ladder_finds_the_log(claims, r):
    best = ladder(claims["loss"]).filter("best").row(0, named=True)
    assert best["transform"] == "log(y)"
    assert best["qq_correlation"] == pytest.approx(r["qq_correlation"])
    assert best["skewness"] == pytest.approx(stats.skew(claims["loss"].log()))


def test_powers_keep_order_and_gaps():
    assert_allclose(power_transform([1, None, 4], -1), [-1, np.nan, -0.25])
    with pytest.raises(RatefitError, match="zero or negative in 1 row"):
        ladder([0, 1, 2])


@pytest.mark.parametrize("scale", [1e-170, 1e160])
def test_the_ladder_does_not_depend_on_the_unit(scale):
    values, powers = np.random.default_rng(1).gamma(2, size=200), [1, 0.5, -1]
    found, want = (ladder(each, powers).drop("transform").to_numpy() for each in (values * scale, values))
    assert_allclose(found, want, rtol=1e-10)
