"""Pictures made of ranks: box, qq and P-P plots."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ratefit.arrays import Floats
from ratefit.data.frames import Data
from ratefit.explore.distributions import Distribution
from ratefit.explore.order_statistics import box_of, pp_points, qq_points, quartile_line
from ratefit.explore.samples import Sample
from ratefit.plot import canvas, marks
from ratefit.plot.canvas import BLUE, INK, ORANGE, SKY, Panels
from ratefit.plot.inputs import MOST_LEVELS, Groups, read_groups
from ratefit.plot.levels import LevelAxes
from ratefit.plot.shapes import fitted_laws

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

STANDARD_NORMAL = Distribution("normal", {"mean": 0.0, "sd": 1.0})
_MOST_OUTLIERS = 100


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
    """A box plot: the quartiles, whiskers to the furthest value within 1.5 boxes, and the values beyond.

    Args:
        data: A table with the `column`, or the values themselves.
        column: A column, or an expression such as "log(paid)".
        by: A factor, whose levels get a box each. A number of many values is banded.
        log: Use a log axis, and measure the whiskers' reach on it.
        repeats: A column that counts how many identical rows each row stands for.
        where: A condition that the rows must meet, such as "claims > 0".
        ax: A matplotlib Axes to draw on, in place of a new figure.
    """
    groups = read_groups(data, column, by, repeats, where, MOST_LEVELS, function="box")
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
    """Ordered values against a distribution's quantiles, with the line through the quartiles.

    Args:
        data: A table with the `column`, or the values themselves.
        column: A column, or an expression such as "log(paid)".
        by: A factor, whose levels get a panel each. A number of many values is banded.
        distribution: "normal" is the standard normal. Another name that `fit_distribution` takes is fitted to each
            group. Or pass a distribution already fitted or stated.
        repeats: A column that counts how many identical rows each row stands for.
        where: A condition that the rows must meet, such as "claims > 0".
        ax: A list or array of matplotlib Axes, one for each panel, in place of a new figure.
    """
    groups = read_groups(data, column, by, repeats, where, function="qq")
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
    """The share of rows up to each value, against the fitted distribution's probability of that value or less.

    Args:
        data: A table with the `column`, or the values themselves.
        column: A column, or an expression such as "log(paid)".
        by: A factor, whose levels get a panel each. A number of many values is banded.
        distribution: A name that `fit_distribution` takes, fitted to each group; or a distribution already fitted or
            stated.
        repeats: A column that counts how many identical rows each row stands for.
        where: A condition that the rows must meet, such as "claims > 0".
        ax: A list or array of matplotlib Axes, one for each panel, in place of a new figure.
    """
    groups = read_groups(data, column, by, repeats, where, function="pp")
    laws = fitted_laws(groups, distribution, "distribution")
    axes, name = canvas.panels(ax, len(laws)), _law_name(distribution)
    for panel, sample, law in zip(axes, groups.samples, laws):
        if law is not None:
            _draw_points(panel, *pp_points(sample, law))
        marks.diagonal(panel).set(color=ORANGE, linestyle="-", linewidth=1.3)
    titles = groups.titles(f"{name} P-P plot of {groups.name}")
    canvas.label_panels(axes, f"{name} probability", "Share of rows", titles)
    return canvas.figure_of(axes[0])


def draw_qq(ax: Axes, sample: Sample, law: Distribution = STANDARD_NORMAL) -> None:
    expected, values = qq_points(sample, law)
    _draw_points(ax, expected, values)
    if (heights := quartile_line(sample, law, ends := expected[[0, -1]])) is not None:
        marks.line(ax, ends, heights, "quartile line", ORANGE, 1.3)


def _draw_points(ax: Axes, x: Floats, y: Floats) -> None:
    marks.dots(ax, x, y, "points", BLUE, 3.5 if len(x) > 30 else 5)


def draw_boxes(ax: Axes | None, groups: Groups, *, log: bool = False) -> LevelAxes:
    if groups.by is None:
        frame = LevelAxes(canvas.single(ax, (canvas.SIZE[0], 2.4)), sideways=True)
        frame.ax.set(yticks=[], ylim=(-0.8, 0.8))
    else:
        frame = LevelAxes.of(ax, groups.levels)
    boxes = [box_of(sample, log=log) for sample in groups.samples]
    outliers = [_visible(box.outliers, groups.range, log=log) for box in boxes]
    (low, lower, median, upper, high), at = np.array([box.five for box in boxes]).T, np.arange(len(boxes), dtype=float)
    marks.strokes(frame.ax, *frame.xy((at, at), (low, high)), "whiskers", BLUE, 1).set_zorder(0.9)
    marks.boxes(frame.ax, *frame.xy((at - 0.3, at + 0.3), (lower, upper)), "boxes", SKY, BLUE)
    marks.strokes(frame.ax, *frame.xy((at - 0.3, at + 0.3), (median, median)), "medians", INK, 1.6)
    places = at.repeat([len(far) for far in outliers])
    marks.dots(frame.ax, *frame.xy(places, np.concatenate(outliers)), "outliers", BLUE, 3).set_alpha(0.6)
    if log:
        frame.log_values()
    return frame


def _visible(values: Floats, span: tuple[float, float], *, log: bool) -> Floats:
    """Of many rising values, one for each spot on the axis, and the last."""
    if len(values) <= _MOST_OUTLIERS:
        return values
    scale = np.log if log else np.asarray
    spots = scale(values) // (np.ptp(scale(span)) / 300)
    return values[np.union1d(np.unique(spots, return_index=True)[1], [len(values) - 1])]


def _law_name(distribution: str | Distribution) -> str:
    name = distribution if isinstance(distribution, str) else distribution.name
    return name.replace("_", " ").capitalize().replace("gaussian", "Gaussian")
