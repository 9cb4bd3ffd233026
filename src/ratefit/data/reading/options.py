"""Every decision of the reader, as the user may set it by hand."""

import codecs
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from ratefit.errors import RatefitError, check_choice, suggestion

TYPES = ("text", "number", "integer", "date", "boolean")


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The options of `read` and `scan`.

    None leaves a decision to the reader. Rows and columns count from 1, as in a spreadsheet.

    sheet: a workbook's sheet, by name or position.
    encoding: of a text file, such as "cp1251".
    separator: one character, or "tab".
    decimal: the decimal mark, "." or ",".
    header_row: the row of column names; 0 if there is none.
    skip_rows: rows below the header to leave out.
    totals: whether the last row holds totals, and so is left out.
    names: names for columns, by position.
    types: "text", "number", "integer", "date" or "boolean", by column name.
    gaps: words that mean a gap, in every column.
    zeros: words that mean 0 among numbers.
    date_order: "dmy", "mdy" or "ymd".
    date_format: a strftime format, such as "%Y%m%d".
    earliest_year: the first of the hundred years in which two-digit years fall.
    case: "merge" or "keep" levels that differ only in case.
    """

    sheet: str | int | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header_row: int | None = None
    skip_rows: Sequence[int] = ()
    totals: bool | None = None
    names: Mapping[int, str] = field(default_factory=dict)
    types: Mapping[str, str] = field(default_factory=dict)
    gaps: Sequence[str] = ()
    zeros: Sequence[str] = ()
    date_order: str | None = None
    date_format: str | None = None
    earliest_year: int | None = None
    case: str | None = None

    def __post_init__(self) -> None:
        if self.separator in ("tab", "\\t"):
            object.__setattr__(self, "separator", "\t")
        for option, (is_valid, wanted) in _RULES.items():
            value = getattr(self, option)
            if value is not None and not is_valid(value):
                raise RatefitError(f"{option}={value!r} must be {wanted}.")
        for option, choices in _CHOICES.items():
            if getattr(self, option) is not None:
                check_choice(option, getattr(self, option), choices)
        for name, kind in self.types.items():
            if kind not in TYPES:
                raise RatefitError(f"types= gives {name!r} the unknown type {kind!r}. {suggestion(kind, TYPES)}")


def way_out(option: str, value: object) -> str:
    """How to set an option, in Python and on the command line."""
    flag = option.replace("_", "-")
    if isinstance(value, bool):
        typed = f"--{'' if value else 'no-'}{flag}"
    else:
        items = value if isinstance(value, list) else [value]
        if isinstance(value, dict):
            items = [f"{key}={item}" for key, item in value.items()]
        typed = " ".join(f"--{flag} {_for_shell(str(item))}" for item in items)
    return f"rf.read(..., {option}={value!r}) or {typed}"


def _for_shell(text: str) -> str:
    return f"'{text}'" if text in (".", ",") else shlex.quote(text)  # bare, these two read as punctuation


def _is_count(value: object, least: int = 1) -> bool:
    return isinstance(value, int) and not isinstance(value, bool) and value >= least


def _is_list(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str)


def _is_text(value: object) -> bool:
    """A shell passes on bytes that it cannot decode as surrogates, which polars cannot hold."""
    return isinstance(value, str) and not re.search("[\ud800-\udfff]", value)


def _is_encoding(value: str) -> bool:
    try:
        return isinstance(codecs.encode("", value), bytes)
    except (LookupError, TypeError, ValueError):
        return False


def _is_date_format(value: str) -> bool:
    try:
        return "%" in value and bool(pl.Series([0], dtype=pl.Datetime("us", "UTC")).dt.to_string(value)[0])
    except (pl.exceptions.PolarsError, TypeError):
        return False


_WORDS = (lambda v: _is_list(v) and all(map(_is_text, v)), "a list of words, such as ['-', '-999']")
_CHOICES = {"decimal": (".", ","), "date_order": ("dmy", "mdy", "ymd"), "case": ("merge", "keep")}
_RULES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "sheet": (lambda v: isinstance(v, str) or _is_count(v), "a sheet's name, or its position counted from 1"),
    "encoding": (_is_encoding, "the name of an encoding, such as 'utf-8' or 'cp1252'"),
    "separator": (
        lambda v: isinstance(v, str) and len(v) == 1 and v.isascii() and v not in '"\r\n',
        "one character, such as ';', or 'tab'",
    ),
    "header_row": (lambda v: _is_count(v, 0), "a row's number, counted from 1, or 0 for no header"),
    "skip_rows": (lambda v: _is_list(v) and all(map(_is_count, v)), "a list of rows' numbers, such as [2]"),
    "totals": (lambda v: isinstance(v, bool), "True or False"),
    "names": (
        lambda v: isinstance(v, Mapping) and all(_is_count(k) and _is_text(n) and n for k, n in v.items()),
        "names by position, such as {3: 'age'}",
    ),
    "types": (lambda v: isinstance(v, Mapping), "types by column, such as {'zip': 'text'}"),
    "gaps": _WORDS,
    "zeros": _WORDS,
    "date_format": (_is_date_format, "a strftime format, such as '%d/%m/%Y'"),
    "earliest_year": (lambda v: _is_count(v, 1000) and v <= 9900, "a year, such as 1930"),
}
