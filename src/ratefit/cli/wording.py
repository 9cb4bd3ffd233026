"""The library's messages, with its options spelt as the command line spells them."""

import re
from dataclasses import fields

from ratefit.data.reading import ReadOptions

_OPTIONS = [
    *("family", "link", "exposure", "weights", "repeats", "where", "base", "power", "theta"),
    *("interval", "level", "type", "by", "percentiles", "rows", "seed", "scheduler"),
    *(field.name for field in fields(ReadOptions)),
]
_QUOTED = r"""'[^'\n]*'|"[^"\n]*\""""
_PYTHON = re.compile(
    rf"(?P<dropped>rf\.read\(\.\.\., .*?\) or (?=--)|save\(\) or (?=--))"
    rf"|(?<![\w./\\-])(?P<option>{'|'.join(_OPTIONS)})(?:=(?!=)(?P<value>{_QUOTED}|(?=[^\s.,;:)]))?|(?<=^base)(?=:))"
    # The user's own words stay: a line that repeats the formula, --types level=text, log(x, base=2), a quotation.
    rf"|^ +.*|--[\w-]+ \w+=|\w\((?:[^()\n]|\([^()\n]*\))*\)|(?<!\w)(?:{_QUOTED})",
    re.MULTILINE,
)


def in_flags(message: str) -> str:
    """`where="x > 0"` becomes `--where "x > 0"`."""
    return _PYTHON.sub(_respelt, message)


def _respelt(match: re.Match[str]) -> str:
    if not match["option"]:
        return "" if match["dropped"] else match[0]
    flag, value = "--" + match["option"].replace("_", "-"), match["value"]
    if value is None:
        return flag
    is_word = value[1:-1].isidentifier()
    return f"{flag} {value[1:-1] if is_word else value}"
