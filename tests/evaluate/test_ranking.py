import numpy as np
import pytest

from ratefit.evaluate.ranking import in_order

ROWS = 140_000
SHAPES = {
    "skewed": lambda rng: rng.lognormal(0, 5, ROWS),
    "ties but for rounding": lambda rng: rng.integers(1, 300, ROWS) * 0.37 * (e := rng.random(ROWS)) / e,
    "falling": lambda _: np.arange(ROWS, 0.0, -1),
    "constant": lambda _: np.ones(ROWS),
    "both signs": lambda rng: rng.normal(size=ROWS).round(3),
    "not finite": lambda rng: rng.choice([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 5e-324, -1.0], ROWS),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_many_keys_are_in_numpys_order(shape):
    keys = SHAPES[shape](np.random.default_rng(1))
    order, ordered = in_order(keys)
    np.testing.assert_array_equal(ordered, np.sort(keys))
    np.testing.assert_array_equal(keys[order], ordered)
    assert (np.bincount(order) == 1).all()
