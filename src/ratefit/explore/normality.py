"""How far one variable is from normal, and which power brings it closest."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from ratefit.arrays import Floats
from ratefit.errors import RatefitError, check_choice
from ratefit.explore.correlations import pearson
from ratefit.explore.moments import mean_and_variance, sample_moments
from ratefit.explore.order_statistics import plotting_positions
from ratefit.explore.samples import (
    Sample,
    as_points,
    as_sample,
    check_number,
    elementwise,
    finite_floats,
    in_memory,
    over_blocks,
    refuse_rows,
)
from ratefit.partitions.parts import Whole
from ratefit.significance import Test, chi_square_test

_SHAPIRO_WILK_LIMIT = 5000  # the largest sample for which its p-value is calibrated

# D'Agostino and Stephens' fit to the tail of the adjusted A²: from each lower bound, a quadratic in A².
_ANDERSON_DARLING_TAIL = (
    (0.6, (0.0186, -5.709, 1.2937)),
    (0.34, (-1.38, -4.279, 0.9177)),
    (0.2, (-59.938, 42.796, -8.318)),
    (-np.inf, (-223.73, 101.14, -13.436)),
)


def normality_test(values: Any, method: str | None = None) -> Test:
    """Test that values come from a normal distribution.

    Args:
        values: A list, array or series of numbers. Gaps are left out.
        method: "shapiro_wilk" (the default up to 5,000 values), "anderson_darling" (beyond) or "jarque_bera".
    """
    tests = {"shapiro_wilk": _shapiro_wilk, "anderson_darling": _anderson_darling, "jarque_bera": _jarque_bera}
    sample = as_sample(values, purpose="normality_test()")
    if method is None:
        method = "shapiro_wilk" if sample.n <= _SHAPIRO_WILK_LIMIT else "anderson_darling"
    check_choice("method", method, tests)
    sample.require_spread(8 if method == "anderson_darling" else 3, f"The {method} test")
    return tests[method](sample)


def power_transform(values: Any, power: float) -> Floats:
    """A rung of the ladder: y^power, with log(y) at 0 and a minus sign below it, so that large values stay large.

    Args:
        values: A list, array or series of numbers. A gap stays NaN.
        power: Such as 0.5, 0 or -1.
    """
    return _rung("values", finite_floats(in_memory(values, "values", "power_transform()")), power)


def ladder(values: Any, powers: Sequence[float] = (2, 1, 0.5, 0, -0.5, -1)) -> pl.DataFrame:
    """The shape of the values at each power, to choose a transform.

    The columns are `power`, `transform`, `skewness`, `kurtosis`, `qq_correlation`, and `best`, which marks the one
    whose normal qq plot is straightest.

    Args:
        values: A list, array or series of numbers. Gaps are left out.
        powers: As in `power_transform`, so 0 is the logarithm.
    """
    from scipy import special

    sample = as_sample(values, purpose="ladder()")
    sample.require_spread(3, "The ladder of powers")
    ordered, n = np.sort(sample.values), sample.n
    scores = elementwise(special.ndtri, plotting_positions(np.arange(n), n))
    rows = []
    for power in as_points(powers, "powers").ravel().tolist():
        rung = _rung(sample.name, ordered, power)
        # No measure depends on the scale, and with this one the fourth powers neither overflow nor vanish.
        rung *= 0.5 ** max(math.frexp(max(-rung[0], rung[-1]))[1], -1000)
        shape = sample_moments(replace(sample, values=rung))
        straightness = pearson(Whole(([rung, scores], None)))[0, 1]
        rows.append((power, rung_label(power), shape.skewness.item(), shape.kurtosis.item(), straightness))
    table = pl.DataFrame(rows, ["power", "transform", "skewness", "kurtosis", "qq_correlation"], orient="row")
    return table.with_columns(best=pl.int_range(pl.len()) == pl.col("qq_correlation").arg_max())


def _rung(name: str, values: Floats, power: float) -> Floats:
    check_number("power", power)
    if power != 1 and not values.min(initial=1) > 0:
        way_out = (
            f"{rung_label(power)} needs positive values: leave those rows out, add a constant or choose other powers."
        )
        bad, fault = (values <= 0, "is zero or negative") if power <= 0 else (values < 0, "is negative")
        refuse_rows(name, bad, fault, way_out)
    return elementwise(lambda y: np.log(y) if power == 0 else y**power if power > 0 else -(y**power), values)


def rung_label(power: float) -> str:
    """The transform at this power, written in y."""
    named = {1: "y", 0.5: "sqrt(y)", 0: "log(y)", -0.5: "-1/sqrt(y)", -1: "-1/y"}
    return named.get(power, f"y^{power:g}" if power > 0 else f"-1/y^{-power:g}")


def _standardised(sample: Sample) -> Floats:
    mean, variance = mean_and_variance(sample)
    z = sample.values - mean
    z /= (variance * sample.n / (sample.n - 1)) ** 0.5
    return z


def _shapiro_wilk(sample: Sample) -> Test:
    from scipy import stats

    if sample.n > _SHAPIRO_WILK_LIMIT:
        raise RatefitError(
            f"The Shapiro-Wilk test takes at most {_SHAPIRO_WILK_LIMIT:,} values, and {sample.name!r} has "
            f'{sample.n:,}. Use method="anderson_darling".'
        )
    statistic, p_value = stats.shapiro(_standardised(sample))
    return Test("Shapiro-Wilk normality test", float(statistic), None, float(p_value))


def _anderson_darling(sample: Sample) -> Test:
    from scipy import special

    z, n = _standardised(sample), sample.n
    z.sort()

    def add(rows: slice) -> float:
        """The sum of (2i − 1) log Φ + (2n − 2i + 1) log(1 − Φ), with both logarithms from the nearer tail."""
        own, ranks = z[rows], np.arange(2 * rows.start + 1, 2 * min(rows.stop, n), 2.0)
        tail, weights = special.ndtr(-abs(own)), np.where(own < 0, ranks, 2 * n - ranks)
        near = np.log(tail) if tail.min() > 1e-300 else special.log_ndtr(-abs(own))  # which is slower
        return float((weights * near + (2 * n - weights) * np.log1p(-tail)).sum())

    statistic = -n - math.fsum(over_blocks(add, n)) / n
    adjusted = min(statistic * (1 + 0.75 / n + 2.25 / n**2), 10)  # the fitted tail is not to be trusted further out
    tail = np.exp(np.polyval(next(fit for bound, fit in _ANDERSON_DARLING_TAIL if adjusted >= bound), adjusted))
    return Test(
        "Anderson-Darling normality test", float(statistic), None, float(tail if adjusted >= 0.34 else 1 - tail)
    )


def _jarque_bera(sample: Sample) -> Test:
    shape = sample_moments(sample)
    statistic = sample.n * (shape.skewness**2 / 6 + shape.kurtosis**2 / 24)
    return chi_square_test("Jarque-Bera normality test", statistic.item(), 2)
