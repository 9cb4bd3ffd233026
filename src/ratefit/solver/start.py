"""Where Newton's method starts."""

from dataclasses import dataclass, replace

import numpy as np

from ratefit.arrays import Floats, Ints, Mask
from ratefit.errors import RatefitError
from ratefit.partitions.parts import starts
from ratefit.solver.inverse import invert, screen
from ratefit.solver.newton import TOLERANCE, approach, reach
from ratefit.solver.problem import AnyProblem, Point, Problem, weighted_sum

_SAMPLE_FROM_ROWS = 60_000
_SAMPLE_STRIDE = 16


@dataclass(frozen=True)
class Start:
    """In the working basis. `sound`: the columns are known to be well conditioned. `final`: one pass should do."""

    beta: Floats
    sound: bool = False
    final: bool = False


def starts_at_mean(problem: AnyProblem) -> bool:
    """Whether the intercept alone gives a start that is sure to be in range."""
    layout = problem.layout
    plain = layout.intercept and (layout.change is None or 0 not in layout.change.columns)
    return plain and (not problem.has_offset or (bool(problem.family.link.limits) and _unbounded(problem)))


def _unbounded(problem: AnyProblem) -> bool:
    return not problem.family.is_binomial or 1 in problem.family.link.limits


def _typical_link(problem: AnyProblem) -> float:
    """The link of the mean response."""
    family = problem.family
    mean = problem.parts.total(lambda part: weighted_sum(part.y, part.weights)) / problem.total_weight
    if family.link.name != "identity" and mean <= 0:
        mean = problem.parts.total(lambda part: np.abs(part.y).sum()) / problem.size or 1.0
    return float(family.link.link(np.asarray(min(mean, 1 - 1e-9) if family.is_binomial else mean)))


def _typical_offset(problem: AnyProblem) -> float:
    """The logarithm of the mean of its exponential."""

    def log_total(part: Problem) -> float:
        if not part.size:
            return -np.inf
        offset = np.zeros(part.size) if part.offset is None else part.offset
        return float((top := offset.max()) + np.log(weighted_sum(np.exp(offset - top), part.weights)))

    return float(problem.parts.total(log_total, np.logaddexp) - np.log(problem.total_weight))


def mean_start(problem: AnyProblem) -> Floats:
    beta = np.zeros(problem.layout.width)
    beta[0] = _typical_link(problem)
    if problem.has_offset and problem.family.link.limits:
        beta[0] -= _typical_offset(problem)
    return beta


def mean_is_best(problem: AnyProblem) -> bool:
    """Whether `mean_start` is already the fit of an intercept alone."""
    family = problem.family
    if problem.has_offset:
        return family.is_canonical and family.link.name == "log"
    return family.is_least_squares or (family.power > 0 and family.link.name in ("log", "logit"))


def projected_start(problem: AnyProblem, active: Mask) -> Point:
    """The least-squares fit to a constant η, pushed away from the edge of the range until every mean is inside."""
    inverse = screen(problem.prior_gram(), active, np.inf).inverse
    constant = inverse.times(problem.column_totals(lambda part: np.ones(part.size)))
    offsets = problem.column_totals(lambda part: np.zeros(part.size) if part.offset is None else part.offset)
    level = _typical_link(problem)
    beta = level * constant - inverse.times(offsets)
    for push in (0, *2.0 ** np.arange(-2, 40)):
        point = problem.evaluate(beta + push * level * constant, "expected")
        if point.valid:
            return point
    raise RatefitError(
        f"No coefficients were found that keep every {problem.family.name} mean in range with the "
        f"{problem.family.link.name} link. Check the offset, add an intercept, or use the family's default link."
    )


def sample_start(problem: AnyProblem) -> Start | None:
    """Fit a sample of a large problem, and carry on from there with the sample's curvature."""
    rows, layout = problem.size, problem.layout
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


def _sample(problem: AnyProblem) -> AnyProblem:
    """A weighted sample that keeps the rare non-zero responses, which hold most of the information."""
    rows, event_counts = problem.size, problem.parts.each(lambda part: int(np.count_nonzero(part.y != 0)))
    stride, all_events = max(_SAMPLE_STRIDE, rows // max(1 << 17, 100 * problem.layout.width)), sum(event_counts)
    event_stride = max(1, min(stride, round(all_events * stride / rows)))

    def own(part: Problem, before: tuple[int, int]) -> Problem:
        events, others = np.flatnonzero(part.y != 0), _thinned(before[0], part.size, rows, stride)
        others, events = others[part.y[others] == 0], events[_thinned(before[1], len(events), all_events, event_stride)]
        sample = part.take(np.concatenate([events, others]))
        weights = np.repeat([float(event_stride), stride], [len(events), len(others)])
        return replace(sample, weights=weights if sample.weights is None else weights * sample.weights)

    return problem.with_parts(problem.parts.paired(list(zip(starts(problem.sizes), starts(event_counts))), own).kept())


def _thinned(start: int, count: int, total: int, step: int) -> Ints:
    """Of every step-th in the `total`, those in a run of `count`. They are jittered, so as not to follow a cycle."""
    places = np.arange(start // step, min(total, start + count + step - 1) // step)
    chosen = places * step + ((places & 0x7FFFFFFF) * 2654435761 >> 16) % step - start
    return chosen[chosen.searchsorted(0) : chosen.searchsorted(count)]
