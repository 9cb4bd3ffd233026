import datetime
import json
from pathlib import Path

import numpy as np
import pytest

import ratefit as rf

VERSION_1 = Path(__file__).with_name("plan_version_1.json")


def test_a_plan_comes_back_the_same(book, tmp_path):
    formula = (
        "claims ~ odd + area * ns(age, 2) + poly(value, 2) + scale(cars) + addNA(colour) + start + band(share, 0.3)"
    )
    model = rf.glm(formula, book, family="poisson", exposure="years")
    for hold in (None, {"start": datetime.date(2022, 1, 1)}):
        plan = rf.rating_plan(model, selected={"odd": {"=1+1": 1.0}}, hold=hold, trend=0.02, trend_years=1)
        plan.save(tmp_path / "plan.json")
        loaded = rf.load(tmp_path / "plan.json")
        np.testing.assert_array_equal(loaded.predict(book), plan.predict(book))
        assert (repr(loaded), loaded.to_sql("policies")) == (repr(plan), plan.to_sql("policies"))
        assert all(table.equals(loaded.tables[name]) for name, table in plan.tables.items())


def test_the_file_does_not_grow_with_the_data(motor, tmp_path):
    for name, rows in (("few", motor[:3000]), ("many", motor)):
        rf.rating_plan(rf.glm("claims ~ area + exposure", rows, family="poisson")).save(tmp_path / name)
    assert (tmp_path / "many").stat().st_size < 1.2 * (tmp_path / "few").stat().st_size < 8000


def test_version_1_still_opens():
    """The file must never be rewritten. The premiums are the product of its two models' own predictions."""
    plan = rf.load(VERSION_1)
    policies = {
        "fuel": ["petrol", "electric"],
        "driver_age": [22, 61],
        "vehicle_age": [1, 12],
        "vehicle_value": [9e3, 2e4],
    }
    np.testing.assert_allclose(plan.predict(policies), [478.47250537553447, 493.58065903346784], rtol=1e-12)
    assert plan.held == {"year": 2023} and "electric" in plan.to_sql("policies")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "Upgrade ratefit"),
        ({"format": "other"}, "not a saved ratefit model or plan"),
        ({"steps": {"indicated": 1.0}}, "has changed"),
    ],
)
def test_other_files_are_refused(change, message, tmp_path):
    (tmp_path / "plan.json").write_text(json.dumps(json.loads(VERSION_1.read_bytes()) | change))
    with pytest.raises(rf.RatefitError, match=message):
        rf.load(tmp_path / "plan.json")
    with pytest.raises(rf.RatefitError, match="Cannot read"):
        rf.load(tmp_path / "absent.json")
