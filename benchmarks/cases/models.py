"""The fitted models from which many cases start, in ratefit, statsmodels and R."""

from dataclasses import replace
from importlib import import_module

import numpy as np
from tables import RATED
from timing import prepared

import ratefit as rf

RIGHT = " + ".join(RATED)
FREQUENCY, SMALLER, LINEAR = f"claims ~ {RIGHT}", f"claims ~ {' + '.join(RATED[1:])}", f"score ~ {RIGHT}"
USED = " ".join([*RATED, "exposure"])
COUNTS = {"family": "poisson", "exposure": "exposure"}
R_GLM = f"m <- glm({FREQUENCY} + offset(log(exposure)), poisson, d)"
R_BOTH = f"{R_GLM}; m0 <- update(m, . ~ . - area)"
R_LM = f"l <- lm({LINEAR}, d)"


@prepared
def _imported(module, attribute):
    return getattr(import_module(module), attribute)


class Lazy:
    """A module that is imported when it is first used."""

    def __init__(self, name):
        self._name = name

    def __getattr__(self, attribute):
        setattr(self, attribute, found := _imported(self._name, attribute))
        return found


sm, smf, stats, pd = map(Lazy, ("statsmodels.api", "statsmodels.formula.api", "scipy.stats", "pandas"))


def fresh(model):
    """Without what earlier calls worked out and kept, such as the fitted values."""
    return replace(model, any_fit=replace(model.any_fit))


@prepared
def _fit(source, formula):
    return rf.glm(formula, source.data, **COUNTS) if formula.startswith("claims") else rf.lm(formula, source.data)


def glm(source, formula=FREQUENCY):
    return fresh(_fit(source, formula))


def lm(source, formula=LINEAR):
    return fresh(_fit(source, formula))


def scorer(source, formula=FREQUENCY):
    """A model for scoring new rows, which alone come through the interface."""
    return _fit(source.through("polars"), formula)


@prepared
def net(source):
    return rf.glm(FREQUENCY, source.data, **COUNTS, penalty=rf.ElasticNet(folds=3))


def statsmodels_glm(formula, frame):
    return smf.glm(formula, frame, family=sm.families.Poisson(), exposure=frame["exposure"]).fit()


@prepared
def _their_fit(source, formula):
    return (
        statsmodels_glm(formula, source.data) if formula.startswith("claims") else smf.ols(formula, source.data).fit()
    )


def theirs(source, formula=FREQUENCY):
    """statsmodels' fit, likewise without what it kept."""
    results = _their_fit(source.through("pandas"), formula)
    kept = results._results._cache
    for name in set(kept) - {"wresid", "resid", "mu", "scale"}:  # these stand for what R's fit also holds
        del kept[name]
    return results


def descending(values):
    """Coefficients in an order that does not depend on how a library names them, with any infinite ones last."""
    values = np.array(list(values.values()) if isinstance(values, dict) else values, dtype=float)
    return -np.sort(-values)


def column(*names):
    return lambda table: table.select(names).drop_nulls()


def statistic(test):
    return test.statistic


def first(result):
    return result[0]
