"""Where Newton's method starts."""

from dataclasses import dataclass, replace

import numpy as np

from ratefit.arrays import Floats, Mask
from ratefit.errors import RatefitError
from ratefit.solver.inverse import invert, screen
from ratefit.solver.newton import TOLERANCE, approach, reach
from ratefit.solver.problem import Point, Problem

_SAMPLE_FROM_ROWS = 60_000
_SAMPLE_STRIDE = 16


@dataclass(frozen=True)
class Start:
    """In the working basis. `sound`: the columns are known to be well conditioned. `final`: one pass should do."""

    beta: Floats
    sound: bool = False
    final: bool = False


def starts_at_mean(problem: Problem) -> bool:
    """Whether the intercept alone gives a start that is sure to be in range."""
    layout = problem.design.layout
    plain = layout.intercept and (layout.change is None or 0 not in layout.change.columns)
    return plain and (problem.offset is None or (bool(problem.family.link.limits) and _unbounded(problem)))


def _unbounded(problem: Problem) -> bool:
    return not problem.family.is_binomial or 1 in problem.family.link.limits


def _typical_eta(problem: Problem) -> float:
    """The link of the mean response, less a typical offset."""
    family, weights = problem.family, problem.weights
    mean = float(np.average(problem.y, weights=weights))
    if family.link.name != "identity" and mean <= 0:
        mean = np.abs(problem.y).mean() or 1.0
    eta = float(family.link.link(np.asarray(min(mean, 1 - 1e-9) if family.is_binomial else mean)))
    if problem.offset is None or not family.link.limits:
        return eta
    top = problem.offset.max()
    return eta - top - float(np.log(np.average(np.exp(problem.offset - top), weights=weights)))


def mean_start(problem: Problem) -> Floats:
    beta = np.zeros(problem.design.layout.width)
    beta[0] = _typical_eta(problem)
    return beta


def projected_start(problem: Problem, active: Mask) -> Point:
    """The least-squares fit to a constant η, pushed away from the edge of the range until every mean is inside."""
    inverse = screen(problem.gram(problem.weights), active, np.inf).inverse
    offset = np.zeros(len(problem.y)) if problem.offset is None else problem.offset
    weights = 1.0 if problem.weights is None else problem.weights
    constant = inverse.times(problem.transposed(weights * np.ones(len(problem.y))))
    level = _typical_eta(replace(problem, offset=None))
    beta = level * constant - inverse.times(problem.transposed(weights * offset))
    for push in (0, *2.0 ** np.arange(-2, 40)):
        point = problem.evaluate(beta + push * level * constant, "expected")
        if point.valid:
            return point
    raise RatefitError(
        f"No coefficients were found that keep every {problem.family.name} mean in range with the "
        f"{problem.family.link.name} link. Check the offset, add an intercept, or use the family's default link."
    )


def sample_start(problem: Problem) -> Start | None:
    """Fit a sample of a large problem, and carry on from there with the sample's curvature."""
    rows, layout = len(problem.y), problem.design.layout
    if rows < max(_SAMPLE_FROM_ROWS, 200 * layout.width) or not problem.family.link.limits:
        return None
    if not starts_at_mean(problem) or not _unbounded(problem):
        return None
    sample = _sample(problem)
    every = np.ones(layout.width, bool)
    point = sample.evaluate(mean_start(sample), "expected")
    if not point.valid or point.gram is None:
        return None
    sound = bool((point.gram.squares() > 0).all()) and not len(screen(point.gram, every).suspects)
    # The damping keeps a level with few claims in the sample from running away.
    noise = point.pearson / rows if problem.family.estimates_dispersion else 1.0
    damping = 0.1 * _SAMPLE_STRIDE * noise * layout.extent**2 * (layout.centres == 0)
    for _ in range(8):
        assert point.gram is not None
        inverse = invert(point.gram.plus_diagonal(damping + 1e-8 * point.gram.squares() + 1e-200), every)
        if inverse is None:
            break
        step = inverse.times(point.gradient)
        if (moved := reach(sample, point.beta, step)) < 0.2:
            if not sound or (undamped := invert(point.gram, every)) is None:
                return Start(point.beta + step, sound)
            beta, left = approach(problem, point.beta + step, undamped)
            return Start(beta, sound, left <= TOLERANCE)
        for shortening in (max(1, moved / 3), max(4, moved)):
            trial = sample.evaluate(point.beta + step / shortening, "observed" if moved < 2 else "expected")
            if trial.valid and trial.deviance < point.deviance:
                break
        else:
            break
        point = trial
    return Start(point.beta, sound)


def _sample(problem: Problem) -> Problem:
    """A weighted sample that keeps the rare non-zero responses, which hold most of the information."""
    rows = len(problem.y)
    stride = max(_SAMPLE_STRIDE, rows // max(1 << 17, 100 * problem.design.layout.width))

    def thinned(count: int, step: int) -> np.ndarray:
        """Every step-th, jittered so as not to fall in with a cycle in the data."""
        places = np.arange(count // step)
        return places * step + (places * 2654435761 >> 16) % step

    events = np.flatnonzero(problem.y != 0)
    event_stride = max(1, min(stride, round(len(events) * stride / rows)))
    others = thinned(rows, stride)
    others, events = others[problem.y[others] == 0], events[thinned(len(events), event_stride)]
    sample = problem.take(np.concatenate([events, others]))
    weights = np.repeat([float(event_stride), stride], [len(events), len(others)])
    return replace(sample, weights=weights if sample.weights is None else weights * sample.weights)
