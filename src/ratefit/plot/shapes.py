"""Histograms: of one variable with a fitted curve, and along the ladder of powers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from ratefit import explore
from ratefit.arrays import Floats
from ratefit.data.frames import Data
from ratefit.errors import RatefitError, check_choice, check_count, counted
from ratefit.explore.distributions import Distribution
from ratefit.explore.laws import LAWS
from ratefit.explore.moments import sample_moments
from ratefit.explore.normality import rung_label
from ratefit.explore.samples import Sample, as_points
from ratefit.formula.weighted import quantiles
from ratefit.plot import canvas, marks
from ratefit.plot.canvas import BLUE, ORANGE, SKY, Panels
from ratefit.plot.inputs import Groups, each_group, read_groups

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# How many bars, or their edges.
Bins: TypeAlias = int | Sequence[float] | Floats | None

_MOST_BINS, _MOST_POOLED_BINS = 5_000, 500


def histogram(
    data: Data,
    column: str | None = None,
    *,
    by: str | None = None,
    fit: str | Distribution | None = "bell",
    bins: Bins = None,
    log: bool = False,
    repeats: str | None = None,
    where: str | None = None,
    ax: Panels = None,
) -> Figure:
    """The share of rows in each bar, under a fitted curve.

    Args:
        data: A table with the `column`, or the values themselves.
        column: A column, or an expression such as "log(paid)".
        by: A factor, whose levels get a panel each. A number of many values is banded.
        fit: "bell" is the normal curve or, on a log axis, the lognormal. Or a name that `fit_distribution` takes, a
            distribution already fitted or stated, or None for no curve.
        bins: How many bars, or their rising edges. A bar holds its lower edge, and the last one both. Rows beyond the
            edges still count in the shares. Bars of unequal width are drawn as densities.
        log: Use a log axis.
        repeats: A column that counts how many identical rows each row stands for.
        where: A condition that the rows must meet, such as "claims > 0".
        ax: A list or array of matplotlib Axes, one for each panel, in place of a new figure.
    """
    groups = read_groups(data, column, by, repeats, where, exact=are_fine(bins), function="histogram")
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
    canvas.label_panels(axes, groups.name, height_name(edges, log=log), groups.titles(f"Distribution of {groups.name}"))
    return canvas.finished(axes[-1], beyond_note(groups, edges))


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
    """A histogram, with its normal curve and skewness, for each power of a variable.

    Args:
        data: A table with the `column`, or the values themselves.
        column: A column, or an expression such as "log(paid)".
        powers: Up to 12, as in `power_transform`, so 0 is the logarithm.
        bins: How many bars. By default it follows from the spread and the number of values.
        repeats: A column that counts how many identical rows each row stands for.
        where: A condition that the rows must meet, such as "claims > 0".
        ax: A list or array of matplotlib Axes, one for each panel, in place of a new figure.
    """
    groups, rungs = (
        read_groups(data, column, None, repeats, where, function="ladder"),
        as_points(powers, "powers").ravel().tolist(),
    )
    if not 0 < len(rungs) <= 12:
        raise RatefitError(f"powers= takes 1 to 12 powers, and has {len(rungs)}.")
    if min(rungs) <= 0:
        groups.require_positive("a logarithm or negative power needs more", "Use where=, or choose other powers=.")
    (sample,) = groups.samples
    sample.require_spread(3, "The ladder of powers")
    if bins is not None:
        check_count("bins", bins)
    axes = canvas.panels(ax, len(rungs))
    for panel, power, name in zip(axes, rungs, map(rung_label, rungs)):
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


def are_fine(bins: Bins) -> bool:
    """Whether the bars may be so narrow that rounding the values would ripple them."""
    return _are_edges(bins) or (isinstance(bins, int | np.integer) and bool(bins > _MOST_POOLED_BINS))


def _are_edges(bins: Bins) -> bool:
    return hasattr(bins, "__len__") and not isinstance(bins, str)


def bin_edges(groups: Groups, bins: Bins, *, log: bool = False) -> Floats:
    """Those given, or else even bars over the whole range."""
    if not _are_edges(bins):
        return _even_edges(groups, bins, log=log)  # type: ignore[arg-type]
    edges = as_points(bins, "bins")
    if edges.ndim != 1 or len(edges) < 2 or not np.isfinite(edges).all() or (np.diff(edges) <= 0).any():
        raise RatefitError("bins= takes a number of bars, or two or more finite edges, each above the one before.")
    if log and edges[0] <= 0:
        raise RatefitError(f"bins= starts at {edges[0]:g}, and a log scale has no place for that. Start above 0.")
    _check_bars(len(edges) - 1)
    if not any(_counts(sample, edges).any() for sample in groups.samples):
        low, high = groups.range
        raise RatefitError(
            f"No row is within bins=, for {groups.name!r} runs from {low:g} to {high:g}. Move the edges."
        )
    return edges


def _check_bars(count: int) -> None:
    check_count("bins", count)
    if count > _MOST_BINS:
        raise RatefitError(f"bins={count:,} is more than can be seen. Ask for at most {_MOST_BINS:,}.")


def _even_edges(groups: Groups, bins: int | None, *, log: bool) -> Floats:
    """By default as many bars as Freedman and Diaconis' rule gives, within reason."""
    scale = np.log if log else np.asarray
    (low, high), largest = scale(groups.range), max(groups.samples, key=lambda each: each.n)
    if bins is not None:
        _check_bars(bins)
    spread = np.ptp(scale(quantiles(largest.values, [0.25, 0.75], largest.repeats)))
    by_rule = (high - low) * largest.n ** (1 / 3) / (2 * spread) if spread else largest.n**0.5
    count = bins or int(np.clip(by_rule, np.log2(largest.n) + 2, 60 if len(groups.samples) == 1 else 30))
    whole = not log and all((np.floor(each.values) == each.values).all() for each in groups.samples)
    if whole and bins is None:  # each bar then holds equally many whole numbers
        width = 1 if high - low <= 60 else np.ceil((high - low + 1) / count)
        return low - 0.5 + width * np.arange(np.ceil((high - low + 1) / width) + 1)
    edges = np.linspace(low, high, count + 1) if high > low else low + np.array([-0.5, 0.5]) * max(abs(low) / 10, 1)
    edges = np.exp(edges) if log else edges
    if high > low:
        edges[[0, -1]] = groups.range  # the logarithm's rounding must not shut out the extremes
    return edges


def _counts(sample: Sample, edges: Floats) -> Floats:
    return np.histogram(sample.values, edges, weights=sample.repeats)[0]


def _widths(edges: Floats, *, log: bool) -> tuple[Floats, bool]:
    """The bars' widths on the axis, and whether they are equal but for rounding."""
    places = np.log(edges) if log else edges
    widths = np.diff(places)
    return widths, bool(np.ptp(widths) <= 1e-6 * widths[0] + 4 * np.spacing(np.abs(places).max() + log))


def height_name(edges: Floats, *, log: bool = False) -> str:
    return "Share of rows" if _widths(edges, log=log)[1] else "Density of the logarithm" if log else "Density"


def beyond_note(groups: Groups, edges: Floats) -> str | None:
    """What stated edges leave out."""
    rows = sum(sample.n - _counts(sample, edges).sum() for sample in groups.samples)
    return f"Beyond the edges: {counted(rows)}." if rows else None


def draw_histogram(
    ax: Axes, sample: Sample, edges: Floats, law: Distribution | None, *, log: bool = False, named: bool = True
) -> None:
    """Bars of unequal width have their shares as areas, since as heights those would mislead."""
    widths, even = _widths(edges, log=log)
    unit, per = (widths[0], 1.0) if even else (1.0, widths)
    shares = _counts(sample, edges) / sample.n / per
    marks.boxes(ax, (edges[:-1], edges[1:]), (0, shares), "bars", SKY, "white" if len(shares) <= 100 else "none")
    middles = np.sqrt(edges[:-1] * edges[1:]) if log else (edges[:-1] + edges[1:]) / 2
    faint = middles[(shares > 0) & (shares < shares.max() / 150)]  # bars too low to see
    marks.dots(ax, faint, np.zeros(len(faint)), "rare", BLUE, 6, "|").set(clip_on=False, in_layout=False)
    top = shares.max() or 1e-9  # stated edges may hold none of this group
    if law is not None:
        if law.discrete:
            heights = np.diff(law.cdf(np.append(np.ceil(edges[:-1]) - 1, np.floor(edges[-1])))) / per
            curve = marks.dots(ax, middles, heights, "curve", ORANGE)
        else:
            x = (np.geomspace if log else np.linspace)(edges[0], edges[-1], 300)
            heights = law.density(x) * unit * (x if log else 1)
            curve = marks.line(ax, x, np.where(np.isfinite(heights), heights, np.nan), "curve", ORANGE)
        top = np.clip(np.nanmax(heights), top, 1.5 * top)
        if named:
            left = shares[: len(shares) // 3].sum() < shares[-(len(shares) // 3) :].sum() / 2
            canvas.legend(
                ax, [(curve, law.name.replace("_", " ").capitalize())], f"upper {'left' if left else 'right'}"
            )
    ax.set_ylim(0, 1.08 * top)
    ax.grid(False, axis="x")
    canvas.number_axis(ax.yaxis, percent=even)
    if log:
        canvas.log_axis(ax, "x")
    elif edges[1] - edges[0] == 1 and edges[0] % 1 == 0.5:
        canvas.number_axis(ax.xaxis, whole=True)
