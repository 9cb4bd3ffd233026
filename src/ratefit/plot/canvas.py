"""Figures and axes in the one style. It is set on each object, and matplotlib's own settings are left alone."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from ratefit.errors import RatefitError
from ratefit.plot.words import distinct_labels, literal, shortened, tick_text, wrapped

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

# A list or array of matplotlib axes, one for each panel.
Panels: TypeAlias = Any

BLUE, ORANGE, GREEN = "#1f6fb2", "#d9640f", "#1a9770"
INK, GREY, PALE, SKY = "#262b31", "#78818b", "#dfe3e8", "#9fc5e5"
# They can be told apart with the common kinds of colour blindness.
COLOURS = (BLUE, ORANGE, GREEN, "#b8569a", "#c9a100", "#56b4e9", "#6b4c2a", INK)
SIZE = (6.8, 4.4)
MOST_PANELS = 48


def single(ax: Axes | None, size: tuple[float, float] = SIZE) -> Axes:
    return panels(ax, 1, size=size)[0]


def panels(
    given: Panels, count: int, *, columns: int | None = None, size: tuple[float, float] | None = None
) -> list[Axes]:
    """The user's axes, or those of a new figure."""
    from matplotlib.axes import Axes

    from ratefit.plot.picture import Picture

    if given is None:
        columns = columns or (count if count < 4 else min(math.ceil(math.sqrt(count)), 5))
        rows = math.ceil(count / columns)
        width, height = (3.9, 3.1) if count <= 4 else (2.7, 2.1) if count <= 16 else (2.5, 1.8)
        size = size or (SIZE if count == 1 else (width * columns, height * rows + 0.4))
        figure = Picture.of(size, rows, columns)
        axes = [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
    else:
        axes = list(np.ravel(np.array(given, dtype=object)))
        if len(axes) < count or not all(isinstance(ax, Axes) for ax in axes):
            wanted = "one matplotlib Axes" if count == 1 else f"{count} matplotlib Axes, one for each panel"
            raise RatefitError(f"ax= takes {wanted}, as from pyplot.subplots(). Leave it out for a new figure.")
    for ax in axes[:count]:
        _style(ax)
        if count > 1:  # matplotlib leaves no room for a number such as 10,000
            ax.locator_params(axis="x", nbins=5 if count <= 4 else 3)
    return axes[:count]


def _style(ax: Axes) -> None:
    ax.set_facecolor("white")
    ax.set_axisbelow(True)
    ax.grid(True, color="#eceff2", linewidth=0.8, linestyle="-")
    ax.tick_params(which="both", length=0, pad=4, labelsize=8.5, labelcolor=INK)
    for side, spine in ax.spines.items():
        spine.set(visible=side in ("left", "bottom"), color="#b4bbc3", linewidth=0.8)
    number_axis(ax.xaxis)
    number_axis(ax.yaxis)


def number_axis(axis: Axis, *, percent: bool = False, whole: bool = False) -> None:
    from ratefit.plot.ticks import RoundTicks, TickText

    axis.set_major_locator(RoundTicks(whole=whole))
    axis.set_major_formatter(TickText(percent=percent))


def log_axis(ax: Axes, which: str) -> None:
    """Call it once the data is drawn, as the ticks depend on the range."""
    from matplotlib.ticker import LogLocator, NullLocator

    getattr(ax, f"set_{which}scale")("log")
    axis = getattr(ax, f"{which}axis")
    low, high = sorted(axis.get_view_interval())
    if high < 8 * low:
        number_axis(axis)
    else:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,), numticks=7))
        axis.set_major_formatter(_log_tick_text)
    axis.set_minor_locator(NullLocator())


def _log_tick_text(value: float, _place: int | None) -> str:
    """Not a lambda, which would stop the figure from being pickled."""
    return tick_text(value, value)


def date_axis(axis: Axis) -> None:
    """For days since 1970."""
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    locator = AutoDateLocator(minticks=2, maxticks=7)  # type: ignore[no-untyped-call]
    axis.set_major_locator(locator)
    axis.set_major_formatter(ConciseDateFormatter(locator, usetex=False))  # type: ignore[no-untyped-call]


def label(ax: Axes, x: str | None = None, y: str | None = None, title: str | None = None, *, room: int = 60) -> None:
    """`room` is the characters that fit across the axes."""
    if x is not None:
        literal(ax.set_xlabel(wrapped(x, room), fontsize=9.5, color=INK))
    if y is not None:
        literal(ax.set_ylabel(wrapped(y, room * 3 // 4), fontsize=9.5, color=INK))
    if title is not None:
        size = 11 if room >= 40 else 9
        literal(ax.set_title(wrapped(title, room), loc="left", fontsize=size, color=INK, fontweight="bold"))


def label_panels(axes: Sequence[Axes], x: str, y: str, titles: Sequence[str]) -> None:
    """Axis labels go on the outer panels only."""
    room = 60 if len(axes) == 1 else 36 if len(axes) <= 4 else 26
    for place, (ax, title) in enumerate(zip(axes, distinct_labels(titles, 2 * room - 8))):
        spec = ax.get_subplotspec()
        across = spec.get_gridspec().ncols if spec else 1
        label(ax, x if place + across >= len(axes) else None, None if place % across else y, title, room=room)


def note(ax: Axes, text: str) -> None:
    """Small print under the axis label."""
    below = ax.annotate(
        wrapped(text, 90), (0.5, 0), (0, -4), ax.xaxis.label, "offset points", ha="center", va="top", fontsize=8
    )
    below.set_color(GREY)
    literal(below)


def legend(ax: Axes, entries: Sequence[tuple[Any, str]], where: str = "best", title: str | None = None) -> None:
    """`where` is one of matplotlib's places, "above" or "beside"."""
    places: dict[str, dict[str, Any]] = {
        "above": {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": 4, "borderaxespad": 0.1, "borderpad": 0.1},
        "beside": {"loc": "upper left", "bbox_to_anchor": (1.02, 1), "borderaxespad": 0},
    }
    # The words go in afterwards, since matplotlib may drop an entry that starts with an underscore.
    box = ax.legend(
        [handle for handle, _ in entries],
        ["entry"] * len(entries),
        fontsize=8.5,
        labelcolor=INK,
        facecolor="white",
        edgecolor="none",
        alignment="left",
        **places.get(where, {"loc": where}),
    )
    for text, words in zip(box.get_texts(), distinct_labels([words for _, words in entries], 44)):
        literal(text).set_text(words)
    if title is not None:
        box.set_title(shortened(title, 40))
        literal(box.get_title()).set(color=INK, fontsize=8.5, fontweight="bold")
    if where == "above":
        ax.set_title(ax.get_title("left"), loc="left", pad=20, fontsize=11, color=INK, fontweight="bold")


def figure_of(ax: Axes) -> Figure:
    """The whole figure, even for axes in a subfigure."""
    return ax.figure.figure


def finished(ax: Axes, remark: str | None) -> Figure:
    """The figure, with the remark, if there is one, in small print."""
    if remark:
        note(ax, remark)
    return figure_of(ax)
