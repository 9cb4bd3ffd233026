"""`lm` and `glm`: from a formula and data to a model."""

import operator
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ratefit.data.frames import Data
from ratefit.data.sources import Source, as_source, needs_memory
from ratefit.data.table import Table
from ratefit.errors import RatefitError, warn
from ratefit.families.family import Family
from ratefit.formula.terms import Terms, expand, updated
from ratefit.formula.variables import Base, factors_named
from ratefit.model.cautions import cautions
from ratefit.model.fit import AnyFit
from ratefit.model.model import Model
from ratefit.model.options import Options
from ratefit.model.partitioned_sample import any_sample
from ratefit.model.penalties import ElasticNet
from ratefit.model.predictor import Predictor
from ratefit.model.sample import AnySample, Sample, model_terms
from ratefit.solver.inverse import Inverse
from ratefit.solver.problem import Problem
from ratefit.solver.shape import estimate_power, estimate_theta
from ratefit.solver.solve import solve


def lm(
    formula: str,
    data: Data,
    *,
    weights: str | None = None,
    repeats: str | None = None,
    where: str | None = None,
    base: Base = None,
) -> Model:
    """Fit a linear model by least squares. The options are those of `glm`."""
    return fit_formula(formula, data, Options("lm", weights=weights, repeats=repeats, where=where, base=base))


def glm(
    formula: str,
    data: Data,
    *,
    family: str,
    link: str | None = None,
    exposure: str | None = None,
    weights: str | None = None,
    repeats: str | None = None,
    where: str | None = None,
    base: Base = None,
    power: float | None = None,
    theta: float | None = None,
    penalty: ElasticNet | None = None,
) -> Model:
    """Fit a generalised linear model by maximum likelihood.

    Args:
        formula: In R's grammar, such as "claims ~ area + ns(age, 4)".
        data: A polars or pandas frame, an Arrow table, a dict of arrays or a file's path.
        family: gaussian, binomial, quasibinomial, poisson, quasipoisson, negative_binomial, gamma,
            inverse_gaussian or tweedie.
        link: By default identity for gaussian, logit for the binomials and log for the rest.
        exposure: The column that the response is a total over, such as years insured.
        weights: Prior weights: a row's variance is the family's divided by its weight.
        repeats: How many identical rows each row stands for.
        where: A condition that picks the rows, such as "claims > 0".
        base: "largest" for the level with most exposure, or levels by factor; by default the first level.
        power: The Tweedie power, between 1 and 2; estimated if not given.
        theta: The negative binomial's shape; estimated if not given.
        penalty: An `ElasticNet`, for the lasso or ridge regression.
    """
    if penalty is not None and not isinstance(penalty, ElasticNet):
        raise RatefitError(f"penalty={penalty!r} must be an ElasticNet, as in penalty=rf.ElasticNet(l1_ratio=0.5).")
    options = Options("glm", family, link, power, theta, exposure, weights, repeats, where, base, penalty=penalty)
    return fit_formula(formula, data, options)


def fit_formula(formula: str, data: Data, options: Options) -> Model:
    options.make_family()  # a wrong option is named before any file is read
    if not isinstance(formula, str):
        raise RatefitError(f'The formula comes first, as text such as "y ~ x"; this is a {type(formula).__name__}.')
    source = _source(data, options)
    return fit_sample(any_sample(model_terms(formula, source, options), source, options), options)


def _source(data: Data, options: Options) -> Source:
    source = as_source(data)
    if options.method in ("rlm", "rq") and not isinstance(source, Table):
        raise needs_memory(f"{options.method}()", source)
    return source


def update(model: Model, formula: str, data: Data) -> Model:
    old = model.require_fit("update() without data=").sample if data is None else None
    terms = updated(expand(model.penalised.formula) if model.penalised else model.predictor.coding.terms, formula)
    options = with_bases_for(model.options, terms)
    if options.method == "given":
        options = replace(options, method="glm")
    source, shared = (old.source, old.shared) if old else (_source(data, options), ())
    return fit_sample(any_sample(terms, source, options, shared), options)


def with_bases_for(options: Options, new: Terms) -> Options:
    """Forget the base levels of factors that have left the formula."""
    if not isinstance(options.base, Mapping):
        return options
    kept = {k: v for k, v in options.base.items() if factors_named(k, new.variables, required=False)}
    return replace(options, base=kept)


def fit_sample(sample: AnySample, options: Options, start: np.ndarray | None = None) -> Model:
    _check_estimable(sample, options.make_family())
    if options.penalty is not None or sample.coding.is_penalised:
        from ratefit.model.penalised import penalised_model  # it builds on this module

        return penalised_model(sample, options)
    if options.method in ("rlm", "rq"):
        from ratefit.model.robust import fit_robust  # it builds on this module

        assert isinstance(sample, Sample)
        return fit_robust(sample, options)
    fit = fit_shape(sample, options, start)
    return as_model(fit, options, fit.dispersion, {"deviance": fit.deviance, "dispersion": fit.dispersion})


def fit_shape(sample: AnySample, options: Options, start: np.ndarray | None = None) -> AnyFit:
    """The coefficients, and theta or the power where it is to be estimated."""
    family = options.make_family()
    problem = sample.problem(family)
    if not options.estimates_shape:
        solution = solve(problem, start)
    elif family.name == "tweedie":
        family, solution = estimate_power(problem, sample.likelihood(family))
    else:
        family, solution = estimate_theta(problem)
    return AnyFit.of(sample, family, solution)


def as_model(fit: AnyFit, options: Options, scale: float, statistics: dict[str, float]) -> Model:
    """`scale` times the solution's inverse is the covariance. Gives the fit's cautions as warnings."""
    sample, solution = fit.sample, fit.solution
    layout = fit.problem.layout
    extent = layout.extent + np.abs(layout.centres)
    estimates, separation = solution.beta.copy(), np.zeros(len(extent))
    if (unbounded := solution.unbounded) is not None:
        limits = np.select([unbounded.direction > 0, unbounded.direction < 0], [np.inf, -np.inf], np.nan)
        estimates, separation = np.where(unbounded.open.involved, limits, estimates), unbounded.open.probe(extent)
    estimates[solution.null.aliased] = np.nan
    covariance = Inverse(scale * solution.inverse.diagonal, np.sqrt(scale) * solution.inverse.root)
    aliasing = solution.null.probe(extent)
    predictor = Predictor(
        sample.coding, fit.family, options.exposure, solution.beta, estimates, covariance, aliasing, separation
    )
    stored = {"nobs": sample.nobs, "rank": fit.rank, "iterations": solution.iterations, **statistics}
    model = Model(options, predictor, sample.account, stored, tuple(cautions(fit, options)), fit)
    if not isinstance(sample.source, Table):
        model._settle()
        sample.source.check()
    for caution in model.cautions:
        warn(caution)
    return model


def _check_estimable(sample: AnySample, family: Family) -> None:
    _ = sample.coding.names  # refuses too many coefficients, and two of one name
    only, response = sample.problem(family).parts.total(_only_response, operator.or_), sample.coding.terms.response
    if len(only) == 1 and (value := only.pop()) in family.link.limits and response is not None:
        raise RatefitError(
            f"{response.text} is {value:g} in every row fitted, so no coefficient has a finite estimate. Check the "
            "response and where=."
        )


def _only_response(part: Problem) -> set[float]:
    """NaN stands for several."""
    y = part.y
    return {float(y[0]) if y[0] == y[-1] and (y == y[0]).all() else np.nan} if len(y) else set()
