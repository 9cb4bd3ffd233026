"""Whether a column of text holds numbers, dates, booleans or levels, judged from all of its values."""

import re
import unicodedata

import polars as pl

from ratefit.data.reading import dates
from ratefit.data.reading.cells import quoted
from ratefit.data.reading.column import Column, Reading, settled
from ratefit.data.reading.numbers import CURRENCY, LEADING_ZERO, NEGATIVE_IN_BRACKETS, parse_numbers
from ratefit.data.reading.options import way_out
from ratefit.errors import RatefitError, listed

# As Excel writes them in English, German, French, Spanish, Italian and Dutch.
_TRUE = ["true", "wahr", "vrai", "verdadero", "vero", "waar"]
_FALSE = ["false", "falsch", "faux", "falso", "onwaar"]
_BAND = r"^(?:[<>≤≥]=? *[0-9.,]+|[0-9.,]+ *(?:\+|or more|and over)|[0-9.,]+ *(?:-|–|to) *[0-9.,]+)$"
_MOST_CLASSES = 30
_MAYBE_ZERO = ["-", "–", "—", "nil", "none"]
_PLAIN_LEVEL = re.compile(r"[^\W\d_]+([ _'-][^\W\d_]+)*|[A-Z][0-9]+[A-Z]?")
_MOST_PLAIN_LEVELS = 500


def read_column(column: Column) -> Reading:
    options = column.options
    kind = options.types.get(column.name)
    if kind == "text":
        return _levels(column)
    if kind is None and not (options.date_format or options.zeros or options.gaps) and _are_codes(column.spellings):
        return settled(column.cells)
    if kind is None and column.values.null_count() == len(column.values):
        # NA alone may be a level, such as North America; a model of numbers will say if it is not.
        return _levels(column) if column.text.count() else settled(column.spread(column.text.cast(pl.Float64)))
    reading = None
    if kind in (None, "boolean"):
        reading = _booleans(column, kind)
    if kind is not None or column.values.str.contains(r"\d").any() or _is_infinite(column):
        if reading is None and kind in (None, "date"):
            reading = _dates(column, kind)
        if reading is None:
            reading = _numbers(column, kind)
    return reading or _levels(column)


def are_lettered(text: pl.Series) -> bool:
    """Whether all are codes such as P123, with too few letters for a currency or a month."""
    return text.count() > 0 and text.str.contains("^[A-Z]{1,2}[-_]?[0-9]+$").all()


def _are_codes(text: pl.Series) -> bool:
    """Whether all are lettered, or are digits of which some start with a zero. Either kind needs no tidying."""
    if not text.count() or not text[0][-1:].isdigit():
        return False
    return text.str.contains("^[0-9]+$").all() and has_codes(text) if text[0].isdigit() else are_lettered(text)


def _is_infinite(column: Column) -> bool:
    """In capitals, INF may be a code."""
    return column.values.str.contains("^[-+]?[Ii]nf$").all()


def _booleans(column: Column, kind: str | None) -> Reading | None:
    true, false = (_TRUE, _FALSE) if kind is None else ([*_TRUE, *"1ty", "yes"], [*_FALSE, *"0fn", "no"])
    words = column.values.str.to_lowercase()
    parsed = words.is_in(true).set(~words.is_in(true + false).fill_null(False), None)
    return settled(column.spread(parsed)) if _fits(column, parsed, "TRUE and FALSE", kind) else None


def is_plain_factor(spellings: pl.Series) -> bool:
    """Whether the spellings are a few tidy, unmistakable labels. Most text is, and this is quick to see."""
    if len(spellings) > _MOST_PLAIN_LEVELS:
        return False
    labels = spellings.to_list()
    folded = {label.lower() for label in labels}
    is_distinct = len(folded) == len(labels) > 0
    is_tidy = all(map(_PLAIN_LEVEL.fullmatch, labels)) and unicodedata.is_normalized("NFKC", " ".join(labels))
    return is_distinct and is_tidy and folded.isdisjoint(_TRUE + _FALSE)


def _dates(column: Column, kind: str | None) -> Reading | None:
    options, values = column.options, column.values
    if options.date_format:
        parsed = dates.formatted_dates(values, options.date_format)
        if parsed.count() and _fits(column, parsed, "dates", kind):
            return settled(column.spread(parsed))
    if kind is None and not values.str.contains(r"[0-9][-/.] ?[0-9]+[-/.] ?[0-9]|[A-Za-z]{3}.*[0-9]{2}").any():
        return None
    parts = dates.date_parts(values)
    if not parts["a"].count():
        parsed = dates.numbered_dates(values)
        return settled(column.spread(parsed)) if kind and _fits(column, parsed, "dates", kind) else None
    earliest = options.earliest_year or dates.EXCEL_EARLIEST_YEAR
    orders = [options.date_order] if options.date_order else ["dmy", "mdy"]
    parsed_by = _fullest({order: dates.assembled(parts, order, earliest) for order in orders})
    if not _fits(column, next(iter(parsed_by.values())), "dates", kind):
        return None
    notes = []
    if options.earliest_year is None and parts["is_short"].any():
        _check_century(column, parts)
        notes.append(f"Took two-digit years in {{}} to lie from {earliest} to {earliest + 99}.")
    return _reading(column, parsed_by, "date_order", len(orders), notes)


def _check_century(column: Column, parts: pl.DataFrame) -> None:
    years = parts["a" if column.options.date_order == "ymd" else "c"]
    doubtful = parts["is_short"] & years.is_between(*dates.DOUBTFUL_YEARS)
    if doubtful.any():
        raise RatefitError(
            f"Column {column.name!r} has {column.place(doubtful)}, whose century is not clear. Give the earliest year "
            f"that a date can have, as in {way_out('earliest_year', dates.EXCEL_EARLIEST_YEAR)}."
        )


def has_codes(values: pl.Series) -> bool:
    """Whether any is a run of digits that no integer would keep: it has a leading zero, or is too long."""
    if not values.str.contains(rf"{LEADING_ZERO}[0-9]*$|^[0-9]{{19,}}$").any():
        return False
    codes = values.filter(values.str.contains(r"^[0-9]+$"))
    return codes.str.contains(LEADING_ZERO).any() or codes.cast(pl.Int64, strict=False).has_nulls()


def _numbers(column: Column, kind: str | None) -> Reading | None:
    options, values = column.options, column.values
    if kind is None and has_codes(values):
        return None
    if options.zeros:
        values = values.set(values.is_in(list(options.zeros)), "0")
    marks = [options.decimal] if options.decimal else [".", ","]
    parsed_by = _fullest({mark: parse_numbers(values, mark) for mark in marks})
    parsed = next(iter(parsed_by.values()))
    if kind is None and parsed.count() and _is_classes(column, parsed):
        return _levels(column, "Read {} as text: there are numbers among the labels.")
    if not _fits(column, parsed, "numbers", kind):
        return None
    if kind is None and values.str.contains(LEADING_ZERO).any():
        return _levels(column, "Read {} as text, for the leading zeros.")
    if kind == "number":
        parsed_by = {mark: numbers.cast(pl.Float64) for mark, numbers in parsed_by.items()}
    if kind == "integer":
        parsed_by = _fullest({mark: _whole(numbers) for mark, numbers in parsed_by.items()})
        _fits(column, next(iter(parsed_by.values())), "whole numbers", kind)
    return _reading(column, parsed_by, "decimal", len(marks), [] if kind else _unit_notes(column, values, parsed))


def _unit_notes(column: Column, values: pl.Series, parsed: pl.Series) -> list[str]:
    currencies = values.str.normalize("NFKC").str.extract(f"({CURRENCY})")
    _check_one_unit(column, currencies, parsed)
    notes = {
        "%": "Read the percentages in {} as shares, so that 5% is 0.05.",
        NEGATIVE_IN_BRACKETS: "Read the numbers in brackets in {} as negative.",
    }
    said = [note for pattern, note in notes.items() if values.str.contains(pattern).any()]
    if currencies.count() and (currencies.is_null() & (parsed != 0)).any():
        said.append("Only some of the amounts in {} name a currency; check that the others are in the same one.")
    return said


def _whole(numbers: pl.Series) -> pl.Series:
    integers = numbers.cast(pl.Int64, strict=False)
    return integers.set(integers != numbers, None)


def _is_classes(column: Column, parsed: pl.Series) -> bool:
    """Whether whole numbers and words are the labels of one factor, such as 0, 1, 2, 3+ or 19, 2A, 2B, 21."""
    misfits = column.misfits(parsed)
    if not misfits.any() or not column.values.filter(~misfits).str.contains("^[0-9]{1,5}$").all():
        return False
    words = column.values.filter(misfits)
    if words.str.contains(_BAND).all():
        return parsed.count() <= 4 * _MOST_CLASSES and _could_be(column, parsed)
    is_coded = column.values.str.len_chars().n_unique() == 1 and words.str.contains("^[0-9]+[A-HJ-NP-Z]$").all()
    in_words, in_numbers = column.rows_with(misfits), column.rows_with(parsed.is_not_null())
    is_common = len(words) > 1 and 4 * in_words >= in_numbers >= 2 * parsed.count() and parsed.count() <= _MOST_CLASSES
    return (is_coded or is_common) and _could_be(column, parsed)


def _check_one_unit(column: Column, currencies: pl.Series, parsed: pl.Series) -> None:
    is_percent = column.values.str.contains("%", literal=True)
    is_plain = ~is_percent & (parsed != 0)
    if currencies.drop_nulls().n_unique() > 1:
        first = currencies.drop_nulls().min()
        one, other = currencies == first, currencies != first
    elif is_percent.any() and is_plain.any():
        one, other = is_percent, is_plain
    else:
        return
    raise RatefitError(
        f"Column {column.name!r} mixes units: {column.place(one)} and {column.place(other)}. Put them in one unit, "
        f"or take them as they stand with {way_out('types', {column.name: 'number'})}."
    )


def _fullest(parsed_by: dict[str, pl.Series]) -> dict[str, pl.Series]:
    """The conventions under which most spellings can be read."""
    most = max(parsed.count() for parsed in parsed_by.values())
    return {convention: parsed for convention, parsed in parsed_by.items() if parsed.count() == most}


def _reading(column: Column, parsed_by: dict[str, pl.Series], option: str, tried: int, notes: list[str]) -> Reading:
    first, *others = parsed_by.values()
    differs = first != others[0] if others else None
    if tried == 1 or (differs is not None and not differs.any()):
        return settled(column.spread(first), *notes)
    example = "" if differs is None else column.place(differs)
    return Reading({key: column.spread(parsed) for key, parsed in parsed_by.items()}, option, example, notes)


def _could_be(column: Column, parsed: pl.Series) -> bool:
    """Whether what was parsed is the rule, by rows or by spellings, and the rest the exception."""
    misfits = column.misfits(parsed)
    if not parsed.count():
        return False
    if column.values.filter(misfits).str.to_lowercase().is_in(_MAYBE_ZERO).all():
        return True  # most claim amounts are nil
    return parsed.count() >= 3 * misfits.sum() or column.rows_with(parsed.is_not_null()) >= column.rows_with(misfits)


def _fits(column: Column, parsed: pl.Series, plural: str, kind: str | None) -> bool:
    """True if every value was parsed, False if this is another kind of column, and an error in between."""
    misfits = column.misfits(parsed)
    if misfits.any() and (kind is not None or _could_be(column, parsed)):
        raise _stray(column, misfits, plural)
    return not misfits.any()


def _stray(column: Column, misfits: pl.Series, plural: str) -> RatefitError:
    first = column.holds(misfits).arg_true()[0]
    word = column.cells[first].strip()[:60]
    ways = [f"if it means a gap, use {way_out('gaps', [word])}"]
    if plural == "numbers" and word.lower() in _MAYBE_ZERO:
        ways.append(f"if zero, {way_out('zeros', [word])}")
    if first == 0:
        ways.append(f"if it is the column's name, {way_out('header_row', column.rows[0])}")
        ways.append(f"if the row is not data, {way_out('skip_rows', [column.rows[0]])}")
    ways.append(f"if the column is text, {way_out('types', {column.name: 'text'})}")
    return RatefitError(
        f"Column {column.name!r} has {column.place(misfits)} among {plural}. Correct it; {'; '.join(ways)}."
    )


def _levels(column: Column, *notes: str) -> Reading:
    text = column.text
    folded = folded_levels(text)
    if column.options.case == "keep" or folded.n_unique() == text.n_unique():
        return settled(column.spread(text), *notes)
    levels = column.spread(text).to_frame("level").with_columns(rows=1 if column.counts is None else column.counts)
    levels = levels.drop_nulls().group_by("level").sum()
    levels = levels.sort("rows", "level", descending=[True, False])
    levels = levels.with_columns(folded=folded_levels(levels["level"]))
    if column.options.case == "merge":
        commonest = levels.unique("folded", keep="first")
        return settled(column.spread(folded.replace(commonest["folded"], commonest["level"])), *notes)
    clashes = levels.filter(pl.col("folded").is_duplicated())
    usual, rare, *_ = clashes.filter(folded=clashes["folded"][0])["level"]
    others = clashes.filter(~pl.col("level").is_in([usual, rare]))["level"]
    difference = "case" if usual.lower() == rare.lower() else "case, width or a full stop"
    raise RatefitError(
        f"Column {column.name!r} has levels that differ only in {difference}: "
        f"{quoted(usual)}, and {column.place(text == rare)}"
        f"{'; also ' + listed(map(quoted, others), 4) if len(others) else ''}. Make them one with "
        f"{way_out('case', 'merge')}; keep them apart with {way_out('case', 'keep')}."
    )


def folded_levels(text: pl.Series) -> pl.Series:
    """Without what typing varies: case, full-width letters, and a full stop after a word."""
    folded = pl.first().str.normalize("NFKC").str.to_lowercase().str.replace(r"([a-z]{2})\.$", "$1")
    return text.to_frame().select(folded).to_series()
