import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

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
