"""A long run of one target, with a cap on memory and on each input's time. For Linux.

    cd tests; python -m fuzzing.run TARGET SECONDS [FIRST_SEED]

A target is a generator. It yields the input that it has made, and then tries it. The inputs are tried in a child
process, since polars may end it; a new child then goes on from the next seed.
"""

import faulthandler
import itertools
import multiprocessing
import os
import random
import signal
import sys
import time
import traceback
import warnings
from collections import Counter
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from fuzzing import documents, formulas, parquet, tables

import ratefit as rf

TARGETS = {
    target.__name__: target
    for target in (
        *(formulas.parse, formulas.fit, documents.model, documents.plan, documents.study_text, documents.study),
        *(tables.delimited, tables.workbook, tables.mortality, tables.xtbml, tables.triangle),
        parquet.parquet,
    )
}
MEMORY, SECONDS_EACH = 2 * 2**30, 5


def outcome(trial):
    try:
        next(trial, None)
    except rf.RatefitError:
        return "refused"
    return "accepted"


def _too_slow(*_):
    raise KeyboardInterrupt(f"over {SECONDS_EACH} s")  # which nothing in the product catches


def _fault(error):
    frames = traceback.extract_tb(error.__traceback__)
    last = next((frame for frame in frames[::-1] if "ratefit" in Path(frame.filename).parts), frames[-1])
    return f"{type(error).__name__} at {Path(last.filename).name}:{last.lineno}", str(error.__cause__ or error)[:90]


def _try_seeds(name, seconds, first, folder, parent):
    """Sends each seed and its input, and then the outcome with its reason."""
    import resource

    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.environ["HOME"] = str(folder)  # a study's data may be changed to ~
    signal.signal(signal.SIGPROF, _too_slow)
    warnings.simplefilter("error")
    warnings.simplefilter("ignore", rf.RatefitWarning)
    for seed in itertools.takewhile(lambda _: time.process_time() < seconds, itertools.count(first)):
        trial = TARGETS[name](random.Random(seed), folder)
        parent.send((seed, f"{next(trial)!a:.420}"))
        faulthandler.dump_traceback_later(12 * SECONDS_EACH, exit=True)  # compiled code heeds no signal
        signal.setitimer(signal.ITIMER_PROF, SECONDS_EACH)
        try:
            result = outcome(trial), ""
        except BaseException as error:  # a panic in polars is no Exception
            if isinstance(error, KeyboardInterrupt) and not error.args:
                raise
            result = _fault(error)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
        parent.send(result)


def _trials(name, seconds, seed, folder):
    """Each seed, input, outcome and reason."""
    spawn = multiprocessing.get_context("spawn")
    while (left := seconds - os.times().children_user - os.times().children_system) > 0:
        ours, theirs = spawn.Pipe(duplex=False)
        child, shown = spawn.Process(target=_try_seeds, args=(name, left, seed, folder, theirs)), None
        child.start()
        theirs.close()
        with suppress(EOFError):
            while True:
                seed, shown = ours.recv()
                yield seed, shown, *ours.recv()
                shown = None
        child.join()
        if not child.exitcode:
            return
        if shown is None:
            sys.exit(f"The child ended with {child.exitcode} between inputs, near seed {seed}.")
        yield seed, shown, "The process ended", f"exit code {child.exitcode}"
        seed += 1


def main(name, seconds, first=0):
    counts, faults = Counter(), Counter()
    with TemporaryDirectory() as folder:
        for seed, shown, result, reason in _trials(name, float(seconds), int(first), Path(folder)):
            (counts if result in ("accepted", "refused") else faults)[result] += 1
            if 0 < faults[result] <= 5:
                print(f"{result}: {reason!a}\n    {seed}: {shown}", flush=True)
    print(f"{name}: {counts.total() + faults.total():,} inputs, {dict(counts)}, {faults.total()} faults")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
