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
from ratefit.inference.assumptions import missed_curve, pearson_residuals
from ratefit.model.fit import AnyFit, Fit
from ratefit.model.model import Model
from ratefit.model.sample import Sample
from ratefit.significance import Test, chi_square_test, f_test
from ratefit.solver.problem import weighted_sum

THRESHOLD = 0.05
_ROWS_FOR_NORMAL_ESTIMATES = 50  # to each coefficient
_MOST_REPEATED_ROWS = 10_000_000
_CLUSTERS = "Rows of one policyholder, branch or region may be related in any order"


@dataclass(frozen=True)
class Check:
    """`verdict` is "doubtful", "no evidence against", "not checked" or "not assumed"."""

    assumption: str
    verdict: str
    test: str | None
    p_value: float | None
    text: str


@dataclass(frozen=True)
class Finding(Check):
    """`plain` is the text for a reader who writes no code. It `failed` if the test was due and could not be made."""

    plain: str
    failed: bool = False

    def adding(self, text: str, plain: str | None = None) -> "Finding":
        return replace(self, text=f"{self.text} {text}", plain=f"{self.plain} {plain or text}")

    def advising(self, text: str, plain: str | None = None) -> "Finding":
        return self.adding(text, plain) if self.verdict == "doubtful" else self


def checks_of(model: Model) -> list[Finding]:
    fit, squares = model.any_fit, model.predictor.family.is_least_squares
    if fit is None or model.options.method not in ("lm", "glm") or model.account.resampled or _selects(model):
        return _unchecked(model)
    checks: dict[str, Callable[[Model, AnyFit], Finding]] = {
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
            found.append(_failed(assumption, str(error)))
    return found


def _selects(model: Model) -> bool:
    return model.penalised is not None and model.penalised.selects


def _untested(assumption: str, text: str, verdict: str = "not checked") -> Finding:
    return Finding(assumption, verdict, None, None, text, text)


def _failed(assumption: str, reason: str, plain: str | None = None) -> Finding:
    return replace(_untested(assumption, "Not checked."), failed=True).adding(reason, plain)


def _penalised(assumption: str) -> Finding:
    return _failed(
        assumption,
        "The test does not hold with s() or cred(), so look at plot.residuals() instead.",
        "The test does not hold with smooth or credibility terms, so judge by the residuals above.",
    )


def _tested(assumption: str, test: Test, against: str, otherwise: str) -> Finding:
    """The findings are clauses, which the test's name and p-value then close."""
    if np.isnan(test.p_value):
        raise RatefitError(f"The {test.name} has no result for these rows.")
    doubtful = test.p_value < THRESHOLD
    p = "p < 0.001" if test.p_value < 0.001 else f"p = {test.p_value:.2g}"
    text = f"{against if doubtful else otherwise} ({test.name}, {p})."
    return Finding(assumption, "doubtful" if doubtful else "no evidence against", test.name, test.p_value, text, text)


def _with_clusters(check: Finding) -> Finding:
    return check.adding(
        f"{_CLUSTERS}; tidy(cluster=...) allows for that.",
        f"{_CLUSTERS}, and the intervals here do not allow for that.",
    )


def _independence(model: Model, fit: AnyFit) -> Finding:
    text = "The intervals assume independent rows, which was not checked: it rests on how the rows were collected."
    check = _untested("Independence", text)
    return check if model.penalised else _with_clusters(check)


def _no_normality() -> Finding:
    return _untested("Normality", "The model does not assume normal errors.", "not assumed")


def _unchecked(model: Model) -> list[Finding]:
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


def _in_memory(fit: AnyFit) -> Fit:
    if not isinstance(fit, Fit):
        raise RatefitError("The test needs all the rows in memory, and these are read in partitions.")
    return fit


def _require_residuals(model: Model, fit: AnyFit) -> None:
    if model.df_residual < 3 or model.deviance <= 1e-24 * model.null_deviance:
        raise RatefitError("The model fits exactly, or has too few rows.")
    if fit.solution.unbounded is not None:
        raise RatefitError("Some coefficients have no finite estimate.")


def _linearity(model: Model, fit: AnyFit) -> Finding:
    coding = fit.sample.coding
    if (
        len(coding.terms.variables) < 2
        and all(block.only_factors for block in coding.blocks)
        and not coding.terms.offsets
    ):
        return _untested("Linearity", "Each group has a mean of its own, so no shape is assumed.", "not assumed")
    if model.penalised:
        return _penalised("Linearity")
    test = reset_test(model) if fit.family.is_least_squares else _link_test(model, fit)
    check = _tested(
        "Linearity",
        test,
        "The residuals curve with the fitted values",
        "The residuals show no clear curve against the fitted values",
    )
    return check.advising("The effects above may then be off in places. Try a spline, a log or an interaction.")


def _link_test(model: Model, fit: AnyFit) -> Test:
    """RESET for a GLM: the score test of the linear predictor's square and cube, allowing for overdispersion."""
    _require_residuals(model, fit)
    explained, _, rank = missed_curve(fit)
    if (df := rank - model.rank) < 1:
        raise RatefitError("The model already fits any curve through its fitted values.")
    dispersion = fit.parts.total(_pearson_statistic) / model.df_residual
    if fit.family.estimates_dispersion or (dispersion > 1 and not _is_binary(fit)):
        return f_test("link test", explained / df / dispersion, df, model.df_residual)
    return chi_square_test("link test", explained, df)


def _pearson_statistic(part: Fit) -> float:
    return weighted_sum(pearson_residuals(part) ** 2, part.sample.response.repeats)


def _is_binary(fit: AnyFit) -> bool:
    def is_binary(part: Sample) -> bool:
        response = part.response
        single = response.trials is None or bool((response.trials <= 1).all())
        return single and bool(((response.y == 0) | (response.y == 1)).all())

    return fit.family.is_binomial and all(fit.sample.parts.each(is_binary))


def _constant_variance(model: Model, fit: AnyFit) -> Finding:
    if model.penalised:
        return _penalised("Variance")
    check = _tested(
        "Variance",
        breusch_pagan(model),
        "The spread of the residuals changes with the predictors",
        "The spread of the residuals shows no clear change with the predictors",
    )
    harm = "That biases no effect, but the intervals can mislead"
    check = check.advising(f'{harm}: see tidy(vcov="HC3").', f"{harm}: robust standard errors would allow for it.")
    if model.smearing is None:
        return check
    return check.advising('So can predict(type="original").', "Predictions on the original scale can mislead too.")


def _family_variance(model: Model, fit: AnyFit) -> Finding:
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
    check = _tested("Variance", test, size, f"{size}, which is no clear excess")
    check = check.advising(f"The intervals above are then {narrow}, and an effect may only seem clear.")
    advice = "Try {}, or look for a missing predictor."
    return check.advising(advice.format(f'family="{quasi}"'), advice.format(f"the {quasi} family"))


def _variance_trend(model: Model, fit: AnyFit) -> Finding:
    """Koenker's n·R², with the fitted mean's logarithm, or the mean itself if it can be negative, as regressor."""
    _require_residuals(model, fit)
    parts = [part for part in fit.parts.each(_trend_moments) if part is not None]
    counts, centres, products, ends = map(np.array, zip(*parts))
    if np.ptp(ends) <= 1e-12 * np.abs(ends).max():
        raise RatefitError("Every row has the same fitted value.")
    centres -= np.average(centres, axis=0, weights=counts)
    moments = products.sum(axis=0) + (centres.T * counts) @ centres
    with np.errstate(all="ignore"):
        test = chi_square_test("variance trend test", model.nobs * moments[0, 1] ** 2 / moments.diagonal().prod(), 1)
    check = _tested(
        "Variance",
        test,
        f"As the mean rises, the variance {'outgrows' if moments[0, 1] > 0 else 'lags'} the {model.family} family's",
        f"The variance shows no clear drift from the {model.family} family's as the mean rises",
    )
    advice = "The intervals can then mislead: {}try another family."
    if model.penalised:
        return check.advising(advice.format(""))
    return check.advising(advice.format('see tidy(vcov="HC3"), or '), advice.format("use robust standard errors, or "))


def _trend_moments(part: Fit) -> tuple[int, Floats, Floats, tuple[float, float]] | None:
    """The count, the two variables' means and products about them, and the range of the fitted values."""
    if not part.sample.size:
        return None
    mu, repeats = part.means.mu, part.sample.response.repeats
    pair = np.array([pearson_residuals(part) ** 2, np.log(mu) if part.family.power else mu])
    centres = np.average(pair, axis=1, weights=repeats)
    pair -= centres[:, None]
    return part.sample.nobs, centres, (pair if repeats is None else pair * repeats) @ pair.T, (mu.min(), mu.max())


def _serial_correlation(model: Model, fit: AnyFit) -> Finding:
    if model.penalised:
        return _penalised("Independence")
    _in_memory(fit)
    test = durbin_watson(model, alternative="two-sided")
    check = _tested(
        "Independence",
        test,
        f"In the data's order, neighbouring residuals have a correlation of about {1 - test.statistic / 2:.2g}",
        "In the data's order, neighbouring residuals show no clear correlation",
    )
    check = check.advising("If that order is time or place, the intervals can mislead; sorting can also cause it.")
    return _with_clusters(check)


def _normality(model: Model, fit: AnyFit) -> Finding:
    _require_residuals(model, fit)
    fit = _in_memory(fit)
    errors, repeats = pearson_residuals(fit), fit.sample.response.repeats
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
        return check.advising("That matters for prediction intervals; with this many rows, less for the effects.")
    return check.advising("That matters for prediction intervals, and may for the effects' intervals too.")
