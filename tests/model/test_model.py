"""A fitted model's tables, predictions and summary."""

from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest
from model.policies import fit, policies

import ratefit as rf

DATA = policies()


def test_rows_of_no_exposure_and_no_weight_are_left_out_but_have_fitted_values():
    row = pl.int_range(pl.len())
    unexposed = (row < 30) & (pl.col("claims") == 0)
    data = DATA.with_columns(years=pl.when(unexposed).then(0).otherwise("years"), w=(row < 390) * 1.0)
    m = rf.glm("claims ~ area", data, family="poisson", exposure="years", weights="w")
    kept = data.filter(pl.col("years") * pl.col("w") > 0)
    assert m.nobs == len(kept)
    assert m.coef == pytest.approx(rf.glm("claims ~ area", kept, family="poisson", exposure="years").coef)
    assert f"{390 - len(kept)} for no exposure and no claim; 10 for zero weight" in m.summary()
    np.testing.assert_allclose(m.predict(), m.predict(data))
    np.testing.assert_allclose(m.residuals("response"), data["claims"] - m.predict(data))


def test_where_is_counted_and_its_rows_keep_their_places():
    m = rf.lm("premium ~ area", DATA, where="age > 40")
    assert f"{(DATA['age'] <= 40).sum()} by where=" in m.summary()
    assert m.augment()["fitted"].is_nan().equals(DATA["age"] <= 40)


@pytest.mark.parametrize(("kind", "response"), [("poisson", "claims"), ("tweedie", "amount")])
def test_one_factor_with_exposure_gives_each_level_its_total(kind, response):
    m = fit(kind, DATA).update(". ~ area")
    totals = DATA.with_columns(fitted=m.predict(DATA)).group_by("area").agg(pl.sum(response, "fitted"))
    np.testing.assert_allclose(totals["fitted"], totals[response])


def test_largest_goes_by_exposure():
    data = DATA.with_columns(years=pl.col("years") * pl.when(area="A").then(10).otherwise(1))
    assert "areaA" not in fit("poisson", data, base="largest").coef
    assert "areaB" not in fit("lm", data, base="largest").coef


def test_a_dot_leaves_out_columns_with_another_role():
    data = DATA.select("claims", "age", "years", "count")
    assert rf.glm("claims ~ .", data, family="poisson", exposure="years", repeats="count").terms == ["age"]


def test_update_keeps_the_options():
    options = {"family": "poisson", "exposure": "years", "where": "age > 25", "base": {"area": "B"}}
    m = rf.glm("claims ~ area", DATA, **options)
    assert m.update(". ~ . + age").coef == rf.glm("claims ~ area + age", DATA, **options).coef
    assert list(m.update(". ~ . - area").coef) == ["(Intercept)"]


def test_tidy_gives_relativities_and_robust_errors():
    m = fit("poisson", DATA)
    plain, table = m.tidy(), m.tidy(intervals=True, exponentiate=True, cluster="age")
    assert plain.columns == ["term", "estimate", "std_error", "statistic", "p_value"]
    errors = np.sqrt(m.vcov(cluster="age").diagonal())
    np.testing.assert_allclose(table["estimate"], plain["estimate"].exp())
    np.testing.assert_allclose(table["upper"], np.exp(plain["estimate"] + 1.959964 * errors), rtol=1e-6)


@pytest.mark.parametrize("response", ["premium", "log(premium, 10)"])
def test_only_effects_that_multiply_are_exponentiated(response):
    with pytest.raises(rf.RatefitError, match="Leave out exponentiate="):
        rf.lm(f"{response} ~ area", DATA).tidy(exponentiate=True)


def test_least_squares_splits_the_sum_of_squares():
    m, y = rf.lm("premium ~ value", DATA), DATA["premium"].to_numpy()
    row = m.glance().row(0, named=True)
    assert row["multiple_r"] == pytest.approx(abs(np.corrcoef(y, DATA["value"])[0, 1]))
    assert row["total_ss"] == pytest.approx(len(y) * y.var())
    assert row["regression_ss"] == pytest.approx(len(y) * m.predict().var())
    assert all(word in m.summary() for word in ("Multiple R:", "Regression", "Residual", "Total"))


def test_augment_replaces_no_column():
    table = rf.lm("premium ~ age", DATA.with_columns(fitted=1)).augment()
    assert table.columns[-3:] == ["fitted", "fitted_", "residual"]
    np.testing.assert_allclose(table["fitted_"] + table["residual"], DATA["premium"])


def test_contributions_and_the_model_matrix_give_the_linear_predictor():
    m = fit("poisson", DATA)
    parts, eta = m.contributions(DATA), m.predict(DATA, type="link")
    assert parts.columns == ["(Intercept)", *m.terms, "offset"]
    np.testing.assert_allclose(parts.sum_horizontal(), eta)
    np.testing.assert_allclose(m.model_matrix(DATA).to_numpy() @ list(m.coef.values()) + DATA["years"].log(), eta)


def test_a_prediction_does_not_depend_on_the_other_new_rows():
    m = rf.lm("premium ~ ns(age, 3) + scale(value) + I(years - mean(years)) + cut(age, 3) + area", DATA)
    np.testing.assert_allclose(m.predict(DATA[5]), m.predict()[5])
    assert m.predict(DATA.clear()).shape == (0,)


def test_extrapolation_names_the_variable():
    with pytest.warns(rf.RatefitWarning, match="age is outside its fitted range of 18 to 79 in 1 row, as far as 110"):
        fit("poisson", DATA).predict({"area": "A", "age": [40, 110], "value": 9000, "years": 1})


def test_a_combination_that_was_never_seen_is_not_predicted():
    m = rf.lm("premium ~ area * I(age > 50)", DATA, where='area != "C" | age <= 50')
    assert np.isnan(m.coef["areaC:I(age > 50)TRUE"])
    assert "aliased" in m.summary()
    with pytest.raises(rf.RatefitError, match=r"cannot predict 1 row \(the first is row 3, counted from 1\)"):
        m.predict({"area": [None, "C", "C"], "age": [30, 30, 60]})


def test_a_box_cox_power_may_be_arithmetic():
    half, decimal = (rf.lm(f"boxcox(premium, {power}) ~ age", DATA) for power in ("1/2", "0.5"))
    np.testing.assert_array_equal(half.predict(type="original"), decimal.predict(type="original"))


def test_users_text_stays_text_in_html():
    name, level = "<i>area</i>", "<script>x & y</script>"
    data = {name: ["a", "a", level, level, "<b>", "<b>"], "y": [1, 2, 0, 0, 3, 1]}
    with pytest.warns(rf.RatefitWarning):
        m = rf.glm(f"y ~ `{name}`", data, family="poisson", where=f'`{name}` != "<u>"')
    parser, tags, texts = HTMLParser(), set(), []
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed(m._repr_html_())
    assert tags == {"div", "p", "br", "table", "thead", "tbody", "tr", "th", "td"}
    assert f"`{name}`{level}" in texts


def test_asking_for_fitted_points_to_predict():
    with pytest.raises(AttributeError, match=r"predict\(\) gives the fitted values"):
        rf.lm("premium ~ age", DATA).fitted()
