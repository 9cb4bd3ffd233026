import json
from pathlib import Path

import numpy as np
import pytest
from families.simulated_responses import POWER, draw
from numpy.testing import assert_allclose
from scipy import special

import ratefit as rf
from ratefit.families.family import FAMILIES

R = json.loads(Path(__file__).with_name("intervals.json").read_text("utf-8"))


@pytest.mark.parametrize("kind", ["confidence", "prediction"])
@pytest.mark.parametrize(("case", "weights"), [("plain", None), ("weighted", "w")])
def test_least_squares_intervals_are_r_s(case, weights, kind):
    found = rf.lm("y ~ x * f", R["data"], weights=weights).predict_interval(R["new"], kind, level=0.9)
    assert_allclose(found["fit", "lower", "upper"].to_numpy(), R[case][kind], rtol=1e-9)


@pytest.mark.parametrize(
    ("case", "response", "options"),
    [
        ("poisson", "n", {"family": "poisson", "exposure": "e"}),
        ("sqrt", "n", {"family": "quasipoisson", "link": "sqrt"}),
        ("probit", "cbind(s, w - s)", {"family": "binomial", "link": "probit"}),
        ("inverse", "y", {"family": "gamma", "link": "inverse"}),
        ("inverse_square", "y", {"family": "inverse_gaussian", "link": "1/mu^2"}),
    ],
)
def test_glm_confidence_intervals_are_r_s(case, response, options):
    found = rf.glm(f"{response} ~ x + f", R["data"], **options).predict_interval(R["new"], level=0.9)
    assert_allclose(found.to_numpy(), R[case], rtol=1e-6)


def portfolio(name, role, rng, rows):
    """Means are large enough that counts have fine steps, except for Tweedie, which is often zero."""
    x, size, ones = rng.uniform(-1, 1, rows), rng.integers(1, 5, rows).astype(float), np.ones(rows)
    dispersion = {"inverse_gaussian": 0.005, "gamma": 0.5, "tweedie": 6}.get(name, 3)
    mu = np.exp(4 + 0.5 * x)
    if name in ("binomial", "quasibinomial"):
        trials = 100 * size
        chance = special.expit(x) if role == "weights" else -np.expm1(-np.exp(x - 1.5) * size)
        if name == "quasibinomial":  # a beta-binomial of that dispersion
            spread = (trials - dispersion) / (dispersion - 1)
            chance = rng.beta(chance * spread, (1 - chance) * spread)
        return {
            "x": x,
            "size": trials if role == "weights" else size,
            "n": trials,
            "y": draw(name, rng, chance, 1, trials),
        }
    if role == "weights":  # a negative binomial's weights say how much a row counts, not how it varies
        y = draw(name, rng, mu, dispersion, ones if name == "negative_binomial" else size)
    elif name.endswith(("poisson", "binomial")):
        y = draw(name, rng, mu * size, dispersion, ones)
    else:
        y = draw(name, rng, mu, dispersion, size) * size
    return {"x": x, "size": size, "y": y}


def misses(name, role, fits, rows):
    """The shares of new responses below and above their 90% intervals."""
    rng, options, shares = np.random.default_rng(2), {role: "size"}, []
    if name == "gaussian":
        options |= {"link": "log"}
    if name in ("binomial", "quasibinomial") and role == "exposure":
        options |= {"link": "cloglog", "weights": "n"}
    for _ in range(fits):
        fitted = portfolio(name, role, rng, rows)
        model = rf.glm("y ~ x", fitted, family=name, power=POWER if name == "tweedie" else None, **options)
        new = portfolio(name, role, rng, 6_000 // fits)
        new["x"] = new["x"].clip(fitted["x"].min(), fitted["x"].max())
        limits = model.predict_interval(new, "prediction", level=0.9)
        shares.append([np.mean(new["y"] < limits["lower"].to_numpy()), np.mean(new["y"] > limits["upper"].to_numpy())])
    return np.mean(shares, axis=0)


@pytest.mark.parametrize("role", ["exposure", "weights"])
@pytest.mark.parametrize("name", FAMILIES)
def test_prediction_intervals_cover(name, role):
    """Three standard errors of simulation are 0.01. Steps and a lump at zero can only make misses rarer."""
    below, above = misses(name, role, fits=2, rows=4_000)
    least = 0.03 if name.endswith(("poisson", "binomial")) else 0.04
    assert least < above < 0.06
    assert (0 if name == "tweedie" else least) < below < 0.06


def test_prediction_intervals_carry_the_coefficients_uncertainty():
    """With one fitted row a level, the Poisson's own 90% limits would hold only 76% of new counts."""
    rng, levels = np.random.default_rng(4), np.arange(1_500) % 150
    shares = []
    for _ in range(8):
        model = rf.glm("y ~ factor(f)", {"f": levels[:150], "y": rng.poisson(200, 150)}, family="poisson")
        limits, y = model.predict_interval({"f": levels}, "prediction", level=0.9), rng.poisson(200, 1_500)
        shares.append(np.mean((limits["lower"].to_numpy() <= y) & (y <= limits["upper"].to_numpy())))
    assert 0.88 < np.mean(shares) < 0.93


def test_one_trial_gives_zero_or_one():
    rows = {"f": ["rare"] * 200 + ["even"] * 200, "y": [1] + [0] * 199 + [0, 1] * 100}
    limits = rf.glm("y ~ f", rows, family="binomial").predict_interval({"f": ["rare", "even"]}, "prediction")
    assert limits["lower", "upper"].rows() == [(0, 0), (0, 1)]


@pytest.mark.parametrize("family", ["poisson", "gamma"])
def test_an_interval_shrinks_to_a_point_only_on_no_exposure(family):
    model = rf.glm("n + 1 ~ x", R["data"], family=family, exposure="e", weights="w")
    limits = model.predict_interval({"x": 2, "e": [0, 1, 1], "w": [1, None, 0]}, "prediction")
    assert_allclose(limits["lower", "upper"].to_numpy(), [[0, 0], [np.nan, np.nan], [np.nan, np.nan]])


def test_new_rows_without_weights_are_of_weight_one():
    model = rf.lm("y ~ x", R["data"], weights="w")
    with pytest.warns(rf.RatefitWarning, match="no w, so the interval is for a response of weight 1"):
        limits = model.predict_interval({"x": [2]}, "prediction")
    assert limits.equals(model.predict_interval({"x": [2], "w": [1]}, "prediction"))
