"""A fit of ten rating factors from Parquet files: in partitions against in memory, and on a cluster against dask-glm.

    python benchmarks/beyond_memory.py [--rows 100000000] [--cluster-rows 4000000] [--only files|cluster|traffic]

The files go in a temporary folder: about 1.3 GB for 100 million rows, and 4 GB more while they are fitted.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import ratefit as rf

LEVELS = {
    "area": 6,
    "region": 22,
    "brand": 11,
    "fuel": 2,
    "power": 12,
    "age": 14,
    "car": 8,
    "bonus": 10,
    "use": 4,
    "pay": 3,
}
FORMULA = f"claims ~ {' + '.join(LEVELS)}"
FILE_ROWS = 1_000_000


def write_book(folder, rows):
    effects = {name: np.random.default_rng(count).normal(0, 0.2, count) for name, count in LEVELS.items()}
    for number in range(rows // FILE_ROWS):
        rng = np.random.default_rng(number)
        exposure = rng.uniform(0.05, 1, FILE_ROWS).round(3)
        columns, eta = {}, np.log(0.15 * exposure)
        for name, count in LEVELS.items():
            codes = (rng.random(FILE_ROWS) ** 1.5 * count).astype(np.int32)
            columns[name] = pl.Series([f"{name}{k:02}" for k in range(count)]).gather(codes)
            eta += effects[name][codes]
        frame = pl.DataFrame(columns | {"exposure": exposure, "claims": rng.poisson(np.exp(eta))})
        frame.write_parquet(folder / f"part-{number:04}.parquet")
    return sorted(folder.glob("*.parquet"))


def timed(job):
    start = time.perf_counter()
    result = job()
    return time.perf_counter() - start, result


def fit(data, exposure="exposure"):
    return rf.glm(FORMULA, data, family="poisson", exposure=exposure)


def _one_fit(form, files):
    """Seconds for each row and peak resident bytes, with reading and without compiling."""
    fit(pl.read_parquet(files[0]).head(200_000))
    data = {
        "memory": lambda: pl.read_parquet(files),
        "folder": lambda: files[0].parent,
        "LazyFrame": lambda: pl.scan_parquet(files),
    }[form]
    seconds, model = timed(lambda: fit(data()))
    return seconds / model.nobs, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def in_own_process(form, files):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_one_fit, form, files).result()


def on_one_machine(files):
    memory = min(in_own_process("memory", files[:10]) for _ in range(3))
    print(f"10M rows read into memory: {memory[0] * 1e9:.0f} ns a row, {memory[1] / 1e9:.2f} GB resident")
    for form in ("folder", "LazyFrame"):
        each, peak = in_own_process(form, files)
        print(
            f"{len(files)}M rows from a {form}: {each * 1e9:.0f} ns a row, {each / memory[0]:.2f} times that "
            f"(at most 2); {peak / 1e9:.2f} GB resident (under 2)"
        )


def dask_glm_fit(files, solver):
    """It has no offsets, so neither fit has exposure."""
    import dask
    import dask.array as da
    from dask_glm import algorithms, families
    from scipy.optimize import fmin_l_bfgs_b

    def dummies(file):
        """It is told the levels, which saves it a pass."""
        part = pl.read_parquet(file, columns=list(LEVELS))
        codes = [
            part[name].cast(pl.Enum([f"{name}{k:02}" for k in range(n)])).to_physical() for name, n in LEVELS.items()
        ]
        blocks = [own.to_numpy()[:, None] == np.arange(1, count) for own, count in zip(codes, LEVELS.values())]
        return np.hstack([np.ones((len(part), 1), bool), *blocks]).astype(float)

    def claims(file):
        return pl.read_parquet(file, columns=["claims"]).to_numpy().ravel().astype(float)

    def array(read, *width):
        return da.concatenate([da.from_delayed(dask.delayed(read)(file), (FILE_ROWS, *width), float) for file in files])

    x, y = dask.persist(array(dummies, 1 + sum(LEVELS.values()) - len(LEVELS)), array(claims))
    # Its lbfgs passes an option that SciPy no longer has.
    algorithms.fmin_l_bfgs_b = lambda *arguments, iprint=None, **options: fmin_l_bfgs_b(*arguments, **options)
    options = {"lamduh": 0.0, "max_iter": 500} if solver == "lbfgs" else {}
    return np.asarray(getattr(algorithms, solver)(x, y, family=families.Poisson, **options))


def against_dask_glm(client, files):
    import dask.dataframe as dd

    paths = [str(file) for file in files]
    forms = {"paths": lambda: rf.scan(files, scheduler=client), "a Dask DataFrame": lambda: dd.read_parquet(paths)}
    fit(rf.scan(files[:4], scheduler=client))
    ours = {
        name: min((timed(lambda data=data: fit(data(), None)) for _ in range(2)), key=lambda t: t[0])
        for name, data in forms.items()
    }
    exact, peers = np.array(list(ours["paths"][1].coef.values())), []
    for solver in ("newton", "lbfgs"):
        seconds, coefficients = timed(partial(dask_glm_fit, paths, solver))
        gap = np.abs(coefficients - exact).max()
        print(f"dask-glm's {solver}, {len(files)}M rows: {seconds:.1f} s, coefficients within {gap:.0e} of ours")
        peers += [seconds] * bool(gap < 1e-3)
    for name, (seconds, _) in ours.items():
        print(
            f"ratefit from {name}: {seconds:.2f} s, {min(peers) / seconds:.1f} times as fast as the best (at least 10)"
        )


def traffic(client, files):
    """All bytes on loopback, so nothing else on this machine should be using it."""
    import psutil
    from distributed import get_task_stream

    def sent(job):
        before = psutil.net_io_counters(pernic=True)["lo"].bytes_sent
        seconds, result = timed(job)
        return psutil.net_io_counters(pernic=True)["lo"].bytes_sent - before, seconds, result

    fit(rf.scan(files[:4], scheduler=client))
    whole, seconds, model = sent(lambda: fit(rf.scan(files, scheduler=client)))
    problem, count = model.any_fit.problem, len(files)
    print(f"{count} partitions, {len(model.coef)} coefficients: {seconds:.1f} s, {whole / count / 1e3:.0f} kB each")
    beta = problem.layout.to_working(model.predictor.beta)
    for name, curvature in (("the gradient", None), ("the gradient and X'WX", "expected")):
        size, seconds, _ = sent(lambda curvature=curvature: [problem.evaluate(beta, curvature) for _ in range(10)])
        print(f"For {name}: {size / 10 / count / 1e3:.1f} kB and {seconds / 10 / count * 1e3:.1f} ms a partition")
    with get_task_stream(client) as tasks:
        fit(rf.scan(files, scheduler=client))
    print(f"The fit is {len(tasks.data) / count:.0f} tasks a partition")
    tiny = rf.lm("claims ~ fuel", rf.scan(files[0], scheduler=client, partition_rows=4000)).any_fit.problem
    seconds, _ = timed(lambda: [tiny.parts.total(lambda part: part.size) for _ in range(4)])
    print(f"A task that does nothing takes {seconds / 4 / len(tiny.sizes) * 1e3:.1f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=100_000_000)
    parser.add_argument("--cluster-rows", type=int, default=4_000_000)
    parser.add_argument(
        "--only", nargs="+", choices=["files", "cluster", "traffic"], default=["files", "cluster", "traffic"]
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        files = write_book(Path(folder), options.rows)
        if "files" in options.only:
            on_one_machine(files)
        if {"cluster", "traffic"} & set(options.only):
            from distributed import Client, LocalCluster

            settings = {
                "n_workers": 2,
                "threads_per_worker": 1,
                "host": "127.0.0.1",
                "dashboard_address": "127.0.0.1:0",
            }
            with LocalCluster(**settings) as cluster, Client(cluster) as client:
                if "traffic" in options.only:
                    traffic(client, files[:40])
                if "cluster" in options.only:
                    against_dask_glm(client, files[: options.cluster_rows // FILE_ROWS])


if __name__ == "__main__":
    main()
