"""The one error, the one warning, and the wording that their messages share."""

import difflib
import sys
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral
from types import FrameType


class RatefitError(ValueError):
    """Bad input. The message names the column, value or file, and the way out."""


class RatefitWarning(UserWarning):
    """A caution about a result that is still right."""


_held: ContextVar[list[str] | None] = ContextVar("held", default=None)


@contextmanager
def cautions_held() -> Iterator[list[str]]:
    """This thread's cautions go to a list, for whoever started its work to give."""
    cautions: list[str] = []
    token = _held.set(cautions)
    try:
        yield cautions
    finally:
        _held.reset(token)


def warn(message: str) -> None:
    """Give a RatefitWarning that points at the user's own line."""
    if (held := _held.get()) is not None:
        held.append(message)
        return
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_globals.get("__name__", "").split(".")[0] in ("ratefit", "functools"):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, RatefitWarning, stacklevel=level)


def counted(number: float, noun: str = "row") -> str:
    """'1 row', '2,500 rows'."""
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"


def listed(items: Iterable[object], most: int = 8) -> str:
    """The first few items, and how many more there are."""
    texts = [str(item) for item in items]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def suggestion(name: object, known: Collection[str]) -> str:
    """A sentence that offers the nearest known name or, failing one, lists them."""
    folded = {option.casefold(): option for option in known}
    nearest = difflib.get_close_matches(str(name).casefold(), folded, n=1)
    return f"Did you mean {folded[nearest[0]]!r}?" if nearest else f"Choose from {listed(map(repr, known), 12)}."


def check_choice(option: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise RatefitError(f"{option}={value!r} is not known. {suggestion(value, choices)}")


def check_share(option: str, value: object) -> None:
    if not isinstance(value, float) or not 0 < value < 1:
        raise RatefitError(f"{option}={value!r} must be a share between 0 and 1, such as 0.75 or 0.95.")


def check_count(option: str, value: object, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise RatefitError(f"{option}={value!r} must be a whole number, {least} or more.")
