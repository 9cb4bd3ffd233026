import numpy as np
import polars as pl
import pytest
from plot.drawn import points, words
from scipy import stats

import ratefit as rf
from ratefit import plot
from ratefit.explore.residual_rows import shown
from ratefit.formula.values import Factor

ROWS = 600_000


@pytest.fixture(scope="module")
def model():
    """With a gap, and a level of two rows whose residuals are small but whose leverage is high."""
    rng = np.random.default_rng(5)
    x, area, exposure = rng.normal(size=ROWS), rng.integers(3, size=ROWS), rng.uniform(0.1, 1, ROWS)
    claims, rare = rng.poisson(exposure * np.exp(0.3 * x)), [1234, 400_001]
    area[rare], claims[rare], x[rare], exposure[rare], x[7] = 3, [1, 2], 0, 1, np.nan
    data = {"claims": claims, "x": x, "area": area, "exposure": exposure}
    with pytest.warns(rf.RatefitWarning, match="gaps"):
        return rf.glm("claims ~ x + factor(area)", data, family="poisson", exposure="exposure")


@pytest.mark.parametrize("kind", ["quantile", "standardized"])
def test_the_rows_kept_have_their_own_residuals_and_stand_for_all(model, kind):
    full = model.residuals(kind, seed=3) if kind == "quantile" else rf.influence(model)["std_residual"].to_numpy()
    some = shown(model, kind, 3)
    rows, counts = some.fit.sample.rows, some.fit.sample.response.repeats
    assert len(rows) < ROWS / 4
    np.testing.assert_allclose(some.values, full[rows], rtol=1e-8, atol=1e-10)
    order = np.argsort(full)[:-1]
    assert np.isin([*order[:10], *order[-10:]], rows).all()
    assert counts.sum() == pytest.approx(ROWS, rel=0.002)
    assert np.average(some.values**2, weights=counts) == pytest.approx(np.nanmean(full**2), rel=0.01)


def test_a_rare_level_is_kept_whole(model):
    codes = np.zeros(ROWS - 1, np.int8)
    codes[100:150] = 1
    assert shown(model, "quantile", 1, Factor(codes, ("a", "b"))).against.counts()[1] == 50


def test_diagnostics_name_the_most_influential_rows_and_say_what_was_thinned(model):
    figure, table = plot.diagnostics(model), rf.influence(model).fill_nan(None).with_row_index()
    named = {int(text.get_text()) for text in figure.axes[3].texts}
    assert named == set(table.top_k(3, by="cooks_distance")["index"])
    assert points(figure.axes[3], "points")[0].max() == pytest.approx(table["leverage"].max())
    assert "Of 599,999 rows" in words(figure)


@pytest.mark.parametrize("gap", [False, True])
def test_a_long_spearman_map_matches_scipy(long, gap):
    data = long.with_columns(pl.col("x").shift(int(gap)).alias("other")).select("cost", "other", "claims")
    figure = plot.correlation(data, method="spearman")
    expected = stats.spearmanr(data.drop_nulls().to_numpy()).statistic
    np.testing.assert_allclose(figure.axes[0].images[0].get_array(), expected, atol=2e-5)
    assert "ties" in words(figure)
