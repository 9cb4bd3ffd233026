"""Rows enough for several chunks, and the awkward cases of the quick ways to add them up."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from scipy import stats

import ratefit as rf
from ratefit.data.table import Table
from ratefit.explore.laws import LAWS
from ratefit.formula.streamed import chosen_rows


@pytest.fixture(scope="module")
def book():
    rng, n = np.random.default_rng(1), 300_000
    texts = pl.Series(["a", "b", "c", None])
    columns = {"text": texts.gather(rng.integers(0, 4, n)), "narrow": rng.integers(-128, 128, n, np.int8)}
    # Sorted, so that any stretch shows few of its levels.
    columns |= {"sorted": pl.Series(np.arange(n) // 100 + 1000).cast(pl.String), "year": rng.integers(2020, 2022, n)}
    return pl.DataFrame(columns | {"x": rng.gamma(2, 3, n), "long": rng.integers(0, 1 << 44, n)})


@pytest.mark.parametrize("rows", [900, 300_000])
@pytest.mark.parametrize("by", [["text", "narrow", "year"], ["sorted", "narrow"]])
def test_cells_are_polars(book, by, rows):
    data = book.head(rows)
    want = data.group_by(by).agg(pl.sum("x", "long"), n=pl.len().cast(pl.Int64)).sort(by, nulls_last=True)
    found = rf.group(data, by, ["x", "long"])
    assert_frame_equal(found.drop("x"), want.drop("x"))
    assert_allclose(found["x"], want["x"], rtol=1e-12)


def test_a_stray_key_far_from_the_ends(book):
    data = book.with_columns(book["year"].clone().scatter(150_000, 1 << 62))
    want = data.group_by("year").agg(pl.mean("x"), n=pl.len()).sort("year")
    assert rf.one_way(data, "year").rows() == want.drop("x").rows()
    assert_allclose(rf.describe(data, "x", by="year")["mean"], want["x"])


def test_tests_are_scipys(book):
    first, second = (book.filter(year=year)["x"] for year in (2020, 2021))
    assert_allclose(rf.t_test("x ~ year", book).statistic, stats.ttest_ind(first, second, equal_var=False)[0])
    table = stats.contingency.crosstab(*book.drop_nulls().select(pl.col("text").rank("dense"), "year")).count
    assert_allclose(rf.independence_test(book, "text", "year").statistic, stats.chi2_contingency(table)[0])
    assert_allclose(rf.distribution("gamma", {"shape": 2, "rate": 0.5}).cdf(first), stats.gamma.cdf(first, 2, 0, 2))


@pytest.mark.parametrize(("count", "rows"), [(3, 20_000), (10, 20_000), (3, 140_000)])
def test_pairs_with_gaps_lose_no_digits(count, rows):
    rng = np.random.default_rng(2)
    x = rng.normal(size=(count, rows)) + rng.normal(size=rows)
    x[0, : rows // 2] += 1e9  # far from the rows that it shares with the second
    x[1, : rows // 2] = np.nan
    x[rng.random(x.shape) < 0.1] = np.nan
    known = ~np.isnan(x)
    want = [[np.corrcoef(a[i & j], b[i & j])[0, 1] for a, i in zip(x, known)] for b, j in zip(x, known)]
    assert_allclose(rf.correlation({f"x{k}": each for k, each in enumerate(x)}).drop("variable"), want, atol=1e-12)


@pytest.mark.parametrize("rows", [30_000, 300_000])
def test_long_summaries_are_scipys(book, rows):
    spoilt = pl.when(pl.col("text") != "a").then(pl.col("x") * (pl.col("narrow") > 50)).alias("mostly zero")
    data = book.with_columns(spoilt, cycle=pl.int_range(pl.len()) % 93).head(rows)
    for found in rf.describe(data, ["x", "mostly zero", "cycle", "narrow"], by="year", percentiles=[0.999]).to_dicts():
        x = data.filter(year=found["year"])[found["variable"]].drop_nulls().to_numpy().astype(float)
        want = [*np.quantile(x, [0, 0.25, 0.5, 0.75, 0.999, 1]), x.std(ddof=1), stats.skew(x), stats.kurtosis(x)]
        names = ("min", "q25", "median", "q75", "q99.9", "max", "sd", "skewness", "kurtosis")
        assert_allclose([found[name] for name in names], want, rtol=1e-10, atol=1e-12)


def test_a_tiny_component_keeps_its_digits():
    a, b = np.random.default_rng(3).normal(size=(2, 500))
    rows = np.column_stack([a, a + 1e-7 * b])
    want = np.linalg.svd(rows - rows.mean(axis=0), compute_uv=False) / 499**0.5
    assert_allclose(rf.pca({"a": rows[:, 0], "b": rows[:, 1]}, ["a", "b"], scale=False).sd, want, rtol=1e-7)


@pytest.mark.parametrize("name", LAWS)
def test_loglik_is_the_sum_of_log_densities(name):
    rng = np.random.default_rng(4)
    values, repeats = np.ceil(5 * rng.pareto(3, 400)), rng.integers(0, 4, 400)
    values = values if LAWS[name].support == "counts" else 5 * rng.pareto(3, 400)
    fit = rf.fit_distribution(values, name, repeats=repeats)
    assert_allclose(fit.loglik, np.log(fit.density(values.repeat(repeats))).sum(), rtol=1e-12)


def test_logliks_at_the_edge_of_precision():
    z = np.random.default_rng(5).normal(size=1000)
    assert_allclose(*(rf.fit_distribution(1e4 + z, name).loglik for name in ("gamma", "normal")), atol=0.02)
    assert rf.rank_distributions(1e-200 * np.exp(z))["distribution"][0] == "lognormal"


def test_all_columns_are_asked_for_at_once(book):
    asked = []
    table = Table(book.columns, 50, lambda names: asked.append(names) or book.head(50).select(names))
    chosen_rows(table, ["text", "log(x)", None], "year > 2020").columns(["text", "x"])
    assert asked == [["text", "x", "year"]]


def test_whole_numbers_whose_total_would_overflow_are_added_as_floats():
    assert rf.group({"k": [1, 1, 1], "x": [2**62] * 3}, "k", "x")["x"].to_list() == [3.0 * 2**62]


@pytest.mark.parametrize("scale", [1e160, 1e-170])
def test_values_that_cannot_be_squared_are_refused(book, scale):
    data = book.head(100).with_columns(pl.col("x") * scale)
    for work in (rf.normality_test, lambda x: rf.simulate_mean(x, 5), lambda x: rf.fit_distribution(x, "normal")):
        with pytest.raises(rf.RatefitError, match="to square"):
            work(data["x"])
    for work in (rf.pca, rf.correlation):
        with pytest.raises(rf.RatefitError, match="to square"):
            work(data, ["x", "year"])
