"""What must change no prediction."""

import pickle

import numpy as np
import polars as pl
import pytest
from model.policies import MODELS, fit, policies

import ratefit as rf

DATA = policies()
NEW = DATA.filter(pl.col("claims") > 0).head(20)
pytestmark = pytest.mark.parametrize("kind", MODELS)


def assert_same(found, expected):
    np.testing.assert_allclose(found.predict_interval(NEW), expected.predict_interval(NEW), rtol=2e-6)
    for name in ("deviance", "null_deviance", "dispersion", "aic", "bic", "nobs"):
        assert getattr(found, name) == pytest.approx(getattr(expected, name), rel=1e-6), name


def test_row_order(kind):
    assert_same(fit(kind, DATA.sample(fraction=1, shuffle=True, seed=1)), fit(kind, DATA))


@pytest.mark.parametrize("base", ["largest", {"area": "C"}])
def test_base_level(kind, base):
    m = fit(kind, DATA, base=base)
    assert "areaA" in m.coef
    assert_same(m, fit(kind, DATA))


def test_repeats_stand_for_repeated_rows(kind):
    short, long = fit(kind, DATA, repeats="count"), fit(kind, DATA[np.repeat(np.arange(len(DATA)), DATA["count"])])
    assert_same(short, long)
    assert short.coef == pytest.approx(long.coef, rel=1e-6)
    np.testing.assert_allclose(short.vcov("HC3").diagonal(), long.vcov("HC3").diagonal(), rtol=1e-5)
    np.testing.assert_allclose(short.vcov(cluster="age").diagonal(), long.vcov(cluster="age").diagonal(), rtol=1e-5)
    assert short.summary().sections[2] == long.summary().sections[2]


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units(kind, unit):
    def converted(frame):
        return frame.with_columns(pl.col("amount", "premium") * unit, pl.col("value") / unit, pl.col("age") + 1e6)

    found, expected = fit(kind, converted(DATA)).predict(converted(NEW)), fit(kind, DATA).predict(NEW)
    found = found - np.log(unit) if kind == "lm" else found / unit if "claims" not in MODELS[kind][0] else found
    np.testing.assert_allclose(found, expected, rtol=1e-7)


def test_the_kind_of_frame(kind, tmp_path):
    DATA.write_parquet(path := tmp_path / "policies.parquet")
    expected = fit(kind, DATA).coef
    for data in (DATA.lazy(), DATA.to_pandas(), DATA.to_arrow(), DATA.to_dict(as_series=False), path):
        assert fit(kind, data).coef == expected


def test_saving_and_loading(kind, tmp_path):
    m = fit(kind, DATA)
    m.save(tmp_path / "first.json")
    rf.load(tmp_path / "first.json").save(tmp_path / "second.json")
    loaded = rf.load(tmp_path / "second.json")
    for interval in ("confidence", "prediction"):
        assert loaded.predict_interval(NEW, interval).equals(m.predict_interval(NEW, interval))
    assert loaded.tidy(intervals=True).equals(m.tidy(intervals=True))
    assert loaded.glance().equals(m.glance())
    assert loaded.contributions(NEW).equals(m.contributions(NEW))
    assert loaded.update(data=DATA).coef == m.coef


def test_pickling(kind):
    m = fit(kind, DATA.to_pandas().assign(unread=[1, "a"] * 200))
    copy = pickle.loads(pickle.dumps(m))
    np.testing.assert_array_equal(copy.residuals(), m.residuals())
    assert copy.update(". ~ . + count").coef == m.update(". ~ . + count").coef
