import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from ratefit import RatefitError
from ratefit.explore import t_test


@pytest.mark.parametrize(
    ("case", "formula", "options"),
    [
        ("welch", "loss ~ lawyer", {}),
        ("pooled", "loss ~ lawyer", {"equal_var": True, "difference": 150, "level": 0.9}),
        ("less", "loss ~ lawyer", {"alternative": "less", "difference": 400}),
        ("greater", "loss ~ lawyer", {"alternative": "greater", "difference": -400}),
        ("paired", "I(a - b) ~ 1", {}),
    ],
)
def test_matches_r(claims, r, case, formula, options):
    test = t_test(formula, claims, **options)
    for name, want in r[case].items():
        assert_allclose(getattr(test, name), np.array(want, float), rtol=1e-9)


@pytest.mark.parametrize(("alternative", "probability"), [("two-sided", 0.975), ("greater", 0.95), ("less", 0.05)])
def test_critical_value(claims, alternative, probability):
    test = t_test("loss ~ lawyer", claims, alternative=alternative)
    assert stats.t.cdf(test.critical_value, test.df) == pytest.approx(probability)
    assert "mean(no) - mean(yes)" in repr(test)


def test_repeats_and_gaps(claims, repeated):
    want = t_test("log(loss) ~ lawyer", repeated).p_value
    assert t_test("log(loss) ~ lawyer", claims, repeats="count").p_value == pytest.approx(want)
    test = t_test("y ~ g", {"y": [1, 2, 3, 5, None, 9], "g": ["a", "a", "b", "b", "c", None]})
    assert test.groups.rows() == [("a", 2, 1.5, pytest.approx(0.5)), ("b", 2, 4, pytest.approx(2))]


@pytest.mark.parametrize(
    ("y", "g", "message"),
    [
        ([1, 2, 3, 4], "aabc", "has 3: a, b, c"),
        ([1, 2, 3, 4], "aaab", "'b' has one row"),
        ([1, 1, 2, 2], "aabb", "vary"),
    ],
)
def test_bad_groups(y, g, message):
    with pytest.raises(RatefitError, match=message):
        t_test("y ~ g", {"y": y, "g": list(g)})
