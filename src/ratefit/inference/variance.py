"""Analysis of variance and of deviance."""

from itertools import pairwise

import numpy as np
import polars as pl

from ratefit.errors import RatefitError, warn
from ratefit.inference.comparing import check_same_data, why_not_nested
from ratefit.inference.diagnostics import any_fit_of
from ratefit.inference.refits import Refits, Trial
from ratefit.inference.single_terms import deviance_test, table
from ratefit.model.model import Model
from ratefit.progress import with_progress
from ratefit.solver.solve import solve

_DEVIANCE_COLUMNS = ("term", "df", "deviance", "df_residual", "residual_deviance", "statistic", "p_value")


def anova(model: Model, *others: Model) -> pl.DataFrame:
    """One model's terms, added in order; or several models, each against the one before.

    The test is chi-square where the dispersion is fixed, and F where it is estimated. Models that are not nested
    get no p-value, and `reason` says why; their `aic` and `bic` still compare.
    """
    return _between([model, *others]) if others else _sequential(model)


def _sequential(model: Model) -> pl.DataFrame:
    fit = any_fit_of(model, "anova")
    refits, terms = Refits(fit.sample, fit.family, fit), fit.sample.coding.terms
    trials = [refits.fit(terms)]
    for count in with_progress(range(len(terms.terms))[::-1], "anova"):
        fewer = terms.with_terms(terms.terms[:count])
        try:
            trials.insert(0, refits.fit(fewer, trials[0]))
        except RatefitError:
            if count or terms.intercept:
                raise
            # With no coefficient at all the link may give no mean, as 1/0 does.
            trials.insert(0, Trial(fit.sample.coding.with_terms(fewer), np.nan, 0, np.zeros(0), None))
    least_squares = model.options.method == "lm"
    rows: list[tuple[object, ...]] = []
    for name, (before, after) in zip(terms.labels, pairwise(trials)):
        df = after.rank - before.rank
        fall = max(before.deviance - after.deviance, 0) if df else 0.0
        test = deviance_test(fall, df, model.dispersion, model.df_test)
        if least_squares and df:
            rows.append((name, df, fall, fall / df, test.statistic, test.p_value))
        elif not least_squares:
            tested = (test.statistic, test.p_value) if df else (None, None)
            rows.append((name, df, fall, model.nobs - after.rank, after.deviance, *tested))
    if least_squares:
        rows.append(("Residuals", model.df_residual, model.deviance, model.dispersion, None, None))
        return table(rows, "term", "df", "sum_sq", "mean_sq", "statistic", "p_value")
    return table(
        [("NULL", None, None, model.nobs - trials[0].rank, trials[0].deviance, None, None), *rows], *_DEVIANCE_COLUMNS
    )


def deviance_fall(small: Model, large: Model) -> float:
    """Deviances under different values of theta or the power do not subtract, so those are brought to one scale."""
    inner, outer = small.require_fit("A comparison"), large.require_fit("A comparison")
    if inner.family == outer.family:
        return max(small.deviance - large.deviance, 0)
    if large.family == "negative_binomial":
        return max(2 * (large.loglik - small.loglik), 0)
    return max(solve(inner.sample.problem(outer.family)).deviance - large.deviance, 0)


def _between(models: list[Model]) -> pl.DataFrame:
    fits = [any_fit_of(model, "anova") for model in models]
    for fit in fits[1:]:
        check_same_data(fits[0], fit)
    rows: list[tuple[object, ...]] = []
    for before, model in zip([None, *models], models):
        change: tuple[object, object] = (None, None)
        tested: tuple[object, object] = (None, None)
        reason = None
        if before is not None:
            small, large = sorted([before, model], key=lambda m: m.rank)
            df, reason = model.rank - before.rank, why_not_nested(small, large)
            fall = small.deviance - large.deviance if reason else deviance_fall(small, large)
            change = (df, fall if df >= 0 else -fall)
            if reason:
                warn(f"{before.formula!r} and {model.formula!r} get no p-value: they are {reason}. Compare AIC or BIC.")
            elif df:
                # As in R, the largest model gives the dispersion for every test.
                alike = (m for m in models if m.predictor.family == large.predictor.family)
                largest = max(alike, key=lambda m: m.rank)
                test = deviance_test(fall, abs(df), largest.dispersion, largest.df_test)
                tested = (test.statistic, test.p_value)
            else:
                reason = "the same model in another form"
        criteria = [None if np.isnan(value) else value for value in (model.aic, model.bic)]
        rows.append((model.formula, *change, model.df_residual, model.deviance, *tested, *criteria, reason))
    return table(rows, *_DEVIANCE_COLUMNS, "aic", "bic", "reason")
