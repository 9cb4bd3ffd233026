"""A figure that pyplot does not hold, so it needs no screen, shows once and is freed like any other object."""

import io

from matplotlib.figure import Figure


class Picture(Figure):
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
