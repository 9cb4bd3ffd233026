"""Correlations as a heat map."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ratefit.data.frames import Data, as_table
from ratefit.errors import RatefitError
from ratefit.explore.association import correlation_table
from ratefit.explore.variables import Names
from ratefit.plot import canvas
from ratefit.plot.canvas import INK
from ratefit.plot.inputs import MOST_LEVELS
from ratefit.plot.words import distinct_labels, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def correlation(
    data: Data,
    columns: Names | None = None,
    *,
    method: str = "pearson",
    repeats: str | None = None,
    where: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """A heat map of `rf.correlation`, with the figures written in for up to 14 variables.

    Past 100,000 rows, Spearman's ranks may tie nearly equal values. The table never does.

    Args:
        data: A table, or the path of a file.
        columns: Columns or expressions. By default the numeric ones, or for Cramér's V the others.
        method: "pearson", "spearman" (of ranks, with ties averaged), or "cramers_v" for factors.
        repeats: A column that counts how many identical rows each row stands for.
        where: A condition that the rows must meet, such as "claims > 0".
        ax: A matplotlib Axes to draw on, in place of a new figure.
    """
    from matplotlib import colormaps

    table, rough = correlation_table(as_table(data, "plot.correlation()"), columns, method, repeats, where, rough=True)
    if table.height > MOST_LEVELS:
        raise RatefitError(f"A heat map takes {MOST_LEVELS} variables, and has {table.height:,}. Name fewer columns.")
    matrix, labels = table.drop("variable").to_numpy(), distinct_labels(table["variable"].to_list(), 36)
    side = np.clip(0.5 * len(labels), 3.2, 7.5) + 0.062 * max(map(len, labels))
    ax, unsigned = canvas.single(ax, (side + 1.3, side + 0.3)), method == "cramers_v"
    colours = colormaps["Blues" if unsigned else "RdBu"].with_extremes(bad=canvas.PALE)
    image = ax.imshow(matrix, colours, vmin=0 if unsigned else -1, vmax=1, origin="upper", interpolation="none")
    ax.grid(False)
    ax.set_xticks(range(len(labels)), labels, rotation=45 if len(labels) <= 20 else 90, ha="right", va="center")
    ax.set_yticks(range(len(labels)), labels)
    for text in (*ax.get_xticklabels(), *ax.get_yticklabels()):
        literal(text).set_rotation_mode("anchor")
    ax.spines[:].set_visible(False)
    for (row, column), value in np.ndenumerate(matrix if len(labels) <= 14 else np.empty((0, 0))):
        words = "" if np.isnan(value) else f"{round(value, 2) + 0.0:.2f}".replace("-", "−")
        ax.text(column, row, words, ha="center", va="center", size=8.5, color="white" if abs(value) > 0.6 else INK)
    key = ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0.15, 0.03, 0.7)), ticks=[-1, -0.5, 0, 0.5, 1])
    key.ax.spines[:].set_visible(False)
    key.ax.tick_params(length=0, labelsize=8.5, labelcolor=INK)
    canvas.label(ax, title="Cramér's V" if unsigned else f"{method.capitalize()} correlation")
    return canvas.finished(ax, "Nearly equal values are ranked as ties." if rough else None)
