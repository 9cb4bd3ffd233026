"""Relativities, explanations, diagnostics and clustered errors from partitions are those from memory."""

import numpy as np
import polars as pl
import pytest
from book import assert_same_table, book

import ratefit as rf

pytestmark = pytest.mark.filterwarnings("ignore::ratefit.RatefitWarning")

FORMULA = "claims ~ area * fuel + ns(age, 3) + log(value)"


def fits(convert, formula=FORMULA, frame=None, **options):
    frame = book() if frame is None else frame
    options = options or {"family": "quasipoisson", "exposure": "exposure", "weights": "weight"}
    return [rf.glm(formula, data, **options) for data in (convert(frame), frame)]


def assert_same_covariance(found, expected, cluster):
    wanted = expected.vcov(cluster=cluster)
    np.testing.assert_allclose(found.vcov(cluster=cluster), wanted, rtol=1e-9, atol=1e-11 * np.abs(wanted).max())


def test_in_every_place(partitioned):
    frame = book().with_columns(name=pl.format("policy number {}", "policy"))
    found, expected = fits(partitioned, "claims ~ band(shape, 6) + log(year)", frame)
    assert_same_covariance(found, expected, "name")
    assert_same_table(rf.relativities(found, "year"), rf.relativities(expected, "year"))
    assert str(rf.explain(found)) == str(rf.explain(expected))
    assert rf.rating_plan(found).base_rate == pytest.approx(rf.rating_plan(expected).base_rate, rel=1e-9)


def test_relativities_and_collinearity(in_files):
    found, expected = fits(in_files)
    for term in ("area", "area:fuel", "age", "value"):
        assert_same_table(rf.relativities(found, term), rf.relativities(expected, term))
    assert_same_table(rf.vif(found), rf.vif(expected))
    assert rf.condition_number(found) == pytest.approx(rf.condition_number(expected), rel=1e-9)


def test_explanations_of_many_different_values():
    formula = 'size ~ sqrt(value) + I(age / 10) + I(area == "a") + I(area == "Z")'
    found, expected = fits(lambda f: rf.scan(f, partition_rows=11_000), formula, book(24_000), family="gamma")
    assert str(rf.explain(found)) == str(rf.explain(expected))
    assert_same_table(rf.explain(found).checks, rf.explain(expected).checks, 1e-7)


def test_least_squares_checks_run_or_say_that_they_need_memory(in_files):
    found, expected = (rf.lm("size ~ area + age", data, weights="weight") for data in (in_files(book()), book()))
    for test in (rf.breusch_pagan, rf.reset_test):
        assert test(found).statistic == pytest.approx(test(expected).statistic, rel=1e-9)
    explanation = rf.explain(found)
    assert_same_table(explanation.checks[:2], rf.explain(expected).checks[:2])
    assert explanation.checks["text"][2:].str.contains("needs all the rows in memory").all()
    assert "saved" not in str(explanation)
    for function in (rf.durbin_watson, rf.influence, rf.outliers):
        with pytest.raises(rf.RatefitError, match=rf"{function.__name__}\(\) needs all the rows in memory"):
            function(found)


def test_clusters_span_partitions(in_files):
    frame = book().with_columns(ordered=pl.int_range(pl.len()) // 7 - 300, part=pl.col("policy") / 4)
    frame = frame.with_columns(long=pl.col("policy").cast(pl.UInt64) + pl.lit(2**63, pl.UInt64))
    found, expected = fits(in_files, frame=frame)
    for cluster in ("policy", "long", "ordered", "part", "area", "value > median(value)", "factor(shape)"):
        assert_same_covariance(found, expected, cluster)


def test_clusters_are_checked_over_all_the_rows(in_files):
    found, _ = fits(in_files, "claims ~ area", book().with_columns(one=1), family="poisson")
    with pytest.raises(rf.RatefitError, match=f"has gaps in {book()['age'].null_count()} rows"):
        found.vcov(cluster="age")
    with pytest.raises(rf.RatefitError, match="has one value"):
        found.vcov(cluster="one")


@pytest.mark.parametrize("terms", ["area + factor(shape) + ns(age, 2) + value", "cred(shape) + fuel + s(age) + value"])
def test_interactions(in_files, terms):
    found, expected = fits(in_files, f"claims ~ {terms}", family="poisson", exposure="exposure")
    assert_same_table(rf.interactions(found), rf.interactions(expected), 1e-6)


def test_adjusted_table(in_files):
    frame = book().drop_nulls().with_columns(expected="exposure", age_nearest="age")
    table = rf.read_table(pl.DataFrame({"age": range(20, 70), "qx": 0.01}), age_basis="nearest")
    models = fits(in_files, "claims ~ age", frame, family="poisson", exposure="expected")
    assert_same_table(*(rf.adjusted_table(table, model, kind="central").rates for model in models))
    at_entry = frame.with_columns(age_nearest=pl.col("age") + (pl.col("area") == "Z"))
    model, _ = fits(in_files, "claims ~ age", at_entry, family="poisson", exposure="expected")
    with pytest.raises(rf.RatefitError, match="not the attained age"):
        rf.adjusted_table(table, model, kind="central")
