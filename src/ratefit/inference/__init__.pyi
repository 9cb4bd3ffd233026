from .assumptions import breusch_pagan, durbin_watson, reset_test
from .collinearity import condition_number, vif
from .diagnostics import dispersion_test, influence, outliers
from .effects import relativities
from .interaction_search import interactions
from .profiles import confint
from .refitting import refit
from .single_terms import add1, drop1
from .stepwise import step
from .tests import lr_test, score_test, wald_test
from .variance import anova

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
