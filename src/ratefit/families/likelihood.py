"""Log-likelihoods. Each is that of the saturated model, less the deviance over twice the dispersion."""

from dataclasses import dataclass

import numpy as np

from ratefit.arrays import Floats
from ratefit.caching import cached_property
from ratefit.families import tweedie
from ratefit.families.family import Family
from ratefit.partitions.parts import Parts


@dataclass(frozen=True)
class Responses:
    """For a binomial family, `y` is the share of `trials`, and the prior weights include the trials."""

    y: Floats
    weights: Floats | None
    repeats: Floats | None
    trials: Floats | None = None

    def rows(self, keep: np.ndarray) -> tuple[Floats, Floats, Floats]:
        rows = np.flatnonzero(keep if self.weights is None else keep & (self.weights > 0))
        weights, repeats = (np.ones(len(rows)) if v is None else v[rows] for v in (self.weights, self.repeats))
        return self.y[rows], weights, repeats


@dataclass(frozen=True)
class Likelihood:
    family: Family
    parts: Parts[Responses]

    def at(self, deviance: float, dispersion: float) -> float:
        """As R's `logLik`, which takes the dispersion from the deviance. Only Tweedie uses the one given."""
        from scipy.special import gammaln

        name = self.family.name
        if not self.family.has_likelihood:
            return np.nan
        if name == "tweedie":
            return self._tweedie_saturated(dispersion) - deviance / (2 * dispersion) if dispersion > 0 else np.nan
        total, constant = self._sums["total"], self._sums["constant"]
        if not self.family.estimates_dispersion:
            return constant - deviance / 2
        if deviance <= 0:
            return np.inf
        if name == "gamma":
            shape = total / deviance
            return float(constant + total * (shape * np.log(shape) - gammaln(shape) - shape - 0.5))
        return float(constant - total / 2 * (np.log(2 * np.pi * deviance / total) + 1))

    def positive_rows(self) -> "Likelihood":
        """Rows of zero enter a Tweedie likelihood only through the deviance."""
        return Likelihood(self.family, self.parts.map(lambda part: Responses(*part.rows(part.y > 0))).kept())

    def with_family(self, family: Family) -> "Likelihood":
        return Likelihood(family, self.parts)

    @cached_property
    def _sums(self) -> dict[str, float]:
        family = self.family
        return self.parts.total(lambda part: _constants(family, part))

    def _tweedie_saturated(self, dispersion: float) -> float:
        power = self.family.power

        def own(part: Responses) -> float:
            y, weights, repeats = part.rows(part.y > 0)
            return float(repeats @ tweedie.saturated_log_density(y, dispersion / weights, power)) if len(y) else 0.0

        return self.parts.total(own)


def _constants(family: Family, part: Responses) -> dict[str, float]:
    from scipy.special import gammaln

    if family.power != 1:
        if family.power == 0 and part.weights is None:
            return {"total": len(part.y) if part.repeats is None else part.repeats.sum(), "constant": 0}
        y, weights, repeats = part.rows(np.ones(len(part.y), bool))
        if family.power == 0:
            return {"total": repeats.sum(), "constant": repeats @ np.log(weights) / 2}
        return {
            "total": float(repeats @ weights),
            "constant": float(-family.power / 2 * (repeats * weights) @ np.log(y)),
        }
    keep = (part.y > 0) & (part.y < 1) if family.is_binomial else part.y > 0
    y, weights, repeats = part.rows(keep)
    if family.is_binomial:
        assert part.weights is not None or part.trials is None
        n = weights if part.trials is None else part.trials[keep & (np.asarray(part.weights) > 0)]
        ways = gammaln(n + 1) - gammaln(n * y + 1) - gammaln(n * (1 - y) + 1)
        each = ways / n + y * np.log(y) + (1 - y) * np.log1p(-y)
    else:
        each = y * np.log(y) - gammaln(y + 1) - y
        if np.isfinite(theta := family.theta):
            each += gammaln(y + theta) - gammaln(theta) - y * np.log(y + theta) - theta * np.log1p(y / theta) + y
    return {"total": 0, "constant": float((repeats * weights) @ each)}
