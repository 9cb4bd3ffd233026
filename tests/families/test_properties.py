"""Properties that hold for every family and link, against SciPy's distributions and numerical derivatives."""

import numpy as np
import pytest
from families.simulated_responses import POWER, THETA, draw, law
from numpy.testing import assert_allclose
from scipy import stats

import ratefit as rf
from ratefit.families.family import FAMILIES, make_family
from ratefit.families.likelihood import Likelihood, Responses
from ratefit.families.links import LINKS
from ratefit.families.means import Means
from ratefit.model.intervals import response_distribution
from ratefit.partitions.parts import Whole

PAIRS = [
    (name, link)
    for name in FAMILIES
    for link in LINKS
    if "binomial" in name.split("quasi") or len(LINKS[link].limits) < 2
]
WITH_LIKELIHOOD = [name for name in FAMILIES if not name.startswith("quasi")]
MU = np.linspace(0.05, 0.9, 40)
WEIGHTS = np.tile([1.0, 2, 3, 7], 10)


def family_of(name, link=None):
    return make_family(name, link, POWER if name == "tweedie" else None, THETA if name == "negative_binomial" else None)


def at(family, mu):
    return Means(family, family.link.link(mu))


def responses(name, mu=MU, weights=WEIGHTS):
    return draw(name, np.random.default_rng(3), mu, 0.7, weights)


def derivative(function, x):
    step = 1e-5 * np.maximum(np.abs(x), 0.1)
    return (function(x + step) - function(x - step)) / (2 * step)


@pytest.mark.parametrize("link", LINKS.values(), ids=LINKS)
def test_links(link):
    eta = link.link(MU)
    assert_allclose(link.mean(eta), MU, rtol=1e-13)
    assert_allclose(derivative(link.mean, eta), link.slope(eta, MU), rtol=1e-7)
    log_slope = derivative(lambda e: np.log(np.abs(link.slope(e, link.mean(e)))), eta)
    assert_allclose(log_slope, link.bend(eta, MU), rtol=1e-6, atol=1e-8)
    if len(link.limits) == 2:
        low, high = link.mean(np.array([-1e6, 1e6]))
        assert 0 < low < high < 1


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["unweighted", "weighted"])
@pytest.mark.parametrize(("name", "link"), PAIRS)
def test_score_and_curvatures_are_derivatives_of_the_deviance(name, link, weights):
    family, y, prior = family_of(name, link), responses(name), 1 if weights is None else weights

    def score(eta, y=y):
        means = Means(family, eta)
        return (y - means.mu) * (1 if (gain := means.gain(weights)) is None else gain)

    means = at(family, MU)
    eta, gain = means.eta, means.gain(weights)
    assert means.in_range()
    assert_allclose(score(eta), -derivative(lambda e: prior * Means(family, e).half_deviance(y), eta), 1e-6, 1e-8)
    assert_allclose(means.observed_information(gain, score(eta)), -derivative(score, eta), 1e-6, 1e-8)
    assert_allclose(means.information(gain), -derivative(lambda e: score(e, MU), eta), 1e-6)
    assert_allclose(means.information(gain), prior * means.slope() ** 2 / means.variance())
    assert_allclose(means.half_deviance(MU), 0, atol=1e-12)
    assert_allclose(Means(family, eta, rough=True).mu, MU, rtol=1e-6)


@pytest.mark.parametrize("name", WITH_LIKELIHOOD)
def test_log_likelihood_from_the_deviance_is_the_sum_of_log_densities(name):
    family, repeats = family_of(name), np.tile([2.0, 1, 1, 4, 1], 8)
    # As in R, these families' weights divide the variance, and the others' multiply the log density.
    divides = name in ("gaussian", "binomial", "tweedie")
    sizes, multipliers = (WEIGHTS, repeats) if divides else (np.ones(len(MU)), repeats * WEIGHTS)
    y = responses(name, weights=sizes)
    deviance = 2 * (repeats * WEIGHTS) @ at(family, MU).half_deviance(y)
    dispersion = 0.7 if name == "tweedie" else deviance / multipliers.sum()
    each = law(name, MU, dispersion, sizes)
    densities = each.logpmf(np.round(y * sizes)) if family.power == 1 else each.logpdf(y)
    assert Likelihood(family, Whole(Responses(y, WEIGHTS, repeats))).at(deviance, dispersion) == pytest.approx(
        multipliers @ densities, 1e-10
    )


@pytest.mark.parametrize("name", [name for name in FAMILIES if name != "quasibinomial"])
def test_tails_and_quantiles(name):
    family = family_of(name)
    mu, dispersion = MU if family.is_binomial else MU * 9, 1.7 if family.estimates_dispersion else 1
    distribution, multiplier = response_distribution(at(family, mu), dispersion, WEIGHTS)
    y = draw(name, np.random.default_rng(3), mu, dispersion, WEIGHTS) * multiplier
    expected = law(name, mu, dispersion, WEIGHTS)
    with np.errstate(all="ignore"):
        assert_allclose(distribution.tail(y), expected.cdf(y + 1e-12), rtol=1e-7)
        assert_allclose(distribution.tail(y, upper=True), 1 - expected.cdf(y + 1e-12), rtol=1e-7, atol=1e-12)
        for chance in (0.025, 0.51, 0.975):
            quantile = distribution.quantile(chance)
            assert (expected.cdf(quantile + 1e-6) >= chance).all()
            assert (expected.cdf(quantile - 1e-6) < chance).all()


@pytest.mark.parametrize("name", FAMILIES)
def test_quantile_residuals_of_the_true_model_are_standard_normal(name):
    rng = np.random.default_rng(5)
    x, w = rng.uniform(-1, 1, 4_000), rng.integers(1, 9, 4_000)
    family = family_of(name)
    y = draw(name, rng, family.link.mean(0.2 + x), 1.5, w)
    shape = {"tweedie": {"power": POWER}, "negative_binomial": {"theta": THETA}}.get(name, {})
    model = rf.glm("y ~ x", {"x": x, "y": y, "w": w}, family=name, weights="w", **shape)
    assert stats.kstest(model.residuals("quantile"), "norm").pvalue > 0.01


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"name": "poison"}, "Did you mean 'poisson'"),
        ({"name": "poisson", "link": "logit"}, "is for probabilities"),
        ({"name": "gamma", "power": 1.5}, 'belongs to family="tweedie"'),
        ({"name": "tweedie", "power": 2}, "between 1 and 2"),
        ({"name": "negative_binomial", "theta": np.nan}, "positive number"),
    ],
)
def test_bad_families(options, words):
    with pytest.raises(rf.RatefitError, match=words):
        make_family(**options)
