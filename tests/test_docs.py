"""The manual is true: its examples run and print what it shows, its links lead somewhere, and its reference is whole.

docs/manual.md says how to bring it up to date.
"""

import inspect
import re
from decimal import Decimal
from functools import reduce
from pathlib import Path
from runpy import run_path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, ImageFilter

import ratefit as rf

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
PAGES = {page.relative_to(ROOT).as_posix(): page for page in [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]}
TEXTS = {name: page.read_text(encoding="utf-8") for name, page in PAGES.items()}
TUTORIALS = [name for name in PAGES if name.startswith("docs/tutorials/")]
examples, reference = (
    SimpleNamespace(**run_path(str(DOCS / "tools" / name))) for name in ("examples.py", "reference.py")
)

FENCED = re.compile(r"^```.*?^```$", re.DOTALL | re.MULTILINE)
DECIMAL = re.compile(r"(-?\d[\d,]*\.\d+(?:e[-+]\d+)?)")


def prose(text):
    return FENCED.sub("", text)


def number(text):
    return Decimal(text.replace(",", ""))


def reads_the_same(shown, printed):
    """But for spacing, and for a last digit that another processor may round the other way."""
    first, second = (DECIMAL.split(text) for text in (shown, printed))
    if [part.split() for part in first[::2]] != [part.split() for part in second[::2]]:
        return False
    pairs = [(number(a), number(b)) for a, b in zip(first[1::2], second[1::2])]
    return all(abs(a - b) <= Decimal(10) ** min(a.as_tuple().exponent, b.as_tuple().exponent) for a, b in pairs)


def looks_the_same(first, second):
    """Blurred, since releases of matplotlib place text and axes a few pixels apart."""

    def blurred(path):
        with Image.open(path) as picture:
            return np.asarray(picture.convert("RGB").resize((90, 60)).filter(ImageFilter.GaussianBlur(2)), float)

    return np.abs(blurred(first) - blurred(second)).max() < 15


@pytest.mark.parametrize("name", [name for name, text in TEXTS.items() if "```python" in text or "```output" in text])
def test_examples_run_and_give_what_is_shown(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    ran = examples.run(PAGES[name])
    assert len(ran) == TEXTS[name].count("```python")
    assert sum(example.shown is not None for example in ran) == TEXTS[name].count("```output")
    for example in ran:
        if example.shown is not None or name in TUTORIALS:
            assert reads_the_same(example.shown or "", example.printed), f"{example.code}\nprints\n{example.printed}"
    assert [shown.name for shown in examples.pictures(PAGES[name]) if not looks_the_same(shown, shown.name)] == []


def test_a_wrong_output_or_picture_is_noticed():
    assert reads_the_same("age   1,234.567  2.5e-08", "age 1,234.568 2.5e-08\n")
    for printed in ("age 1,234.569 12", "age -1,234.567 12", "sex 1,234.567 12", "age 1,234.567 13", "age 1,234.567"):
        assert not reads_the_same("age 1,234.567 12", printed)
    pictures = DOCS / "tutorials" / "pictures"
    assert not looks_the_same(pictures / "heights.png", pictures / "driver-age.png")


@pytest.mark.parametrize("name", TUTORIALS)
def test_a_tutorial_quotes_only_figures_that_it_shows(name):
    shown = [abs(number(text)) for text in DECIMAL.findall("".join(FENCED.findall(TEXTS[name])))]
    quoted = [abs(number(text)) for text in DECIMAL.findall(prose(TEXTS[name]))]
    assert [
        figure for figure in quoted if not any(round(each, -figure.as_tuple().exponent) == figure for each in shown)
    ] == []


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", prose(page.read_text(encoding="utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_to_files_and_headings(name):
    for file, anchor in set(re.findall(r"\]\((?!https?:)([\w./-]*)(?:#([^)]*))?\)", prose(TEXTS[name]))):
        target = PAGES[name].parent / file if file else PAGES[name]
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


@pytest.mark.parametrize("name", PAGES)
def test_names_in_the_text_exist_and_take_the_options_shown(name):
    for path, arguments in re.findall(r"`(?:\w+=)?rf((?:\.\w+)+)(?:\(([^`()]*)\))?", prose(TEXTS[name])):
        value = reduce(getattr, path.split(".")[1:], rf)
        for option in re.findall(r"(?:^|, )(\w+)=", arguments):
            assert option in inspect.signature(value).parameters, f"rf{path}({option}=)"


def test_the_site_lists_every_page():
    listed = re.findall(r"[\w/-]+\.md$", (ROOT / "mkdocs.yml").read_text(encoding="utf-8"), re.MULTILINE)
    assert {f"docs/{page}" for page in listed} == set(PAGES) - {"README.md"}


def test_the_reference_has_every_public_name_and_method():
    lines = {line for name, text in TEXTS.items() if name.startswith("docs/reference/") for line in text.splitlines()}
    modules = {"rf": rf, "rf.plot": rf.plot, "rf.datasets": rf.datasets}
    names = {f"{prefix}.{name}" for prefix, module in modules.items() for name in module.__all__} - set(modules)
    assert {name for name in names if f"## {name}" not in lines} == set()
    for owner in (rf.Model, rf.RatingPlan, rf.RateTable):
        methods = {name for name, _ in inspect.getmembers(owner, inspect.isfunction) if not name.startswith("_")}
        missing = {name for name in methods if f"### {owner.__name__}.{name}" not in lines}
        assert missing <= reference.INTERNAL.get(owner.__name__, set())


def test_everything_in_the_reference_has_a_docstring():
    entries = reference.entries()
    bare = {name for name, value in entries.items() if not reference.docstring(value)}
    for name, owner in entries.items():
        members = reference.members(owner) if inspect.isclass(owner) else {}
        bare |= {f"{name}.{key}" for key, member in members.items() if not reference.docstring(member)}
    assert bare == set()


def test_the_reference_is_what_the_docstrings_say():
    committed = {page.name: page.read_text(encoding="utf-8") for page in reference.FOLDER.glob("*.md")}
    assert committed == reference.pages(), "Run python docs/tools/reference.py"
