"""Models with aliased columns, separated rows or no intercept."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import ratefit as rf

pytestmark = pytest.mark.filterwarnings("ignore::ratefit.RatefitWarning")


@pytest.mark.parametrize("formula", ["y ~ 0 + area + sex + age", "y ~ area * sex", "y ~ area * age"])
def test_drop1_takes_out_the_terms_own_columns(data, formula):
    model = rf.lm(formula, data)
    others = model.model_matrix().select(pl.exclude(r"^area[^:]*$")).to_numpy()
    row = rf.drop1(model, "area").row(1, named=True)
    assert row["df"] == model.rank - others.shape[1]
    assert row["deviance"] == pytest.approx(np.linalg.lstsq(others, data["y"].to_numpy())[1][0])


def test_a_terms_test_leaves_in_the_terms_aliased_with_it(data):
    data = data.with_columns(zone=pl.col("area") == pl.col("area").max(), twice=2 * pl.col("age"))
    model = rf.glm("claims ~ area + zone + sex + age + twice", data, family="poisson")
    for test in rf.lr_test, rf.score_test:
        got, want = test(model, "area"), test(model.update(". ~ . - area"), model)
        assert (got.statistic, got.df) == pytest.approx((want.statistic, want.df))
        with pytest.raises(rf.RatefitError, match="already cover"):
            test(model, "age")
    with pytest.raises(rf.RatefitError, match="may also stand for zoneTRUE"):
        rf.wald_test(model, "area")
    assert rf.wald_test(model, "sex").df == 1


def test_anova_where_no_coefficient_means_no_mean(data):
    model = rf.glm("cost ~ 0 + area + sex", data, family="gamma", link="inverse")
    table = rf.anova(model)
    assert np.isnan(table["residual_deviance"][0])
    assert table["deviance"][2] == pytest.approx(model.update(". ~ . - sex").deviance - model.deviance)


def test_separated_rows_do_not_narrow_the_other_profiles():
    rng, level = np.random.default_rng(1), np.repeat(["a", "b"], 12)
    data = pl.DataFrame({"y": (rng.random(24) < 0.5) & (level == "a"), "x": rng.normal(40, 1, 24), "level": level})
    whole, rest = rf.glm("y ~ 0 + level + x", data, family="binomial"), rf.glm("y ~ x", data[:12], family="binomial")
    assert_allclose(rf.confint(whole, "x").row(0)[1:], rf.confint(rest, "x").row(0)[1:], rtol=1e-4)


def test_profile_of_a_level_with_no_claims_and_its_own_slope():
    rng, level = np.random.default_rng(2), np.repeat(["a", "b"], [27, 3])
    data = {"y": rng.poisson(2, 30) * (level == "a"), "x": rng.normal(size=30), "level": level}
    model = rf.glm("y ~ level * x", data, family="poisson")
    _, lower, upper = rf.confint(model, "levelb").row(0)
    assert lower == -np.inf
    assert rf.lr_test(model, f"levelb = {upper}").p_value == pytest.approx(0.05, rel=1e-4)


def test_a_level_of_one_row_has_leverage_one_under_any_link(data):
    model = rf.glm(
        "cost ~ area + age + lone", data.with_columns(lone=pl.int_range(pl.len()) == 3), family="gaussian", link="log"
    )
    assert rf.influence(model)["leverage"][3] == 1
    assert 3 in rf.outliers(model)["row"]
    with pytest.raises(rf.RatefitError, match="must be a number"):
        rf.outliers(model, residual="3")
