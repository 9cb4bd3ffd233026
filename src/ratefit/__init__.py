"""Regression for actuaries: R's formulas and R's numbers, fast."""

from ratefit import datasets
from ratefit.data.reading import read
from ratefit.data.resampling import resample
from ratefit.data.splitting import split
from ratefit.errors import RatefitError, RatefitWarning
from ratefit.evaluate import calibration, confusion, double_lift, gini, lift, lorenz, roc
from ratefit.explore import (
    correlation,
    crosstab,
    describe,
    edgeworth,
    factor_analysis,
    fit_distribution,
    independence_test,
    ladder,
    normal_percentile,
    normality_test,
    one_way,
    pca,
    power_transform,
    rank_distributions,
    simulate_mean,
    t_test,
)
from ratefit.model.fitting import glm, lm
from ratefit.model.model import Model
from ratefit.model.saving import load

__all__ = [
    "Model",
    "RatefitError",
    "RatefitWarning",
    "calibration",
    "confusion",
    "correlation",
    "crosstab",
    "datasets",
    "describe",
    "double_lift",
    "edgeworth",
    "factor_analysis",
    "fit_distribution",
    "gini",
    "glm",
    "independence_test",
    "ladder",
    "lift",
    "lm",
    "load",
    "lorenz",
    "normal_percentile",
    "normality_test",
    "one_way",
    "pca",
    "power_transform",
    "rank_distributions",
    "read",
    "resample",
    "roc",
    "simulate_mean",
    "split",
    "t_test",
]
