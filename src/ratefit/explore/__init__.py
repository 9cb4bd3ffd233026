"""Looking at data before a model: summaries, tables, associations and distributions."""

from ratefit.explore.approximations import edgeworth, normal_percentile, simulate_mean
from ratefit.explore.association import correlation, independence_test
from ratefit.explore.box_cox import boxcox
from ratefit.explore.components import pca
from ratefit.explore.deviation import deviations
from ratefit.explore.distributions import distribution, fit_distribution, rank_distributions
from ratefit.explore.explanation.explain import explain
from ratefit.explore.factors import factor_analysis
from ratefit.explore.means import t_test
from ratefit.explore.normality import ladder, normality_test, power_transform
from ratefit.explore.summaries import describe
from ratefit.explore.tables import crosstab, one_way

__all__ = [
    "boxcox",
    "correlation",
    "crosstab",
    "describe",
    "deviations",
    "distribution",
    "edgeworth",
    "explain",
    "factor_analysis",
    "fit_distribution",
    "independence_test",
    "ladder",
    "normal_percentile",
    "normality_test",
    "one_way",
    "pca",
    "power_transform",
    "rank_distributions",
    "simulate_mean",
    "t_test",
]
