"""Residuals of the fitted rows."""

from collections.abc import Callable
from typing import Literal, get_args

import numpy as np

from ratefit.arrays import Floats
from ratefit.design.chunks import by_chunks
from ratefit.families.means import Means
from ratefit.formula.observed import Observed
from ratefit.model.fit import AnyFit, Fit
from ratefit.model.intervals import response_distribution
from ratefit.model.response import Response
from ratefit.solver.problem import part

Kind = Literal["deviance", "response", "pearson", "working", "quantile"]
KINDS = get_args(Kind)
_CHUNK_ROWS = 1 << 16


def residuals(kind: str, means: Means, response: Response) -> Floats:
    """Each is for a single row, however often it is repeated. Response residuals are totals, as predictions are."""
    y, weights = response.y, 1.0 if response.weights is None else response.weights
    with np.errstate(all="ignore"):
        if kind == "response":
            return y - means.mu if response.scale is None else (y - means.mu) * response.scale
        if kind == "working":
            return (y - means.mu) / means.slope()
        if kind == "pearson" or means.family.power == 0:
            return (y - means.mu) * np.sqrt(weights / (means.variance() + np.finfo(float).tiny))
        return np.copysign(np.sqrt(2 * weights * np.maximum(means.half_deviance(y), 0)), y - means.mu)


def fitted_residuals(fit: Fit, kind: str) -> Floats:
    return _by_chunks(fit, lambda means, rows: residuals(kind, means, fit.sample.response.take(rows)))


def quantile_residuals(fit: Fit, dispersion: float, chances: Floats) -> Floats:
    """`chances` place each row within the jump of its distribution at its response."""
    response = fit.sample.response
    weights = count_weights(fit.means, response)

    def scores(means: Means, rows: slice) -> Floats:
        distribution, multiplier = response_distribution(means, dispersion, part(weights, rows))
        return distribution.normal_scores(response.y[rows] * multiplier, chances[rows])

    return _by_chunks(fit, scores)


def _by_chunks(fit: Fit, work: Callable[[Means, slice], Floats]) -> Floats:
    means = fit.means
    return by_chunks(lambda rows: work(means.take(rows), rows), fit.sample.size, _CHUNK_ROWS)


def count_weights(means: Means, response: Response) -> Floats | None:
    """Weights that do not make whole counts of a whole response, such as sampling weights, leave its law alone."""
    y, weights = response.y, response.weights
    if weights is None or means.family.power != 1 or np.abs(y * weights - np.round(y * weights)).max() < 1e-3:
        return weights
    return response.trials if response.trials is not None or (y == np.round(y)).all() else weights


def quartiles(fit: AnyFit) -> Floats:
    """Of the Pearson residuals, with the least and the greatest."""
    parts = fit.parts.map(lambda own: (fitted_residuals(own, "pearson"), own.sample.response.repeats))
    return Observed.of(parts).quantiles([0, 0.25, 0.5, 0.75, 1])
