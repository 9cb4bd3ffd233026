import runpy
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import ratefit as rf

EXAMPLE = Path(__file__).parents[2] / "examples" / "annuitant_mortality.py"
MODAL_AGES, SHARES = {"M": 86, "F": 91}, {"M": 0.9, "F": 0.7}


def hazard(sex, age):
    """Gompertz's cumulative hazard."""
    return np.exp((age - MODAL_AGES[sex]) / 10)


def write_data(folder, contracts=15_000):
    rng, ages = np.random.default_rng(1), np.arange(5, 116)
    columns = {"AnnuityExpiredM": rng.uniform(2, 5, contracts)}
    for sex, share in SHARES.items():
        entry = rng.uniform(50, 95, contracts)
        lifetime = 10 * np.log1p(rng.exponential(size=contracts) / (share * hazard(sex, entry)))
        died = lifetime < columns["AnnuityExpiredM"]
        columns |= {f"EntryAge{sex}": entry, f"IsDead{sex}": died * 1.0, f"DeathTime{sex}": died * lifetime}
    pl.DataFrame(columns).write_parquet(folder / "canlifins.parquet")
    rates = {sex: -np.expm1(hazard(sex, ages) - hazard(sex, ages + 1)) for sex in SHARES}
    tables = [pl.DataFrame({"table": "1983 IAM Basic", "sex": sex, "age": ages, "qx": qx}) for sex, qx in rates.items()]
    pl.concat(tables).write_csv(folder / "iam_basic.csv")


def test_recovers_the_simulated_share_of_the_table(tmp_path, monkeypatch, capsys):
    write_data(tmp_path)
    monkeypatch.setattr(sys, "argv", [str(EXAMPLE), str(tmp_path), str(tmp_path / "out")])
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    assert "Serial correlation" in capsys.readouterr().out
    assert (tmp_path / "out" / "actual_vs_expected.png").read_bytes().startswith(b"\x89PNG")
    adjusted = rf.read_table(tmp_path / "out" / "adjusted_table.csv", keys="sex")
    for sex, qx in adjusted.rates.filter(age=85).select("sex", "qx").rows():
        assert -np.log1p(-qx) / (hazard(sex, 86) - hazard(sex, 85)) == pytest.approx(SHARES[sex], rel=0.06)
