"""From the bytes of a study file to a checked study. The file is data: nothing in it is run."""

import os
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import ValidationError

from ratefit.data.reading.source import as_utf8
from ratefit.errors import RatefitError, listed, suggestion
from ratefit.study.schema import KINDS, VERSION, Study
from ratefit.study.sections import Section
from ratefit.study.wording import toml_key, toml_value

MOST_BYTES = 100_000
# The parser's memory grows with the square of the number of parts in a dotted key.
MOST_STOPS_IN_LINE = 1_000
MOST_KEY_PARTS = 20
_LONG_KEY = re.compile(rf"""[\[\s]*+((?:[\w-]++|"(?:[^"\\]|\\.)*+"|'[^']*+')\s*+\.\s*+){{{MOST_KEY_PARTS}}}""")
_MOST_FAULTS = 10
_QUOTE = '"'
_WANTED = {
    "string_type": "text in quotes",
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "date_type": "a date",
    "list_type": "a list in [ ]",
    "dict_type": "a table",
    "model_type": "a table",
}


@dataclass(frozen=True)
class StudyFile:
    path: Path
    text: str
    study: Study

    def locate(self, name: str) -> Path:
        """Paths are relative to the study file, and may have been written on Windows."""
        return self.path.parent / os.path.expanduser(name.replace("\\", "/"))


def read_study(path: Path) -> StudyFile:
    try:
        if path.exists() and not path.is_file():
            raise RatefitError("It is not a file. Give the name of a study, such as study.toml.")
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise RatefitError(f"Cannot read it: {error.strerror}. ratefit init DATA writes a study file.") from error
    check_size(content)
    try:
        text = re.sub("\r\n?", "\n", as_utf8(content, None, []).decode())
    except (RatefitError, UnicodeError):
        raise RatefitError("It is not text. Save the study as UTF-8; if this is data, use ratefit init.") from None
    return StudyFile(path, text, parse_study(text))


def check_size(content: bytes) -> None:
    if len(content) > MOST_BYTES:
        raise RatefitError(f"A study has at most {MOST_BYTES:,} bytes. If this is data, start with ratefit init.")


def parse_study(text: str) -> Study:
    document = _document(text)
    version, kind = document.get("version"), document.get("kind")
    if type(version) is int and version > VERSION:
        raise RatefitError(
            f"It is a study of version {_brief(version)}, and this ratefit reads {VERSION}. Upgrade ratefit."
        )
    if type(version) is not int or version != VERSION:
        raise RatefitError(f"A study starts with the line version = {VERSION}, before any [section].")
    if not isinstance(kind, str) or kind not in KINDS:
        found = "It needs a kind, before any [section]." if kind is None else f"kind = {_brief(kind)} is not known."
        raise RatefitError(f"{found} {suggestion(_brief(kind).strip(_QUOTE) if kind else '', KINDS)}")
    try:
        return KINDS[kind].model_validate(document)
    except ValidationError as error:
        faults = list(_faults(error, kind))
        more = [f"And {len(faults) - _MOST_FAULTS:,} more."] * (len(faults) > _MOST_FAULTS)
        raise RatefitError("\n".join(faults[:_MOST_FAULTS] + more)) from None


def _document(text: str) -> dict[str, Any]:
    lines = text.split("\n")
    for number, line in enumerate(lines, 1):
        if line.count(".") > MOST_STOPS_IN_LINE:
            raise RatefitError(f"Line {number} has over {MOST_STOPS_IN_LINE:,} full stops. Break it into several.")
        if _LONG_KEY.match(line):
            raise RatefitError(f"Line {number} has a key of over {MOST_KEY_PARTS} parts, which no study has.")
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise RatefitError("Its brackets are nested too deeply for a study.") from None
    except ValueError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = lines[int(place[1]) - 1][:200] if place else ""
        raise RatefitError(f"It is not valid TOML: {error}. {_advice(line)}\n    {line}".rstrip()) from None


def _advice(line: str) -> str:
    if "\u00a0" in line:
        return "The line has a no-break space, as text pasted from a document may. Type it again."
    if re.search("[“”‘’]", line):
        return "Use straight quotes."
    if "\\" in line:
        return "Write folders with /, or put the text in single quotes."
    if line.count('"') > 2 and "[" not in line:
        return "Put text that holds double quotes in single quotes."
    return "Each key is set once; text goes in quotes, and true and false are in lower case."


def _brief(value: Any) -> str:
    if isinstance(value, int) and abs(value) > 10**80:  # Python refuses to print the longest
        return "over 1e80"
    return "a table" if isinstance(value, dict) else "a list" if isinstance(value, list) else toml_value(value)[:80]


def _faults(error: ValidationError, kind: str) -> Iterator[str]:
    """One for each key. A value that fits no member of a union has an error from each."""
    by_place: dict[tuple[str, ...], list[Any]] = {}
    for each in error.errors():
        keys, section, annotation = _follow(KINDS[kind], each["loc"])
        by_place.setdefault(keys, []).append((each, section, annotation))
    for keys, found in by_place.items():
        (first, section, annotation), key = found[0], toml_key(keys[-1]) if keys else ""
        heading = f"[{'.'.join(map(toml_key, keys[:-1]))}] " if len(keys) > 1 else ""
        if first["type"] == "extra_forbidden":
            yield f"{heading}{key} is not a known key. {_way_to(keys, section, kind)}"
        elif first["type"] == "missing":
            yield f"{heading}{key} is missing."
        elif first["type"] == "value_error":
            place = f"[{'.'.join(map(toml_key, keys))}]" if isinstance(first["input"], dict) else heading + key
            yield (f"{place}: " if keys else "") + str(first["ctx"]["error"])
        elif first["type"] == "literal_error" and len(found) == 1:
            value, choices = _brief(first["input"]), [each for each in _parts(annotation) if isinstance(each, str)]
            yield f"{heading}{key} = {value} is not known. {suggestion(value.strip(_QUOTE), choices)}"
        else:
            wanted = " or ".join(dict.fromkeys(_wanted(each) for each, _, _ in found))
            yield f"{heading}{key} must be {wanted}, not {_brief(first['input'])}."


def _wanted(error: Any) -> str:
    if error["type"] in ("too_long", "too_short", "string_too_long", "string_too_short"):
        ((bound, size),) = (
            (name, size) for name, size in error["ctx"].items() if name.endswith(("n_length", "x_length"))
        )
        return f"of length {size:,} or {'more' if bound == 'min_length' else 'less'}"
    if error["type"] == "string_pattern_mismatch":
        return 'keyed by position, as in { 3 = "age" }'
    return _WANTED.get(error["type"], error["msg"].removeprefix("Input should be "))


def _way_to(keys: tuple[str, ...], section: type[Section], kind: str) -> str:
    key = keys[-1]
    if len(keys) > 1 and key in KINDS[kind].model_fields:
        return "It belongs at the top of the file, before any [section]."
    if len(keys) == 1 and (others := [name for name, study in KINDS.items() if key in study.model_fields]):
        return f"It belongs to a study of the kind {listed(map(repr, others))}."
    inner = [name for name, field in section.model_fields.items() if key in _keys(field.annotation)]
    if inner and inner[0] != "models":
        return f"It belongs under [{'.'.join(map(toml_key, [*keys[:-1], inner[0]]))}]."
    return suggestion(key, section.model_fields)


def _follow(study: type[Study], location: tuple[int | str, ...]) -> tuple[tuple[str, ...], type[Section], Any]:
    """The file's own keys in an error's location, the section that holds the last of them, and that one's type."""
    keys: list[str] = []
    section: type[Section] = study
    annotation: Any = study
    for part in map(str, location):
        inner = _section(annotation)
        if inner is None or part == "[key]":
            break
        keys.append(part)
        if get_origin(annotation) is dict:
            annotation = inner
        else:
            section, annotation = inner, inner.model_fields[part].annotation if part in inner.model_fields else None
    return tuple(keys), section, annotation


def _parts(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in get_args(annotation):
        yield from [argument] if get_origin(annotation) is Literal else _parts(argument)


def _section(annotation: Any) -> type[Section] | None:
    return next((each for each in _parts(annotation) if isinstance(each, type) and issubclass(each, Section)), None)


def _keys(annotation: Any) -> list[str]:
    section = _section(annotation)
    return list(section.model_fields) if section else []
