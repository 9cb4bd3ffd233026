"""How far the predictors duplicate one another."""

import numpy as np
import polars as pl

from ratefit.arrays import Floats
from ratefit.design.build import build_design
from ratefit.errors import RatefitError, listed
from ratefit.formula.terms import check_unpenalised
from ratefit.inference.diagnostics import any_fit_of
from ratefit.model.covariance import own_covariance
from ratefit.model.fit import Fit
from ratefit.model.model import Model, check_model
from ratefit.solver.inverse import Inverse


def full_root(inverse: Inverse) -> Floats:
    """One matrix F such that F F' is the whole inverse."""
    wide = np.flatnonzero(inverse.diagonal)
    extra = np.zeros((len(inverse.diagonal), len(wide)))
    extra[wide, np.arange(len(wide))] = np.sqrt(inverse.diagonal[wide])
    return np.hstack([inverse.root, extra])


def _triangle(columns: Floats) -> Floats:
    return np.asarray(np.linalg.qr(columns, "r"))


def vif(model: Model) -> pl.DataFrame:
    """Fox and Monette's generalised variance inflation factor of each term, as R's `car::vif`.

    For a term of one column it is 1 / (1 - R²) on the other terms. gvif^(1/df) compares terms of different sizes.
    """
    check_model(model, "vif()")
    coding = model.predictor.coding
    check_unpenalised(coding.terms.terms, "vif()")
    if not coding.terms.intercept:
        raise RatefitError("vif() needs a model with an intercept, since it measures variation about the means.")
    if unknown := [name for name, value in model.coef.items() if not np.isfinite(value)]:
        raise RatefitError(
            f"{listed(unknown)} cannot be estimated, so the variance inflation is infinite. Drop or merge those terms."
        )
    root = full_root(own_covariance(model, "vif()"))[1:]
    if not np.isfinite(root).all() or not model.dispersion:
        raise RatefitError("The model fits exactly, so its coefficients have no variance to be inflated.")
    # With V = T'T, a term's GVIF is det(V's block) · det(V⁻¹'s block). Working on T keeps the digits that V loses.
    triangle = _triangle((root / np.linalg.norm(root, axis=1, keepdims=True)).T)
    inverse = np.linalg.inv(triangle).T.astype(float, copy=False)

    def log_volume(columns: Floats) -> float:
        return float(2 * np.log(np.abs(_triangle(columns).diagonal())).sum())

    places = [slice(block.columns.start - 1, block.columns.stop - 1) for block in coding.blocks[1:]]
    with np.errstate(over="ignore"):
        gvif = np.exp([log_volume(triangle[:, place]) + log_volume(inverse[:, place]) for place in places])
    columns = {"term": model.terms, "df": [place.stop - place.start for place in places], "gvif": gvif}
    return pl.DataFrame(columns, {"term": pl.String, "df": pl.Int64, "gvif": pl.Float64})


def condition_number(model: Model, *, scale: bool = True) -> float:
    """The largest singular value of the weighted model matrix over the smallest; infinite if a column is aliased.

    With `scale`, each column first has length 1, as Belsley's rule of thumb (trouble above 30) assumes. Without, it
    is R's `kappa(exact = TRUE)`, which depends on the columns' units.
    """
    fit = any_fit_of(model, "condition_number")
    if not np.isfinite(model.predictor.estimates).all():
        return np.inf
    root = full_root(fit.solution.inverse)
    if scale:
        root = root * np.sqrt(fit.parts.total(_squared_lengths))[:, None]
    return float(np.linalg.cond(root)) if len(root) else 1.0


def _squared_lengths(fit: Fit) -> Floats:
    sample = fit.sample
    problem = fit.problem.with_design(build_design(sample.coding, sample.values, sample.size, centre=False))
    return problem.gram(fit.means.information(fit.means.gain(problem.weights))).squares()
