"""Which row holds the column names, and which is the first of data."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import filterfalse, islice, pairwise, zip_longest

from ratefit.data.reading.cells import NO_BREAK_SPACE, is_value, is_word, quoted
from ratefit.data.reading.options import ReadOptions, way_out
from ratefit.errors import RatefitError

HEAD_ROWS = 100
MOST_COLUMNS = 20_000
_UNIT = re.compile(
    r"[(\[].*[)\]]|(in )?([-%#$€£¥]|[$€£]?'?000s|[$€£][km]|eur|usd|gbp|chf|years?|months?|days?|k[gmw]|units?|count)",
    re.IGNORECASE,
)

Row = list[str]


@dataclass(frozen=True)
class Header:
    names: Row
    row: int  # counted from 1; 0 if there is none
    start: int  # how many rows lie above the data


def head_rows(options: ReadOptions) -> int:
    """How many rows `find_header` wants to see."""
    return HEAD_ROWS + min(options.header_row or 0, 2**31)


def find_header(head: list[Row], options: ReadOptions, notes: list[str]) -> Header:
    if max(map(len, head), default=0) > MOST_COLUMNS:
        raise RatefitError(f"It has more than {MOST_COLUMNS:,} columns, which is the limit. Save fewer.")
    head = [list(map(str.strip, row)) for row in head]
    if not any(map(any, head)):
        raise RatefitError(f"It is empty, or its first {HEAD_ROWS} rows are. Check the export.")
    if options.header_row == 0:
        return Header([""] * max(map(len, head)), 0, 0)
    if options.header_row is not None:
        if options.header_row > len(head) or not any(head[options.header_row - 1]):
            raise RatefitError(f"Row {options.header_row:,} is empty. Give header_row= the row of column names.")
        return Header(_names(head[options.header_row - 1]), options.header_row, options.header_row)
    rows = {number: row for number, row in enumerate(head, 1) if any(row) and number not in options.skip_rows}
    numeric = _numeric_columns(list(rows.values()))
    number = _header_row(rows, numeric) if rows else 1
    if titles := [row for above, row in rows.items() if above < number]:
        first = quoted(next(filter(None, titles[0])))
        notes.append(f"Took the column names from row {number} and skipped what is above it ({first}).")
    below = rows.get(number + 1, [])
    has_units = _labels(below, numeric) and _is_units(below)
    if has_units:
        notes.append(f"Left out row {number + 1}, which gives units.")
    return Header(_names(head[number - 1]), number, number + has_units)


def _names(row: Row) -> Row:
    return [cell if cell.isascii() and cell.isprintable() else _name(cell) for cell in row]


def _name(cell: str) -> str:
    joined = " ".join(filter(None, map(str.strip, re.split("[\r\n]", cell))))
    return unicodedata.normalize("NFC", re.sub(NO_BREAK_SPACE, " ", joined))


def _filled(row: Row) -> int:
    return len(row) - row.count("")


def _numeric_columns(rows: list[Row]) -> list[int]:
    """The columns that hold mostly numbers or dates in the last rows, which are past any title."""
    columns = zip_longest(*rows[max(len(rows) // 2, len(rows) - 9) :], fillvalue="")
    return [i for i, cells in enumerate(columns) if _are_mostly_values(cells)]


def _are_mostly_values(cells: Sequence[str]) -> bool:
    others = list(filterfalse(is_value, cells))
    return 0 < len(cells) - len(others) > sum(map(is_word, others))


def _over(row: Row, columns: list[int]) -> Row:
    return [row[i] for i in columns if i < len(row) and row[i]]


def _labels(row: Row, numeric: list[int]) -> bool:
    """Whether a row has words, and no numbers, where the data has numbers."""
    cells = _over(row, numeric)
    return any(map(is_word, cells)) and not any(map(is_value, cells))


def _is_units(row: Row) -> bool:
    return all(_UNIT.fullmatch(cell) for cell in row if cell)


def _header_row(rows: dict[int, Row], numeric: list[int]) -> int:
    """The first row that is as full as the data, unless the rows about it show it to be something else."""
    usual = sorted(map(_filled, rows.values()))[len(rows) * 3 // 4]
    # R and pandas give no name to the column of row names.
    full = (number for number, row in rows.items() if _filled(row) + _lacks_corner(row, rows.get(number + 1)) >= usual)
    number = next(full)
    if usual <= 2:  # details of an export are as wide as such a table, and are set off by an empty row
        set_off = (n for n in islice(full, 11) if n - 1 not in rows and n + 1 in rows and _labels(rows[n], numeric))
        number = next(set_off, number)
    row, below = rows[number], rows.get(number + 1, [])
    if any(map(is_word, _over(row, numeric))):
        names_groups = _filled(below) > _filled(row) + 1 or len(set(filter(None, row))) < _filled(row)
        return number + (names_groups and _labels(below, numeric) and not _is_units(below))
    if _is_scale(_over(row, numeric)) and not _labels(rows.get(number - 1, []), numeric[:1]):
        return number
    for above in reversed([n for n in rows if n < number]):  # a header that leaves some columns unnamed
        if _filled(rows[above]) >= max(2, usual / 2) and not any(map(is_value, rows[above])):
            return above
    if any(map(is_value, _over(row, numeric))) and not _is_scale(_over(row, numeric)):
        raise RatefitError(
            f"Row {number} holds numbers or dates, such as {quoted(_over(row, numeric)[0])}, where column names "
            f"should be. If it is data, use {way_out('header_row', 0)}; if names, {way_out('header_row', number)}."
        )
    return number


def _lacks_corner(row: Row, below: Row | None) -> bool:
    corner = next((i for i, cell in enumerate(below or []) if cell), None)
    return corner is not None and not any(row[: corner + 1])


def _is_scale(cells: Row) -> bool:
    """Whether cells rise in even steps, as the years or development periods above a triangle do."""
    if not all(cell.isdecimal() and len(cell) < 10 for cell in cells):
        return False
    steps = {int(b) - int(a) for a, b in pairwise(cells)}
    return len(steps) == 1 and min(steps) > 0 and (len(cells) > 2 or steps == {1})
