"""A model as three tables: by coefficient, as a whole, and by row."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from ratefit.arrays import Floats
from ratefit.errors import RatefitError, check_share
from ratefit.formula.syntax import Node
from ratefit.model.partitioned_prediction import check_rows_held
from ratefit.significance import critical_value, f_test, two_sided_p

if TYPE_CHECKING:
    from ratefit.model.model import Model


class NotLeastSquaresError(RatefitError, AttributeError):
    """Also an AttributeError, so that `hasattr` and debuggers take it in their stride."""


def effects_multiply(link: str, response: Node | None) -> bool:
    """Whether exp(coefficient) is a ratio. With a logged response, the logarithm must be the natural one."""
    logged = response is not None and response.calls("log") and len(response.args) == 1
    return link in ("log", "logit", "cloglog") or (link == "identity" and logged)


def tidy(model: "Model", errors: Floats, level: float | None, exponentiate: bool) -> pl.DataFrame:
    estimates = model.predictor.estimates
    if exponentiate and not effects_multiply(model.link, model.predictor.coding.terms.response):
        raise RatefitError(f"With the {model.link} link, effects do not multiply. Leave out exponentiate=.")
    with np.errstate(all="ignore"):
        statistics = estimates / errors
        for block in model.predictor.coding.blocks:
            if block.penalty:  # a shrunk coefficient's ratio to its error follows no known law
                statistics[block.columns] = np.nan
        columns = {"estimate": estimates, "std_error": errors, "statistic": statistics}
        columns["p_value"] = two_sided_p(statistics, model.df_test)
        if level is not None:
            check_share("level", level)
            half_widths = critical_value(level, model.df_test) * errors
            columns |= {"lower": estimates - half_widths, "upper": estimates + half_widths}
        if exponentiate:
            columns |= {name: np.exp(columns[name]) for name in ("estimate", "lower", "upper") if name in columns}
    return pl.DataFrame({"term": pl.Series(model.predictor.coding.names, dtype=pl.String), **columns})


def is_least_squares(model: "Model") -> bool:
    return model.predictor.family.is_least_squares and model.options.method in ("lm", "glm")


def least_squares(model: "Model") -> dict[str, float]:
    """Sums of squares are about the mean if there is an intercept, and about zero if not."""
    if not is_least_squares(model):
        raise NotLeastSquaresError("R-squared, sigma and F belong to least squares. Use the deviance and dispersion.")
    intercept = model.predictor.coding.terms.intercept
    total, residual = np.float64(model.null_deviance), np.float64(model.deviance)
    explained, df = max(total - residual, np.float64(0)), model.rank - intercept
    df = 0 if model.penalised else df  # which leaves no F test
    with np.errstate(all="ignore"):
        test = f_test("", explained / df / model.dispersion if df else np.nan, df, model.df_residual)
        statistics = {
            "r_squared": explained / total,
            "adj_r_squared": 1 - model.dispersion / (total / (model.nobs - intercept)),
            "multiple_r": np.sqrt(explained / total),
            "sigma": np.sqrt(model.dispersion),
            "f_statistic": test.statistic,
            "p_value": test.p_value,
            "regression_ss": explained,
            "residual_ss": residual,
            "total_ss": total,
        }
    return {name: float(value) for name, value in statistics.items()}


def glance(model: "Model") -> dict[str, Any]:
    row: dict[str, Any] = {"nobs": model.nobs, "df_residual": model.df_residual}
    if model.options.method not in ("lm", "glm"):
        return row | {name: value for name, value in model.stored.items() if name in ("sigma", "loss")}
    row |= {name: getattr(model, name) for name in ("deviance", "null_deviance", "dispersion", "loglik", "aic", "bic")}
    row |= {"edf": model.edf} if model.penalised else {}
    row |= {name: value for name in ("theta", "power") if (value := getattr(model, name)) is not None}
    return row | (least_squares(model) if is_least_squares(model) else {})


def augment(model: "Model") -> pl.DataFrame:
    check_rows_held(model, "augment()")
    frame = model.require_fit_in_memory("augment()").sample.table.frame()
    columns = {"fitted": model.predict(), "residual": model.residuals("response")}
    if model.options.method == "glm":
        columns["deviance_residual"] = model.residuals()
    return with_new_columns(frame, columns)


def with_new_columns(frame: pl.DataFrame, columns: dict[str, Any]) -> pl.DataFrame:
    """The user's own columns are never replaced: a name that is taken gets an underscore."""
    for name, values in columns.items():
        while name in frame.columns:
            name += "_"
        frame = frame.with_columns(pl.Series(name, values))
    return frame
