"""Many outcomes and predictions added up in pools of nearly equal rank, which is as fine as a picture can show."""

import numpy as np

from ratefit.arrays import Floats
from ratefit.design.chunks import over_chunks
from ratefit.evaluate.bands import check_divisible
from ratefit.evaluate.inputs import Values, as_numbers, events_and_scores, totals
from ratefit.evaluate.pooling import EXACT_ROWS, pool, sampled
from ratefit.evaluate.roc_curve import Roc, roc, roc_of_counts


def pooled_roc(actual: Values, score: Values) -> Roc:
    """`roc`, in which nearly equal scores tie if the rows are many."""
    events, scores = as_numbers(actual, "actual"), as_numbers(score, "score")
    if len(scores) <= EXACT_ROWS or len(events) != len(scores):
        return roc(events, scores)

    def plain(rows: slice) -> bool:
        return bool(((events[rows] == 0) | (events[rows] == 1)).all() and np.isfinite(scores[rows]).all())

    if not all(over_chunks(plain, len(scores))) or (events[sampled(len(scores))] == events[0]).all():
        # It names the fault, or leaves out the gaps.
        events, scores = events_and_scores(events, scores)  # type: ignore[assignment]
    (pooled,) = pool(lambda rows: (np.asarray(scores[rows], float), [None, events[rows]]), len(scores), ranks=True)
    values, firsts = np.unique(pooled.keys, return_index=True)
    rows, cases = (np.append(0, counts.cumsum()) for counts in np.add.reduceat(pooled.sums, firsts, axis=1))
    return roc_of_counts(values, cases, rows - cases)


def pooled_totals(given: dict[str, Values], exposure: Values | None) -> dict[str, Floats]:
    """`totals`, by pool if the rows are many. The rank is that of predicted over "current", or else over exposure."""
    rows = {name: as_numbers(values, name) for name, values in given.items()}
    time, size = None if exposure is None else as_numbers(exposure, "exposure"), len(rows["actual"])
    if size > EXACT_ROWS and _are_plain(list(rows.values()), time):
        some = sampled(size)  # enough for the caution about rates
        totals({name: values[some] for name, values in rows.items()}, None if time is None else time[some])
    else:
        rows = totals(rows, time)
        time = rows.pop("exposure")
    if "current" in rows:
        check_divisible(rows)
    if size <= EXACT_ROWS and time is not None:
        return rows | {"exposure": time}

    def read(part: slice) -> tuple[Floats, list[Floats | None]]:
        own, predicted = None if time is None else time[part], np.asarray(rows["predicted"][part], float)
        divisor = rows["current"][part] if "current" in rows else own
        return predicted if divisor is None else predicted / divisor, [own, *(values[part] for values in rows.values())]

    (pooled,) = pool(read, len(rows["actual"]), ranks=True)
    return dict(zip(["exposure", *rows], pooled.sums))


def _are_plain(columns: list[Floats], exposure: Floats | None) -> bool:
    """Whether they are of one length and finite, and every row has some exposure."""
    size = len(columns[0])
    if any(len(values) != size for values in (*columns, exposure) if values is not None):
        return False

    def plain(rows: slice) -> bool:
        finite = all(np.isfinite(values[rows]).all() for values in columns)
        return finite and (exposure is None or 0 < exposure[rows].min() <= exposure[rows].max() < np.inf)

    return all(over_chunks(plain, size))
