"""Histograms: of one variable with a fitted curve, and along the ladder of powers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ratefit import explore
from ratefit.arrays import Floats
from ratefit.data.frames import Data
from ratefit.errors import RatefitError, check_choice, check_count
from ratefit.explore.distributions import Distribution
from ratefit.explore.laws import LAWS
from ratefit.explore.moments import sample_moments
from ratefit.explore.samples import Sample, as_points
from ratefit.formula.weighted import quantiles
from ratefit.plot import canvas, marks
from ratefit.plot.canvas import BLUE, ORANGE, SKY, Panels
from ratefit.plot.inputs import Groups, each_group, read_groups

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_BINS = 2_000


def histogram(
    data: Data,
    column: str | None = None,
    *,
    by: str | None = None,
    fit: str | Distribution | None = "bell",
    bins: int | None = None,
    log: bool = False,
    repeats: str | None = None,
    where: str | None = None,
    ax: Panels = None,
) -> Figure:
    """The share of rows in each bar, under a curve: a distribution to `fit` by name, one already fitted, or None.

    The default, "bell", is the normal curve or, on a `log` axis, the lognormal.

    `data` is a table with a `column` or expression, or the values themselves. `by` gives a panel to each level.
    """
    groups = read_groups(data, column, by, repeats, where)
    if log:
        groups.require_loggable()
    if fit == "bell":
        fit = "lognormal" if log else "normal"
    constant = groups.range[0] == groups.range[1]
    laws = [None] * len(groups.samples) if fit is None or constant else fitted_laws(groups, fit, "fit")
    edges = bin_edges(groups, bins, log=log)
    axes = canvas.panels(ax, len(groups.samples))
    for panel, sample, law in zip(axes, groups.samples, laws):
        draw_histogram(panel, sample, edges, law, log=log, named=panel is axes[0])
    top = max(panel.get_ylim()[1] for panel in axes)
    for panel in axes:
        panel.set_ylim(0, top)
    canvas.label_panels(axes, groups.name, "Share of rows", groups.titles(f"Distribution of {groups.name}"))
    return canvas.figure_of(axes[0])


def ladder(
    data: Data,
    column: str | None = None,
    *,
    powers: Sequence[float] = (1, 0.5, 0, -1),
    bins: int | None = None,
    repeats: str | None = None,
    where: str | None = None,
    ax: Panels = None,
) -> Figure:
    """A histogram, with its normal curve and skewness, for each power. 0 is the logarithm."""
    groups, rungs = read_groups(data, column, None, repeats, where), as_points(powers, "powers").ravel().tolist()
    if not 0 < len(rungs) <= 12:
        raise RatefitError(f"powers= takes 1 to 12 powers, and has {len(rungs)}.")
    if min(rungs) <= 0:
        groups.require_positive("a logarithm or negative power needs more", "Use where=, or choose other powers=.")
    (sample,) = groups.samples
    sample.require_spread(3, "The ladder of powers")
    names = explore.ladder([1, 2, 4], rungs)["transform"]
    axes = canvas.panels(ax, len(rungs))
    for panel, power, name in zip(axes, rungs, names):
        rung = replace(sample, values=explore.power_transform(sample.values, power))
        law = explore.fit_distribution(rung.values, "normal", repeats=rung.repeats)
        draw_histogram(panel, rung, bin_edges(replace(groups, samples=[rung]), bins), law, named=False)
        title = f"{name}: skewness {sample_moments(rung).skewness.item():z.2f}"
        canvas.label(panel, name.replace("y", groups.name), "Share of rows", title, room=40)
    return canvas.figure_of(axes[0])


def fitted_laws(groups: Groups, distribution: str | Distribution, option: str) -> list[Distribution | None]:
    if isinstance(distribution, Distribution):
        return [distribution] * len(groups.samples)
    check_choice(option, distribution, LAWS)
    if LAWS[distribution].support == "positive":
        groups.require_positive(f"the {distribution} distribution has no such values", "Leave them out with where=.")
    return each_group(groups, lambda each: explore.fit_distribution(each.values, distribution, repeats=each.repeats))


def bin_edges(groups: Groups, bins: int | None, *, log: bool = False) -> Floats:
    """Even bars over the whole range: by default as many as Freedman and Diaconis' rule gives, within reason."""
    scale = np.log if log else np.asarray
    (low, high), largest = scale(groups.range), max(groups.samples, key=lambda each: each.n)
    if bins is not None:
        check_count("bins", bins)
        if bins > _MOST_BINS:
            raise RatefitError(f"bins={bins:,} is more than can be seen. Ask for at most {_MOST_BINS:,}.")
    spread = np.ptp(scale(quantiles(largest.values, [0.25, 0.75], largest.repeats)))
    by_rule = (high - low) * largest.n ** (1 / 3) / (2 * spread) if spread else largest.n**0.5
    count = bins or int(np.clip(by_rule, np.log2(largest.n) + 2, 60 if len(groups.samples) == 1 else 30))
    whole = not log and all((np.floor(each.values) == each.values).all() for each in groups.samples)
    if whole and bins is None:  # each bar then holds equally many whole numbers
        width = 1 if high - low <= 60 else np.ceil((high - low + 1) / count)
        return low - 0.5 + width * np.arange(np.ceil((high - low + 1) / width) + 1)
    edges = np.linspace(low, high, count + 1) if high > low else low + np.array([-0.5, 0.5]) * max(abs(low) / 10, 1)
    return np.exp(edges) if log else edges


def draw_histogram(
    ax: Axes, sample: Sample, edges: Floats, law: Distribution | None, *, log: bool = False, named: bool = True
) -> None:
    inside = sample.values.clip(edges[0], edges[-1])  # the ends may have moved by rounding
    shares = np.histogram(inside, edges, weights=sample.repeats)[0] / sample.n
    marks.boxes(ax, (edges[:-1], edges[1:]), (0, shares), "bars", SKY, "white" if len(shares) <= 100 else "none")
    middles = np.sqrt(edges[:-1] * edges[1:]) if log else (edges[:-1] + edges[1:]) / 2
    faint = middles[(shares > 0) & (shares < shares.max() / 150)]  # bars too low to see
    marks.dots(ax, faint, np.zeros(len(faint)), "rare", BLUE, 6, "|").set(clip_on=False, in_layout=False)
    top = shares.max()
    if law is not None:
        if law.discrete:
            heights = np.diff(law.cdf(np.append(np.ceil(edges[:-1]) - 1, np.floor(edges[-1]))))
            curve = marks.dots(ax, middles, heights, "curve", ORANGE)
        else:
            x = (np.geomspace if log else np.linspace)(edges[0], edges[-1], 300)
            heights = law.density(x) * (x * np.log(edges[1] / edges[0]) if log else edges[1] - edges[0])
            curve = marks.line(ax, x, np.where(np.isfinite(heights), heights, np.nan), "curve", ORANGE)
        top = np.clip(np.nanmax(heights), top, 1.5 * top)
        if named:
            left = shares[: len(shares) // 3].sum() < shares[-(len(shares) // 3) :].sum() / 2
            canvas.legend(
                ax, [(curve, law.name.replace("_", " ").capitalize())], f"upper {'left' if left else 'right'}"
            )
    ax.set_ylim(0, 1.08 * top)
    ax.grid(False, axis="x")
    canvas.number_axis(ax.yaxis, percent=True)
    if log:
        canvas.log_axis(ax, "x")
    elif edges[1] - edges[0] == 1 and edges[0] % 1 == 0.5:
        canvas.number_axis(ax.xaxis, whole=True)
