import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate

from ratefit import RatefitError
from ratefit.explore import fit_distribution, rank_distributions

AMOUNTS = ["normal", "lognormal", "gamma", "weibull", "pareto", "inverse_gaussian"]
COUNTS = ["poisson", "negative_binomial"]


@pytest.mark.parametrize("name", AMOUNTS + COUNTS)
def test_matches_r_and_repeats_are_rows(claims, repeated, r, name):
    column = "count" if name in COUNTS else "loss"
    fit = fit_distribution(claims[column], name)
    assert_allclose(list(fit.params.values()), r["laws"][name]["params"], rtol=1e-5)
    assert fit.aic == pytest.approx(2 * len(fit.params) - 2 * r["laws"][name]["loglik"], rel=1e-10)
    short = fit_distribution(claims[column], name, repeats=claims["count"])
    assert short.bic == pytest.approx(fit_distribution(repeated[column], name).bic, rel=1e-10)


@pytest.mark.parametrize("name", AMOUNTS)
def test_density_cdf_and_quantiles_agree_in_any_unit(claims, name):
    fit = fit_distribution(claims["loss"], name)
    low, high = fit.quantile([0.2, 0.9])
    assert_allclose(fit.cdf([low, high]), [0.2, 0.9])
    assert integrate.quad(fit.density, low, high)[0] == pytest.approx(0.7)
    assert not np.isnan(fit.density([-1, 0])).any()
    for unit in (1e-9, 1e12):
        assert fit_distribution(claims["loss"] * unit, name).quantile(0.9) == pytest.approx(
            high * unit, rel=1e-9, abs=0
        )


@pytest.mark.parametrize("name", COUNTS)
def test_probabilities_of_counts(claims, name):
    fit = fit_distribution(claims["count"], name)
    assert fit.density([0, 1, 2]).sum() == pytest.approx(fit.cdf(2))
    assert fit.quantile([0, fit.cdf(2) - 1e-9]).tolist() == [0, 2]


def test_barely_overdispersed_counts():
    repeats = [904_837_420, 90_483_700, 4_524_600, 150_800, 3_770, 75]
    counts = np.arange(6)
    mean = np.average(counts, weights=repeats)
    by_moments = mean**2 / (np.average((counts - mean) ** 2, weights=repeats) - mean)
    assert by_moments > 1000
    fit = fit_distribution(counts, "negative_binomial", repeats=repeats)
    assert fit.params["size"] == pytest.approx(by_moments, rel=0.01)


def test_ranking(claims, r):
    for column, names in [("loss", AMOUNTS), ("count", COUNTS)]:
        ranking = rank_distributions(claims[column])
        assert ranking["distribution"].to_list() == sorted(names, key=lambda name: -r["laws"][name]["loglik"])
        assert ranking["delta_aic"][0] == 0
    last = rank_distributions(claims["years"]).row(-1, named=True)
    assert (last["distribution"], last["aic"]) == ("pareto", None)
    assert "no heavier" in last["note"]
    with pytest.raises(RatefitError, match="AIC cannot compare"):
        rank_distributions(claims["count"], ["poisson", "normal"])


@pytest.mark.parametrize(
    ("values", "name", "message"),
    [
        ([0, 1, 2], "gamma", "zero or negative in 1 row"),
        ([0.5, 1], "poisson", "whole number"),
        ([1, 1, 2], "negative_binomial", "Fit the Poisson"),
        ([3, 3], "weibull", "differ"),
        ([1e9, 1e9 + 1], "gamma", "normal"),
        ([1, np.inf], "normal", "infinite"),
        ([None], "normal", "all gaps"),
        ([1, 2], "gama", "gamma"),
    ],
)
def test_bad_input(values, name, message):
    with pytest.raises(RatefitError, match=message):
        fit_distribution(values, name)
