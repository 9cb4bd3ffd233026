"""The type and the values of a column."""

from datetime import date, datetime

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ratefit import RatefitError
from ratefit.data.reading import read

quick = settings(max_examples=30, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))


def table(*cells, separator=","):
    return f"id{separator}x\n" + "".join(f'k{separator}"{cell}"\n' for cell in cells)


@pytest.mark.parametrize(
    ("cells", "values", "says"),
    [
        (["1", " 2 ", "", "NA", "#N/A", "n/a", "."], [1, 2, *[None] * 5], None),
        (["1.5", "NaN", "1e-3", "-inf"], [1.5, None, 0.001, float("-inf")], None),
        (["1,234.5", "12,000"], [1234.5, 12000.0], None),
        (["1,234,567", "12,000", "1,23,456"], [1234567, 12000, 123456], None),
        (["1.234,5", "12.000"], [1234.5, 12000.0], "comma is the decimal"),
        (["1\xa0234,5 €", "-7 €"], [1234.5, -7.0], "comma is the decimal"),
        (["CHF 1'234.50", "CHF 8"], [1234.5, 8.0], None),
        (["$1,200.00", "($80.25)", "$ (3)", "-$5", "$ -"], [1200.0, -80.25, -3.0, -5.0, 0.0], "as negative"),
        (["15600.0 EUR", "200.5", "3"], [15600.0, 200.5, 3.0], "Only some of the amounts in 'x' name a currency"),
        (["￥5", "7"], [5, 7], "name a currency"),
        (["15600.0 EUR", "0.00", "NA", ""], [15600.0, 0.0, None, None], None),
        (["80.25-", "−3", "１２"], [-80.25, -3.0, 12.0], None),
        (["7%", "12.3 %", "0"], [0.07, 0.123, 0.0], "as shares"),
        (["1.234", "2.500"], [1.234, 2.5], None),
        (["0,125", "1,234"], [0.125, 1.234], "comma is the decimal"),
        (["TRUE", "false", "NA"], [True, False, None], None),
        (["00123", "12000", "NA"], ["00123", "12000", "NA"], None),
        (["001.1", "250.0"], ["001.1", "250.0"], "leading zeros"),
        (["12345678901234567890123", "1"], ["12345678901234567890123", "1"], None),
        (["9007199254740993", "NA"], [9007199254740993, None], None),
        (["EU", "NA", " EU ", ""], ["EU", "NA", "EU", None], None),
        (["NA", "NA"], ["NA", "NA"], None),
        (["F", "F", "T"], ["F", "F", "T"], None),
        (["R11", "EUR01", "B12"], ["R11", "EUR01", "B12"], None),
        (["0", "1", "2", "3+"], ["0", "1", "2", "3+"], "as text"),
        (["19", "2A", "2B", "21"], ["19", "2A", "2B", "21"], "as text"),
        (["17-20", "21-24", "1.2.10"], ["17-20", "21-24", "1.2.10"], None),
        (["Zu\u0308rich", "Zürich"], ["Zürich", "Zürich"], None),
        (["2024-01-31", "NA"], [date(2024, 1, 31), None], None),
        (["31/01/2024", "3/4/2020"], [date(2024, 1, 31), date(2020, 4, 3)], "day comes first"),
        (["1/31/2024", "3/4/2020"], [date(2024, 1, 31), date(2020, 3, 4)], "month comes first"),
        (["31 Jan 2024", "January 31st, 2024", "31JAN2024", "2024/1/31"], [date(2024, 1, 31)] * 4, None),
        (["31-Jan-24", "01-Sep-85"], [date(2024, 1, 31), date(1985, 9, 1)], "1930 to 2029"),
        (["2024-01-31 00:00:00"], [date(2024, 1, 31)], None),
        (["2024-01-31T13:05:09.5Z"], [datetime(2024, 1, 31, 13, 5, 9, 500_000)], None),
        (
            ["1/31/2024 12:05 AM", "1/31/2024 1:05 PM"],
            [datetime(2024, 1, 31, 0, 5), datetime(2024, 1, 31, 13, 5)],
            "month comes first",
        ),
    ],
)
def test_spellings(columns, cells, values, says):
    found = columns(table(*cells), says)["x"]
    assert found == values
    assert list(map(type, found)) == list(map(type, values))


@pytest.mark.parametrize(
    ("cells", "message", "options", "values"),
    [
        (["1,234", "5"], "'1,234' in row 2.*--decimal", {"decimal": "."}, [1234, 5]),
        (["1,234", "5"], "two ways", {"decimal": ","}, [1.234, 5]),
        (["03/04/2020"], "--date-order dmy.*--date-order mdy", {"date_order": "mdy"}, [date(2020, 3, 4)]),
        (["1", "2", "tbc"], "'tbc' in row 4 among numbers.*--gaps tbc", {"gaps": ["tbc"]}, [1, 2, None]),
        (["1", "2", "tbc"], "--types x=text", {"types": {"x": "text"}}, ["1", "2", "tbc"]),
        (["-", "2", "-"], "zeros=", {"zeros": ["-"]}, [0, 2, 0]),
        (["TRUE", "FALSE", "tbc"], "among TRUE and FALSE", {"gaps": ["tbc"]}, [True, False, None]),
        (["1.5", "2.5", "3,5"], "'3,5' in row 4", {"gaps": ["3,5"]}, [1.5, 2.5, None]),
        (["$5", "€6"], "mixes units", {"types": {"x": "number"}}, [5, 6]),
        (["￥5", "$6"], "mixes units", {"types": {"x": "number"}}, [5, 6]),
        (["5%", "6"], "mixes units", {"types": {"x": "number"}}, [0.05, 6]),
        (["2024-01-31", "2024-02-31"], "row 3 among dates", {"gaps": ["2024-02-31"]}, [date(2024, 1, 31), None]),
        (["15-Jan-45"], "century", {"earliest_year": 2000}, [date(2045, 1, 15)]),
        (["male", "Male", "male"], "'male', and 'Male' in row 3", {"case": "merge"}, ["male"] * 3),
        (["male", "male", "male."], "full stop", {"case": "merge"}, ["male"] * 3),
        (["a", "A"], "--case keep", {"case": "keep"}, ["a", "A"]),
    ],
)
def test_what_is_ambiguous_names_the_way_out(columns, cells, message, options, values):
    with pytest.raises(RatefitError, match=f"Column 'x'.*{message}"):
        columns(table(*cells))
    assert columns(table(*cells), **options)["x"] == values


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["007", "12"], {"types": {"x": "integer"}}, [7, 12]),
        (["1.50", "2"], {"types": {"x": "text"}}, ["1.50", "2"]),
        (["yes", "0"], {"types": {"x": "boolean"}}, [True, False]),
        (["45322"], {"types": {"x": "date"}}, [date(2024, 1, 31)]),
        (["20240131"], {"types": {"x": "date"}}, [date(2024, 1, 31)]),
        (["31012024"], {"date_format": "%d%m%Y"}, [date(2024, 1, 31)]),
        (["24/01/31"], {"date_order": "ymd", "earliest_year": 2000}, [date(2024, 1, 31)]),
        (["-999", "5"], {"gaps": ["-999"]}, [None, 5]),
        (["NA", "EU"], {"gaps": ["NA"]}, [None, "EU"]),
    ],
)
def test_by_hand(columns, cells, options, values):
    assert columns(table(*cells), **options)["x"] == values


@pytest.mark.parametrize("kind", ["integer", "date", "boolean"])
def test_a_type_that_does_not_fit_is_refused(columns, kind):
    with pytest.raises(RatefitError, match="'1.5' in row 2"):
        columns(table("1.5"), types={"x": kind})


def test_one_column_settles_another(columns):
    assert columns("a;b\n1.234;2,5\n", "'a', 'b' the comma") == {"a": [1234], "b": [2.5]}
    assert columns('a,b\n"1,234",2.5\n') == {"a": [1234], "b": [2.5]}
    assert columns("a,b\n03/04/2020,31/01/2020\n", "day comes first")["a"] == [date(2020, 4, 3)]
    with pytest.raises(RatefitError, match="'1.234' in row 2"):
        columns("a;b\n1.234;2\n")


@pytest.mark.parametrize("beside", ["north", "007", "10 05"])
@pytest.mark.parametrize(
    ("usual", "last", "value"), [("12", "3.7", 3.7), ("12", "012", "012"), ("12", "NA", None), ("1.5", "NaN", None)]
)
def test_the_last_value_counts(columns, beside, usual, last, value):
    assert columns("k,x\n" + f"{beside},{usual}\n" * 12_000 + f"{beside},{last}\n")["x"][-1] == value


def test_identifiers_are_trimmed_and_may_differ_in_case(columns):
    names = [f"{letter}{i}" for i in range(6000) for letter in "pP"]
    assert columns("k,x\n" + "".join(f"{name} ,1\n" for name in names))["k"] == names


@quick
@given(st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=5), st.sampled_from([",.", ".,", " ,", "'."]))
def test_amounts_survive_any_convention(columns, cents, marks):
    cells = [f"{amount / 100:,.2f}".translate(str.maketrans(",.", marks)) for amount in cents]
    says = "comma" if marks[1] == "," else None
    assert columns(table(*cells, separator=";"), says)["x"] == [amount / 100 for amount in cents]


@quick
@given(
    st.lists(
        st.tuples(
            st.integers(-(2**63), 2**63 - 1), st.floats(allow_nan=False), st.dates(date(1000, 1, 1)), st.booleans()
        ),
        min_size=1,
        max_size=6,
    ),
    st.sampled_from(",\t"),
)
def test_what_polars_writes_is_read_back(saved, rows, separator):
    frame = pl.DataFrame(rows, schema=["n", "x", "day", "flag"], orient="row")
    assert read(saved(frame.write_csv(separator=separator))).equals(frame)
