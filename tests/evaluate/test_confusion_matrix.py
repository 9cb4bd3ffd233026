import math

import numpy as np
import pytest

from ratefit import RatefitError
from ratefit.evaluate import confusion


def test_the_rates_of_a_published_matrix():
    """Pat Reen's "Regression modelling" (2021) prints these counts and the first five rates."""
    counts = [239_855, 208_606, 808, 731]
    got = confusion(np.repeat([0, 0, 1, 1], counts), np.repeat([0.001, 0.004, 0.001, 0.004], counts), 0.003)
    assert [got.tn, got.fp, got.fn, got.tp] == counts
    assert got.table.rows() == [(0, 239_855, 208_606), (1, 808, 731)]
    rates = [got.accuracy, got.misclassification_rate, got.sensitivity, got.false_positive_rate, got.specificity]
    assert rates == pytest.approx([0.5346356, 0.4653644, 0.4749838, 0.4651597, 0.5348403], abs=1e-7)
    assert (got.precision, got.negative_predictive_value) == (731 / 209_337, 239_855 / 240_663)
    assert got.false_negative_rate == pytest.approx(1 - got.sensitivity)
    assert got.f1 == pytest.approx(2 / (1 / got.precision + 1 / got.sensitivity))
    assert "208,606" in repr(got)


def test_a_score_equal_to_the_threshold_is_not_above_it():
    got = confusion([0, 1], [0.2, 0.5], 0.5)
    assert (got.tp, got.fn) == (0, 1)
    assert math.isnan(got.precision)


@pytest.mark.parametrize("threshold", [None, "0.5", math.nan])
def test_the_threshold_must_be_a_number(threshold):
    with pytest.raises(RatefitError, match="threshold="):
        confusion([0, 1], [0.2, 0.5], threshold)
