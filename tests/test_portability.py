"""Forks, Ctrl-C, an install that cannot be written to, and what differs between systems."""

import ast
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from threadpoolctl import threadpool_info

import ratefit as rf
from ratefit import threads
from ratefit.partitions import spill

PACKAGE = Path(rf.__file__).parent
DATA = rf.datasets.motor(60_000)
FORMULA = "claims ~ area + region + driver_age"

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and permissions")
forks = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a fork is missing, or unsafe in system libraries")


def fit(data=DATA):
    return rf.glm(FORMULA, data, family="poisson", exposure="exposure")


def blas_threads():
    return {library["filepath"]: library["num_threads"] for library in threadpool_info()}


def in_children(*functions):
    """What each gives in a forked child, or the message of its RatefitError."""

    def run(function, pipe):
        try:
            pipe.send(function())
        except rf.RatefitError as error:
            pipe.send(str(error))

    pipes = [multiprocessing.Pipe() for _ in functions]
    with ExitStack() as stack:
        for function, (_, end) in zip(functions, pipes):
            (child := multiprocessing.get_context("fork").Process(target=run, args=(function, end))).start()
            stack.callback(child.join)
            stack.callback(child.kill)
        return [end.recv() if end.poll(60) else "no answer" for end, _ in pipes]


@contextmanager
def held_elsewhere(*contexts):
    has_them, done = threading.Event(), threading.Event()

    def hold():
        with ExitStack() as stack:
            for context in contexts:
                stack.enter_context(context)
            has_them.set()
            done.wait()

    (thread := threading.Thread(target=hold)).start()
    has_them.wait()
    try:
        yield
    finally:
        done.set()
        thread.join()


@forks
def test_a_child_forked_during_a_fit_finds_every_lock_free_and_blas_restored(monkeypatch):
    def work():
        with threads.SETTINGS_LOCK:
            return fit().coef, blas_threads(), spill.Store().put(7)(), store.put(8)()

    monkeypatch.setenv("RATEFIT_THREADS", "2")
    store = spill.Store()
    expected = work()
    locks = threads._blas_lock, threads.SETTINGS_LOCK, spill._stores_lock, store._lock
    with held_elsewhere(threads.serial_blas(), *locks):
        assert in_children(work) == [expected]


@forks
def test_a_child_reads_what_its_parent_spilled(monkeypatch):
    monkeypatch.setenv("RATEFIT_MEMORY", "1KB")
    kept = spill.Store().put(np.arange(50_000))
    assert in_children(lambda: kept().sum()) == [kept().sum()] == [49_999 * 25_000]


@forks
def test_a_child_that_needs_polars_lost_threads_is_told_to_spawn(tmp_path):
    DATA.write_parquet(path := tmp_path / "book.parquet")
    m, expected = fit(path), rf.group(DATA, ["area"], ["claims"])
    assert expected["n"].sum() == DATA.height
    predicted, *refusals = in_children(
        lambda: m.predict(DATA).tolist(),
        lambda: rf.read(path),
        lambda: fit(rf.scan(path)),
        lambda: fit(DATA.lazy().sort("area")),
        lambda: rf.rating_plan(m).tables,
        lambda: rf.datasets.motor(50_000),
    )
    assert predicted == m.predict(DATA).tolist()
    assert ['"spawn"' in str(refusal) for refusal in refusals] == [True] * 5


FIRST_USE = """
import os, signal, sys, threading, time
import numpy as np
import ratefit as rf

rng = np.random.default_rng(1)
data = {"g": rng.integers(40, size=60_000), "y": rng.poisson(2, 60_000)}
found = []

def fit():
    found.append(rf.glm("y ~ 0 + factor(g)", data, family="poisson").coef)
    return np.allclose(np.exp([*found[-1].values()]), np.bincount(data["g"], data["y"]) / np.bincount(data["g"]))

workers = [threading.Thread(target=fit) for _ in range(2)]
for worker in workers:
    worker.start()
while "numba" not in sys.modules and not found:
    time.sleep(0.001)
if sys.platform == "linux":
    if not os.fork():
        signal.alarm(100)
        os._exit(not fit())
    assert os.wait()[1] == 0
for worker in workers:
    worker.join()
assert len(found) == 2 and found[0] == found[1] and fit() and "ratefit.design.kernels" in sys.modules
"""


def test_kernels_are_first_used_by_two_threads_and_a_child_forked_meanwhile():
    result = subprocess.run([sys.executable, "-c", FIRST_USE], capture_output=True, timeout=200)
    assert result.returncode == 0, result.stderr.decode()


@posix
def test_a_kernel_runs_where_no_folder_can_hold_its_cache(tmp_path):
    # Nobody, root included, can make a folder where a file is.
    for name in ("__pycache__", "home"):
        (tmp_path / name).touch()
    shutil.copy(PACKAGE / "compiling.py", tmp_path)
    (tmp_path / "job.py").write_bytes(b"from compiling import kernel\n@kernel\ndef f(x): return x + 1\nprint(f(1))")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA_", "XDG_"))}
    environment["HOME"] = str(tmp_path / "home")
    assert subprocess.check_output([sys.executable, tmp_path / "job.py"], env=environment).strip() == b"2"


def triangle():
    cells = [(origin, age, 100.0 + 7 * ((origin * age) % 5)) for origin in range(30) for age in range(30 - origin)]
    frame = pl.DataFrame(cells, ["origin", "age", "paid"], orient="row")
    return rf.reserve(frame, "origin", "age", "paid", cumulative=False)


JOBS = {
    "fit": lambda _: fit(),
    "step": lambda _: rf.step(fit(), ". ~ . + vehicle_value"),
    "bootstrap": lambda _: triangle().simulate(3_000_000, seed=1),
    "partitions": lambda _: fit(rf.scan(DATA, partition_rows=5000)),
    "report": lambda folder: rf.report(fit(), folder / "report.html"),
}


@posix
@pytest.mark.parametrize("job", JOBS)
def test_ctrl_c_stops_the_work_and_leaves_nothing_behind(job, tmp_path, monkeypatch):
    monkeypatch.setenv("RATEFIT_THREADS", "2")
    monkeypatch.setenv("RATEFIT_MEMORY", "200KB")
    expected, before, pressed = fit().coef, blas_threads(), []
    rf.report, rf.step, triangle()

    def press():
        pressed.append(time.process_time())
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored
    timer = threading.Timer(0.15, press)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            while timer.is_alive() or time.process_time() < pressed[0] + 10:
                JOBS[job](tmp_path)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, handler)
    assert fit().coef == expected
    # Processor time, which other programs do not add to. The fit waits for whatever is left in the pool.
    assert time.process_time() - pressed[0] < 2
    assert blas_threads() == before
    assert all(file.read_bytes().rstrip().endswith(b"</html>") for file in tmp_path.iterdir())


USES_OF_A_PATH = {
    "read": rf.read,
    "scan": rf.scan,
    "fit": fit,
    "load": rf.load,
    "study": rf.run_study,
    "table": rf.read_table,
    "save": lambda path: fit(DATA[:3000]).save(path),
    "report": lambda path: rf.report(fit(DATA[:3000]), path),
    "workbook": lambda path: rf.rating_plan(fit(DATA[:3000])).to_excel(path.replace("html", "xlsx")),
}


@pytest.mark.parametrize("use", USES_OF_A_PATH)
@pytest.mark.parametrize("path", ["data\0.html", "~nobody-at-all/data.html"])
def test_an_impossible_path_is_refused(use, path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(rf.RatefitError, match="NUL" if "\0" in path else "nobody-at-all"):
        USES_OF_A_PATH[use](path)


def test_no_text_file_is_left_to_the_systems_encoding():
    def relies_on_it(call):
        if getattr(call.func, "attr", "") not in ("open", "read_text", "write_text"):
            return False
        words = ast.unparse(call)
        on_a_path = ast.unparse(call.func.value) not in ("ledger", "gzip") and not words[0].isupper()
        return on_a_path and "utf-8" not in words and not words.endswith("b')")

    nodes = (node for file in PACKAGE.rglob("*.py") for node in ast.walk(ast.parse(file.read_bytes())))
    assert [ast.unparse(node) for node in nodes if isinstance(node, ast.Call) and relies_on_it(node)] == []


def test_the_command_prints_any_name_on_a_console_with_a_code_page(tmp_path):
    (tmp_path / "d.csv").write_bytes("y,g\n1,Zürich\n2,Zürich\n4,Łódź\n6,Łódź\n".encode())
    command = [sys.executable, "-m", "ratefit", "fit", tmp_path / "d.csv", "y ~ 0 + g"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}).decode("cp1252")
    assert "gZürich" in printed and r"g\u0141ód\u017a" in printed
