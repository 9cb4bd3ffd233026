"""Timing shared by the benchmarks. Every figure is a ratio of two times taken in one run."""

import subprocess
import tempfile
import time
from pathlib import Path


def best_of(work, runs=7, budget=5.0):
    """The shortest of several runs in seconds, after one to warm up unless that one used up the budget."""
    times = []
    while len(times) <= runs and sum(times) < budget:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times[1:] or times)


def r_seconds(frame, setup, call, budget=2.0):
    """R's best time for `call`, with the polars `frame` loaded as `d` and `setup` run beforehand."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "d.csv")
        frame.write_csv(path)
        script = f"""
            d <- read.csv("{path.as_posix()}", stringsAsFactors = TRUE)
            suppressMessages({{ {setup} }})
            times <- c()
            while (length(times) < 20 && sum(times) < {budget}) {{
                start <- Sys.time()
                suppressWarnings(suppressMessages({{ {call} }}))
                times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
            }}
            cat(min(times))"""
        Path(folder, "run.R").write_text(script, encoding="utf-8")
        return float(subprocess.check_output(["Rscript", str(Path(folder, "run.R"))]).split()[-1])


def compare(name, ours, peers, target):
    """Print our seconds beside the fastest of `peers`, a dict of seconds by name."""
    fastest = min(peers, key=peers.get)
    ratio = peers[fastest] / ours
    times = f"{ours * 1e3:10.2f} ms {fastest:>13} {peers[fastest] * 1e3:10.2f} ms"
    print(f"{name:52}{times} {ratio:8.2f}x  target {target:.3g}x{'' if ratio >= target else '  SHORT'}", flush=True)


def limit(name, value, most, unit):
    print(f"{name:52}{value:10.2f} {unit}  at most {most:g}{'' if value <= most else '  OVER'}", flush=True)
