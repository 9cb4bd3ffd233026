"""Each route to a quantile fit, against SciPy's linear programming."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog

import ratefit as rf
from ratefit.solver import quantile, simplex

pytestmark = pytest.mark.filterwarnings("ignore::ratefit.RatefitWarning")
RESPONSES = {"smooth": lambda y: y, "whole": np.round, "zeros": lambda y: np.maximum(y - 2, 0)}


def simulated(rows, response, seed, levels=4):
    rng = np.random.default_rng(seed)
    x, a, b = rng.normal(size=rows), np.arange(rows) % levels, rng.choice(3, rows, p=[0.6, 0.398, 0.002])
    y = RESPONSES[response](x + a % 3 + (1 + b) * rng.standard_t(2, rows))
    return {"y": y, "x": x, "a": a, "b": b, "w": rng.integers(1, 3, rows)}


def dual_optimum(model, data, tau, pull=0):
    """The least loss, and coefficients that reach it."""
    matrix, weights = model.model_matrix().to_numpy(), data["w"]
    bounds = np.outer(weights, [tau - 1, tau])
    found = linprog(-data["y"], A_eq=matrix.T, b_eq=np.zeros(matrix.shape[1]) + pull, bounds=bounds)
    return -found.fun, -found.eqlin.marginals


@pytest.fixture(params=["stored", "coded", "interior"])
def route(request, monkeypatch):
    if request.param == "coded":
        monkeypatch.setattr("ratefit.design.build._SMALL_MATRIX", 0)
    if request.param == "interior":
        monkeypatch.setattr(quantile, "_FEW_COEFFICIENTS", 0)


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("response", RESPONSES)
@pytest.mark.parametrize("formula", ["y ~ x", "y ~ factor(a)", "y ~ x * factor(a)", "y ~ 0 + x + a"])
@pytest.mark.parametrize(("tau", "levels"), [(0.5, 4), (0.5, 20), (0.25, 4), (0.98, 20)])
def test_the_loss_is_least_and_uniqueness_is_told(response, formula, tau, levels):
    data = simulated(160, response, levels, levels)
    model = rf.rq(formula, data, tau=tau, weights="w")
    assert model.stored["loss"] == pytest.approx(dual_optimum(model, data, tau)[0], rel=1e-9)
    pull = 1e-5 * np.random.default_rng(0).normal(size=model.rank)
    one, other = (dual_optimum(model, data, tau, way * pull)[1] for way in (1, -1))
    assert any("not unique" in caution for caution in model.cautions) == (np.abs(one - other).max() > 1e-7)


@pytest.mark.parametrize("response", RESPONSES)
@pytest.mark.parametrize("formula", ["y ~ x + factor(a) + factor(b)", "y ~ factor(a) + factor(b)", "y ~ x"])
@pytest.mark.parametrize("tau", [0.5, 0.95])
def test_bands_and_merged_rows_change_nothing(response, formula, tau, monkeypatch):
    data = simulated(24_000, response, 1)
    model = rf.rq(formula, data, tau=tau, weights="w")
    monkeypatch.setattr(quantile, "_FEW_ROWS", np.inf)
    monkeypatch.setattr(quantile, "_merged", lambda programme: programme)
    whole = rf.rq(formula, data, tau=tau, weights="w")
    assert_allclose(model.tidy()["estimate", "std_error"], whole.tidy()["estimate", "std_error"], atol=1e-9)
    assert model.cautions == whole.cautions


@pytest.mark.parametrize(("response", "expected"), [("0 * x", [0, 0]), ("2 * x + 1", [1, 2]), ("3 + 0 * x", [3, 0])])
@pytest.mark.parametrize("rows", [30, 24_000])
def test_an_exact_line_is_found(response, expected, rows):
    model = rf.rq(f"I({response}) ~ x", simulated(rows, "smooth", 1))
    assert_allclose(model.tidy()["estimate"], expected, atol=1e-12)


def test_a_distant_origin_moves_only_the_intercept():
    data = simulated(24_000, "smooth", 1)
    near, far = (rf.rq(f"I(y + {origin}) ~ x", data).tidy()["estimate", "std_error"].to_numpy() for origin in (0, 1e7))
    assert_allclose(far - near, [[1e7, 0], [0, 0]], atol=1e-7, rtol=0)


@pytest.mark.usefixtures("route")
def test_a_wide_factor_gives_the_quantile_of_each_level():
    data = simulated(120 * 15, "smooth", 2, levels=120)
    expected = np.quantile(data["y"].reshape(15, 120), 0.4, axis=0, method="inverted_cdf")
    assert_allclose(rf.rq("y ~ factor(a)", data, tau=0.4).predict()[:120], expected, atol=1e-10)


def test_a_level_of_light_rows_is_fitted_or_refused():
    data = simulated(4 * 101, "smooth", 3)
    model = rf.rq("y ~ factor(a)", data | {"w": np.where(data["a"] == 1, 1e-8, 1)}, weights="w")
    assert_allclose(model.predict()[:4], np.median(data["y"].reshape(101, 4), axis=0), atol=1e-10)
    with pytest.raises(rf.RatefitError, match="extreme tau, weights"):
        rf.rq("y ~ factor(a)", data | {"w": np.where(data["a"] == 1, 1e-14, 1)}, weights="w")


def test_the_far_tail_is_the_least_response_or_refused():
    data = simulated(300, "smooth", 3)
    assert rf.rq("y ~ 1", data, tau=1e-9).coef["(Intercept)"] == pytest.approx(data["y"].min())
    with pytest.raises(rf.RatefitError, match="extreme tau"):
        rf.rq("y ~ 1", data, tau=1e-15)


def test_not_converging_is_an_error(monkeypatch):
    monkeypatch.setattr(simplex, "_MOST_ROUNDS", 0)
    with pytest.raises(rf.RatefitError, match="did not converge"):
        rf.rq("y ~ x", simulated(50, "smooth", 1))
