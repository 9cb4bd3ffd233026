"""The functions whose terms are penalised: smooth curves, credibility factors and fused levels."""

from dataclasses import replace

import numpy as np

from ratefit.arrays import Floats
from ratefit.formula.bases import Basis, Smooth
from ratefit.formula.call import Call
from ratefit.formula.curves import curve
from ratefit.formula.distinct import code_type
from ratefit.formula.factors import date_labels
from ratefit.formula.levels import MAX_FUSED_LEVELS, level_label
from ratefit.formula.observed import Observed
from ratefit.formula.values import Factor, Numbers, Value

MAX_BASIS = 200
_DIRECTIONS = {"increasing": 1, "decreasing": -1}


def smooth(call: Call, x: Value, k: Value | None = None, monotone: Value | None = None) -> Value:
    size = 10 if k is None else call.whole("k", k, 4, MAX_BASIS)
    if monotone is not None and not (isinstance(monotone, str) and monotone in _DIRECTIONS):
        raise call.error('monotone must be "increasing" or "decreasing".')

    def learner(observed: Observed) -> Basis:
        if (count := len(observed.distinct(size))) < size:
            way_out = f"Write k = {count} or less" if count >= 4 else "Use factor()"
            raise call.error(f"k = {size} needs as many distinct values, and there are {count}. {way_out}.")
        bare = Smooth.spanning(*observed.range, size, _DIRECTIONS.get(str(monotone), 0))
        return replace(bare, centres=tuple((observed.total(bare.totals) / observed.count).tolist()))

    return curve(call, x, learner)


def cred(call: Call, x: Value) -> Value:
    return replace(call.factor(x), declared=True)


def fuse(call: Call, x: Value, bins: Value | None = None, ordered: Value | None = None) -> Value:
    """The finest bands or levels, which the fit then merges. A band's label is the value that it starts at.

    What it learns is how they may merge: as a "number" or a "date", or as "ordered" or "unordered" levels.
    """
    if not isinstance(x, Numbers) or x.kind == "condition":
        if bins is not None:
            raise call.error("bins is for numbers. A factor's own levels are fused.")
        banded = call.node.subject.calls("band", "cut")
        call.learn(lambda: "ordered" if call.flag("ordered", ordered, banded) else "unordered")
        return call.factor(x)
    if not call.flag("ordered", ordered, True):
        raise call.error("numbers are fused in their order. For codes, write fuse(factor(x)).")
    numbers, most = call.rows(x), 100 if bins is None else call.whole("bins", bins, 2, MAX_FUSED_LEVELS)
    call.learn(lambda: numbers.kind)
    starts = np.array(call.learn(lambda: _band_starts(call.observed(numbers), most).tolist(), "starts"))
    if numbers.kind == "date":
        starts = np.unique(np.floor(starts))
    labels = date_labels(call, starts.tolist()) if numbers.kind == "date" else map(level_label, starts)
    labels = list(dict.fromkeys(labels))
    # The bands are cut where their labels say, so that the formula of the result cuts them alike.
    edges = starts if numbers.kind == "date" else numbers.stored([float(label) for label in labels])
    codes = np.searchsorted(edges[1:], numbers.values, "right").astype(code_type(len(labels)))
    codes[~np.isfinite(numbers.values)] = -1
    return Factor(codes, tuple(labels))


def _band_starts(observed: Observed, most: int) -> Floats:
    """Every value, or if there are too many, the roundest number near each quantile."""
    if len(values := observed.distinct(most + 1)) <= most:
        return values
    starts = np.unique(observed.quantiles(np.linspace(0, 1, most + 1)))
    middles = (starts[1:] + starts[:-1]) / 2
    return np.unique([starts[0], *map(_roundest, middles[:-1], middles[1:])])


def _roundest(low: float, high: float) -> float:
    first = -int(np.ceil(np.log10(max(abs(low), abs(high))))) - 1
    roundings = (round(float(low + high) / 2, digits) + 0.0 for digits in range(first, first + 17))
    return next((number for number in roundings if low < number <= high), high)
