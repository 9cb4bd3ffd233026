"""The page as plain data: chapters of sections of blocks. All its text is escaped by the template."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ratefit.errors import cautions_held
from ratefit.formula.findings import Extrapolating
from ratefit.partitions.parts import SourceError
from ratefit.reporting.cells import NONE, Column, joined
from ratefit.reporting.drawing import Drawing, drawing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SIGNIFICANT = 0.05
# What was observed in a smaller group says too much about one of its rows.
FEWEST_ROWS = 5
_LONGEST_OPEN_TABLE = 45


@dataclass(frozen=True)
class Text:
    """`style` is "plain", "small", "author", "code" or "caution"."""

    text: str
    style: str = "plain"


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Facts:
    pairs: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Grid:
    """A table. One that is `folded` opens on a click, and is printed only if open."""

    caption: str
    columns: Sequence[Column]
    note: str = ""
    total: bool = False
    folded: bool = False

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.cells for column in self.columns)))


@dataclass(frozen=True)
class Gallery:
    drawings: list[Drawing]


@dataclass(frozen=True)
class Pair:
    """A lone figure stands beside its table."""

    drawing: Drawing
    grid: Grid


@dataclass(frozen=True)
class Section:
    """`depth` is 1 for a chapter and 2 for its sections; a heading of depth 3 has no number."""

    title: str
    depth: int
    number: str
    blocks: list[Text | Bullets | Facts | Grid | Gallery | Pair] = field(default_factory=list)


@dataclass(frozen=True)
class Remark:
    """A line of the summary, with the numbers of the sections that bear it out."""

    about: str
    text: str
    numbers: tuple[str, ...] = ()


@dataclass
class Document:
    """Written from top to bottom. `about` names the model under discussion, where there are several."""

    seed: int
    show_rows: bool
    about: str = ""
    sections: list[Section] = field(default_factory=lambda: [Section("Summary", 1, "1")])
    headlines: list[tuple[str, str]] = field(default_factory=list)
    findings: list[Remark] = field(default_factory=list)
    concerns: list[Remark] = field(default_factory=list)
    figures: int = 0

    @property
    def fewest_rows(self) -> int:
        return 0 if self.show_rows else FEWEST_ROWS

    def chapter(self, title: str, about: str = "") -> None:
        self.about = about
        self.sections.append(Section(title, 1, str(int(self.sections[-1].number.split(".")[0]) + 1)))

    def section(self, title: str) -> None:
        chapter, _, place = self.sections[-1].number.partition(".")
        self.sections.append(Section(title, 2, f"{chapter}.{int(place or 0) + 1}"))

    def heading(self, title: str) -> None:
        self.sections.append(Section(title, 3, self.sections[-1].number))

    def say(self, text: str, style: str = "plain") -> None:
        if text:
            self.sections[-1].blocks.append(Text(text, style))

    def bullets(self, items: Iterable[str]) -> None:
        if items := list(items):
            self.sections[-1].blocks.append(Bullets(items))

    def facts(self, pairs: Iterable[tuple[str, str | None]]) -> None:
        self.sections[-1].blocks.append(Facts([(name, text) for name, text in pairs if text and text != NONE]))

    def table(
        self, caption: str, columns: Sequence[Column], note: str = "", *, total: bool = False, folded: bool = False
    ) -> None:
        """An empty column is left out."""
        if not (filled := [column for column in columns if set(column.cells) - {"", NONE}]):
            return
        grid, blocks = Grid(caption, filled, note, total, folded), self.sections[-1].blocks
        above = blocks[-1].drawings if blocks and isinstance(blocks[-1], Gallery) else []
        if len(above) == 1 and not above[0].wide and not folded:
            blocks[-1] = Pair(above[0], grid)
        else:
            blocks.append(grid)

    def long_table(self, caption: str, columns: Sequence[Column], note: str = "") -> None:
        self.table(caption, columns, note, folded=len(columns[0].cells) > _LONGEST_OPEN_TABLE)

    def figure(self, title: str, draw: "Callable[[], Figure]", caption: str = "") -> None:
        """Figures that follow one another stand side by side."""
        with self.attempt(f"The figure “{title}”"):
            made, blocks = drawing(draw(), self.figures + 1, title, caption), self.sections[-1].blocks
            self.figures += 1
            if blocks and isinstance(blocks[-1], Gallery):
                blocks[-1].drawings.append(made)
            else:
                blocks.append(Gallery([made]))

    def found(self, text: str) -> None:
        self.findings.append(Remark(self.about, text, (self.sections[-1].number,)))

    def flag(self, text: str) -> None:
        """Something that needs attention."""
        if not any(concern.text == text and concern.about == self.about for concern in self.concerns):
            self.concerns.append(Remark(self.about, text, (self.sections[-1].number,)))

    @property
    def attention(self) -> list[Remark]:
        """The concerns, with one that several models share said once."""
        alike: dict[str, list[Remark]] = {}
        for concern in self.concerns:
            alike.setdefault(concern.text, []).append(concern)
        return [
            Remark(joined(r.about for r in same if r.about), text, tuple(n for r in same for n in r.numbers))
            for text, same in alike.items()
        ]

    @contextmanager
    def attempt(self, what: str) -> Iterator[None]:
        """A failure is said in its place and in the summary, which also gets any warning. The page goes on."""
        with cautions_held() as cautions:
            try:
                yield
            except SourceError:  # a damaged file or a lost cluster would spoil every exhibit after this one too
                raise
            except (ValueError, ArithmeticError) as error:
                self.say(f"{what} could not be made. {error}", "caution")
                self.flag(f"{what} could not be made, so this report lacks it.")
        for caution in cautions:
            lead, detail = what, caution
            if isinstance(caution, Extrapolating):
                lead, detail = f"{what} goes beyond the data", caution.detail
            if not any(concern.text.endswith(detail) for concern in self.concerns):
                self.flag(f"{lead}: {detail}")

    def needs_memory(self, what: str) -> None:
        self.say(f"Left out, as it needs every row in memory and the data is in partitions: {what}.", "small")
