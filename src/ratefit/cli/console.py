"""Results on standard output; cautions and errors on standard error."""

import errno
import json
import math
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO

import click

from ratefit.cli.wording import in_flags
from ratefit.errors import RatefitError

BAD_INPUT = 2

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of text.")

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def show(text: str) -> None:
    with standard_output() as stream:
        stream.write(_printable(text) + "\n")


def show_json(document: dict[str, Any]) -> None:
    show(json.dumps(_strict(document), allow_nan=False, indent=2, default=str))


def show_note(text: str) -> None:
    print(_printable(text), file=sys.stderr)


def show_error(message: str) -> None:
    show_note(f"Error: {in_flags(message)}")


def show_caution(
    message: Warning | str,
    category: type[Warning],
    filename: str,
    lineno: int,
    file: TextIO | None = None,
    line: str | None = None,
) -> None:
    """Takes the place of `warnings.showwarning`."""
    show_note(in_flags(str(message)))


@contextmanager
def kept_cautions() -> Iterator[list[str]]:
    """A list that gains each caution. They are shown at the end, before any error that they may explain."""
    cautions: list[str] = []
    try:
        with warnings.catch_warnings(record=True) as caught:
            yield cautions
    finally:
        cautions.extend(dict.fromkeys(in_flags(str(warning.message)) for warning in caught))
        for caution in cautions:
            show_note(caution)


@contextmanager
def standard_output() -> Iterator[TextIO]:
    try:
        yield sys.stdout
        sys.stdout.flush()
    except OSError as error:
        if error.errno == errno.EPIPE:
            raise
        with suppress(OSError):
            sys.stdout.close()  # or Python would try again as it exits
        raise RatefitError(f"Cannot write the result: {error.strerror}.") from error


def _printable(text: str) -> str:
    """A file's text must not steer the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def _strict(value: Any) -> Any:
    """JSON has no NaN and no infinity."""
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
