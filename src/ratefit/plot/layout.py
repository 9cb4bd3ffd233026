"""Margins that fit the labels of a plain grid of panels, mostly from measuring them once."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.gridspec import GridSpec
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.transforms import Bbox

from ratefit.arrays import Floats

# Labels shift a little as their axes change size, and the padding absorbs that up to this share and these inches.
_SMALL_SHARE, _SMALL_LENGTH = 0.2, 1.0
_MOST_PASSES = 3


class GridLayout(ConstrainedLayoutEngine):
    """Places panels as constrained layout does. That always measures twice, and gets what this does not suit."""

    def execute(self, fig: Figure) -> None:
        if self.suits(fig):
            self.arrange(fig)
        else:
            super().execute(fig)

    def suits(self, fig: Figure) -> bool:
        """Whether the figure is one even grid and nothing else, such as a title or colour bar that the user added."""
        if not fig.axes or len(fig.get_children()) > len(fig.axes) + 1 or tuple(self.get()["rect"]) != (0, 0, 1, 1):
            return False
        grid = fig.axes[0].get_gridspec()
        if not isinstance(grid, GridSpec) or np.ptp(grid.get_width_ratios()) or np.ptp(grid.get_height_ratios()):
            return False
        return all(_fills_one_cell(ax, grid) for ax in fig.axes)

    def arrange(self, fig: Figure, renderer: RendererBase | None = None) -> None:
        axes = [ax for ax in fig.axes if ax.get_visible()]
        for _ in range(_MOST_PASSES if axes else 0):
            if self._settle(fig, axes, renderer):
                break

    def _settle(self, fig: Figure, axes: list[Axes], renderer: RendererBase | None) -> bool:
        """Measure and move the panels, and say whether that is the end of it."""
        cells = [ax.get_subplotspec().get_geometry() for ax in axes]  # type: ignore[union-attr]
        rows, columns = cells[0][:2]
        places = [(cell[2] % columns, rows - 1 - cell[2] // columns) for cell in cells]
        across, up = np.zeros((columns, 2)), np.zeros((rows, 2))
        for ax, (column, row) in zip(axes, places):
            overhang = _overhang(ax, renderer)
            across[column], up[row] = np.maximum(across[column], overhang[0]), np.maximum(up[row], overhang[1])
        gaps, inches = self.get(), fig.get_size_inches()
        lefts, width = _spread(across, gaps["w_pad"] / inches[0], gaps["wspace"])
        bottoms, height = _spread(up, gaps["h_pad"] / inches[1], gaps["hspace"])
        if min(width, height) <= 0:  # the figure is too small for its labels, wherever the panels stand
            return True
        size, ticks = np.array([width, height]), _ticks(axes)
        change = np.abs(size - axes[0].get_position(original=True).size)
        for ax, (column, row) in zip(axes, places):
            ax.set_position(Bbox.from_bounds(lefts[column], bottoms[row], width, height))
            ax.set_in_layout(True)  # set_position took it out
        return bool((change < np.minimum(_SMALL_SHARE * size, _SMALL_LENGTH / inches)).all()) and ticks == _ticks(axes)


def _fills_one_cell(ax: Axes, grid: GridSpec) -> bool:
    cell, stretches = ax.get_subplotspec(), ax.get_aspect() == "auto" and ax.get_box_aspect() is None
    return bool(cell and cell.get_gridspec() is grid and cell.num1 == cell.num2 and stretches and ax.get_in_layout())


def _overhang(ax: Axes, renderer: RendererBase | None) -> Floats:
    """How far the labels reach to the left and right, and below and above, in shares of the figure."""
    whole = ax.get_tightbbox(renderer, for_layout_only=True)
    assert whole is not None
    whole = whole.transformed(ax.figure.transFigure.inverted())
    return np.transpose((whole.get_points() - ax.get_position(original=True).get_points()) * [[-1], [1]])


def _spread(overhangs: Floats, pad: float, space: float) -> tuple[Floats, float]:
    """Where each column or row starts, and the length that is left for each."""
    count, margins = len(overhangs), overhangs + pad
    inner = max(space / count / 2 - pad, 0)
    margins[1:, 0] += inner
    margins[:-1, 1] += inner
    length = (1 - margins.sum()) / count
    return margins.ravel().cumsum()[::2] + length * np.arange(count), length


def _ticks(axes: list[Axes]) -> list[list[float]]:
    return [list(axis.get_majorticklocs()) for ax in axes for axis in (ax.xaxis, ax.yaxis)]
