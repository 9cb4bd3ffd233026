import numpy as np
import pytest

from ratefit import RatefitError
from ratefit.evaluate import gini, lorenz, roc


@pytest.fixture
def book():
    rng = np.random.default_rng(1)
    rate, exposure = rng.choice([0.3, 0.7, 1.1, 1.9], 300), rng.uniform(0.05, 1, 300)
    return rng.poisson(rate * exposure), rate, exposure


def test_gini_is_the_weighted_concordance_of_all_pairs(book):
    actual, rate, exposure = book
    want = actual @ np.sign(rate[:, None] - rate) @ exposure / (actual.sum() * exposure.sum())
    for rows in (np.arange(300), np.argsort(actual), np.argsort(-actual)):
        assert gini(actual[rows], (rate * exposure)[rows], exposure=exposure[rows]) == pytest.approx(want, rel=1e-12)


def test_lorenz_has_one_point_for_each_rate_despite_rounding(book):
    actual, rate, exposure = book
    predicted = np.exp(np.log(rate) + np.log(exposure))
    assert len(np.unique(predicted / exposure)) > 4
    want = [[x[rate <= top].sum() / x.sum() for x in (exposure, actual)] for top in [0, *np.unique(rate)]]
    np.testing.assert_allclose(lorenz(actual, predicted, exposure=exposure).to_numpy(), want)


def test_a_flat_rate_scores_nothing(book):
    actual, _, exposure = book
    assert gini(actual, 0.1 * exposure, exposure=exposure) == 0


def test_normalized_gini_of_events_is_twice_the_auc_less_one(book):
    actual, rate, _ = book
    assert gini(actual > 0, rate, normalize=True) == pytest.approx(2 * roc(actual > 0, rate).auc - 1)


def test_outcomes_that_cannot_be_ranked_are_refused():
    with pytest.raises(RatefitError, match="adds up to 0"):
        gini([0, 0], [1, 2])
    with pytest.raises(RatefitError, match="same rate in every row"):
        gini([3, 3], [1, 2], normalize=True)
