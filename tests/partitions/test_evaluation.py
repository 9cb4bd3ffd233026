import re

import numpy as np
import polars as pl
import pytest
from book import assert_same_table, book

import ratefit as rf
from ratefit.evaluate import runs


def fit(data, formula="claims ~ area + log(value)"):
    return rf.glm(formula, data, family="poisson", exposure="exposure")


def test_bands_cut_in_partitions_are_those_in_memory(partitioned, monkeypatch):
    monkeypatch.setattr(runs, "FEW", 0)
    model, data = fit(book()), partitioned(book())
    expected = rf.lift(book()["claims"], model.predict(), exposure=book()["exposure"])
    assert_same_table(rf.lift(model, data), expected)


@pytest.mark.parametrize("few", [0, 100_000])
def test_columns_with_near_ties(in_files, monkeypatch, few):
    monkeypatch.setattr(runs, "FEW", few)
    frame = book().with_columns(p=pl.col("value").round(1).clip(0.1, 2) * pl.col("exposure"))
    data = in_files(frame)
    for measure, same in ((rf.calibration, assert_same_table), (rf.gini, np.testing.assert_allclose)):
        expected = measure(frame["claims"], frame["p"], exposure=frame["exposure"])
        same(measure("claims", "p", exposure="exposure", data=data), expected)


def test_tables_of_a_model(in_files):
    data = in_files(book())
    whole, parted, other = fit(book()), fit(data), fit(book(), "claims ~ fuel")
    for table in (
        rf.binned_residuals,
        lambda model, rows: rf.double_lift(model, other, rows),
        lambda model, rows: rf.observed_fitted(model, ["age", "area"], rows),
        lambda model, rows: rf.observed_fitted(model, "weight", rows),
    ):
        for rows in (None, data):
            assert_same_table(table(parted, rows), table(whole, None))
    with pytest.raises(rf.RatefitError, match=r"^histogram\(\) needs all the rows"):
        rf.plot.histogram(data, "value")


def test_report(in_files, tmp_path):
    test = book(seed=6)
    pages = [
        rf.report(fit(form(book()), "claims ~ area"), tmp_path / f"{k}.html", test=form(test)).read_text("utf-8")
        for k, form in enumerate((lambda frame: frame, in_files))
    ]
    whole, parted = (set(re.findall(r"<tr>.*?</tr>", page)) for page in pages)
    assert len(parted) > 20
    assert parted <= whole
    assert "needs every row in memory" in pages[1]
    assert not re.findall(r'class="caution">[^<]*|without its data', pages[1])


@pytest.mark.parametrize("by", ["value > mean(value)", "weight > median(weight)"])
def test_by_learns_from_the_rows_outside_where_too(in_files, by):
    def fitted(data):
        return rf.glm("claims ~ log(value)", data, family="poisson", where="value > median(value) & weight > 1")

    data = in_files(book())
    expected, parted = rf.observed_fitted(fitted(book()), by), fitted(data)
    for rows in (None, data):
        assert_same_table(rf.observed_fitted(parted, by, rows), expected)


@pytest.mark.parametrize("where", [None, "year > median(year)"])
def test_cautions_about_new_rows_are_those_in_memory(partitioned, where):
    def model(formula, rows):
        return rf.glm(formula, rows, family="poisson", exposure="exposure", where=where)

    first = model("claims ~ value + weight", book().filter(pl.col("value") < 2, pl.col("weight") < 2))
    second = model("claims ~ log(value)", book().filter(pl.col("value") < 1.5))
    said = []
    for rows in (book(), partitioned(book())):
        with pytest.warns(rf.RatefitWarning) as cautions:
            rf.double_lift(first, second, rows)
        said.append([str(caution.message) for caution in cautions])
    assert said[0] == said[1]
    assert [text.count("as far as") for text in said[1]] == [2, 1]


def test_a_row_is_numbered_only_by_its_place_in_the_data():
    rows = pl.DataFrame({"a": list("xxyyxx"), "b": list("uuuuvv"), "y": [1.0, 2, 3, 5, 4, 7]})
    new = pl.DataFrame({"a": list("xxy"), "b": list("uuv"), "y": [None, 1.0, 2]})
    with pytest.raises(rf.RatefitError, match="cannot predict 1 row: "), pytest.warns(rf.RatefitWarning, match="gaps"):
        rf.gini(rf.lm("y ~ a * b", rows), new)
