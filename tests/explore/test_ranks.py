import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from ratefit import RatefitWarning
from ratefit.explore import correlation
from ratefit.explore.association import correlation_table

ROWS = 210_000


@pytest.fixture(scope="module")
def normals():
    z, noise, chance = np.random.default_rng(2).normal(size=(3, ROWS))
    return z, z + noise, chance


SHAPES = {
    "heavy tail": lambda z: np.exp(5 * z),
    "offset": lambda z: 1e12 + z,
    "whole": lambda z: (5 * z).round(),  # with both signs of zero
    "mostly zero": lambda z: np.maximum(z - 1.5, 0) ** 4,
    "a third zero": lambda z: np.maximum(z + 0.4, 0) ** 4,
    "half zero, in the middle": lambda z: np.where(np.abs(z) < 0.7, 0, z),
    "two tight clusters": lambda z: 1e6 * np.where(z > 0.5, 2, 1) + z,
}


def both_ways(data, expected, repeats=None):
    assert_allclose(correlation(data, ["x", "y"], method="spearman", repeats=repeats)["y"][0], expected, rtol=1e-11)
    table, rough = correlation_table(data, ["x", "y"], "spearman", repeats, None, rough=True)
    assert rough
    assert_allclose(table["y"][0], expected, atol=2e-5)


@pytest.mark.parametrize("shape", SHAPES)
def test_many_rows_with_gaps_match_scipy(normals, shape):
    z, y, chance = normals
    x, known = SHAPES[shape](z), (chance < 1) & (y > -2)
    data = {"x": np.where(chance < 1, x, np.nan), "y": np.where(y > -2, y, np.nan)}
    both_ways(data, stats.spearmanr(x[known], y[known]).statistic)


def test_repeats_are_rows_even_where_one_row_outweighs_the_rest(normals):
    x, y, chance = normals
    count = (chance > 0) + (chance > 1).astype(int)
    count[x.argsort()[ROWS // 5]] = 300_000
    y = np.where(chance < 2, y, np.nan)
    expected = stats.spearmanr(*(values.repeat(count * (chance < 2)) for values in (x, y))).statistic
    both_ways({"x": x, "y": y, "count": count}, expected, "count")


def test_half_the_rows_are_gaps(normals):
    x, y, chance = normals
    both_ways({"x": np.where(chance > 0, x, np.nan), "y": y}, stats.spearmanr(x[chance > 0], y[chance > 0]).statistic)


def test_a_pair_known_only_in_a_sliver_of_one_variable(normals):
    x, _, chance = normals
    known = np.abs(x - 1) < 0.001
    y = np.where(known, 2000 * x + chance, np.nan)
    both_ways({"x": x, "y": y}, stats.spearmanr(x[known], y[known]).statistic)


@pytest.mark.parametrize("rows", [0, 1, 4])
def test_no_rows_in_common_or_no_variation(rows):
    data = pl.DataFrame({"x": [1, 2, None, None], "y": [None, None, 1, 2], "z": [1, 1, 2, 3]})[:rows]
    with pytest.warns(RatefitWarning, match="x with y, x with z"):
        table = correlation(data, method="spearman")
    assert table.row(0)[2:] == (None, None)
