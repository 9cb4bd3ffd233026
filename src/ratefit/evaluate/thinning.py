"""Of millions of fitted rows, the extreme ones and a sample of the rest, for residuals that are slow to work out."""

from dataclasses import dataclass, replace

import numpy as np

from ratefit.arrays import Floats, Ints, Mask
from ratefit.design.chunks import over_chunks
from ratefit.families.means import Means
from ratefit.formula.distinct import lookup
from ratefit.formula.values import Factor, Numbers
from ratefit.model.fit import Fit
from ratefit.model.residuals import residuals
from ratefit.model.response import Response, product
from ratefit.threads import serial_blas

# Up to this many rows none is left out.
ALL_ROWS = 500_000
_SAMPLE = 100_000
_CHUNK = 1 << 16
# A row is extreme if it lies beyond the third highest or lowest of every 43rd row near it: about 0.2% at each end.
_STRIDE, _DEPTH = 43, 2
_LEAST_SAMPLED = 200  # rows of a level


@dataclass(frozen=True)
class Thinned:
    """The `fit` has only these of the fitted `rows`, each repeated as often as the rows that it stands for."""

    fit: Fit
    rows: Ints
    note: str


def thinned(
    fit: Fit,
    *,
    against: Numbers | Factor | None = None,
    leverage: bool = False,
    pearson: bool = False,
    chances: Floats | None = None,
) -> Thinned:
    """The rows at either end in linear predictor or deviance residual, and one at random from each run of the others.

    So too for the `leverage`, the `pearson` residual, with both of those Cook's distance, the `chances` that place
    quantile residuals, and a number to draw them `against`. Of a factor, the rare levels are kept whole.
    """
    sample, design = fit.sample, fit.sample.design
    step = sample.size // _SAMPLE
    runs = np.arange(0, sample.size, step)
    drawn = runs + np.random.default_rng(0).integers(step, size=len(runs))
    eta_of = design.multiplier(design.layout.to_working(fit.solution.beta))
    inverse = fit.solution.inverse.to_working(design.layout)
    norms = design.squared_norms(inverse.root, inverse.diagonal) if leverage else None
    rare = _rare(against, step * _LEAST_SAMPLED) if isinstance(against, Factor) else None
    given = [
        values for values in (chances, against.values if isinstance(against, Numbers) else None) if values is not None
    ]

    def extremes(rows: slice) -> Ints:
        response, eta = sample.response.take(rows), eta_of(rows)
        means = Means(fit.family, eta if response.offset is None else eta + response.offset)
        hat = None if norms is None else norms[rows] * means.information(means.gain(response.weights))
        measures = [*_measures(means, response, hat, pearson=pearson), *(values[rows] for values in given)]
        kept = np.zeros(len(eta), bool) if rare is None else rare[rows].copy()
        for values in measures:
            _mark_ends(values, kept)
        return rows.start + np.flatnonzero(kept)

    with serial_blas():
        certain = np.concatenate(list(over_chunks(extremes, sample.size, _CHUNK)))
    others = np.setdiff1d(drawn[drawn < sample.size], certain, assume_unique=True)
    rows = np.concatenate([certain, others])
    order = np.argsort(rows, kind="stable")
    some = sample.take(rows[order])
    repeats = product(np.where(order < len(certain), 1.0, step), some.response.repeats)
    note = f"Of {sample.size:,} rows, {len(certain):,} extreme ones and one in {step:,} of the rest are used."
    return Thinned(
        replace(fit, sample=replace(some, response=replace(some.response, repeats=repeats))), rows[order], note
    )


def _measures(means: Means, response: Response, hat: Floats | None, *, pearson: bool) -> list[Floats]:
    errors = [residuals(kind, means, response) for kind in ("deviance", "pearson")[: 1 + pearson]]
    if hat is None:
        return [means.eta, *errors]
    rest = 1 - hat
    pulls = [errors[1] ** 2 * hat / rest**2] if pearson else []
    return [means.eta, hat, errors[0] / np.sqrt(rest), *errors[1:], *pulls]


def _mark_ends(values: Floats, kept: Mask) -> None:
    """Rows that tie at a limit are common, so the sample has some."""
    some = np.sort(values[::_STRIDE])
    some = some[: some.searchsorted(np.nan)]
    low, high = (some[_DEPTH], some[-1 - _DEPTH]) if len(some) > 2 * _DEPTH else (np.inf, -np.inf)
    kept |= values < low
    kept |= values > high


def _rare(factor: Factor, least: int) -> Mask | None:
    rare = factor.counts() < least
    return lookup(rare, factor.codes) if rare.any() else None
