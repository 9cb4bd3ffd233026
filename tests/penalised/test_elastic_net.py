import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import ratefit as rf

RIGHT = "~ x + z + sex + zone"
NETS = {
    "lasso": ("y", {"family": "gaussian", "weights": "w"}, (1, True)),
    "raw": ("y", {"family": "gaussian"}, (0.4, False)),
    "poisson": ("claims", {"family": "poisson", "exposure": "years"}, (0.5, True)),
    "ridge": ("cbind(events, w - events)", {"family": "binomial"}, (0, True)),
    "gamma": ("cost", {"family": "gamma"}, (1, True)),
}


@pytest.mark.parametrize("name", NETS)
def test_coefficients_are_glmnets(r, data, name):
    response, options, mix = NETS[name]
    m = rf.glm(f"{response} {RIGHT}", data, **options, penalty=rf.ElasticNet(0.03, *mix))
    assert_allclose(list(m.coef.values()), r["nets"][name], atol=2e-6)
    assert [value == 0 for value in m.coef.values()] == [value == 0 for value in r["nets"][name]]


def counts(data, **options):
    return rf.glm(f"claims {RIGHT}", data, family="poisson", exposure="years", penalty=rf.ElasticNet(**options))


def test_the_path_starts_where_glmnets_does_and_holds_the_fits_on_the_way(r, data):
    record = counts(data).penalised
    assert record.path["strength"][0] == pytest.approx(r["first"], rel=1e-3)
    assert record.path["edf"][0] == 0
    assert_allclose(
        record.coefficients.row(30), list(counts(data, strength=record.path["strength"][30]).coef.values()), atol=1e-3
    )


def test_held_out_deviances_are_those_of_fits_to_the_other_folds(data):
    path = counts(data, folds=4, group="w").penalised.path
    strength, total = path["strength"][25], 0
    spreads = rf.lm(f"y {RIGHT}", data).model_matrix().drop("(Intercept)").to_numpy().std(axis=0)
    scaled = rf.lm(f"y {RIGHT}", data).model_matrix().drop("(Intercept)") / pl.DataFrame(np.tile(spreads, (300, 1)))
    rows = scaled.hstack(data.select("claims", "years", "w"))
    for fold in range(1, 5):
        held, penalty = rows.filter(w=fold), rf.ElasticNet(strength, standardize=False)
        m = rf.glm(
            "claims ~ . - w", rows.filter(pl.col("w") != fold), family="poisson", exposure="years", penalty=penalty
        )
        y = held["claims"].to_numpy()
        mu = held["years"].to_numpy() * np.exp(
            m.coef["(Intercept)"] + held[scaled.columns].to_numpy() @ list(m.coef.values())[1:]
        )
        total += 2 * (y * np.log(np.maximum(y, 1) / mu) - (y - mu)).sum()
    assert path["held_out"][25] == pytest.approx(total, rel=1e-4)


def test_the_rules_choose_as_they_say(data):
    least, within = (counts(data, rule=rule).penalised for rule in ("min", "one_se"))
    best = least.path["held_out"].min()
    assert least.path.filter("chosen")["held_out"][0] == best
    near = within.path.filter(pl.col("held_out") - pl.col("std_error") <= best)
    assert within.terms["strength"][0] == near["strength"].max() > least.terms["strength"][0]


def test_the_group_lasso_meets_its_conditions_and_ignores_the_base(data):
    rows = data.with_columns(idle=(pl.int_range(300) % 7).cast(pl.String))
    penalty = rf.ElasticNet(0.15, whole_terms=True)
    m, rebased = (
        rf.glm("claims ~ z + zone + idle", rows, family="poisson", penalty=penalty, base=base)
        for base in (None, "largest")
    )
    assert_allclose(m.predict(), rebased.predict(), rtol=1e-5)
    x, lengths = m.model_matrix(), {}
    for term in ("zone", "idle"):
        columns = x.select(pl.col(f"^{term}.*$")).to_numpy()
        basis = np.linalg.qr(columns - columns.mean(axis=0))[0]
        lengths[term] = np.linalg.norm(basis.T @ m.residuals("response")) / np.sqrt(300 * basis.shape[1])
    assert lengths["zone"] == pytest.approx(0.15, rel=1e-5)
    assert lengths["idle"] < 0.15
    assert all((value == 0) == name.startswith("idle") for name, value in m.coef.items())
    assert rf.refit(m).terms == ["z", "zone"]


def test_more_columns_than_rows():
    rng = np.random.default_rng(6)
    x = rng.normal(size=(60, 150))
    rows = pl.DataFrame(x).with_columns(y=3 * x[:, 0] - 2 * x[:, 1] + rng.normal(0, 0.3, 60))
    m = rf.glm("y ~ .", rows, family="gaussian", penalty=rf.ElasticNet())
    assert [m.coef["column_0"], m.coef["column_1"]] == pytest.approx([3, -2], abs=0.3)
    assert m.edf < 30


def test_smooth_and_credibility_terms_keep_their_own_penalties(data):
    formula = "claims ~ s(x) + cred(zone) + z + sex"
    free = rf.glm(formula, data, family="poisson")
    m = rf.glm(formula, data, family="poisson", penalty=rf.ElasticNet(1e-8))
    assert_allclose(m.predict(), free.predict(), rtol=1e-4)
    assert m.edf == pytest.approx(free.edf, rel=0.02)


def test_a_lasso_has_no_standard_errors_and_its_refit_owns_up(data):
    m = counts(data, strength=0.1)
    assert np.isnan(list(m.se.values())).all()
    assert "Std. Error" not in m.summary()
    for call in (m.vcov, m.predict_interval, lambda: rf.confint(m), lambda: rf.influence(m)):
        with pytest.raises(rf.RatefitError, match="refit"):
            call()
    again = rf.refit(m)
    assert again.coef == pytest.approx(rf.glm(again.formula, data, family="poisson", exposure="years").coef)
    assert "ignore that selection" in again.summary()


@pytest.mark.parametrize("options", [{"strength": -1}, {"l1_ratio": 2}, {"rule": "1se"}, {"folds": 1}])
def test_bad_options(options):
    with pytest.raises(rf.RatefitError, match=next(iter(options))):
        rf.ElasticNet(**options)
