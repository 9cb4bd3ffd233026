"""The residuals that a plot draws, of all the rows or of a thinned few, with the fit that they belong to."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ratefit import inference
from ratefit.arrays import Floats
from ratefit.errors import check_choice, check_count
from ratefit.evaluate.thinning import ALL_ROWS, thinned
from ratefit.formula.values import Factor, Numbers
from ratefit.model.fit import Fit
from ratefit.model.model import Model
from ratefit.model.residuals import KINDS, fitted_residuals, quantile_residuals

_SLOW = ("quantile", "standardized")


@dataclass(frozen=True)
class Shown:
    """`values` and `against` have an entry for each row of `fit`. The `note` says if those are not all the model's."""

    fit: Fit
    values: Floats
    against: Numbers | Factor | None
    note: str | None


def shown(model: Model, kind: str, seed: int, against: Numbers | Factor | None = None) -> Shown:
    """Each value is the one that the model or `influence` gives for that row."""
    check_choice("type", kind, (*KINDS, "standardized"))
    check_count("seed", seed, 0)
    levered = kind == "standardized"
    fit, note = model.require_fit_in_memory(f"A {kind} residual", likelihood=levered, shrunk=True), None
    chances = np.random.default_rng(seed).random(fit.sample.size) if kind == "quantile" else None
    if kind in _SLOW and fit.sample.size > ALL_ROWS:
        some = thinned(fit, against=against, leverage=levered, chances=chances)
        fit, note, against = some.fit, some.note, None if against is None else against.take(some.rows)
        chances = None if chances is None else chances[some.rows]
    if chances is not None:
        return Shown(fit, quantile_residuals(fit, model.dispersion, chances), against, note)
    return Shown(
        fit, influence(model, fit)["std_residual"].to_numpy() if levered else fitted_residuals(fit, kind), against, note
    )


def influence(model: Model, fit: Fit) -> pl.DataFrame:
    """`rf.influence` for the rows of `fit` alone, which may be only some of the model's."""
    whole = {"dispersion": model.dispersion, "deviance": model.deviance}
    own = replace(fit, sample=replace(fit.sample, rows=None))
    return inference.influence(replace(model, any_fit=own, stored=model.stored | whole))


def pearson_size(cooks: Floats | float, hat: Floats, rank: float) -> Floats:
    """The size of the standardized Pearson residual, from D = r² h / (rank (1 - h))."""
    with np.errstate(all="ignore"):
        return np.sqrt(cooks * rank * (1 - hat) / hat)
