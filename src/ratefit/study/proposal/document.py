"""Writing TOML with comments."""

import textwrap
from typing import Any

from ratefit.study.wording import toml_key, toml_value

_WIDTH = 110


class Document:
    def __init__(self) -> None:
        self._lines: list[str] = []

    def __str__(self) -> str:
        return "\n".join(self._lines) + "\n"

    def comment(self, text: str, indent: str = "") -> None:
        """A column's name may hold a line break, after which it would no longer be a comment."""
        shown = "".join(each if each.isprintable() else " " for each in text)
        self._lines += textwrap.wrap(shown, _WIDTH, initial_indent=f"# {indent}", subsequent_indent=f"# {indent * 2}")

    def section(self, name: str, comment: str = "") -> None:
        self._lines.append("")
        self.comment(comment)
        self._lines += [f"[{name}]"] if name else []

    def set(self, key: str, value: Any, comment: str = "") -> None:
        """None sets nothing."""
        if value is None:
            return
        text = toml_value(value)
        if isinstance(value, list) and len(text) > _WIDTH - 20:
            text = "[\n" + "".join(f"    {toml_value(item)},\n" for item in value) + "]"
        self._lines.append(f"{toml_key(key)} = {text}" + (f"  # {comment}" if comment else ""))
