import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from ratefit import RatefitError
from ratefit.explore import edgeworth, fit_distribution, normal_percentile, simulate_mean


def test_normal_percentile(claims):
    values = claims["loss"]
    assert normal_percentile(values, 0.75) == pytest.approx(stats.norm.ppf(0.75, values.mean(), values.std()))


@pytest.mark.parametrize("n", [25, 2500])
def test_edgeworth_error_falls_as_one_over_n(n):
    z = np.linspace(-3, 3, 25)
    exact = stats.gamma.cdf(n + z * np.sqrt(n), n)  # a sum of exponentials, whose skewness is 2
    assert np.abs(edgeworth(z, n, 2) - exact).max() < 0.1 / n
    assert edgeworth([-np.inf, np.inf], n, 2).tolist() == [0, 1]


def test_simulated_means_follow_the_exact_law(claims):
    fit = fit_distribution(claims["loss"], "gamma")
    table = simulate_mean(fit, 20, draws=60_000, seed=1).table()
    exact = stats.gamma.cdf(table["mean"], 20 * fit.params["shape"], scale=1 / (20 * fit.params["rate"]))
    assert_allclose(table["simulated"], exact, atol=0.006)
    assert (table["edgeworth"] - exact).abs().max() < (table["normal"] - exact).abs().max() / 3


def test_resampling_honours_repeats_and_the_seed():
    first, second = (simulate_mean([0, 1], 10, repeats=[9, 1], seed=4) for _ in range(2))
    assert first.means.tolist() == second.means.tolist()
    assert (first.means == 0).mean() == pytest.approx(0.9**10, abs=0.015)
    assert first.std_error == pytest.approx(0.3 / np.sqrt(10))
    assert_allclose(simulate_mean([0, 1], 1_200_000, draws=2, seed=0).means, 0.5, atol=0.002)


@pytest.mark.parametrize(("n", "message"), [(0, "whole number"), (2.5, "whole number"), (10**7, "Lower")])
def test_bad_sizes(n, message):
    with pytest.raises(RatefitError, match=message):
        simulate_mean([1, 2], n)
