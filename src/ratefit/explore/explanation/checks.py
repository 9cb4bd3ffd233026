"""What the residuals say of each assumption, and what hangs on it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ratefit.arrays import Floats
from ratefit.errors import RatefitError, cautions_held
from ratefit.explore.explanation.scales import number
from ratefit.explore.moments import sample_moments
from ratefit.explore.normality import normality_test
from ratefit.explore.samples import as_sample
from ratefit.inference import breusch_pagan, dispersion_test, durbin_watson, reset_test
from ratefit.inference.assumptions import missed_curve
from ratefit.model.fit import Fit
from ratefit.model.model import Model
from ratefit.model.residuals import residuals
from ratefit.significance import Test, chi_square_test, f_test

THRESHOLD = 0.05
_ROWS_FOR_NORMAL_ESTIMATES = 50  # to each coefficient
_MOST_REPEATED_ROWS = 10_000_000
_CLUSTERS = "Rows of one policyholder, branch or region may be related in any order; tidy(cluster=...) allows for that."


@dataclass(frozen=True)
class Check:
    """`verdict` is "doubtful", "no evidence against", "not checked" or "not assumed"."""

    assumption: str
    verdict: str
    test: str | None
    p_value: float | None
    text: str


def checks_of(model: Model) -> list[Check]:
    fit, squares = model.fit, model.predictor.family.is_least_squares
    if fit is None or model.options.method not in ("lm", "glm") or model.account.resampled or _selects(model):
        return _unchecked(model)
    checks: dict[str, Callable[[Model, Fit], Check]] = {
        "Linearity": _linearity,
        "Variance": _constant_variance if squares else _family_variance,
        "Independence": _serial_correlation if squares else _independence,
        "Normality": _normality if model.family == "gaussian" else lambda *_: _no_normality(),
    }
    found = []
    for assumption, check in checks.items():
        try:
            found.append(check(model, fit))
        except RatefitError as error:
            found.append(_untested(assumption, f"Not checked. {error}"))
    return found


def _selects(model: Model) -> bool:
    return model.penalised is not None and model.penalised.selects


def _untested(assumption: str, text: str, verdict: str = "not checked") -> Check:
    return Check(assumption, verdict, None, None, text)


def _tested(assumption: str, test: Test, against: str, otherwise: str, matters: str = "") -> Check:
    """The findings are clauses, which the test's name and p-value then close."""
    if np.isnan(test.p_value):
        raise RatefitError(f"The {test.name} has no result for these rows.")
    doubtful = test.p_value < THRESHOLD
    p = "p < 0.001" if test.p_value < 0.001 else f"p = {test.p_value:.2g}"
    text = f"{against if doubtful else otherwise} ({test.name}, {p}). {matters}".strip()
    return Check(assumption, "doubtful" if doubtful else "no evidence against", test.name, test.p_value, text)


def _with_advice(check: Check, advice: str) -> Check:
    return replace(check, text=f"{check.text} {advice}") if check.verdict == "doubtful" else check


def _independence(model: Model, fit: Fit) -> Check:
    text = "The intervals assume independent rows, which was not checked: it rests on how the rows were collected."
    return _untested("Independence", text if model.penalised else f"{text} {_CLUSTERS}")


def _no_normality() -> Check:
    return _untested("Normality", "The model does not assume normal errors.", "not assumed")


def _unchecked(model: Model) -> list[Check]:
    linearity = "Every effect above needs the formula to have the right shape over the range in which it is used."
    variance = (
        "Intervals would need the errors to have the same spread in every row, which a right mean does not ensure."
        if model.family == "gaussian"
        else f"Intervals would need the variance to follow the mean as the {model.family} family has it."
    )
    independence = "Intervals would need independent rows. Those of one policyholder, branch or region may not be."
    normality = (
        "A mean does not need normal errors. Prediction intervals do, and so do tests in a small sample; positive, "
        "skewed amounts are seldom normal."
    )
    texts = {"Linearity": linearity, "Variance": variance, "Independence": independence, "Normality": normality}
    if model.options.method != "given" and not _selects(model):
        texts = {name: text.replace("Intervals would need", "The intervals need") for name, text in texts.items()}
    checks = [_untested(name, text) for name, text in texts.items()]
    if model.options.method in ("rlm", "rq"):
        checks[1] = _untested("Variance", "The intervals can mislead where the errors' spread differs between rows.")
    return (
        checks
        if model.family == "gaussian" and model.options.method not in ("rlm", "rq")
        else [*checks[:3], _no_normality()]
    )


def _pearson(model: Model, fit: Fit) -> Floats:
    if model.df_residual < 3 or model.deviance <= 1e-24 * model.null_deviance:
        raise RatefitError("The model fits exactly, or has too few rows.")
    if fit.solution.unbounded is not None:
        raise RatefitError("Some coefficients have no finite estimate.")
    return residuals("pearson", fit.means, fit.sample.response)


def _require_unpenalised(model: Model) -> None:
    if model.penalised is not None:
        raise RatefitError("The test does not hold with s() or cred(), so look at plot.residuals() instead.")


def _linearity(model: Model, fit: Fit) -> Check:
    coding = fit.sample.coding
    if (
        len(coding.terms.variables) < 2
        and all(block.only_factors for block in coding.blocks)
        and not coding.terms.offsets
    ):
        return _untested("Linearity", "Each group has a mean of its own, so no shape is assumed.", "not assumed")
    _require_unpenalised(model)
    test = reset_test(model) if fit.family.is_least_squares else _link_test(model, fit)
    check = _tested(
        "Linearity",
        test,
        "The residuals curve with the fitted values",
        "The residuals show no clear curve against the fitted values",
    )
    return _with_advice(check, "The effects above may then be off in places. Try a spline, a log or an interaction.")


def _link_test(model: Model, fit: Fit) -> Test:
    """RESET for a GLM: the score test of the linear predictor's square and cube, allowing for overdispersion."""
    pearson, sample = _pearson(model, fit), fit.sample
    explained, _, rank = missed_curve(fit)
    if (df := rank - model.rank) < 1:
        raise RatefitError("The model already fits any curve through its fitted values.")
    dispersion = np.average(pearson**2, weights=sample.response.repeats) * model.nobs / model.df_residual
    if fit.family.estimates_dispersion or (dispersion > 1 and not _is_binary(fit)):
        return f_test("link test", explained / df / dispersion, df, model.df_residual)
    return chi_square_test("link test", explained, df)


def _is_binary(fit: Fit) -> bool:
    response = fit.sample.response
    single = response.trials is None or bool((response.trials <= 1).all())
    return fit.family.is_binomial and single and bool(((response.y == 0) | (response.y == 1)).all())


def _constant_variance(model: Model, fit: Fit) -> Check:
    _require_unpenalised(model)
    check = _tested(
        "Variance",
        breusch_pagan(model),
        "The spread of the residuals changes with the predictors",
        "The spread of the residuals shows no clear change with the predictors",
    )
    smearing = ' So can predict(type="original").' * (model.smearing is not None)
    return _with_advice(check, f'That biases no effect, but the intervals can mislead: see tidy(vcov="HC3").{smearing}')


def _family_variance(model: Model, fit: Fit) -> Check:
    if _is_binary(fit):
        return _untested("Variance", "The variance of a yes or no follows from its probability.", "not assumed")
    if fit.family.estimates_dispersion:
        return _variance_trend(model, fit)
    with cautions_held() as cautions:
        test = dispersion_test(model)
    size = f"The Pearson dispersion is {number(test.dispersion, 3)}, where the {model.family} family assumes 1"
    narrow = f"too narrow by a factor of about {number(np.sqrt(test.dispersion), 3)}"
    if cautions:
        excess = f" If the excess is real, the intervals above are {narrow}." * (test.dispersion > 1.1)
        return _untested("Variance", f"{size}, but too many rows expect less than one event to test it.{excess}")
    quasi = "quasibinomial" if fit.family.is_binomial else "quasipoisson"
    advice = (
        f"The intervals above are then {narrow}, and an effect may only seem clear. "
        f'Try family="{quasi}", or look for a missing predictor.'
    )
    return _with_advice(_tested("Variance", test, size, f"{size}, which is no clear excess"), advice)


def _variance_trend(model: Model, fit: Fit) -> Check:
    """Koenker's n·R², with the fitted mean's logarithm, or the mean itself if it can be negative, as regressor."""
    squares, mu = _pearson(model, fit) ** 2, fit.means.mu
    if np.ptp(mu) <= 1e-12 * np.abs(mu).max():
        raise RatefitError("Every row has the same fitted value.")
    moments = np.cov(squares, np.log(mu) if fit.family.power else mu, aweights=fit.sample.response.repeats)
    with np.errstate(all="ignore"):
        test = chi_square_test("variance trend test", model.nobs * moments[0, 1] ** 2 / moments.diagonal().prod(), 1)
    check = _tested(
        "Variance",
        test,
        f"As the mean rises, the variance {'outgrows' if moments[0, 1] > 0 else 'lags'} the {model.family} family's",
        f"The variance shows no clear drift from the {model.family} family's as the mean rises",
    )
    robust = "" if model.penalised else 'see tidy(vcov="HC3"), or '
    return _with_advice(check, f"The intervals can then mislead: {robust}try another family.")


def _serial_correlation(model: Model, fit: Fit) -> Check:
    _require_unpenalised(model)
    test = durbin_watson(model, alternative="two-sided")
    check = _tested(
        "Independence",
        test,
        f"In the data's order, neighbouring residuals have a correlation of about {1 - test.statistic / 2:.2g}",
        "In the data's order, neighbouring residuals show no clear correlation",
    )
    check = _with_advice(check, "If that order is time or place, the intervals can mislead; sorting can also cause it.")
    return replace(check, text=f"{check.text} {_CLUSTERS}")


def _normality(model: Model, fit: Fit) -> Check:
    errors, repeats = _pearson(model, fit), fit.sample.response.repeats
    if repeats is not None and model.nobs > _MOST_REPEATED_ROWS:
        raise RatefitError(f"The test takes at most {_MOST_REPEATED_ROWS:,} rows, counting repeats.")
    shape = sample_moments(as_sample(errors, repeats))
    figures = f"skewness {shape.skewness[0]:.2f} and excess kurtosis {shape.kurtosis[0]:.2f}"
    check = _tested(
        "Normality",
        normality_test(errors if repeats is None else errors.repeat(repeats.astype(np.intp))),
        f"The residuals, with {figures}, do not look normal",
        f"The residuals, with {figures}, show no clear departure from normal",
    )
    if model.nobs >= _ROWS_FOR_NORMAL_ESTIMATES * model.edf:
        return _with_advice(check, "That matters for prediction intervals; with this many rows, less for the effects.")
    return _with_advice(check, "That matters for prediction intervals, and may for the effects' intervals too.")
