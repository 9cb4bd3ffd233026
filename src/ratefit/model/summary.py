"""A model's summary, as text and as HTML."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ratefit.display import Section, Summary, number, p_value_text
from ratefit.model import tables
from ratefit.model.penalties import Penalised

if TYPE_CHECKING:
    from ratefit.model.model import Model

_STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."))


def summarise(model: "Model") -> Summary:
    sections: list[Section] = ["\n".join(_heading(model))]
    if model.options.method != "given":
        sections.append(_rows(model))
    if (quartiles := model._residual_quartiles) is not None:
        sections.append([["", "Min", "1Q", "Median", "3Q", "Max"], ["Residuals", *(number(q, 4) for q in quartiles)]])
    sections.append(_coefficients(model))
    if model.predictor.covariance is not None:
        sections.append("Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1")
    if model.penalised is not None:
        sections.extend(_penalties(model, model.penalised))
    if tables.is_least_squares(model):
        sections.extend(_least_squares(model))
    if model.options.method == "glm":
        sections.append("\n".join(_deviances(model)))
    if "sigma" in model.stored:
        sections.append(
            f"Robust residual scale: {number(model.sigma, 4)} on {round(model.df_residual, 2):,} degrees of freedom"
        )
    return Summary.of([*sections, *(f"Caution: {caution}" for caution in model.cautions)])


def _heading(model: "Model") -> Iterator[str]:
    options = model.options
    title = {
        "lm": "Linear model",
        "glm": f"Generalised linear model: {model.family} family, {model.link} link",
        "rlm": f"Robust regression: {options.psi} weights",
        "rq": f"Quantile regression: tau = {options.tau}",
        "given": f"Stated coefficients: {model.family} family, {model.link} link",
    }
    yield title[options.method]
    yield f"Formula: {model.formula}"
    for name in ("exposure", "weights", "repeats", "where"):
        if (value := getattr(options, name)) is not None:
            yield f"{name.capitalize()}: {value}"
    coding = model.predictor.coding
    factors = ((node, coding.variables[node]) for node in coding.terms.variables)
    if bases := [f"{n.text} = {v.levels[v.base]}" for n, v in factors if v.levels and not n.calls("cred")]:
        yield f"Base levels: {coding.shortened(', '.join(bases))}"


def _rows(model: "Model") -> str:
    account = model.account
    fitted = account.fitted
    text = f"Rows: {fitted:,} fitted of {account.given:,}"
    text += f", standing for {model.nobs:,}" if model.nobs != fitted else ""
    text += f"\nLeft out: {'; '.join(account.reasons())}" if account.reasons() else ""
    return text + "\nWeighted back to the class totals from before resampling" * account.resampled


def _coefficients(model: "Model") -> list[list[str]]:
    predictor, letter = model.predictor, "z" if np.isinf(model.df_test) else "t"
    rows = [["", "Estimate", "Std. Error", f"{letter} value", f"Pr(>|{letter}|)", ""]]
    table = model.tidy()
    for column in (column for block in predictor.coding.blocks if not block.penalty for column in block.columns):
        (name, estimate, error, statistic, p_value), open_ = table.row(column), predictor.separation[column] != 0
        name = predictor.coding.shortened(name)
        if np.isfinite(estimate):
            stars = next((stars for bound, stars in _STARS if p_value < bound), "")
            ratio = f"{statistic:.2f}" if abs(statistic) < 1e6 else number(statistic, 3)
            rows.append([name, number(estimate), number(error, 4), ratio, p_value_text(p_value), stars])
        else:
            shown = "NA" if np.isnan(estimate) else "Inf" if estimate > 0 else "-Inf"
            rows.append([name, shown, "", "", "", "no finite estimate" if open_ or np.isinf(estimate) else "aliased"])
    return rows if predictor.covariance is not None else [row[:2] for row in rows]


def _penalties(model: "Model", record: Penalised) -> Iterator[Section]:
    rows = [["", "Penalty", "Effective df", "Strength", "Std. Dev."]]
    for term, penalty, edf, strength, sd in record.terms.rows():
        rows.append([term, penalty, f"{edf:.2f}", number(strength, 4), "" if sd is None else number(sd, 4)])
    yield rows if record.terms["sd"].count() else [row[:-1] for row in rows]
    if (net := model.options.penalty) is not None:
        kind = (
            f"Elastic net on {'whole terms' if net.whole_terms else 'coefficients'}, with l1_ratio = {net.l1_ratio:g}"
        )
        yield kind + ("" if net.strength else f"; strength by {net.folds}-fold cross-validation, rule {net.rule}")
    if record.selects:
        yield "No standard error or p-value is valid after this selection. refit() gives those that ignore it."


def _sums_of_squares(model: "Model", s: dict[str, float]) -> Section:
    df = model.rank - model.predictor.coding.terms.intercept
    mean_square = number(s["regression_ss"] / df if df else np.nan)
    return [
        ["", "Df", "Sum Sq", "Mean Sq", "F value", "Pr(>F)"],
        [
            "Regression",
            f"{df:,}",
            number(s["regression_ss"]),
            mean_square,
            number(s["f_statistic"], 4),
            p_value_text(s["p_value"]),
        ],
        ["Residual", f"{model.df_residual:,}", number(s["residual_ss"]), number(model.dispersion), "", ""],
        ["Total", f"{df + model.df_residual:,}", number(s["total_ss"]), "", "", ""],
    ]


def _least_squares(model: "Model") -> Iterator[Section]:
    s = tables.least_squares(model)
    if model.penalised is None:
        yield _sums_of_squares(model, s)
    yield (
        f"Residual standard error: {number(s['sigma'], 4)} on {round(model.df_residual, 2):,} degrees of freedom\n"
        f"Multiple R: {number(s['multiple_r'], 4)},  R-squared: {number(s['r_squared'], 4)},  "
        f"Adjusted R-squared: {number(s['adj_r_squared'], 4)}"
    )


def _deviances(model: "Model") -> Iterator[str]:
    null_df = model.nobs - model.predictor.coding.terms.intercept
    how = "Pearson estimate" if model.predictor.family.estimates_dispersion else "fixed"
    yield f"Dispersion: {number(model.dispersion)} ({how})"
    for name, value in (("Theta", model.theta), ("Power", model.power)):
        if value is not None:
            yield f"{name}: {number(value)} ({'estimated' if model.options.estimates_shape else 'fixed'})"
    yield f"Null deviance: {number(model.null_deviance, 7)} on {null_df:,} degrees of freedom"
    yield f"Residual deviance: {number(model.deviance, 7)} on {round(model.df_residual, 2):,} degrees of freedom"
    if model.predictor.family.has_likelihood:
        loglik, aic, bic = (number(value, 7) for value in (model.loglik, model.aic, model.bic))
        yield f"Log-likelihood: {loglik},  AIC: {aic},  BIC: {bic}"
