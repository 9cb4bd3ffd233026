import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import ratefit as rf


def test_limits_are_those_of_exact_refits_in_r(r, fit, name):
    got, want = rf.confint(fit(name)).select("lower", "upper").to_numpy(), np.array(r["models"][name]["limits"])
    assert np.abs((got - want) / np.diff(want)).max() < 1e-5


def test_wald_limits_and_a_choice_of_terms(fit):
    m = fit("poisson")
    table = rf.confint(m, ["area", "age"], method="wald", level=0.9)
    assert table["term"].to_list() == ["areaB", "areaC", "areaD", "age"]
    assert table["upper"][3] == pytest.approx(m.coef["age"] + stats.norm.ppf(0.95) * m.se["age"])


def test_limits_on_cells_are_where_the_likelihood_ratio_test_turns():
    m = rf.glm("claims ~ area + vehicle_age", rf.datasets.motor(20_000), family="poisson", exposure="exposure")
    for term, *limits in rf.confint(m, ["(Intercept)", "vehicle_age"]).rows():
        assert_allclose([rf.lr_test(m, f"{term} = {limit!r}").p_value for limit in limits], 0.05, rtol=1e-4)


def test_a_level_with_no_claims_has_one_infinite_limit():
    cells = {"area": ["A", "B"], "claims": [40, 0], "years": [100.0, 10.0]}
    with pytest.warns(rf.RatefitWarning, match="areaB"):
        m = rf.glm("claims ~ area", cells, family="poisson", exposure="years")
    lower, upper = rf.confint(m, "areaB").row(0)[1:]
    assert lower == -np.inf
    # The claims all fall in A with the chance (100 / (100 + 10 · relativity))^40.
    assert 80 * np.log1p(np.exp(upper) / 10) == pytest.approx(stats.chi2.ppf(0.95, 1), rel=1e-5)


def test_a_profile_that_flattens_below_its_bound_gives_an_infinite_limit():
    """The inverse Gaussian deviance of a mean that grows without end is only the sum of 1 / y."""
    m = rf.glm("y ~ 1", {"y": [0.1, 0.2, 0.1, 30.0]}, family="inverse_gaussian")
    assert (1 / np.array([0.1, 0.2, 0.1, 30.0])).sum() - m.deviance < 3.84 * m.dispersion
    lower, upper = rf.confint(m).row(0)[1:]
    assert np.isfinite(lower)
    assert upper == np.inf


def test_an_aliased_coefficient_has_no_limits(data):
    m = rf.glm("claims ~ age + twice", data.with_columns(twice=2 * pl.col("age")), family="poisson")
    table, plain = rf.confint(m), rf.confint(m.update(". ~ age"))
    assert np.isnan(table["lower"][2])
    assert_allclose(table["upper"][:2], plain["upper"], rtol=1e-6)


def test_a_loaded_model_has_wald_limits_only(fit, tmp_path):
    fit("poisson").save(tmp_path / "m.json")
    loaded = rf.load(tmp_path / "m.json")
    assert rf.confint(loaded, method="wald").equals(rf.confint(fit("poisson"), method="wald"))
    with pytest.raises(rf.RatefitError, match="needs the fitted data"):
        rf.confint(loaded)
    with pytest.raises(rf.RatefitError, match="Did you mean 'area'"):
        rf.confint(loaded, "arae", method="wald")
