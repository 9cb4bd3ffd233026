"""A motor tariff, from frequency and severity to a workbook and SQL.

    python examples/motor_tariff.py DATA_FOLDER OUTPUT_FOLDER

The folder, or its subfolder `motor`, holds freMTPL2freq.parquet and freMTPL2sev.parquet: French policies and claims,
from the R package CASdatasets (Dutang and Charpentier).
"""

import argparse
from pathlib import Path

import polars as pl

import ratefit as rf

FREQUENCY = (
    "ns(DrivAge, 5) + log(pmin(BonusMalus, 150)) + band(VehAge, c(1, 5, 10, 15)) + band(VehPower, c(5, 7, 9))"
    " + VehBrand + VehGas + log(Density) + Region"
)
SEVERITY = "band(DrivAge, c(21, 26, 70)) + log(pmin(BonusMalus, 150)) + VehBrand"
CAP = 50_000


def plan_as_the_files_come(policies: pl.DataFrame, claims: pl.DataFrame) -> rf.RatingPlan:
    """The trap: the policy file counts many claims that have no amount, and each is then priced as an average one."""
    frequency = rf.glm(f"ClaimNb ~ {FREQUENCY}", policies, family="poisson", exposure="Exposure")
    severity = rf.glm(f"ClaimAmount ~ {SEVERITY}", claims.join(policies, on="IDpol"), family="gamma")
    return rf.rating_plan(frequency, severity)


def main(folder: Path, output: Path) -> rf.RatingPlan:
    folder = folder / "motor" if (folder / "motor").is_dir() else folder
    policies, claims = (rf.read(folder / f"freMTPL2{part}.parquet") for part in ("freq", "sev"))
    print(plan_as_the_files_come(policies, claims), end="\n\n")

    attached = rf.attach_claims(policies, claims, on="IDpol", amount="ClaimAmount", count="ClaimNb", cap=CAP)
    book = attached.data
    frequency = rf.glm(f"claim_count ~ {FREQUENCY}", book, family="poisson", exposure="Exposure")
    severity = rf.glm(f"losses ~ {SEVERITY}", book, family="gamma", exposure="claim_count")
    print(attached, rf.consistency(frequency), sep="\n\n", end="\n\n")

    options = {"balance": True, "excess": "excess", "trend": 0.03, "trend_years": 2, "base": {"VehGas": "Regular"}}
    indicated = rf.rating_plan(frequency, severity, **options)
    plan = rf.rating_plan(frequency, severity, selected={"VehGas": {"Diesel": 1.1}}, **options)
    moves = rf.dislocation(indicated, plan, book, exposure="Exposure", by="VehGas")
    print(plan, plan.tables["VehGas"], moves.segments, sep="\n\n")

    output.mkdir(parents=True, exist_ok=True)
    plan.save(output / "tariff.json")
    plan.to_excel(output / "tariff.xlsx")
    plan.to_csv(output / "tariff.csv")
    (output / "tariff.sql").write_text(plan.to_sql("policies", dialect="duckdb"), encoding="utf-8")
    return plan


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Build a motor tariff from the French files.")
    parser.add_argument("folder", type=Path, help="where the two data files are")
    parser.add_argument("output", type=Path, help="where the tariff's files go")
    arguments = parser.parse_args()
    main(arguments.folder, arguments.output)
