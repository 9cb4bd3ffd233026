"""Regression for actuaries."""

from ratefit.errors import RatefitError, RatefitWarning

__all__ = ["RatefitError", "RatefitWarning"]
