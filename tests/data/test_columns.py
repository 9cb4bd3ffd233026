import numpy as np
import polars as pl
import pytest

from ratefit import RatefitError
from ratefit.data.columns import as_names, places_among, value_codes


@pytest.mark.parametrize(
    "column",
    [
        pl.Series(["b", "é", "B"] * 1000 + ["a"]),
        pl.Series(["b"] * 3000 + [str(k) for k in range(60_000)]),
        pl.Series([127, -128, 5, 127], dtype=pl.Int8),
        pl.Series([2**63 - 1, -(2**63), 0]),
        pl.Series([True, False, True]),
    ],
)
def test_codes_follow_the_values(column):
    np.testing.assert_array_equal(value_codes(column), np.unique(column.to_list(), return_inverse=True)[1])


def test_gaps_in_text_come_first():
    assert value_codes(pl.Series(["b", None, "a"])).tolist() == [2, 0, 1]


@pytest.mark.parametrize("step", [1, 10**15])
def test_places_among_close_and_scattered_numbers(step):
    assert places_among(np.array([7, -2, 3]) * step, np.array([3, 9, 7, -5, 3]) * step).tolist() == [2, -1, 0, -1, 2]


def test_a_column_of_text_is_not_taken_for_names():
    assert as_names("by", np.array(["area", "fuel"])) == ["area", "fuel"]
    with pytest.raises(RatefitError, match="values to the data"):
        as_names("by", pl.Series(["a", "b", "a"]))
