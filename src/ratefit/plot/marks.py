"""Bars, strokes, dots and lines. Many bars or strokes are one artist, which keeps a vector file small."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ratefit.plot.canvas import BLUE, GREY

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D
    from matplotlib.patches import PathPatch

# More dots than this go into a vector file as one image.
_MOST_VECTOR_DOTS = 300


def boxes(ax: Axes, x: tuple[Any, Any], y: tuple[Any, Any], name: str, colour: str, edge: str = "none") -> PathPatch:
    """Rectangles, each from x[0] to x[1] and from y[0] to y[1]."""
    from matplotlib.patches import PathPatch
    from matplotlib.path import Path

    left, right, low, high = np.broadcast_arrays(*map(np.atleast_1d, (*x, *y)))
    corners = np.array([[left, low], [left, high], [right, high], [right, low]], float).transpose(2, 0, 1)
    patch = PathPatch(Path.make_compound_path_from_polys(corners), fc=colour, ec=edge, lw=0.6, gid=name)
    ax.add_artist(patch)  # add_patch would walk the path in Python to find these limits
    ax.update_datalim(corners.reshape(-1, 2))
    ax.autoscale_view()
    return patch


def strokes(ax: Axes, x: tuple[Any, Any], y: tuple[Any, Any], name: str, colour: str, width: float = 1.2) -> Line2D:
    """Separate lines, each from (x[0], y[0]) to (x[1], y[1])."""
    x0, x1, y0, y1, gap = np.broadcast_arrays(*x, *y, np.nan)
    drawn = line(
        ax, np.column_stack([x0, x1, gap]).ravel(), np.column_stack([y0, y1, gap]).ravel(), name, colour, width
    )
    drawn.set_solid_capstyle("butt")
    return drawn


def line(
    ax: Axes, x: ArrayLike, y: ArrayLike, name: str, colour: str = BLUE, width: float = 1.8, style: str = "-"
) -> Line2D:
    return ax.plot(x, y, color=colour, linewidth=width, linestyle=style, marker="none", gid=name)[0]


def dots(
    ax: Axes, x: ArrayLike, y: ArrayLike, name: str, colour: str = BLUE, size: float = 5, marker: str = "o"
) -> Line2D:
    (drawn,) = ax.plot(x, y, linestyle="none", marker=marker, markersize=size, color=colour, gid=name)
    drawn.set(markeredgewidth=1.2 if marker in "|x" else 0, rasterized=np.size(x) > _MOST_VECTOR_DOTS)
    return drawn


def rule(ax: Axes, at: float, *, upright: bool = False) -> Line2D:
    """A reference line across the axes."""
    return (ax.axvline if upright else ax.axhline)(at, color=GREY, linewidth=0.9, linestyle="--", gid="rule")


def diagonal(ax: Axes) -> Line2D:
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return line(ax, [0, 1], [0, 1], "diagonal", GREY, 0.9, "--")
