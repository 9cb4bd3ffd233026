"""Choosing a model's covariance."""

from typing import TYPE_CHECKING

import numpy as np

from ratefit.arrays import Floats
from ratefit.errors import RatefitError, check_choice
from ratefit.model.sandwich import KINDS, sandwich
from ratefit.solver.inverse import Inverse

if TYPE_CHECKING:
    from ratefit.model.model import Model


def own_covariance(model: "Model", purpose: str) -> Inverse:
    if model.predictor.covariance is None and model.penalised is not None:
        raise RatefitError(
            f"{purpose} needs standard errors, and none are valid after an elastic net or fuse(). refit() gives those "
            "that ignore the selection."
        )
    if model.predictor.covariance is None:
        raise RatefitError(f"{purpose} needs the coefficients' covariance, which stated coefficients do not have.")
    return model.predictor.covariance


def vcov(model: "Model", kind: str, cluster: str | None) -> Floats:
    check_choice("kind", kind, KINDS)
    if kind == "model" and cluster is None:
        matrix = own_covariance(model, "vcov()").dense()
    else:
        fit = model.require_fit("A robust or clustered covariance", likelihood=True)
        kind = kind if kind != "model" else "HC1" if model.options.method == "lm" else "HC0"
        matrix = sandwich(fit, kind, cluster)
    unknown = ~np.isfinite(model.predictor.estimates)
    matrix[unknown] = matrix[:, unknown] = np.nan
    return matrix
