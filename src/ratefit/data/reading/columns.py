"""A grid's columns with their names and types. What one column leaves open, another may settle."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from ratefit.data.reading.cells import Grid, is_blank, known, tidied
from ratefit.data.reading.column import Column, Reading, settled
from ratefit.data.reading.dates import date_parts, iso_dates
from ratefit.data.reading.kinds import are_lettered, is_plain_factor, read_column
from ratefit.data.reading.numbers import LEADING_ZERO, parse_numbers, plain_numbers
from ratefit.data.reading.options import ReadOptions, way_out
from ratefit.errors import RatefitError, listed, suggestion
from ratefit.threads import thread_map

# A column's values, or the message for whoever asks for them.
Outcome = pl.Series | str

SAMPLE_ROWS = 10_000
_PLAIN_START = re.compile(r"[-+.0-9eE]+|NA")
_MEANINGS = {
    ".": "the point is the decimal mark",
    ",": "the comma is the decimal mark",
    "dmy": "the day comes first",
    "mdy": "the month comes first",
}


@dataclass(frozen=True)
class Typed:
    outcomes: dict[str, Outcome]
    cells: dict[str, pl.Series]  # as the grid has them, for each name that one column alone bears
    decimal: str  # a comma if the numbers show that mark and no other


def typed_columns(grid: Grid, options: ReadOptions, notes: list[str]) -> Typed:
    columns = grid.cells.get_columns()
    places, clashes = named_columns(
        grid.header, lambda i: is_blank(columns[i]).all(), lambda i, j: columns[i].equals(columns[j]), options, notes
    )
    cells = {name: columns[place] for name, place in places.items() if name not in clashes}
    outcomes, conventions = settle(_attempts(cells, grid, options) | clashes, grid.separator, notes)
    decimal = options.decimal or ("," if set(conventions.values()) & {".", ","} == {","} else ".")
    return Typed({name: outcomes[name] for name in places}, cells, decimal)


def plain_outcomes(names: list[str], grid: Grid, options: ReadOptions) -> dict[str, Outcome] | None:
    """For some of a file's columns. None if one leaves a convention open, or calls for a note."""
    attempts = _attempts(dict(zip(names, grid.cells)), grid, options)
    if any(isinstance(reading, Reading) and len(reading.by_convention) > 1 for reading in attempts.values()):
        return None
    notes: list[str] = []
    outcomes, _ = settle(attempts, grid.separator, notes)
    return None if notes else outcomes


def settle(
    attempts: dict[str, Reading | str], separator: str | None, notes: list[str]
) -> tuple[dict[str, Outcome], dict[str, str]]:
    """Each column's outcome and, if it has values, the convention that they were read by."""
    readings = {name: reading for name, reading in attempts.items() if isinstance(reading, Reading)}
    outcomes: dict[str, Outcome] = {name: doubt for name, doubt in attempts.items() if isinstance(doubt, str)}
    shown = {key for reading in readings.values() if len(reading.by_convention) == 1 for key in reading.by_convention}
    said, conventions = defaultdict(list), {}
    for name, reading in readings.items():
        convention = _convention(reading, shown, separator)
        if convention is None:
            ways = (f"if {_MEANINGS[key]}, use {way_out(reading.option or '', key)}" for key in reading.by_convention)
            outcomes[name] = f"Column {name!r} has {reading.example}, which can be read in two ways: {'; '.join(ways)}."
            continue
        outcomes[name], conventions[name] = reading.by_convention[convention].alias(name), convention
        for note in reading.notes + ([f"In {{}} {_MEANINGS[convention]}."] if convention not in ("", ".") else []):
            said[note].append(repr(name))
    notes.extend(note.format(listed(names)) for note, names in said.items())
    return outcomes, conventions


def given_names(header: list[str], options: ReadOptions) -> list[str]:
    return [options.names.get(position, name) or f"column_{position}" for position, name in enumerate(header, 1)]


def named_columns(
    header: list[str],
    is_empty: Callable[[int], bool],
    are_equal: Callable[[int, int], bool],
    options: ReadOptions,
    notes: list[str],
) -> tuple[dict[str, int], dict[str, str]]:
    """Places by name, without the unnamed empty columns; and a message for each name that two columns share."""
    if max(options.names, default=0) > len(header):
        raise RatefitError(f"It has no column {max(options.names)}, which names= names; the last is {len(header)}.")
    places: dict[str, int] = {}
    clashes, invented = {}, []
    for place, name in enumerate(given_names(header, options)):
        position = place + 1
        if not header[place] and position not in options.names:
            if is_empty(place):
                continue
            invented.append(repr(name))
        if name not in places:
            places[name] = place
        elif are_equal(places[name], place):
            notes.append(f"Left out column {position}, a copy of {name!r}.")
        else:
            clashes[name] = (
                f"Columns {places[name] + 1} and {position} are both named {name!r}. Rename one, in the file or with "
                f"{way_out('names', {position: f'{name}_2'})}."
            )
    if invented and options.header_row != 0:
        notes.append(f"Gave the columns without a name the names {listed(invented)}.")
    for name in options.types:
        if name not in places:
            raise RatefitError(f"It has no column {name!r}, which types= names. {suggestion(name, places)}")
    return places, clashes


def is_unguided(name: str, options: ReadOptions) -> bool:
    """Whether no option bears on what plain cells mean."""
    return name not in options.types and not options.gaps and not options.date_format


def _attempts(named: dict[str, pl.Series], grid: Grid, options: ReadOptions) -> dict[str, Reading | str]:
    def attempt(name: str) -> Reading | str:
        try:
            return _read(name, named[name], grid, options)
        except RatefitError as error:
            return str(error)

    return dict(zip(named, thread_map(attempt, list(named), grid.cells.height)))


def _read(name: str, cells: pl.Series, grid: Grid, options: ReadOptions) -> Reading:
    is_left_to_us = is_unguided(name, options)
    if cells.dtype != pl.String:
        if is_left_to_us:
            return _parsed_numbers(cells, grid)
        cells = cells.cast(pl.String)
        if options.decimal == "," and options.types.get(name) != "text":
            cells = cells.str.replace(".", ",", literal=True)
    elif is_left_to_us and (reading := _uniform(cells, options)):
        return reading
    spellings = _spellings(cells)
    if is_left_to_us and not options.zeros and is_plain_factor(spellings):
        return settled(cells)
    return read_column(Column(name, cells, spellings, grid.rows, options))


def _spellings(cells: pl.Series) -> pl.Series:
    """Hashes are told apart twice as fast as text. Among the few levels of a factor, 64 bits do not collide."""
    is_long_factor = len(cells) > SAMPLE_ROWS and cells.head(SAMPLE_ROWS).n_unique() < SAMPLE_ROWS / 4
    return known(cells.gather(cells.hash().arg_unique()) if is_long_factor else cells.unique())


def _parsed_numbers(numbers: pl.Series, grid: Grid) -> Reading:
    if numbers.dtype != pl.Float64:
        return settled(numbers)
    total = numbers.sum()
    numbers = numbers if total == total else numbers.fill_nan(None)
    # A workbook's numbers have no spelling, so they say nothing of the decimal mark in its text.
    return Reading({"." if grid.separator else "": numbers})


def _uniform(cells: pl.Series, options: ReadOptions) -> Reading | None:
    """Plain numbers, ISO dates and identifiers. They have too many spellings to be looked at one by one."""
    if reading := plain_reading(cells, options):
        return reading
    return settled(tidied(cells)) if is_identifiers(cells, options) else None


def plain_reading(cells: pl.Series, options: ReadOptions) -> Reading | None:
    """Text that is all ISO dates, or all numbers as a program writes them."""
    sample = known(cells.head(SAMPLE_ROWS))
    if sample.is_empty():
        return None
    if (dates := iso_dates(cells, sample[0])) is not None:
        return settled(dates)
    return _plain(cells, sample, options) if _PLAIN_START.fullmatch(sample[0]) else None


def is_identifiers(cells: pl.Series, options: ReadOptions) -> bool:
    """The first rows decide."""
    sample = known(cells.head(SAMPLE_ROWS))
    if options.case or len(sample) < SAMPLE_ROWS / 2 or _PLAIN_START.fullmatch(sample[0]):
        return False
    if sample.n_unique() < 0.9 * len(sample):
        return False
    text = tidied(sample.gather_every(50))
    return are_lettered(text) or not any(
        parsed.count() for parsed in (parse_numbers(text, "."), parse_numbers(text, ","), date_parts(text)["a"])
    )


def _plain(cells: pl.Series, sample: pl.Series, options: ReadOptions) -> Reading | None:
    if sample.str.contains(LEADING_ZERO).any() or not (numbers := plain_numbers(cells)).count():
        return None
    if numbers.null_count() > cells.null_count() and not cells.filter(numbers.is_null()).is_in(["NA", ""]).all():
        return None
    if cells.filter(cells.str.starts_with("0")).str.contains(LEADING_ZERO).any():
        return None
    if numbers.dtype == pl.Int64:
        return settled(numbers)
    shows_point = sample.str.contains(r"^-?0?\.|\.([0-9]{0,2}|[0-9]{4,})$|[0-9]{4}\.").any()
    return Reading({".": numbers}) if shows_point and options.decimal != "," else None


def _convention(reading: Reading, shown: set[str], separator: str | None) -> str | None:
    """The only convention that fits this column or, failing that, the only one that the file's other columns show."""
    fitting = set(reading.by_convention)
    # In a workbook, 1.234 may be a cell that holds a number, whatever the text in other columns looks like.
    if len(fitting) > 1 and len(fitting & shown) == 1 and (separator or fitting & shown != {","}):
        fitting &= shown
    if len(fitting) == 1:
        return fitting.pop()
    # 1.234 is what any program writes. It is in doubt only beside signs of a country that writes 1.234,5.
    is_ordinary = reading.option == "decimal" and separator != ";" and "," not in shown
    return "." if is_ordinary and "," not in reading.example.split(" in row ")[0] else None
