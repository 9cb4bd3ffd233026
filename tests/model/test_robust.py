import json
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import ratefit as rf
from ratefit.solver import robust
from ratefit.solver.sparsity import bandwidth

R = json.loads(Path(__file__).with_name("robust.json").read_text(encoding="utf-8"))
DATA = pl.DataFrame(R["data"])
FORMULA = "y ~ x + z + a"
ROLES = {
    "plain": {},
    "weights": {"weights": "w"},
    "repeats": {"repeats": "k"},
    "both": {"weights": "w", "repeats": "k"},
}
FITS = {
    "huber": rf.rlm,
    "bisquare": lambda formula, data, **roles: rf.rlm(formula, data, psi="bisquare", **roles),
    "quantile": lambda formula, data, **roles: rf.rq(formula, data, tau=0.47, **roles),
}
each_fit = pytest.mark.parametrize("fit", FITS.values(), ids=FITS)


def coef(model):
    return np.array(list(model.coef.values()))


def errors(model):
    return np.array(list(model.se.values()))


@pytest.fixture(params=["stored", "coded"])
def storage(request, monkeypatch):
    if request.param == "coded":
        monkeypatch.setattr("ratefit.design.build._SMALL_MATRIX", 0)


@pytest.mark.usefixtures("storage")
@pytest.mark.parametrize("case", ROLES)
@pytest.mark.parametrize("psi", ["huber", "bisquare"])
def test_rlm_matches_mass(case, psi):
    model, expected = rf.rlm(FORMULA, DATA, psi=psi, **ROLES[case]), R["cases"][case][psi]
    assert_allclose(coef(model), expected["coef"], atol=1e-6)
    assert_allclose(model.vcov(), expected["vcov"], rtol=1e-6)
    assert model.sigma == pytest.approx(expected["sigma"], rel=1e-6)


@pytest.mark.usefixtures("storage")
@pytest.mark.parametrize("case", ROLES)
@pytest.mark.filterwarnings("ignore:The standard errors are rough")
@pytest.mark.parametrize("tau", [0.13, 0.47, 0.83])
def test_rq_matches_quantreg(case, tau):
    model, expected = rf.rq(FORMULA, DATA, tau=tau, **ROLES[case]), R["cases"][case][str(tau)]
    assert_allclose(coef(model), expected["coef"], rtol=1e-9)
    assert_allclose(model.vcov(), expected["vcov"], atol=1e-6 * np.max(expected["vcov"]))
    assert model.glance()["loss"][0] == pytest.approx(expected["loss"], rel=1e-9)


@each_fit
@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_units_do_not_matter(fit, unit):
    model, scaled = fit(FORMULA, DATA), fit(FORMULA, DATA.with_columns(pl.col("y") * unit))
    assert_allclose(coef(scaled) / unit, coef(model), rtol=1e-8)
    assert_allclose(errors(scaled) / unit, errors(model), rtol=1e-8)


@each_fit
def test_an_outlier_may_grow_without_limit(fit):
    far, further = (fit(FORMULA, DATA.with_columns(DATA["y"].clone().scatter(0, y))) for y in (1e3, 1e15))
    assert_allclose(coef(further), coef(far), atol=1e-6)


@each_fit
@pytest.mark.usefixtures("storage")
def test_the_later_of_dependent_columns_is_aliased(fit):
    model, plain = fit("y ~ x + z + I(x - z) + a", DATA), fit(FORMULA, DATA)
    assert_allclose(coef(model), np.insert(coef(plain), 3, np.nan), rtol=1e-6)
    assert_allclose(errors(model), np.insert(errors(plain), 3, np.nan), rtol=1e-6)


@each_fit
@pytest.mark.usefixtures("storage")
def test_nearly_dependent_columns_are_kept(fit):
    data = DATA.with_columns(year=pl.col("x") + 2000)
    raw, orthogonal = (fit(f, data).predict_interval() for f in ("y ~ year + I(year^2)", "y ~ poly(x, 2)"))
    assert_allclose(raw.to_numpy(), orthogonal.to_numpy(), atol=1e-5)


@each_fit
def test_offset_where_base_and_zero_weights(fit):
    data = DATA.with_columns(used=1.0 * (pl.col("k") < 3))
    model = fit("y ~ x + a + offset(2 * z)", data, weights="used", base={"a": "q"})
    plain = fit("I(y - 2 * z) ~ x + a", data, where="k < 3")
    assert "ap" in model.coef
    assert_allclose(model.predict(), plain.predict(data) + 2 * data["z"].to_numpy(), atol=1e-6)
    assert model.se["x"] == pytest.approx(plain.se["x"], rel=1e-6)


@each_fit
def test_it_is_an_ordinary_model(fit, tmp_path):
    model = fit(FORMULA, DATA)
    assert_allclose(model.predict() + model.residuals("response"), DATA["y"], atol=1e-12)
    assert_allclose(rf.confint(model)["upper"], model.tidy(intervals=True)["upper"])
    assert model.update(". ~ . - z").coef == fit("y ~ x + a", DATA).coef
    assert model.augment().height == len(DATA)
    model.save(tmp_path / "model.json")
    loaded = rf.load(tmp_path / "model.json")
    assert loaded.glance().equals(model.glance())
    assert_allclose(loaded.predict_interval(DATA).to_numpy(), model.predict_interval(DATA).to_numpy())
    assert loaded.update(data=DATA).coef == model.coef
    assert all("Std. Error" in each.summary() for each in (model, loaded))


@each_fit
@pytest.mark.parametrize(
    "use",
    [
        rf.anova,
        rf.drop1,
        rf.step,
        rf.influence,
        lambda model: rf.lr_test(model.update(". ~ x"), model),
        lambda model: model.vcov("HC1"),
        lambda model: model.predict_interval(kind="prediction"),
        lambda model: model.r_squared,
    ],
)
def test_what_needs_a_likelihood_is_refused(fit, use):
    with pytest.raises(rf.RatefitError, match=r"rlm\(\)|rq\(\)|least squares"):
        use(fit(FORMULA, DATA))


@pytest.mark.parametrize("tau", [0, 1, 50, np.nan, "0.5", [0.25, 0.75]])
def test_tau_must_be_a_share(tau):
    with pytest.raises(rf.RatefitError, match="tau="):
        rf.rq(FORMULA, DATA, tau=tau)


def test_a_misspelt_psi_is_named():
    with pytest.raises(rf.RatefitError, match="Did you mean 'bisquare'"):
        rf.rlm(FORMULA, DATA, psi="bisqare")


@each_fit
def test_too_few_rows_or_coefficients_are_refused(fit):
    with pytest.raises(rf.RatefitError, match="more rows than coefficients"):
        fit("y ~ x", DATA[:2])
    with pytest.raises(rf.RatefitError, match="no coefficient"):
        fit("y ~ 0", DATA)


def test_too_many_coefficients_are_refused():
    with pytest.raises(rf.RatefitError, match="limit of 2,500"):
        rf.rq("y ~ factor(a)", {"y": np.arange(26_000.0), "a": np.arange(26_000) % 2600})


@pytest.mark.parametrize("psi", ["huber", "bisquare"])
@pytest.mark.parametrize("tie", [0, 5])
def test_rlm_refuses_a_scale_of_zero(psi, tie):
    data = DATA.with_columns(y=pl.when(pl.col("y") > 8).then("y").otherwise(tie))
    with pytest.raises(rf.RatefitError, match="scale is zero"):
        rf.rlm("y ~ x", data, psi=psi)


def with_level(responses):
    return pl.concat([DATA["y", "a"], pl.DataFrame({"y": responses, "a": "s"})])


def test_bisquare_recovers_a_level_that_one_outlier_drags_away():
    model = rf.rlm("y ~ a", with_level([1.0, 2.0, 3.0, 1e4]), psi="bisquare")
    assert model.predict({"a": ["s"]})[0] == pytest.approx(2)


def test_bisquare_refuses_a_level_of_outliers():
    with pytest.raises(rf.RatefitError, match="counts as an outlier"):
        rf.rlm("y ~ a", with_level([-1e3, 1e3]), psi="bisquare")


def test_rlm_not_converging_is_an_error(monkeypatch):
    monkeypatch.setattr(robust, "MOST_ITERATIONS", 2)
    with pytest.raises(rf.RatefitError, match="did not converge"):
        rf.rlm(FORMULA, DATA)


def test_an_even_median_is_not_unique():
    with pytest.warns(rf.RatefitWarning, match="not unique"):
        model = rf.rq("y ~ 1", {"y": np.arange(40.0)[::-1]})
    assert model.coef == {"(Intercept)": pytest.approx(19)}
    assert "not unique" in model.summary()


def test_crossing_quantiles_are_a_caution():
    with pytest.warns(rf.RatefitWarning, match="cross in 5% of the rows"):
        rf.rq(FORMULA, DATA, tau=0.13, repeats="k")


def test_a_tie_in_the_middle_makes_it_unique():
    assert rf.rq("y ~ 1", {"y": np.append(np.arange(39.0), 19)}).cautions == ()


@pytest.mark.parametrize("responses", [[7.0], [7.0] * 20])
def test_a_level_with_no_spread_loses_only_its_own_error(responses, tmp_path):
    with pytest.warns(rf.RatefitWarning, match="No standard error for as,"):
        model = rf.rq("y ~ a", with_level(responses), tau=0.47)
    assert model.predict({"a": ["s"]})[0] == pytest.approx(7)
    assert np.isnan(model.se["as"])
    assert_allclose(errors(model)[:3], errors(rf.rq("y ~ a", DATA, tau=0.47)), rtol=0.15)
    model.save(tmp_path / "m.json")
    assert rf.load(tmp_path / "m.json").predict_interval({"a": ["p", "s"]})["lower"].is_nan().to_list() == [False, True]
    with pytest.raises(rf.RatefitError, match="quantile residual needs a model from lm"):
        model.residuals("quantile")


@pytest.mark.usefixtures("storage")
@pytest.mark.parametrize("base", ["p", "s"])
@pytest.mark.parametrize("responses", [[7.0], [7.0] * 20])
def test_a_level_with_no_spread_loses_only_its_own_interval(responses, base):
    data, tau = with_level(responses), 0.47
    with pytest.warns(rf.RatefitWarning, match="No standard error"):
        model = rf.rq("y ~ a", data, tau=tau, base={"a": base})
    half, expected = bandwidth(tau, len(data)), []
    for level in data["a"]:
        y = data.filter(a=level)["y"].to_numpy()
        lower, upper = np.quantile(y, [tau - half, tau + half], method="inverted_cdf")
        expected.append(np.sqrt(tau * (1 - tau) / len(y)) * (upper - lower) / (2 * half) or np.nan)
    for new in (None, data):
        assert_allclose(model.predict_interval(new)["std_error"], expected, rtol=1e-8)


@pytest.mark.usefixtures("storage")
def test_a_quantile_inside_a_mass_of_zeros_has_no_errors():
    with pytest.warns(rf.RatefitWarning, match="No standard error"):
        model = rf.rq("pmax(y - 9, 0) ~ x + a", DATA)
    assert not coef(model).any()
    assert np.isnan(errors(model)).all()


@pytest.mark.usefixtures("storage")
@pytest.mark.filterwarnings("ignore:The solution is not unique")
@pytest.mark.parametrize("formula", ["y ~ x + a", "y ~ 0 + x + a", "y ~ 0 + x + I(2 * x) + a"])
@each_fit
def test_a_response_far_from_zero_loses_no_digits(fit, formula):
    far = DATA.with_columns(pl.col("y") + 1e12)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*alias")
        model, near = fit(formula, far), fit(formula, far.with_columns(pl.col("y") - 1e12))
    assert model.coef["x"] == pytest.approx(near.coef["x"], rel=1e-6)
    assert_allclose(errors(model), errors(near), rtol=1e-5)
    assert_allclose(model.predict() - 1e12, near.predict(), atol=1e-3)


def test_the_rounding_of_a_far_response_is_not_taken_for_noise():
    exact = DATA.with_columns(y=1e9 + 0.3 * pl.col("x"))
    with pytest.raises(rf.RatefitError, match="fitted exactly"):
        rf.rlm("y ~ x", exact)
    with pytest.warns(rf.RatefitWarning, match="No standard error"):
        assert np.isnan(errors(rf.rq("y ~ x", exact))).all()
