"""Clocks. Work that a job only starts from, such as fitting the model to be tested, is kept off them."""

import functools
import os
import signal
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

ENOUGH_SECONDS, LONG_RUN, MOST_RUNS = 0.04, 1.5, 15


class Stopped(BaseException):
    """Not an Exception, which a library might swallow."""


@dataclass
class Preparation:
    kept: dict = field(default_factory=dict)  # (result, its seconds), by function and input
    used: set = field(default_factory=set)
    spent: np.ndarray = field(default_factory=lambda: np.zeros(2))

    def seconds(self):
        """What the models used since `used` was cleared took to prepare."""
        return sum(self.kept[key][1] for key in self.used if key in self.kept and key[0].__module__ != "tables")

    def forget_models(self):
        self.kept = {key: value for key, value in self.kept.items() if key[0].__module__ == "tables"}


PREPARATION = Preparation()


def now():
    """Wall and CPU seconds, less those spent in preparing."""
    system = os.times()
    cpu = time.process_time() + system.children_user + system.children_system
    return np.array([time.perf_counter(), cpu]) - PREPARATION.spent


def prepared(make):
    """Keep the result for these arguments, and do not count the time of making it."""

    @functools.wraps(make)
    def get(*arguments):
        key = (make, *arguments)
        PREPARATION.used.add(key)
        if key not in PREPARATION.kept:
            left, start = signal.setitimer(signal.ITIMER_REAL, 0)[0], now()
            result = make(*arguments)
            taken = now() - start
            PREPARATION.kept[key] = result, taken[0]
            PREPARATION.spent += taken
            signal.setitimer(signal.ITIMER_REAL, left)
        return PREPARATION.kept[key][0]

    return get


@contextmanager
def stopped_after(seconds):
    def stop(*_):
        raise Stopped

    signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def best_time(work, limit=0):
    """The least wall and CPU seconds of a few runs, and the result. A long run is not repeated.

    A first run that passes `limit` is stopped at the next line of Python, and has no result.
    """
    times = []
    while True:
        result, start, modules = None, now(), len(sys.modules)
        try:
            with stopped_after(0 if times else limit):
                start = now()
                result = work()
                times.append(now() - start)
        except Stopped:
            return _figures([now() - start], "stopped"), None
        if len(sys.modules) > modules:  # large tables bring in code that the warming up did not
            times.pop()
        total = sum(wall for wall, _ in times)
        if total > LONG_RUN or len(times) == MOST_RUNS or (total > ENOUGH_SECONDS and len(times) > 1):
            return _figures(times, "timed"), result


def _figures(times, status):
    wall, cpu = np.min(times, axis=0).tolist()
    return {"status": status, "wall": wall, "cpu": cpu, "runs": len(times)}
