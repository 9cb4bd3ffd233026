"""Duan's smearing: the mean of a logged or Box-Cox response on its original scale.

It is the average over the fitted residuals e of g⁻¹(prediction + e). So that a saved model holds no row's residual,
they are condensed to a few weighted points: one for a logarithm, and a Gauss quadrature rule for a power.
"""

from dataclasses import dataclass

import numpy as np

from ratefit.arrays import Floats
from ratefit.data.frames import as_table
from ratefit.errors import RatefitError, counted
from ratefit.formula.observed import Observed, quadrature
from ratefit.formula.scope import Scope
from ratefit.formula.syntax import Node
from ratefit.model.fit import AnyFit
from ratefit.model.response import numbers
from ratefit.solver.problem import weighted_sum

_MOST_POINTS = 24


@dataclass(frozen=True)
class Transform:
    """The response is `shift` + `scale` · boxcox(y + `added`, `power`)."""

    power: float
    scale: float = 1
    shift: float = 0
    added: float = 0


_FIXED = {
    "log": Transform(0),
    "log1p": Transform(0, added=1),
    "log2": Transform(0, 1 / np.log(2)),
    "log10": Transform(0, 1 / np.log(10)),
    "sqrt": Transform(0.5, 0.5, 1),
}


def transform_of(response: Node | None) -> Transform | None:
    if response is None or response.kind != "call":
        return None
    if len(response.args) == 1:
        return _FIXED.get(response.value)
    if response.calls("boxcox") and response.tags[0] in ("", "x"):
        try:
            power = response.args[1]
            return Transform(float(numbers(power, Scope(as_table({"": [0]})).columns([power])).values[0]))
        except RatefitError:  # the power was learnt from the data
            return None
    return None


def smearing_points(fit: AnyFit) -> Floats | None:
    """The points and their weights as two rows, or None unless this is unweighted least squares on a transform."""
    transform = transform_of(fit.sample.coding.terms.response)
    if transform is None or not fit.family.is_least_squares:
        return None
    if fit.sample.parts.total(lambda part: part.response.weights is not None):
        return None
    scale = transform.scale
    residuals = Observed.of(
        fit.parts.map(lambda f: ((f.sample.response.y - f.means.mu) / scale, f.sample.response.repeats))
    )
    if not transform.power:
        top = residuals.range[1]
        total = residuals.total(lambda values, repeats: weighted_sum(np.exp(values - top), repeats))
        return np.array([[top + np.log(total / residuals.count)], [1.0]])
    rounded = Observed(residuals.parts.map(lambda part: (part[0].round(10), None)))
    if (count := len(rounded.distinct(_MOST_POINTS + 1)) - 1) < 1:
        return np.array([[residuals.mean()], [1.0]])
    points, weights = quadrature(*residuals.condensed(count), count)
    return np.array([points, weights / residuals.count])


def original_mean(response: Node | None, smearing: Floats | None, predictions: Floats) -> Floats:
    transform = transform_of(response)
    if transform is None or smearing is None:
        raise RatefitError(
            'type="original" is for an unweighted least-squares model of log(y), sqrt(y) or boxcox(y, power). For a '
            'mean on the original scale otherwise, fit glm() with family="gamma".'
        )
    centres, power = (predictions - transform.shift) / transform.scale, transform.power
    if not power:
        return np.exp(centres + smearing[0, 0]) - transform.added
    if power < 0 and (beyond := 1 + power * (centres + smearing[0].max()) <= 0).any():
        raise RatefitError(
            f"With a power of {power:g} the mean is infinite in {counted(beyond.sum())}, since the largest residuals "
            "pass the transform's upper bound. Use log(y), or a gamma glm()."
        )
    total = np.zeros(len(centres))
    for point, weight in smearing.T:
        total += weight * np.maximum(1 + power * (centres + point), 0) ** (1 / power)
    return total - transform.added
