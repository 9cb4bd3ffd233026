"""`rlm` and `rq`: regressions that a few wild responses cannot pull far."""

from dataclasses import replace

import numpy as np

from ratefit.arrays import Floats, Mask
from ratefit.data.frames import Data
from ratefit.errors import RatefitError, check_choice, check_share, counted, listed, warn
from ratefit.formula.variables import Base
from ratefit.model.centring import Centred, centred
from ratefit.model.fit import Fit
from ratefit.model.fitting import as_model, fit_formula
from ratefit.model.model import Model
from ratefit.model.options import Options
from ratefit.model.sample import Sample
from ratefit.solver.conditioning import Conditioned
from ratefit.solver.inverse import Inverse
from ratefit.solver.problem import Problem, weighted_sum
from ratefit.solver.products import Products, conditioned_inverse, products_of
from ratefit.solver.quantile import Quantiles
from ratefit.solver.robust import PSI, Observations, m_estimate
from ratefit.solver.solve import Solution
from ratefit.solver.sparsity import bandwidth, sandwich
from ratefit.threads import serial_blas

MAX_QUANTILE_COEFFICIENTS = 2500
_MOST_WITHOUT_DENSITY = 0.05


def rlm(
    formula: str,
    data: Data,
    *,
    psi: str = "huber",
    weights: str | None = None,
    repeats: str | None = None,
    where: str | None = None,
    base: Base = None,
) -> Model:
    """Fit a robust linear model by M-estimation, as R's `MASS::rlm`. The other options are those of `lm`.

    With `psi="huber"` an outlier's pull is capped; with "bisquare" it falls to nothing. `sigma` is the robust scale.
    """
    check_choice("psi", psi, PSI)
    return fit_formula(formula, data, Options("rlm", weights=weights, repeats=repeats, where=where, base=base, psi=psi))


def rq(
    formula: str,
    data: Data,
    *,
    tau: float = 0.5,
    weights: str | None = None,
    repeats: str | None = None,
    where: str | None = None,
    base: Base = None,
) -> Model:
    """Fit the response's quantile `tau`, as R's `quantreg::rq`. The default is least absolute deviations.

    `weights` multiply each row's loss; the other options are those of `lm`. Standard errors are quantreg's "nid".
    """
    check_share("tau", tau)
    options = Options("rq", weights=weights, repeats=repeats, where=where, base=base, tau=float(tau))
    return fit_formula(formula, data, options)


def fit_robust(sample: Sample, options: Options) -> Model:
    if options.method == "rq" and sample.coding.width > MAX_QUANTILE_COEFFICIENTS:
        raise RatefitError(
            f"The formula has {sample.coding.width:,} coefficients, over rq()'s limit of "
            f"{MAX_QUANTILE_COEFFICIENTS:,}. Merge levels with group_levels() or band()."
        )
    problem = sample.problem(options.make_family())
    with serial_blas():
        conditioned, inverse = conditioned_inverse(problem)
        _check_rank(sample, int(conditioned.active.sum()), options.method)
        fit = _fit_rlm if options.method == "rlm" else _fit_rq
        return fit(sample, options, problem, conditioned, inverse)


def _check_rank(sample: Sample, rank: int, method: str) -> None:
    if not rank:
        raise RatefitError(f"The formula leaves {method}() no coefficient to estimate. Add a term or the intercept.")
    if sample.nobs <= rank:
        raise RatefitError(
            f"{method}() needs more rows than coefficients, and has {counted(sample.nobs)} for {rank:,}. Drop terms, "
            "or use lm()."
        )


def _fit_rlm(
    sample: Sample, options: Options, problem: Problem, conditioned: Conditioned[Problem], inverse: Inverse
) -> Model:
    assert options.psi is not None
    products, response = products_of(problem, conditioned, inverse), sample.response
    roots = None if response.weights is None else np.sqrt(response.weights)
    target = _target(sample, problem, conditioned)
    rows = Observations(target.y, roots, response.repeats, problem.weights, target.grain)
    estimate = m_estimate(products, rows, PSI[options.psi])
    inverse = inverse.to_model(conditioned.problem.layout)
    solution = _solution(conditioned, target, products.to_working(estimate.beta), inverse, estimate.iterations)
    return as_model(Fit(sample, problem.family, solution), options, estimate.dispersion, {"sigma": estimate.scale})


def _fit_rq(
    sample: Sample, options: Options, problem: Problem, conditioned: Conditioned[Problem], inverse: Inverse
) -> Model:
    assert options.tau is not None
    target = _target(sample, problem, conditioned)
    products, y, tau = products_of(problem, conditioned, inverse), target.y, options.tau
    weights = np.ones(len(y)) if problem.weights is None else problem.weights
    quantiles = Quantiles.of(products, y, weights)
    vertex = quantiles.fit(tau, products.least_squares(weights * y))
    densities = _densities(products, quantiles, vertex.beta, tau, sample.nobs, target.grain)
    variances = tau * (1 - tau) * weights * (1 if sample.response.weights is None else sample.response.weights)
    partial, null = sandwich(problem, conditioned, products, densities, variances)
    unknown = null.involved
    covariance = Inverse(partial.diagonal, np.where(unknown[:, None], np.nan, partial.root))

    residuals = y - products.times(vertex.beta)
    loss = weighted_sum(residuals * (tau - (residuals < 0)), problem.weights)
    solution = _solution(conditioned, target, products.to_working(vertex.beta), covariance, vertex.pivots)
    model = as_model(Fit(sample, problem.family, solution), options, 1.0, {"loss": loss})
    if unknown.any():
        layout = problem.design.layout
        probe = null.probe(layout.extent + np.abs(layout.centres))
        model = replace(model, predictor=replace(model.predictor, partial=(partial, probe)))
    leeway = 0.0 if vertex.highest is None else float(np.abs(products.times(vertex.highest - vertex.beta)).max())
    cautions = [_not_unique(leeway)] if leeway > target.grain else []
    cautions += _density_cautions(sample, densities, unknown)
    for caution in cautions:
        warn(caution)
    return replace(model, cautions=(*model.cautions, *cautions)) if cautions else model


def _target(sample: Sample, problem: Problem, conditioned: Conditioned[Problem]) -> Centred:
    """What is left for the coefficients to fit."""
    y = problem.y if problem.offset is None else problem.y - problem.offset
    return centred(y, sample.coding, conditioned.null)


def _solution(
    conditioned: Conditioned[Problem], target: Centred, beta: Floats, inverse: Inverse, iterations: int
) -> Solution:
    """With no likelihood there is no deviance."""
    layout = conditioned.problem.layout
    beta = layout.to_model(beta) + target.shift
    return Solution(beta, inverse, np.nan, np.nan, iterations, conditioned.null, layout.change)


def _densities(products: Products, quantiles: Quantiles, beta: Floats, tau: float, rows: int, grain: float) -> Floats:
    """Each row's chance of lying between two nearby quantiles, over their distance; zero where they meet or cross."""
    half = bandwidth(tau, rows)
    lower, upper = (quantiles.fit(tau + shift, beta).beta for shift in (-half, half))
    distances = products.times(upper - lower)
    rounding = 1e3 * max(map(quantiles.rows.rounding, (lower, upper)))
    return 2 * half / np.where(distances > max(rounding, grain), distances, np.inf)


def _not_unique(leeway: float) -> str:
    return (
        "The solution is not unique, as the median of an even number of rows is not. This is the one with the lowest "
        f"fitted values; those of another that fits equally well differ by up to {leeway:.3g}."
    )


def _density_cautions(sample: Sample, densities: Floats, unknown: Mask) -> list[str]:
    cause = "The response is heavily tied at this quantile, or too few rows lie near it."
    if unknown.any():
        names = [name for name, flagged in zip(sample.coding.names, unknown) if flagged]
        return [f"No standard error for {listed(names)}, since the quantiles on either side coincide. {cause}"]
    share = weighted_sum(1.0 * (densities == 0), sample.response.repeats) / sample.nobs
    if share > _MOST_WITHOUT_DENSITY:
        return [f"The standard errors are rough: nearby quantiles meet or cross in {share:.0%} of the rows. {cause}"]
    return []
