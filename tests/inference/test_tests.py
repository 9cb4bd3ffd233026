import numpy as np
import pytest

import ratefit as rf


def test_the_three_tests_are_rs(r, fit, name):
    m, want = fit(name), r["models"][name]
    small, wald = m.update(". ~ . - area - noise"), rf.wald_test(m, ["area", "noise"])
    assert [wald.statistic, wald.p_value] == pytest.approx(
        [v[0] if isinstance(v, list) else v for v in want["wald"].values()][:2], rel=1e-5
    )
    for other in (small, ["area", "noise = 0"]):
        if want["score"]:
            assert rf.score_test(m, other).statistic == pytest.approx(want["score"], rel=1e-6)
        if want["lr"]:
            assert rf.lr_test(m, other).statistic == pytest.approx(want["lr"], rel=1e-6)


@pytest.mark.parametrize("test", [rf.lr_test, rf.score_test])
def test_a_value_other_than_zero_is_an_offset(data, test):
    m = rf.glm("claims ~ area + log(years)", data, family="poisson")
    held = rf.glm("claims ~ area", data, family="poisson", exposure="years")
    assert test(m, "log(years) = 1").statistic == pytest.approx(test(held, m).statistic, rel=1e-6)


def test_a_combination_of_coefficients(fit):
    m = fit("poisson")
    contrast = np.array([{"areaB": 1, "areaC": -2}.get(name, 0) for name in m.coef])
    gap = m.coef["areaB"] - 2 * m.coef["areaC"] - 0.25
    for kind in ("model", "HC3"):
        test = rf.wald_test(m, "areaB - 0.25 == 2 * areaC", vcov=kind)
        assert test.statistic == pytest.approx(gap**2 / (contrast @ m.vcov(kind) @ contrast))


def test_negative_binomial_models_each_keep_their_theta(r, data):
    m = rf.glm("spread ~ area + sex * age + log(value)", data, family="negative_binomial", exposure="years")
    assert rf.lr_test(m.update(". ~ . - area"), m).statistic == pytest.approx(r["nb_lr"], rel=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: rf.wald_test(m, "agee = 1"), "Did you mean 'age'"),
        (lambda m: rf.wald_test(m, "age = 1, age = 2"), "contradicts"),
        (lambda m: rf.wald_test(m, "age * noise = 1"), "Cannot read"),
        (lambda m: rf.lr_test(m, "areaB = areaC"), "use wald_test"),
        (lambda m: rf.lr_test(m, m), "same model"),
        (lambda m: rf.lr_test(m, m.update(". ~ w")), "not nested"),
        (lambda m: rf.score_test(m, m.update(". ~ w")), "not nested"),
    ],
)
def test_bad_hypotheses(fit, call, message):
    with pytest.raises(rf.RatefitError, match=message):
        call(fit("poisson"))


def test_only_terms_that_are_not_spanned_are_blamed(data):
    small = rf.lm("y ~ age + w", data)
    for formula in ("y ~ poly(age, 3) + area", "y ~ 0 + I(2 * age) + I(age^2) + I(age^3) + log(age)"):
        with pytest.raises(rf.RatefitError, match="cannot stand in for w in the smaller"):
            rf.lr_test(small, rf.lm(formula, data))
