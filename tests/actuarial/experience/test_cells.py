import numpy as np
import polars as pl
import pytest

import ratefit as rf


def test_a_fit_to_the_cells_has_the_coefficients_of_the_rows():
    rows = rf.datasets.disability(3000)
    cells = rf.group(rows, ["sex", "age"], ["claims", "exposure"])
    whole, grouped = (rf.glm("claims ~ sex + age", d, family="poisson", exposure="exposure") for d in (rows, cells))
    assert cells["n"].sum() == rows.height > 20 * cells.height
    assert grouped.coef == pytest.approx(whole.coef, rel=1e-7)
    assert grouped.se == pytest.approx(whole.se, rel=1e-6)


def test_cells_are_sorted_keep_gaps_and_can_be_grouped_again():
    data = {"a": ["y", None, "x", "y"], "b": [1, 1, 1, 2], "v": np.full(4, 2**31 - 1, np.int32), "w": [True] * 4}
    cells = rf.group(rf.group(data, ["a", "b"], ["v", "w"]), "a", ["v", "w", "n"])
    assert cells.rows() == [("x", 2**31 - 1, 1, 1), ("y", 2**32 - 2, 2, 2), (None, 2**31 - 1, 1, 1)]
    assert rf.group(data, [], "b").rows() == [(5, 4)]


@pytest.mark.parametrize(
    ("by", "sums", "message"),
    [("a", "v", "gap.*row 2"), ("v", "a", "not numbers"), ("n", [], "two columns"), ([], [], "Name the columns")],
)
def test_bad_input_is_named(by, sums, message):
    with pytest.raises(rf.RatefitError, match=message):
        rf.group(pl.DataFrame({"a": ["x", "y"], "v": [1, None], "n": [1, 2]}), by, sums)
