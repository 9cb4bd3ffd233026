"""Commands from the shell, with their start-up, beside scripts that read the same file."""

import json
import subprocess
import sys

import polars as pl
from registry import FILES, NO_PEER, same, topic
from timing import prepared

import ratefit as rf

from .models import COUNTS

case = topic("commands", table="policies", via=FILES, tolerance=1e-3)
FORMULA = "claims ~ region + fuel + age"
OPTIONS = ("--family", "poisson", "--exposure", "exposure")
R_READ = "a <- commandArgs(TRUE); d <- data.table::fread(a[1], stringsAsFactors = TRUE); "
R_FIT = f"m <- glm({FORMULA} + offset(log(exposure)), poisson, d); "
STATSMODELS = f"""
import sys, pandas, statsmodels.api as sm
d = (pandas.read_csv if sys.argv[1].endswith("csv") else pandas.read_parquet)(sys.argv[1])
m = sm.GLM.from_formula("{FORMULA}", d, family=sm.families.Poisson(), exposure=d["exposure"]).fit()
print(m.summary(), m.deviance)
"""
POLARS = """
import sys, json, polars as pl
d = (pl.read_csv if sys.argv[1].endswith("csv") else pl.read_parquet)(sys.argv[1])
"""
DESCRIBE = POLARS + "print(t := d.describe(interpolation='linear'), t['amount'][2])"
PREDICT = (
    POLARS
    + """c = json.loads(sys.argv[2]); eta = c["(Intercept)"] + c["age"] * pl.col("age")
for f in ("region", "fuel"):
    eta += pl.col(f).replace_strict({k[len(f):]: v for k, v in c.items() if k.startswith(f)}, default=0.0)
d.with_columns(prediction=eta.exp() * pl.col("exposure")).write_parquet(sys.argv[3])
"""
)


def run(*command, env=None):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=env)
    if done.returncode:
        raise RuntimeError(done.stderr[-200:])
    return done.stdout


def ratefit(*arguments, env=None):
    return run(sys.executable, "-m", "ratefit", *arguments, env=env)


def last_number(text):
    return float(text.split()[-1])


def script(name, text):
    return same(name, lambda s: run(sys.executable, "-c", text, s.data), answer=last_number)


def new_file(source, name):
    (path := source.path(name)).unlink(missing_ok=True)
    return path


@prepared
def saved(source):
    model = rf.glm(FORMULA, source.frame, **COUNTS)
    model.save(path := source.path("model.json"))
    return path, json.dumps(model.coef)


def our_prediction(source):
    ratefit("predict", saved(source.through("polars"))[0], source.data, "-o", path := new_file(source, "ours.parquet"))
    return path


def their_prediction(source):
    run(
        sys.executable,
        "-c",
        PREDICT,
        source.data,
        saved(source.through("polars"))[1],
        path := source.path("theirs.parquet"),
    )
    return path


def last_column(path):
    return pl.read_parquet(path, n_rows=200).to_series(-1)


def mean_amount(text):
    return next(row["mean"] for row in json.loads(text)["numbers"] if row["variable"] == "amount")


case(
    "ratefit fit",
    lambda s: ratefit("fit", s.data, FORMULA, *OPTIONS, "--json"),
    same(
        "R",
        lambda s: run("Rscript", "-e", f"{R_READ}{R_FIT}summary(m); cat(deviance(m))", s.data),
        answer=last_number,
        via=("csv",),
    ),
    script("statsmodels", STATSMODELS),
    answer=lambda text: json.loads(text)["deviance"],
    every_interface=True,
)
case(
    "ratefit predict",
    our_prediction,
    same("polars", their_prediction, answer=last_column),
    answer=last_column,
)
case(
    "ratefit describe", lambda s: ratefit("describe", s.data, "--json"), script("polars", DESCRIBE), answer=mean_amount
)
case("ratefit init", lambda s: ratefit("init", s.data, "-o", new_file(s, "init.toml")), alone=NO_PEER)
case(
    "ratefit example",
    lambda s: ratefit("example", "motor", "--rows", min(s.rows, 10**7), "-o", new_file(s, "example.parquet")),
    alone="makes ratefit's own example data",
    via=("parquet",),
)
