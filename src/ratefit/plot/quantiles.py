"""Pictures made of ranks: box, qq and P-P plots."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ratefit.arrays import Floats
from ratefit.data.frames import Data
from ratefit.explore.distributions import Distribution
from ratefit.explore.samples import Sample
from ratefit.formula.weighted import quantiles
from ratefit.plot import canvas, marks
from ratefit.plot.canvas import BLUE, INK, ORANGE, SKY, Panels
from ratefit.plot.inputs import MOST_LEVELS, Groups, read_groups
from ratefit.plot.levels import LevelAxes
from ratefit.plot.shapes import fitted_laws

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

STANDARD_NORMAL = Distribution("normal", {"mean": 0.0, "sd": 1.0}, np.nan, 0)
_MOST_RANKS = 1_000
_EXTREMES = 100


def box(
    data: Data,
    column: str | None = None,
    *,
    by: str | None = None,
    log: bool = False,
    repeats: str | None = None,
    where: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Quartiles, whiskers to the furthest value within 1.5 boxes, and the values beyond; `by` gives a box a level.

    With `log`, the whiskers' reach is measured on the log scale.
    """
    groups = read_groups(data, column, by, repeats, where, MOST_LEVELS)
    if log:
        groups.require_loggable()
    frame = draw_boxes(ax, groups, log=log)
    frame.label(by or "", groups.name, f"{groups.name} by {by}" if by else f"Distribution of {groups.name}")
    return canvas.figure_of(frame.ax)


def qq(
    data: Data,
    column: str | None = None,
    *,
    by: str | None = None,
    distribution: str | Distribution = "normal",
    repeats: str | None = None,
    where: str | None = None,
    ax: Panels = None,
) -> Figure:
    """Ordered values against the quantiles of the standard normal or a fitted distribution, and the quartiles' line."""
    groups = read_groups(data, column, by, repeats, where)
    laws = fitted_laws(groups, STANDARD_NORMAL if distribution == "normal" else distribution, "distribution")
    axes, name = canvas.panels(ax, len(laws)), _law_name(distribution)
    for panel, sample, law in zip(axes, groups.samples, laws):
        if law is not None:
            draw_qq(panel, sample, law)
    canvas.label_panels(axes, f"{name} quantile", groups.name, groups.titles(f"{name} qq plot of {groups.name}"))
    return canvas.figure_of(axes[0])


def pp(
    data: Data,
    column: str | None = None,
    *,
    by: str | None = None,
    distribution: str | Distribution = "normal",
    repeats: str | None = None,
    where: str | None = None,
    ax: Panels = None,
) -> Figure:
    """The share of rows up to each value, against the fitted distribution's probability of that value or less."""
    groups = read_groups(data, column, by, repeats, where)
    laws = fitted_laws(groups, distribution, "distribution")
    axes, name = canvas.panels(ax, len(laws)), _law_name(distribution)
    for panel, sample, law in zip(axes, groups.samples, laws):
        if law is not None:
            shares, values = _ranked(sample, np.linspace(0, 1, _MOST_RANKS // 2))
            if law.discrete:  # a count's probability takes in all of its ties
                values = np.unique(values)
                shares = _running(sample)[sample.values.searchsorted(values, "right") - 1] / sample.n
            marks.dots(panel, law.cdf(values), shares, "points", BLUE, 3.5 if len(values) > 30 else 5)
        marks.diagonal(panel).set(color=ORANGE, linestyle="-", linewidth=1.3)
    titles = groups.titles(f"{name} P-P plot of {groups.name}")
    canvas.label_panels(axes, f"{name} probability", "Share of rows", titles)
    return canvas.figure_of(axes[0])


def draw_qq(ax: Axes, sample: Sample, law: Distribution = STANDARD_NORMAL) -> None:
    from scipy.special import ndtr, ndtri

    reach = -ndtri(0.5 / sample.n)
    shares, values = _ranked(sample, ndtr(np.linspace(-reach, reach, _MOST_RANKS // 2)))
    expected = law.quantile(shares)
    marks.dots(ax, expected, values, "points", BLUE, 3.5 if len(values) > 30 else 5)
    x, y = law.quantile([0.25, 0.75]), quantiles(sample.values, [0.25, 0.75], sample.repeats)
    if x[1] > x[0]:
        ends = expected[[0, -1]]
        marks.line(ax, ends, y[0] + (ends - x[0]) * (y[1] - y[0]) / (x[1] - x[0]), "quartile line", ORANGE, 1.3)


def draw_boxes(ax: Axes | None, groups: Groups, *, log: bool = False) -> LevelAxes:
    if groups.by is None:
        frame = LevelAxes(canvas.single(ax, (canvas.SIZE[0], 2.4)), sideways=True)
        frame.ax.set(yticks=[], ylim=(-0.8, 0.8))
    else:
        frame = LevelAxes.of(ax, groups.levels)
    scale = np.log if log else np.asarray
    step = np.ptp(scale(groups.range)) / 300
    summaries, outliers = [], []
    for sample in groups.samples:
        lower, median, upper = quantiles(sample.values, [0.25, 0.5, 0.75], sample.repeats)
        scaled, reach = scale(sample.values), 1.5 * (scale(upper) - scale(lower))
        near = (scaled >= scale(lower) - reach) & (scaled <= scale(upper) + reach)
        within, far = np.append(sample.values[near], [lower, upper]), sample.values[~near]
        summaries.append((within.min(), lower, median, upper, within.max()))
        if len(far) > _EXTREMES:  # one for each spot on the axis, and the last
            far = far[np.union1d(np.unique(scale(far) // step, return_index=True)[1], [len(far) - 1])]
        outliers.append(far)
    (low, lower, median, upper, high), at = np.array(summaries).T, np.arange(len(summaries), dtype=float)
    marks.strokes(frame.ax, *frame.xy((at, at), (low, high)), "whiskers", BLUE, 1).set_zorder(0.9)
    marks.boxes(frame.ax, *frame.xy((at - 0.3, at + 0.3), (lower, upper)), "boxes", SKY, BLUE)
    marks.strokes(frame.ax, *frame.xy((at - 0.3, at + 0.3), (median, median)), "medians", INK, 1.6)
    places = at.repeat([len(far) for far in outliers])
    marks.dots(frame.ax, *frame.xy(places, np.concatenate(outliers)), "outliers", BLUE, 3).set_alpha(0.6)
    if log:
        frame.log_values()
    return frame


def _running(sample: Sample) -> Floats:
    assert sample.repeats is not None
    return sample.repeats.cumsum()


def _ranked(sample: Sample, shares: Floats) -> tuple[Floats, Floats]:
    """R's `ppoints` and the values there: for every rank, or for those at `shares` and the extremes."""
    n, ends = sample.n, np.arange(_EXTREMES)
    ranks = np.arange(n) if n <= _MOST_RANKS else np.unique([*ends, *(shares * (n - 1)).round(), *(n - 1 - ends)])
    offset = 3 / 8 if n <= 10 else 1 / 2
    return (ranks + 1 - offset) / (n + 1 - 2 * offset), sample.values[_running(sample).searchsorted(ranks, "right")]


def _law_name(distribution: str | Distribution) -> str:
    name = distribution if isinstance(distribution, str) else distribution.name
    return name.replace("_", " ").capitalize().replace("gaussian", "Gaussian")
