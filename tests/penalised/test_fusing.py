import datetime

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import ratefit as rf


@pytest.fixture(scope="module")
def book():
    rng = np.random.default_rng(0)
    age, value, zone = rng.integers(18, 80, 20_000), rng.lognormal(size=20_000), rng.integers(0, 12, 20_000)
    eta = -1 + 0.6 * (age < 25) + 0.3 * (age >= 60) + 0.35 * (value >= 2) + np.array([0, 0.4, -0.5])[zone % 3]
    columns = {"age": age, "value": value, "zone": [chr(97 + k) for k in zone], "idle": rng.integers(0, 30, 20_000)}
    return pl.DataFrame({**columns, "rate": np.exp(eta), "claims": rng.poisson(np.exp(eta))})


@pytest.fixture(scope="module")
def fused(book):
    return rf.glm(
        "claims ~ fuse(age) + fuse(value) + fuse(zone) + fuse(idle)", book, family="poisson", base={"age": 40}
    )


def test_the_true_bands_and_groups_are_found(fused):
    assert fused.terms == [
        "band(age, c(25, 60))",
        "band(value, c(2))",
        'group_levels(zone, `c, f, i, l` = c("c", "f", "i", "l"), `a, d, g, j` = c("a", "d", "g", "j"), '
        '`b, e, h, k` = c("b", "e", "h", "k"))',
    ]
    assert fused.coef["band(age, c(25, 60))<25"] == pytest.approx(0.6, abs=0.08)
    assert fused.penalised.terms["edf"].to_list() == [2, 1, 2, 0]


def test_the_banded_model_gives_the_means_that_were_fitted(fused, book):
    y, mu = book["claims"].to_numpy(), fused.predict(book)
    assert 2 * (y * np.log(np.maximum(y, 1) / mu) - (y - mu)).sum() == pytest.approx(fused.deviance)
    assert mu.sum() == pytest.approx(y.sum())
    assert_allclose(mu, book["rate"], rtol=0.12)


def test_a_refit_is_the_ordinary_fit_of_the_bands(fused, book):
    again = rf.refit(fused)
    assert_allclose(again.predict(), rf.glm(fused.formula, book, family="poisson").predict(), rtol=1e-7)
    assert list(again.se) == list(fused.coef)
    assert "ignore that selection" in again.summary()
    assert again.update(". ~ . + idle").penalised is None


def test_an_update_looks_for_the_bands_again(fused, book):
    assert fused.update(". ~ . - fuse(zone)", data=book.head(5000)).penalised.terms["term"].to_list() == [
        "fuse(age)",
        "fuse(value)",
        "fuse(idle)",
    ]


def test_dates_and_ordered_levels_merge_with_their_neighbours():
    rng = np.random.default_rng(1)
    day, grade = rng.integers(0, 60, 3000), rng.integers(0, 6, 3000)
    rows = {
        "day": [datetime.date(2024, 1, 1) + datetime.timedelta(int(k)) for k in day],
        "grade": [f'G"{k}' for k in grade],
        "y": (day >= 31) + 1.0 * np.isin(grade, (2, 3)) + rng.normal(0, 0.3, 3000),
    }
    m = rf.lm("y ~ fuse(day) + fuse(grade, ordered = TRUE)", rows)
    assert m.terms[0] == 'band(day, c("2024-02-01"))'
    assert [name.rsplit(")", 1)[1] for name in list(m.coef)[2:]] == ['G"2 to G"3', 'G"4 to G"5']


def test_rows_with_a_gap_in_a_dropped_term_stay_out(book):
    gappy = book.head(4000).with_columns(idle=pl.when(pl.col("age") != 30).then("idle"))
    with pytest.warns(rf.RatefitWarning, match="gaps"):
        m = rf.glm("claims ~ zone + fuse(idle)", gappy, family="poisson")
    assert m.terms == ["zone"]
    assert m.nobs == gappy.drop_nulls().height


@pytest.mark.parametrize(
    ("formula", "penalty"),
    [
        ('claims ~ s(x, by = sex) + s(z, monotone = "increasing") + cred(zone)', None),
        ("claims ~ fuse(z) + fuse(zone) + s(x)", None),
        ("claims ~ x + zone", rf.ElasticNet(l1_ratio=0.5, whole_terms=True)),
    ],
)
def test_every_kind_saves_whole(data, tmp_path, formula, penalty):
    m = rf.glm(formula, data, family="negative_binomial", theta=5, exposure="years", penalty=penalty)
    m.save(tmp_path / "m.json")
    loaded = rf.load(tmp_path / "m.json")
    assert (loaded.predict(data) == m.predict(data)).all()
    assert loaded.summary() == m.summary()
    assert loaded.options == m.options
    for name in ("terms", "credibility", "path", "coefficients"):
        table = getattr(m.penalised, name)
        assert (
            getattr(loaded.penalised, name) is None if table is None else getattr(loaded.penalised, name).equals(table)
        )
    assert_allclose(loaded.update(data=data).predict(), m.predict())


def test_with_no_step_to_weight_by_the_folds_are_penalised_as_the_whole_is():
    """Here the mild lasso finds a step in four of the folds, but none in all the rows."""
    rng = np.random.RandomState(8)
    level, y = rng.randint(5, size=60), rng.normal(size=60)
    m = rf.glm("y ~ fuse(g)", {"g": level, "y": y}, family="gaussian")
    assert m.edf == pytest.approx(1)
    # A plain lasso takes its first step at the greatest sum of residuals on one side of a cut.
    first = max(abs((y - y.mean())[level > cut].sum()) for cut in range(4))
    assert m.penalised.path["strength"][0] == pytest.approx(first, rel=1e-3)
