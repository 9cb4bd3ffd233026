"""Link functions. η is the linear predictor and μ the mean."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ratefit.arrays import Floats


@dataclass(frozen=True)
class Link:
    name: str
    link: Callable[[Floats], Floats]
    inverse: Callable[[Floats], Floats]
    # dμ/dη, and its own derivative over itself, each from (η, μ).
    slope: Callable[[Floats, Floats], Floats | float]
    bend: Callable[[Floats, Floats], Floats | float]
    # The ends of μ's range that η reaches only at infinity. With such a link η has no units.
    limits: tuple[float, ...] = ()
    # Beyond these, a probability would round to 0 or 1.
    clip: tuple[float, float] | None = None

    def __reduce__(self) -> tuple[Callable[[str], "Link"], tuple[str]]:
        """It holds functions, so it is pickled by name."""
        return _named, (self.name,)

    def clipped(self, eta: Floats) -> Floats:
        return eta if self.clip is None else np.clip(eta, *self.clip)

    def mean(self, eta: Floats) -> Floats:
        with np.errstate(all="ignore"):  # an η that has no mean gives NaN
            return self.inverse(self.clipped(eta))


def _named(name: str) -> Link:
    return LINKS[name]


def _logistic(eta: Floats) -> Floats:
    odds = np.exp(eta)
    return odds / (1 + odds)


def _normal_cdf(eta: Floats) -> Floats:
    from scipy.special import ndtr

    return ndtr(eta)


def _normal_quantile(mu: Floats) -> Floats:
    from scipy.special import ndtri

    return ndtri(mu)


LINKS = {
    link.name: link
    for link in (
        Link("identity", lambda mu: mu, lambda eta: eta, lambda eta, mu: 1.0, lambda eta, mu: 0.0),
        Link("log", np.log, np.exp, lambda eta, mu: mu, lambda eta, mu: 1.0, limits=(0,)),
        Link(
            "logit",
            lambda mu: np.log(mu / (1 - mu)),
            _logistic,
            lambda eta, mu: mu * (1 - mu),
            lambda eta, mu: 1 - 2 * mu,
            limits=(0, 1),
            clip=(-300, 36),
        ),
        Link(
            "probit",
            _normal_quantile,
            _normal_cdf,
            lambda eta, mu: np.exp(-0.5 * eta * eta) / np.sqrt(2 * np.pi),
            lambda eta, mu: -eta,
            limits=(0, 1),
            clip=(-25, 8.125),
        ),
        Link(
            "cloglog",
            lambda mu: np.log(-np.log1p(-mu)),
            lambda eta: -np.expm1(-np.exp(eta)),
            lambda eta, mu: np.exp(eta) * (1 - mu),
            lambda eta, mu: 1 - np.exp(eta),
            limits=(0, 1),
            clip=(-300, np.log(36)),
        ),
        Link("inverse", lambda mu: 1 / mu, lambda eta: 1 / eta, lambda eta, mu: -mu * mu, lambda eta, mu: -2 * mu),
        Link(
            "sqrt",
            np.sqrt,
            lambda eta: eta * np.abs(eta),  # so that a negative η gives a mean that is out of range
            lambda eta, mu: 2 * eta,
            lambda eta, mu: 1 / eta,
        ),
        Link(
            "1/mu^2",
            lambda mu: 1 / (mu * mu),
            lambda eta: 1 / np.sqrt(eta),
            lambda eta, mu: -0.5 * mu * mu * mu,
            lambda eta, mu: -1.5 / eta,
        ),
    )
}
