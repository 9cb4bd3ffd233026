"""Leverage, and covariances that do not rest on the family's variance function."""

import numpy as np

from ratefit.arrays import Floats, Ints
from ratefit.design.clusters import cluster_products
from ratefit.errors import RatefitError, counted
from ratefit.families.means import Means
from ratefit.formula.columns import column
from ratefit.formula.keys import distinct_values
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


def sandwich(sample: Sample, solution: Solution, means: Means, kind: str, cluster: str | None) -> Floats:
    """As R's `sandwich::vcovHC`, or with a `cluster`, `sandwich::vcovCL`."""
    design = sample.design if solution.change is None else sample.design.rebased(solution.change)
    response, rows = sample.response, sample.nobs
    spare = rows - (design.layout.width - int(solution.null.aliased.sum()))
    if spare <= 0:
        raise RatefitError("The model has no residual degrees of freedom, so it has no robust covariance.")
    scores = product(response.y - means.mu, means.gain(response.weights))
    assert scores is not None
    if cluster is None:
        squares = scores * scores * (rows / spare if kind == "HC1" else 1)
        if kind in ("HC2", "HC3"):
            squares /= _unexplained(sample, solution, means, kind) ** (1 if kind == "HC2" else 2)
        meat = sample.problem(means.family).with_design(design).gram(product(squares, response.repeats)).dense()
    else:
        if kind in ("HC2", "HC3"):
            raise RatefitError(f'{kind} is not offered with cluster=. Use "HC0" or "HC1".')
        codes, count = _clusters(sample, cluster)
        meat = cluster_products(design, scores if response.repeats is None else scores * response.repeats, codes)
        meat *= count / (count - 1) * ((rows - 1) / spare if kind == "HC1" else 1)
    bread = solution.inverse.to_working(design.layout)
    half = design.layout.to_model(bread.times(meat))
    return design.layout.to_model(bread.times(half.T))


def _unexplained(sample: Sample, solution: Solution, means: Means, kind: str) -> Floats:
    rest = 1 - leverage(sample, solution, means)
    if not rest.all():
        raise RatefitError(
            f"{kind} divides by one minus the leverage, which is zero in {counted((rest == 0).sum())}, as for a level "
            'with a single row. Use "HC1", or merge such levels.'
        )
    return rest


def _clusters(sample: Sample, cluster: str) -> tuple[Ints, int]:
    labels = column(sample.table, cluster)
    labels = labels if sample.rows is None else labels.gather(sample.rows)
    labels = labels.fill_nan(None) if labels.dtype.is_float() else labels
    if labels.null_count():
        raise RatefitError(f"cluster={cluster!r} has gaps in {counted(labels.null_count())}. Give every row a cluster.")
    if labels.dtype.is_integer() and int(labels.max()) - int(labels.min()) < 4 * len(labels):  # type: ignore[arg-type]
        codes = labels.to_numpy().astype(np.int64) - labels.min()  # type: ignore[operator]
        count = int(np.count_nonzero(np.bincount(codes)))
    else:
        codes, firsts = distinct_values(labels)
        count = len(firsts)
    if count < 2:
        raise RatefitError(f"cluster={cluster!r} has one value, and clustered errors need at least two clusters.")
    return codes, count
