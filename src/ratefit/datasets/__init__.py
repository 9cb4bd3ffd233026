"""Example data: one historical table, and two simulated portfolios whose true effects are known."""

from ratefit.datasets.disability_income import DISABILITY_INCIDENCE, disability
from ratefit.datasets.heights import galton
from ratefit.datasets.motor_portfolio import MOTOR_FREQUENCY, MOTOR_SEVERITY, motor
from ratefit.datasets.true_model import TrueModel

__all__ = ["DISABILITY_INCIDENCE", "MOTOR_FREQUENCY", "MOTOR_SEVERITY", "TrueModel", "disability", "galton", "motor"]
