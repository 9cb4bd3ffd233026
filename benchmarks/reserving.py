"""From a long table to 10,000 bootstrap runs, beside the package chainladder."""

import warnings

import chainladder as cl
import numpy as np
import polars as pl
from harness import best_of, compare

import ratefit as rf

RUNS = 10_000


def triangle(size):
    origin, delay = np.nonzero(np.add.outer(np.arange(size), np.arange(size)) < size)
    mean = 5000 * 1.03**origin * (delay + 1) * np.exp(-6 * delay / size)
    paid = np.random.default_rng(size).gamma(mean / 40, 40)
    return pl.DataFrame({"origin": 1990 + origin, "delay": delay, "valued": 1990 + origin + delay, "paid": paid})


def theirs(frame):
    totals = cl.Triangle(frame, origin="origin", development="valued", columns="paid", cumulative=False).incr_to_cum()
    resampled = cl.BootstrapODPSample(n_sims=RUNS, random_state=1).fit_transform(totals)
    return np.nanquantile(cl.Chainladder().fit(resampled).ibnr_.sum("origin").values, 0.995)


def ours(data, method):
    return rf.reserve(data, "origin", "delay", "paid", cumulative=False).simulate(RUNS, method=method).percentile(0.995)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for size in (10, 30):
        frame = triangle(size).to_pandas()
        peer = {"chainladder": best_of(lambda frame=frame: theirs(frame))}
        print(f"99.5th percentiles: {ours(frame, 'residuals'):,.0f} and chainladder's {theirs(frame):,.0f}")
        for method in ("gamma", "residuals"):
            seconds = best_of(lambda frame=frame, method=method: ours(frame, method))
            compare(f"{RUNS:,} runs, {size} origins, {method}", seconds, peer, 2)
