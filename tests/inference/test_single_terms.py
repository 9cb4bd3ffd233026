import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import ratefit as rf


@pytest.mark.parametrize("function", ["drop1", "add1"])
def test_tables_are_rs(r, fit, name, function):
    if function == "drop1":
        got = rf.drop1(fit(name))
    else:
        got = rf.add1(fit(name).update(". ~ . - area - noise"), "~ . + area + noise + I(age^2)")
    want = r["models"][name][function]
    assert got["term"].to_list() == want["term"]
    assert got["df"].to_list() == want["Df"]
    assert_allclose(got["deviance"], want.get("Deviance") or want["RSS"], rtol=1e-8)
    if name not in ("gamma", "quasipoisson"):  # those are scaled by Pearson's dispersion, unlike R's
        assert_allclose(got["aic"], want["AIC"], rtol=1e-7)
        assert_allclose(got["p_value"][1:], (want.get("Pr(>F)") or want["Pr(>Chi)"])[1:], rtol=1e-5)


def test_a_gamma_deviance_is_scaled_by_pearsons_dispersion(fit):
    m = fit("gamma")
    table = rf.drop1(m)
    rise = (table["deviance"] - m.deviance)[1:] / m.dispersion
    assert table["aic"][0] == pytest.approx(m.aic)
    assert_allclose(table["aic"][1:] - m.aic, rise - 2 * table["df"][1:], atol=1e-8)
    assert_allclose(table["statistic"][1:], rise / table["df"][1:])


def test_theta_is_held_as_in_mass(r, data):
    m = rf.glm("spread ~ area + sex * age + log(value)", data, family="negative_binomial", exposure="years")
    assert_allclose(rf.drop1(m)["deviance"], r["nb_drop1"], rtol=1e-6)


LARGE = [
    ("claims", {"family": "poisson", "exposure": "exposure"}),
    ("claims", {"family": "negative_binomial", "theta": 2, "exposure": "exposure"}),
    ("claims > 0", {"family": "binomial"}),
    ("claims > 0", {"family": "binomial", "link": "cloglog", "exposure": "exposure"}),
    ("amount", {"family": "tweedie", "power": 1.6, "exposure": "exposure"}),
    ("vehicle_value", {"family": "gamma", "weights": "exposure"}),
    ("vehicle_value", {"family": "gaussian"}),
]


@pytest.mark.parametrize(("response", "options"), LARGE)
@pytest.mark.parametrize("number", ["vehicle_age", "sqrt(exposure)"])
def test_rows_added_into_cells_give_the_deviances_of_whole_refits(response, options, number):
    policies = rf.datasets.motor(12_000, seed=3)
    m = rf.glm(f"{response} ~ area + fuel + band(driver_age, c(30, 50)) + {number}", policies, **options)
    table = rf.drop1(m)
    refitted = [m.update(f". ~ . - {term}").deviance for term in table["term"][1:]]
    assert_allclose(table["deviance"][1:], refitted, rtol=1e-9)


def test_gaps_in_the_scope_leave_every_model_on_the_same_rows(data):
    gappy = data.with_columns(noise=pl.when(pl.col("age") > 25).then("noise"))
    with pytest.warns(rf.RatefitWarning, match="Gaps in the scope"):
        got = rf.add1(rf.lm("y ~ sex", gappy), ["noise", "area"])
    want = rf.add1(rf.lm("y ~ sex", gappy.drop_nulls()), ["noise", "area"])
    assert_allclose(got["deviance"], want["deviance"])


def test_a_level_with_no_claims_is_compared_at_its_limit(data):
    bare = data.with_columns(claims=pl.when(pl.col("area") == "D").then(0).otherwise("claims"))
    with pytest.warns(rf.RatefitWarning, match="areaD"):
        m = rf.glm("claims ~ area + age", bare, family="poisson")
    others = rf.glm("claims ~ area", bare.filter(pl.col("area") != "D"), family="poisson")
    table = rf.drop1(m)
    assert table["df"].to_list() == [None, 3, 1]
    assert np.isclose(table["deviance"][2], others.deviance)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: rf.add1(m, "~ . + yeers"), "Did you mean 'years'"),
        (lambda m: rf.add1(m, "~ ."), "no term that the model lacks"),
        (lambda m: rf.add1(m, "~ . + w + offset(years)"), "offsets are not selected"),
        (lambda m: rf.drop1(m, "years"), "no term years"),
        (lambda m: rf.drop1(m, 3), "takes a formula"),
        (lambda m: rf.drop1(m.coef), "takes a fitted model"),
    ],
)
def test_bad_scopes(fit, call, message):
    with pytest.raises(rf.RatefitError, match=message):
        call(fit("lm"))
