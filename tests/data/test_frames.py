import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

import ratefit as rf
from ratefit.data.frames import as_frame, as_table

NEW_YEAR = datetime.datetime(2020, 1, 1)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, 2.5, None], [1.0, 2.5, None]),
        (["a", np.nan], ["a", None]),
        (np.array(["a", None], object), ["a", None]),
        (np.ma.array([1.0, 2.0], mask=[False, True]), [1.0, None]),
        (np.array(["2020-01-01", "NaT"], "M8[s]"), [NEW_YEAR, None]),
        (pd.Series([1, None], dtype="Int64"), [1, None]),
        (pd.Series([True, None], dtype="boolean"), [True, None]),
        (pd.Series(["a", None], dtype="string[pyarrow]"), ["a", None]),
        (pd.Series(["a", None], dtype="string[python]"), ["a", None]),
        (pd.Series([NEW_YEAR]).dt.tz_localize("UTC"), [NEW_YEAR]),
        (pd.Series([1.0, 2.5, None], dtype="category"), ["1", "2.5", None]),
    ],
)
def test_a_column_keeps_its_values_and_gaps(values, expected):
    assert as_frame({"x": values})["x"].to_list() == expected


def test_pandas_categories_keep_their_order():
    frame = pd.DataFrame({"size": pd.Categorical(["large", "small"], ["small", "large"])})
    assert as_frame(frame)["size"].dtype == pl.Enum(["small", "large"])


def test_a_single_value_fills_its_column():
    assert as_frame({"a": "u", "x": [1, 2]}).rows() == [("u", 1), ("u", 2)]


def test_later_changes_do_not_reach_a_snapshot():
    array, frame, own = np.array([1.0]), pd.DataFrame({"x": [1.0]}), pl.DataFrame({"x": [1.0]})
    tables = [as_table(data) for data in ({"x": array}, frame, own)]
    array[0] = frame.loc[0, "x"] = own[0, "x"] = 9.0
    assert [table["x"][0] for table in tables] == [1, 1, 1]


def test_a_column_that_is_not_used_raises_no_error():
    table = as_table(pd.DataFrame({"x": [1, 2], "mixed": [1, "a"]}))
    assert table["x"].to_list() == [1, 2]
    with pytest.raises(rf.RatefitError, match="'mixed' mixes kinds of value"):
        table["mixed"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"x": [1], "y": [1, 2]}, "differ in length"),
        ({"x": np.ones((2, 2))}, "must be one column"),
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), "two columns named 'x'"),
        (pd.DataFrame({"x": pd.Categorical([1, "1"])}), "mixes kinds of value"),
        ([1, 2], "The data is a list"),
    ],
)
def test_what_is_not_a_table_is_refused(data, message):
    with pytest.raises(rf.RatefitError, match=message):
        as_frame(data)


def test_a_single_date_serves_every_row():
    day = datetime.date(2021, 1, 1)
    assert as_frame({"start": day, "age": [30, 40]})["start"].to_list() == [day, day]


def test_pandas_periods_are_their_first_days():
    frame = as_frame(pd.DataFrame({"quarter": pd.period_range("2020Q1", periods=2, freq="Q")}))
    assert frame["quarter"].to_list() == [datetime.datetime(2020, 1, 1), datetime.datetime(2020, 4, 1)]
