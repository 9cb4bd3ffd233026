"""Student's test of one estimate against a value, on either side or both."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from ratefit.errors import RatefitError, check_choice, check_share
from ratefit.formula.terms import check_unpenalised
from ratefit.model.model import Model, check_model
from ratefit.significance import Test, critical_value, two_sided_p

ALTERNATIVES = {"two-sided": "is not", "less": "is less than", "greater": "is greater than"}


@dataclass(frozen=True, repr=False)
class StudentTest(Test):
    """The `statistic` is (estimate − difference) / std_error. `df` is None where it is taken to be normal.

    Attributes:
        subject: What was estimated.
        interval: At `level`; infinite at one end if the test is one-sided.
        critical_value: The test rejects when the statistic is beyond it: on either side, if it is two-sided.
        difference: The value under the null hypothesis.
    """

    subject: str
    estimate: float
    std_error: float
    interval: tuple[float, float]
    critical_value: float
    level: float
    alternative: str
    difference: float

    def __repr__(self) -> str:
        low, high = self.interval
        return (
            f"{Test.__repr__(self)}\n"
            f"Alternative: {self.subject} {ALTERNATIVES[self.alternative]} {self.difference:g}; "
            f"critical value {self.critical_value:.4g}\n"
            f"Estimate {self.estimate:.6g}, {100 * self.level:g}% interval {low:.6g} to {high:.6g}"
        )


@dataclass(frozen=True)
class Estimate:
    """With infinite `df` where its error is known."""

    subject: str
    value: float
    std_error: float
    df: float

    def test(self, name: str, null: float, alternative: str, level: float) -> StudentTest:
        check_choice("alternative", alternative, ALTERNATIVES)
        check_share("level", level)
        statistic, side = (self.value - null) / self.std_error, {"less": -1, "greater": 1}.get(alternative)
        p_value = float(two_sided_p(statistic, self.df))
        if side is None:
            critical = critical_value(level, self.df)
            interval = self.value - critical * self.std_error, self.value + critical * self.std_error
        else:
            critical = side * critical_value(2 * level - 1, self.df)
            p_value = p_value / 2 if side * statistic > 0 else 1 - p_value / 2
            bound = self.value - critical * self.std_error
            interval = (bound, np.inf) if side > 0 else (-np.inf, bound)
        test = name, statistic, None if np.isinf(self.df) else self.df, p_value
        estimate = self.subject, self.value, self.std_error, interval
        return StudentTest(*test, *estimate, critical, level, alternative, null)


def coefficient_test(
    model: Model,
    coefficient: str,
    *,
    value: float = 0.0,
    alternative: str = "two-sided",
    level: float = 0.95,
    vcov: str = "model",
    cluster: str | None = None,
) -> StudentTest:
    """Test one coefficient against a value, by t = (estimate − value) / standard error.

    The statistic is taken to be normal where the family fixes the dispersion. Its square is that of `wald_test`,
    which has no sides but takes several coefficients.

    Args:
        model: A fitted or loaded model.
        coefficient: Its name, as in `model.coef`.
        value: Under the null hypothesis, on the link's scale.
        alternative: "two-sided", "less" or "greater".
        level: Of the interval and the critical value.
        vcov: The kind of standard error, as in `Model.vcov`.
        cluster: A column whose rows may be related, as in `Model.vcov`.
    """
    check_model(model, "coefficient_test()")
    check_choice("coefficient", coefficient, model.coef)
    if isinstance(value, bool) or not isinstance(value, Real) or not np.isfinite(float(value)):
        raise RatefitError(f"value={value!r} must be a finite number.")
    block = next(b for b in model.predictor.coding.blocks if list(model.coef).index(coefficient) in b.columns)
    check_unpenalised([block.term], "coefficient_test()")
    error = model.tidy(vcov=vcov, cluster=cluster).filter(term=coefficient)["std_error"][0]
    if error is None or not 0 < error < np.inf:
        raise RatefitError(
            f"{coefficient} has no standard error to test with: it is aliased, infinite, stated or selected, or the "
            "fit is exact. See the model's summary()."
        )
    estimate = Estimate(coefficient, model.coef[coefficient], error, model.df_test)
    return estimate.test(f"{'z' if np.isinf(model.df_test) else 't'}-test of a coefficient", value, alternative, level)
