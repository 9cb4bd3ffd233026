"""A figure that pyplot does not hold, so it needs no screen, shows once and is freed like any other object."""

import io
from typing import Any

from matplotlib import rcParams
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure

from ratefit.plot.layout import GridLayout

_USUAL_MARGINS = 0.6, 0.45, 0.05, 0.28  # inches to a panel's left, below it, to its right and above it


class Picture(Figure):
    # The layout, while it is hidden from matplotlib for a save.
    _held: GridLayout | None = None

    @classmethod
    def of(cls, size: tuple[float, float], rows: int, columns: int) -> "Picture":
        """It starts with the usual margins, from which the layout seldom has far to go."""
        (width, height), (left, bottom, right, top) = size, _USUAL_MARGINS
        across, up = (left + right) * columns / width, (bottom + top) * rows / height
        start = left / width, bottom / height, 1 - right / width, 1 - top / height, across / (1 - across), up / (1 - up)
        figure = cls(size, layout=GridLayout(), facecolor="white")
        figure.subplotpars.update(*start)
        return figure

    def savefig(self, fname: Any, **options: Any) -> None:
        """matplotlib draws a figure that has a layout twice. Once will do, unless the page is cropped to fit."""
        layout = self.get_layout_engine()
        cropped = options.get("bbox_inches") or rcParams["savefig.bbox"]
        stand_in = rcParams["figure.autolayout"] or rcParams["figure.constrained_layout.use"]
        if cropped or stand_in or not (isinstance(layout, GridLayout) and layout.suits(self)):
            super().savefig(fname, **options)
            return
        self._held = layout
        self.set_layout_engine(None)
        try:
            super().savefig(fname, **options)
        finally:
            self._held = None
            self.set_layout_engine(layout)

    def draw(self, renderer: RendererBase) -> None:
        if self._held is not None:
            self._held.arrange(self, renderer)
        super().draw(renderer)

    def _repr_png_(self) -> bytes:
        """Notebooks learn to show a plain figure only once pyplot has been used."""
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()

    def show(self, warn: bool = True) -> None:
        """Open a window, or display in a notebook. pyplot holds the figure until its window closes."""
        from matplotlib import pyplot

        def this(num: object = None, **_: object) -> "Picture":
            return self

        pyplot.figure(FigureClass=this)  # type: ignore[arg-type]
        pyplot.show()
        if not pyplot.isinteractive():
            pyplot.close(self)
