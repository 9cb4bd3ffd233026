"""Summaries and tables of data in partitions are those of the same rows in memory."""

import os

import numpy as np
import polars as pl
import pytest
from book import assert_same_table, book, dask_frame, write_folder

import ratefit as rf
from ratefit.errors import RatefitError, RatefitWarning
from ratefit.explore import grouped, selection, totals

EXPERIENCE = {"exposure": "exposure", "claims": "claims", "amount": "cost"}
CALLS = {
    "every column": lambda d: rf.describe(d),
    "by": lambda d: rf.describe(d, ["age", "cost"], by=["area", "year"], percentiles=[0, 0.001, 0.995, 1]),
    "by gaps": lambda d: rf.describe(d, ["age", "value"], by="age", repeats="weight"),
    "weights": lambda d: rf.describe(d, ["value", "claims"], by="area", weights="exposure", repeats="weight"),
    "one heavy weight": lambda d: rf.describe(d, "log(size)", weights="value^12"),
    "learnt": lambda d: rf.describe(
        d, ["scale(value)", "age > median(age)"], by="cut(size, 3)", where="cost > mean(cost)"
    ),
    "no rows": lambda d: rf.describe(d, "age", where="claims < 0"),
    "no groups": lambda d: rf.describe(d, "age", by="area", where="claims < 0"),
    "one_way": lambda d: rf.one_way(d, "area", **EXPERIENCE),
    "one_way, numbers": lambda d: rf.one_way(d, ["age", "claimed"], claims="claimed", where="area != 'a'"),
    "one_way, bands": lambda d: rf.one_way(d, "band(value, quantile(value, c(0.2, 0.7)))", amount="cost"),
    "one_way, levels": lambda d: rf.one_way(d, ["relevel(area, 'Z')", "factor(year)", "addNA(age)"]),
    "one_way, merged": lambda d: rf.one_way(d, "group_levels(area, top = c('Z', 'c'))", where="year > 2016"),
    "one_way, ifelse": lambda d: rf.one_way(d, "ifelse(year > 2020, area, 'early')"),
    "one_way, ifelse of numbers": lambda d: rf.one_way(d, "ifelse(shape > 6, factor(year - 2010), 'all')"),
    "crosstab": lambda d: rf.crosstab(d, "age", "area", totals=True, repeats="weight"),
    "crosstab, share": lambda d: rf.crosstab(d, "year", "area", sum="cost", share="row", where="claimed"),
    "crosstab, mean": lambda d: rf.crosstab(d, "fuel", "fuel", mean="value - mean(value)", repeats="weight"),
    "group": lambda d: rf.group(d, ["year", "area"], ["claims", "claimed", "exposure * 2"]),
    "group, all": lambda d: rf.group(d, [], ["claims", "cost"]),
    "a/e": lambda d: rf.actual_vs_expected(d, "claims", "exposure", ["area", "age > 40"], amount="value", level=0.9),
    "a/e, all": lambda d: rf.actual_vs_expected(d, "claims", "exposure", cluster="factor(policy)"),
    "a/e, lives": lambda d: rf.actual_vs_expected(d, "claims", "exposure", "age", amount="size", cluster="policy"),
    "correlation": lambda d: rf.correlation(d),
    "correlation, options": lambda d: rf.correlation(
        d, ["age", "scale(cost)", "year + 1e10"], repeats="weight", where="claimed"
    ),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_same_as_in_memory(call, in_files):
    assert_same_table(call(in_files(book())), call(book()))


def test_in_every_place(partitioned, monkeypatch):
    monkeypatch.setenv("RATEFIT_MEMORY", "400KB")
    rows = book()[-900:]
    data = partitioned(rows)
    for call in (
        lambda d: rf.describe(d, ["age", "claims > mean(claims)"], by="area"),
        lambda d: rf.actual_vs_expected(d, "claims", "exposure", "area", cluster="policy"),
        lambda d: rf.correlation(d, ["age", "value"]),
    ):
        assert_same_table(call(data), call(rows))


def test_a_dask_series_is_not_collected():
    values = dask_frame(book())["value"]
    assert_same_table(rf.describe(values), rf.describe(book()["value"]))
    with pytest.raises(RatefitError, match=r"ladder\(\) needs all the rows in memory"):
        rf.ladder(values)


def test_percentiles_of_awkward_values_are_numpys(monkeypatch):
    monkeypatch.setattr(selection, "_PROBES", 1)
    monkeypatch.setattr(selection, "_AT_ONCE", 7)
    random = np.random.default_rng(2)
    values = random.normal(size=900) * 10.0 ** random.integers(-300, 60, 900) * random.integers(0, 2, 900)
    data = pl.DataFrame({"x": values, "g": np.arange(900) // 400})
    found = rf.describe(rf.scan(data, partition_rows=250), "x", by="g", percentiles=[0.1, 0.9])
    expected = [np.quantile(each, [0.1, 0.25, 0.5, 0.9]) for each in np.split(values, [400, 800])]
    np.testing.assert_allclose(found["q10", "q25", "median", "q90"], expected, rtol=1e-12)


def test_infinite_constant_and_absent_values():
    data = pl.DataFrame({"x": [1, np.inf, 3, -np.inf, 2, np.inf, 5], "same": 0.1, "none": np.nan}, strict=False)
    assert_same_table(rf.describe(rf.scan(data, partition_rows=2)), rf.describe(data))


@pytest.mark.parametrize("dtype", [pl.Enum(list("ZeDcBaq")), pl.Categorical], ids=["enum", "categorical"])
def test_keys_keep_their_type_and_order(dtype, in_files):
    data = book().with_columns(pl.col("area").cast(dtype), day=pl.date("year", 1, 1))
    for call in (rf.one_way, lambda d, by: rf.describe(d, "age", by=by, where="area != 'c'")):
        assert_same_table(call(in_files(data), ["area", "day"]), call(data, ["area", "day"]))


def test_each_warning_is_given_once(in_files):
    data = in_files(book().with_columns(same=0.1))
    with pytest.warns(RatefitWarning) as caught:
        rf.correlation(data, ["age", "same"], where="area != 'Y' & area != 'Z'")
    assert [str(each.message)[:24] for each in caught] == ['In area != "Y": no row h', "There is no correlation "]


def test_bad_input_is_refused(in_files):
    data = in_files(book())
    for call, message in [
        (lambda: rf.one_way(data, "area", amount="age"), "part-.*'age' has a gap"),
        (lambda: rf.one_way(data, "aera"), "Did you mean 'area'"),
        (lambda: rf.describe(data, "log(cost)"), "is infinite"),
        (lambda: rf.describe(data, "ns(value, 3)"), "several columns"),
        (lambda: rf.describe(data, "age", where="age"), "not a condition"),
        (lambda: rf.actual_vs_expected(data, "claims", "exposure", cluster="year > 0"), "one value only"),
        (lambda: rf.actual_vs_expected(rf.scan(book()[:0]), "claims", "exposure"), "no rows"),
    ]:
        with pytest.raises(RatefitError, match=message):
            call()


def test_too_many_groups_are_refused(in_files, monkeypatch):
    monkeypatch.setattr(totals, "MOST_GROUPS", 1500)
    monkeypatch.setattr(grouped, "MOST_SUMMARIES", 1500)
    with pytest.raises(RatefitError, match="more than 1,500 groups of 'policy'"):
        rf.group(in_files(book()), "policy", "claims")
    with pytest.raises(RatefitError, match="at most 1,500 rows"):
        rf.describe(in_files(book()), "age", by="policy")


def test_a_changed_file_is_an_error(tmp_path):
    data = rf.scan(write_folder(book(), tmp_path))
    os.utime(tmp_path / "part-3.parquet", (1, 1))
    with pytest.raises(RatefitError, match="part-3"):
        rf.one_way(data, "area")


NUMBERS = ["value", "size", "cost"]
REFUSED = {
    'correlation(method="spearman")': lambda d: rf.correlation(d, method="spearman"),
    'correlation(method="cramers_v")': lambda d: rf.correlation(d, method="cramers_v"),
    "independence_test()": lambda d: rf.independence_test(d, "area", "fuel"),
    "t_test()": lambda d: rf.t_test("value ~ fuel", d),
    "boxcox()": lambda d: rf.boxcox("value ~ fuel", d),
    "pca()": lambda d: rf.pca(d, NUMBERS),
    "factor_analysis()": lambda d: rf.factor_analysis(d, NUMBERS, factors=1),
    "scores()": lambda d: rf.pca(book(), NUMBERS).scores(d),
    "deviations()": lambda d: rf.deviations(rf.lm("size ~ value", book()), d),
    "normality_test()": rf.normality_test,
    "ladder()": rf.ladder,
    "power_transform()": lambda d: rf.power_transform(d, 0.5),
    "normal_percentile()": lambda d: rf.normal_percentile(d, 0.5),
    "fit_distribution()": lambda d: rf.fit_distribution(d, "gamma"),
    "rank_distributions()": rf.rank_distributions,
    "simulate_mean()": lambda d: rf.simulate_mean(d, 5, seed=1),
}


@pytest.mark.parametrize("name", REFUSED)
def test_the_others_refuse_before_reading(name):
    unreadable = book().lazy().with_columns(pl.col("area").cast(pl.Int64))
    with pytest.raises(RatefitError) as caught:
        REFUSED[name](rf.scan(unreadable))
    assert str(caught.value).startswith(f"{name} needs all the rows in memory")
