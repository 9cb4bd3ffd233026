import json
from pathlib import Path

import polars as pl
import pytest


@pytest.fixture(scope="session")
def frames():
    """The simulated rows that reference.R fitted, and those that it predicted."""
    reference = json.loads(Path(__file__).with_name("reference.json").read_text("utf-8"))
    return [
        pl.DataFrame(reference[name], strict=False).with_columns(pl.col("day").str.to_date())
        for name in ("data", "new")
    ]


@pytest.fixture
def data(frames):
    return frames[0]


@pytest.fixture
def new(frames):
    return frames[1]
