import runpy
import sys
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest

import ratefit as rf

EXAMPLE = Path(__file__).parents[2] / "examples" / "motor_tariff.py"


def write_data(folder, size=8000):
    """With the French files' faults: counts without an amount, and claims without a policy."""
    rng = np.random.default_rng(1)
    ranges = {
        "DrivAge": (18, 85),
        "BonusMalus": (50, 170),
        "VehAge": (0, 20),
        "VehPower": (4, 12),
        "Density": (1, 9000),
    }
    levels = {"VehBrand": ["B1", "B2", "B12"], "VehGas": ["Diesel", "Regular"], "Region": ["R11", "R24", "R82"]}
    policies = pl.DataFrame(
        {"IDpol": np.arange(size), "Exposure": rng.uniform(0.1, 1, size)}
        | {name: rng.integers(*ends, size) for name, ends in ranges.items()}
        | {name: rng.choice(values, size) for name, values in levels.items()}
    )
    paid = rng.poisson(policies["Exposure"] * policies["BonusMalus"] / 200)
    policies = policies.with_columns(ClaimNb=paid + rng.poisson(0.1, size))
    ids = [*np.repeat(np.arange(size), paid), size + 1]
    claims = pl.DataFrame({"IDpol": ids, "ClaimAmount": rng.lognormal(8, 1.3, len(ids))})
    policies.write_parquet(folder / "freMTPL2freq.parquet")
    claims.write_parquet(folder / "freMTPL2sev.parquet")
    return policies, claims[:-1]


def test_the_exported_tariff_collects_the_trended_losses(tmp_path, monkeypatch):
    policies, claims = write_data(tmp_path)
    monkeypatch.setattr(sys, "argv", [str(EXAMPLE), str(tmp_path), str(tmp_path / "out")])
    with pytest.warns(rf.RatefitWarning) as cautions:
        runpy.run_path(str(EXAMPLE), run_name="__main__")
    assert any("but the severity model saw" in str(caution.message) for caution in cautions)
    database = duckdb.connect()
    priced = (
        database.register("policies", policies.to_arrow()).sql((tmp_path / "out/tariff.sql").read_text("utf-8")).pl()
    )
    assert priced["premium"].dot(priced["Exposure"]) == pytest.approx(claims["ClaimAmount"].sum() * 1.03**2, rel=1e-9)
    assert rf.load(tmp_path / "out/tariff.json").tables["VehGas"]["relativity"].to_list() == [1.1, 1]
    assert (tmp_path / "out/tariff.xlsx").read_bytes().startswith(b"PK")
