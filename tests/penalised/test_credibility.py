import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import ratefit as rf


def test_balanced_groups_get_buhlmanns_credibility():
    rng = np.random.default_rng(2)
    y = rng.normal(0, 1, (40, 1)) + rng.normal(10, 2, (40, 6))
    m = rf.lm("y ~ cred(group)", {"y": y.ravel(), "group": np.repeat(np.arange(40), 6)})
    within = y.var(axis=1, ddof=1).mean()
    between = y.mean(axis=1).var(ddof=1) - within / 6
    z, table = 6 / (6 + within / between), m.penalised.credibility
    assert table["level"][-1] == "(unseen)"
    assert_allclose(table["credibility"], [z] * 40 + [0], rtol=1e-3)
    assert_allclose(table["estimate"][:40], z * (y.mean(axis=1) - y.mean()), rtol=1e-3)


def test_twenty_thousand_levels_recover_their_variance():
    rng = np.random.default_rng(4)
    effects, codes, x = rng.normal(0, 0.3, 20_000), rng.integers(0, 20_000, 200_000), rng.normal(size=200_000)
    rows = {
        "postcode": np.char.add("P", codes.astype(str)),
        "x": x,
        "y": rng.poisson(np.exp(effects[codes] + 0.2 * x - 1)),
    }
    m = rf.glm("y ~ x + cred(postcode)", rows, family="poisson")
    assert m.penalised.terms["sd"][0] == pytest.approx(0.3, rel=0.04)
    assert m.coef["x"] == pytest.approx(0.2, abs=3 * m.se["x"])


def test_an_unseen_level_gets_the_complement_and_its_uncertainty(data):
    m = rf.lm("y ~ cred(zone)", data)
    with pytest.warns(rf.RatefitWarning, match="'new' in 1 row"):
        got = m.predict_interval({"zone": ["new", "z01"]})
    assert got["fit"][0] == m.coef["(Intercept)"] != got["fit"][1]
    assert got["std_error"][0] == pytest.approx(np.hypot(m.se["(Intercept)"], m.penalised.terms["sd"][0]))


def test_with_an_offset_it_shrinks_to_the_current_plan():
    rng = np.random.default_rng(5)
    plan, codes = np.exp(rng.normal(0, 0.5, 30)), rng.integers(0, 30, 3000)
    rows = pl.DataFrame({"zone": codes, "plan": plan[codes], "y": rng.poisson(plan[codes])})
    m = rf.glm("y ~ cred(zone) + offset(log(plan))", rows, family="poisson")
    shrunk, raw = (np.std(np.log(fit.predict() / plan[codes])) for fit in (m, m.update(". ~ factor(zone)")))
    assert shrunk < raw / 3
    assert m.edf < 8 < 25 < m.update(". ~ cred(zone)").edf


def test_a_level_with_no_claims_is_shrunk_and_not_infinite(data):
    rows = data.with_columns(claims=pl.when(pl.col("zone") == "z05").then(0).otherwise("claims"))
    assert -6 < rf.glm("claims ~ cred(zone)", rows, family="poisson").coef["cred(zone)z05"] < -1


@pytest.mark.parametrize(("offset", "options"), [("", {"exposure": "years"}), ("+ offset(log(years))", {})])
@pytest.mark.parametrize("weights", [None, "share"])
def test_a_levels_exposure_is_the_same_by_option_or_offset(offset, options, weights):
    rng = np.random.default_rng(3)
    zone, years, share = rng.integers(0, 8, 500), rng.uniform(0.1, 1, 500), rng.integers(1, 4, 500)
    rows = {"zone": zone, "years": years, "share": share, "y": rng.poisson(years * (1 + zone))}
    m = rf.glm(f"y ~ cred(zone) {offset}", rows, family="poisson", weights=weights, **options)
    want = np.bincount(zone, years * (share if weights else 1), minlength=9)
    assert_allclose(m.penalised.credibility["exposure"], want)
    assert_allclose(rf.relativities(m, "zone")["exposure"], want)
