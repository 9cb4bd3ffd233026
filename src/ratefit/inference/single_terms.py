"""Adding or dropping one term at a time."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ratefit.errors import RatefitError, suggestion
from ratefit.families.likelihood import Likelihood
from ratefit.formula.terms import Term, Terms, label
from ratefit.inference.diagnostics import any_fit_of
from ratefit.inference.refits import Refits, Trial
from ratefit.inference.scope import Scope, addable, beyond, common_sample, droppable, scope_terms
from ratefit.model.fit import AnyFit
from ratefit.model.fitting import fit_shape
from ratefit.model.model import Model
from ratefit.model.options import Options
from ratefit.model.sample import AnySample
from ratefit.progress import with_progress
from ratefit.significance import Test, chi_square_test, f_test


def deviance_test(fall: float, df: int, dispersion: float, df_residual: float) -> Test:
    """Chi-square where `df_residual` is infinite because the dispersion is fixed, and otherwise F."""
    if np.isinf(df_residual):
        return chi_square_test("Likelihood ratio test", fall, df)
    with np.errstate(all="ignore"):
        return f_test("F test", np.float64(fall) / df / dispersion, df, df_residual)


def toggled(terms: Terms, term: Term) -> Terms:
    """With the term if it was absent, and without it if it was present."""
    others = beyond(terms.terms, [term])
    return terms.with_terms(others if len(others) < len(terms.terms) else [*others, term])


@dataclass(frozen=True)
class Standard:
    """One model, as the standard that its neighbours are measured against."""

    refits: Refits
    options: Options
    trial: Trial
    dispersion: float
    loglik: float

    @classmethod
    def of(cls, refits: Refits, options: Options, trial: Trial, likelihood: Likelihood) -> "Standard":
        dispersion = refits.dispersion(trial)
        return cls(refits, options, trial, dispersion, likelihood.at(trial.deviance, dispersion))

    def criterion(self, other: Trial, penalty: float) -> float:
        """AIC for a penalty of 2. It is R's, except that a non-Gaussian deviance is scaled by Pearson's dispersion."""
        family, rows = self.refits.family, self.refits.sample.nobs
        with np.errstate(all="ignore"):
            if self.options.method == "lm":
                return float(rows * np.log(other.deviance / rows) + penalty * other.rank)
            if not family.has_likelihood:
                return float(np.float64(other.deviance) / self.dispersion + penalty * other.rank)
            rise = np.float64(other.deviance - self.trial.deviance)
            change = rows * np.log1p(rise / self.trial.deviance) if family.power == 0 else rise / self.dispersion
        extra = family.estimates_dispersion + self.options.estimates_shape
        return float(change - 2 * self.loglik + penalty * other.rank + 2 * extra)

    def test(self, other: Trial) -> Test:
        small, large = sorted([self.trial, other], key=lambda trial: trial.rank)
        family, spare = self.refits.family, self.refits.sample.nobs - large.rank
        dispersion = self.refits.dispersion(large) if family.power == 0 else self.dispersion
        fall = max(small.deviance - large.deviance, 0)
        return deviance_test(
            fall, large.rank - small.rank, dispersion, spare if family.estimates_dispersion else np.inf
        )


def standard_for(sample: AnySample, options: Options, terms: Terms, own: AnyFit | None) -> Standard:
    """`own` is the fit of these terms to these rows, if there is one. Theta or the power is held at its estimate."""
    own = own or fit_shape(sample.with_terms(terms), options)
    refits = Refits(sample, own.family, own)
    return Standard(refits, options, refits.fit(terms), own.dispersion, own.loglik)


def drop1(model: Model, scope: Scope = None) -> pl.DataFrame:
    """The model without each term in turn: by default, each that no interaction contains.

    Columns: `term`, `df`, `deviance`, `aic`, `statistic`, `p_value`. The first row, `<none>`, is the model itself.
    """
    fit = any_fit_of(model, "drop1")
    own = fit.sample.coding.terms
    terms = droppable(own.terms) if scope is None else scope_terms(scope, own, "scope")
    if absent := beyond(terms, own.terms):
        raise RatefitError(f"The model has no term {label(absent[0])}. {suggestion(label(absent[0]), own.labels)}")
    return _table(standard_for(fit.sample, model.options, own, fit), terms, "drop1")


def add1(model: Model, scope: Scope) -> pl.DataFrame:
    """The model with each term of `scope` in turn, such as "~ . + area + age:sex". The columns are `drop1`'s.

    An interaction is tried only if the model has those of its margins that the scope has.
    """
    fit = any_fit_of(model, "add1")
    own = fit.sample.coding.terms
    terms = addable(scope_terms(scope, own, "scope"), own.terms)
    if not terms:
        raise RatefitError('The scope has no term that the model lacks. Name some, as in "~ . + area".')
    sample, same = common_sample(model, fit, terms)
    return _table(standard_for(sample, model.options, own, same), terms, "add1")


def _table(standard: Standard, terms: list[Term], description: str) -> pl.DataFrame:
    own = standard.trial
    rows: list[tuple[object, ...]] = [("<none>", None, own.deviance, standard.criterion(own, 2), None, None)]
    for term in with_progress(terms, description):
        refits, is_new = standard.refits, bool(beyond([term], own.terms.terms))
        trial = refits.fit(toggled(own.terms, term), own) if is_new else refits.without_columns(term, own)
        df, test = abs(trial.rank - own.rank), standard.test(trial)
        tested = (test.statistic, test.p_value) if df else (None, None)
        rows.append((label(term), df, trial.deviance, standard.criterion(trial, 2), *tested))
    return table(rows, "term", "df", "deviance", "aic", "statistic", "p_value")


def table(rows: list[tuple[object, ...]], *names: str) -> pl.DataFrame:
    types: dict[str, pl.DataType] = {"chosen": pl.Boolean()}
    types |= dict.fromkeys(("df", "df_residual", "step", "thin_cells"), pl.Int64())
    types |= dict.fromkeys(("term", "reason", "action"), pl.String())
    return pl.DataFrame(
        [pl.Series(name, column, types.get(name, pl.Float64)) for name, column in zip(names, zip(*rows))]
    )
