"""What R has no counterpart for, what deliberately differs from it, and new rows in other forms."""

import re
import warnings

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import ratefit as rf
from ratefit.data.frames import as_table
from ratefit.formula.columns import column


def values(text, **columns):
    return column(as_table(columns), text).to_list()


def test_bands_hold_their_start_and_have_open_ends():
    assert values("band(x, c(21, 26))", x=[-9, 21, 25.9, 26, None]) == ["<21", "21-<26", "21-<26", "26+", None]
    days = np.array(["2020-12-31", "2021-01-01"], "datetime64[D]")
    assert values('band(x, "2021-01-01")', x=days) == ["<2021-01-01", "2021-01-01+"]


def test_a_group_stands_in_the_place_of_its_first_member():
    grouped = column(as_table({"f": list("dcba")}), 'group_levels(f, z = c("d", "b"))')
    assert (grouped.to_list(), list(grouped.dtype.categories)) == (list("zcza"), list("azc"))
    with pytest.warns(rf.RatefitWarning, match="no row has the level 'nort'. Did you mean 'north'"):
        values('group_levels(f, n = "nort")', f=["north", "south"])


def test_boxcox():
    assert_allclose(values("boxcox(x, 0.5)", x=[4, 9]), [2, 4])
    assert_allclose(values("boxcox(x, 0)", x=[4, 9]), np.log([4, 9]))


def test_float32_values_meet_the_numbers_that_they_print_as():
    x = np.array([0.1, 0.7], np.float32)
    assert values("x <= 0.1", x=x) == values("x == 0.1", x=x) == values("x %in% 0.1", x=x) == [True, False]
    assert values("band(x, 0.7)", x=x) == ["<0.7", "0.7+"]
    assert values("cut(x, c(0, 0.1, 1))", x=x) == ["(0,0.1]", "(0.1,1]"]
    assert values("factor(x)", x=x) == ["0.1", "0.7"]


def test_long_codes_keep_their_digits():
    codes = [2**60, 2**60 + 1]
    assert values("addNA(x)", x=codes) == list(map(str, codes))
    assert values(f'factor(x) == "{codes[1]}"', x=codes) == [False, True]
    with pytest.raises(rf.RatefitError, match="loses digits"):
        values(f"x == {codes[1]}", x=codes)


def test_deliberate_differences_from_r(data):
    assert values("factor(x)", x=[1e5]) == ["100000"]
    assert rf.lm("y ~ . - holed", data["y", "x", "holed"]).nobs == len(data)
    assert rf.lm("y ~ x + offset(z)", data).update(". ~ . - offset(z)").formula == "y ~ x"
    assert rf.lm("y ~ ns(x, 3)", data, where="flag").coef == rf.lm("y ~ ns(x, 3)", data.filter("flag")).coef


def test_bases(data):
    assert list(rf.lm("y ~ a", data, base={"a": "north"}).coef)[1:] == ["aeast", "aSouth"]
    assert list(rf.lm("y ~ factor(k)", data, base={"k": 10}).coef)[1:] == ["factor(k)2", "factor(k)33"]
    rows = {"y": [1, 2, 1, 3], "f": list("aaab"), "e": [1, 1, 1, 9]}
    assert "fb" in rf.glm("y ~ f", rows, family="poisson", base="largest").coef
    assert "fa" in rf.glm("y ~ f", rows, family="poisson", base="largest", exposure="e").coef


def test_repeats_teach_what_repeated_rows_do(data):
    formula = "y ~ ns(x, 3) + poly(z, 2) + scale(age) + cut(dotted.name, c(-Inf, median(dotted.name), Inf))"
    counted = data.with_columns(n=pl.col("tied") % 4 + 1)
    repeated = counted[np.arange(len(data)).repeat(counted["n"])]
    assert rf.lm(formula, counted, repeats="n").coef == pytest.approx(rf.lm(formula, repeated).coef, rel=1e-9)


def test_curves_on_many_rows_of_few_values(data):
    """These are learnt from a tally of the distinct values."""
    formula, counted = "y ~ bs(age, 5) + poly(tied, 2)", data.with_columns(n=50)
    many = rf.lm(formula, pl.concat([data] * 50))
    assert many.coef == pytest.approx(rf.lm(formula, counted, repeats="n").coef, rel=1e-9)


FORMS = {
    "pandas": lambda rows: rows.to_pandas(),
    "pandas categories": lambda rows: rows.to_pandas().astype({"a": "category", "k": "category", "flag": "boolean"}),
    "arrow": lambda rows: rows.to_arrow(),
    "dict": lambda rows: rows.to_dict(as_series=False),
    "lazy": lambda rows: rows.lazy(),
    "other order of levels": lambda rows: rows.cast({"a": pl.Enum(["unused", "South", "north", "east"])}),
    "other types": lambda rows: rows.cast(
        {"a": pl.Categorical, "k": pl.Float32, "age": pl.UInt8, "day": pl.Datetime("ns")}
    ),
    "codes as text": lambda rows: rows.cast({"k": pl.String}),
}


@pytest.mark.parametrize("form", FORMS)
def test_new_rows_may_come_in_any_form(form, data):
    model = rf.lm(
        'y ~ a * flag + factor(k) + ns(age, 3) + I(age^2 * age) + day + addNA(patchy) + I(a == "east"):x', data
    )
    assert_allclose(model.predict(FORMS[form](data[:9])), model.predict()[:9], rtol=1e-10)


def test_a_column_named_as_a_constant_stays_a_column(data, tmp_path):
    rf.lm("y ~ log(T)", data.rename({"z": "T"})).save(tmp_path / "model.json")
    with pytest.raises(rf.RatefitError, match="no column 'T'"):
        rf.load(tmp_path / "model.json").predict(data)
    model = rf.lm("y ~ I(pi * x)", data)
    assert_allclose(model.predict(data.with_columns(pi=0)), model.predict())


def test_gaps_in_the_data_are_counted_in_one_warning(data):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = rf.lm("y ~ exp(holed) + patchy", data)
    (warning,) = caught
    assert f"holed: {data['holed'].null_count()}, patchy: {data['patchy'].null_count()}" in str(warning.message)
    assert model.nobs == len(data.drop_nulls())


@pytest.mark.parametrize(
    ("side", "words"),
    [
        ("agee", "no column 'agee'. Did you mean 'age'?"),
        ("x - agee", "no column 'agee'"),
        ("pi", "no column 'pi'"),
        ("lgo(x)", "Did you mean 'log'?"),
        ("poly(x, degre = 2)", "Did you mean 'degree'?"),
        ("log(x - 5)", "has no value in 30 rows, such as where x is 4.08. Leave those rows out with where=."),
        ("log(tied - 1)", "is infinite in 3 rows, such as where tied is 1."),
        ("cut(z, c(0, 3))", "use band()"),
        ("factor(k, levels = c(2, 10))", "has no value in 17 rows, such as where k is 33"),
        ("log(a)", "this is text or a factor"),
        ("I(day > 2021-01-01)", "Quote dates"),
        ("band(day, 1e9)", "breaks must be dates"),
        ("I(patchy != NA)", "is.na()"),
        ("band(z, c(5, 3))", "breaks must be finite and rise"),
        ("band(z, 100)", "only the level '<100'"),
        ("max(x, 3)", "pmin() or pmax()"),
        ("poly(k, 3)", "distinct values, which is 3"),
        ("poly(x, 26)", "from 1 to 25"),
        ("ns(x, 501)", "from 1 to 500"),
        ("cut(x, c(1:9999, 1:9999))", "the limit is 10,000"),
        ("factor(x):factor(z):a", "The limit is 4,000"),
        ("relevel(factor(tied + 1), 2)", "could mean"),
        ("x + y", "also among the terms"),
    ],
)
def test_bad_formulas(side, words, data):
    with pytest.raises(rf.RatefitError, match=re.escape(words)):
        rf.lm(f"y ~ {side}", data)


def test_a_bare_power_warns(data):
    with pytest.warns(rf.RatefitWarning, match=re.escape("write I(x^2)")):
        rf.lm("y ~ x^2", data)


def test_new_rows_beyond_the_fit(data):
    model = rf.lm("y ~ a + ns(age, 2)", data)
    with pytest.raises(rf.RatefitError, match="a has the level 'North' in 2 rows.*Did you mean 'north'"):
        model.predict({"a": ["North", "North", "east"], "age": 40})
    with pytest.warns(rf.RatefitWarning, match="age is outside its fitted range .* in 1 row, as far as 99"):
        model.predict({"a": "east", "age": [40, 99]})


@pytest.mark.parametrize("rows", [300, 150_000])
@pytest.mark.parametrize("term", ["text", "factor(number)"])
def test_an_identifier_is_refused(term, rows):
    ids = pl.DataFrame({"number": np.arange(rows)}).with_columns(text=pl.format("P{}", "number"), y=1.0)
    with pytest.raises(rf.RatefitError, match="If it is an identifier, leave it out"):
        rf.lm(f"y ~ {term}", ids)


def test_numbers_read_as_text_are_refused_but_codes_are_not(data):
    with pytest.raises(rf.RatefitError, match=r"x is text, but its \d+ values look like numbers.*apart from 'n/a'"):
        rf.lm("y ~ x", data.with_columns(pl.col("x").cast(pl.String).replace("4.08", "n/a")))
    assert rf.lm("y ~ age", data.with_columns(pl.format("0{}", "age").alias("age"))).rank == data["age"].n_unique()
