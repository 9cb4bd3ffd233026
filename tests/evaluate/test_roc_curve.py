import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ratefit.evaluate import confusion, roc

PROC = json.loads(Path(__file__).with_name("proc.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", PROC)
def test_agrees_with_proc(name):
    want = PROC[name]
    got = roc(want["actual"], want["score"], level=0.9)
    assert (got.auc, got.auc_std_error**2) == pytest.approx((want["auc"], want["variance"]), rel=1e-12)
    assert got.auc_interval == pytest.approx(want["interval"], rel=1e-12)
    assert got.best_threshold == pytest.approx(want["best"])
    assert got.curve["threshold"].to_list() == pytest.approx([-np.inf, *want["thresholds"], np.inf])
    for rate in ("sensitivity", "specificity"):
        assert got.curve[rate].to_list() == pytest.approx(want[rate])


scores = st.sampled_from([0.0, 1.0, 1 + 2**-52, 1 + 2**-51, 5e-324, 1e308]) | st.floats(-1e308, 1e308)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(scores, min_size=1, max_size=8), st.lists(scores, min_size=1, max_size=8))
def test_the_area_counts_pairs_and_each_point_is_a_confusion_matrix(cases, controls):
    actual, score = [1] * len(cases) + [0] * len(controls), cases + controls
    got = roc(actual, score)
    assert got.auc == pytest.approx(np.mean([(a > b) + (a == b) / 2 for a in cases for b in controls]))
    assert got.curve.equals(roc(actual[::-1], score[::-1]).curve)
    for threshold, *rates in got.curve.iter_rows():
        at = confusion(actual, score, threshold)
        assert rates == [at.sensitivity, at.specificity, at.false_positive_rate]


def test_a_backward_ranking_is_not_turned_round():
    assert roc([1, 1, 0, 0], [1, 2, 3, 4]).auc == 0


def test_one_case_gives_an_area_but_no_interval():
    got = roc([0, 1, 0], [1, 2, 3])
    assert got.auc == 0.5
    assert np.isnan(got.auc_interval).all()


def test_the_interval_stops_at_one():
    assert "AUC = 0.8889 (95% interval 0.5809 to 1.0000)" in repr(roc([0, 0, 1, 0, 1, 1], range(6)))
