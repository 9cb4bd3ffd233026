"""Actual against predicted in bands of equal exposure: lift, double lift and calibration.

Everywhere `actual` and the predictions are each row's totals, as `predict` gives them.
"""

import numpy as np
import polars as pl

from ratefit.arrays import Floats
from ratefit.data.frames import Data
from ratefit.errors import check_count, check_share
from ratefit.evaluate.inputs import Totals, Values, refuse_rows
from ratefit.evaluate.outcomes import outcomes
from ratefit.evaluate.runs import Keyed, Ranking, Runs
from ratefit.partitions.parts import Parts


def lift(
    actual: Values, predicted: Values = None, *, exposure: Values | None = None, data: Data = None, bands: int = 10
) -> pl.DataFrame:
    """Actual against predicted, in bands of rising predicted / exposure.

    The columns are `band`, `n`, the `lowest` and `highest` rate, `exposure`, `actual`, `predicted`, `actual_rate`,
    `predicted_rate`, and `lift`, which is the band's actual rate over that of all rows.

    Args:
        actual: Each row's outcome, as a total over its exposure; or a model, in place of all the arrays.
        predicted: Each row's predicted total, as `predict` gives it.
        exposure: Each row's exposure. Without it, a row is one unit.
        data: With names of columns in place of arrays, their table. With a model, other rows than those fitted.
        bands: How many, of about equal exposure. Ties may make them fewer.
    """
    check_count("bands", bands)
    return lift_table(outcomes("lift", {"actual": actual, "predicted": predicted}, exposure, data), bands)


def lift_table(rows: Parts[Totals], bands: int) -> pl.DataFrame:
    """`lift` of rows that are already checked."""
    columns = _columns(_banded(rows, "exposure", bands))
    overall = columns["actual"].sum() / columns["exposure"].sum()
    return pl.DataFrame(columns | {"lift": columns["actual_rate"] / (overall or np.nan)}, nan_to_null=True)


def double_lift(
    actual: Values,
    predicted: Values,
    current: Values = None,
    *,
    exposure: Values | None = None,
    data: Data = None,
    bands: int = 10,
) -> pl.DataFrame:
    """Bands by rising predicted / current: where two models disagree, the better one follows the actual rate.

    Neither is rescaled. The columns are `band`, `n`, the `lowest` and `highest` ratio, `exposure`, `actual`,
    `predicted`, `current`, `actual_rate`, `predicted_rate` and `current_rate`.

    Args:
        actual: Each row's outcome, as a total over its exposure; or a model, in place of all the arrays.
        predicted: Each row's predicted total, as `predict` gives it.
        current: Each row's total under the other model.
        exposure: Each row's exposure. Without it, a row is one unit.
        data: With names of columns in place of arrays, their table. With a model, other rows than those fitted.
        bands: How many, of about equal exposure. Ties may make them fewer.
    """
    check_count("bands", bands)
    rows = outcomes("double_lift", {"actual": actual, "predicted": predicted, "current": current}, exposure, data)
    return double_lift_table(rows, bands)


def check_divisible(rows: dict[str, Floats]) -> None:
    for name in ("predicted", "current"):
        refuse_rows(name, rows[name], rows[name] <= 0, "is not positive", "A ratio of two models needs both above 0.")


def double_lift_table(rows: Parts[Totals], bands: int) -> pl.DataFrame:
    """`double_lift` of rows that are already checked."""
    rows.each(check_divisible)
    return pl.DataFrame(_columns(_banded(rows, "current", bands)))


def calibration(
    actual: Values,
    predicted: Values = None,
    *,
    exposure: Values | None = None,
    data: Data = None,
    bands: int = 10,
    level: float = 0.95,
) -> pl.DataFrame:
    """The bands of `lift`, with `ratio` = actual / predicted and its limits `lower` and `upper`.

    A band whose limits exclude 1 is mispriced by more than chance.

    Args:
        actual: Each row's outcome, as a total over its exposure; or a model, in place of all the arrays.
        predicted: Each row's predicted total, as `predict` gives it.
        exposure: Each row's exposure. Without it, a row is one unit.
        data: With names of columns in place of arrays, their table. With a model, other rows than those fitted.
        bands: How many, of about equal exposure. Ties may make them fewer.
        level: Of the limits.
    """
    check_share("level", level)
    check_count("bands", bands)
    rows = outcomes("calibration", {"actual": actual, "predicted": predicted}, exposure, data)
    return calibration_table(rows, bands, level)


def calibration_table(rows: Parts[Totals], bands: int, level: float = 0.95) -> pl.DataFrame:
    squared = rows.map(lambda own: own | {"squares": (own["actual"] - own["predicted"]) ** 2 / own.get("n", 1)})
    runs = _banded(squared, "exposure", bands)
    lower, upper = _limits_of_totals(runs.sums["actual"], runs.sums["squares"], level)
    predicted = np.where(runs.sums["predicted"] > 0, runs.sums["predicted"], np.nan)
    ratios = {"ratio": runs.sums["actual"] / predicted, "lower": lower / predicted, "upper": upper / predicted}
    return pl.DataFrame(_columns(runs) | ratios, nan_to_null=True)


def _banded(rows: Parts[Totals], divisor: str, bands: int) -> Runs:
    def keyed(own: Totals) -> Keyed:
        return own["predicted"] / own[divisor], own

    check_count("bands", bands)
    return Ranking.of(rows.map(keyed)).bands(bands)


def _columns(runs: Runs) -> dict[str, np.ndarray]:
    exposure = runs.sums["exposure"]
    sums = {name: runs.sums[name] for name in ("actual", "predicted", "current") if name in runs.sums}
    columns = {
        "band": np.arange(1, len(exposure) + 1),
        "n": runs.sums["n"].astype(np.int64),
        "lowest": runs.lowest,
        "highest": runs.highest,
        "exposure": exposure,
    }
    return columns | sums | {f"{name}_rate": total / exposure for name, total in sums.items()}


def _limits_of_totals(actual: Floats, squares: Floats, level: float) -> tuple[Floats, Floats]:
    """The exact Poisson limits for total / dispersion, scaled back: this serves counts and amounts alike.

    The dispersion is squared error over actual. A band's own is too low when it happens to miss the
    large claims, so that of all rows is its floor. A negative band, or no outcomes at all, gives NaN.
    """
    from scipy import special

    if actual.min() < 0 or not actual.any() or not squares.any():
        return np.full(len(actual), np.nan), np.full(len(actual), np.nan)
    own = np.divide(squares, actual, out=np.zeros(len(actual)), where=actual > 0)
    dispersion = np.maximum(own, squares.sum() / actual.sum())
    count, tail = actual / dispersion, (1 - level) / 2
    lower = np.where(count > 0, special.gammaincinv(count, tail), 0)
    return lower * dispersion, special.gammainccinv(count + 1, tail) * dispersion
