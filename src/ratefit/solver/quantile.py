"""Quantile regression: which rows need solving for, and by what method.

Most rows of a large problem are far from the fit, and matter only through the signs of their residuals. As Portnoy
and Koenker proposed, a sample's fit guesses those signs, the rest are solved for exactly, and the guess is checked.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ratefit.arrays import Floats, Mask
from ratefit.caching import cached_property
from ratefit.solver.conditioning import unrelated
from ratefit.solver.interior import Programme, approach
from ratefit.solver.newton import NotConvergedError
from ratefit.solver.products import Passes, Products, typical_size
from ratefit.solver.simplex import StalledError, Vertex, optimal_vertex

# Up to this many coefficients, all the pivots cost less than an interior point method does. A dense one counts thrice.
_FEW_COEFFICIENTS = 200
_FEW_ROWS = 5000
_WIDEST_BAND = 0.5
_MOST_GUESSES = 8


@dataclass(frozen=True)
class Quantiles:
    """Rows that can be fitted at any number of quantiles."""

    rows: Programme

    @classmethod
    def of(cls, products: Products, y: Floats, weights: Floats) -> "Quantiles":
        return cls(_merged(Programme(products, y, weights, typical_size(y))))

    def fit(self, tau: float, start: Floats) -> Vertex:
        programme = replace(self.rows, tau=tau)
        if len(programme.y) > _FEW_ROWS:
            with suppress(StalledError):
                return self._fit_by_bands(programme, start)
        try:
            return self._solve(programme, start)
        except StalledError:
            raise NotConvergedError(
                f"The fit of quantile {tau:.15g} did not converge. Look for an extreme tau, weights or predictors, "
                "and for columns that are nearly dependent."
            ) from None

    def _solve(self, programme: Programme, start: Floats, *, ranked: bool = True) -> Vertex:
        *_, dense = programme.products.parts
        beta, shares = (start, None) if len(start) + 2 * len(dense) <= _FEW_COEFFICIENTS else approach(programme, start)
        return optimal_vertex(programme, beta, shares, (lambda: self._mean_row) if ranked else None)

    @cached_property
    def _mean_row(self) -> Floats:
        """With slightly uneven weights, so that no two optima have the same mean fitted value."""
        products = self.rows.products
        uneven = np.sin(products.times(unrelated(len(products.extent)) / products.extent) * 100)
        return products.transposed(self.rows.weights * (1 + 1e-3 * uneven)) / self.rows.weights.sum()

    @property
    def _sample_size(self) -> float:
        """The size at which the sample and its band together are smallest."""
        return float((4 * len(self.rows.y) ** 2 * len(self.rows.products.extent)) ** (1 / 3))

    @cached_property
    def _errors(self) -> Floats:
        """In proportion to the standard error of each fitted value."""
        return np.sqrt(self.rows.products.unit_variances()).clip(1e-100)

    @cached_property
    def _jitter(self) -> float:
        """Far below the response's spread, and well above its rounding."""
        some = _some(self.rows.y)
        return max(1e-7 * typical_size(some - np.median(some)), 1e-11 * self.rows.unit)

    @cached_property
    def _jittered(self) -> Floats:
        """Without this, a sample would say nothing of which side each of many tied rows should count on."""
        return self.rows.y + self._jitter * np.random.default_rng(1).uniform(-1, 1, len(self.rows.y))

    @cached_property
    def _sample(self) -> Programme:
        """Rows drawn by weight and leverage, so that no rare level is missed, and weighted to stand for all."""
        weights = self.rows.weights
        leverage = weights * self._errors**2
        chances = self._sample_size / 2 * (leverage / leverage.sum() + weights / weights.sum())
        drawn = np.flatnonzero(np.random.default_rng(2).random(len(chances)) < chances)
        return replace(
            self.rows.take(drawn), y=self._jittered[drawn], weights=weights[drawn] / chances[drawn].clip(0, 1)
        )

    def _fit_by_bands(self, programme: Programme, start: Floats) -> Vertex:
        """It stalls if the band that is needed would hold most of the rows."""
        noise, tau = len(start) / self._sample_size, programme.tau
        share = 8 * np.sqrt(tau * (1 - tau) * noise) + 4 * noise
        if share > _WIDEST_BAND:
            raise StalledError
        beta = self._solve(replace(self._sample, tau=tau), start, ranked=False).beta
        guesses = self._jittered - programme.products.times(beta)
        above, band = guesses > 0, self._band(guesses, share)
        for _ in range(_MOST_GUESSES):
            if np.count_nonzero(band) > _WIDEST_BAND * len(band):
                break
            with suppress(StalledError):
                pull = programme.products.transposed(programme.weights * (above - (1 - tau)) * ~band)
                vertex = self._solve(programme.take(np.flatnonzero(band), pull), beta)
                wrong = ~band & _on_other_side(programme, vertex, above)
                if not wrong.any():
                    return vertex
                if np.count_nonzero(wrong) < np.count_nonzero(band) / 4:
                    band |= wrong
                    continue
            share *= 2
            band |= self._band(guesses, share)
        raise StalledError

    def _band(self, residuals: Floats, share: float) -> Mask:
        """That share of the rows that the fit passes through, and of the others, nearest first."""
        sizes = np.abs(residuals)
        distances, tied = sizes / self._errors, sizes < 4 * self._jitter
        some, some_tied = _some(distances, 20_000), _some(tied, 20_000)
        limit = _value_at(some[~some_tied], share)
        tied_limit = _value_at(some[some_tied], share * len(some) / max(some_tied.sum(), 1))
        return np.where(tied, distances <= tied_limit, distances <= limit)


def _on_other_side(programme: Programme, vertex: Vertex, above: Mask) -> Mask:
    """A row on the fit may count on either side."""
    wrong = np.zeros(len(above), bool)
    for beta in (vertex.beta, vertex.highest):
        if beta is not None:
            residuals, slack = programme.residuals(beta), 10 * programme.rounding(beta)
            wrong |= (above & (residuals < -slack)) | (~above & (residuals > slack))
    return wrong


def _merged(programme: Programme) -> Programme:
    """With identical rows as one, where there are many: tied responses in a model of factors."""
    products = programme.products
    if not isinstance(products, Passes) or not _has_many_ties(programme.y):
        return programme
    design = products.problem.design
    keys = {f"key{k}": key for k, key in enumerate([*design.codes, *design.scales, *design.dense, programme.y])}
    if not all(map(_has_many_ties, keys.values())):
        return programme
    firsts = pl.DataFrame(keys).with_row_index().select(pl.col("index").first().over(list(keys)))
    totals = np.bincount(firsts.to_series().to_numpy(), programme.weights).astype(float)
    rows = np.flatnonzero(totals)
    return replace(programme.take(rows), weights=totals[rows])


def _some(values: NDArray[Any], count: int = 2000) -> NDArray[Any]:
    return values[:: len(values) // count | 1]


def _value_at(values: Floats, share: float) -> float:
    rank = int(share * len(values))
    return float(np.sort(values)[rank]) if rank < len(values) else np.inf


def _has_many_ties(values: Floats) -> bool:
    return len(np.unique(some := _some(values))) < 0.9 * len(some)
