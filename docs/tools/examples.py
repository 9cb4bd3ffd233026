"""Run a page's examples. As a script, write what they print and draw back into the manual.

A block fenced as `output` shows what the `python` block just before it prints, warnings included. A picture in a
folder named `pictures` is the file of that name which the page's examples save.
"""

import contextlib
import io
import re
import shutil
import sys
import tempfile
import textwrap
import warnings
from dataclasses import dataclass
from pathlib import Path

import polars as pl

import ratefit as rf

DOCS = Path(__file__).resolve().parent.parent
_LINES = r"(?:(?!```).*\n)*"
EXAMPLE = re.compile(rf"^```python\n(?P<code>{_LINES})```\n(?:\n```output\n(?P<shown>{_LINES})```\n)?", re.MULTILINE)


@dataclass(frozen=True)
class Example:
    code: str
    shown: str | None
    printed: str


def run(page: Path) -> list[Example]:
    """The page's blocks in order, in the current folder, after `import ratefit as rf`."""
    names, examples = {"rf": rf}, []
    with pl.Config(restore_defaults=True), warnings.catch_warnings():
        warnings.simplefilter("always", rf.RatefitWarning)
        warnings.showwarning = _print_warning
        for block in EXAMPLE.finditer(page.read_text(encoding="utf-8")):
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(compile(block["code"], str(page), "exec"), names)
            examples.append(Example(block["code"], block["shown"], printed.getvalue()))
    return examples


def _print_warning(message: Warning | str, category: type[Warning], *_place: object) -> None:
    if issubclass(category, rf.RatefitWarning):
        print(f"RatefitWarning: {message}")


def pictures(page: Path) -> list[Path]:
    return [page.parent / name for name in re.findall(r"\]\((pictures/[^)]+)\)", page.read_text(encoding="utf-8"))]


def _folded(line: str) -> str:
    """A long message is wrapped, and the row of a table left whole."""
    return line if "  " in line else textwrap.fill(line, 116, break_on_hyphens=False)


def refresh(page: Path) -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        examples = iter(run(page))
        for picture in pictures(page):
            shutil.copyfile(picture.name, picture)

    def rewritten(block: re.Match[str]) -> str:
        example = next(examples)
        printed = "".join(_folded(line.rstrip()) + "\n" for line in example.printed.strip("\n").splitlines())
        return block[0] if example.shown is None else f"```python\n{example.code}```\n\n```output\n{printed}```\n"

    page.write_text(EXAMPLE.sub(rewritten, page.read_text(encoding="utf-8")), encoding="utf-8", newline="\n")


if __name__ == "__main__":
    for path in [Path(name).resolve() for name in sys.argv[1:]] or sorted(DOCS.rglob("*.md")):
        if "```output" in path.read_text(encoding="utf-8") or pictures(path):
            refresh(path)
