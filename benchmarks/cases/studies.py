"""Reports, and whole studies from their files to their folder of results."""

import json

import numpy as np
from registry import NO_PEER, Limit, fitted, topic, untimed
from timing import prepared

import ratefit as rf

from . import pricing
from .commands import ratefit
from .models import glm, pd, statsmodels_glm

SIZE = Limit("the report", lambda ours, theirs: ours[0], 5, "MB")
case = topic("studies", alone=NO_PEER, via=("polars",), answer=lambda path: path.stat().st_size / 1e6, limit=SIZE)
untimed("holds the options of read()", "ReadOptions")
untimed("is a record that report() reads", "DataStep InputFile Provenance")

SIMULATED = """
version = 1
kind = "tariff"
data.file = {policies}
split.stratify = "claims"

[models.frequency]
formula = "claims ~ 1"
family = "poisson"
exposure = "exposure"
candidates = ["region", "fuel", "ns(age, 3)"]

[models.severity]
formula = "amount ~ 1"
family = "gamma"
exposure = "claims"
candidates = ["fuel", "age"]
"""
FRENCH = """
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


def write_study(path, text, files):
    path.write_text(text.format(**{name: json.dumps(file.as_posix()) for name, file in files.items()}), "utf-8")
    return path


@prepared
def simulated(source):
    return write_study(source.path(f"{source.via}.toml"), SIMULATED, {"policies": source.data})


@prepared
def french(source):
    files = {"policies": source.french / "freMTPL2freq.parquet", "claims": source.french / "freMTPL2sev.parquet"}
    return write_study(source.path("study.toml"), FRENCH, files)


@prepared
def french_frame(source):
    frame = pd.read_parquet(source.french / "freMTPL2freq.parquet")
    return frame.assign(
        log_bonus=np.log(frame["BonusMalus"]), log_density=np.log(frame["Density"]), exposure=frame["Exposure"]
    )


def in_python(study):
    return rf.run_study(study, progress=False).report


def from_shell(study):
    ratefit("run", study, "-o", folder := study.with_suffix(""))
    return folder / "report.html"


def experience(source):
    subject = rf.Experience(source.data, expected="standard", by=["sex"], age="age_exact")
    return rf.report(subject, source.path("experience.html"))


def tariff(source):
    subject = rf.Tariff(pricing.plan(source), glm(source), current="current")
    return rf.report(subject, source.path("tariff.html"))


# A tariff's report holds that of its model.
case("report, of a tariff", tariff, also="Tariff")
case("report, of experience", experience, table="lives", also="Experience")
case("run_study", lambda s: in_python(simulated(s)), table="policies", via=("parquet",))
command = topic("commands", alone=NO_PEER, table="policies")
command("ratefit run", lambda s: from_shell(simulated(s)), via=("csv",), sized=False)
command = topic("studies", alone="is hashlib's SHA-256", table="policies", via=("parquet",))
command("InputFile.of", lambda s: rf.InputFile.of(s.data))

# Not the same job: the target is the whole study in the time of statsmodels' one fit of the frequency candidates.
ONE_FIT = fitted(lambda s: statsmodels_glm(FREQUENCY, french_frame(s)), "statsmodels' one fit")
whole = topic("french", table="french", via=("parquet",), sized=False, tolerance=None, target=1, limit=SIZE)
for name, run in {"run_study": in_python, "ratefit run": from_shell}.items():
    whole(f"{name}, French tariff", lambda s, run=run: run(french(s)).stat().st_size / 1e6, ONE_FIT)
