"""How well predictions match outcomes."""

from ratefit.evaluate.bands import calibration, double_lift, lift
from ratefit.evaluate.binned import binned_residuals
from ratefit.evaluate.by_factor import observed_fitted
from ratefit.evaluate.concentration import gini, lorenz
from ratefit.evaluate.confusion_matrix import Confusion, confusion
from ratefit.evaluate.folds import cross_validate
from ratefit.evaluate.roc_curve import Roc, roc

__all__ = [
    "Confusion",
    "Roc",
    "binned_residuals",
    "calibration",
    "confusion",
    "cross_validate",
    "double_lift",
    "gini",
    "lift",
    "lorenz",
    "observed_fitted",
    "roc",
]
