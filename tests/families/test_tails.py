"""An outlier whose outcome the model all but rules out, against likelihoods written in logarithms."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import log_expit, log_ndtr

import ratefit as rf
from ratefit.families.family import make_family
from ratefit.families.means import Means
from ratefit.model import residuals

# The logarithms of the chances of an event and of none.
LOG_CHANCES = {
    "logit": lambda eta: (log_expit(eta), log_expit(-eta)),
    "probit": lambda eta: (log_ndtr(eta), log_ndtr(-eta)),
    "cloglog": lambda eta: (np.where(eta < -40, eta, np.log(-np.expm1(-np.exp(eta.clip(-40))))), -np.exp(eta)),
}
OUTLIERS = {"logit": [30, 60, 500, -500], "probit": [7, 12, 40, -40], "cloglog": [3.3, 5, 12, -500]}


def with_outlier(link, far):
    rng = np.random.RandomState(0)
    x = rng.normal(size=20_000)
    y = 1.0 * (rng.rand(len(x)) < np.exp(LOG_CHANCES[link](x)[0]))
    x[0], y[0] = far, far < 0
    return x, y


@pytest.mark.parametrize(("link", "far"), [(link, far) for link in OUTLIERS for far in OUTLIERS[link]])
def test_an_outlier_has_its_whole_pull(link, far):
    x, y = with_outlier(link, far)
    best = minimize_scalar(lambda slope: -2 * np.where(y, *LOG_CHANCES[link](slope * x)).sum(), (0.5, 0.6), tol=1e-12)
    m = rf.glm("y ~ 0 + x", {"x": x, "y": y}, family="binomial", link=link)
    assert m.coef["x"] == pytest.approx(best.x, rel=1e-6)
    assert m.deviance == pytest.approx(best.fun, rel=1e-10)


@pytest.mark.parametrize(("link", "far"), [("logit", 60), ("probit", 12)])
def test_it_does_not_matter_which_outcome_is_the_event(link, far):
    x, y = with_outlier(link, far)
    events, others = (rf.glm("y ~ x", {"x": x, "y": v}, family="quasibinomial", link=link) for v in (y, 1 - y))
    assert events.coef["x"] == pytest.approx(-others.coef["x"], rel=1e-8)
    assert events.dispersion == pytest.approx(others.dispersion, rel=1e-4)


@pytest.mark.parametrize("link", LOG_CHANCES)
def test_an_outlier_that_fits_has_no_pull(link):
    x, y = with_outlier(link, 1e4)
    y[0] = 1
    found, expected = (rf.glm("y ~ x", {"x": x[k:], "y": y[k:]}, family="binomial", link=link) for k in (0, 1))
    assert found.coef == pytest.approx(expected.coef, abs=1e-7)
    assert found.se == pytest.approx(expected.se, rel=1e-5)


@pytest.mark.parametrize("link", ["probit", "cloglog"])
def test_rows_that_fit_far_out_have_no_score_and_no_negative_curvature(link):
    means = Means(make_family("binomial", link), np.array([9.0, 15, 40, 1e4]))
    gain = means.gain(None)
    score = means.score(np.ones(4), gain)
    assert np.abs(score).max() < 1e-13
    assert means.observed_information(gain, score).min() >= 0


@pytest.mark.parametrize("link", LOG_CHANCES)
def test_an_outlier_has_its_residuals_in_data_of_several_chunks(link, monkeypatch):
    x, y = with_outlier(link, OUTLIERS[link][1])
    monkeypatch.setattr(residuals, "_CHUNK_ROWS", 6000)
    m = rf.glm("y ~ 0 + x", {"x": x[::-1], "y": y[::-1]}, family="binomial", link=link)
    expected = -2 * np.where(y, *LOG_CHANCES[link](m.coef["x"] * x))
    assert m.residuals()[::-1] ** 2 == pytest.approx(expected, rel=1e-6, abs=1e-12)
