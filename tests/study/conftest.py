import datetime
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import ratefit as rf

TOTALS = {2020: [100, 160, 180, 190], 2021: [110, 170, 200], 2022: [120, 200], 2023: [130]}


def census(rng, lives=1_500):
    start = datetime.date(2020, 1, 1)
    smoker = rng.choice(["no", "yes"], lives)
    days = rng.exponential(365 / np.where(smoker == "yes", 0.1, 0.05))
    return pl.DataFrame(
        {
            "life": np.arange(lives),
            "born": [start - datetime.timedelta(int(age)) for age in rng.uniform(61 * 365, 80 * 365, lives)],
            "issued": [start] * lives,
            "left": [start + datetime.timedelta(int(day)) if day < 1_461 else None for day in days],
            "status": np.where(days < 1_461, "death", "in force"),
            "smoker": smoker,
            "pension": rng.integers(5, 20, lives) * 1_000,
        }
    )


def write_sources(folder):
    """The studies of version 1, beside the data that they name."""
    shutil.copytree(Path(__file__).parent / "version_1", folder, dirs_exist_ok=True)
    book = rf.datasets.motor(6_000).with_columns(premium=300).select(pl.exclude("^expected.*$"))
    book.write_csv(folder / "policies.csv", separator=";", decimal_comma=True)
    claims = book.filter(pl.col("claims") > 0).with_columns(paid=pl.col("amount") / pl.col("claims"))
    claims = claims[np.repeat(np.arange(claims.height), claims["claims"])].select("policy_id", "year", "paid")
    claims.write_csv(folder / "claims.csv")
    census(np.random.default_rng(1)).write_csv(folder / "census.csv")
    pl.DataFrame({"age": range(50, 100), "qx": 0.05}).write_csv(folder / "table.csv")
    cells = [f"motor,{year},{delay},{paid}" for year, row in TOTALS.items() for delay, paid in enumerate(row, 1)]
    (folder / "triangle.csv").write_text("\n".join(["line,year,delay,paid", *cells, "home,2020,1,5"]))
    return folder


@pytest.fixture(scope="session")
def sources(tmp_path_factory):
    return write_sources(tmp_path_factory.mktemp("sources"))


@pytest.fixture
def folder(sources, tmp_path):
    return Path(shutil.copytree(sources, tmp_path / "study"))


@pytest.fixture
def reported(monkeypatch):
    """What each report was asked to show. Drawing it is slow, and has tests of its own."""
    calls = []

    def report(subject, path, **options):
        calls.append({"subject": subject, **options})
        path.write_text(f"report {len(calls)}")

    monkeypatch.setattr("ratefit.study.job.report", report)
    return calls


@pytest.fixture
def edited(folder):
    """The path of a study of version 1 in which one text has replaced another."""

    def edit(kind, old, new):
        path = folder / f"{kind}.toml"
        text = path.read_text("utf-8")
        assert old in text
        path.write_text(text.replace(old, new, 1), encoding="utf-8")
        return path

    return edit
