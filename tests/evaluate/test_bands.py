import numpy as np
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

from ratefit import RatefitError, datasets
from ratefit.evaluate import calibration, double_lift, lift


def test_lift_ranks_by_rate_and_bands_by_exposure():
    table = lift([3, 0, 1, 2], [2.0, 0.9, 0.4, 1.0], exposure=[4, 1, 4, 1], bands=3)
    want = [
        [1, 1, 0.1, 0.1, 4, 1, 0.4, 0.25, 0.1, 0.25 / 0.6],
        [2, 1, 0.5, 0.5, 4, 3, 2.0, 0.75, 0.5, 0.75 / 0.6],
        [3, 2, 0.9, 1.0, 2, 2, 1.9, 1.0, 0.95, 1 / 0.6],
    ]
    np.testing.assert_allclose(table.to_numpy(), want)


def test_bands_hold_equal_exposure_and_all_the_claims():
    book = datasets.motor(5000)
    table = lift(book["amount"], book["expected_amount"], exposure=book["exposure"])
    assert table["exposure"].to_list() == pytest.approx([book["exposure"].sum() / 10] * 10, abs=2)
    assert table["actual"].sum() == pytest.approx(book["amount"].sum())


@pytest.mark.parametrize("measure", [lift, calibration])
def test_a_tie_stays_in_one_band_in_any_order(measure):
    rng = np.random.default_rng(2)
    rate, exposure = rng.choice([0.1, 0.3, 0.7], 500), rng.uniform(0.1, 1, 500)
    actual, predicted = rng.poisson(rate * exposure), rate * exposure
    table = measure(actual, predicted, exposure=exposure)
    assert table["n"].to_list() == np.unique(rate, return_counts=True)[1].tolist()
    rows = np.argsort(actual)
    assert_frame_equal(table, measure(actual[rows], predicted[rows], exposure=exposure[rows]))


def test_double_lift_ranks_by_the_ratio_of_the_models():
    table = double_lift([1, 2, 3, 4], [10, 1, 6, 2], [20, 0.5, 8, 0.5], bands=2)
    assert table.select("lowest", "highest", "actual_rate", "predicted_rate", "current_rate").rows() == [
        (0.5, 0.75, 2, 8, 14),
        (2, 4, 3, 1.5, 0.5),
    ]
    with pytest.raises(RatefitError, match="'current' is not positive in 1 row"):
        double_lift([1, 2], [1, 1], [1, 0])


def test_calibration_of_rare_events_has_the_exact_poisson_limits():
    actual = np.zeros(20_000)
    actual[-7:] = 1
    table = calibration(actual, np.repeat([0.0002, 0.0005], 10_000), bands=2)
    assert table["ratio"].to_list() == pytest.approx([0, 7 / 5])
    assert table["lower"].to_list() == pytest.approx([0, stats.chi2.ppf(0.025, 14) / 2 / 5], rel=1e-3)
    assert table["upper"].to_list() == pytest.approx(stats.chi2.ppf(0.975, [2, 16]) / 2 / [2, 5], rel=1e-3)


@pytest.mark.parametrize("outcome", ["claims", "amount"])
def test_calibration_limits_cover_the_true_model(outcome):
    covered = []
    for seed in range(20):
        book = datasets.motor(8000, seed=seed)
        table = calibration(book[outcome], book[f"expected_{outcome}"], exposure=book["exposure"], bands=20, level=0.9)
        covered += ((table["lower"] < 1) & (table["upper"] > 1)).to_list()
    assert 0.88 < np.mean(covered) < 0.98


def test_what_has_no_ratio_is_null():
    table = calibration([1, -2], [-1, 2], bands=2)
    assert table.select("ratio", "lower", "upper").rows() == [(None, None, None), (-1, None, None)]
    assert lift([0, 0], [1, 2])["lift"].to_list() == [None, None]


@pytest.mark.parametrize("bands", [0, 2.5, None])
def test_bands_must_be_a_count(bands):
    with pytest.raises(RatefitError, match="bands="):
        lift([0, 1], [1, 2], bands=bands)
