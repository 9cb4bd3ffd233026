"""Each family's distribution from SciPy and NumPy alone, with variance dispersion · V(μ) / weight."""

import numpy as np
from scipy import special, stats

POWER, THETA = 1.6, 2.5


class CompoundPoisson:
    """The Tweedie distribution as a plain sum over the number of gamma claims."""

    def __init__(self, mu, dispersion, power=POWER, terms=400):
        self.claims = mu ** (2 - power) / (dispersion * (2 - power))
        self.shape, self.scale = (2 - power) / (power - 1), dispersion * (power - 1) * mu ** (power - 1)
        self.counts = np.arange(1, terms)[:, None]

    def logpdf(self, y):
        amounts = stats.gamma.logpdf(np.where(y > 0, y, 1), self.counts * self.shape, scale=self.scale)
        return np.where(
            y > 0, special.logsumexp(stats.poisson.logpmf(self.counts, self.claims) + amounts, 0), -self.claims
        )

    def cdf(self, y):
        amounts = stats.gamma.cdf(y, self.counts * self.shape, scale=self.scale)
        return (y >= 0) * np.exp(-self.claims) + (stats.poisson.pmf(self.counts, self.claims) * amounts).sum(0)

    def rvs(self, random_state):
        return random_state.gamma(random_state.poisson(self.claims) * self.shape, self.scale)


def law(name, mu, dispersion, weights):
    """For counts and shares, that of the response times its weight."""
    spread = dispersion / weights
    match name:
        case "gaussian":
            return stats.norm(mu, np.sqrt(spread))
        case "binomial" | "quasibinomial":
            return stats.binom(np.asarray(weights, int), mu)
        case "quasipoisson" if dispersion > 1:
            return stats.nbinom(mu * weights / (dispersion - 1), 1 / dispersion)
        case "poisson" | "quasipoisson":
            return stats.poisson(mu * weights)
        case "negative_binomial":
            return stats.nbinom(THETA * weights, THETA / (THETA + mu))
        case "gamma":
            return stats.gamma(1 / spread, scale=mu * spread)
        case "inverse_gaussian":
            return stats.invgauss(mu * spread, scale=1 / spread)
    return CompoundPoisson(mu, spread)


def draw(name, rng, mu, dispersion, weights):
    values = law(name, mu, dispersion, weights).rvs(random_state=rng)
    return values / weights if name.endswith(("binomial", "poisson")) else values
