"""A figure as SVG to stand in the page. Its text stays text, which the browser sets in any script."""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ratefit.threads import SETTINGS_LOCK

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Of the axes alone, in inches, so that two figures fit across the page.
_WIDTH, _HEIGHT, _LEVEL_HEIGHT = 3.8, 2.15, 0.16
_ROOM = 54  # characters along the foot
_WIDEST_HALF = 430  # points


@dataclass(frozen=True)
class Drawing:
    number: int
    title: str
    caption: str
    svg: str
    width: float

    @property
    def pixels(self) -> int:
        """The width at which its text is as large as that of the other figures."""
        return round(1.3 * self.width)

    @property
    def wide(self) -> bool:
        return self.width > _WIDEST_HALF


@contextmanager
def house_style() -> Iterator[None]:
    """The user's own settings must not change the page."""
    import matplotlib.style

    svg = {"svg.fonttype": "none", "svg.hashsalt": "ratefit", "font.sans-serif": ["DejaVu Sans"]}
    with SETTINGS_LOCK, matplotlib.style.context(["default", svg]), warnings.catch_warnings():
        # The browser sets a figure's text, in any font that it has.
        warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from|Matplotlib currently does not support")
        yield


def drawing(figure: Figure, number: int, title: str, caption: str) -> Drawing:
    """The labels may overhang the canvas, and the view is widened to hold them: far quicker than a layout engine."""
    from matplotlib.backends.backend_svg import RendererSVG

    notes = []
    if len({ax.get_subplotspec() for ax in figure.axes}) == 1:
        notes = _take_notes(figure.axes[0])
        _resize(figure)
    buffer = io.StringIO()
    figure.savefig(buffer, format="svg", dpi=150, facecolor="none")
    figure.set_dpi(72)
    box = figure.get_tightbbox(RendererSVG(1, 1, io.StringIO())).padded(0.05)  # type: ignore[no-untyped-call]
    view = 72 * box.x0, 72 * (figure.get_figheight() - box.y1), 72 * box.width, 72 * box.height
    body = buffer.getvalue()
    body = body[body.index('<g id="figure_1">') :]
    start = f'<svg viewBox="{" ".join(f"{side:.1f}" for side in view)}" role="img" aria-labelledby="figure-{number}">'
    return Drawing(number, title, " ".join([caption, *notes]).strip(), start + _own_ids(body, number), view[2])


def _take_notes(ax: Axes) -> list[str]:
    """The title and small print belong in the caption, where they can wrap."""
    ax.set_title("", loc="left", y=1)
    notes = [text for text in ax.texts if getattr(text, "xycoords", None) is ax.xaxis.label]
    for note in notes:
        note.remove()
    return [note.get_text().replace("\n", " ") for note in notes]


def _resize(figure: Figure) -> None:
    from matplotlib.ticker import FixedLocator, MaxNLocator

    ax, width, height = figure.axes[0], _WIDTH, _HEIGHT
    if isinstance(ax.yaxis.get_major_locator(), FixedLocator):
        width, height = 3.3, max(height, _LEVEL_HEIGHT * len(ax.get_yticks()))
    if isinstance(ax.xaxis.get_major_locator(), FixedLocator):
        labels = ax.get_xticklabels()
        if len(labels) * (1 + max(len(label.get_text()) for label in labels)) > _ROOM:
            for label in labels:
                label.set(rotation=45 if len(labels) <= 16 else 60, ha="right", va="top", rotation_mode="anchor")
    for locator in (ax.xaxis.get_major_locator(), ax.yaxis.get_major_locator()):
        if isinstance(locator, MaxNLocator):
            locator.set_params(nbins=6)  # "auto" measures the axes anew at each of its many calls
    figure.set_layout_engine(None)
    # Text may overhang the canvas, but a legend's lines and markers may not.
    figure.set_size_inches(width + 3, height + 1)
    figure.subplots_adjust(0, 0, width / (width + 3), height / (height + 1))


def _own_ids(body: str, number: int) -> str:
    """No two figures of a page may share an id. Only tags are touched, as text has its brackets escaped."""
    ids: dict[str, str] = {}

    def renamed(found: re.Match[str]) -> str:
        return found[1] + ids.setdefault(found[2], f"f{number}-{len(ids)}")

    body = re.sub(r'<g id="[^"]*"', "<g", body)
    return re.sub(
        r"<[^>]*(?: id=|#[mpC])[^>]*>", lambda tag: re.sub(r'( id="|url\(#|href="#)(\w+)', renamed, tag[0]), body
    )
