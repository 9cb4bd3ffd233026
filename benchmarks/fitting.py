"""How a fit grows with its rows, and what small fits and a first start cost. Memory is read from Linux's /proc."""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import statsmodels.formula.api as smf
from harness import best_of, compare, limit

import ratefit as rf

RATING = "claims ~ area + region + fuel + factor(vehicle_group) + band(driver_age, c(21, 26, 31, 50, 70)) + vehicle_age"
SMALL = "vehicle_value ~ area + fuel + driver_age + vehicle_age"
SCRIPT = """
import sys, pandas, statsmodels.api as sm, statsmodels.formula.api as smf
d = pandas.read_csv(sys.argv[1])
print(smf.glm(sys.argv[2], d, family=sm.families.Poisson(), exposure=d["exposure"]).fit().summary())
"""


def resident(field):
    return 1024 * int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1])


def fit_rating(policies):
    return rf.glm(RATING, policies, family="poisson", exposure="exposure").se


def peak_bytes_a_row(path):
    """In a process of its own, whose allocator holds no freed memory that the fit could reuse unseen."""
    import polars as pl

    policies = pl.read_ipc(path)
    fit_rating(policies.head(200_000))
    policies.hash_rows()  # brings in the mapped file's pages, which belong to the input
    Path("/proc/self/clear_refs").write_text("5")
    before = resident("VmRSS")
    fit_rating(policies)
    return (resident("VmHWM") - before) / policies.height


def growth(folder):
    large, small = rf.datasets.motor(10_000_000, seed=2), rf.datasets.motor(1_000_000, seed=2)
    times = [best_of(lambda policies=policies: fit_rating(policies), budget=10) for policies in (large, small)]
    limit("10 million rows, over the time of a million", times[0] / times[1], 11, "times")
    large.write_ipc(folder / "large.arrow")
    peak = float(subprocess.check_output([sys.executable, __file__, folder / "large.arrow"]))
    limit("10 million rows, memory beyond the input", peak, 80, "bytes a row")


def small_fit():
    policies = rf.datasets.motor(500)
    frame = policies.to_pandas()
    peer = {"statsmodels": best_of(lambda: smf.ols(SMALL, frame).fit().bse, runs=100)}
    for name, data in (("polars", policies), ("pandas", frame)):
        compare(f"lm, 500 rows, from {name}", best_of(lambda data=data: rf.lm(SMALL, data).se, runs=100), peer, 2)


def command_line(folder):
    def run(*command, **settings):
        subprocess.run(command, check=True, capture_output=True, env=os.environ | settings)

    ratefit, options = Path(sys.executable).with_name("ratefit"), ("--family", "poisson", "--exposure", "exposure")
    rf.datasets.motor(100_000).write_csv(folder / "book.csv")
    start = time.perf_counter()
    run(ratefit, "fit", folder / "book.csv", RATING, *options, NUMBA_CACHE_DIR=str(folder / "cache"))
    limit("The first fit ever, with compilation", time.perf_counter() - start, 10, "s")
    formula = "claims ~ area + fuel + driver_age + vehicle_age"
    for rows in (1_000, 20_000):
        rf.datasets.motor(rows).write_csv(path := folder / "small.csv")
        peer = {"statsmodels": best_of(lambda path=path: run(sys.executable, "-c", SCRIPT, path, formula), budget=10)}
        ours = best_of(lambda path=path: run(ratefit, "fit", path, formula, *options))
        compare(f"ratefit fit, {rows:,} rows", ours, peer, 2)


if __name__ == "__main__":
    if sys.argv[1:]:
        print(peak_bytes_a_row(sys.argv[1]))
    else:
        with tempfile.TemporaryDirectory() as name:
            small_fit()
            command_line(Path(name))
            growth(Path(name))
