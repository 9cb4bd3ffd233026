"""Effects as differences between the linear predictors of two made-up rows, so that any coding reads alike."""

from dataclasses import dataclass, replace

import numpy as np

from ratefit.arrays import Floats, Ints
from ratefit.design.build import build_design
from ratefit.design.design import Design
from ratefit.explore.explanation.axes import Axis
from ratefit.explore.explanation.scales import Scale, predicted
from ratefit.model.model import Model
from ratefit.model.predictor import Predictor, Rows
from ratefit.significance import critical_value

_MOST_EFFECTS = 5_000  # of one predictor; past it, they are given at one value of those that it interacts with
_CHUNK_CELLS = 1 << 21


@dataclass(frozen=True)
class Effect:
    """Of moving `predictor` from `start` to `end`, `where` those that it interacts with have stated values.

    `before` and `after` are what the model predicts at the two, with all else at its reference. `status` is "clear" if
    the interval leaves out no effect, or "unclear", "no interval", "aliased" or "unbounded".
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
    size = max(1, _CHUNK_CELLS // max(model.predictor.coding.width, 1))
    for chunk in (pairs[first : first + size] for first in range(0, len(pairs), size)):
        starts = np.array([context for _, context, _ in chunk])
        ends = starts.copy()
        ends[np.arange(len(chunk)), [k for k, _, _ in chunk]] = [end for _, _, end in chunk]
        figures, statuses = _contrasts(model, scale, _design(model, axes, starts), _design(model, axes, ends), level)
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


def _design(model: Model, axes: list[Axis], points: Ints) -> Design:
    values = {node: value.take(points[:, k]) for k, axis in enumerate(axes) for node, value in axis.values.items()}
    return build_design(model.predictor.coding, values, len(points), centre=False, whole=True)


def _rows(design: Design) -> Rows:
    return Rows(design, None, None, len(design), None)


def _eta(predictor: Predictor, design: Design) -> Floats:
    rows = _rows(design)
    unknown = rows.along(predictor.aliasing) | rows.along(predictor.separation)
    return np.where(unknown, np.nan, predictor.beta @ design.dense)


def _contrasts(model: Model, scale: Scale, start: Design, end: Design, level: float) -> tuple[Floats, list[str]]:
    predictor = model.predictor
    layout = replace(end.layout, extent=np.maximum(start.layout.extent, end.layout.extent))
    contrast = replace(end, layout=layout, dense=end.dense - start.dense)
    change, margin = _eta(predictor, contrast), np.full(len(contrast), np.nan)
    if (covariance := predictor.covariance) is not None and model.df_test > 0:
        variances = covariance.diagonal @ contrast.dense**2 + ((covariance.root.T @ contrast.dense) ** 2).sum(axis=0)
        margin = critical_value(level, model.df_test) * np.sqrt(variances)
    statuses = np.select(
        [_rows(contrast).along(predictor.aliasing), np.isnan(change), np.isnan(margin), np.abs(change) > margin],
        ["aliased", "unbounded", "no interval", "clear"],
        "unclear",
    )
    limits = scale.effect(np.array([change, change - margin, change + margin]))
    means = predicted(model, scale, np.array([_eta(predictor, start), _eta(predictor, end)]))
    return np.vstack([limits, means]), statuses.tolist()
