"""What separates the cells of a text file, if anything does."""

import csv
import re
from collections import Counter
from itertools import zip_longest

import polars as pl

from ratefit.data.reading.cells import GAP_WORDS, is_value
from ratefit.data.reading.dates import date_parts
from ratefit.data.reading.numbers import parse_numbers
from ratefit.data.reading.options import ReadOptions, way_out
from ratefit.errors import RatefitError

SEPARATORS = "\t;|,"  # where two fit, the rarer in ordinary text is the separator
_OF_ONE_COLUMN = ";"  # not a comma, which there is a decimal mark or punctuation


def find_separator(sample: str, options: ReadOptions, notes: list[str]) -> str:
    lines = re.sub(r'"[^"]*"', "", sample).split("\n", 100)[:100]
    present = [mark for mark in SEPARATORS if mark in sample]
    if len(present) == 1 and present[0] in lines[0]:
        return present[0]
    marks = ["".join(mark for mark in present if mark in line) for line in lines]
    counts = [sum(map(line.count, SEPARATORS)) for line in lines]
    if not any(counts):
        _check_not_spaced(lines)
        return _OF_ONE_COLUMN
    if not counts[0] and _are_values([line for line in map(str.strip, lines[1:]) if line]):
        return _OF_ONE_COLUMN
    if not counts[0] and set(marks) == {"", ","} and options.header_row in (None, 1) and _are_phrases(lines):
        notes.append("Took the file to have one column, with commas in its text.")
        return _OF_ONE_COLUMN
    # The sniffer wants every line alike. So it is not shown titles, nor how many cells each row has.
    usual = sorted(filter(None, counts))[sum(map(bool, counts)) // 2]
    commonest = set(Counter(held for held, count in zip(marks, counts) if count >= usual).most_common(1)[0][0])
    shown = (held for held, count in zip(marks, counts) if 2 * count >= usual and commonest & set(held))
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATORS)
    try:
        return sniffer.sniff("\n".join(shown), SEPARATORS).delimiter
    except csv.Error as error:
        raise RatefitError(
            f"Cannot tell what separates its cells. Say so, as in {way_out('separator', ';')}."
        ) from error


def _are_values(lines: list[str]) -> bool:
    """Whether each line is one number, date or gap, such as 1,5 or 1,234,567 or Jan 31, 2024."""
    rest = [
        line
        for line in lines
        if line.lower() not in GAP_WORDS and not (is_value(line) and re.fullmatch(r"[^,\t]*,?[^,\t]*", line))
    ]
    if not rest or not re.search(r"\d", rest[0]):
        return not rest
    cells = pl.Series(rest)
    return (parse_numbers(cells, ".").is_not_null() | date_parts(cells)["a"].is_not_null()).all()


def _are_phrases(lines: list[str]) -> bool:
    """Whether the first line names one column of text, such as Smith, John, and is not the title of a table."""
    lines = [line.strip() for line in lines]
    split = [number for number, line in enumerate(lines) if "," in line]
    columns = zip_longest(*(map(str.strip, lines[number].split(",")) for number in split), fillvalue="")
    has_numbers = any(2 * sum(map(is_value, cells)) >= len(split) for cells in columns)
    if has_numbers or not all(lines[: split[0]]):
        return False
    if not any(re.search(",(?! )", line) for line in lines):
        return True
    between = list(filter(None, lines[split[0] + 1 : split[-1] + 1]))
    if lines[split[0]] in between or not all("," in line for line in between):
        raise RatefitError(
            f"Its first row may be a title, or the name of its only column. If a title, use {way_out('separator', ',')}"
            f"; if a name, {way_out('separator', _OF_ONE_COLUMN)}."
        )
    return False


def _check_not_spaced(lines: list[str]) -> None:
    rows = [line.split() for line in lines[:10] if line.strip()]
    is_grid = len(rows) > 1 and len(set(map(len, rows))) == 1 and len(rows[0]) > 1
    # A name of two words above 1 200 or 12 EUR is one column.
    if is_grid and not any(map(is_value, rows[0])) and all(any(map(is_value, row)) for row in rows[1:]):
        cells = pl.Series([" ".join(row) for row in rows[1:]])
        if parse_numbers(cells, ".").has_nulls() and date_parts(cells)["a"].has_nulls():
            raise RatefitError(
                f"Spaces may separate its cells. If so, use {way_out('separator', ' ')}; if it has one column, "
                f"{way_out('separator', ',')}."
            )
