"""A rating plan from partitions is that from memory."""

import polars as pl
import pytest
from book import assert_same_table, book

import ratefit as rf

pytestmark = pytest.mark.filterwarnings("ignore::ratefit.RatefitWarning")


def frequency(data, formula):
    return rf.glm(formula, data, family="poisson", exposure="exposure")


def assert_same_plan(found, expected):
    assert (found.inputs, found.cautions, list(found.tables)) == (
        expected.inputs,
        expected.cautions,
        list(expected.tables),
    )
    assert found.steps == pytest.approx(expected.steps, rel=1e-9)
    assert_same_table(*(pl.DataFrame([vars(plan.reconciliation)]) for plan in (found, expected)))
    for name, table in expected.tables.items():
        assert_same_table(found.tables[name], table)


def test_bands_gaps_and_selections(in_files):
    models = [frequency(data, "claims ~ area + band(value, c(1, 2)) + age") for data in (in_files(book()), book())]
    assert_same_plan(*(rf.rating_plan(model, selected={"area": {"Z": 1.5}}) for model in models))


def test_frequency_and_severity_with_every_option(in_files, tmp_path):
    def plan(data):
        counts = frequency(data, "claims ~ area * fuel + log(value) + factor(year)")
        options = {"family": "gamma", "link": "log", "exposure": "claims", "where": "claims > 0 & shape != 3"}
        costs = rf.glm("cost ~ factor(shape) + ns(value, 2)", data, **options)
        selected = {"shape": {3: 1.1}, "area": {"Z": 1.5}}
        return rf.rating_plan(counts, costs, hold={"year": 2020}, selected=selected, balance=True, excess="size")

    data = in_files(book())
    found, expected = plan(data), plan(book())
    assert_same_plan(found, expected)
    assert found.predict(book()) == pytest.approx(expected.predict(book()), rel=1e-9)
    found.to_csv(tmp_path / "plan.csv")
    found.to_excel(tmp_path / "plan.xlsx")
    found.save(tmp_path / "plan.json")
    assert rf.load(tmp_path / "plan.json").to_sql("policies") == found.to_sql("policies")
    assert found.sources == (data.files[0].parent, *data.files)
    with pytest.raises(rf.RatefitError, match=r"predict\(\) needs all the rows in memory"):
        found.predict(data)
    with pytest.raises(rf.RatefitError, match=r"dislocation\(\) needs all the rows in memory"):
        rf.dislocation(found, found, data)


def test_other_policies_in_partitions(in_files):
    model = frequency(book()[:5000], "claims ~ area + age")
    policies = book().with_columns(pl.col("area").cast(pl.Enum(list("ZeDcBa"))))
    assert_same_plan(*(rf.rating_plan(model, data=data) for data in (in_files(policies), policies)))
