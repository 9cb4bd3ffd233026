"""Tiny, hard penalised fits, against the conditions that hold at an optimum."""

import numpy as np
import polars as pl
import pytest

import ratefit as rf
from ratefit.solver.descent import Descent

POWERS = {"gaussian": 0, "inverse_gaussian": 3}


def thin(seed, family, rows=30):
    rng = np.random.RandomState(seed)
    x, level = rng.normal(size=rows), np.minimum(rng.geometric(0.4, rows), 9)
    mean = np.exp(x + rng.normal(size=10)[level])
    responses = {
        "binomial": rng.rand(rows) < mean**6 / (1 + mean**6),
        "gaussian": mean + 0.3 * rng.normal(size=rows),
        "inverse_gaussian": rng.wald(mean, 2),
    }
    return pl.DataFrame({"y": responses[family] * 1.0, "x": x, "z": rng.lognormal(size=rows), "g": level})


@pytest.mark.parametrize(
    ("family", "link", "strength", "seed"),
    [
        ("binomial", "logit", 1e-06, 4),
        ("binomial", "logit", 1e-06, 5),
        ("gaussian", "log", 0.001, 0),
        ("gaussian", "log", 0.001, 3),
        ("inverse_gaussian", "log", 0.01, 5),
        ("inverse_gaussian", "log", 0.01, 9),
    ],
)
def test_a_hard_lasso_reaches_its_optimum(family, link, strength, seed, monkeypatch):
    careful, settle = [], Descent._settle_with_care
    monkeypatch.setattr(Descent, "_settle_with_care", lambda *given: careful.append(1) or settle(*given))
    data, penalty = thin(seed, family), rf.ElasticNet(strength=strength, standardize=False)
    m = rf.glm("y ~ x + z + factor(g)", data, family=family, link=link, penalty=penalty)
    assert careful
    matrix, beta, y = m.model_matrix().to_numpy(), np.array(list(m.coef.values())), data["y"].to_numpy()
    eta = matrix @ beta
    score = (
        y - (1 + np.tanh(eta / 2)) / 2 if link == "logit" else (y - np.exp(eta)) * np.exp((1 - POWERS[family]) * eta)
    )
    pull = (matrix.T @ score / len(y) / strength)[1:]
    np.testing.assert_allclose(score.mean() / strength, 0, atol=1e-4)
    np.testing.assert_allclose(pull[beta[1:] != 0], np.sign(beta[1:][beta[1:] != 0]), atol=1e-4)
    assert np.abs(pull).max() < 1 + 1e-4


@pytest.mark.parametrize("formula", ["y ~ s(x)", 'y ~ s(x, monotone = "increasing")', "y ~ s(x) + cred(g)"])
def test_separation_by_the_straight_part_of_a_smooth_is_named(formula):
    data = thin(1, "binomial").with_columns(y=pl.col("x") > 0)
    with pytest.raises(rf.RatefitError, match=r"straight part of a smooth.* 30 of the rows"):
        rf.glm(formula, data, family="binomial")
