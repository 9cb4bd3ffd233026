import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import ratefit as rf


def test_statistics_and_holms_correction_are_rs(r, data):
    table = rf.interactions(rf.glm("claims ~ z + sex + factor(w)", data, family="poisson", exposure="years"))
    want = pl.DataFrame(r["rao"], strict=False).sort("adjusted", maintain_order=True)
    both = table.join(want, "term", suffix="_r")
    assert both.height == 3
    assert_allclose(both["statistic"], both["statistic_r"], rtol=1e-5)
    assert_allclose(both["p_adjusted"], both["adjusted"], rtol=1e-5)
    assert table["p_value"].is_sorted()


def portfolio(seed, missed, rows=8000):
    rng = np.random.default_rng(seed)
    a, b = (np.minimum(rng.geometric(0.25, rows), 20) for _ in range(2))
    x, sex = rng.uniform(0, 6, rows), rng.integers(0, 2, rows)
    eta = -1.5 + 0.4 * np.sin(x) + 0.05 * a + missed * sex * (x - 3)
    return pl.DataFrame({"a": a, "b": b, "x": x, "sex": sex == 1, "y": rng.poisson(np.exp(eta))})


def test_the_missed_interaction_comes_first_beside_penalised_terms():
    table = rf.interactions(rf.glm("y ~ s(x) + sex + cred(a) + cred(b)", portfolio(1, 0.15), family="poisson"))
    assert table["term"][0] == "s(x):sex"
    assert table["p_adjusted"][0] < 1e-4 < 0.05 < table["p_adjusted"][1]


@pytest.mark.filterwarnings("ignore:No finite estimate")
def test_thin_cells_raise_no_false_alarms():
    tables = [
        rf.interactions(rf.glm("y ~ factor(a) + factor(b)", portfolio(seed, 0), family="poisson")) for seed in range(60)
    ]
    found = pl.concat(tables)
    assert (found["thin_cells"] > 100).all()
    assert (found["p_value"] < 0.05).sum() <= 7
    assert found["p_value"].mean() == pytest.approx(0.5, abs=0.12)


def test_pairs_that_are_crossed_already_are_left_out(data):
    assert set(rf.interactions(rf.lm("y ~ x * sex + z", data))["term"]) == {"x:z", "sex:z"}
    with pytest.raises(rf.RatefitError, match="no two main effects"):
        rf.interactions(rf.lm("y ~ x * sex", data))


def test_what_shrinking_left_of_a_main_effect_is_no_interaction():
    # Each level has the same claims in both sexes, so there is no interaction at all, whatever the main effects.
    claims = np.repeat(np.r_[np.tile([18, 20, 22], 13), 60], 2)
    cells = {"zone": np.repeat(np.arange(40), 2), "sex": ["F", "M"] * 40, "y": claims}
    (row,) = rf.interactions(rf.glm("y ~ cred(zone) + sex", cells, family="poisson")).iter_rows(named=True)
    assert row["df"] == 39
    assert row["statistic"] == pytest.approx(0, abs=1e-8)
