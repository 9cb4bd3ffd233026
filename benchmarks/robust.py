"""`rlm` and `rq`, with their standard errors, against MASS, quantreg and statsmodels. Arguments are row counts.

A peer is stopped, and reported as such, after five seconds or once it is slower than another. If all are stopped,
the peer is shown with ">": its time and the ratio are then lower bounds.
"""

import _thread
import sys
import tempfile
import threading
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import statsmodels.formula.api as smf
from harness import best_of, compare, r_seconds
from statsmodels.robust import norms

import ratefit as rf

FORMULAS = {"3 coefs": "y ~ x1 + x2", "10 coefs": "y ~ x1 + x2 + x3 + x4 + area"}
NORMS = {"huber": norms.HuberT(), "bisquare": norms.TukeyBiweight()}
LEAST_LIMIT, MOST_LIMIT = 1.0, 5.0


def simulated(rows):
    rng = np.random.default_rng(1)
    x, area = rng.normal(size=(4, rows)), rng.integers(0, 6, rows)
    y = x.sum(axis=0) + 0.2 * area + (1 + 0.1 * area) * rng.standard_t(3, rows)
    return pl.DataFrame({"y": y, "area": np.array(list("ABCDEF"))[area], **{f"x{k + 1}": x[k] for k in range(4)}})


def r_loader(frame, folder):
    """R code that loads the frame as `d`. Reading a million rows of CSV would take longer than the fits do."""
    path, columns = Path(folder, "columns"), [name for name in frame.columns if name != "area"]
    codes = frame["area"].rank("dense").cast(pl.Float64)
    frame.select(*columns, codes).to_numpy().T.tofile(path)
    return f"""
        d <- as.data.frame(matrix(readBin("{path.as_posix()}", "double", {frame.width * len(frame)}), {len(frame)}))
        names(d) <- c({", ".join(map(repr, columns))}, "area")
        d$area <- factor(LETTERS[d$area])
    """


def in_r(setup, call):
    """R looks at the clock only between calls to compiled code, so it may overrun the limit."""

    def seconds(limit):
        stopped = 'function(e) if (!grepl("time limit", conditionMessage(e))) stop(e)'
        limited = f"tryCatch({{ setTimeLimit(elapsed = {limit}); {call}; setTimeLimit() }}, error = {stopped})"
        return r_seconds(pl.DataFrame({"unused": [0]}), setup, limited, budget=1.0)

    return seconds


def in_python(work):
    def seconds(limit):
        # A second run starts only if it will end well inside the limit.
        timer = threading.Timer(limit, _thread.interrupt_main)
        try:
            timer.start()
            return best_of(work, budget=limit / 3)
        except KeyboardInterrupt:
            if timer.is_alive() and not timer.finished.wait(0.1):
                raise
            return limit
        finally:
            timer.cancel()

    return seconds


def race(name, fit, frames, peers):
    """`peers` are functions from a time limit to seconds, with the likely winner first."""
    times = {}
    for peer, seconds in peers.items():
        limit = max(min([MOST_LIMIT, *times.values()]), LEAST_LIMIT)
        if (taken := seconds(limit)) < limit:
            times[peer] = taken
        else:
            times[f">{peer}"] = limit
            print(f"{name}: {peer} stopped at {limit:.1f} s")
    for source, frame in frames.items():
        compare(f"{name}, {source}", best_of(lambda frame=frame: fit(frame).se, 200, 0.7), times, 2)


def race_rlm(name, formula, frames, load, psi):
    peers = {
        "MASS": in_r(f"{load}; library(MASS)", f"summary(rlm({formula}, d, psi = psi.{psi}))"),
        "statsmodels": in_python(lambda: smf.rlm(formula, frames["pandas"], M=NORMS[psi]).fit().bse),
    }
    race(f"rlm {psi}, {name}", lambda frame: rf.rlm(formula, frame, psi=psi), frames, peers)


def race_rq(name, formula, frames, load, tau):
    # The simplex method, "br", takes time in proportion to the square of the rows, and R cannot stop it.
    peers = {
        f"quantreg {method}": in_r(
            f"{load}; library(quantreg)", f"summary(rq({formula}, {tau}, d, method = '{method}'), se = 'nid')"
        )
        for method in (("br", "fn", "pfn") if len(frames["polars"]) <= 20_000 else ("pfn", "fn"))
    }
    peers["statsmodels"] = in_python(lambda: smf.quantreg(formula, frames["pandas"]).fit(tau).bse)
    race(f"rq {tau}, {name}", lambda frame: rf.rq(formula, frame, tau=tau), frames, peers)


if __name__ == "__main__":
    warnings.simplefilter("ignore", rf.RatefitWarning)
    rf.rq("y ~ x1", simulated(100))  # compiles the kernels
    for rows in map(int, sys.argv[1:] or (1_000, 1_000_000)):
        frame = simulated(rows)
        frames = {"polars": frame, "pandas": frame.to_pandas()}
        with tempfile.TemporaryDirectory() as folder:
            load = r_loader(frame, folder).strip()
            for size, formula in FORMULAS.items():
                for psi in NORMS:
                    race_rlm(f"{rows:,} rows, {size}", formula, frames, load, psi)
                for tau in (0.5, 0.9):
                    race_rq(f"{rows:,} rows, {size}", formula, frames, load, tau)
