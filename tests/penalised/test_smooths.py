import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import ratefit as rf

MODELS = {
    "gaussian": ("y ~ z + s(x) + cred(zone)", {"family": "gaussian", "weights": "w"}),
    "poisson": ("claims ~ z + s(x) + cred(zone)", {"family": "poisson", "exposure": "years"}),
    "binomial": ("cbind(events, w - events) ~ z + s(x) + cred(zone)", {"family": "binomial"}),
    "by": ("claims ~ z + s(x, by = sex) + cred(zone)", {"family": "poisson", "exposure": "years"}),
    "gamma": ("cost ~ z + s(x) + cred(zone)", {"family": "gamma"}),
}


@pytest.mark.parametrize("name", MODELS)
def test_fits_are_mgcvs(r, data, name):
    formula, options = MODELS[name]
    m, want = rf.glm(formula, data, **options), r["shrunk"][name]
    # mgcv puts a gamma model's dispersion into the likelihood, where ours is Pearson's.
    close = 3e-2 if name == "gamma" else 1e-3
    interval = m.predict_interval(data.head(15))
    assert_allclose(m.predict(data.head(15), type="link"), want["link"], atol=close / 5)
    assert [m.edf, m.deviance, m.coef["z"], m.se["z"]] == pytest.approx(
        [want["edf"], want["deviance"], *want["z"]], rel=close
    )
    assert m.penalised.terms.filter(penalty="credibility")["sd"][0] == pytest.approx(want["sd"], rel=close)
    if name in ("gaussian", "poisson", "by"):
        assert_allclose(
            interval["std_error"] / (1 if name == "gaussian" else interval["fit"]), want["error"], rtol=close
        )


def truth(x):
    return 0.5 * np.sin(x / 8) - 1


def simulated(family, rows=6000, seed=1):
    rng = np.random.default_rng(seed)
    x = rng.uniform(18, 80, rows)
    mu = np.exp(truth(x))
    y = {
        "gaussian": lambda: rng.normal(mu, 0.3),
        "binomial": lambda: rng.binomial(1, mu / (1 + mu)),
        "poisson": lambda: rng.poisson(mu),
        "negative_binomial": lambda: rng.poisson(mu * rng.gamma(0.8, 1 / 0.8, rows)),
        "gamma": lambda: rng.gamma(2, mu / 2),
        "inverse_gaussian": lambda: rng.wald(mu, 1),
        "tweedie": lambda: rng.gamma(rng.poisson(2 * mu**0.5), mu**0.5 / 2),
    }[family.removeprefix("quasi")]()
    return pl.DataFrame({"x": x, "y": y})


@pytest.mark.parametrize(
    "family",
    [
        "gaussian",
        "binomial",
        "quasibinomial",
        "poisson",
        "quasipoisson",
        "negative_binomial",
        "gamma",
        "inverse_gaussian",
        "tweedie",
    ],
)
def test_every_family_recovers_the_curve(family):
    m = rf.glm("y ~ s(x, k = 15)", simulated(family), family=family, link=None if "binomial" in family else "log")
    x = np.linspace(20, 78, 30)
    assert np.abs(m.predict({"x": x}, type="link") - truth(x)).mean() < 0.06
    assert 4 < m.edf < 12
    assert m.theta is None or m.theta == pytest.approx(0.8, rel=0.25)
    assert m.power is None or m.power == pytest.approx(1.5, abs=0.03)


def test_bands_cover_the_curve_as_often_as_they_say():
    x, covered = np.linspace(20, 78, 30), []
    for seed in range(30):
        band = rf.glm("y ~ s(x)", simulated("poisson", 2000, seed), family="poisson").predict_interval({"x": x})
        covered.append((band["lower"].to_numpy() < np.exp(truth(x))) & (np.exp(truth(x)) < band["upper"].to_numpy()))
    assert 0.92 < np.mean(covered) < 0.99


def test_a_straight_effect_is_fitted_straight_and_carries_on_straight():
    rng = np.random.default_rng(3)
    x = rng.uniform(0, 1, 500)
    m = rf.lm("y ~ s(x)", {"x": x, "y": 2 * x + rng.normal(0, 0.1, 500)})
    assert m.edf == pytest.approx(2, abs=0.05)
    with pytest.warns(rf.RatefitWarning, match="Extrapolating"):
        assert_allclose(np.diff(m.predict({"x": [2, 3, 4]})), 2, rtol=0.03)


@pytest.mark.parametrize(("word", "sign"), [("increasing", 1), ("decreasing", -1)])
def test_a_monotone_curve_is_the_best_that_keeps_its_direction(word, sign):
    from scipy.optimize import lsq_linear

    rows = simulated("gaussian", 800).with_columns(y=sign * (pl.col("y") + pl.col("x") / 100))
    m = rf.lm(f'y ~ s(x, k = 12, monotone = "{word}")', rows)
    assert (sign * np.diff(m.predict({"x": np.linspace(19, 79, 500)})) > -1e-12).all()
    bends = np.sqrt(m.penalised.terms["strength"][0]) * np.diff(np.eye(12)[1:], axis=0)
    stacked, target = np.vstack([m.model_matrix().to_numpy(), bends]), np.append(rows["y"], np.zeros(10))
    best = lsq_linear(stacked, sign * target, (np.append(-np.inf, np.zeros(11)), np.inf), "bvls", tol=1e-14).x
    assert_allclose(list(m.coef.values()), sign * best, atol=1e-7)
    assert (best == 0).any()


def test_aliased_and_separated_terms_are_told_as_in_any_fit(data):
    rows = data.with_columns(twice=2 * pl.col("z"), claims=pl.when(pl.col("zone") == "z05").then(0).otherwise("claims"))
    with pytest.warns(rf.RatefitWarning, match="No finite estimate for zonez05"):
        m = rf.glm("claims ~ s(x) + z + twice + zone", rows, family="poisson")
    others = rows.filter(pl.col("zone") != "z05")
    assert np.isnan(m.coef["twice"])
    assert m.coef["zonez05"] == -np.inf
    assert m.predict()[(rows["zone"] == "z05").to_numpy()].max() < 1e-9
    assert m.deviance == pytest.approx(rf.glm("claims ~ s(x) + z + zone", others, family="poisson").deviance, rel=1e-3)


def test_repeats_and_units_change_nothing(data):
    m = rf.lm("y ~ s(x) + cred(zone)", data, repeats="w")
    long = data[np.repeat(np.arange(300), data["w"])].with_columns(x=1e4 * pl.col("x") + 7, y=1e6 * pl.col("y"))
    assert_allclose(rf.lm("y ~ s(x) + cred(zone)", long).predict() / 1e6, np.repeat(m.predict(), data["w"]), atol=1e-4)


def test_shrunk_coefficients_have_no_p_value(data):
    m = rf.glm("claims ~ z + s(x) + cred(zone)", data, family="poisson")
    assert m.tidy().drop_nans()["term"].to_list() == ["(Intercept)", "z"]
    assert "s(x)1" not in m.summary()
    assert f"{m.penalised.terms['edf'][0]:.2f}" in m.summary()
    assert rf.influence(m)["leverage"].sum() == pytest.approx(m.edf)
    for call in (rf.anova, rf.drop1, rf.step, rf.confint, rf.cross_validate, rf.vif, lambda m: rf.wald_test(m, "s(x)")):
        with pytest.raises(rf.RatefitError, match="penalised"):
            call(m)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ s(w)", r"In s\(w\): k = 10 needs as many distinct values, and there are 4"),
        ("y ~ s(zone)", r"In s\(zone\): numbers are needed"),
        ('y ~ s(x, monotone = "up")', "increasing"),
        ("y ~ x + s(x)", r"straight part of s\(x\)"),
        ("y ~ s(x):s(z)", "cannot be fitted"),
        ("y ~ factor(cred(zone))", "term of its own"),
        ("y ~ fuse(x):sex", "cannot be fitted"),
        ("y ~ fuse(x) - 1", "intercept"),
    ],
)
def test_bad_terms_are_named(data, formula, message):
    with pytest.raises(rf.RatefitError, match=message):
        rf.lm(formula, data)


@pytest.mark.parametrize(
    "call",
    [
        lambda d: rf.rlm("y ~ s(x)", d),
        lambda d: rf.boxcox("cost ~ cred(zone)", d),
        lambda d: rf.add1(rf.lm("y ~ z", d), "s(x)"),
        lambda d: rf.given("y ~ cred(zone)", {"(Intercept)": 1}, family="gaussian"),
    ],
)
def test_nothing_fits_a_penalised_term_without_its_penalty(data, call):
    with pytest.raises(rf.RatefitError, match="cannot take the penalised term"):
        call(data)
