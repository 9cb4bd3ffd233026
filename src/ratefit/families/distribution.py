"""The distribution of one response, from its family, mean and variance."""

from dataclasses import dataclass, replace

import numpy as np

from ratefit.arrays import Floats, Ints, Mask
from ratefit.families import tweedie
from ratefit.families.family import Family


@dataclass(frozen=True)
class Distribution:
    """Counts follow the member of Panjer's class (binomial, Poisson, negative binomial) with these two moments.

    `trials` bounds a binomial count.
    """

    family: Family
    mean: Floats
    variance: Floats
    trials: Floats | None = None

    def take(self, rows: Ints | Mask) -> "Distribution":
        trials = None if self.trials is None else self.trials[rows]
        return Distribution(self.family, self.mean[rows], self.variance[rows], trials)

    def tail(self, y: Floats, upper: bool = False) -> Floats:
        """P(Y ≤ y), or P(Y > y) if `upper`."""
        from scipy import special

        mean, variance, power = self.mean, self.variance, self.family.power
        side = -1 if upper else 1
        if power == 0:
            return special.ndtr(side * (y - mean) / np.sqrt(variance))
        if power == 1:
            return self._count_tail(np.floor(y + 1e-9), upper)
        if power == 2:
            return (special.gammaincc if upper else special.gammainc)(mean * mean / variance, y * mean / variance)
        if power == 3:
            shape = mean * mean / variance
            root = np.sqrt(shape * mean / y)
            far = np.exp(2 * shape + special.log_ndtr(-root * (y / mean + 1)))
            return special.ndtr(side * root * (y / mean - 1)) + side * far
        return tweedie.tail(y, mean, variance, power, upper)

    def _count_tail(self, k: Floats, upper: bool) -> Floats:
        if self.trials is None:
            return _panjer_tail(k, self.mean, self.variance, upper)
        # The rarer outcome is counted, since only its distribution is nearly free of the upper bound.
        result = np.empty(len(k))
        common = self.mean > self.trials / 2
        result[~common] = _panjer_tail(k[~common], self.mean[~common], self.variance[~common], upper)
        failures = (np.ceil(self.trials - 1e-9) - k - 1)[common]
        result[common] = _panjer_tail(failures, (self.trials - self.mean)[common], self.variance[common], not upper)
        return np.where(k < 0, upper, np.where(k >= self.trials - 1e-9, not upper, result))

    def quantile(self, probability: float) -> Floats:
        from scipy import special

        mean, variance, power = self.mean, self.variance, self.family.power
        if power == 0:
            return mean + special.ndtri(probability) * np.sqrt(variance)
        if power == 2:
            return special.gammaincinv(mean * mean / variance, probability) * variance / mean
        # Cantelli's and Markov's inequalities bound any quantile from above.
        high = np.minimum(mean + np.sqrt(variance * probability / (1 - probability)), mean / (1 - probability))
        return self._count_quantile(probability, high) if power == 1 else self._amount_quantile(probability, high)

    def _count_quantile(self, probability: float, high: Floats) -> Floats:
        low, high = np.zeros(len(high)), np.ceil(high) if self.trials is None else np.ceil(self.trials)
        rows = np.flatnonzero(np.isfinite(high) & (low < high))
        while len(rows):
            middle = np.floor((low[rows] + high[rows]) / 2)
            enough = self.take(rows).tail(middle) >= probability
            high[rows[enough]], low[rows[~enough]] = middle[enough], middle[~enough] + 1
            rows = rows[high[rows] - low[rows] > 1e-12 * high[rows]]
        return high if self.trials is None else np.minimum(high, self.trials)

    def _amount_quantile(self, probability: float, high: Floats) -> Floats:
        from scipy.optimize.elementwise import find_root

        def shortfall(y: Floats, mean: Floats, variance: Floats) -> Floats:
            return replace(self, mean=mean, variance=variance).tail(y) - probability

        result = np.zeros(len(high))
        rows = self.tail(result) < probability
        bracket, moments = (result[rows], high[rows]), (self.mean[rows], self.variance[rows])
        if rows.any():
            result[rows] = find_root(shortfall, bracket, args=moments, tolerances={"xrtol": 1e-9}).x
        return result

    def normal_scores(self, y: Floats, uniform: Floats) -> Floats:
        """Dunn and Smyth's quantile residuals: `uniform` places each row within the jump at its value."""
        from scipy.special import ndtri

        if self.family.power == 0:
            return (y - self.mean) / np.sqrt(self.variance)
        scores = np.empty(len(y))
        # Each row uses its nearer tail, where small probabilities keep their digits.
        for upper in (False, True):
            rows = (y > self.mean) == upper
            some, values = self.take(rows), y[rows]
            at = some.tail(values, upper)
            before = some.tail(values - 1, upper) if self.family.power == 1 else np.where(values > 0, at, 0)
            chance = np.clip(before + uniform[rows] * (at - before), np.finfo(float).tiny, 1 - 1e-16)
            scores[rows] = -ndtri(chance) if upper else ndtri(chance)
        return scores


def _panjer_tail(k: Floats, mean: Floats, variance: Floats, upper: bool) -> Floats:
    from scipy import special

    result = np.where(k < 0, float(upper), float(not upper))
    excess = np.where(mean > 0, variance / mean - 1, 0)
    size = mean / np.abs(excess)
    beyond = special.betainc if upper else special.betaincc
    rows = (k >= 0) & (np.abs(excess) <= 1e-9)
    result[rows] = (special.pdtrc if upper else special.pdtr)(k[rows], mean[rows])
    rows = (k >= 0) & (excess > 1e-9)
    result[rows] = beyond(k[rows] + 1, size[rows], (excess / (1 + excess))[rows])
    rows = (k >= 0) & (excess < -1e-9) & (k < size - 1e-9)
    result[rows] = beyond(k[rows] + 1, (size - k)[rows], -excess[rows])
    return result
