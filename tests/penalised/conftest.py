import json
from pathlib import Path

import polars as pl
import pytest


@pytest.fixture(scope="session")
def r():
    return json.loads(Path(__file__).with_name("reference.json").read_text(encoding="utf-8"))


@pytest.fixture(scope="session")
def data(r):
    return pl.DataFrame(r["data"], strict=False)
