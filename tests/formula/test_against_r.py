"""Terms, names, columns and predictions, against what reference.R got from R."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ratefit as rf
from ratefit.formula.terms import expand, updated

R = json.loads(Path(__file__).with_name("reference.json").read_text("utf-8"))

# Gaps, aliased columns and extrapolation are all meant here.
pytestmark = pytest.mark.filterwarnings("ignore::ratefit.RatefitWarning")


@pytest.mark.parametrize("side", R["fits"])
def test_fit_is_r_s(side, data, new):
    expected, model = R["fits"][side], rf.lm(f"y ~ {side}", data)
    assert model.terms == expected["labels"]
    assert list(model.coef) == expected["names"]
    assert (model.nobs, model.rank) == (expected["nobs"], expected["rank"])
    marks = np.sin(np.arange(1, len(data) + 1)) @ np.nan_to_num(model.model_matrix().to_numpy())
    assert_allclose(marks, expected["marks"], rtol=1e-9, atol=1e-10)
    # R fails on some new rows, and takes a mean or median afresh from them.
    if expected["predicted"] is not None and not re.search(r"mean\(|median\(", side):
        assert_allclose(model.predict(new), np.array(expected["predicted"], float), rtol=1e-8)


@pytest.mark.parametrize("side", R["fits"])
def test_what_was_learnt_is_frozen_and_saved(side, data, tmp_path):
    model = rf.lm(f"y ~ {side}", data)
    model.save(tmp_path / "model.json")
    assert_allclose(rf.load(tmp_path / "model.json").predict(data[3:6]), model.predict()[3:6], rtol=1e-9)
    assert list(map(set, expand(model.formula).terms)) == list(map(set, model.predictor.coding.terms.terms))


@pytest.mark.parametrize("case", R["crossings"], ids=lambda case: case["side"])
def test_random_crossings_are_r_s(case, data):
    model = rf.lm(f"y ~ {case['side']}", data)
    assert model.terms == case["labels"]
    assert list(model.coef) == case["names"]


@pytest.mark.parametrize("case", R["updates"], ids=lambda case: f"{case['old']} | {case['change']}")
def test_update_is_r_s(case):
    terms = updated(expand(case["old"]), case["change"])
    assert terms.response.text == case["response"]
    assert (terms.labels, terms.intercept, len(terms.offsets)) == (case["labels"], case["intercept"], case["offsets"])
