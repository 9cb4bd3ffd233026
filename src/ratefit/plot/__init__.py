"""Pictures of data and of models. Each function returns its matplotlib figure, and draws on `ax=` if given."""

from ratefit.plot.checks import binned_residuals, diagnostics, residual_histogram, residual_order, residuals
from ratefit.plot.curves import boxcox, density, families, sample_means, scree
from ratefit.plot.experience import actual_vs_expected
from ratefit.plot.factors import observed_fitted, one_way, relativities
from ratefit.plot.heat_map import correlation
from ratefit.plot.penalties import credibility, cross_validation, path
from ratefit.plot.pricing import consistency, dislocation
from ratefit.plot.quantiles import box, pp, qq
from ratefit.plot.ranking import calibration, double_lift, lift, lorenz, roc
from ratefit.plot.relations import fitted_line, scatter, scatter_matrix
from ratefit.plot.reserving import reserve_distribution, reserve_residuals
from ratefit.plot.shapes import histogram, ladder

__all__ = [
    "actual_vs_expected",
    "binned_residuals",
    "box",
    "boxcox",
    "calibration",
    "consistency",
    "correlation",
    "credibility",
    "cross_validation",
    "density",
    "diagnostics",
    "dislocation",
    "double_lift",
    "families",
    "fitted_line",
    "histogram",
    "ladder",
    "lift",
    "lorenz",
    "observed_fitted",
    "one_way",
    "path",
    "pp",
    "qq",
    "relativities",
    "reserve_distribution",
    "reserve_residuals",
    "residual_histogram",
    "residual_order",
    "residuals",
    "roc",
    "sample_means",
    "scatter",
    "scatter_matrix",
    "scree",
]
