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
from ratefit.inference.diagnostics import any_fit_of, fit_of
from ratefit.inference.refits import regress, regression
from ratefit.model.fit import AnyFit, Fit
from ratefit.model.model import Model
from ratefit.model.residuals import residuals
from ratefit.significance import Test, chi_square_test, f_test
from ratefit.solver.problem import Problem

# Below this many rows, Durbin and Watson's p-value is exact.
_EXACT_ROWS = 100


def _least_squares(model: Model, function: str) -> AnyFit:
    fit = any_fit_of(model, function)
    if not fit.family.is_least_squares:
        raise RatefitError(
            f"{function}() is for least squares. For a GLM, see dispersion_test(), binned_residuals() and "
            'm.residuals("quantile").'
        )
    if model.df_residual < 2 or model.deviance <= 1e-24 * model.null_deviance:
        raise RatefitError(f"The model fits exactly, or has too few rows, so {function}() has no residuals to test.")
    return fit


def pearson_residuals(fit: Fit) -> Floats:
    return residuals("pearson", fit.means, fit.sample.response)


def _regress(fit: AnyFit, auxiliary: Callable[[Fit], Problem]) -> tuple[float, float, int]:
    return regress(fit.problem.with_parts(fit.parts.map(auxiliary).kept()))


def breusch_pagan(model: Model) -> Test:
    """Whether the variance depends on the predictors: Koenker's n·R², from the squared residuals regressed on them."""
    fit, variance = _least_squares(model, "breusch_pagan"), model.deviance / model.nobs

    def auxiliary(part: Fit) -> Problem:
        sample, terms = part.sample, part.sample.coding.terms
        design = sample.design if terms.intercept else sample.with_terms(replace(terms, intercept=True)).design
        return regression(design, pearson_residuals(part) ** 2 - variance, sample.response.repeats)

    explained, total, rank = _regress(fit, auxiliary)
    if rank < 2:
        raise RatefitError("breusch_pagan() needs a model with at least one predictor.")
    return chi_square_test("Breusch-Pagan test", model.nobs * explained / total if total else 0, rank - 1)


def missed_curve(fit: AnyFit) -> tuple[float, float, int]:
    """As `regress`, for the working residuals on the model's columns and the square and cube of its own η."""
    coding = fit.sample.coding
    sums, lows, highs = np.array(fit.parts.map(_own_eta).each(_sum_and_ends)).T
    centre = sums.sum() / fit.sample.size if coding.terms.intercept else 0.0
    scale = max(highs.max() - centre, centre - lows.min()) or 1
    powers = {column_node(f"(fitted)^{power}"): power for power in (2, 3)}
    terms = coding.terms.with_terms([*coding.terms.terms, *((node,) for node in powers)])
    wider = Coding(terms, coding.variables | dict.fromkeys(powers, Variable(range=(-1.0, 1.0))))

    def auxiliary(part: Fit) -> Problem:
        sample, means, eta = part.sample, part.means, (_own_eta(part) - centre) / scale
        values = sample.values | {node: Numbers(eta**power) for node, power in powers.items()}
        typical = None if sample.typical is None else sample.typical | dict.fromkeys(powers, 0.0)
        design = replace(sample, coding=wider, values=values, typical=typical).design
        weights = np.array(means.information(means.gain(sample.response.total_weights)))
        return regression(design, residuals("working", means, sample.response), weights)

    return _regress(fit, auxiliary)


def _own_eta(fit: Fit) -> Floats:
    offset = fit.sample.response.offset
    return fit.means.eta if offset is None else fit.means.eta - offset


def _sum_and_ends(values: Floats) -> tuple[float, float, float]:
    return values.sum(), values.min(initial=np.inf), values.max(initial=-np.inf)


def reset_test(model: Model) -> Test:
    """Ramsey's test for a missed curve: whether the square and the cube of the fitted values add anything."""
    explained, total, rank = missed_curve(_least_squares(model, "reset_test"))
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
    _least_squares(model, "durbin_watson")
    fit = fit_of(model, "durbin_watson")
    errors = pearson_residuals(fit)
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
