import datetime

import numpy as np
import polars as pl
import pytest

import ratefit as rf

ONE = "(Intercept)"


@pytest.fixture(scope="module")
def book():
    random, n = np.random.default_rng(4), 800
    age, value = random.integers(18, 80, n), random.lognormal(9, 0.5, n).round()
    area, years = random.choice(["A", "B", "C"], n), random.uniform(0.2, 1, n)
    risk = np.exp(0.01 * (age - 50) + 0.3 * (area == "B"))
    return pl.DataFrame(
        {
            "age": age,
            "value": value,
            "area": area,
            "smoker": random.random(n) < 0.4,
            "urban": random.integers(0, 2, n),
            "start": [datetime.date(2020, 1, 1) + datetime.timedelta(int(d)) for d in random.integers(0, 900, n)],
            "years": years,
            "claims": random.poisson(risk * years),
            "paid": random.gamma(8, 100 * risk),
        }
    )


def words(explanation, title=None):
    sections = explanation.sections.values() if title is None else [explanation.sections[title]]
    return " ".join(part for section in sections for part in section if isinstance(part, str))


def parsed(name, label):
    if name == "area":
        return label
    if name == "start":
        return datetime.date.fromisoformat(label)
    known = {"TRUE": True, "FALSE": False, "<30": 20, "30-<50": 40, "50+": 60}
    return known[label] if label in known else float(label.replace(",", ""))


def pair(effect, others=()):
    """The two rows that an effect says it compares."""
    row = {"age": 33, "value": 7000, "area": "C", "smoker": True, "urban": 1, "years": 1.0, **dict(others)}
    row["start"] = [datetime.date(2021, 1, 1)] * 2
    for clause in filter(None, effect["where"].split(" and ")):
        name, label = clause.split(" is ")
        row[name] = [parsed(name, label)] * 2
    return row | {effect["predictor"]: [parsed(effect["predictor"], effect[end]) for end in ("start", "end")]}


@pytest.mark.parametrize(
    "terms",
    [
        "age + area + smoker + urban + value + start",
        "log(value) + I(age / 10) + offset(log(years))",
        "log10(value) * area + scale(age)",
        "band(age, c(30, 50)) * smoker + sqrt(value)",
        "ns(age, 3) * area + poly(value, 2)",
        "age + I(age^2) + bs(start, 4)",
        "age + band(age, c(30, 50)) + value + log(value)",
        "age * value * area",
        "0 + area + area:age",
        'area + I(area == "B"):age',
    ],
)
def test_every_relativity_is_a_ratio_of_two_predictions(book, terms):
    model = rf.glm(f"paid ~ {terms}", book, family="gamma", base={"area": "B"} if "area +" in terms else None)
    effects = rf.explain(model).effects
    assert set(effects["predictor"]) == {name for name in book.columns[:6] if name in terms}
    for effect in effects.iter_rows(named=True):
        before, after = model.predict(pair(effect))
        assert effect["estimate"] == pytest.approx(after / before, rel=1e-8)
        contrast = np.diff(model.model_matrix(pair(effect)).to_numpy(), axis=0)[0]
        errors = np.log(effect["upper"] / effect["estimate"]) / np.sqrt(contrast @ model.vcov() @ contrast)
        assert errors == pytest.approx(1.963, abs=1e-3)


def odds(p):
    return p / (1 - p)


@pytest.mark.parametrize(
    ("response", "options", "measure", "compare", "subject"),
    [
        ("paid", {"family": "gaussian"}, "difference", lambda a, b: b - a, "the mean of paid is"),
        ("log(paid)", {"family": "gaussian"}, "ratio", lambda a, b: np.exp(b - a), "geometric mean of paid"),
        ("log10(paid)", {"family": "gaussian"}, "ratio", lambda a, b: 10 ** (b - a), "geometric mean of paid"),
        ("log1p(claims)", {"family": "gaussian"}, "ratio", lambda a, b: np.exp(b - a), "mean of 1 + claims"),
        ("sqrt(paid)", {"family": "gaussian"}, "difference", lambda a, b: b - a, "the mean of sqrt(paid) is"),
        ("claims", {"family": "poisson", "exposure": "years"}, "relativity", lambda a, b: b / a, "per unit of years"),
        ("claims", {"family": "negative_binomial", "theta": 5}, "relativity", lambda a, b: b / a, "mean of claims"),
        ("claims", {"family": "quasipoisson", "link": "sqrt"}, "link", lambda a, b: b**0.5 - a**0.5, "square root"),
        ("paid", {"family": "tweedie", "power": 1.5, "exposure": "years"}, "relativity", lambda a, b: b / a, "per"),
        ("paid", {"family": "gamma", "link": "inverse"}, "link", lambda a, b: 1 / b - 1 / a, "reciprocal"),
        ("paid", {"family": "inverse_gaussian", "link": "1/mu^2"}, "link", lambda a, b: b**-2 - a**-2, "square of"),
        ("claims > 0", {"family": "binomial"}, "odds ratio", lambda a, b: odds(b) / odds(a), "odds that claims > 0"),
        ("cbind(claims, age)", {"family": "quasibinomial"}, "odds ratio", lambda a, b: odds(b) / odds(a), "counted"),
        ("claims > 0", {"family": "binomial", "link": "log"}, "relative risk", lambda a, b: b / a, "probability"),
        ("claims > 0", {"family": "binomial", "link": "identity"}, "difference", lambda a, b: b - a, "points"),
        (
            "claims > 0",
            {"family": "binomial", "link": "cloglog", "exposure": "years"},
            "hazard ratio",
            lambda a, b: np.log1p(-b) / np.log1p(-a),
            "the hazard that",
        ),
    ],
)
def test_each_family_and_link_has_its_measure(book, response, options, measure, compare, subject):
    model = rf.glm(f"{response} ~ age + area", book, **options)
    explanation = rf.explain(model)
    assert subject in words(explanation, "Effects")
    typical = {"age": float(explanation.effects["start"][0]), "area": "A"}
    for effect in explanation.effects.iter_rows(named=True):
        means = model.predict(pair(effect, typical))
        assert (effect["measure"], effect["estimate"]) == (measure, pytest.approx(compare(*means), rel=1e-7))
        if measure != "ratio":
            assert [effect["before"], effect["after"]] == pytest.approx(means)


@pytest.mark.parametrize(
    ("term", "intercept", "slope", "units", "sentence"),
    [
        ("I(x/100)", 12_000, 4_500, {"y": "$"}, "For each rise of 100 in x, the mean of y is $4,500 higher."),
        ("x", 2_400, -150, {"y": "dollars", "x": "years"}, "of 1 in x (years), the mean of y is 150 dollars lower."),
        ("x", 18, 6.2, {"y": "staff-hours"}, "the mean of y is 6.2 staff-hours higher."),
        ("x", 18, 0.5, {"y": "%"}, "the mean of y is 0.5 percentage points higher."),
    ],
)
def test_a_stated_line_is_read_in_its_units_and_nothing_is_called_checked(term, intercept, slope, units, sentence):
    explanation = rf.explain(rf.given(f"y ~ {term}", {ONE: intercept, term: slope}, family="gaussian"), units=units)
    assert words(explanation, "Effects").endswith(sentence)
    assert "not known whether such a row can occur" in words(explanation, "The intercept")
    assert explanation.checks["verdict"].to_list() == ["not checked"] * 4
    assert "These are associations" in words(explanation)


def test_a_stated_curve_needs_values_to_compare():
    model = rf.given(
        "y ~ poly(x, 2, raw = TRUE)", {ONE: 1, **{f"poly(x, 2, raw = TRUE){k}": k for k in (1, 2)}}, family="gaussian"
    )
    assert "no range is known" in words(rf.explain(model))
    assert rf.explain(model, at={"x": [1, 3]}).effects["estimate"].to_list() == pytest.approx([18])


def test_a_loaded_model_has_the_same_effects_and_no_checks(book, tmp_path):
    model = rf.lm("paid ~ area + log(value) + age + I(age^2)", book)
    model.save(tmp_path / "model.json")
    loaded = rf.load(tmp_path / "model.json")
    own, saved = (rf.explain(each, at={"age": [40, 20, 60]}) for each in (model, loaded))
    np.testing.assert_allclose(*(e.effects["estimate", "lower", "upper"].to_numpy() for e in (own, saved)))
    assert set(saved.checks["verdict"]) == {"not checked"}
    assert "age runs from 18 to 79" in words(rf.explain(loaded), "The intercept")


@pytest.mark.parametrize(
    ("terms", "row", "phrase"),
    [
        (
            "I(age - 40) + area",
            {"age": 40, "area": "A"},
            "where age is 40 and area is A. Each of those values is within",
        ),
        ("ns(age, 2)", {"age": 18}, "where age is 18. That lies within"),
        ("urban", {"urban": 0}, "where urban is 0. That lies within"),
        ("age", None, "outside the data, in which age runs from 18 to 79"),
        ("log(value)", None, "where value is 1. That lies outside"),
        ("poly(age, 2)", None, "no reading of its own"),
        ("area:smoker", None, "no reading of its own"),
        ("0 + age", None, "no intercept"),
    ],
)
def test_the_intercept_is_placed(book, terms, row, phrase):
    model = rf.lm(f"paid ~ {terms}", book)
    assert phrase in words(rf.explain(model), "The intercept")
    assert row is None or model.predict(row) == pytest.approx([model.coef[ONE]])


def test_what_cannot_be_estimated_gets_no_number(book):
    data = book.with_columns(months=12 * pl.col("age"), claims=pl.col("claims") * (pl.col("area") != "C"))
    with pytest.warns(rf.RatefitWarning, match="No finite estimate"):
        model = rf.glm("claims ~ age + months + area", data, family="poisson")
    effects = rf.explain(model).effects
    assert effects["status"].to_list() == ["aliased", "aliased", "clear", "unbounded"]
    assert effects["estimate"].is_null().to_list() == [True, True, False, True]


def test_a_shared_column_is_not_passed_off_as_held_fixed(book):
    assert "age shares a column with I(age * urban)" in words(rf.explain(rf.lm("paid ~ age + I(age * urban)", book)))


def test_intervals_and_what_is_clear_are_those_of_tidy(book):
    model = rf.lm("paid ~ area + smoker", book)
    effects, tidy = rf.explain(model, level=0.99).effects, model.tidy(level=0.99)[1:]
    np.testing.assert_allclose(effects["lower", "upper"].to_numpy(), tidy["lower", "upper"].to_numpy())
    assert effects["status"].to_list() == ["clear" if p < 0.01 else "unclear" for p in tidy["p_value"]]
    assert set(effects["status"]) == {"clear", "unclear"}


def test_each_fault_of_least_squares_is_found():
    random, x = np.random.default_rng(2), np.linspace(0, 1, 400)
    noise = random.normal(size=400)

    def doubtful(y):
        checks = rf.explain(rf.lm("y ~ x", {"x": x, "y": y})).checks
        return checks.filter(verdict="doubtful")["assumption"].to_list()

    assert doubtful(x + noise) == []
    assert "Linearity" in doubtful(8 * x**2 + noise)
    assert "Variance" in doubtful(noise * (0.3 + x))
    assert "Independence" in doubtful(noise + np.roll(noise, 1))
    assert doubtful(np.exp(noise / 2)) == ["Normality"]
    with pytest.warns(rf.RatefitWarning, match="exactly"):
        assert doubtful(2 * x) == []


def test_the_link_test_is_the_score_test_of_two_more_columns(book):
    model = rf.glm("claims > 0 ~ age + area", book, family="binomial")
    wider = model.update(". ~ . + I(eta^2) + I(eta^3)", data=book.with_columns(eta=model.predict(type="link")))
    assert rf.explain(model).checks["p_value"][0] == pytest.approx(rf.score_test(model, wider).p_value, rel=1e-6)


def test_a_wrong_variance_is_found_in_a_glm():
    random = np.random.default_rng(3)
    x = random.uniform(2, 5, 600)

    def verdict(y, family):
        return rf.explain(rf.glm("y ~ x", {"x": x, "y": y}, family=family)).checks["verdict"][1]

    assert verdict(random.poisson(np.exp(x)), "poisson") == "no evidence against"
    assert verdict(random.poisson(random.gamma(5, np.exp(x) / 5)), "poisson") == "doubtful"
    assert verdict(random.poisson(x / 20), "poisson") == "not checked"
    assert verdict(random.gamma(4, np.exp(x)), "gamma") == "no evidence against"
    assert verdict(random.gamma(np.exp(x)), "gamma") == "doubtful"


def test_robust_and_quantile_fits_do_not_speak_of_the_mean(book):
    model = rf.rq("log(paid) ~ urban", book, tau=0.9)
    explanation = rf.explain(model)
    assert "the 90% quantile of paid" in words(explanation, "Effects")
    assert explanation.effects["estimate"][0] == pytest.approx(np.exp(model.coef["urban"]))
    assert "the robust centre of paid" in words(rf.explain(rf.rlm("paid ~ age", book)), "Effects")


def test_many_levels_are_cut_short_in_the_text_only(book):
    explanation = rf.explain(rf.lm("paid ~ factor(age)", book))
    assert explanation.effects.height == 61
    assert "lowest and highest of 61" in words(explanation)


def test_names_levels_and_units_stay_text_in_html():
    data = {"y": [1, 2, 4, 3, 7, 9], "<i>": ["<b>", "<b>", "<script>", "<script>", "<u>", "<u>"]}
    explanation = rf.explain(rf.lm("y ~ `<i>`", data), units={"y": "<img>"})
    assert all(tag not in explanation._repr_html_() for tag in ("<i>", "<b>", "<script>", "<img>"))
    assert "&lt;script&gt;" in explanation._repr_html_()
    assert "<i> <script>" in str(explanation)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"units": {"aeg": "years"}}, "Did you mean 'age'"),
        ({"units": "dollars"}, "text by column"),
        ({"at": {"paid": [1, 2]}}, "no predictor 'paid'"),
        ({"at": {"age": [30]}}, "finite numbers"),
        ({"at": {"area": [1, 2]}}, "level"),
        ({"at": {"value": [1, 2]}}, "one expression with another column"),
        ({"level": 95}, "between 0 and 1"),
    ],
)
def test_wrong_options_are_refused(book, options, message):
    with pytest.raises(rf.RatefitError, match=message):
        rf.explain(rf.lm("paid ~ age + area + I(value / years)", book), **options)


def test_values_beyond_the_data_are_warned_of(book):
    with pytest.warns(rf.RatefitWarning, match="outside the fitted range of 18 to 79"):
        rf.explain(rf.lm("paid ~ age", book), at={"age": [40, 100]})
