"""The confusion matrix at one threshold, and its rates."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np
import polars as pl

from ratefit.display import as_html, number
from ratefit.errors import RatefitError
from ratefit.evaluate.inputs import Values, events_and_scores, refuse_partitions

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
        """The share of rows predicted rightly."""
        return _share(self.tp + self.tn, self.fp + self.fn)

    @property
    def misclassification_rate(self) -> float:
        """1 − accuracy."""
        return _share(self.fp + self.fn, self.tp + self.tn)

    @property
    def sensitivity(self) -> float:
        """tp / (tp + fn): the true positive rate, or recall."""
        return _share(self.tp, self.fn)

    @property
    def specificity(self) -> float:
        """tn / (tn + fp): the true negative rate."""
        return _share(self.tn, self.fp)

    @property
    def false_positive_rate(self) -> float:
        """1 − specificity."""
        return _share(self.fp, self.tn)

    @property
    def false_negative_rate(self) -> float:
        """1 − sensitivity."""
        return _share(self.fn, self.tp)

    @property
    def precision(self) -> float:
        """tp / (tp + fp)."""
        return _share(self.tp, self.fp)

    @property
    def negative_predictive_value(self) -> float:
        """tn / (tn + fn)."""
        return _share(self.tn, self.fn)

    @property
    def f1(self) -> float:
        """The harmonic mean of precision and sensitivity."""
        return _share(2 * self.tp, self.fp + self.fn)

    @property
    def table(self) -> pl.DataFrame:
        """The four counts, with a row for each outcome."""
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
    """The confusion matrix: outcomes against the prediction that the score is above a threshold.

    Args:
        actual: Each row's outcome: 0 or 1, or a boolean.
        score: Higher where the event is more likely.
        threshold: A score equal to it is not above it. `roc(actual, score).best_threshold` is one choice.
    """
    if not isinstance(threshold, Real) or math.isnan(threshold):
        raise RatefitError(f"threshold={threshold!r} must be a number, such as roc(actual, score).best_threshold.")
    refuse_partitions("confusion", actual, score)
    events, scores = events_and_scores(actual, score)
    above = scores > threshold
    tp, flagged, positives = (int(np.count_nonzero(rows)) for rows in (above & events, above, events))
    fp = flagged - tp
    return Confusion(float(threshold), tp=tp, fp=fp, tn=len(events) - positives - fp, fn=positives - tp)


def _share(part: int, rest: int) -> float:
    return part / (part + rest) if part + rest else math.nan
