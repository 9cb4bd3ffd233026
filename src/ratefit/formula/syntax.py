"""The syntax tree of R's formulas and expressions, and how R would print it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from ratefit.errors import RatefitError

PLAIN_NAME = r"(?:[^\W\d]|\.(?!\d))[\w.]*"
# Half a character, which neither polars nor UTF-8 can hold.
SURROGATE = re.compile("[\ud800-\udfff]")
CONSTANTS = ("TRUE", "FALSE", "NA", "Inf")
_RESERVED = (*CONSTANTS, "True", "False")
_UNSPACED = ("/", "^", ":", "%%", "%/%")


@dataclass(frozen=True)
class Node:
    """Equal nodes are those that print alike.

    `value` is the literal, the column's name, or the function or operator. `tags` has an entry for each of `args`:
    its keyword in a call, or its sign in a sum. A sum is flat, so a formula of many terms is not a deep tree.
    """

    text: str
    kind: Literal["number", "string", "constant", "name", "call", "operator", "sum", "brackets"] = field(compare=False)
    value: str = field(compare=False, default="")
    args: tuple["Node", ...] = field(compare=False, default=())
    tags: tuple[str, ...] = field(compare=False, default=())
    source: str = field(compare=False, default="", repr=False)
    position: int = field(compare=False, default=0)
    depth: int = field(compare=False, default=1)

    def calls(self, *functions: str) -> bool:
        return self.kind == "call" and self.value in functions

    @property
    def subject(self) -> "Node":
        """A call's argument x, by keyword or else by position."""
        return self.args[self.tags.index("x" if "x" in self.tags else "")]

    @property
    def brief(self) -> str:
        """The text, with a long call cut down to its subject, as in band(age, ...)."""
        is_long = self.kind == "call" and len(self.text) > 40 and len(self.args) > 1 and {"", "x"} & set(self.tags)
        return f"{self.value}({self.subject.text}, ...)" if is_long else self.text

    def walk(self) -> Iterator["Node"]:
        yield self
        for arg in self.args:
            yield from arg.walk()

    @property
    def columns(self) -> list[str]:
        """The names of the columns that it reads."""
        return list(dict.fromkeys(node.value for node in self.walk() if node.kind == "name"))

    def error(self, message: str) -> RatefitError:
        return error_at(self.source, self.position, message) if self.source else RatefitError(message)


def error_at(source: str, position: int, message: str) -> RatefitError:
    """An error that shows the formula with a caret under the place."""
    start = max(0, position - 60)
    shown = ("..." if start else "") + re.sub(r"\s", " ", source[start : position + 40])
    caret = " " * (position - start + (3 if start else 0)) + "^"
    return RatefitError(f"{message}\n    {shown}{'...' if len(source) > position + 40 else ''}\n    {caret}")


def printed(kind: str, value: str, args: tuple[Node, ...], tags: tuple[str, ...]) -> str:
    texts = [arg.text for arg in args]
    match kind:
        case "number":
            return number_text(float(value))
        case "string":
            return _quoted(value, '"')
        case "name":
            return name_text(value)
        case "call":
            return f"{value}({', '.join(f'{name_text(t)} = {a}' if t else a for t, a in zip(tags, texts))})"
        case "sum":
            return texts[0] + "".join(f" {sign} {text}" for sign, text in zip(tags[1:], texts[1:]))
        case "brackets":
            return f"({texts[0]})"
        case "operator":
            return value + texts[0] if len(args) == 1 else (value if value in _UNSPACED else f" {value} ").join(texts)
    return value


def name_text(name: str) -> str:
    return name if re.fullmatch(PLAIN_NAME, name) and name not in _RESERVED else _quoted(name, "`")


def column_node(name: str) -> Node:
    return Node(name_text(name), "name", name)


def number_text(value: float) -> str:
    """As R prints a number: fixed notation unless scientific is shorter. No digit is lost."""
    from numpy import format_float_positional, format_float_scientific

    fixed, scientific = format_float_positional(value, trim="-"), format_float_scientific(value, trim="-")
    return (fixed if len(fixed) <= len(scientific) else scientific).replace("inf", "Inf")


def _quoted(text: str, mark: str) -> str:
    escaped = text.replace("\\", "\\\\").replace(mark, "\\" + mark)
    return mark + escaped.replace("\n", "\\n").replace("\t", "\\t").replace("\r", "\\r") + mark
