"""A whole tariff study of the 678,013 French motor policies, beside statsmodels' one fit of their frequency.

    python benchmarks/study.py DATA_FOLDER

The folder, or its subfolder `motor`, holds freMTPL2freq.parquet and freMTPL2sev.parquet, from the R package
CASdatasets. The study is timed from its files to its folder of results. statsmodels is given a loaded frame, and fits
the study's frequency candidates, with B-splines for its natural splines, to all the policies.
"""

import json
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from harness import best_of, compare, limit

import ratefit as rf

STUDY = """
version = 1
kind = "tariff"
title = "French motor third-party liability"

[data]
file = {policies}

[claims]
file = {claims}
on = "IDpol"
amount = "ClaimAmount"
count = "ClaimNb"
cap = 50_000

[split]
stratify = "claim_count"

[models.frequency]
formula = "claim_count ~ 1"
family = "poisson"
exposure = "Exposure"
base = "largest"
candidates = [
    "Area", "factor(VehPower)", "ns(VehAge, 4)", "ns(DrivAge, 4)", "log(BonusMalus)", "VehBrand", "VehGas",
    "log(Density)", "Region",
]

[models.severity]
formula = "losses ~ 1"
family = "gamma"
exposure = "claim_count"
base = "largest"
candidates = [
    "Area", "factor(VehPower)", "VehAge", "ns(DrivAge, 4)", "log(BonusMalus)", "VehBrand", "VehGas", "log(Density)",
    "Region",
]

[plan]
excess = "excess"
"""
FREQUENCY = (
    "ClaimNb ~ Area + C(VehPower) + bs(VehAge, 4) + bs(DrivAge, 4) + log_bonus + VehBrand + VehGas + log_density"
    " + Region"
)


def write_study(data, folder):
    paths = {name: data / f"freMTPL2{part}.parquet" for name, part in (("policies", "freq"), ("claims", "sev"))}
    study = folder / "study.toml"
    study.write_text(STUDY.format(**{name: json.dumps(path.as_posix()) for name, path in paths.items()}), "utf-8")
    return study


def statsmodels_seconds(data):
    frame = pd.read_parquet(data / "freMTPL2freq.parquet").eval(
        "log_bonus = log(BonusMalus)\nlog_density = log(Density)"
    )
    return best_of(lambda: smf.glm(FREQUENCY, frame, family=sm.families.Poisson(), exposure=frame["Exposure"]).fit())


def main(data):
    data = data / "motor" if (data / "motor").is_dir() else data
    with tempfile.TemporaryDirectory() as folder:
        study = write_study(data, Path(folder))
        in_python = best_of(lambda: rf.run_study(study, progress=False), budget=20)
        command = [sys.executable, "-m", "ratefit", "run", str(study)]
        from_shell = best_of(lambda: subprocess.run(command, check=True, capture_output=True), budget=20)
        size = (Path(folder) / "study-results" / "report.html").stat().st_size
    peers = {"statsmodels": statsmodels_seconds(data)}
    compare("the whole study, against one frequency fit", in_python, peers, 1)
    compare("  as a command, with its start-up", from_shell, peers, 1)
    limit("the report", size / 1e6, 5, "MB")


if __name__ == "__main__":
    warnings.simplefilter("ignore", rf.RatefitWarning)
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve())
