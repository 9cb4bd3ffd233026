"""Rows that are not data: empty ones, notes below the table, and totals."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import polars as pl

from ratefit.data.reading.cells import Grid, is_blank, is_value, is_word, quoted, tidied
from ratefit.data.reading.numbers import parse_numbers
from ratefit.data.reading.options import ReadOptions, way_out
from ratefit.errors import RatefitError, listed

_MOST_FOOTNOTES = 20
FOOT_ROWS = _MOST_FOOTNOTES + 5  # enough to hold the notes, the totals and a few rows of data
_TOTAL = r"((grand|sub|overall)[ -]?)?(totals?|totaal|totale|totalt|totaux|sum|summe|suma|somme|gesamt\w*|insgesamt)"
_LABEL = re.compile(rf"{_TOTAL}( général| general)?\s*:?", re.IGNORECASE)
_LOOSE_LABEL = rf"(?i)\b{_TOTAL}\b|^all\b"
_FOOTNOTE = re.compile(r"(sources?|notes?|quelle)\s*:|[*#] |```|\(\d+ rows?( affected)?\)|end of ", re.IGNORECASE)


# The cells of the column in a place, above a row, as grids of that one column.
Above = Callable[[int, int], Iterable[Grid]]


@dataclass(frozen=True)
class _Cells:
    """A column's cells between two rows. They come in pieces, since the file may not fit in memory."""

    above: Above
    place: int
    stop: int
    after: int = 0

    def grids(self) -> Iterator[Grid]:
        for grid in self.above(self.place, self.stop):
            yield grid.filter(grid.row_numbers() > self.after) if self.after else grid

    def __iter__(self) -> Iterator[pl.Series]:
        return (grid.cells.to_series() for grid in self.grids())

    def labels(self) -> Iterator[pl.Series]:
        return (tidied(cells.cast(pl.String)) for cells in self)


def data_rows(grid: Grid, options: ReadOptions, notes: list[str]) -> Grid:
    grid = without_empty_rows(without_skipped_rows(grid, options))
    return without_foot(grid, lambda place, stop: [grid.column(place).before(stop)], options, notes)


def without_skipped_rows(grid: Grid, options: ReadOptions) -> Grid:
    skipped = [row for row in options.skip_rows if row < 2**63]
    return grid.filter(~grid.row_numbers().is_in(skipped)) if skipped else grid


def without_foot(grid: Grid, above: Above, options: ReadOptions, notes: list[str]) -> Grid:
    """The grid need only have the last FOOT_ROWS rows."""
    if options.totals is False:
        return grid
    grid = _without_footnotes(grid, notes)
    height = grid.cells.height
    if height and options.totals:
        return grid.head(height - 1)
    if height > 1 and _ends_in_totals(grid, above):
        notes.append(f"Left out row {grid.rows[-1]:,}, which holds totals.")
        return grid.head(height - 1)
    return grid


def may_be_foot(last: list[str]) -> bool:
    """Whether a last row could be a note or totals, which only the rows above it can tell."""
    return not any(last[1:]) or _may_be_totals(last)


def _may_be_totals(last: list[str]) -> bool:
    return _label_place(last) is not None or not (all(last) or any(map(is_word, last)))


def _label_place(row: list[str]) -> int | None:
    return next((i for i, cell in enumerate(row) if re.search(_LOOSE_LABEL, cell) and is_word(cell)), None)


def without_empty_rows(grid: Grid) -> Grid:
    empty = None
    for cells in sorted(grid.cells, key=lambda cells: (cells.dtype == pl.String, cells.null_count())):
        empty = is_blank(cells) if empty is None else empty & is_blank(cells)
        if not empty.any():
            return grid
    if empty is None:
        return grid
    if grid.cells.width == 1:  # here an empty line is how a gap is written
        return grid.head(0 if empty.all() else (~empty).arg_true()[-1] + 1)
    return grid.filter(~empty)


def row_text(grid: Grid, index: int) -> list[str]:
    cells = (int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in grid.cells.row(index))
    return ["" if cell is None else str(cell).strip() for cell in cells]


def _without_footnotes(grid: Grid, notes: list[str]) -> Grid:
    """Lone words at the foot are notes if they say so, or follow totals, or are a phrase set off by an empty row."""
    height = end = grid.cells.height
    for index in range(height - 1, max(height - 1 - _MOST_FOOTNOTES, 0), -1):
        row, above = row_text(grid, index), row_text(grid, index - 1)
        if len(row) < 2 or not is_word(row[0]) or any(row[1:]):
            break
        is_set_off = grid.rows[index] > grid.rows[index - 1] + 1 and row[0].count(" ") > 1
        if _FOOTNOTE.match(row[0]) or is_set_off or (any(map(_LABEL.fullmatch, above)) and " " in row[0]):
            end = index
    if end < height:
        notes.append(f"Left out the notes from row {grid.rows[end]:,} on ({quoted(row_text(grid, end)[0])}).")
    return grid.head(end)


def _ends_in_totals(grid: Grid, above: Above) -> bool:
    """'Total' is also a kind of loss and of disability, so the word alone settles nothing."""
    last = row_text(grid, -1)
    if not _may_be_totals(last):
        return False
    place = _label_place(last)
    columns = [_Cells(above, i, grid.rows[-1]) for i in range(len(last))]
    has_hole = any(not cell and not any(is_blank(own).any() for own in cells) for cell, cells in zip(last, columns))
    figures = [(cell, cells) for cell, cells in zip(last, columns) if is_value(cell)]
    if place is None:
        # One small count can equal the sum of those above it by chance.
        is_telling = sum(len(cell) for cell, _ in figures) > 2
        return has_hole and grid.cells.height > 3 and is_telling and all(_adds_up(*figure) for figure in figures)
    labels = columns[place]
    is_level = any((own == last[place]).any() for own in labels.labels())
    if has_hole or not is_level:
        enough = any if has_hole or _LABEL.fullmatch(last[place]) else all
        if figures and enough(_adds_up(*figure) for figure in figures):
            return True
    if has_hole or not is_level or last[place].lower().startswith("sub"):
        _check_subtotals(labels, figures, has_hole)
    if is_level or not _LABEL.fullmatch(last[place]) or any(map(is_word, last[:place])):
        return False
    if has_hole or all(map(is_value, islice((x for own in labels.labels() for x in own.drop_nulls()), 100))):
        return True
    raise RatefitError(
        f"The last row, {grid.rows[-1]:,}, says {quoted(last[place])} but is not the sum of the rows above. Leave it "
        f"out with {way_out('totals', True)}; keep it with {way_out('totals', False)}."
    )


def _check_subtotals(labels: _Cells, figures: list[tuple[str, _Cells]], has_hole: bool) -> None:
    """The last row is then half the sum of the rows above, or else the last subtotal."""
    rows: list[int] = []
    latest = 0
    for grid in labels.grids() if figures else ():
        is_marked = tidied(grid.cells.to_series().cast(pl.String)).str.contains(_LOOSE_LABEL)
        if len(marked := grid.row_numbers().filter(is_marked)):
            rows, latest = rows + marked.head(50 - len(rows)).to_list(), marked[-1]
    if not rows:
        return
    enough = any if has_hole else all
    if not enough(_adds_up(cell, cells, times=2) for cell, cells in figures):
        closes_last = enough(_adds_up(cell, replace(cells, after=latest)) for cell, cells in figures)
        if not closes_last or not enough(_is_subtotal(cells, rows[0]) for _, cells in figures):
            return
        rows.append(labels.stop)
    raise RatefitError(
        f"Rows {listed(rows)} hold subtotals, which would count the data twice. Delete them, or leave them out "
        f"with {way_out('skip_rows', rows)}."
    )


def _is_subtotal(cells: _Cells, row: int) -> bool:
    cell = next(cell for own in replace(cells, after=row - 1, stop=row + 1) for cell in own)
    return _adds_up(str(cell or 0), replace(cells, stop=row))


def _adds_up(cell: str, cells: _Cells, times: int = 1) -> bool:
    """Whether a column sums to `times` the cell, give or take the rounding of what a spreadsheet shows."""
    for decimal in ".,":
        total = parse_numbers(pl.Series([cell]), decimal)[0]
        if not total:
            continue
        found, count, nonzero = 0.0, 0, 0
        for own in cells:
            values = (own if own.dtype.is_numeric() else parse_numbers(tidied(own), decimal)).cast(pl.Float64)
            found, count, nonzero = found + float(values.sum()), count + len(values), nonzero + int((values != 0).sum())
        places = re.search(rf"[{decimal}](\d+)", cell)
        rounding = 10.0 ** -len(places[1]) * count**0.5 if places else count**0.5
        slack = min(rounding, 1e-3 * abs(total)) + 1e-12 * abs(total)
        if (nonzero > 1 or count == 1) and abs(found - times * total) <= slack:
            return True
    return False
