import re
import runpy
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "reserve.py"


def write_triangle(folder, size=8):
    """It returns the chain ladder's reserve, worked out by hand."""
    paid = np.random.default_rng(1).gamma(400 * 0.6 ** np.arange(size), 50, (size, size)).cumsum(axis=1)
    rows = [(1995 + i, j + 1, paid[i, j]) for i in range(size) for j in range(size - i)]
    table = pl.DataFrame(rows, ["Incurral Year", "Development Year", "Claim"], orient="row")
    table.write_csv(folder / "IndustryAuto.csv")
    for j in range(1, size):
        paid[size - j :, j] = paid[size - j :, j - 1] * paid[: size - j, j].sum() / paid[: size - j, j - 1].sum()
    return paid[:, -1].sum() - np.fliplr(paid).trace()


def test_the_percentile_lies_about_as_far_above_the_chain_ladder_as_a_normal_one(tmp_path, monkeypatch, capsys):
    expected = write_triangle(tmp_path)
    monkeypatch.setattr(sys, "argv", [str(EXAMPLE), str(tmp_path), str(tmp_path / "out")])
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    printed = capsys.readouterr().out.replace(",", "")
    total, error, percentile = (
        float(re.search(rf"{words} ([\d.]+)", printed)[1]) for words in ("Reserve", "error of", "point is")
    )
    assert total == pytest.approx(expected, abs=0.06)
    assert 2.5 < (percentile - total) / error < 2.9
    assert pl.read_csv(tmp_path / "out/by_origin.csv")["mean"].sum() == pytest.approx(expected, rel=0.005)
    assert all((tmp_path / f"out/{name}.png").read_bytes()[1:4] == b"PNG" for name in ("residuals", "distribution"))
