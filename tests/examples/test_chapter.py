import runpy
import sys
from pathlib import Path

import matplotlib
import numpy as np
import polars as pl
import pytest

SCRIPT = Path(__file__).parents[2] / "examples" / "frees_chapter_1.py"


def run(monkeypatch, data, pictures):
    matplotlib.use("Agg")
    monkeypatch.setattr(sys, "argv", [str(SCRIPT), str(data), str(pictures)])
    runpy.run_path(str(SCRIPT), run_name="__main__")


def test_all_seven_exercises_run_on_files_like_the_books(tmp_path, monkeypatch, capsys):
    random, n = np.random.default_rng(1), 60
    amounts, halves = random.lognormal(7, 1, (7, n)), np.arange(n) % 2
    files = {
        "HealthExpend": {"EXPENDIP": amounts[0] * halves, "EXPENDOP": amounts[1]},
        "WiscNursingHome": {"CRYEAR": 2000 + halves, "TPY": amounts[2], "NUMBED": np.arange(n), "SQRFOOT": amounts[0]},
        "AutoClaims": {"PAID": amounts[3]},
        "HospitalCosts": {"TOTCHG": amounts[4]},
        "AutoBI": {"ATTORNEY": 1 + halves, "LOSS": amounts[5]},
        "NAICExpense": {"EXPENSES": [0, -1, *amounts[6, 2:]]},
        "UNLifeExpectancy": {"REGION": halves, "LIFEEXP": 85 - random.gamma(2, 5, n)},
    }
    for name, columns in files.items():
        pl.DataFrame(columns, strict=False).write_csv(tmp_path / f"{name}.csv")
    run(monkeypatch, tmp_path, tmp_path / "pictures")

    exercises = capsys.readouterr().out.split("\n\n")
    assert [text.split()[0] for text in exercises] == [f"1.{number}" for number in range(1, 8)]
    assert (
        f"The mean is {amounts[0, 1::2].mean():,.2f} and the median {np.median(amounts[0, 1::2]):,.2f}" in exercises[0]
    )
    assert "the logarithm is more symmetric than PAID" in exercises[2]
    assert f"is {np.median(amounts[5, ::2]) / np.median(amounts[5, 1::2]):.2f} times that without" in exercises[4]
    assert "2 values are zero or negative" in exercises[5]
    assert "the logarithm is less symmetric than LIFEEXP" in exercises[6]
    assert {path.name[0] for path in (tmp_path / "pictures").glob("*.png")} == set("1234567")


def test_a_missing_file_is_named(tmp_path, monkeypatch, capsys):
    with pytest.raises(SystemExit, match="2"):
        run(monkeypatch, tmp_path, tmp_path)
    assert "HealthExpend.csv" in capsys.readouterr().err
