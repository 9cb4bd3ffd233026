"""Limits that are not a race. They run only when --only picks them. Memory is read from Linux's /proc."""

import multiprocessing
import os
import re
import sys
import time
from pathlib import Path

import polars as pl
from registry import MEASURES
from timing import best_time

import ratefit as rf

from .commands import run

RATING = "claims ~ area + region + fuel + factor(vehicle_group) + band(driver_age, c(21, 26, 31, 50, 70)) + vehicle_age"
ROWS = 10_000_000


def resident(field):
    return 1024 * int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1])


def fit_rating(policies):
    return rf.glm(RATING, policies, family="poisson", exposure="exposure").se


def peak_bytes_a_row(path):
    """In a process of its own, whose allocator holds no freed memory that the fit could reuse unseen."""
    policies = pl.read_ipc(path)
    fit_rating(policies.head(200_000))
    policies.hash_rows()  # brings in the mapped file's pages, which belong to the input
    Path("/proc/self/clear_refs").write_text("5")
    before = resident("VmRSS")
    fit_rating(policies)
    return (resident("VmHWM") - before) / policies.height


def large_fit(folder):
    large, small = rf.datasets.motor(ROWS, seed=2), rf.datasets.motor(ROWS // 10, seed=2)
    many, few = (min(best_time(lambda d=d: fit_rating(d))[0]["wall"] for _ in range(3)) for d in (large, small))
    yield f"A fit of {ROWS:,} rows, over that of a tenth", many / few, 11, "times"
    large.write_ipc(path := folder / "large.arrow")
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        yield "Its memory beyond the input", pool.apply(peak_bytes_a_row, [path]), 80, "bytes a row"


def first_fit(folder):
    rf.datasets.motor(100_000).write_csv(path := folder / "first.csv")
    start = time.perf_counter()
    script = f"import sys, ratefit; ratefit.glm({RATING!r}, sys.argv[1], family='poisson', exposure='exposure')"
    run(sys.executable, "-c", script, path, env=os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")})
    yield "The first fit ever, with compilation", time.perf_counter() - start, 10, "s"


MEASURES.update({"first fit": first_fit, "memory and growth": large_fit})
