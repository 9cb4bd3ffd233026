"""Messages that name a place in the study file, and options as the file spells them."""

import ast
import datetime
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from ratefit.errors import RatefitError, cautions_held

_READER_OPTION = re.compile(r"rf\.read\(\.\.\., (\w+)=(.*?)\) or(?: --[\w-]+(?: '[^']*'| [^\s']*[^\s'.,;])?)+")
_ATTRIBUTE = re.compile(r" \(see \.\w+\)")


def toml_key(name: object) -> str:
    return str(name) if re.fullmatch(r"[A-Za-z0-9_-]+", str(name)) else toml_value(str(name))


def toml_value(value: Any) -> str:
    if isinstance(value, str):
        text = json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
        return f"'{value}'" if '"' in value and "'" not in value and value.isprintable() else text
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{toml_key(key)} = {toml_value(item)}" for key, item in value.items()) + " }"
    if isinstance(value, Sequence):
        return f"[{', '.join(map(toml_value, value))}]"
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else str(value).lower()


def in_toml(message: str, section: str) -> str:
    """The reader's ways out, as keys of `section`'s read table, and no pointers to Python's attributes."""

    def respelt(match: re.Match[str]) -> str:
        value = match[2]
        with suppress(ValueError, SyntaxError):
            value = toml_value(ast.literal_eval(value))
        return f"{match[1]} = {value} under [{section}.read]"

    return _ATTRIBUTE.sub("", _READER_OPTION.sub(respelt, message))


@contextmanager
def within(section: str, key: str = "") -> Iterator[None]:
    """Errors say where in the study file to look."""
    try:
        yield
    except RatefitError as error:
        message = in_toml(str(error), section if section in ("claims", "table") else "data")
        raise RatefitError(f"{f'[{section}] {key}'.strip() if section else key}: {message}") from error.__cause__


@contextmanager
def recorded() -> Iterator[list[str]]:
    """A list that gains ratefit's cautions, each once, when the block ends. They are not shown."""
    with cautions_held() as cautions:
        try:
            yield cautions
        finally:
            cautions[:] = dict.fromkeys(cautions)
