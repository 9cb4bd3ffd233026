"""Tests of what least squares assumes, as in R's lmtest. Under weights they use the weighted residuals."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ratefit.arrays import Floats
from ratefit.errors import RatefitError, check_choice
from ratefit.formula.coding import Coding, Variable
from ratefit.formula.syntax import column_node
from ratefit.formula.values import Numbers
from ratefit.inference.collinearity import full_root
from ratefit.inference.diagnostics import fit_of
from ratefit.inference.refits import regress, regression
from ratefit.model.fit import Fit
from ratefit.model.model import Model
from ratefit.model.residuals import residuals
from ratefit.significance import Test, chi_square_test, f_test

# Below this many rows, Durbin and Watson's p-value is exact.
_EXACT_ROWS = 100


def _least_squares(model: Model, function: str) -> tuple[Fit, Floats]:
    fit = fit_of(model, function)
    if not fit.family.is_least_squares:
        raise RatefitError(
            f"{function}() is for least squares. For a GLM, see dispersion_test(), binned_residuals() and "
            'm.residuals("quantile").'
        )
    if model.df_residual < 2 or model.deviance <= 1e-24 * model.null_deviance:
        raise RatefitError(f"The model fits exactly, or has too few rows, so {function}() has no residuals to test.")
    return fit, residuals("pearson", fit.means, fit.sample.response)


def breusch_pagan(model: Model) -> Test:
    """Whether the variance depends on the predictors: Koenker's n·R², from the squared residuals regressed on them."""
    fit, errors = _least_squares(model, "breusch_pagan")
    sample, terms = fit.sample, fit.sample.coding.terms
    design = sample.design if terms.intercept else sample.with_terms(replace(terms, intercept=True)).design
    explained, total, rank = regress(
        regression(design, errors * errors - model.deviance / model.nobs, sample.response.repeats)
    )
    if rank < 2:
        raise RatefitError("breusch_pagan() needs a model with at least one predictor.")
    return chi_square_test("Breusch-Pagan test", model.nobs * explained / total if total else 0, rank - 1)


def missed_curve(fit: Fit) -> tuple[float, float, int]:
    """As `regress`, for the working residuals on the model's columns and the square and cube of its own η."""
    sample, coding, means = fit.sample, fit.sample.coding, fit.means
    eta = means.eta if sample.response.offset is None else means.eta - sample.response.offset
    eta = eta - eta.mean() if coding.terms.intercept else eta
    eta = eta / (np.abs(eta).max() or 1)
    powers = {column_node(f"(fitted)^{power}"): Numbers(eta**power) for power in (2, 3)}
    terms = coding.terms.with_terms([*coding.terms.terms, *((node,) for node in powers)])
    variables = coding.variables | {node: Variable(range=value.range) for node, value in powers.items()}
    wider = replace(sample, coding=Coding(terms, variables), values=sample.values | powers)
    weights = np.array(means.information(means.gain(sample.response.total_weights)))
    return regress(regression(wider.design, residuals("working", means, sample.response), weights))


def reset_test(model: Model) -> Test:
    """Ramsey's test for a missed curve: whether the square and the cube of the fitted values add anything."""
    fit, _ = _least_squares(model, "reset_test")
    explained, total, rank = missed_curve(fit)
    df, df_residual = rank - model.rank, model.nobs - rank
    if df < 1 or df_residual < 1:
        raise RatefitError(
            "The model already fits any curve through its fitted values, so reset_test() has nothing to add."
        )
    return f_test("RESET test", explained / df / max((total - explained) / df_residual, 1e-300), df, df_residual)


def durbin_watson(model: Model, *, alternative: str = "greater") -> Test:
    """Whether each residual is correlated with the one before, in the data's order. It is near 2 if not.

    `alternative` is the correlation's sign: "greater", "less" or "two-sided".
    """
    check_choice("alternative", alternative, ("greater", "less", "two-sided"))
    fit, errors = _least_squares(model, "durbin_watson")
    if fit.sample.response.repeats is not None:
        raise RatefitError("Rows with repeats= have no order, so durbin_watson() does not apply.")
    statistic = float(np.sum(np.diff(errors) ** 2) / np.sum(errors * errors))
    below, above = (_exact_tails if len(errors) < _EXACT_ROWS else _normal_tails)(fit, statistic)
    p_value = {"greater": below, "less": above, "two-sided": min(1.0, 2 * below, 2 * above)}[alternative]
    return Test("Durbin-Watson test", statistic, None, p_value)


def _basis_rows(fit: Fit) -> Callable[[slice], Floats]:
    """A function from some rows to those rows of an orthonormal basis Q of the weighted columns."""
    design, weights = fit.sample.design, fit.sample.response.weights
    product = design.multiplier(full_root(fit.solution.inverse.to_working(design.layout)))
    return product if weights is None else lambda rows: product(rows) * np.sqrt(weights[rows])[:, None]


def _exact_tails(fit: Fit, statistic: float) -> tuple[float, float]:
    """The statistic is below d where a quadratic form in normal variables is negative: Imhof's integral."""
    from scipy.integrate import quad

    rows = fit.sample.size
    complement = np.linalg.qr(_basis_rows(fit)(slice(0, rows)), "complete")[0][:, fit.rank :]
    weights = np.linalg.svd(np.diff(complement, axis=0), compute_uv=False) ** 2
    weights = np.pad(weights, (0, complement.shape[1] - len(weights))) - statistic

    def integrand(log_u: float) -> float:
        scaled = weights * np.exp(log_u)
        return float(np.sin(np.arctan(scaled).sum() / 2) * np.exp(-np.log1p(scaled * scaled).sum() / 4))

    half = quad(integrand, -40, 60, points=[-5, 0, 5], limit=500, epsabs=1e-13, full_output=True)[0] / np.pi
    return float(np.clip(0.5 - half, 0, 1)), float(np.clip(0.5 + half, 0, 1))


def _normal_tails(fit: Fit, statistic: float) -> tuple[float, float]:
    """With its exact mean and variance, which need Q'AQ and |AQ|², where e'Ae is the statistic's numerator."""
    from scipy.special import ndtr

    rows, rank, basis = fit.sample.size, fit.rank, _basis_rows(fit)
    inner, squares = np.zeros((rank, rank)), 0.0
    for chunk in fit.sample.design.chunks(slice(0, rows), rank):
        block = basis(slice(max(chunk.start - 1, 0), min(chunk.stop + 1, rows)))
        steps = np.diff(np.pad(block, ((int(chunk.start == 0), int(chunk.stop == rows)), (0, 0)), "edge"), axis=0)
        inner += steps[1:].T @ steps[1:]
        squares += float(np.sum(np.diff(steps, axis=0) ** 2))
    spare = rows - rank
    mean = (2 * (rows - 1) - np.trace(inner)) / spare
    second = 2 * (3 * rows - 4) - 2 * squares + np.sum(inner * inner)
    z = (statistic - mean) / np.sqrt(2 * (second - spare * mean * mean) / (spare * (spare + 2)))
    return float(ndtr(z)), float(ndtr(-z))
