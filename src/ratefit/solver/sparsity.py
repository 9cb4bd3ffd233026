"""The covariance of a quantile regression, from each row's density at its quantile: quantreg's "nid"."""

from dataclasses import replace
from statistics import NormalDist

import numpy as np

from ratefit.arrays import Floats, Mask
from ratefit.solver.inverse import Inverse
from ratefit.solver.problem import Problem
from ratefit.solver.products import conditioned_inverse


def bandwidth(tau: float, rows: int) -> float:
    """Hall and Sheather's, halved until tau ± bandwidth lies between 0 and 1."""
    normal = NormalDist()
    score = normal.inv_cdf(tau)
    width = float((1.5 * (normal.inv_cdf(0.975) * normal.pdf(score)) ** 2 / (2 * score**2 + 1) / rows) ** (1 / 3))
    while width >= min(tau, 1 - tau):
        width /= 2
    return width


def sandwich(problem: Problem, fitted: Mask, densities: Floats, variances: Floats) -> tuple[Inverse, Mask]:
    """H⁻¹ J H⁻¹, where H is X'WX at the weights times the `densities`, and J is X'WX at the scores' `variances`.

    It is in the model's basis, for the `fitted` columns. It is NaN for the coefficients that the rows of positive
    density leave open, which are also given.
    """
    weights = densities if problem.weights is None else densities * problem.weights
    conditioned, bread = conditioned_inverse(replace(problem, weights=weights), fitted)
    design, active, layout = conditioned.design, conditioned.active, problem.design.layout
    if (unknown := conditioned.null.involved).any():
        # A row that only the unknown coefficients fit adds nothing to the others' variance.
        probe = conditioned.null.probe(layout.extent + np.abs(layout.centres))
        variances = variances * (np.abs(problem.design.times(layout.to_working(probe))) < 1e-7)
    meat = problem.with_design(design).gram(variances).dense()[active][:, active]
    lengths = np.sqrt(meat.diagonal())
    values, vectors = np.linalg.eigh(meat / lengths / lengths[:, None])
    root = np.zeros((len(active), max(len(lengths), 1)))  # with no column, it could not hold a NaN
    root[active, : len(lengths)] = lengths[:, None] * vectors * np.sqrt(values.clip(0))
    covariance = Inverse(np.zeros(len(active)), bread.times(root)).to_model(design.layout)
    covariance.root[unknown] = np.nan
    return covariance, unknown
