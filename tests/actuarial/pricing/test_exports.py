"""Every export is run in a real engine and held to the model's own predictions."""

import re
import shutil
import subprocess
import warnings

import duckdb
import numpy as np
import openpyxl
import polars as pl
import pytest
import sqlglot

import ratefit as rf
from ratefit.formula.functions import FUNCTIONS

FORMULAS = [
    "1",
    "area * fuel + odd + garage + factor(cars) + code",
    "area:fuel + age - 1",
    "area / age + fuel:log(value) + offset(log(value) / 7)",
    "band(age, c(25, 40.5, 60)) + cut(value, c(0, 5, 9, Inf)) + cut(cars, 0:3, include.lowest = TRUE)"
    " + I(area == home)",
    'cut(age, c(-Inf, 30, 86), right = FALSE, include.lowest = TRUE, labels = c("y", "o"))'
    " + band(value, quantile(value, 0.5))",
    'group_levels(addNA(colour), warm = c("red", "NA")) * relevel(area, "B") + addNA(band(miles, seq(5, 25, 10)))',
    'factor(cars, levels = c(0, 1, 2, 3), labels = c("no", "few", "few", "many")) + addNA(factor(area, c("A", "B")))',
    'ifelse(age < 30, "young", ifelse(garage, fuel, "street")) + as.factor(round(value / 30, 1) > 0.2)'
    " + factor(age %/% 30)",
    'I(area %in% c("A", "D")) + I(fuel != "petrol" | miles > 20) + I(!garage & miles < 9) + I(miles %in% c(3, 4, NA))',
    "is.na(miles) + ifelse(is.na(miles), 0, miles) + is.na(colour) + pmax(miles, cars, 2, na.rm = TRUE)",
    "I(age / (cars + 1)) + I(age %% 7) + I(-value^2 / 100) + I(value^-0.5) + I(1.01^age)"
    " + I((age - 50)^3 / 1e4) + I(cars^cars)",
    "log1p(cars) + log(value, 3) + log2(age) + log10(value + age) + sqrt(abs(age - 50)) + exp(-cars)"
    " + boxcox(value, 0.3)",
    "sin(2 * pi * age / 12) + cos(age) + floor(value) + ceiling(value / 3) + round(age / 4) + as.integer(5 - value)",
    "scale(age) + I(value / mean(value) - sd(cars)) + I(pmax(cars, median(cars)) * (max(age) - min(age)))"
    " + as.numeric(code)",
    "pmax(log(cars), 0) + band(age / cars, c(20, 40)) + pmin(value / cars, 8, age)",
    "poly(age, 3) + poly(value, 2, raw = TRUE) + cut(miles, 3) + age:I(age^3 / 1e6)",
    "poly(age, 8) + bs(log(value), 5) + bs(cars, degree = 1, knots = 1.5)",
    "ns(age, 4) * area + ns(value, knots = c(6, 9), Boundary.knots = c(4, 15))"
    " + bs(miles, knots = c(9, 9), degree = 2)",
    "ns(age, 2) * poly(value, 2) * garage + ns(value / age, 2)",
    'band(start, c("2022-06-01", "2023-02-05")) + start + I(as.Date(start) == "2022-04-11")',
    "factor(start) + band(share, c(0.2, 0.3)) + I(share == 0.4) + group_levels(cars, some = c(1, 2))",
    'factor(share) + factor(cars / 3) + area + I(area == "A") + value + I(2 * value)',
    's(value, k = 6) + s(age, monotone = "increasing") + cred(odd) + fuse(cars) + band(miles, range(miles) + c(5, 0))',
]


def fitted(formula, book):
    with warnings.catch_warnings(action="ignore", category=rf.RatefitWarning):
        return rf.glm(f"claims ~ {formula}", book, family="poisson", exposure="years")


def quietly(function, *arguments):
    with warnings.catch_warnings(action="ignore", category=rf.RatefitWarning):
        return function(*arguments)


@pytest.fixture(scope="module")
def cases(book, strangers):
    found = {}
    for formula in FORMULAS:
        model = fitted(formula, book)
        plan = rf.rating_plan(model) if "offset" not in formula else rf.rating_plan(model, exposure=[])
        found[formula] = plan, quietly(model.predict, strangers)
    return found


@pytest.fixture(scope="module")
def database():
    with duckdb.connect(config={"threads": 1}) as connection:
        yield connection


def in_duckdb(database, plan, policies):
    database.register("policies", policies.to_arrow())
    result = database.sql(plan.to_sql("policies")).pl()
    assert result.columns == [*policies.columns, "premium"]
    return result["premium"].to_numpy()


def recalculated(paths, folder):
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", folder / "out", *paths]
    subprocess.run(command, check=True, capture_output=True, timeout=300)
    for path in paths:
        heading, *rows = openpyxl.load_workbook(folder / "out" / path.name, data_only=True)["Calculator"].values
        yield [row[heading.index("premium")] for row in rows]


def test_the_formulas_use_every_function():
    assert set(FUNCTIONS) <= set(re.findall(r"([\w.]+)\(", " ".join(FORMULAS)))


@pytest.mark.parametrize("formula", FORMULAS)
def test_plan_and_sql_price_as_the_model_does(formula, cases, strangers, database):
    plan, expected = cases[formula]
    np.testing.assert_allclose(quietly(plan.predict, strangers), expected, rtol=1e-10)
    np.testing.assert_allclose(in_duckdb(database, plan, strangers), expected, rtol=1e-9)


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_workbooks_price_as_the_model_does(cases, book, strangers, tmp_path):
    expected = {}
    for k, (plan, premiums) in enumerate(cases.values()):
        plan.to_excel(tmp_path / f"{k}.xlsx", policies=strangers[:30])
        expected[tmp_path / f"{k}.xlsx"] = premiums[:30]

    plan = rf.rating_plan(fitted("odd + addNA(band(miles, 10)) + ns(age, 2)", book))
    levels = [*book["odd"].unique(), "A?", "Ab", "0007", "*", "2", " ab"]
    policies = pl.DataFrame({"odd": levels}).with_columns(miles=5.0, age=40)
    plan.to_excel(tmp_path / "levels.xlsx", policies=policies)
    expected[tmp_path / "levels.xlsx"] = [*plan.predict(policies[:-6]), *[np.nan] * 6]
    plan.to_excel(tmp_path / "base.xlsx")
    expected[tmp_path / "base.xlsx"] = [plan.base_rate]
    plan.to_excel(tmp_path / "wrong.xlsx", policies=policies[:1].with_columns(miles=pl.lit("five")))
    expected[tmp_path / "wrong.xlsx"] = [np.nan]

    edited = openpyxl.load_workbook(tmp_path / "base.xlsx")
    edited["Summary"]["B1"] = 100
    edited["odd"].cell(plan.tables["odd"]["odd"].index_of("007") + 2, 2, 1.5)
    edited["Calculator"]["A2"] = "007"
    edited.save(tmp_path / "edited.xlsx")
    expected[tmp_path / "edited.xlsx"] = [150]

    for (path, wanted), found in zip(expected.items(), recalculated(list(expected), tmp_path)):
        premiums = [np.nan if value in ("#N/A", "#VALUE!") else value for value in found]
        np.testing.assert_allclose(premiums, wanted, rtol=1e-9, err_msg=path.name)


def test_a_workbook_keeps_levels_as_text(cases, book, tmp_path):
    cases[FORMULAS[1]][0].to_excel(tmp_path / "plan.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "plan.xlsx")["odd"]
    assert {(cell.value, cell.data_type) for cell in sheet["A"][1:]} == {(level, "s") for level in book["odd"]}


def test_sql_gives_null_for_unknown_levels_whatever_the_collation(book, database):
    plan = rf.rating_plan(fitted("odd + factor(cars) + band(value, 9)", book))
    database.execute("CREATE TABLE loose (odd TEXT COLLATE NOCASE, cars INT, value DOUBLE)")
    rows = [("ab", 1, 5), ("AB", 1, 5), ("Ab", 1, 5), ("A%", 1, 5), ("ab", 9, 5), ("ab", 1, float("nan")), (None, 1, 5)]
    database.executemany("INSERT INTO loose VALUES (?, ?, CAST(? AS DOUBLE))", [(a, b, str(c)) for a, b, c in rows])
    known = plan.predict({"odd": ["ab", "AB"], "cars": 1, "value": 5})
    assert [row[-1] for row in database.sql(plan.to_sql("main.loose")).fetchall()] == pytest.approx(
        [*known, *[None] * 5]
    )


def test_sql_is_null_where_predict_refuses(book, database):
    seen = book.filter((pl.col("area") != "A") | (pl.col("fuel") != "petrol"))
    seen = seen.with_columns(zone=pl.col("home").is_in(["A", "B"]))
    plan = rf.rating_plan(fitted("area * fuel + home + zone + log(value) + cut(age, c(17, 50, 90))", seen))
    good = {"area": "A", "fuel": "diesel", "home": "A", "zone": True, "value": 5.0, "age": 30}
    changes = [{"fuel": "petrol"}, {"zone": False}, {"value": 0.0}, {"value": -1.0}, {"value": np.inf}, {"age": 95}]
    for change in changes:
        with pytest.raises(rf.RatefitError):
            plan.predict(good | change)
    premiums = in_duckdb(database, plan, pl.DataFrame([good | change for change in [{}, *changes]]))
    np.testing.assert_allclose(premiums, [*plan.predict(good), *[np.nan] * 6], rtol=1e-9)


def test_sql_of_two_models_with_a_held_year_and_selections(frequency, severity, motor, database):
    plan = rf.rating_plan(
        frequency, severity, hold={"year": 2023}, selected={"area": {"E": 1.3}}, trend=0.1, trend_years=2
    )
    policies = motor.drop("year")[:500]
    np.testing.assert_allclose(in_duckdb(database, plan, policies), quietly(plan.predict, policies), rtol=1e-9)


def test_a_held_column_inside_an_expression(book, strangers, database):
    model = fitted('I(age * cars) + ifelse(fuel == "petrol", value, 0) + I(area == home)', book)
    hold = {"cars": 2, "fuel": "petrol", "home": "B"}
    expected = quietly(model.predict, strangers.with_columns(**{k: pl.lit(v) for k, v in hold.items()}))
    premiums = in_duckdb(database, rf.rating_plan(model, hold=hold), strangers.drop(hold))
    np.testing.assert_allclose(premiums, expected, rtol=1e-9)


def test_floating_point_corners_in_sql(book, strangers, database):
    model = fitted("I(cars %/% 0.1) + I(age %% 0.7) + round(age * 0.05, 1) + poly(miles, 20)", book)
    np.testing.assert_allclose(
        in_duckdb(database, rf.rating_plan(model), strangers), quietly(model.predict, strangers), rtol=1e-9
    )


@pytest.mark.parametrize("dialect", ["postgres", "tsql", "snowflake", "spark"])
def test_other_dialects_parse_and_keep_their_text(dialect, cases, book):
    for formula in (FORMULAS[1], FORMULAS[11], FORMULAS[20]):
        (query,) = sqlglot.parse(cases[formula][0].to_sql('x"]`; DROP TABLE y', dialect=dialect), read=dialect)
        assert query.find(sqlglot.exp.Table).name == 'x"]`; DROP TABLE y'
        if "odd" in formula:
            texts = {each.name.removesuffix("|") for each in query.find_all(sqlglot.exp.Literal, sqlglot.exp.National)}
            texts |= {bytes.fromhex(each.name).decode() for each in query.find_all(sqlglot.exp.HexString)}
            assert set(book["odd"]) <= texts


def test_csv_prices_exactly(book, strangers, database, tmp_path):
    model = fitted("odd + area * fuel + ns(value, 3)", book)
    rf.rating_plan(model).to_csv(tmp_path / "plan.csv", verbatim=True)
    rows = pl.read_csv(tmp_path / "plan.csv", infer_schema=False)
    cells = {
        (table, a, b): float(r) for table, a, b, r in rows["table", "level_1", "level_2", "relativity"].rows() if r
    }
    policies = strangers.drop_nulls()
    database.register("policies", policies.to_arrow())
    curve = database.sql(f"SELECT {rows['sql'].drop_nulls().item()} FROM policies").pl().to_series().to_numpy()
    factors = [
        cells["odd", odd, None] * cells["area", area, None] * cells["fuel", fuel, None] * cells["area:fuel", area, fuel]
        for odd, area, fuel in policies["odd", "area", "fuel"].rows()
    ]
    premiums = cells["(base rate)", None, None] * curve * factors
    np.testing.assert_allclose(premiums, quietly(model.predict, policies), rtol=1e-9)


def test_csv_holds_no_spreadsheet_formula(cases, book, tmp_path):
    cases[FORMULAS[1]][0].to_csv(tmp_path / "plan.csv")
    levels = pl.read_csv(tmp_path / "plan.csv", infer_schema=False).filter(table="odd")["level_1"]
    assert set(levels) == set(book["odd"]) - {"=1+1"} | {"'=1+1"}


@pytest.mark.parametrize("method", ["to_csv", "to_excel", "save"])
def test_only_a_plans_own_files_are_replaced(method, cases, tmp_path):
    write = getattr(cases["1"][0], method)
    write(tmp_path / "own")
    write(tmp_path / "own")
    (tmp_path / "data").write_text("a,b\n1,2\n")
    with pytest.raises(rf.RatefitError, match="would be overwritten"):
        write(tmp_path / "data")
    assert (tmp_path / "data").read_text("utf-8") == "a,b\n1,2\n"


def test_long_expressions_and_many_knots(book, strangers, database):
    model = fitted(f"bs(value, 40, degree = 1) + I({' - '.join(['age', 'cars'] * 300)})", book)
    expected = quietly(model.predict, strangers)
    np.testing.assert_allclose(in_duckdb(database, rf.rating_plan(model), strangers), expected, rtol=1e-9)
    with pytest.raises(rf.RatefitError, match="limit of 1,000,000 parts"):
        rf.rating_plan(fitted("pmin(" * 30 + "value" + ", 9)" * 30, book)).to_sql("policies")


def test_credibility_prices_a_new_level_as_the_models_do(book, database):
    data = book.with_columns(claims=pl.col("claims") * (1 + (pl.col("area") > "B")))
    frequency = fitted("cred(area)", data)
    severity = rf.glm("value * claims ~ cred(area)", data, family="gamma", where='claims > 0 & area != "A"')
    plan, new = quietly(rf.rating_plan, frequency, severity), pl.DataFrame({"area": ["A", "D", "Q", None], "years": 1})
    expected = quietly(frequency.predict, new) * quietly(severity.predict, new)
    np.testing.assert_allclose(quietly(plan.predict, new), expected, rtol=1e-9)
    np.testing.assert_allclose(in_duckdb(database, plan, new), expected, rtol=1e-9)
    with pytest.raises(rf.RatefitError, match="cannot refit a penalised model"):
        rf.rating_plan(frequency, selected={"area": {"A": 2}})


def test_refusals(cases, book):
    plan = cases[FORMULAS[1]][0]
    with pytest.raises(rf.RatefitError, match="dialect='oracle'"):
        plan.to_sql("policies", dialect="oracle")
    with pytest.raises(rf.RatefitError, match="must be a name"):
        plan.to_sql("a..b")
    with pytest.raises(rf.RatefitError, match="not that of a rating variable"):
        plan.to_sql("policies", name="AREA")
    with pytest.raises(rf.RatefitError, match="cannot be written as SQL"):
        rf.rating_plan(fitted("I(addNA(area) == home)", book)).to_sql("policies")
