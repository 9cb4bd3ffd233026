"""Effects as differences between the linear predictors of two made-up rows, so that any coding reads alike."""

from dataclasses import dataclass

import numpy as np

from ratefit.arrays import Floats, Ints
from ratefit.design.build import build_design
from ratefit.explore.explanation.axes import Axis
from ratefit.explore.explanation.scales import Scale, predicted
from ratefit.inference.contrasts import contrasts
from ratefit.model.model import Model
from ratefit.model.predictor import Rows
from ratefit.significance import critical_value

_MOST_EFFECTS = 5_000  # of one predictor; past it, they are given at one value of those that it interacts with
_CHUNK_CELLS = 1 << 21


@dataclass(frozen=True)
class Effect:
    """Of moving `predictor` from `start` to `end`, `where` those that it interacts with have stated values.

    `before` and `after` are what the model predicts at the two, with all else at its reference. `status` is "clear" if
    the interval leaves out no effect, or "unclear", "no interval", "aliased", "unbounded" or, where an elastic net
    removed it, "zeroed".
    """

    predictor: str
    start: str
    end: str
    where: str
    measure: str
    estimate: float
    lower: float
    upper: float
    before: float
    after: float
    status: str


def partners_of(model: Model, axes: list[Axis]) -> list[list[int]]:
    """For each axis, those that it shares a term with."""
    place = {node: k for k, axis in enumerate(axes) for node in axis.values}
    partners: list[set[int]] = [set() for _ in axes]
    for term in model.predictor.coding.terms.terms:
        for node in term:
            partners[place[node]].update(place[other] for other in term)
    return [sorted(others - {k}) for k, others in enumerate(partners)]


def effects_of(model: Model, scale: Scale, axes: list[Axis], level: float) -> list[list[Effect]]:
    """Those of each axis."""
    partners = partners_of(model, axes)
    pairs = [
        (k, context, end)
        for k, axis in enumerate(axes)
        for context in _contexts(axes, k, partners[k])
        for end in axis.ends
    ]
    found: list[list[Effect]] = [[] for _ in axes]
    covariance = model.predictor.covariance
    size = _CHUNK_CELLS // max(0 if covariance is None else covariance.root.shape[1], len(axes), 1)
    for chunk in (pairs[first : first + size] for first in range(0, len(pairs), size)):
        starts = np.array([context for _, context, _ in chunk])
        ends = starts.copy()
        ends[np.arange(len(chunk)), [k for k, _, _ in chunk]] = [end for _, _, end in chunk]
        figures, statuses = _contrasts(model, scale, _rows(model, axes, np.vstack([starts, ends])), level)
        for (k, context, end), row, status in zip(chunk, figures.T.tolist(), statuses):
            axis = axes[k]
            where = " and ".join(f"{axes[p].name} is {axes[p].labels[context[p]]}" for p in partners[k])
            names = (axis.name, axis.labels[axis.start], axis.labels[end], where, scale.measure)
            found[k].append(Effect(*names, *row, status))  # type: ignore[call-arg]
    return found


def _contexts(axes: list[Axis], own: int, partners: list[int]) -> list[tuple[int, ...]]:
    """A point on every axis: the reference, and then with each partner moved in turn."""
    reference = tuple(axis.start for axis in axes)
    moved = [(*reference[:p], point, *reference[p + 1 :]) for p in partners for point in axes[p].contexts]
    if len(moved) * len(axes[own].ends) > _MOST_EFFECTS:
        return [reference]
    return list(dict.fromkeys(moved if len(partners) == 1 else [reference, *moved]))


def _rows(model: Model, axes: list[Axis], points: Ints) -> Rows:
    values = {node: value.take(points[:, k]) for k, axis in enumerate(axes) for node, value in axis.values.items()}
    return Rows(build_design(model.predictor.coding, values, len(points), centre=False), None, None, len(points), None)


def _contrasts(model: Model, scale: Scale, rows: Rows, level: float) -> tuple[Floats, list[str]]:
    """The second half of the rows against the first."""
    predictor, half = model.predictor, rows.height // 2
    found = contrasts(model, rows, np.arange(rows.height) % half)
    change = np.where(found.unbounded, np.nan, found.change)
    margin = found.error * (critical_value(level, model.df_test) if model.df_test > 0 else np.nan)
    statuses = np.select(
        [found.aliased, found.unbounded, found.zeroed, np.isnan(margin), np.abs(change) > margin],
        ["aliased", "unbounded", "zeroed", "no interval", "clear"],
        "unclear",
    )
    limits = scale.effect(np.array([change, change - margin, change + margin])[:, half:])
    unknown = rows.along(predictor.aliasing) | rows.along(predictor.separation)
    means = predicted(model, scale, np.where(unknown, np.nan, rows.times(predictor.beta)).reshape(2, half))
    return np.vstack([limits, means]), statuses[half:].tolist()
