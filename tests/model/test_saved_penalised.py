import json
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import ratefit as rf

# A file of version 1, and what the model that wrote it gave. Never write either anew.
SAVED = Path(__file__).with_name("saved")
EXPECTED = json.loads((SAVED / "expected_penalised.json").read_text(encoding="utf-8"))


def test_a_smooth_credibility_and_bands_of_version_1_predict_as_they_did():
    m = rf.load(SAVED / "v1_penalised.json")
    with pytest.warns(rf.RatefitWarning, match="has the level 'new'"):
        assert_allclose(m.predict(EXPECTED["new"]), EXPECTED["predictions"], rtol=1e-10)
    assert m.penalised.terms["penalty"].to_list() == ["smooth", "credibility", "fused"]
    assert_allclose(m.penalised.credibility["credibility"], EXPECTED["credibility"], rtol=1e-10)
    assert m.edf == pytest.approx(EXPECTED["edf"], rel=1e-10)
    assert "fuse(vehicle_age, bins = 8)" in m.penalised.formula
    assert "band(vehicle_age" in m.summary()
