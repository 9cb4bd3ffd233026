"""The three classical tests: Wald, likelihood ratio and score."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ratefit.arrays import Mask
from ratefit.errors import RatefitError, listed
from ratefit.formula.terms import check_unpenalised
from ratefit.inference.comparing import check_same_data, why_not_nested
from ratefit.inference.diagnostics import any_fit_of
from ratefit.inference.hypotheses import restrictions
from ratefit.inference.refits import Restricted, regress, regression
from ratefit.inference.variance import deviance_fall
from ratefit.model.covariance import own_covariance
from ratefit.model.fit import AnyFit, Fit
from ratefit.model.model import Model, check_model
from ratefit.model.residuals import residuals
from ratefit.significance import Test, chi_square_test, f_test
from ratefit.solver.problem import Problem

Hypothesis = str | Sequence[str]


def wald_test(model: Model, hypothesis: Hypothesis, *, vcov: str = "model", cluster: str | None = None) -> Test:
    """Test that a term has no effect ("area"), or equations in the coefficients ("age = 0.5", "areaB = areaC").

    Chi-square where the dispersion is fixed, and otherwise F, which for one equation is the square of t.
    `vcov` and `cluster` are those of `Model.vcov`.
    """
    check_model(model, "wald_test()")
    found, estimates = restrictions(model, hypothesis), model.predictor.estimates
    used = np.flatnonzero(found.matrix.any(axis=0))
    if unbounded := [model.predictor.coding.names[k] for k in used if not np.isfinite(estimates[k])]:
        raise RatefitError(f"{listed(unbounded)} has no finite estimate, so the Wald test fails. Use lr_test().")
    _check_own_columns(model, found.whole)
    check_unpenalised(
        (b.term for b in model.predictor.coding.blocks if found.matrix[:, b.columns].any()), "wald_test()"
    )
    matrix = found.matrix[:, used]
    if vcov == "model" and cluster is None:
        own = own_covariance(model, "wald_test()")
        root = matrix @ own.root[used]
        covariance = root @ root.T + (matrix * own.diagonal[used]) @ matrix.T
    else:
        covariance = matrix @ model.vcov(vcov, cluster=cluster)[np.ix_(used, used)] @ matrix.T
    df, errors = len(matrix), np.sqrt(np.maximum(covariance.diagonal(), 0))
    if not (errors > 0).all() or np.linalg.matrix_rank(covariance / errors / errors[:, None]) < df:
        raise RatefitError(
            "The covariance is singular, as with an exact fit or too few clusters. Test fewer coefficients."
        )
    gap = (matrix @ estimates[used] - found.values) / errors
    statistic = float(gap @ np.linalg.solve(covariance / errors / errors[:, None], gap))
    if np.isinf(model.df_test):
        return chi_square_test("Wald test", statistic, df)
    return f_test("Wald test", statistic / df, df, model.df_test)


def _check_own_columns(model: Model, whole: Mask) -> None:
    """A term's coefficients also carry the effect of any other term that was aliased in its favour."""
    tied, aliased = model.predictor.aliasing != 0, np.isnan(model.predictor.estimates)
    if (tied & whole & ~aliased).any() and (others := np.flatnonzero(tied & aliased & ~whole)).size:
        names = listed(model.predictor.coding.names[k] for k in others)
        raise RatefitError(
            f"The term's coefficients may also stand for {names}, which the model leaves aliased. Use lr_test(), or "
            "drop the aliased terms."
        )


@dataclass(frozen=True)
class _Pair:
    """A model and the fit under the hypothesis, which has `df` fewer coefficients and `fall` more deviance."""

    large: Model
    small: AnyFit
    df: int
    fall: float


def _pair(first: Model, second: Model | Hypothesis, function: str) -> _Pair:
    fit = any_fit_of(first, function)
    if not isinstance(second, Model):
        found = restrictions(first, second)
        if ((found.matrix != 0).sum(axis=1) > 1).any():
            raise RatefitError(f"{function}() holds single coefficients at values. For a combination, use wald_test().")
        held = np.count_nonzero(found.matrix, axis=0) > 0
        values = np.zeros(len(held))
        values[held] = np.linalg.solve(found.matrix[:, held], found.values)
        held |= found.whole
        restricted = Restricted(fit, held, stand_ins=bool(found.whole.any()))
        solution = restricted.fit(values[held])
        df = first.rank - int((restricted.free & ~solution.null.aliased).sum())
        if not df:
            raise RatefitError(f"The other terms already cover {second!r}, so there is nothing to test.")
        return _Pair(first, AnyFit.of(fit.sample, fit.family, solution), df, max(solution.deviance - fit.deviance, 0))
    check_same_data(fit, any_fit_of(second, function))
    small, large = sorted([first, second], key=lambda model: model.rank)
    if reason := why_not_nested(small, large):
        raise RatefitError(f"{first.formula!r} and {second.formula!r} are {reason}. Compare their AIC or BIC instead.")
    if small.rank == large.rank:
        raise RatefitError("The two models are the same model, so there is nothing to test.")
    return _Pair(large, any_fit_of(small, function), large.rank - small.rank, deviance_fall(small, large))


def lr_test(model: Model, other: Model | Hypothesis) -> Test:
    """The likelihood ratio test of two nested models, or of one against a hypothesis such as "age = 0.5".

    The statistic is the fall in deviance over the larger model's dispersion; for the Gaussian family, twice the
    rise in log-likelihood.
    """
    pair = _pair(model, other, "lr_test")
    large = pair.large
    with np.errstate(all="ignore"):
        fall = np.float64(pair.fall)
        statistic = (
            large.nobs * np.log1p(fall / large.deviance) if large.family == "gaussian" else fall / large.dispersion
        )
    return chi_square_test("Likelihood ratio test", statistic, pair.df)


def score_test(model: Model, other: Model | Hypothesis) -> Test:
    """Rao's test, from the slope of the likelihood at the smaller model. The arguments are those of `lr_test`."""
    pair = _pair(model, other, "score_test")
    large = any_fit_of(pair.large, "score_test").problem
    explained, _, _ = regress(large.with_parts(large.parts.paired(pair.small.parts, _working_regression).kept()))
    with np.errstate(all="ignore"):
        return chi_square_test("Score test", np.float64(explained) / pair.large.dispersion, pair.df)


def _working_regression(large: Problem, small: Fit) -> Problem:
    means, response = small.means, small.sample.response
    weights = np.array(means.information(means.gain(response.total_weights)))
    return regression(large.design, np.nan_to_num(residuals("working", means, response)), weights)
