"""Leverage, and covariances that do not rest on the family's variance function."""

from dataclasses import replace

import numpy as np

from ratefit.arrays import Floats
from ratefit.design.design import Design
from ratefit.design.gram import Gram
from ratefit.errors import RatefitError, counted
from ratefit.families.means import Means
from ratefit.model.clustering import cluster_meat
from ratefit.model.fit import AnyFit, Fit
from ratefit.model.response import product
from ratefit.model.sample import Sample
from ratefit.solver.solve import Solution

KINDS = ("model", "HC0", "HC1", "HC2", "HC3")


def leverage(sample: Sample, solution: Solution, means: Means) -> Floats:
    """The diagonal of the hat matrix, for a single row however often it is repeated."""
    inverse = solution.inverse.to_working(sample.design.layout)
    with np.errstate(all="ignore"):
        hat = sample.design.squared_norms(inverse.root, inverse.diagonal)
        hat *= means.information(means.gain(sample.response.weights))
    hat[hat > 1 - 1e-10] = 1
    return hat


def sandwich(fit: AnyFit, kind: str, cluster: str | None) -> Floats:
    """As R's `sandwich::vcovHC`, or with a `cluster`, `sandwich::vcovCL`."""
    rows = fit.sample.nobs
    if (spare := rows - fit.rank) <= 0:
        raise RatefitError("The model has no residual degrees of freedom, so it has no robust covariance.")
    if cluster is None:
        meat = fit.parts.total(lambda part: _meat(part, kind)).dense() * (rows / spare if kind == "HC1" else 1)
    else:
        if kind in ("HC2", "HC3"):
            raise RatefitError(f'{kind} is not offered with cluster=. Use "HC0" or "HC1".')
        meat, count = cluster_meat(fit, cluster, lambda part: (_design(part), _scores(part) * _repeats(part)))
        meat *= count / (count - 1) * ((rows - 1) / spare if kind == "HC1" else 1)
    layout = replace(fit.problem.layout, change=fit.solution.change)
    bread = fit.solution.inverse.to_working(layout)
    return layout.to_model(bread.times(layout.to_model(bread.times(meat)).T))


def _design(fit: Fit) -> Design:
    """In the basis in which the fit is well conditioned."""
    return fit.sample.design if fit.solution.change is None else fit.sample.design.rebased(fit.solution.change)


def _scores(fit: Fit) -> Floats:
    response = fit.sample.response
    residuals = response.y - fit.means.mu
    if fit.solution.unbounded is not None:  # their means stop short of the limit, where a Tweedie score is not yet zero
        residuals[fit.solution.unbounded.rows(fit.sample.problem(fit.family))] = 0
    return product(residuals, fit.means.gain(response.weights))  # type: ignore[return-value]


def _repeats(fit: Fit) -> Floats | int:
    return 1 if fit.sample.response.repeats is None else fit.sample.response.repeats


def _meat(fit: Fit, kind: str) -> Gram:
    squares = _scores(fit) ** 2
    if kind in ("HC2", "HC3"):
        squares /= _unexplained(fit.sample, fit.solution, fit.means, kind) ** (1 if kind == "HC2" else 2)
    return fit.problem.with_design(_design(fit)).gram(product(squares, fit.sample.response.repeats))


def _unexplained(sample: Sample, solution: Solution, means: Means, kind: str) -> Floats:
    rest = 1 - leverage(sample, solution, means)
    if not rest.all():
        raise RatefitError(
            f"{kind} divides by one minus the leverage, which is zero in {counted((rest == 0).sum())}, as for a level "
            'with a single row. Use "HC1", or merge such levels.'
        )
    return rest
