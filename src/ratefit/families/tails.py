"""Chances so near 0 or 1 that μ cannot hold them.

A row that has the outcome all but ruled out, such as an outlier, pulls hard on the fit. Its part comes from η.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ratefit.arrays import Floats, Mask

# The cloglog gain stops growing here, or its product with y - μ, in a sandwich, would magnify the rounding of μ.
_STEEPEST = 15.0


@dataclass(frozen=True)
class Tail:
    """Beyond η = `start`, μ is within 1e-8 of `limit`, which is 0 or 1.

    As functions of η: `log_gap` is log |μ - limit|, `gain` is (dμ/dη) / V(μ), and `growth` is d log gain / dη.
    """

    limit: int
    start: float
    log_gap: Callable[[Floats], Floats]
    gain: Callable[[Floats], Floats] = np.ones_like
    growth: Callable[[Floats], Floats] = np.zeros_like

    def holds(self, eta: Floats) -> Mask:
        return eta > self.start if self.limit else eta < self.start


def _log_normal_tail(eta: Floats) -> Floats:
    from scipy.special import log_ndtr

    return log_ndtr(-np.abs(eta))


def _normal_hazard(eta: Floats) -> Floats:
    from scipy.special import erfcx

    return np.sqrt(2 / np.pi) / erfcx(np.abs(eta) / np.sqrt(2))


def _normal_hazard_growth(eta: Floats) -> Floats:
    return np.sign(eta) * _normal_hazard(eta) - eta


_NORMAL = _log_normal_tail, _normal_hazard, _normal_hazard_growth
_EXPONENTIAL = Tail(0, -300, np.positive)
TAILS = {
    "logit": (_EXPONENTIAL, Tail(1, 18.5, np.negative)),
    "probit": (Tail(0, -25, *_NORMAL), Tail(1, 5.62, *_NORMAL)),
    "cloglog": (
        _EXPONENTIAL,
        Tail(
            1, 2.92, lambda eta: -np.exp(eta.clip(max=300)), lambda eta: np.exp(eta.clip(max=_STEEPEST)), np.ones_like
        ),
    ),
}
