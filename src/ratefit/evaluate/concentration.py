"""The Lorenz curve of outcomes ordered by predicted rate, and its Gini index."""

import numpy as np
import polars as pl

from ratefit.arrays import Floats
from ratefit.data.frames import Data
from ratefit.design.chunks import over_chunks
from ratefit.errors import RatefitError
from ratefit.evaluate.inputs import Totals, Values, refuse_partitions, totals
from ratefit.evaluate.outcomes import outcomes
from ratefit.evaluate.runs import Ranking
from ratefit.partitions.parts import Parts, Whole


def lorenz(actual: Values, predicted: Values, *, exposure: Values | None = None) -> pl.DataFrame:
    """The Lorenz curve: `exposure_share` and `actual_share`, from the lowest predicted rate.

    It runs from (0, 0) to (1, 1), with a point for each distinct predicted / exposure.

    Args:
        actual: Each row's outcome, as a total over its exposure.
        predicted: Each row's predicted total, as `predict` gives it.
        exposure: Each row's exposure. Without it, a row is one unit.
    """
    refuse_partitions("lorenz", actual, predicted, exposure)
    rows = Whole(totals({"actual": actual, "predicted": predicted}, exposure))
    return pl.DataFrame(dict(zip(("exposure_share", "actual_share"), lorenz_curve(rows, "predicted"))))


def gini(
    actual: Values,
    predicted: Values = None,
    *,
    exposure: Values | None = None,
    data: Data = None,
    normalize: bool = False,
) -> float:
    """The Gini index: one less twice the area under `lorenz`.

    It is 0 for a flat rate, and negative for a ranking that is backwards. A model, or names of columns, may stand
    for the arrays, as in `lift`. In partitions with over 100,000 different rates, the index is within 0.00005.

    Args:
        actual: Each row's outcome, as a total over its exposure.
        predicted: Each row's predicted total, as `predict` gives it.
        exposure: Each row's exposure. Without it, a row is one unit.
        data: With names of columns in place of arrays, their table. With a model, other rows than those fitted.
        normalize: Divide by the index of a ranking by the actual rates themselves. For outcomes of 0 and 1 with no
            exposure, that gives 2 AUC − 1.
    """
    rows = outcomes("gini", {"actual": actual, "predicted": predicted}, exposure, data)
    index = gini_index(*lorenz_curve(rows, "predicted"))
    if not normalize:
        return index
    best = gini_index(*lorenz_curve(rows, "actual"))
    if best <= 0:
        raise RatefitError("'actual' has the same rate in every row, so no ranking is best. Use normalize=False.")
    return index / best


def lorenz_curve(rows: Parts[Totals], ranked_by: str) -> tuple[Floats, Floats]:
    """The running shares of exposure and of actual, from rows that are already checked."""
    total = rows.total(lambda own: own["actual"].sum())
    if total <= 0:
        raise RatefitError(f"'actual' adds up to {total:g}, so it has no shares. Use rows that hold some claims.")
    ties = Ranking.of(
        rows.map(lambda own: (own[ranked_by] / own["exposure"], {n: own[n] for n in ("exposure", "actual")}))
    ).ties()
    return _running_share(ties["exposure"]), _running_share(ties["actual"])


def _running_share(amounts: Floats) -> Floats:
    shares = np.zeros(len(amounts) + 1)
    np.cumsum(amounts, out=shares[1:])
    shares /= shares[-1]
    return shares


def gini_index(exposure_share: Floats, actual_share: Floats) -> float:
    def area(rows: slice) -> float:
        x, y = (shares[rows.start : rows.stop + 1] for shares in (exposure_share, actual_share))
        return float(np.einsum("i,i", x[1:] - x[:-1], y[1:] + y[:-1]))

    return 1 - sum(over_chunks(area, len(exposure_share) - 1))
