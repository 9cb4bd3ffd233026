"""The ROC curve, the area under it with DeLong's interval, and Youden's threshold."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ratefit.arrays import Floats, Mask
from ratefit.caching import cached_property
from ratefit.display import as_html, number
from ratefit.errors import check_share
from ratefit.evaluate.inputs import Values, events_and_scores, refuse_partitions
from ratefit.significance import critical_value
from ratefit.threads import thread_map


@dataclass(frozen=True, repr=False, eq=False)
class Roc:
    """A ROC curve, and the area under it.

    Attributes:
        auc: The chance that an event outscores another row. A tie counts half.
        auc_std_error: DeLong's; NaN where a class has a single row.
        auc_interval: At `level`, from that standard error.
        best_threshold: The lowest that maximises sensitivity + specificity (Youden).
    """

    auc: float
    auc_std_error: float
    auc_interval: tuple[float, float]
    level: float
    best_threshold: float
    _thresholds: Floats
    _cases_below: Floats
    _controls_below: Floats

    @cached_property
    def curve(self) -> pl.DataFrame:
        """`threshold`, `sensitivity`, `specificity` and `false_positive_rate`, from the lowest threshold."""
        cases, controls = self._cases_below, self._controls_below
        return pl.DataFrame(
            {
                "threshold": self._thresholds,
                "sensitivity": (cases[-1] - cases) / cases[-1],
                "specificity": controls / controls[-1],
                "false_positive_rate": (controls[-1] - controls) / controls[-1],
            }
        )

    def __repr__(self) -> str:
        lower, upper = self.auc_interval
        interval = f"{self.level * 100:g}% interval {lower:.4f} to {upper:.4f}"
        return f"AUC = {self.auc:.4f} ({interval}), best threshold = {self.best_threshold:.6g}"

    def _repr_html_(self) -> str:
        interval = " to ".join(number(limit, 4) for limit in self.auc_interval)
        headings = ["AUC", "Std. Error", f"{self.level * 100:g}% interval", "Best threshold"]
        cells = [number(self.auc, 4), number(self.auc_std_error, 3), interval, number(self.best_threshold)]
        return as_html([[headings, cells]])


def roc(actual: Values, score: Values, *, level: float = 0.95) -> Roc:
    """The ROC curve: how well a score ranks the events above the other rows.

    A higher score always means the event, so a model that ranks backwards has an AUC below 0.5.

    Args:
        actual: Each row's outcome: 0 or 1, or a boolean.
        score: Higher where the event is more likely.
        level: Of the interval for the AUC.
    """
    check_share("level", level)
    refuse_partitions("roc", actual, score)
    return roc_of_counts(*_counts_below(*events_and_scores(actual, score)), level)


def roc_of_counts(values: Floats, cases: Floats, controls: Floats, level: float = 0.95) -> Roc:
    """From the distinct scores in order, and the cases and the controls below each score and in all."""
    auc, std_error = _delong(cases, controls)
    margin = critical_value(level) * std_error
    interval = max(auc - margin, 0.0), min(auc + margin, 1.0)
    thresholds = _thresholds(values)
    # Youden's index times both class sizes: whole numbers, so that equal peaks are found equal.
    best = (controls * cases[-1] - cases * controls[-1]).argmax()
    return Roc(auc, std_error, interval, level, float(thresholds[best]), thresholds, cases, controls)


def _counts_below(events: Mask, scores: Floats) -> tuple[Floats, Floats, Floats]:
    """The distinct scores; then the cases, and the controls, below each score and in all.

    Sorting values is several times faster than sorting row numbers, so the classes are sorted apart, and the cases
    looked up.
    """
    classes = list(thread_map(lambda chosen: np.sort(scores.compress(chosen)), (events, ~events), len(scores)))
    ordered = np.sort(np.concatenate(classes), kind="stable")  # which only has to merge two runs
    rows = np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]).nonzero()[0]
    values = ordered[rows[:-1]]
    places = values.searchsorted(classes[0], side="right")
    cases = np.bincount(places, minlength=len(rows)).cumsum().astype(np.float64)
    return values, cases, rows - cases


def _delong(cases: Floats, controls: Floats) -> tuple[float, float]:
    """The AUC is the mean share of controls below a case, and one less the mean share of cases below a control."""
    auc, from_cases = _mean_placement(cases, controls)
    _, from_controls = _mean_placement(controls, cases)
    return auc, float(np.sqrt(from_cases + from_controls))


def _mean_placement(own: Floats, other: Floats) -> tuple[float, float]:
    """The mean share of the other class that lies below a row of this one, and the variance of that mean."""
    counts, size = own[1:] - own[:-1], float(own[-1])
    twice_below = other[1:] + other[:-1]
    total = np.einsum("i,i", counts, twice_below)
    twice_below -= total / size
    squares = np.einsum("i,i,i", counts, twice_below, twice_below)
    scale = 2 * other[-1]
    return float(total / (size * scale)), float(squares / (scale**2 * size * (size - 1))) if size > 1 else np.nan


def _thresholds(values: Floats) -> Floats:
    """Midway between neighbouring scores, and beyond both ends."""
    halves = values / 2
    middles = halves[:-1] + halves[1:]
    # Between adjacent floats the midpoint can round up, and the higher score would not be above it.
    np.copyto(middles, values[:-1], where=middles >= values[1:])
    return np.concatenate([[-np.inf], middles, [np.inf]])
