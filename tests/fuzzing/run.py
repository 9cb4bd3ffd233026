"""A long run of one target, with a cap on memory and on each input's time. For Linux.

    cd tests; python -m fuzzing.run TARGET SECONDS [FIRST_SEED]

A target is a generator. It yields the input that it has made, and then tries it.
"""

import itertools
import random
import signal
import sys
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from fuzzing import documents, formulas, tables

import ratefit as rf

TARGETS = {
    target.__name__: target
    for target in (
        *(formulas.parse, formulas.fit, documents.model, documents.plan, documents.study_text, documents.study),
        *(tables.delimited, tables.workbook, tables.mortality, tables.xtbml, tables.triangle),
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


def main(name, seconds, first=0):
    import resource

    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    signal.signal(signal.SIGPROF, _too_slow)
    warnings.simplefilter("error")
    warnings.simplefilter("ignore", rf.RatefitWarning)
    counts, faults = Counter(), Counter()
    with TemporaryDirectory() as folder:
        for seed in itertools.takewhile(lambda _: time.process_time() < float(seconds), itertools.count(int(first))):
            trial = TARGETS[name](random.Random(seed), Path(folder))
            shown = next(trial)
            signal.setitimer(signal.ITIMER_PROF, SECONDS_EACH)
            try:
                counts[outcome(trial)] += 1
            except BaseException as error:  # a panic in polars is no Exception
                if isinstance(error, KeyboardInterrupt) and not error.args:
                    raise
                frames = traceback.extract_tb(error.__traceback__)
                last = next((frame for frame in frames[::-1] if "ratefit" in Path(frame.filename).parts), frames[-1])
                faults[fault := f"{type(error).__name__} at {Path(last.filename).name}:{last.lineno}"] += 1
                if faults[fault] <= 2:
                    print(f"{fault}: {str(error.__cause__ or error)[:90]!a}\n    {seed}: {shown!a:.420}", flush=True)
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
    print(f"{name}: {counts.total() + faults.total():,} inputs, {dict(counts)}, {faults.total()} faults")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
