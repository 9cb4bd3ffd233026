"""Which rows fit badly, and which move the fit."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
import polars as pl

from ratefit.arrays import Floats
from ratefit.errors import RatefitError, warn
from ratefit.model.fit import AnyFit, Fit
from ratefit.model.model import Model, check_model
from ratefit.model.residuals import fitted_residuals
from ratefit.model.sandwich import leverage
from ratefit.significance import Test, chi_square_test, two_sided_p
from ratefit.solver.problem import part, weighted_sum


def fit_of(model: Model, function: str, *, shrunk: bool = False) -> Fit:
    check_model(model, f"{function}()")
    return model.require_fit_in_memory(f"{function}()", likelihood=True, shrunk=shrunk)


def any_fit_of(model: Model, function: str, *, shrunk: bool = False) -> AnyFit:
    check_model(model, f"{function}()")
    return model.require_fit(f"{function}()", likelihood=True, shrunk=shrunk)


def _influence(model: Model, fit: Fit) -> dict[str, Floats]:
    hat = leverage(fit.sample, fit.solution, fit.means)
    if not fit.family.is_least_squares:
        hat[hat > 1 - 1e-6] = 1  # the information is that of the last iteration but one
    pearson = fitted_residuals(fit, "pearson")
    deviance = fitted_residuals(fit, "deviance") if fit.family.power else pearson
    with np.errstate(all="ignore"):
        inflation = np.where(hat < 1, 1 / (1 - hat), np.nan)
        squares, pull = deviance * deviance, pearson * pearson * hat * inflation
        student = squares + pull
        if model.family not in ("binomial", "poisson"):
            left = (model.deviance - squares * inflation) / (model.df_residual - 1)
            student /= np.maximum(left, 0) if model.df_residual > 1 else np.nan
        return {
            "leverage": hat,
            "std_residual": deviance * np.sqrt(inflation / model.dispersion),
            "student_residual": np.copysign(np.sqrt(student), deviance),
            "cooks_distance": pull * inflation / (model.dispersion * model.edf),
        }


def influence(model: Model) -> pl.DataFrame:
    """For each row of the data: `leverage`, `std_residual`, `student_residual` and `cooks_distance`, as in R.

    They are NaN for a row that was not fitted, and all but the leverage are for a row of leverage 1.
    """
    fit = fit_of(model, "influence", shrunk=True)
    return pl.DataFrame({name: fit.sample.spread(values) for name, values in _influence(model, fit).items()})


def outliers(model: Model, *, residual: float = 3.0, cooks_distance: float = 0.5) -> pl.DataFrame:
    """The rows whose studentised residual or Cook's distance passes its bound, or whose leverage is 1.

    `row` counts from 0 in the data given, and the most influential come first. Least squares adds `p_bonferroni`:
    the chance that any of this many normal errors would be so large.
    """
    fit = fit_of(model, "outliers", shrunk=True)
    for option, bound in (("residual", residual), ("cooks_distance", cooks_distance)):
        if not isinstance(bound, Real) or not float(bound) >= 0:
            raise RatefitError(f"{option}={bound!r} must be a number, 0 or more.")
    columns = _influence(model, fit)
    flagged = (np.abs(columns["student_residual"]) > residual) | (columns["cooks_distance"] > cooks_distance)
    rows = np.flatnonzero(flagged | (columns["leverage"] == 1))
    actual, fitted = _totals(fit)
    table = {
        "row": rows if fit.sample.rows is None else fit.sample.rows[rows],
        "actual": actual[rows],
        "fitted": fitted[rows],
    }
    table |= {name: values[rows] for name, values in columns.items()}
    if fit.family.is_least_squares:
        table["p_bonferroni"] = np.minimum(
            model.nobs * two_sided_p(table["student_residual"], model.df_residual - 1), 1
        )
    return pl.DataFrame(table).sort("cooks_distance", descending=True, maintain_order=True)


def _totals(fit: Fit) -> tuple[Floats, Floats]:
    y, mu, scale = fit.sample.response.y, fit.means.mu, fit.sample.response.scale
    return (y, mu) if scale is None else (y * scale, mu * scale)


@dataclass(frozen=True, repr=False)
class DispersionTest(Test):
    """A test whose `dispersion` is its statistic over its degrees of freedom."""

    dispersion: float

    def __repr__(self) -> str:
        return f"{super().__repr__()}, dispersion = {self.dispersion:.5g}"


def dispersion_test(model: Model) -> DispersionTest:
    """Pearson's chi-square, against more variation than the family allows. `dispersion` is it over its `df`.

    The p-value is NaN where the family estimates its dispersion, as there is then nothing to test.
    """
    fit = any_fit_of(model, "dispersion_test", shrunk=True)
    if model.df_residual < 1:
        raise RatefitError("The model has no residual degrees of freedom, so its dispersion cannot be measured.")
    family, (statistic, sparse) = fit.family, fit.parts.total(_pearson_and_sparse)
    p_value = np.nan if family.estimates_dispersion else chi_square_test("", statistic, model.df_residual).p_value
    sparse /= fit.sample.size
    if not family.estimates_dispersion and sparse > 0.2:
        warn(
            f"{sparse:.0%} of the rows expect less than one event, so Pearson's statistic is not chi-square and its "
            "p-value is unreliable. Add up the rows into larger cells, or compare with a negative binomial fit."
        )
    return DispersionTest(
        "Pearson dispersion test", statistic, model.df_residual, p_value, statistic / model.df_residual
    )


def _pearson_and_sparse(fit: Fit) -> tuple[float, float]:
    """Pearson's statistic, and how many rows expect less than one event."""
    problem, response = fit.problem, fit.sample.response
    means_of = problem.means(problem.layout.to_working(fit.solution.beta))

    def add(sums: list[Floats], rows: slice) -> None:
        means = means_of(rows)
        expected = np.minimum(means.mu, 1 - means.mu) if fit.family.is_binomial else means.mu
        expected = expected if response.weights is None else expected * response.weights[rows]
        sums[0][0] += weighted_sum(means.pearson(problem.y[rows]), part(problem.weights, rows))
        sums[0][1] += np.count_nonzero(expected < 1)

    statistic, sparse = problem.total(lambda: [np.zeros(2)], add)[0].tolist()
    return statistic, sparse
