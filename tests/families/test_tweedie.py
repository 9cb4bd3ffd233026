import numpy as np
import pytest
from families.simulated_responses import CompoundPoisson
from numpy.testing import assert_allclose
from scipy import integrate

from ratefit.families import tweedie
from ratefit.families.family import make_family
from ratefit.families.means import Means

MEAN = 3.0
powers = pytest.mark.parametrize("power", [1.01, 1.1, 1.5, 1.9, 1.99])


def log_density(y, dispersion, power):
    means = Means(make_family("tweedie", power=power), np.full(len(y), np.log(MEAN)))
    return tweedie.saturated_log_density(y, np.full(len(y), dispersion), power) - means.half_deviance(y) / dispersion


@powers
@pytest.mark.parametrize("dispersion", [0.02, 1, 40])
def test_series_are_the_plain_sums(power, dispersion):
    y = MEAN * np.array([0.01, 0.3, 0.9, 1, 1.2, 4])
    plain = CompoundPoisson(MEAN, dispersion, power, terms=8_000)
    assert_allclose(log_density(y, dispersion, power), plain.logpdf(y), rtol=1e-9, atol=1e-8)
    y = np.append(y, 0)
    moments = np.full(len(y), MEAN), np.full(len(y), dispersion * MEAN**power)
    assert_allclose(tweedie.tail(y, *moments, power, False), plain.cdf(y), atol=1e-10)
    assert_allclose(tweedie.tail(y, *moments, power, True), 1 - plain.cdf(y), atol=1e-10)


@powers
def test_density_has_the_right_mass_mean_and_variance(power):
    log_y = np.linspace(-150 if power > 1.5 else -25, 5.5, 20_001)
    y = np.exp(log_y)
    mass = np.exp(log_density(y, 0.8, power)) * y
    total, mean, square = (integrate.trapezoid(mass * y**k, log_y) for k in range(3))
    at_zero = np.exp(-CompoundPoisson(MEAN, 0.8, power).claims)
    assert_allclose([total + at_zero, mean, square - mean**2], [1, MEAN, 0.8 * MEAN**power], rtol=1e-6)


def test_density_has_no_step_where_the_saddlepoint_takes_over():
    either_side = tweedie.saturated_log_density(np.ones(2), 2e-7 * np.array([1 - 1e-8, 1 + 1e-8]), 1.5)
    assert either_side[0] == pytest.approx(either_side[1], abs=1e-6)
