import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import ratefit as rf
from ratefit import RatefitError, RatefitWarning
from ratefit.explore import pca

COLUMNS = list("abcdef")


def test_matches_prcomp_on_new_rows(claims, r):
    fit, want = pca(claims, COLUMNS), r["pca"]
    signs = np.sign(want["loadings"][0])
    assert_allclose(fit.sd, want["sd"])
    assert_allclose(fit.loadings.drop("variable"), want["loadings"] * signs)
    assert_allclose(fit.scores(claims.head(3)), want["scores"] * signs)
    assert_allclose(pca(claims, COLUMNS, scale=False).sd, want["unscaled"])
    assert fit.importance["cumulative"][-1] == pytest.approx(1)


def test_rows_with_gaps_keep_their_place(claims):
    data = claims.with_columns(a=pl.when(pl.int_range(80) != 1).then("a"))
    with pytest.warns(RatefitWarning, match="1 row of 80"):
        fit = pca(data, ["a", "b", "log(loss)"])
    scores = fit.scores(data)
    assert scores["PC1"].is_null().arg_true().to_list() == [1]
    assert_allclose(scores.std().row(0), fit.sd)


def test_expressions_do_not_learn_again_from_new_rows(claims):
    fit = pca(claims, ["scale(a)", "b - mean(b)"])
    assert_allclose(fit.scores(claims.head(3)), fit.scores(claims).head(3))


def test_constant_column(claims):
    with pytest.raises(RatefitError, match="no variation in 'b'"):
        pca(claims.with_columns(b=0.1), COLUMNS)


def test_scores_serve_as_predictors():
    random = np.random.default_rng(1)
    common = random.normal(size=200)
    data = pl.DataFrame({name: common + random.normal(size=200) for name in "abcy"})
    scored = data.with_columns(pca(data, list("abc")).scores(data))
    assert_allclose(rf.lm("y ~ PC1 + PC2 + PC3", scored).predict(), rf.lm("y ~ a + b + c", data).predict())
    factors = rf.factor_analysis(data, list("abc"), factors=1)
    model = rf.lm("y ~ Factor1", data.with_columns(factors.scores(data)))
    assert_allclose(model.predict(factors.scores(data.head(3))), model.predict()[:3])
