import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import ratefit as rf


def floats(values):
    return np.array(list(values), float)


def p_values(table):
    return floats(table.get("Pr(>F)") or table["Pr(>Chi)"])


def test_sequential_table_is_rs(r, fit, name):
    got, want = rf.anova(fit(name)), r["models"][name]["anova"]
    assert got["term"].to_list() == want["term"]
    assert got["df"].to_list() == want["Df"]
    ours, theirs = ("sum_sq", "Sum Sq") if "Sum Sq" in want else ("residual_deviance", "Resid. Dev")
    assert_allclose(floats(got[ours]), floats(want[theirs]), rtol=1e-7)
    assert_allclose(floats(got["p_value"]), p_values(want), rtol=1e-5)


def test_nested_models_compare_as_in_r(r, fit, name):
    got = rf.anova(fit(name).update(". ~ . - area - noise"), fit(name))
    assert got["df"].to_list() == [None, 4]
    assert_allclose(floats(got["p_value"]), p_values(r["models"][name]["between"]), rtol=1e-5)


def test_models_that_are_not_nested_get_no_p_value(data):
    first, second = (rf.glm(f"claims ~ {right}", data, family="poisson") for right in ("age", "area + sex"))
    with pytest.warns(rf.RatefitWarning, match="no p-value"):
        table = rf.anova(first, second)
    assert table["p_value"].to_list() == [None, None]
    assert "age" in table["reason"][1]
    assert table["aic"].to_list() == [first.aic, second.aic]


def test_nesting_is_by_columns_and_not_by_labels(data):
    table = rf.anova(rf.lm("y ~ age", data), rf.lm("y ~ ns(age, 3)", data))
    assert table["df"][1] == 2
    assert 0 < table["p_value"][1] < 1


def test_another_offset_is_not_nested(data):
    with pytest.warns(rf.RatefitWarning, match="offset"):
        table = rf.anova(
            rf.glm("claims ~ age", data, family="poisson", exposure="years"),
            rf.glm("claims ~ age + area", data, family="poisson"),
        )
    assert table["p_value"][1] is None


def test_other_rows_responses_or_weights_are_refused(data):
    m = rf.lm("y ~ age", data)
    with pytest.raises(rf.RatefitError, match="different rows: 160 rows and 100 rows"):
        rf.anova(m, rf.lm("y ~ age + sex", data.head(100)))
    with pytest.raises(rf.RatefitError, match="different responses"):
        rf.anova(m, rf.lm("log(y) ~ age + sex", data))
    with pytest.raises(rf.RatefitError, match="different weights"):
        rf.anova(m, rf.lm("y ~ age + sex", data, weights="w"))


def test_an_aliased_term_adds_nothing(data):
    table = rf.anova(rf.glm("claims ~ age + twice + sex", data.with_columns(twice=2 * pl.col("age")), family="poisson"))
    assert table["df"].to_list() == [None, 1, 0, 1]
    assert table["p_value"][2] is None
