"""A family: a variance function and a link."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from ratefit.errors import RatefitError, check_choice
from ratefit.families.links import LINKS, Link

# The variance is the mean to this power. The binomials and the negative binomial add a quadratic term.
_POWERS = {
    "gaussian": 0.0,
    "binomial": 1.0,
    "quasibinomial": 1.0,
    "poisson": 1.0,
    "quasipoisson": 1.0,
    "negative_binomial": 1.0,
    "gamma": 2.0,
    "inverse_gaussian": 3.0,
    "tweedie": 1.5,
}
FAMILIES = tuple(_POWERS)
_R_NAMES = {"Gamma": "gamma", "inverse.gaussian": "inverse_gaussian"}


@dataclass(frozen=True)
class Family:
    """The variance function is μ^power + quadratic · μ². `theta` is infinite but for a negative binomial."""

    name: str
    link: Link
    power: float
    theta: float = np.inf

    @property
    def is_binomial(self) -> bool:
        return self.name in ("binomial", "quasibinomial")

    @property
    def is_count(self) -> bool:
        return self.power == 1 and not self.is_binomial

    @property
    def quadratic(self) -> float:
        return -1.0 if self.is_binomial else 1 / self.theta

    @property
    def estimates_dispersion(self) -> bool:
        return self.name not in ("binomial", "poisson", "negative_binomial")

    @property
    def has_likelihood(self) -> bool:
        return not self.name.startswith("quasi")

    @property
    def is_least_squares(self) -> bool:
        return self.power == 0 and self.link.name == "identity"

    @property
    def is_canonical(self) -> bool:
        """Whether dμ/dη is the variance function."""
        if self.is_binomial:
            return self.link.name == "logit"
        return self.is_least_squares or (self.power == 1 and not self.quadratic and self.link.name == "log")


def make_family(name: str, link: str | None = None, power: float | None = None, theta: float | None = None) -> Family:
    """Where `power` or `theta` is to be estimated, the family holds the value to start from."""
    name = _R_NAMES.get(name, name) if isinstance(name, str) else name
    check_choice("family", name, FAMILIES)
    binomial = name in ("binomial", "quasibinomial")
    if link is None:
        link = "identity" if name == "gaussian" else "logit" if binomial else "log"
    check_choice("link", link, LINKS)
    if len(LINKS[link].limits) == 2 and not binomial:
        raise RatefitError(f'The {link} link is for probabilities. Use family="binomial" or "quasibinomial" with it.')
    for option, value, owner in (("power", power, "tweedie"), ("theta", theta, "negative_binomial")):
        if value is not None and name != owner:
            raise RatefitError(f'{option}= belongs to family="{owner}", not "{name}". Leave it out.')
    if power is not None and not (isinstance(power, Real) and 1 < power < 2):
        raise RatefitError(
            f"power={power!r} must lie between 1 and 2. For a power of 1, 2 or 3, use the family quasipoisson, gamma "
            "or inverse_gaussian."
        )
    if theta is not None and not (isinstance(theta, Real) and theta > 0):
        raise RatefitError(f"theta={theta!r} must be a positive number.")
    return Family(name, LINKS[link], float(power or _POWERS[name]), float(theta or np.inf))
