"""The confusion matrix at one threshold, and its rates."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np
import polars as pl

from ratefit.display import as_html, number
from ratefit.errors import RatefitError
from ratefit.evaluate.inputs import Values, events_and_scores

_RATES = (
    "accuracy",
    "misclassification_rate",
    "sensitivity",
    "specificity",
    "false_positive_rate",
    "false_negative_rate",
    "precision",
    "negative_predictive_value",
    "f1",
)


@dataclass(frozen=True, repr=False)
class Confusion:
    """Counts of true and false positives and negatives. A rate of no rows is NaN."""

    threshold: float
    tp: int
    fp: int
    tn: int
    fn: int

    @property
    def accuracy(self) -> float:
        return _share(self.tp + self.tn, self.fp + self.fn)

    @property
    def misclassification_rate(self) -> float:
        return _share(self.fp + self.fn, self.tp + self.tn)

    @property
    def sensitivity(self) -> float:
        """The true positive rate, or recall."""
        return _share(self.tp, self.fn)

    @property
    def specificity(self) -> float:
        """The true negative rate."""
        return _share(self.tn, self.fp)

    @property
    def false_positive_rate(self) -> float:
        return _share(self.fp, self.tn)

    @property
    def false_negative_rate(self) -> float:
        return _share(self.fn, self.tp)

    @property
    def precision(self) -> float:
        return _share(self.tp, self.fp)

    @property
    def negative_predictive_value(self) -> float:
        return _share(self.tn, self.fn)

    @property
    def f1(self) -> float:
        return _share(2 * self.tp, self.fp + self.fn)

    @property
    def table(self) -> pl.DataFrame:
        return pl.DataFrame({"actual": [0, 1], "predicted_0": [self.tn, self.fn], "predicted_1": [self.fp, self.tp]})

    def __repr__(self) -> str:
        lines = [
            self._rule,
            f"{'':8}{'predicted 0':>14}{'predicted 1':>14}",
            f"actual 0{self.tn:14,}{self.fp:14,}",
            f"actual 1{self.fn:14,}{self.tp:14,}",
            "",
        ]
        return "\n".join(lines + [f"{rate:28}{getattr(self, rate):8.4f}" for rate in _RATES])

    def _repr_html_(self) -> str:
        counts = [[f"Actual {actual}", f"{below:,}", f"{above:,}"] for actual, below, above in self.table.rows()]
        rates = [[rate.replace("_", " ").capitalize(), number(getattr(self, rate), 4)] for rate in _RATES]
        return as_html([self._rule, [["", "Predicted 0", "Predicted 1"], *counts], [["", "Rate"], *rates]])

    @property
    def _rule(self) -> str:
        return f"Predicted 1 where the score is above {self.threshold:.6g}"


def confusion(actual: Values, score: Values, threshold: float) -> Confusion:
    """Outcomes (0 or 1) against the prediction that `score` is above `threshold`. Equal is not above."""
    if not isinstance(threshold, Real) or math.isnan(threshold):
        raise RatefitError(f"threshold={threshold!r} must be a number, such as roc(actual, score).best_threshold.")
    events, scores = events_and_scores(actual, score)
    above = scores > threshold
    tp, flagged, positives = (int(np.count_nonzero(rows)) for rows in (above & events, above, events))
    fp = flagged - tp
    return Confusion(float(threshold), tp=tp, fp=fp, tn=len(events) - positives - fp, fn=positives - tp)


def _share(part: int, rest: int) -> float:
    return part / (part + rest) if part + rest else math.nan
