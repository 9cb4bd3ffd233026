import io
import sys

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import ratefit as rf
from ratefit import progress

SCOPE = "~ (area + sex + age + log(value) + noise)^2"
CALLS = {
    "forward": lambda m: rf.step(m.update(". ~ 1"), SCOPE, direction="forward"),
    "backward": lambda m: rf.step(m, direction="backward"),
    "both": lambda m: rf.step(m, SCOPE),
    "bic": lambda m: rf.step(m, SCOPE, criterion="bic"),
    "keep": lambda m: rf.step(m, SCOPE, keep="noise"),
}


def moves(model):
    chosen = model.steps.filter(pl.col("chosen") & (pl.col("action") != "stay"))
    return [(action, set(term.split(":"))) for action, term in chosen.select("action", "term").rows()]


@pytest.mark.parametrize("how", CALLS)
@pytest.mark.parametrize("name", ["lm", "weighted", "gaussian", "poisson", "binomial", "probit"])
def test_the_path_is_rs(r, fit, name, how):
    got, want = CALLS[how](fit(name)), r["steps"][name][how]
    assert moves(got) == [("add" if move[0] == "+" else "drop", set(move[2:].split(":"))) for move in want["moves"]]
    criteria = got.steps.filter(action="stay")["criterion"].to_numpy()
    assert_allclose(criteria, want["aic"], rtol=1e-7)


def test_noise_does_not_enter_a_model_of_skewed_claims():
    """Scaled by the deviance, as in R, the same tables would let it in most of the time."""
    ours = by_deviance = 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        size = np.where(rng.random(6000) < 0.03, rng.lognormal(3, 0.8, 6000), rng.lognormal(0, 0.5, 6000))
        m = rf.glm("size ~ 1", {"size": size, "noise": rng.integers(0, 10, 6000).astype(str)}, family="gamma")
        chosen = rf.step(m, "~ noise")
        fall = m.deviance - chosen.steps.filter(term="noise")["deviance"].min()
        ours += "noise" in chosen.terms
        by_deviance += fall / (m.deviance / m.nobs) > 2 * 9
    assert ours <= 3  # AIC lets nine idle coefficients in 3.5% of the time
    assert by_deviance >= 24


def test_p_values_decide_when_asked(fit):
    chosen = rf.step(fit("poisson").update(". ~ 1"), SCOPE, criterion="p_value", enter=0.01, remove=0.02)
    assert chosen.terms
    assert rf.drop1(chosen)["p_value"].max() <= 0.02
    assert rf.add1(chosen, SCOPE)["p_value"].min() >= 0.01


def test_every_candidate_has_a_reason_and_each_step_one_winner(fit):
    steps = rf.step(fit("poisson"), SCOPE).steps
    assert steps["reason"].null_count() == 0
    assert (steps.group_by("step").agg(pl.col("chosen").sum())["chosen"] == 1).all()
    assert {"area", "noise", "sex:age", "area:sex"} <= set(steps.filter(step=1)["term"])
    assert "sex" not in steps.filter(step=1)["term"]


def test_the_result_is_the_fit_of_its_formula_with_its_offset(data):
    start = rf.glm("claims ~ noise + offset(log(years))", data, family="poisson")
    chosen = rf.step(start, SCOPE)
    assert "offset(log(years))" in chosen.formula
    assert chosen.coef == pytest.approx(rf.glm(chosen.formula, data, family="poisson").coef, rel=1e-7)


def test_it_stays_on_the_rows_that_all_were_compared_on(data):
    gappy = data.with_columns(noise=pl.when(pl.col("age") > 25).then("noise"))
    with pytest.warns(rf.RatefitWarning, match="Gaps in the scope"):
        chosen = rf.step(rf.lm("y ~ 1", gappy), "~ area + noise + log(value)", criterion="bic")
    assert "noise" not in chosen.terms
    assert chosen.nobs == gappy.drop_nulls().height
    assert np.isfinite(chosen.predict(gappy)).all()


def test_a_term_with_no_degree_of_freedom_is_never_added(data):
    chosen = rf.step(rf.lm("y ~ area", data.with_columns(zone=pl.col("area") == "B")), "~ . + zone")
    assert chosen.terms == ["area"]
    assert chosen.steps.filter(term="zone")["reason"].to_list() == ["adds no degree of freedom"]


def test_theta_is_estimated_again_for_the_chosen_model(data):
    options = {"family": "negative_binomial", "exposure": "years"}
    chosen = rf.step(rf.glm("spread ~ 1", data, **options), "~ area + log(value) + noise")
    assert chosen.terms
    assert chosen.theta == pytest.approx(rf.glm(chosen.formula, data, **options).theta)


def test_the_record_is_saved_with_the_model(fit, tmp_path):
    chosen = rf.step(fit("poisson"))
    chosen.save(tmp_path / "m.json")
    assert rf.load(tmp_path / "m.json").steps.equals(chosen.steps)


@pytest.mark.parametrize("terminal", [True, False])
def test_a_bar_shows_on_a_terminal_only(fit, monkeypatch, terminal):
    screen = io.StringIO()
    screen.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0)
    rf.step(fit("lm"))
    assert ("Step 1" in screen.getvalue()) == terminal


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scope": "~ . + colour"}, "colour"),
        ({"direction": "forward"}, "needs terms to add"),
        ({"criterion": "AIK"}, "Did you mean 'aic'"),
        ({"enter": 0.01}, "belong to"),
        ({"criterion": "p_value", "enter": 0.2, "remove": 0.1}, "for ever"),
    ],
)
def test_bad_options(fit, options, message):
    with pytest.raises(rf.RatefitError, match=message):
        rf.step(fit("lm"), **options)
