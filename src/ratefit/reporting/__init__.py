"""One page for a reviewer, laid out from what the rest of the package works out."""

from ratefit.reporting.page import report
from ratefit.reporting.subjects import DataStep, Experience, InputFile, Provenance, Tariff

__all__ = ["DataStep", "Experience", "InputFile", "Provenance", "Tariff", "report"]
