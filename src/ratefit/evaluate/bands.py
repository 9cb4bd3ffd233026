"""Actual against predicted in bands of equal exposure: lift, double lift and calibration.

Everywhere `actual` and the predictions are each row's totals, as `predict` gives them.
"""

import numpy as np
import polars as pl

from ratefit.arrays import Floats
from ratefit.errors import check_count, check_share
from ratefit.evaluate.inputs import Values, refuse_rows, totals
from ratefit.evaluate.ranking import Pools, equal_bands


def lift(actual: Values, predicted: Values, *, exposure: Values | None = None, bands: int = 10) -> pl.DataFrame:
    """Actual against predicted, in bands of rising predicted / exposure.

    The columns are `band`, `n`, the `lowest` and `highest` rate, `exposure`, `actual`, `predicted`, `actual_rate`,
    `predicted_rate`, and `lift`, which is the band's actual rate over that of all rows.

    Args:
        actual: Each row's outcome, as a total over its exposure.
        predicted: Each row's predicted total, as `predict` gives it.
        exposure: Each row's exposure. Without it, a row is one unit.
        bands: How many, of about equal exposure. Ties may make them fewer.
    """
    return lift_table(totals({"actual": actual, "predicted": predicted}, exposure), bands)


def lift_table(rows: dict[str, Floats], bands: int) -> pl.DataFrame:
    """`lift` of rows that are already checked."""
    _, table = _banded(rows, rows["predicted"] / rows["exposure"], bands)
    overall = pl.col("actual").sum() / pl.col("exposure").sum()
    return table.with_columns(lift=pl.when(overall != 0).then(pl.col("actual_rate") / overall))


def double_lift(
    actual: Values, predicted: Values, current: Values, *, exposure: Values | None = None, bands: int = 10
) -> pl.DataFrame:
    """Bands by rising predicted / current: where two models disagree, the better one follows the actual rate.

    Neither is rescaled. The columns are `band`, `n`, the `lowest` and `highest` ratio, `exposure`, `actual`,
    `predicted`, `current`, `actual_rate`, `predicted_rate` and `current_rate`.

    Args:
        actual: Each row's outcome, as a total over its exposure.
        predicted: Each row's predicted total, as `predict` gives it.
        current: Each row's total under the other model.
        exposure: Each row's exposure. Without it, a row is one unit.
        bands: How many, of about equal exposure. Ties may make them fewer.
    """
    rows = totals({"actual": actual, "predicted": predicted, "current": current}, exposure)
    check_divisible(rows)
    return double_lift_table(rows, bands)


def check_divisible(rows: dict[str, Floats]) -> None:
    for name in ("predicted", "current"):
        refuse_rows(name, rows[name], rows[name] <= 0, "is not positive", "A ratio of two models needs both above 0.")


def double_lift_table(rows: dict[str, Floats], bands: int) -> pl.DataFrame:
    """`double_lift` of rows that are already checked."""
    return _banded(rows, rows["predicted"] / rows["current"], bands)[1]


def calibration(
    actual: Values, predicted: Values, *, exposure: Values | None = None, bands: int = 10, level: float = 0.95
) -> pl.DataFrame:
    """The bands of `lift`, with `ratio` = actual / predicted and its limits `lower` and `upper`.

    A band whose limits exclude 1 is mispriced by more than chance.

    Args:
        actual: Each row's outcome, as a total over its exposure.
        predicted: Each row's predicted total, as `predict` gives it.
        exposure: Each row's exposure. Without it, a row is one unit.
        bands: How many, of about equal exposure. Ties may make them fewer.
        level: Of the limits.
    """
    check_share("level", level)
    rows = totals({"actual": actual, "predicted": predicted}, exposure)
    pools, table = _banded(rows, rows["predicted"] / rows["exposure"], bands)
    lower, upper = _limits_of_totals(rows, pools, level)
    ratios = {"ratio": table["actual"], "lower": pl.Series(lower), "upper": pl.Series(upper)}
    return table.with_columns(
        pl.when(pl.col("predicted") > 0).then(total / pl.col("predicted")).fill_nan(None).alias(name)
        for name, total in ratios.items()
    )


def _banded(rows: dict[str, Floats], keys: Floats, bands: int) -> tuple[Pools, pl.DataFrame]:
    check_count("bands", bands)
    pools = equal_bands(keys, rows["exposure"], bands)
    exposure = pools.sums(rows["exposure"])
    sums = {name: pools.sums(values) for name, values in rows.items() if name != "exposure"}
    columns = {
        "band": np.arange(1, len(exposure) + 1),
        "n": pools.sizes,
        "lowest": pools.keys[pools.starts],
        "highest": pools.keys[pools.starts + pools.sizes - 1],
        "exposure": exposure,
    }
    return pools, pl.DataFrame(columns | sums | {f"{name}_rate": total / exposure for name, total in sums.items()})


def _limits_of_totals(rows: dict[str, Floats], pools: Pools, level: float) -> tuple[Floats, Floats]:
    """The exact Poisson limits for total / dispersion, scaled back: this serves counts and amounts alike.

    The dispersion is squared error over actual. A band's own is too low when it happens to miss the
    large claims, so that of all rows is its floor. A negative band, or no outcomes at all, gives NaN.
    """
    from scipy import special

    actual = pools.sums(rows["actual"])
    squares = pools.sums((rows["actual"] - rows["predicted"]) ** 2)
    if actual.min() < 0 or not actual.any() or not squares.any():
        return np.full(len(actual), np.nan), np.full(len(actual), np.nan)
    own = np.divide(squares, actual, out=np.zeros(len(actual)), where=actual > 0)
    dispersion = np.maximum(own, squares.sum() / actual.sum())
    count, tail = actual / dispersion, (1 - level) / 2
    lower = np.where(count > 0, special.gammaincinv(count, tail), 0)
    return lower * dispersion, special.gammainccinv(count + 1, tail) * dispersion
