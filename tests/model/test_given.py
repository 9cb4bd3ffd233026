import datetime

import numpy as np
import polars as pl
import pytest

import ratefit as rf
from ratefit.explore import deviations
from ratefit.model.given import given

ONE = "(Intercept)"


@pytest.fixture(scope="module")
def policies():
    random, n = np.random.default_rng(2), 600
    return pl.DataFrame(
        {
            "age": random.integers(18, 80, n),
            "age_band": random.choice(["new", "old"], n),
            "area": random.choice(["A", "B", "C: rural"], n),
            "zone": random.choice([1, 2, 3, None], n).tolist(),
            "smoker": random.random(n) < 0.4,
            "sum insured": random.uniform(1, 9, n),
            "start": [datetime.date(2020, 1, 1) + datetime.timedelta(int(d)) for d in random.integers(0, 900, n)],
            "years": random.uniform(0.2, 1, n),
            "claims": random.poisson(1, n),
            "paid": random.gamma(2, 500, n),
        }
    )


@pytest.mark.parametrize(
    ("intercept", "slope", "x", "mean", "observed", "deviation"),
    [
        (12_000, 4_500, 6, 39_000, None, np.nan),
        (2_400, -150, 4, 1_800, 1_950, 150),
        (18, 6.2, 10, 80, 91, 11),
        (700, 48, 15, 1_420, None, np.nan),
        (25, 3.5, 20, 95, 101, 6),
        (5_000, 250, 8, 7_000, None, np.nan),
        (3_100, -120, 6, 2_380, 2_500, 120),
    ],
)
def test_conditional_means_and_deviations_of_a_stated_line(intercept, slope, x, mean, observed, deviation):
    model = given("y ~ x", {ONE: intercept, "x": slope}, family="gaussian")
    assert model.predict({"x": [x]}) == pytest.approx([mean])
    row = deviations(model, {"x": [x], "y": [observed]}).row(0)
    assert row[1:] == pytest.approx((mean, deviation), nan_ok=True)


def test_a_slope_per_hundred_takes_policies():
    model = given("cost ~ I(policies / 100)", {ONE: 12_000, "I(policies / 100)": 4_500}, family="gaussian")
    assert model.predict({"policies": [600]}) == pytest.approx([39_000])


@pytest.mark.parametrize(
    ("terms", "base"),
    [
        ("age + age_band + area", {"age_band": "new", "area": "A"}),
        ("area * age_band * age", {"age_band": "old", "area": "B"}),
        ("0 + area + smoker", None),
        ("age:area", None),
        ("area / age", {"area": "A"}),
        ("band(age, c(25, 40)) * smoker + log(`sum insured`)", None),
        ("band(age, c(25, 40))", {"age": "40+"}),
        ('band(start, c("2021-01-01")) + I(area == "B")', None),
        ('cut(age, c(0, 30, 100), labels = c("young", "older")) + offset(age / 100)', None),
        ("addNA(zone)", {"zone": 1}),
        ('relevel(area, "B") + factor(claims > 1)', None),
        ('factor(area, levels = c("B", "A", "C: rural"))', None),
        ('group_levels(area, town = c("A", "B"))', {"area": "town"}),
        ("poly(age, 2, raw = TRUE) + scale(years, 0.5, 2)", None),
        ("ns(age, knots = c(30, 50), Boundary.knots = c(18, 80)) * smoker", None),
        ("bs(age, degree = 1, knots = 40, Boundary.knots = c(18, 80))", None),
    ],
)
def test_a_fit_restated_predicts_as_the_fit_does(policies, terms, base, tmp_path):
    options = {"family": "gamma", "exposure": "years", "base": base}
    fitted = rf.glm(f"paid ~ {terms}", policies, **options)
    stated = given(fitted.formula, dict(reversed(fitted.coef.items())), **options)
    stated.save(tmp_path / "model.json")
    for model in (stated, rf.load(tmp_path / "model.json")):
        assert model.coef == fitted.coef
        np.testing.assert_allclose(model.predict(policies), fitted.predict(), 1e-10)


@pytest.mark.parametrize(
    ("response", "family", "link", "exposure"),
    [
        ("claims", "poisson", None, "years"),
        ("claims", "negative_binomial", None, "years"),
        ("paid", "tweedie", None, "years"),
        ("claims > 0", "binomial", "cloglog", "years"),
        ("cbind(claims, age)", "binomial", "probit", None),
        ("paid", "gamma", "inverse", None),
    ],
)
def test_families_links_and_exposure(policies, response, family, link, exposure, tmp_path):
    options = {"family": family, "link": link, "exposure": exposure}
    shape = {"tweedie": {"power": 1.6}, "negative_binomial": {"theta": 2}}.get(family, {})
    fitted = rf.glm(f"{response} ~ age", policies, **options, **shape)
    given(fitted.formula, fitted.coef, **options).save(tmp_path / "model.json")
    model = rf.load(tmp_path / "model.json")
    np.testing.assert_allclose(deviations(model, policies)["deviation"], fitted.residuals("response"), 1e-9)
    assert all(np.isnan(getattr(model, name)) for name in shape)


@pytest.fixture
def tariff():
    rates = {ONE: 0.1, "area": {"A": 0.8, "B": 1}, "age": {"<25": 2, "25-<40": 1.1, "40+": 1}, "smokerTRUE": 1.5}
    formula = "claims ~ area + band(age, c(25, 40)) + smoker"
    return given(formula, rates, family="poisson", exposure="years", relativities=True)


def test_a_tariff_multiplies_its_relativities(tariff):
    new = {"area": ["A", "B", None], "age": [24, 40, 30], "smoker": [True, False, True], "years": [0.5, 2, 1]}
    assert tariff.predict(new) == pytest.approx([0.1 * 0.8 * 2 * 1.5 * 0.5, 0.2, np.nan], nan_ok=True)
    assert "Base levels: area = B, band(age, c(25, 40)) = 40+, smoker = FALSE" in tariff.summary()
    assert "Std. Error" not in tariff.summary()


def test_an_unknown_level_is_not_priced_as_the_base(tariff):
    with pytest.raises(rf.RatefitError, match="level 'C' in 1 row"):
        tariff.predict({"area": ["C"], "age": 30, "smoker": True, "years": 1})


def test_what_needs_a_fit_is_refused_until_there_is_one(tariff, policies):
    for call in (tariff.vcov, tariff.residuals, tariff.predict, lambda: deviations(tariff)):
        with pytest.raises(rf.RatefitError, match="stated coefficients"):
            call()
    assert "areaA" in tariff.update(data=policies).coef


BAND = "band(age, c(25, 40))"


@pytest.mark.parametrize(
    ("terms", "coef", "message"),
    [
        ("age + area", {"age": 1}, "No coefficient is stated for area"),
        ("age", {"aeg": 1}, "no term for the coefficient 'aeg'. Did you mean 'age'"),
        ("age", {"agee": 1}, "If it is a number, its coefficient is named 'age'"),
        ("age", {"age": 1, "age2": 1}, "no coefficient 'age2'"),
        ("age - 1", {"age": 1}, r"no term for the coefficient '\(Intercept\)'"),
        ("age", {"age": np.nan}, "finite number"),
        ("age", {"age": "1"}, "finite number"),
        ("area", {"areaB": 1, "areaC": 2}, "no base level"),
        ("area", {"area": {"A": 0, "B": 1}, "areaB": 1}, "stated twice"),
        ("area", {"aera": {"A": 0, "B": 1}}, "Did you mean 'area'"),
        ("factor(zone)", {"factor(zone)": 1}, "is a factor"),
        ("area * age", {"area": {"A": 0, "B": 1, "C": 2}, "age": 1, "areaB:age": 1}, "stated for 'areaC:age'"),
        ("area * age", {"area": {"A": 0, "B": 1}, "age": 1, "age:areaB": 1}, "no term for the coefficient"),
        (BAND, {"age": {"25-39": 1}}, "Its levels are '<25', '25-<40', '40\\+'"),
        (BAND, {"age": {"25-<40": 0, "40+": 1}}, "no coefficient for '<25'"),
        (BAND, {"age": {"<25": 1, "40+": 1}}, "no coefficient for '25-<40'"),
        (BAND, {"age": {"40+": 1}}, "No coefficient is stated for .*25-<40"),
        ("band(age, x)", {"band(age, x)": {"a": 1}}, "no data to take 'x' from"),
        (".", {}, "Write the terms out"),
        ("lg(age)", {}, "no function lg"),
    ],
)
def test_wrong_coefficients_are_refused(terms, coef, message):
    with pytest.raises(rf.RatefitError, match=message):
        given(f"y ~ {terms}", {ONE: 1, **coef}, family="gaussian")


@pytest.mark.parametrize(
    "term",
    [
        "poly(x, 2)",
        "ns(x, 3)",
        "ns(x, 3, Boundary.knots = c(0, 1))",
        "bs(x, knots = 3)",
        "scale(x)",
        "scale(x, 1, TRUE)",
        "cut(x, 3)",
        "I(x - mean(x))",
        "band(x, quantile(x, c(0.5)))",
        "offset(x / max(x))",
        'factor(x, labels = c("a", "b"))',
    ],
)
def test_what_only_data_could_tell_is_refused(term):
    with pytest.raises(rf.RatefitError, match="learnt from data, and given"):
        given(f"y ~ {term}", {ONE: 1}, family="gaussian")


@pytest.mark.parametrize(
    ("coef", "options", "message"),
    [
        ({"areaA": 2, "areaB": 1}, {"base": {"area": "A"}}, "'areaA' is at a base level"),
        ({"areaB": 1}, {"base": {"zone": "A"}}, "no single factor 'zone'"),
        ({"areaB": 1}, {"base": "largest"}, "Pass levels by factor"),
        ({"areaA": 1, "areaB": 0}, {"relativities": True}, "must be above 0"),
        ({"areaA": 1, "areaB": 2}, {"relativities": True, "link": "identity"}, "do not multiply"),
    ],
)
def test_wrong_options_are_refused(coef, options, message):
    with pytest.raises(rf.RatefitError, match=message):
        given("y ~ area", {ONE: 1, **coef}, family="poisson", **options)


def test_relativities_need_the_natural_logarithm():
    with pytest.raises(rf.RatefitError, match="effects do not multiply"):
        given("log(y, 10) ~ x", {ONE: 100, "x": 2}, family="gaussian", relativities=True)
