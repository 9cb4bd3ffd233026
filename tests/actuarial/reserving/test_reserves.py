import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import ratefit as rf

R = json.loads(Path(__file__).with_name("reference.json").read_text(encoding="utf-8"))
LONG = pl.DataFrame({name: R["data"][name] for name in ("origin", "development", "paid")}, strict=False)
WIDE = LONG.pivot("development", index="origin", values="paid")
YEAR, DELAY = pl.col("origin"), pl.col("development")


def reserve(data=LONG, cumulative=False, **options):
    return rf.reserve(data, "origin", "development", "paid", cumulative=cumulative, **options)


def changed(condition, value):
    return LONG.with_columns(paid=pl.when(condition).then(value).otherwise("paid"))


def ladder_by_hand(rows):
    """The reserve of each origin, from lists of incremental payments."""
    totals = [list(np.cumsum(row)) for row in rows]
    latest, lengths = [row[-1] for row in totals], [len(row) for row in totals]
    for j in range(1, max(lengths)):
        seen = [row for row, length in zip(totals, lengths) if length > j]
        factor = sum(row[j] for row in seen) / sum(row[j - 1] for row in seen)
        for row in totals:
            row.extend([row[-1] * factor] * (len(row) == j))
    return [row[-1] - paid for row, paid in zip(totals, latest)]


def as_rows(data):
    return data.sort("origin", "development").group_by("origin", maintain_order=True).agg("paid")["paid"].to_list()


@pytest.mark.parametrize(("case", "tail"), [("plain", 1), ("tail", 1.04)])
def test_reserves_and_errors_are_those_of_rs_glm(case, tail):
    got, want = reserve(tail=tail), R[case]
    assert [got.total, got.prediction_error] == pytest.approx([want["total"], want["prediction_error"]], rel=1e-6)
    assert_allclose(got.by_origin["reserve"], want["reserves"], rtol=1e-9)
    assert_allclose(got.by_origin["prediction_error"], want["errors"], rtol=1e-6)
    residuals = got.cells.drop_nulls().sort("development", "origin")["residual"]
    assert_allclose(residuals * np.sqrt(R["dispersion"]), R["residuals"], atol=1e-7)
    assert got.by_origin["ultimate"][-1] == pytest.approx(got.by_origin["latest"][-1] * got.factors["to_ultimate"][0])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(3, 12), st.integers(3, 12), st.integers(1, 3), st.integers(1, 2), st.integers(0, 99))
def test_any_shape_gives_the_chain_ladder(origins, periods, step, youngest, seed):
    rng = np.random.default_rng(seed)
    rows = [rng.gamma(3, 100, min(periods, youngest + step * k)) for k in range(origins)][::-1]
    rows[0][1] = -rows[1][1] / 100 if seed % 2 else 0
    cells = [(i, j, paid) for i, row in enumerate(rows) for j, paid in enumerate(row)]
    data = pl.DataFrame(cells, ["origin", "development", "paid"], orient="row").sample(fraction=1, shuffle=True, seed=1)
    assert_allclose(reserve(data).by_origin["reserve"], ladder_by_hand(rows), rtol=1e-8, atol=1e-8)


def test_wide_cumulative_and_labelled_triangles_agree(tmp_path):
    totals = LONG.with_columns(pl.col("paid").cum_sum().over("origin"))
    labelled = LONG.with_columns(development=pl.format("{}m", 24 * DELAY), origin=pl.date(YEAR, 1, 1))
    WIDE.with_columns(note=pl.lit("paid")).write_csv(tmp_path / "wide.csv")
    results = [
        reserve(totals, cumulative=True),
        reserve(labelled),
        rf.reserve(WIDE.with_columns(later=None), "origin", cumulative=False),
        rf.reserve(totals.pivot("development", index="origin").to_pandas(), "origin", cumulative=True),
        rf.reserve(tmp_path / "wide.csv", "origin", WIDE.columns[1:], cumulative=False),
    ]
    assert [result.total for result in results] == pytest.approx([R["plain"]["total"]] * 5)


def test_periods_with_no_payment_have_no_mean():
    data = changed((DELAY == 5) | (YEAR == 2019), 0)
    with pytest.warns(rf.RatefitWarning, match="Nothing has been paid for origin 2019"):
        got = reserve(data)
    assert_allclose(got.by_origin["reserve"], ladder_by_hand(as_rows(data)), atol=1e-8)
    assert got.simulate(4000).sd == pytest.approx(got.prediction_error, rel=0.06)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (LONG.filter((YEAR != 2013) | (DELAY != 3)), "hole: no amount for origin 2013 at 3"),
        (LONG.filter((YEAR != 2016) | (DELAY != 4)), "hole: no amount for origin 2016 at 4"),
        (LONG.filter((YEAR != 2014) | (DELAY != 6)), "hole: no amount for origin 2014 at 6"),
        (LONG.filter(YEAR != 2016), "hole"),
        (LONG.filter(DELAY != 3), "hole"),
        (LONG.with_columns(development=YEAR + DELAY), "counted from its own start"),
        (pl.concat([LONG, LONG.head(1)]), "more than one row for origin 2011 at 1"),
        (changed(DELAY == 7, -5), "development period 7 add up to zero or less"),
        (changed(YEAR == 2019, -5), "origin 2019 add up to zero or less"),
        (changed((DELAY == 1) & (YEAR < 2019), 0), "period 2 had paid zero or less"),
        (changed(DELAY == 1, np.inf), "infinite"),
        (LONG.with_columns(paid=pl.lit("n/a")), "must hold amounts"),
        (LONG.filter(YEAR > 2017), "as many parameters as cells"),
    ],
)
def test_bad_triangles(data, message):
    with pytest.raises(rf.RatefitError, match=message):
        reserve(data)


def test_zeros_in_the_future_are_not_taken_for_payments():
    with pytest.raises(rf.RatefitError, match="Leave future cells empty"):
        rf.reserve(WIDE.fill_null(0), "origin", cumulative=False)


@pytest.mark.parametrize("method", ["gamma", "residuals"])
def test_the_bootstrap_has_the_analytic_moments(method):
    model = reserve(tail=1.04)
    runs = model.simulate(20_000, method=method)
    assert runs.mean == pytest.approx(model.total, rel=0.01)
    assert runs.sd == pytest.approx(model.prediction_error, rel=0.03)
    assert_allclose(runs.by_origin()["sd"], model.by_origin["prediction_error"], rtol=0.04)
    assert runs.percentile(0.995) == np.percentile(runs, 99.5)
    assert runs.tail_mean(0.995) == pytest.approx(np.sort(runs.totals)[-100:].mean())


def test_the_bootstrap_depends_on_the_seed_and_not_on_the_threads(monkeypatch):
    model = reserve()
    first = model.simulate(5000, seed=3).totals
    monkeypatch.setenv("RATEFIT_THREADS", "1")
    assert (model.simulate(5000, seed=3).totals == first).all()
    assert (model.simulate(5000, seed=4).totals != first).all()


def test_the_bootstrap_says_when_it_cannot_be_trusted():
    with pytest.warns(rf.RatefitWarning, match="Simulate at least 2,000"):
        reserve().simulate(500).percentile(0.995)
    with pytest.warns(rf.RatefitWarning, match="next to nothing"):
        reserve(changed(DELAY == 1, 1)).simulate(500)
    with pytest.raises(rf.RatefitError, match="between 0 and 1"):
        reserve().simulate(500).percentile(99.5)
