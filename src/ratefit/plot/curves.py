"""Curves that need no rows: densities, the Box-Cox profile, the sample mean's approximations, and a scree plot."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ratefit import explore
from ratefit.arrays import Floats
from ratefit.errors import RatefitError, check_count, listed
from ratefit.explore.approximations import SampleMeans, edgeworth
from ratefit.explore.box_cox import BoxCox
from ratefit.explore.components import Components
from ratefit.explore.distributions import Distribution
from ratefit.explore.samples import check_number
from ratefit.families import distribution as responses
from ratefit.families.family import make_family
from ratefit.plot import canvas, marks
from ratefit.plot.canvas import BLUE, COLOURS, GREEN, ORANGE, PALE, SKY, Panels
from ratefit.plot.inputs import check_result, read_groups
from ratefit.plot.shapes import bin_edges, draw_histogram

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_FAMILIES = ("poisson", "negative_binomial", "binomial", "tweedie", "gaussian", "gamma", "inverse_gaussian")
_POINTS = 300


def density(
    distribution: str | Distribution | Sequence[Distribution],
    params: Mapping[str, float] | None = None,
    *,
    ax: Axes | None = None,
) -> Figure:
    """The density of one distribution or several; for counts, the probabilities.

    Args:
        distribution: A name that `rf.distribution` takes, or up to eight fitted or stated distributions.
        params: With a name, its parameters, as in `{"shape": 5, "rate": 3}`.
        ax: A matplotlib Axes to draw on, in place of a new figure.
    """
    laws = [explore.distribution(distribution, params or {})] if isinstance(distribution, str) else distribution
    laws = list(laws) if isinstance(laws, list | tuple) else [laws]  # type: ignore[list-item]
    if not 0 < len(laws) <= len(COLOURS) or not all(isinstance(law, Distribution) for law in laws):
        raise RatefitError(f"density() takes a name and parameters, or up to {len(COLOURS)} fitted distributions.")
    ends = np.array([law.quantile([0.001, 0.999 if law.skewness < 2.5 else 0.98]) for law in laws])
    if not np.isfinite(ends).all():
        raise RatefitError(f"{listed(laws)} reaches too far to be drawn. Check the parameters.")
    ax, entries = canvas.single(ax), []
    for k, (law, colour) in enumerate(zip(laws, COLOURS)):
        x = np.linspace(ends.min(), ends.max(), _POINTS)
        if law.discrete:
            x, width = np.unique(x.round()), 0.8 / len(laws)
            left = x - 0.4 + k * width
            drawn: object = marks.boxes(ax, (left, left + width), (0, law.density(x)), "density", colour)
            canvas.number_axis(ax.xaxis, whole=True)
        else:
            drawn = marks.line(ax, x, law.density(x), "density", colour)
        entries.append((drawn, f"{law.name}({', '.join(f'{k} {v:.4g}' for k, v in law.params.items())})"))
    ax.set_ylim(0, 1.1 * ax.get_ylim()[1])
    height = "Probability" if all(law.discrete for law in laws) else "Density"
    canvas.label(ax, "Value", height, f"{height} by value")
    canvas.legend(ax, entries, "upper right")
    return canvas.figure_of(ax)


def families(*, mean: float = 4, variance: float = 8, ax: Panels = None) -> Figure:
    """Seven families at one mean and variance. The Poisson and binomial have the variance that the mean gives.

    Args:
        mean: Above 0.
        variance: Above the mean.
        ax: A list or array of matplotlib Axes, one for each panel, in place of a new figure.
    """
    check_number("mean", mean)
    check_number("variance", variance)
    if not 0 < mean < variance:
        raise RatefitError("families() needs 0 < mean < variance, as the negative binomial does.")
    axes, top, trials = canvas.panels(ax, len(_FAMILIES), columns=4), mean + 4 * variance**0.5, np.ceil(2 * mean)
    for panel, name in zip(axes, _FAMILIES):
        family = make_family(name)
        spread = {"poisson": mean, "binomial": mean * (1 - mean / trials)}.get(name, variance)
        if family.power == 1:
            edges = np.arange(-0.5, top + 1, np.ceil(top / 60))
        else:
            edges = np.linspace(2 * mean - top if name == "gaussian" else top * 1e-9, top, _POINTS)
        constant: Floats = np.ones(len(edges))
        law = responses.Distribution(
            family, mean * constant, spread * constant, trials * constant if family.is_binomial else None
        )
        with np.errstate(all="ignore"):
            below = law.tail(edges)
        heights, title = np.diff(below) / np.diff(edges), name.replace("_", " ").title()
        if family.power == 1:
            marks.boxes(panel, (edges[:-1], edges[1:]), (0, heights), "density", SKY, "white")
        else:
            marks.line(panel, (edges[:-1] + edges[1:]) / 2, heights, "density")
        title += {"tweedie": f", {below[0]:.1%} at zero", "binomial": f", {trials:g} trials"}.get(name, "")
        panel.set_ylim(0)
        canvas.label(panel, y="Probability" if family.power == 1 else "Density", title=title, room=30)
    return canvas.figure_of(axes[0])


def boxcox(result: BoxCox, *, ax: Axes | None = None) -> Figure:
    """The profile log-likelihood of `rf.boxcox`, with the best power and its interval.

    Args:
        result: From `rf.boxcox`.
        ax: A matplotlib Axes to draw on, in place of a new figure.
    """
    check_result(result, BoxCox, "boxcox", "rf.boxcox(formula, data)")
    powers, loglik = result.profile.to_numpy().T
    ax, (lower, upper) = canvas.single(ax), result.interval
    span = ax.axvspan(max(lower, powers[0]), min(upper, powers[-1]), color=PALE, linewidth=0, gid="interval")
    marks.line(ax, powers, loglik, "profile")
    best = marks.dots(ax, [result.power], [loglik.max()], "best", ORANGE, 7)
    canvas.label(ax, "Power", "Log-likelihood", f"Box-Cox profile for {result.response}")
    interval = f"{100 * result.level:g}% interval {lower:.3g} to {upper:.3g}"
    canvas.legend(ax, [(best, f"Best power {result.power:.3g}"), (span, interval)], "above")
    return canvas.figure_of(ax)


def sample_means(result: SampleMeans, *, bins: int | None = None, ax: Axes | None = None) -> Figure:
    """The means of `rf.simulate_mean`, under their normal and Edgeworth approximations.

    Args:
        result: From `rf.simulate_mean`.
        bins: How many bars. By default it follows from the spread and the number of values.
        ax: A matplotlib Axes to draw on, in place of a new figure.
    """
    check_result(result, SampleMeans, "sample_means", "rf.simulate_mean(values, n)")
    if bins is not None:
        check_count("bins", bins)
    groups = read_groups(result.means, None, None, None, None)
    edges, ax = bin_edges(groups, bins), canvas.single(ax)
    draw_histogram(ax, groups.samples[0], edges, None)
    x, entries = np.linspace(edges[0], edges[-1], _POINTS), []
    for name, skewness, colour in (("Normal", 0, ORANGE), ("Edgeworth", result.skewness, GREEN)):
        below = edgeworth((x - result.mean) / result.std_error, result.n, skewness)
        shares = np.gradient(below, x) * (edges[1] - edges[0])
        entries.append((marks.line(ax, x, shares, name.lower(), colour), name))
        ax.set_ylim(0, max(ax.get_ylim()[1], 1.05 * shares.max()))
    canvas.label(ax, "Sample mean", "Share of samples", f"Means of {result.n:,} values")
    canvas.legend(ax, entries, "upper right")
    return canvas.figure_of(ax)


def scree(result: Components, *, ax: Axes | None = None) -> Figure:
    """Each principal component's share of the variance, and their running total.

    Args:
        result: From `rf.pca`.
        ax: A matplotlib Axes to draw on, in place of a new figure.
    """
    check_result(result, Components, "scree", "rf.pca(data, columns)")
    table, ax = result.importance, canvas.single(ax)
    places = np.arange(1, table.height + 1)
    bars = marks.boxes(ax, (places - 0.4, places + 0.4), (0, table["share"].to_numpy()), "shares", SKY)
    running = marks.line(ax, places, table["cumulative"], "cumulative", BLUE)
    running.set(marker="o", markersize=4)
    ax.set(xlim=(0.4, table.height + 0.6), ylim=(0, 1.04))
    ax.grid(False, axis="x")
    canvas.number_axis(ax.xaxis, whole=True)
    canvas.number_axis(ax.yaxis, percent=True)
    canvas.label(ax, "Component", "Share of variance", "Principal components")
    canvas.legend(ax, [(bars, "Each"), (running, "Running total")], "above")
    return canvas.figure_of(ax)
