"""A regular text file whose columns are parsed and typed as they are asked for."""

from codecs import BOM_UTF8
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from ratefit.data.reading.cells import Grid
from ratefit.data.reading.columns import Outcome, plain_outcomes
from ratefit.data.reading.delimited import Outline, records
from ratefit.data.reading.foot import may_be_foot, row_text, without_empty_rows
from ratefit.data.reading.options import ReadOptions
from ratefit.data.reading.parsing import parse_places
from ratefit.data.reading.regular import regular_lines
from ratefit.data.reading.source import LARGE_BYTES, file_bytes, size_of
from ratefit.short_jobs import worth_importing

# Each pass goes through every line. Whoever comes back this often will probably want all the columns.
_MOST_PASSES = 3


@dataclass
class WantedColumns:
    source: bytes | Path
    outline: Outline
    options: ReadOptions
    height: int
    leading_zeros: int = 0
    _cells: dict[str, pl.Series] = field(default_factory=dict)
    _passes: int = 0

    @classmethod
    def of(cls, source: bytes | Path, outline: Outline, options: ReadOptions) -> "WantedColumns | None":
        """None if the cells of one column may bear on the rows or the name of another."""
        header, separator = outline.header, outline.separator
        names = set(header.names) - {""}
        is_named = 1 < len(names) == len(header.names) and names >= set(options.types) and not options.names
        is_at_top = header.row == header.start == 1 and not any("\n" in cell for cell in outline.head[0])
        if not (is_named and is_at_top and outline.suits_polars) or options.skip_rows or options.totals:
            return None
        if any(len(row) != len(names) for row in outline.head) or not outline.has_sound_header:
            return None
        if size_of(source) < worth_importing(LARGE_BYTES):
            return cls._parsed_at_once(source, outline, options)
        lines = regular_lines(source, separator, len(names))
        if lines is None or may_be_foot([cell.strip() for cell in next(records(lines.last, separator, strict=False))]):
            return None
        return cls(source, outline, options, lines.count, lines.leading_zeros)

    @classmethod
    def _parsed_at_once(cls, source: bytes | Path, outline: Outline, options: ReadOptions) -> "WantedColumns | None":
        """A small file, of which only the typing is worth putting off."""
        cells = outline.parse(source, options, outline.first_rows)
        if cells is None or not cells.height:
            return None
        grid = outline.grid(cells)
        if may_be_foot(row_text(grid, -1)) or without_empty_rows(grid) is not grid:
            return None
        return cls(source, outline, options, cells.height, _cells=dict(zip(outline.header.names, cells.get_columns())))

    def outcomes(self, names: list[str], whole: Callable[[], dict[str, Outcome]]) -> dict[str, Outcome]:
        """`whole` reads every column, for when another may settle these, or there is a decision to tell of."""
        if not self._parse([name for name in names if name not in self._cells]):
            return whole()
        grid = self.outline.grid(pl.DataFrame([self._cells[name] for name in names]))
        return plain_outcomes(names, grid, self.options) or whole()

    def grid(self) -> Grid:
        """Every column."""
        outline = self.outline
        cells = outline.parse(self.source, self.options, outline.first_rows)
        if cells is None:
            text = file_bytes(self.source).removeprefix(BOM_UTF8) if isinstance(self.source, Path) else self.source
            cells = replace(outline, text=text).by_records()
        return outline.grid(cells)

    def _parse(self, names: list[str]) -> bool:
        if not names:
            return True
        outline, every = self.outline, self.outline.header.names
        self._passes += 1
        wanted = set(names) if self._passes < _MOST_PASSES else set(every) - set(self._cells)
        places = [place for place, name in enumerate(every) if name in wanted]
        cells = parse_places(
            self.source, outline.separator, outline.header, outline.head, self.options, places, self.leading_zeros
        )
        if cells is None or cells.height != self.height:
            return False
        self._cells.update((every[int(column.name)], column) for column in cells)
        return True
