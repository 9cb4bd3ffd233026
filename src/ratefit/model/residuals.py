"""Residuals of the fitted rows."""

from typing import Literal, get_args

import numpy as np

from ratefit.arrays import Floats
from ratefit.families.means import Means
from ratefit.formula.observed import Observed
from ratefit.model.fit import AnyFit
from ratefit.model.intervals import response_distribution
from ratefit.model.response import Response

Kind = Literal["deviance", "response", "pearson", "working", "quantile"]
KINDS = get_args(Kind)


def residuals(kind: str, means: Means, response: Response, dispersion: float = 1.0, seed: int = 1) -> Floats:
    """Each is for a single row, however often it is repeated. Response residuals are totals, as predictions are."""
    y, weights = response.y, 1.0 if response.weights is None else response.weights
    with np.errstate(all="ignore"):
        if kind == "response":
            return y - means.mu if response.scale is None else (y - means.mu) * response.scale
        if kind == "working":
            return (y - means.mu) / means.slope()
        if kind == "pearson" or (kind == "deviance" and means.family.power == 0):
            return (y - means.mu) * np.sqrt(weights / (means.variance() + np.finfo(float).tiny))
        if kind == "deviance":
            return np.copysign(np.sqrt(2 * weights * np.maximum(means.half_deviance(y), 0)), y - means.mu)
        distribution, multiplier = response_distribution(means, dispersion, count_weights(means, response))
        return distribution.normal_scores(y * multiplier, np.random.default_rng(seed).random(len(y)))


def count_weights(means: Means, response: Response) -> Floats | None:
    """Weights that do not make whole counts of a whole response, such as sampling weights, leave its law alone."""
    y, weights = response.y, response.weights
    if weights is None or means.family.power != 1 or np.abs(y * weights - np.round(y * weights)).max() < 1e-3:
        return weights
    return response.trials if response.trials is not None or (y == np.round(y)).all() else weights


def quartiles(fit: AnyFit) -> Floats:
    """Of the Pearson residuals, with the least and the greatest."""
    parts = fit.parts.map(
        lambda own: (residuals("pearson", own.means, own.sample.response), own.sample.response.repeats)
    )
    return Observed.of(parts).quantiles([0, 0.25, 0.5, 0.75, 1])
