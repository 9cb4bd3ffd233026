"""One reading of a whole text file, for where its blocks are, where its data ends, and what its columns hold."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import takewhile

import polars as pl

from ratefit.data.reading.cells import Grid, is_blank
from ratefit.data.reading.columns import SAMPLE_ROWS, given_names, is_identifiers, is_unguided
from ratefit.data.reading.foot import FOOT_ROWS, row_text, without_foot
from ratefit.data.scanning.text_blocks import Block, TextBlocks
from ratefit.data.scanning.text_columns import Evidence
from ratefit.progress import pass_progress
from ratefit.threads import thread_map


@dataclass
class Survey:
    """`stop` is the row after the last of data. `empty` and `equal` hold for the rows that have been seen."""

    text: TextBlocks
    columns: list[Evidence]
    empty: set[int]
    equal: set[tuple[int, int]]
    blocks: list[Block] = field(default_factory=list)
    stop: int = 0

    def add(self, index: int, grid: Grid | None, stop: int) -> None:
        """A block's rows above `stop`."""
        if self.blocks[index].rows.start >= stop:
            return
        grid = grid.before(stop) if grid else next(self.grids(list(range(len(self.columns))), stop, [], index))
        cells = grid.cells.get_columns()
        self.empty = {place for place in self.empty if is_blank(cells[place]).all()}
        self.equal = {(i, j) for i, j in self.equal if cells[i].equals(cells[j])}
        _show(grid, self.columns)

    def grids(self, places: list[int], stop: int, as_text: list[int], start: int = 0) -> Iterator[Grid]:
        """The rows above `stop`, read again from the block at `start`."""
        blocks = list(takewhile(lambda block: block.rows.start < stop, self.blocks))
        for block, text in self.text.texts(blocks, start):
            yield self.text.grid(block, text, places, as_text).before(stop)

    def look_again(self) -> None:
        if places := [place for place, column in enumerate(self.columns) if column.needs_second_look]:
            for place in places:
                self.columns[place] = Evidence(self.columns[place].name, self.text.options, may_be_plain=False)
            for grid in pass_progress(self.grids(places, self.stop, places), len(self.blocks)):
                _show(grid, [self.columns[place] for place in places])


def surveyed(text: TextBlocks, most_rows: int, notes: list[str]) -> Survey:
    survey = _blank_survey(text)
    # Any of the last rows may be notes or totals, so a block waits until enough rows follow it.
    waiting = deque[tuple[int, Grid | None]]()
    feet = deque[Grid](maxlen=FOOT_ROWS)
    for block, grid in pass_progress(text.cut(most_rows), None):
        if (foot := _foot(grid)).cells.height:
            feet.append(foot)
        # Blocks of few rows may be many, and so are not held but read again.
        waiting.append((len(survey.blocks), grid if foot.cells.height == FOOT_ROWS else None))
        survey.blocks.append(block)
        last = [row for foot in feet for row in foot.rows][-FOOT_ROWS:]
        while len(last) == FOOT_ROWS and survey.blocks[waiting[0][0]].rows.stop <= last[0]:
            survey.add(*waiting.popleft(), last[0])
    survey.stop = _stop(survey, list(feet), notes) if feet else 0
    for index, held in waiting:
        survey.add(index, held, survey.stop)
    survey.look_again()
    return survey


def _blank_survey(text: TextBlocks) -> Survey:
    names, options = given_names(text.header.names, text.options), text.options
    columns = [
        Evidence(name, options, is_free_text=is_unguided(name, options) and is_identifiers(cells, options))
        for name, cells in zip(names, text.first_rows(SAMPLE_ROWS))
    ]
    namesakes: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        namesakes.setdefault(name, []).append(place)
    # The first of a name may be dropped as unnamed and empty, and the second then bears it.
    pairs = {(i, j) for places in namesakes.values() for i in places[:2] for j in places if i < j}
    return Survey(text, columns, {place for place, name in enumerate(text.header.names) if not name}, pairs)


def _show(grid: Grid, columns: list[Evidence]) -> None:
    grid = replace(grid, rows=grid.row_numbers())
    list(thread_map(lambda place: columns[place].add(grid, place), range(len(columns)), grid.cells.height))


def _foot(grid: Grid) -> Grid:
    """The last rows that are not empty, as text of their own, so that the block's memory is let go."""
    grid = grid.filter(~is_blank(grid.cells.to_series())) if grid.cells.width == 1 else grid
    last = range(grid.cells.height)[-FOOT_ROWS:]
    schema = dict.fromkeys(grid.cells.columns, pl.String)
    cells = pl.DataFrame([row_text(grid, index) for index in last], schema, orient="row")
    return replace(grid, cells=cells, rows=pl.Series([grid.rows[index] for index in last], dtype=pl.Int64))


def _stop(survey: Survey, feet: list[Grid], notes: list[str]) -> int:
    cells, rows = pl.concat(foot.cells for foot in feet), pl.concat(foot.row_numbers() for foot in feet)
    foot = replace(feet[0], cells=cells.tail(FOOT_ROWS), rows=rows.tail(FOOT_ROWS))
    kept = without_foot(foot, lambda place, stop: survey.grids([place], stop, []), survey.text.options, notes)
    if kept.cells.height < foot.cells.height:
        return int(foot.rows[kept.cells.height])
    return int(foot.rows[-1]) + 1
