"""Tests, intervals, selection and diagnostics: functions from a model to a table."""

from ratefit.inference.assumptions import breusch_pagan, durbin_watson, reset_test
from ratefit.inference.collinearity import condition_number, vif
from ratefit.inference.diagnostics import dispersion_test, influence, outliers
from ratefit.inference.effects import relativities
from ratefit.inference.interaction_search import interactions
from ratefit.inference.profiles import confint
from ratefit.inference.refitting import refit
from ratefit.inference.single_terms import add1, drop1
from ratefit.inference.stepwise import step
from ratefit.inference.tests import lr_test, score_test, wald_test
from ratefit.inference.variance import anova

__all__ = [
    "add1",
    "anova",
    "breusch_pagan",
    "condition_number",
    "confint",
    "dispersion_test",
    "drop1",
    "durbin_watson",
    "influence",
    "interactions",
    "lr_test",
    "outliers",
    "refit",
    "relativities",
    "reset_test",
    "score_test",
    "step",
    "vif",
    "wald_test",
]
