"""Columns that give the outcome away, and so would flatter a model that could not be used."""

import numpy as np
import polars as pl

from ratefit.arrays import Floats, Ints
from ratefit.data.columns import value_codes
from ratefit.errors import counted
from ratefit.study.proposal.columns import Column
from ratefit.study.proposal.outcome import Outcome, is_outcome

# A class of rows gives the outcome away if it has under this share of the events, or non-events, that it should.
_NEXT_TO_NONE = 0.02
# Or this, if it is a value that many rows share among many others: a filler, which a true value may happen to equal.
_NEXT_TO_NONE_FOR_FILLER = 0.1
# It should have had at least this many, so that chance is ruled out, and this share of them all.
_LEAST_EXPECTED, _LEAST_SHARE = 20, 0.02
_SAME_ORDER = 0.995
_MOST_CLASSES = 20
_ROWS_RANKED = 20_000


def leak(column: Column, outcome: Outcome) -> str | None:
    """Why the column must be left out, if it must."""
    if found := _by_values(column, outcome):
        return f"gives the outcome away: {found}"
    for role in (outcome.response, outcome.amount, outcome.exposure):
        if role is not None and not column.is_axis and _in_same_order(column, role):
            return f"is {role.name} in another form"
    if column.suggests("prediction") and column.is_number and column.distinct > _MOST_CLASSES:
        return "is named like a prediction of the outcome"
    is_result = column.is_number and outcome.counts_events and (column.present == 0).mean() > 0.25
    if column.suggests("afterwards") or (is_result and (is_outcome(column) or _is_sibling(column, outcome))):
        return "is named like another outcome, known only afterwards"
    return None


def _is_sibling(column: Column, outcome: Outcome) -> bool:
    """Such as the count or the cost of another kind of claim."""
    if column.suggests("history"):
        return False
    return any(column.suggests(hint) and any(c.suggests(hint) for c in outcome.columns) for hint in ("count", "amount"))


def _by_values(column: Column, outcome: Outcome) -> str | None:
    if not outcome.counts_events:
        return _by_ranges(column, outcome.response)
    y = outcome.response.numbers
    exposure = np.ones(len(y)) if outcome.exposure is None else np.nan_to_num(outcome.exposure.numbers)
    happened, known = y > 0, ~np.isnan(y) & (exposure > 0)
    if not known.any():
        return None
    classes, happened, exposure = _classes(column)[known], happened[known], exposure[known]
    rows, events = np.bincount(classes), np.bincount(classes, happened)
    # A row's chance of an event grows with its exposure, so small rows with none are no surprise.
    total = y[known].sum() if outcome.family == "poisson" else happened.sum()
    chance = -np.expm1(-exposure * total / exposure.sum())
    by_exposure = np.bincount(classes, chance) * happened.sum() / max(chance.sum(), 1e-300)
    expected = (
        np.minimum(by_exposure, rows * happened.mean()),
        np.minimum(rows - by_exposure, rows * (~happened).mean()),
    )
    name = outcome.response.name
    is_filler = (np.arange(len(rows)) > _MOST_CLASSES) & (not column.is_text)
    most = np.where(is_filler, _NEXT_TO_NONE_FOR_FILLER, _NEXT_TO_NONE)
    if (never := _lacking(events, expected[0], most)).any():
        return f"it picks out {counted(rows[never].sum())}, and {name} is 0 in {_nearly(events[never])} of them"
    if (always := _lacking(rows - events, expected[1], most, share=0)).any():
        misses = (rows - events)[always]
        return f"it picks out {counted(rows[always].sum())}, and {name} is above 0 in {_nearly(misses)} of them"
    is_exact = ((events == 0) | (events == rows)).all() and np.count_nonzero(rows) <= len(classes) / 5
    return f"it tells exactly where {name} is above 0" if is_exact and 0 < happened.sum() < len(classes) else None


def _by_ranges(column: Column, response: Column) -> str | None:
    """Such as a band of the claim's size."""
    if not 1 < column.distinct <= min(_MOST_CLASSES, response.distinct / 5):
        return None
    y = pl.col("y")
    pairs = pl.DataFrame({"class": column.values, "y": response.values}).drop_nulls()
    ranges = pairs.group_by("class").agg(low=y.min(), high=y.max(), rows=pl.len()).sort("low")
    is_cut = (ranges["low"][1:] > ranges["high"][:-1]).all() and (ranges["rows"] >= _LEAST_EXPECTED).sum() > 1
    return f"each of its values has a range of {response.name} to itself" if is_cut else None


def _lacking(seen: np.ndarray, expected: Floats, most: Floats, share: float = _LEAST_SHARE) -> np.ndarray:
    return (expected >= max(_LEAST_EXPECTED, share * seen.sum())) & (seen <= most * expected)


def _nearly(exceptions: Floats) -> str:
    return f"all but {exceptions.sum():,.0f}" if exceptions.any() else "all"


def _classes(column: Column) -> Ints:
    """Each value or, for many, bands of about equal size. Gaps, and a value that many rows share, stand alone."""
    codes = value_codes(column.values)
    counts = np.bincount(codes)
    if len(counts) <= _MOST_CLASSES or column.is_text:
        return codes
    bands = (np.cumsum(counts) - counts) * _MOST_CLASSES // len(codes)
    alone = counts * _MOST_CLASSES >= len(codes)
    alone[0] |= column.values.has_nulls()
    return np.where(alone, _MOST_CLASSES + np.cumsum(alone), bands)[codes]


def _in_same_order(column: Column, other: Column) -> bool:
    if not column.is_number or min(column.distinct, other.distinct) < 8:
        return False
    pair = pl.DataFrame({"x": column.numbers, "y": other.numbers}).gather_every(len(column.values) // _ROWS_RANKED + 1)
    found = pair.drop_nans().select(pl.corr("x", "y", method="spearman")).item()
    # A close predictor is no leak. A transformation of the outcome has about as many values as the outcome has.
    return found is not None and abs(found) > _SAME_ORDER and 0.5 < column.distinct / other.distinct < 2
