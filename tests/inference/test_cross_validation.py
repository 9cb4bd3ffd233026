import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import ratefit as rf


def test_leaving_one_out_is_boots(r, data):
    models = {
        "lm": rf.lm("y ~ area + age", data),
        "poisson": rf.glm("claims ~ area + age", data, family="poisson", exposure="years"),
    }
    for name, m in models.items():
        assert rf.cross_validate(m, folds=160).mean_deviance == pytest.approx(r["leave_one_out"][name], rel=1e-6)


def test_a_group_is_predicted_by_a_fit_to_the_others(data):
    m = rf.glm("cost ~ sex + log(value)", data, family="gamma", exposure="years", where="age > 25")
    result = rf.cross_validate(m, folds=4, group="area")
    held = ((data["area"] == "C") & (data["age"] > 25)).to_numpy()
    wanted = m.update(data=data.filter(pl.col("area") != "C")).predict(data.filter(held))
    assert_allclose(result.predictions[held], wanted, rtol=1e-6)
    assert np.isnan(result.predictions[(data["age"] <= 25).to_numpy()]).all()
    assert result.folds["n"].sum() == m.nobs


def test_a_seed_fixes_the_folds(fit):
    first, again, other = (rf.cross_validate(fit("poisson"), seed=seed).deviance for seed in (1, 1, 2))
    assert first == again != other
    assert first > fit("poisson").deviance


def test_repeated_rows_are_dealt_to_all_folds():
    cells = {"sex": ["f", "f", "m", "m"], "dead": [0, 1, 0, 1], "n": [9000, 1000, 8000, 2000]}
    m = rf.glm("dead ~ sex", cells, family="binomial", repeats="n")
    result = rf.cross_validate(m)
    assert 0 < result.deviance - m.deviance < 15  # about twice the number of coefficients
    assert_allclose(result.predictions, [0.1, 0.1, 0.2, 0.2], rtol=1e-2)


def test_a_level_in_one_fold_only_is_named(data):
    rare = data.with_columns(data["area"].clone().scatter(0, "Z"))
    with pytest.raises(rf.RatefitError, match="say nothing of areaZ"):
        rf.cross_validate(rf.lm("y ~ area", rare))


def test_a_claim_that_the_other_folds_rule_out_makes_the_deviance_infinite():
    rows = {"area": ["A"] * 20 + ["B"] * 20, "claims": [1, 2] * 10 + [1] + [0] * 19}
    with pytest.warns(rf.RatefitWarning, match="infinite.*areaB"):
        assert rf.cross_validate(rf.glm("claims ~ area", rows, family="poisson"), folds=4).deviance == np.inf


def test_resampled_rows_are_refused(data):
    balanced = rf.resample(data.with_columns(many=pl.col("claims") > 3), "many", method="up")
    with pytest.raises(rf.RatefitError, match="resampled"):
        rf.cross_validate(rf.glm("many ~ age", balanced, family="binomial"))
