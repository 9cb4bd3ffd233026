from .bands import calibration, double_lift, lift
from .binned import binned_residuals
from .by_factor import observed_fitted
from .concentration import gini, lorenz
from .confusion_matrix import Confusion, confusion
from .folds import cross_validate
from .roc_curve import Roc, roc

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
