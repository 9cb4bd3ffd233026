"""The classical tests of whether a table, or a graduation, fits the experience."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from ratefit.actuarial.experience.cells import totals
from ratefit.actuarial.experience.columns import EXPOSURE_COLUMNS, claim_counts, numbers, quantities
from ratefit.arrays import Floats, Ints
from ratefit.data.frames import Data, as_table
from ratefit.errors import RatefitError, counted
from ratefit.explore.samples import check_number
from ratefit.significance import Test, chi_square_test, two_sided_p

FEWEST_CELLS, MOST_CELLS = 4, 2_000


@dataclass(frozen=True, repr=False)
class GraduationTests:
    """Six tests of the standardised deviations z = (actual - expected) / sd, which `deviations` lists."""

    chi_square: Test
    standardised_deviations: Test
    signs: Test
    runs: Test
    cumulative_deviations: Test
    serial_correlation: Test
    deviations: pl.DataFrame

    def _tests(self) -> dict[str, Test]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Test)}

    def tidy(self) -> pl.DataFrame:
        """A row for each test: `test`, `statistic`, `df` and `p_value`."""
        rows = [(name, test.statistic, test.df, test.p_value) for name, test in self._tests().items()]
        schema = {"test": pl.String, "statistic": pl.Float64, "df": pl.Float64, "p_value": pl.Float64}
        return pl.DataFrame(rows, schema, orient="row")

    def __repr__(self) -> str:
        return "\n".join([f"Graduation tests on {self.deviations.height} cells", *map(repr, self._tests().values())])


def graduation_tests(
    data: Data,
    actual: str,
    expected: str,
    by: str,
    *,
    parameters: float,
    initial_exposure: str | None = None,
    least_expected: float = 5,
) -> GraduationTests:
    """Test the claims, totalled and ordered `by` age or duration, against those expected.

    `parameters` is how many were fitted to these claims: 0 for a standard table, and `model.edf` for a smooth.
    Neighbouring ages are merged until each cell expects `least_expected` claims. The variance is Poisson, or binomial
    given an `initial_exposure`; a column of that name is used unasked.
    """
    check_number("parameters", parameters)
    if parameters < 0:
        raise RatefitError(f"parameters={parameters!r} must be 0 or more.")
    check_number("least_expected", least_expected)
    table = as_table(data, "graduation_tests()")
    if initial_exposure is None and EXPOSURE_COLUMNS["initial"] in table.names:
        initial_exposure = EXPOSURE_COLUMNS["initial"]
    columns = {"actual": claim_counts(table, actual), "expected": quantities(table, expected)}
    if initial_exposure is not None:
        columns["lives"] = quantities(table, initial_exposure)
    ages = totals([pl.Series("age", numbers(table, by))], [pl.Series(*column) for column in columns.items()])
    cells = _deviations(ages, least_expected)
    if not max(FEWEST_CELLS, parameters + 1) <= cells.height <= MOST_CELLS:
        raise RatefitError(
            f"{by!r} makes {counted(cells.height, 'cell')} with at least {least_expected:g} expected claims. The tests "
            f"need {FEWEST_CELLS} to {MOST_CELLS:,}, and at least one more than parameters={parameters:g}. Use "
            "whole ages, or more data."
        )
    if not (cells["sd"] > 0).all():
        raise RatefitError(f"{expected!r} is not less than {initial_exposure!r}, so it cannot be binomial. Check both.")
    z = cells["z"].to_numpy()
    total = float((cells["actual"] - cells["expected"]).sum()) / math.sqrt((cells["sd"] ** 2).sum())
    return GraduationTests(
        chi_square_test("Chi-square", z @ z, len(z) - parameters),
        _standardised_deviations(z),
        _signs(z[z != 0]),
        _runs(z[z != 0]),
        Test("Cumulative deviations", total, None, float(two_sided_p(total))),
        _serial_correlation(z),
        cells,
    )


def _deviations(ages: pl.DataFrame, least_expected: float) -> pl.DataFrame:
    actual, expected = pl.col("actual"), pl.col("expected")
    variance = (expected * (1 - expected / pl.col("lives"))).fill_nan(0) if "lives" in ages.columns else expected
    cells = ages.with_columns(cell=pl.Series(_merged(ages["expected"].to_numpy(), least_expected)))
    merged = cells.group_by("cell", maintain_order=True).agg(
        pl.col("age").min().alias("first"),
        pl.col("age").max().alias("last"),
        actual.sum(),
        expected.sum(),
        variance.sum().clip(0).sqrt().alias("sd"),
    )
    return merged.drop("cell").with_columns(z=(actual - expected) / pl.col("sd"))


def _merged(expected: Floats, least: float) -> Ints:
    """Each age's cell. What is left over at the oldest ages joins the last full cell."""
    cells, full, running = np.empty(len(expected), np.int64), 0, 0.0
    for position, value in enumerate(expected.tolist()):
        cells[position], running = full, running + value
        if running >= least and running > 0:
            full, running = full + 1, 0.0
    return np.minimum(cells, max(full - 1, 0))


def _standardised_deviations(z: Floats) -> Test:
    """The counts of z in equally likely classes of the normal distribution, five or more to a class if possible."""
    from scipy import special

    classes = min(max(len(z) // 5, 2), 8)
    counts = np.bincount(np.searchsorted(special.ndtri(np.arange(1, classes) / classes), z), minlength=classes)
    each = len(z) / classes
    return chi_square_test("Standardised deviations", ((counts - each) ** 2).sum() / each, classes - 1)


def _signs(z: Floats) -> Test:
    """The number of positive deviations, against the binomial distribution on both sides."""
    positive = int((z > 0).sum())
    tail = sum(math.comb(len(z), count) for count in range(min(positive, len(z) - positive) + 1))
    return Test("Signs", positive, None, min(1.0, 2 * tail / 2 ** len(z)))


def _runs(z: Floats) -> Test:
    """Stevens' test: the exact chance of so few runs of positive deviations."""
    above = z > 0
    positive, negative = int(above.sum()), int((~above).sum())
    runs = int((np.diff(above.astype(np.int64), prepend=0) == 1).sum())
    ways = sum(math.comb(positive - 1, count - 1) * math.comb(negative + 1, count) for count in range(1, runs + 1))
    return Test("Runs", runs, None, ways / math.comb(len(z), positive) if positive else 1.0)


def _serial_correlation(z: Floats) -> Test:
    """√m times the correlation of neighbours among m deviations, against the upper tail of the normal."""
    from scipy import special

    with np.errstate(invalid="ignore", divide="ignore"):
        statistic = float(np.corrcoef(z[:-1], z[1:])[0, 1]) * math.sqrt(len(z))
    return Test("Serial correlation", statistic, None, float(special.ndtr(-statistic)))
