"""Differences between rows' linear predictors, with their standard errors."""

from dataclasses import dataclass

import numpy as np

from ratefit.arrays import Floats, Ints, Mask
from ratefit.formula.coding import Coding
from ratefit.model.model import Model
from ratefit.model.predictor import Rows
from ratefit.solver.inverse import Inverse


@dataclass(frozen=True)
class Contrasts:
    """Differences in the linear predictor: infinite where `unbounded`, and NaN where `aliased`.

    `error` is NaN for those too, and if the model has no covariance. An elastic net left nothing of the `zeroed` ones.
    """

    change: Floats
    error: Floats
    aliased: Mask
    unbounded: Mask
    zeroed: Mask


def contrasts(model: Model, rows: Rows, bases: Ints) -> Contrasts:
    """Each row against the one at its place in `bases`."""
    predictor, extent = model.predictor, rows.design.layout.extent

    def against_base(coefficients: Floats) -> Floats:
        products = rows.times(coefficients)
        return products - products[bases]

    def along(probe: Floats) -> Mask:
        return np.abs(against_base(probe)) > 1e-7 * (np.abs(probe) * extent).max()

    change = against_base(predictor.beta)
    variance = np.full(len(change), np.nan)
    if predictor.covariance is not None:
        covariance = _about_average(predictor.coding, predictor.covariance)
        variance = (against_base(covariance.root) ** 2).sum(axis=1)
        # The diagonal covers one factor's dummies, and cancels where a row has the base's level of that factor.
        own, numbered = rows.times(covariance.diagonal), np.cumsum(covariance.diagonal > 0) * (covariance.diagonal > 0)
        variance += np.where(np.abs(against_base(numbered.astype(float))) > 0.5, own + own[bases], 0)
    aliased, unbounded = along(predictor.aliasing), along(predictor.separation)
    zeroed = np.zeros(len(change), bool)
    if model.options.penalty is not None:
        zeroed = np.abs(change) <= 1e-14 * (np.abs(predictor.beta) * extent).max()
    change[unbounded] = np.copysign(np.inf, change[unbounded])
    change[aliased] = variance[aliased | unbounded] = np.nan
    return Contrasts(change, np.sqrt(variance), aliased, unbounded, zeroed)


def _about_average(coding: Coding, covariance: Inverse) -> Inverse:
    """A cred() factor's unseen level varies as any new one would. As a base it is their average, which is exact."""
    if not coding.is_penalised:
        return covariance
    varies = np.ones(coding.width)
    for block in coding.blocks:
        grid = np.array(block.columns).reshape([len(part.kept) for part in block.parts], order="F")
        for position, part in enumerate(block.parts):
            if part.node.calls("cred"):
                varies[grid.take(-1, position)] = 0
    return Inverse(covariance.diagonal * varies, covariance.root * varies[:, None])
