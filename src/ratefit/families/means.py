"""A family at given values of the linear predictor: variances, deviances, scores and curvatures."""

from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np

from ratefit.arrays import Floats, Mask
from ratefit.families.family import Family
from ratefit.families.tails import TAILS, Tail


class Means:
    """Powers and logarithms cost most of a pass, so each is worked out once, and from η where the link is log."""

    def __init__(self, family: Family, eta: Floats, *, rough: bool = False) -> None:
        """`rough` takes exponentials in single precision, which most processors do several times as fast."""
        self.family = family
        self._rough = rough and family.link.name in ("log", "logit")
        self.eta = family.link.clipped(eta)
        with np.errstate(all="ignore"):  # an η that has no mean gives NaN
            self.mu = self._at(family.link.inverse, self.eta)
        self._unclipped = eta
        self._shrunk: Floats | None = None
        self._found_tails: list[tuple[Tail, Mask, Floats]] | None = None

    def _at(self, function: Callable[[Any], Floats], values: Floats) -> Floats:
        return function(values.astype(np.float32)).astype(np.float64) if self._rough else function(values)

    def _tails(self) -> list[tuple[Tail, Mask, Floats]]:
        """Each tail of the link that holds some rows, with those rows and their η."""
        if self._found_tails is None:
            eta, tails = self._unclipped, TAILS.get(self.family.link.name, ())
            self._found_tails = [(tail, rows, eta[rows]) for tail in tails if (rows := tail.holds(eta)).any()]
        return self._found_tails

    def take(self, rows: slice) -> "Means":
        some = copy(self)
        some.eta, some.mu, some._unclipped = self.eta[rows], self.mu[rows], self._unclipped[rows]
        some._shrunk = some._found_tails = None
        return some

    def in_range(self) -> bool:
        family, limits = self.family, self.family.link.limits
        low = 0 in limits or (family.power == 0 and family.link.name != "sqrt") or self.mu.min(initial=1) > 0
        return bool(low and (not family.is_binomial or 1 in limits or self.mu.max(initial=0) < 1))

    @property
    def shrunk(self) -> Floats:
        """μ^(1 - power)."""
        if self._shrunk is None:
            exponent = 1 - self.family.power
            by_log = self.family.link.name == "log" and not exponent.is_integer()
            self._shrunk = self._at(np.exp, exponent * self.eta) if by_log else self.mu**exponent
        return self._shrunk

    def slope(self) -> Floats | float:
        return self.family.link.slope(self.eta, self.mu)

    def variance(self) -> Floats:
        if self.family.power == 0:
            return np.ones_like(self.mu)
        if self.family.quadratic:
            return self.mu * (1 + self.family.quadratic * self.mu)
        return self.mu if self.family.power == 1 else self.mu / self.shrunk

    def gain(self, weights: Floats | None) -> Floats | None:
        """weight · (dμ/dη) / V(μ), or None if that is 1. Times y - μ it is the score; times dμ/dη, the information."""
        family = self.family
        if family.is_canonical:
            return weights
        if family.link.name != "log":
            ratio = self.slope() / self.variance()
            for tail, rows, eta in self._tails():
                ratio[rows] = tail.gain(eta)
        else:
            ratio = 1 / (1 + family.quadratic * self.mu) if family.quadratic else self.shrunk
        return ratio if weights is None else weights * ratio

    def score(self, y: Floats, gain: Floats | None) -> Floats:
        """The slope in η of each row's log-likelihood, at unit dispersion."""
        score = y - self.mu
        if gain is None:
            return score
        score *= gain
        # In a row that fits, y - μ stops shrinking where η is clipped, so the gain must stop growing there too.
        for tail, rows, eta in () if self.family.is_canonical else self._tails():
            score[rows] *= np.where(y[rows] == tail.limit, tail.gain(self.eta[rows]) / tail.gain(eta), 1)
        return score

    def information(self, gain: Floats | None) -> Floats:
        """The expected curvature in η: the working weights of iterated least squares."""
        slope = self.slope()
        if gain is None:
            return np.broadcast_to(slope, self.mu.shape)
        information = gain * slope
        for tail, rows, eta in () if self.family.is_canonical else self._tails():
            information[rows] *= tail.gain(self.eta[rows]) / tail.gain(eta)  # to match the slope, which is clipped
        return information

    def observed_information(self, gain: Floats | None, score: Floats) -> Floats:
        family, quadratic = self.family, self.family.quadratic
        if family.is_canonical:
            return self.information(gain)
        growth: Floats | float = family.power  # d log V / d log μ
        if quadratic:
            growth = 2 - 1 / (1 + quadratic * self.mu)
        if family.link.name != "log" and family.power:
            growth = growth * self.slope() / self.mu
        gain_growth = np.asarray(family.link.bend(self.eta, self.mu) - growth)
        for tail, rows, eta in self._tails():
            gain_growth[rows] = tail.growth(eta)
        return self.information(gain) - score * gain_growth

    def pearson(self, y: Floats) -> Floats:
        """Squared Pearson residuals at unit weight."""
        squares = (y - self.mu) ** 2 / (self.variance() + np.finfo(float).tiny)
        for tail, rows, eta in self._tails():
            missed = (y[rows] - tail.limit) ** 2
            squares[rows] = np.where(missed > 0, missed * np.exp(-tail.log_gap(eta).clip(-300)), squares[rows])
        return squares

    def half_deviance(self, y: Floats) -> Floats:
        """Half of each row's deviance at unit weight."""
        family, mu, power = self.family, self.mu, self.family.power
        if power == 0:
            return 0.5 * (y - mu) ** 2
        if power == 2:
            ratio = y / mu
            return ratio - 1 - np.log(ratio)
        if power == 3:
            return (y / mu - 1) ** 2 / (2 * y)
        # Most responses are zero, where the deviance is simple; the other rows are then put right.
        rows = np.flatnonzero(y != 0)
        some, mean = y[rows], mu[rows]
        if family.is_binomial:
            half = -np.log(1 - mu)
            rest = 1 - some
            half[rows] = some * np.log(some / mean) + rest * np.log((rest + (rest == 0)) / (1 - mean))
            for tail, far, eta in self._tails():
                half[far] += np.abs(y[far] - tail.limit) * (np.log(np.abs(mu[far] - tail.limit)) - tail.log_gap(eta))
        elif family.quadratic:
            half = family.theta * np.log1p(mu / family.theta)
            gap = np.log1p((some - mean) / (mean + family.theta))
            half[rows] = some * np.log(some / mean) - (some + family.theta) * gap
        elif power == 1:
            half = mu.copy()
            half[rows] = some * np.log(some / mean) - (some - mean)
        else:
            half = mu * self.shrunk / (2 - power)
            half[rows] += (some ** (2 - power) / (2 - power) - some * self.shrunk[rows]) / (1 - power)
        return half
