from .approximations import edgeworth, normal_percentile, simulate_mean
from .association import correlation, independence_test
from .box_cox import boxcox
from .components import pca
from .deviation import deviations
from .distributions import distribution, fit_distribution, rank_distributions
from .explanation.explain import explain
from .factors import factor_analysis
from .means import t_test
from .normality import ladder, normality_test, power_transform
from .summaries import describe
from .tables import crosstab, one_way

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
