"""The Tweedie distribution for a power between 1 and 2: a Poisson number of gamma amounts.

Its density and distribution function are series over that number (Dunn and Smyth, 2005).
"""

from collections.abc import Callable

import numpy as np

from ratefit.arrays import Floats, Ints


def _series(term: Callable[[Floats, Ints], Floats], centre: Floats, spread: float, sharpness: float) -> Floats:
    """Σ term(j, rows) over j ≥ 1, for terms that are negligible 9 · spread · √centre away from `centre`.

    Terms that change only over many j are taken at wide steps, which is exact to rounding for smooth terms,
    so the cost is bounded however large the centre.
    """
    deviation = spread * np.sqrt(centre)
    step = np.maximum(1, np.floor(deviation / (2 * sharpness)))
    count = np.maximum(1, np.floor(centre - 9 * deviation))
    last = centre + 9 * deviation + 14 * spread + 1
    total = np.zeros(len(centre))
    rows: Ints = np.flatnonzero(np.isfinite(centre))
    count = count[rows]
    while len(rows):
        total[rows] += term(count, rows)
        count = count + step[rows]
        going = count <= last[rows]
        rows, count = rows[going], count[going]
    return np.where(np.isfinite(centre), total * step, 0)


def saturated_log_density(y: Floats, dispersion: Floats, power: float) -> Floats:
    """The log density of y > 0 where the mean is y too."""
    from scipy.special import gammaln

    shape = (2 - power) / (power - 1)
    claims = y ** (2 - power) / (dispersion * (2 - power))
    rate = np.log(claims) + shape * np.log(claims * shape)

    def log_term(j: Floats, rows: Ints) -> Floats:
        if (most := int(j.max(initial=1))) < len(j):
            table = np.arange(1.0, most + 1)
            return j * rate[rows] - (gammaln(table + 1) + gammaln(table * shape))[j.astype(np.intp) - 1]
        return j * rate[rows] - gammaln(j + 1) - gammaln(j * shape)

    # Where there are this many claims, rounding would spoil the series, and its saddlepoint limit is as good.
    vast = claims > 1e7
    centre = np.where(vast, 1, claims)
    every = np.arange(len(y))
    peak = np.maximum(log_term(np.maximum(1, np.floor(centre)), every), log_term(np.floor(centre) + 1, every))
    with np.errstate(over="ignore"):
        total = _series(lambda j, rows: np.exp(log_term(j, rows) - peak[rows]), centre, np.sqrt(power - 1), 1)
    exact = np.log(total) + peak - claims * (1 + shape) - np.log(y)
    return np.where(vast, -0.5 * np.log(2 * np.pi * dispersion * y**power), exact)


def tail(y: Floats, mean: Floats, variance: Floats, power: float, upper: bool) -> Floats:
    """P(Y ≤ y) for y ≥ 0, or P(Y > y) if `upper`."""
    from scipy.special import gammainc, gammaincc, gammaln

    shape = (2 - power) / (power - 1)
    claims = mean * mean / (variance * (2 - power))
    scaled, log_claims = y * claims * shape / mean, np.log(claims)

    def term(j: Floats, rows: Ints) -> Floats:
        chance = np.exp(j * log_claims[rows] - claims[rows] - gammaln(j + 1))
        return chance * (gammaincc if upper else gammainc)(j * shape, scaled[rows])

    total = _series(term, np.where(y > 0, claims, np.nan), 1, np.sqrt(1 + shape))
    return np.where(y > 0, total, -np.expm1(-claims)) if upper else total + np.exp(-claims)
