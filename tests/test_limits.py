"""docs/limits.md states the limits that the source holds."""

import importlib
import re
from pathlib import Path

import pytest

import ratefit as rf

PAGE = (Path(__file__).parents[1] / "docs" / "limits.md").read_text(encoding="utf-8")
STATED = {constant: figure for figure, constant in re.findall(r"^\|.*\| ([^|]+) \| `([\w.]+)` \|$", PAGE, re.MULTILINE)}


@pytest.mark.parametrize("constant", STATED)
def test_each_figure_is_its_constant(constant):
    module, _, name = constant.rpartition(".")
    figure, _, unit = STATED[constant].replace(",", "").partition(" ")
    stated = float(figure) * {"": 1, "MiB": 2**20, "GiB": 2**30}[unit]
    assert stated == getattr(importlib.import_module(f"ratefit.{module}"), name)


def test_no_limit_is_left_out():
    source = Path(rf.__file__).parent
    constants = {
        ".".join([*path.relative_to(source).with_suffix("").parts, name])
        for path in source.rglob("*.py")
        for name in re.findall(r"^(MAX_\w+) =", path.read_text(encoding="utf-8"), re.MULTILINE)
    }
    assert constants
    assert constants - STATED.keys() == set()
