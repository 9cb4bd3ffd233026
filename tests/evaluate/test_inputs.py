from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from ratefit import RatefitError, RatefitWarning, datasets
from ratefit.evaluate import calibration, confusion, double_lift, gini, lift, lorenz, roc

CLASSIFYING = [roc, partial(confusion, threshold=0.5)]
RATING = [gini, lorenz, lift, calibration]


def masked(values):
    return np.ma.array([value or 0 for value in values], mask=[value is None for value in values])


@pytest.mark.parametrize(
    "container",
    [list, tuple, pl.Series, pd.Series, pa.array, masked, partial(np.array, dtype=float), partial(pd.array)],
)
def test_any_container_serves_and_gaps_are_left_out_with_one_warning(container):
    actual, score = [False, True, None, False, True, True], [0.1, 0.4, 0.2, 0.5, None, 0.9]
    with pytest.warns(RatefitWarning, match="2 rows with gaps: 1 in 'actual', 1 in 'score'") as caught:
        assert roc(container(actual), container(score)).auc == 0.75
    assert len(caught) == 1


def test_the_arrays_are_neither_changed_nor_kept():
    actual, score = np.array([1.0, 0, 1]), np.array([0.9, 0.1, 0.5])
    got = roc(actual, score)
    assert score.tolist() == [0.9, 0.1, 0.5]
    actual[:] = score[:] = 0
    assert got.curve["threshold"][1:3].to_list() == pytest.approx([0.3, 0.7])


@pytest.mark.parametrize("measure", CLASSIFYING + RATING)
@pytest.mark.parametrize(
    ("actual", "predicted", "message"),
    [
        ([0, 1], [0.1, 0.2, 0.3], "'actual' has 2, '.*' has 3"),
        ([], [], "no rows"),
        ([0, 1], [np.nan, np.nan], "each has a gap"),
        ([0, 1], [0.1, np.inf], "infinite in 1 row"),
        (["no", "yes"], [0.1, 0.2], "'actual' holds String"),
        ([0, 1], np.ones((2, 2)), "one-dimensional"),
        (pd.DataFrame({"claims": [0, 1]}), [0.1, 0.2], "'actual' is a table"),
        ("claims", [0.1, 0.2], "one-dimensional"),
    ],
)
def test_bad_arrays_are_refused(measure, actual, predicted, message):
    with pytest.raises(RatefitError, match=message):
        measure(actual, predicted)


@pytest.mark.parametrize("measure", CLASSIFYING)
@pytest.mark.parametrize(
    ("actual", "message"),
    [([0, 0, 0], "one class only"), ([1, 1, 1], "one class only"), ([0, 1, 2], "in 1 row, such as 2")],
)
def test_outcomes_must_be_both_of_two_classes(measure, actual, message):
    with pytest.raises(RatefitError, match=message):
        measure(actual, [0.1, 0.2, 0.3])


@pytest.mark.parametrize("measure", [*RATING, partial(double_lift, current=[1, 1])])
@pytest.mark.parametrize(
    ("exposure", "message"), [([1, -1], "negative in 1 row"), ([1, 0], "zero exposure"), ([1], "'exposure' has 1")]
)
def test_bad_exposure_is_refused(measure, exposure, message):
    with pytest.raises(RatefitError, match=message):
        measure([0, 1], [0.1, 0.2], exposure=exposure)


def test_rows_of_no_exposure_and_no_claim_count_for_nothing():
    assert lift([0, 1, 0], [0.1, 0.2, 0], exposure=[1, 1, 0]).equals(lift([0, 1], [0.1, 0.2]))


def test_rates_passed_as_totals_are_noticed():
    book = datasets.motor(2000)
    with pytest.warns(RatefitWarning, match="multiply it by the exposure"):
        gini(book["claims"], book["expected_claims"] / book["exposure"], exposure=book["exposure"])


def test_rates_are_noticed_in_a_long_table_of_three_periods_to_a_policy():
    exposure, rng = np.tile([0.25, 1, 0.75], 55_000), np.random.default_rng(1)
    rates = rng.gamma(4, 0.05, len(exposure))
    claims = rng.poisson(rates * exposure)
    with pytest.warns(RatefitWarning, match="does not grow"):
        lift(claims, rates, exposure=exposure)
    lift(claims, rates * exposure, exposure=exposure)
