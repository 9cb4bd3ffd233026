"""Time every public function, method and command of ratefit beside the fastest alternative.

    python benchmarks/everything.py --sizes 1000 100000 --json speed.jsonl
    python benchmarks/everything.py --sizes 10000000 --json speed.jsonl
    python benchmarks/everything.py --only targets --json speed.jsonl
    python benchmarks/everything.py --only french --french FOLDER --json speed.jsonl
    python benchmarks/everything.py --page --json speed.jsonl

It needs Linux and psutil. The alternatives are pandas, statsmodels, scikit-learn, glum, superglm, chainladder, actxps
and R, with jsonlite and the packages that the cases name; one that is missing is reported.

Above 100,000 rows, a case is timed from polars, and from pandas if it is quick; a few of each kind are timed through
every interface. The times at 100,000 rows decide which alternatives are worth starting, and leave out a job of ours
that would take over ten times the cap.
"""

import argparse
import json
import multiprocessing
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import cases  # noqa: F401
import page
import psutil
from racing import PILOT, SMALL, Racer
from registry import CASES, MEASURES, uncovered
from tables import Source
from timing import PREPARATION

MOST_BYTES, TIDY_BYTES, MOST_SECONDS = 15e9, 9e9, 300
LIBRARIES = "ratefit numpy scipy polars pandas statsmodels scikit-learn glum superglm chainladder actxps matplotlib"


def arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--sizes", nargs="+", type=int, default=[SMALL, PILOT, 10_000_000], metavar="ROWS")
    add("--only", default="", metavar="PATTERN", help="a regular expression, sought in 'topic: case'")
    add("--json", type=Path, metavar="FILE", help="gets a line of JSON for each result; the latest counts")
    add("--page", action="store_true", help="print the results in FILE as Markdown, and time nothing")
    add("--clock", choices=["wall", "cpu"], default="wall", help="which of the two recorded times to show")
    add("--cap", type=float, default=3, metavar="SECONDS", help="for an alternative, above 100,000 rows (3)")
    add("--thorough", action="store_true", help="use every interface at every size, and leave out no long job")
    add("--french", type=Path, metavar="FOLDER", help="holds CASdatasets' freMTPL2freq and freMTPL2sev, as Parquet")
    add("--check", action="store_true", help="only check that every public name has a case or a reason")
    options = parser.parse_args()
    if options.page and not (options.json and options.json.exists()):
        parser.error("--page needs the --json FILE of a run")
    if min(options.sizes) < SMALL:
        parser.error(f"the least size is {SMALL}")
    return options


def machine():
    versions = [f"Python {platform.python_version()}"]
    for name in LIBRARIES.split():
        with suppress(metadata.PackageNotFoundError):
            versions.append(f"{name} {metadata.version(name)}")
    if shutil.which("Rscript"):
        versions.append(subprocess.check_output(["Rscript", "-e", "cat('R', format(getRversion()))"], text=True))
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores, memory = len(os.sched_getaffinity(0)), psutil.virtual_memory().total / 2**30
    return f"{model[1] if model else platform.machine()}, {cores} cores, {memory:.0f} GiB. {', '.join(versions)}."


def append(path, record):
    with path.open("a", encoding="utf-8") as file:
        print(json.dumps(record), file=file)


def schedule(options):
    """Cases and sizes, in an order that makes each table once."""
    known, tables = page.latest(page.read_records(options.json)), [case.table for case in CASES]
    chosen = [case for case in CASES if re.search(options.only, f"{case.topic}: {case.name}")]
    chosen = sorted((c for c in chosen if options.french or c.topic != "french"), key=lambda c: tables.index(c.table))
    for rows in sorted({SMALL, PILOT, *options.sizes}):
        for case in chosen:
            asked = rows in options.sizes and (case.sized or rows == SMALL)
            pilot = case.sized and rows <= PILOT < max(options.sizes) and (case.name, rows) not in known
            if asked or pilot:
                yield case, rows


def work(options, folder, jobs, crashed):
    """Runs in a process of its own, so that an alternative which crashes or fills the memory takes only that."""
    warnings.simplefilter("ignore")
    history, by_name = page.latest(page.read_records(options.json)), {case.name: case for case in CASES}
    racer, held = Racer(history, folder / "running", crashed, options.cap, options.thorough), None
    for name, rows in jobs:
        case, start = by_name[name], time.perf_counter()
        if held != (case.table, rows):
            PREPARATION.kept.clear()
            if rows > PILOT:
                racer.r.close()
        elif footprint(psutil.Process()) > TIDY_BYTES:
            PREPARATION.forget_models()
            racer.r.close()
        held = case.table, rows
        record = history[name, rows] = racer.race(case, Source(case.table, rows, folder, options.french))
        append(options.json, record | {"spent": time.perf_counter() - start})
        ours = ", ".join(page.seconds(figures[options.clock]) for figures in record["ours"].values())
        print(f"{rows:>10,}  {name:48}{page.cell([record], options.clock):34}{ours}", flush=True)
        for note in page.troubles(record):
            print(f"{'':12}! {note}", flush=True)
    racer.r.close()


def footprint(process):
    try:
        return sum(member.memory_info().rss for member in (process, *process.children(recursive=True)))
    except psutil.NoSuchProcess:
        return 0


def watch(worker, marker):
    """Wait for the worker, and say why it ended if it did not finish."""
    process, reason = psutil.Process(worker.pid), None
    try:
        while worker.is_alive() and not reason:
            if footprint(process) > MOST_BYTES:
                reason = f"stopped at {MOST_BYTES / 1e9:.0f} GB"
            elif marker.exists() and time.time() - marker.stat().st_mtime > MOST_SECONDS:
                reason = f"stopped after {MOST_SECONDS} s"
            else:
                worker.join(0.5)
    finally:
        with suppress(psutil.NoSuchProcess):
            for member in (*process.children(recursive=True), process):
                member.kill()
        worker.join()
    return reason or (f"the process ended with code {worker.exitcode}" if worker.exitcode else None)


def run_cases(options, folder):
    jobs, crashed, marker = [(case.name, rows) for case, rows in schedule(options)], {}, folder / "running"
    before = len(page.read_records(options.json))
    while left := jobs[len(page.read_records(options.json)) - before :]:
        marker.unlink(missing_ok=True)
        worker = multiprocessing.get_context("spawn").Process(target=work, args=(options, folder, left, crashed))
        worker.start()
        if reason := watch(worker, marker):
            if not marker.exists() or marker.read_text("utf-8") in crashed:
                sys.exit(f"The run cannot go on: {reason}.")
            crashed[marker.read_text("utf-8")] = reason
    return page.read_records(options.json)[before:]


def main(options):
    if options.page:
        return print(page.page(page.read_records(options.json), options.clock))
    if names := uncovered():
        sys.exit(f"These public names have no case, and no reason given by untimed(): {', '.join(names)}")
    if options.check:
        return print(f"Every public name is covered, by {len(CASES)} cases.")
    with tempfile.TemporaryDirectory() as name:
        folder, start, printed = Path(name), time.perf_counter(), options.json is None
        options.json = options.json or folder / "results.jsonl"
        options.french = options.french and options.french.resolve()
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each command would compile every library afresh
        append(options.json, {"machine": machine()})
        records = run_cases(options, folder)
        for title, measure in MEASURES.items():
            if options.only and re.search(options.only, f"targets: {title}"):
                append(options.json, record := {"limits": list(measure(folder))})
                records.append(record)
                for label, value, most, unit in record["limits"]:
                    print(f"{label}: {value:.3g} {unit}, at most {most:g}", flush=True)
        if not records:
            sys.exit("No case matches. The topic french needs --french, and a job without rows runs at size 1000.")
        if printed:
            print("\n" + page.page(page.read_records(options.json), options.clock))
    print(f"\n{len(records)} results in {time.perf_counter() - start:.0f} s.")
    if wrong := [r for r in records if "failure" in r or any(p["status"] == "disagrees" for p in r.get("peers", []))]:
        sys.exit(f"Failed or disagreed: {'; '.join(dict.fromkeys(record['case'] for record in wrong))}")


if __name__ == "__main__":
    main(arguments())
