import numpy as np
import pytest

from ratefit.evaluate.ranking import equal_bands, in_order
from ratefit.evaluate.runs import Ranking, Runs
from ratefit.partitions.parts import Whole

ROWS = 330_000
SHAPES = {
    "skewed": lambda rng: rng.lognormal(0, 5, ROWS),
    "ties but for rounding": lambda rng: rng.integers(1, 300, ROWS) * 0.37 * (e := rng.random(ROWS)) / e,
    "falling": lambda _: np.arange(ROWS, 0.0, -1),
    "constant": lambda _: np.ones(ROWS),
    "both signs": lambda rng: rng.normal(size=ROWS).round(3),
    "mostly zero": lambda rng: rng.random(ROWS) * (rng.random(ROWS) < 0.3),
    "not finite": lambda rng: rng.choice([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 5e-324, -1.0], ROWS),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("rows", [140_000, ROWS])
def test_many_keys_are_in_numpys_order(shape, rows):
    keys = SHAPES[shape](np.random.default_rng(1))[:rows]
    order, ordered = in_order(keys)
    np.testing.assert_array_equal(ordered, np.sort(keys))
    np.testing.assert_array_equal(keys[order], ordered)
    assert (np.bincount(order) == 1).all()


@pytest.mark.parametrize("shape", list(SHAPES)[:-1])
@pytest.mark.parametrize("bands", [1, 10, 700])
def test_bands_are_those_of_a_whole_sort(shape, bands):
    rng = np.random.default_rng(2)
    keys, amounts = SHAPES[shape](rng)[:60_000], {"exposure": rng.random(60_000)}
    found = Ranking.of(Whole((keys, amounts))).bands(bands)
    want = Runs.of(equal_bands(keys, amounts["exposure"], bands), amounts)
    np.testing.assert_array_equal(*([runs.lowest, runs.highest, runs.sums["n"]] for runs in (found, want)))
    np.testing.assert_allclose(found.sums["exposure"], want.sums["exposure"], rtol=1e-12)
