"""Rows that are not data: empty ones, notes below the table, and totals."""

import re

import polars as pl

from ratefit.data.reading.cells import Grid, is_blank, is_value, is_word, quoted, tidied
from ratefit.data.reading.numbers import parse_numbers
from ratefit.data.reading.options import ReadOptions, way_out
from ratefit.errors import RatefitError, listed

_MOST_FOOTNOTES = 20
_TOTAL = r"((grand|sub|overall)[ -]?)?(totals?|totaal|totale|totalt|totaux|sum|summe|suma|somme|gesamt\w*|insgesamt)"
_LABEL = re.compile(rf"{_TOTAL}( général| general)?\s*:?", re.IGNORECASE)
_LOOSE_LABEL = rf"(?i)\b{_TOTAL}\b|^all\b"
_FOOTNOTE = re.compile(r"(sources?|notes?|quelle)\s*:|[*#] |```|\(\d+ rows?( affected)?\)|end of ", re.IGNORECASE)


def data_rows(grid: Grid, options: ReadOptions, notes: list[str]) -> Grid:
    if options.skip_rows:
        grid = grid.filter(~grid.row_numbers().is_in([row for row in options.skip_rows if row < 2**63]))
    grid = _without_empty_rows(grid)
    if options.totals is False:
        return grid
    grid = _without_footnotes(grid, notes)
    height = grid.cells.height
    if height and options.totals:
        return grid.head(height - 1)
    if height > 1 and _ends_in_totals(grid):
        notes.append(f"Left out row {grid.rows[-1]:,}, which holds totals.")
        return grid.head(height - 1)
    return grid


def _without_empty_rows(grid: Grid) -> Grid:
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


def _row(grid: Grid, index: int) -> list[str]:
    cells = (int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in grid.cells.row(index))
    return ["" if cell is None else str(cell).strip() for cell in cells]


def _without_footnotes(grid: Grid, notes: list[str]) -> Grid:
    """Lone words at the foot are notes if they say so, or follow totals, or are a phrase set off by an empty row."""
    height = end = grid.cells.height
    for index in range(height - 1, max(height - 1 - _MOST_FOOTNOTES, 0), -1):
        row, above = _row(grid, index), _row(grid, index - 1)
        if len(row) < 2 or not is_word(row[0]) or any(row[1:]):
            break
        is_set_off = grid.rows[index] > grid.rows[index - 1] + 1 and row[0].count(" ") > 1
        if _FOOTNOTE.match(row[0]) or is_set_off or (any(map(_LABEL.fullmatch, above)) and " " in row[0]):
            end = index
    if end < height:
        notes.append(f"Left out the notes from row {grid.rows[end]:,} on ({quoted(_row(grid, end)[0])}).")
    return grid.head(end)


def _ends_in_totals(grid: Grid) -> bool:
    """'Total' is also a kind of loss and of disability, so the word alone settles nothing."""
    last, above = _row(grid, -1), grid.cells.head(-1)
    place = next((i for i, cell in enumerate(last) if is_word(cell) and re.search(_LOOSE_LABEL, cell)), None)
    if place is None and all(last):
        return False
    has_hole = any(not cell and not is_blank(cells).any() for cell, cells in zip(last, above))
    if place is None and (not has_hole or any(map(is_word, last))):
        return False
    figures = [(cell, cells) for cell, cells in zip(last, above) if is_value(cell)]
    if place is None:
        # One small count can equal the sum of those above it by chance.
        is_telling = sum(len(cell) for cell, _ in figures) > 2
        return above.height > 2 and is_telling and all(_adds_up(*figure) for figure in figures)
    labels = tidied(above[:, place].cast(pl.String))
    is_level = (labels == last[place]).any()
    if has_hole or not is_level:
        sums = [_adds_up(*figure) for figure in figures]
        if any(sums) and (has_hole or all(sums) or _LABEL.fullmatch(last[place])):
            return True
    if has_hole or not is_level or last[place].lower().startswith("sub"):
        _check_subtotals(grid, labels.str.contains(_LOOSE_LABEL).arg_true(), figures, has_hole)
    if is_level or not _LABEL.fullmatch(last[place]) or any(map(is_word, last[:place])):
        return False
    if has_hole or all(map(is_value, labels.drop_nulls().head(100))):
        return True
    raise RatefitError(
        f"The last row, {grid.rows[-1]:,}, says {quoted(last[place])} but is not the sum of the rows above. Leave it "
        f"out with {way_out('totals', True)}; keep it with {way_out('totals', False)}."
    )


def _check_subtotals(grid: Grid, marked: pl.Series, figures: list[tuple[str, pl.Series]], has_hole: bool) -> None:
    """The last row is then half the sum of the rows above, or else the last subtotal."""
    if marked.is_empty() or not figures:
        return
    enough = any if has_hole else all
    rows = [grid.rows[index] for index in marked.head(50)]
    if not enough(_adds_up(cell, cells, times=2) for cell, cells in figures):
        first, latest = marked[0], marked[-1]
        closes_last = enough(_adds_up(cell, cells[latest + 1 :]) for cell, cells in figures)
        if not closes_last or not enough(_adds_up(str(cells[first] or 0), cells[:first]) for _, cells in figures):
            return
        rows.append(grid.rows[-1])
    raise RatefitError(
        f"Rows {listed(rows)} hold subtotals, which would count the data twice. Delete them, or leave them out "
        f"with {way_out('skip_rows', rows)}."
    )


def _adds_up(cell: str, cells: pl.Series, times: int = 1) -> bool:
    """Whether a column sums to `times` the cell, give or take the rounding of what a spreadsheet shows."""
    for decimal in ".,":
        total = parse_numbers(pl.Series([cell]), decimal)[0]
        if not total:
            continue
        values = cells if cells.dtype.is_numeric() else parse_numbers(tidied(cells), decimal)
        places = re.search(rf"[{decimal}](\d+)", cell)
        rounding = 10.0 ** -len(places[1]) * len(values) ** 0.5 if places else len(values) ** 0.5
        slack = min(rounding, 1e-3 * abs(total)) + 1e-12 * abs(total)
        if ((values != 0).sum() > 1 or len(values) == 1) and abs(
            values.cast(pl.Float64).sum() - times * total
        ) <= slack:
            return True
    return False
