"""Confidence intervals for the mean, and prediction intervals for a new response."""

import numpy as np

from ratefit.arrays import Floats
from ratefit.data.table import Table
from ratefit.design.design import even_slices
from ratefit.errors import warn
from ratefit.families.distribution import Distribution
from ratefit.families.family import Family
from ratefit.families.means import Means
from ratefit.formula.columns import named_node
from ratefit.formula.scope import Scope
from ratefit.model.options import Options
from ratefit.model.predictor import Predictor, Rows
from ratefit.model.response import not_negative, product
from ratefit.threads import thread_map


def confidence_limits(means: Means, half_widths: Floats) -> tuple[Floats, Floats]:
    link, eta = means.family.link, means.eta
    low, high = eta - half_widths, eta + half_widths
    if link.name in ("inverse", "1/mu^2", "sqrt"):  # the mean is monotone only on one side of zero
        low, high = np.where(eta > 0, np.maximum(low, 0.0), low), np.where(eta < 0, np.minimum(high, -0.0), high)
    low, high = link.mean(low), link.mean(high)
    return (high, low) if link.name in ("inverse", "1/mu^2") else (low, high)


def response_distribution(
    means: Means, dispersion: float, weights: Floats | None, errors: Floats | float = 0.0
) -> tuple[Distribution, Floats]:
    """The distribution of a response whose mean has standard `errors`, and what the response is multiplied by.

    A count or share with a weight is taken as a whole count over that weight.
    """
    family, mu = means.family, means.mu
    weights = np.ones(len(mu)) if weights is None else weights
    # An uncertain chance adds nothing to the variance of a single trial.
    carried = np.maximum(1 - 1 / weights, 0) if family.is_binomial else 1
    variance = dispersion * means.variance() / weights + carried * errors * errors
    if family.power != 1:
        return Distribution(family, mu, variance), np.ones(len(mu))
    return Distribution(family, mu * weights, variance * weights**2, weights if family.is_binomial else None), weights


def _weights_narrow(family: Family) -> bool:
    """As in R, theta describes one row whatever its weight, so dividing by the weight would count it twice."""
    return family.name != "negative_binomial"


def prediction_limits(
    means: Means, errors: Floats, dispersion: float, weights: Floats | None, critical: float
) -> tuple[Floats, Floats]:
    """Quantiles of the family's distribution, with the variance of the fitted mean added to its own.

    `critical` is a normal or t quantile; the second widens the interval for an estimated dispersion.
    """
    from scipy.special import ndtr

    weights = weights if _weights_narrow(means.family) else None
    distribution, multiplier = response_distribution(means, dispersion, weights, errors)
    if means.family.power == 0:
        half_widths = critical * np.sqrt(distribution.variance)
        return means.mu - half_widths, means.mu + half_widths
    known = np.flatnonzero((distribution.variance > 0) & np.isfinite(distribution.variance) & (distribution.mean > 0))
    limits = np.tile(np.where(distribution.variance == 0, means.mu, np.nan), (2, 1))
    tail = max(float(ndtr(-critical)), 1e-15)

    def fill(chunk: slice) -> None:
        rows = known[chunk]
        with np.errstate(all="ignore"):
            some = distribution.take(rows)
            limits[:, rows] = np.array([some.quantile(tail), some.quantile(1 - tail)]) / multiplier[rows]

    list(thread_map(fill, even_slices(0, len(known), len(known) // 20_000 + 1), len(known)))
    return limits[0], limits[1]


def new_weights(predictor: Predictor, options: Options, table: Table, rows: Rows) -> Floats | None:
    """The prior weights, trials and exposure that set the variance of each new response."""
    scope, response = Scope(table, predictor.coding.learnt, frozen=True), predictor.coding.terms.response
    texts = [options.weights] if options.weights and _weights_narrow(predictor.family) else []
    if response is not None and response.calls("cbind"):
        texts.append(" + ".join(f"({count.text})" for count in response.args))
    factors = [rows.scale]
    for text in texts:
        if not _has_columns(table, text):
            warn(
                f"The new rows have no {text}, so the interval is for {_unit(predictor.family)}. Add it to change that."
            )
            continue
        node = named_node(table, text)
        weights = not_negative(scope, node, scope.columns([node]), None)
        assert weights is not None
        factors.append(weights if rows.places is None else weights[rows.places])
    return product(*factors)


def _unit(family: Family) -> str:
    return "a single trial" if family.is_binomial else "a response of weight 1"


def _has_columns(table: Table, text: str) -> bool:
    try:
        Scope(table).names([named_node(table, text)])
    except ValueError:
        return False
    return True
