"""Smooths beside mgcv's bam and superglm, and a cross-validated lasso beside glum and glmnet.

    python penalised.py freMTPL2freq.parquet

Each library fits the same nine tenths of the rows, and is scored by Poisson deviance on the rest.
"""

import multiprocessing
import subprocess
import sys
import tempfile
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import glum
import numpy as np
import polars as pl
import superglm
from harness import best_of, compare, limit

import ratefit as rf

FOLDS = 5


@dataclass
class Job:
    """The columns `claims` and `years` are the response and the exposure."""

    name: str
    rows: pl.DataFrame
    curves: list[str]
    factors: list[str]

    def __post_init__(self):
        self.train, self.test = rf.split(self.rows.select("claims", "years", *self.curves, *self.factors), 0.9)
        kinds = {name: pl.Enum(self.rows[name].unique().sort()) for name in self.factors}
        self.frames = [rows.cast(kinds).to_pandas() for rows in (self.train, self.test)]

    def deviance(self, means):
        y = self.test["claims"].to_numpy()
        return 2 * np.sum(y * np.log(np.maximum(y, 1) / means) - (y - means))


def french(path):
    rows = pl.read_parquet(path).rename({"ClaimNb": "claims", "Exposure": "years"})
    return Job("French", rows, ["DrivAge", "VehAge", "BonusMalus"], ["Area", "VehBrand", "VehGas", "Region"])


def simulated(rows=300_000):
    """Truly continuous curves, and factors of skewed frequencies."""
    rng = np.random.default_rng(7)
    columns = {"years": rng.uniform(0.1, 1, rows), "u": rng.uniform(0, 10, rows), "v": rng.normal(size=rows)}
    columns["w"] = rng.gamma(4, 1, rows)
    eta = -1.6 + 0.3 * np.sin(columns["u"]) + 0.2 * np.tanh(columns["v"]) + 0.3 * np.log(columns["w"] / 4)
    for name, levels in {"a": 60, "b": 15, "c": 6, "d": 3}.items():
        codes = (levels * rng.random(rows) ** 2).astype(int)
        columns[name] = np.char.add(name, codes.astype(str))
        eta += (rng.normal(0, 0.2, levels) * rng.integers(0, 2, levels))[codes]
    columns["claims"] = rng.poisson(columns["years"] * np.exp(eta))
    return Job("simulated", pl.DataFrame(columns), ["u", "v", "w"], ["a", "b", "c", "d"])


def timed(fit, predict):
    models = []
    return best_of(lambda: models.append(fit()), runs=3, budget=20), predict(models[-1])


def in_r(job, setup, fit, predict):
    with tempfile.TemporaryDirectory() as folder:
        pl.concat([job.train, job.test]).write_csv(Path(folder, "d.csv"))
        script = f"""all <- read.csv("d.csv", stringsAsFactors = TRUE); first <- 1:{job.train.height}
            d <- all[first, ]; new <- all[-first, ]; suppressMessages({{ {setup} }})
            cat(system.time({{ {fit} }})[["elapsed"]], {predict})"""
        seconds, *means = map(float, subprocess.check_output(["Rscript", "-e", script], cwd=folder).split())
    return seconds, np.array(means)


def ours(job, terms, penalty=None):
    formula = f"claims ~ {' + '.join(terms)}"
    return {
        name: timed(
            lambda rows=rows: rf.glm(formula, rows, family="poisson", exposure="years", penalty=penalty),
            lambda m: m.predict(job.test),
        )
        for name, rows in (("polars", job.train), ("pandas", job.train.to_pandas()))
    }


def smooths(job):
    (train, test), names = job.frames, job.curves + job.factors
    right = " + ".join([*(f"s({name}, bs = 'ps', k = 10)" for name in job.curves), *job.factors])
    bam = f"m <- bam(claims ~ {right} + offset(log(years)), poisson, d, discrete = TRUE, nthreads = 2)"

    def fit_superglm():
        features = {name: superglm.Spline(kind="ps", k=10) for name in job.curves}
        features |= {name: superglm.Categorical() for name in job.factors}
        model = superglm.SuperGLM(family="poisson", selection_penalty=0.0, features=features, discrete=True)
        return model.fit_reml(train[names], train["claims"].to_numpy(float), offset=np.log(train["years"].to_numpy()))

    peers = {
        "bam": in_r(job, "library(mgcv)", bam, "predict(m, new, type = 'response', discrete = FALSE)"),
        "superglm": timed(fit_superglm, lambda m: m.predict(test[names], offset=np.log(test["years"].to_numpy()))),
    }
    return ours(job, [*(f"s({name})" for name in job.curves), *job.factors]), peers


def glum_lasso(train, test, names):
    options = {"l1_ratio": 1, "cv": FOLDS, "scale_predictors": True, "drop_first": True, "min_alpha_ratio": 1e-4}
    model, start = glum.GeneralizedLinearRegressorCV(family="poisson", **options), time.perf_counter()
    model.fit(train[names], train["claims"], offset=np.log(train["years"]))
    return time.perf_counter() - start, model.predict(test[names], offset=np.log(test["years"]))


def lasso(job):
    (train, test), names = job.frames, job.curves + job.factors
    matrix = f"x <- sparse.model.matrix(~ {' + '.join(names)}, all)[, -1]"
    glmnet = (
        f"{matrix}; m <- cv.glmnet(x[first, ], d$claims, family = 'poisson', offset = log(d$years), nfolds = {FOLDS})"
    )
    scored = "predict(m, x[-first, ], newoffset = log(new$years), s = 'lambda.min', type = 'response')"

    peers = {"glmnet": in_r(job, "library(glmnet)", glmnet, scored)}
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        try:
            peers["glum"] = pool.apply_async(glum_lasso, (train, test, names)).get(peers["glmnet"][0] + 15)
        except multiprocessing.TimeoutError:
            print("glum was stopped, being slower than glmnet")
    return ours(job, names, rf.ElasticNet(folds=FOLDS)), peers


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for job in (french(sys.argv[1]), simulated()):
        for race in (smooths, lasso):
            if sys.argv[2:] and race.__name__ not in sys.argv[2:]:
                continue
            own, peers = race(job)
            print(
                {
                    name: f"{seconds:.2f} s, {job.deviance(means):.1f}"
                    for name, (seconds, means) in (own | peers).items()
                }
            )
            for interface, (seconds, _) in own.items():
                compare(
                    f"{race.__name__}, {job.name}, from {interface}", seconds, {n: p[0] for n, p in peers.items()}, 5
                )
            best = min(job.deviance(means) for _, means in peers.values())
            limit(
                "  held-out deviance above the best peer's",
                100 * (job.deviance(own["polars"][1]) / best - 1),
                0.05,
                "%",
            )
