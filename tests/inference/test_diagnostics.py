import tracemalloc

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import ratefit as rf


def test_influence_and_gvif_are_rs(r, fit, name):
    m, want = fit(name), r["models"][name]
    for column, values in want["influence"].items():
        assert_allclose(rf.influence(m)[column][:12], values, rtol=1e-5)
    assert_allclose(rf.vif(m)["gvif"], want["gvif"], rtol=1e-5)


@pytest.mark.filterwarnings("ignore:.*less than one event")
@pytest.mark.parametrize("name", ["poisson", "quasipoisson", "gamma"])
def test_pearsons_statistic_is_rs(r, fit, name):
    test = rf.dispersion_test(fit(name))
    assert test.statistic == pytest.approx(r["models"][name]["pearson"], rel=1e-7)
    assert np.isnan(test.p_value) == (name != "poisson")


def test_the_least_squares_checks_are_rs(r, fit, data):
    tests = {
        "bp": rf.breusch_pagan(fit("lm")),
        "reset": rf.reset_test(fit("lm")),
        "dw": rf.durbin_watson(fit("lm")),
        "dw_exact": rf.durbin_watson(rf.lm("y ~ area + age", data.head(40)), alternative="two-sided"),
    }
    for key, test in tests.items():
        assert [test.statistic, test.p_value] == pytest.approx(r[key], rel=1e-6), key
    assert rf.condition_number(fit("lm"), scale=False) == pytest.approx(r["kappa"])


def test_the_scaled_condition_number_is_that_of_unit_columns(fit):
    x = fit("lm").model_matrix().to_numpy()
    assert rf.condition_number(fit("lm")) == pytest.approx(np.linalg.cond(x / np.linalg.norm(x, axis=0)))


def test_outliers_are_numbered_as_in_the_data_given(r, data):
    wild = data.with_columns(data["y"].clone().scatter(6, 9.0))
    first = rf.outliers(rf.lm("y ~ area + age", wild)).row(0, named=True)
    assert (first["row"], first["actual"]) == (6, 9)
    assert first["p_bonferroni"] == pytest.approx(r["bonferroni"], rel=1e-6, abs=0)
    gappy = wild.with_columns(wild["age"].clone().scatter(2, None))
    with pytest.warns(rf.RatefitWarning, match="gaps"):
        m = rf.lm("y ~ area + age", gappy)
    assert rf.outliers(m)["row"][0] == 6
    assert np.isnan(rf.influence(m)["leverage"].to_numpy()).nonzero()[0].tolist() == [2]


def test_binned_residuals_are_means_of_equal_runs_of_the_fitted_values(fit):
    m = fit("poisson")
    order = np.argsort(m.predict())
    runs = m.residuals("response")[order].reshape(8, 20)
    table = rf.binned_residuals(m, bins=8)
    assert table["n"].to_list() == [20] * 8
    assert_allclose(table["residual"], runs.mean(axis=1))
    assert_allclose(table["two_se"], 2 * runs.std(axis=1, ddof=1) / np.sqrt(20))


def test_repeats_are_repeated_rows(data):
    m = rf.lm("y ~ area + age", data, repeats="w")
    rows = np.repeat(np.arange(data.height), data["w"])
    long = rf.lm("y ~ area + age", data[rows])
    assert_allclose(rf.influence(m)[rows], rf.influence(long))
    assert_allclose(rf.binned_residuals(m, bins=5), rf.binned_residuals(long, bins=5))
    for test in (rf.breusch_pagan, rf.reset_test):
        assert test(m).p_value == pytest.approx(test(long).p_value)


def test_sparse_counts_make_the_dispersion_test_say_so():
    m = rf.glm("claims ~ area", rf.datasets.motor(3000), family="poisson", exposure="exposure")
    with pytest.warns(rf.RatefitWarning, match="less than one event"):
        rf.dispersion_test(m)


def test_no_diagnostic_builds_the_model_matrix():
    rng = np.random.default_rng(1)
    rows, levels = 100_000, 90
    frame = pl.DataFrame({"y": rng.normal(size=rows), "x": rng.normal(size=rows), "f": rng.integers(0, levels, rows)})
    m = rf.lm("y ~ x + factor(f)", frame)
    checks = (rf.influence, rf.breusch_pagan, rf.durbin_watson, rf.reset_test, rf.vif, rf.condition_number)
    rf.influence(m)  # compiles
    tracemalloc.start()
    for check in checks:
        check(m)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * rows * levels / 3


def test_checks_that_do_not_apply_are_refused(fit, data):
    with pytest.raises(rf.RatefitError, match="is for least squares"):
        rf.breusch_pagan(fit("poisson"))
    with pytest.raises(rf.RatefitError, match="twice cannot be estimated"):
        rf.vif(rf.lm("y ~ age + twice", data.with_columns(twice=2 * pl.col("age"))))


def test_weighted_breusch_pagan_regresses_the_weighted_squares_whatever_their_unit(data):
    m = rf.lm("y ~ age", data, weights="w")
    squares = data["w"].to_numpy() * m.residuals("response") ** 2
    expected = data.height * np.corrcoef(squares, data["age"])[0, 1] ** 2
    for weights in ("w", "10 * w"):
        assert rf.breusch_pagan(rf.lm("y ~ age", data, weights=weights)).statistic == pytest.approx(expected)
