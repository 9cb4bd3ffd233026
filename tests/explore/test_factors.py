import polars as pl
import pytest
from numpy.testing import assert_allclose

from ratefit import RatefitError, RatefitWarning
from ratefit.explore import factor_analysis

COLUMNS = list("abcdef")


def test_matches_factanal(claims, r):
    fit, want = factor_analysis(claims, COLUMNS, factors=2), r["factanal"]
    assert_allclose(list(fit.uniquenesses.values()), want["uniquenesses"], atol=1e-6)
    assert_allclose(fit.loadings.drop("variable"), want["loadings"], atol=1e-6)
    assert_allclose([fit.test.statistic, fit.test.p_value], [want["statistic"], want["p_value"]])
    for method in ("regression", "bartlett"):
        assert_allclose(fit.scores(claims.head(3), method=method), want[method], atol=1e-6)
    unrotated = factor_analysis(claims, COLUMNS, factors=2, rotation="none")
    assert_allclose(unrotated.loadings.drop("variable"), want["unrotated"], atol=1e-6)


def test_random_starts_find_the_same_single_peak(claims, r):
    fit = factor_analysis(claims, COLUMNS, factors=2, starts=5, seed=1)
    assert fit.test.statistic == pytest.approx(r["factanal"]["statistic"])


def test_too_many_factors_and_dependent_columns(claims):
    with pytest.raises(RatefitError, match="too many"):
        factor_analysis(claims, COLUMNS, factors=4)
    with pytest.raises(RatefitError, match="One of a, b, f"):
        factor_analysis(claims.with_columns(f=pl.col("a") + pl.col("b")), COLUMNS, factors=1)
    with pytest.warns(RatefitWarning, match="Heywood"):
        factor_analysis(claims, ["a", "d", "a + d + f / 100"], factors=1)
