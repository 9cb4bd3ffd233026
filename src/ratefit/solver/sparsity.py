"""The covariance of a quantile regression, from each row's density at its quantile: quantreg's "nid"."""

from dataclasses import replace
from statistics import NormalDist

import numpy as np

from ratefit.arrays import Floats
from ratefit.solver.conditioning import Conditioned, NullSpace, no_null_space
from ratefit.solver.inverse import MOST_INFLATION, Inverse
from ratefit.solver.problem import Problem
from ratefit.solver.products import Products, conditioned_inverse, products_of


def bandwidth(tau: float, rows: int) -> float:
    """Hall and Sheather's, halved until tau ± bandwidth lies between 0 and 1."""
    normal = NormalDist()
    score = normal.inv_cdf(tau)
    width = float((1.5 * (normal.inv_cdf(0.975) * normal.pdf(score)) ** 2 / (2 * score**2 + 1) / rows) ** (1 / 3))
    while width >= min(tau, 1 - tau):
        width /= 2
    return width


def sandwich(
    problem: Problem, conditioned: Conditioned[Problem], products: Products, densities: Floats, variances: Floats
) -> tuple[Inverse, NullSpace]:
    """H⁻¹ J H⁻¹, where H is X'WX at the weights times the `densities`, and J is X'WX at the scores' `variances`.

    It is in the model's basis. It holds only for combinations of coefficients that the rows of positive density
    determine: those with no part along the null space, which is also given.
    """
    weights = densities if problem.weights is None else densities * problem.weights
    layout, bread, null = problem.design.layout, _inverse(products, weights), no_null_space(len(conditioned.active))
    if bread is None or not (bread.diagonal() * products.squares).max() * densities.max() < MOST_INFLATION:
        conditioned, inverse = conditioned_inverse(replace(problem, weights=weights), conditioned.active)
        products, null = products_of(problem, conditioned, inverse), conditioned.null
        if not conditioned.active.any():
            return Inverse(np.zeros(layout.width), np.zeros((layout.width, 1))), null
        # A row that only the unknown coefficients fit adds nothing to the others' variance.
        probe = null.probe(layout.extent + np.abs(layout.centres))
        variances = variances * (np.abs(problem.design.times(layout.to_working(probe))) < 1e-7)
        bread = _inverse(products, weights)
    assert bread is not None
    root = products.to_working(bread @ _root(products.gram(variances)))
    return Inverse(np.zeros(layout.width), root).to_model(conditioned.problem.layout), null


def _inverse(products: Products, weights: Floats) -> Floats | None:
    solver = products.solver(weights)
    return None if solver is None else solver(np.eye(len(products.squares)))


def _root(matrix: Floats) -> Floats:
    """R, such that R R' is the matrix. Pivoting lets that be singular to rounding."""
    from scipy.linalg import lapack

    lower, order, rank, _ = lapack.dpstrf(matrix, tol=0.0, lower=True)
    return np.tril(lower)[order.argsort(), :rank]
