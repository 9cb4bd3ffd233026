"""Experience studies: exposure, standard tables, actual against expected, and tests of a graduation."""

from ratefit.actuarial.experience.adjustment import adjusted_table
from ratefit.actuarial.experience.cells import group
from ratefit.actuarial.experience.comparison import actual_vs_expected
from ratefit.actuarial.experience.expectation import expected
from ratefit.actuarial.experience.exposure import expose
from ratefit.actuarial.experience.graduation import graduation_tests
from ratefit.actuarial.experience.reading import read_improvement, read_table
from ratefit.actuarial.experience.table import RateTable

__all__ = [
    "RateTable",
    "actual_vs_expected",
    "adjusted_table",
    "expected",
    "expose",
    "graduation_tests",
    "group",
    "read_improvement",
    "read_table",
]
