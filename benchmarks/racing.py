"""One case at one size: our times, the alternatives', and whether the answers agree."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl
from registry import FILES, FRAMES
from rsession import COMPARED, RSession
from timing import PREPARATION, Stopped, best_time, prepared, stopped_after

SMALL, PILOT = 1_000, 100_000
SMALL_CAP = 1.0  # seconds for an alternative, up to PILOT rows
WARM_UP_CAP = 3.0
OUR_CAPS = 10  # a job of ours that is expected to take this many times the cap is left out
QUICK = 0.5  # above PILOT rows, a job of fewer seconds is also timed from pandas
IN_DOUBT = 2  # times the target: an alternative expected to be nearer than this is run, however long it takes


def numbers(answer):
    if isinstance(answer, dict):
        answer = list(answer.values())
    if hasattr(answer, "to_numpy"):
        answer = answer.head(COMPARED).to_numpy()
    return np.array(np.ravel(answer, order="F")[:COMPARED], dtype=float)


def agree(ours, theirs, tolerance):
    if ours.shape != theirs.shape or not np.isfinite(ours).any():
        return False
    return np.allclose(ours, theirs, tolerance, tolerance * np.nanmedian(np.abs(ours)) + 1e-12, equal_nan=True)


@prepared
def narrowed(source, columns):
    return source.data[columns.split()] if columns else source.data


@prepared
def loading(source, columns, takes):
    """The time to bring the columns from this interface to an alternative, by polars' readers, the fastest."""
    names = columns.split() or None

    def load():
        if source.via == "pandas":
            return pl.from_pandas(narrowed(source, columns))
        readers = {"csv": pl.read_csv, "parquet": pl.read_parquet}
        frame = readers[source.via](source.data, columns=names) if source.via in FILES else narrowed(source, columns)
        return frame.to_pandas() if takes == "pandas" else frame

    if takes in (source.via, "model", "same") or (takes == "R" and source.via in FRAMES):
        return {"wall": 0, "cpu": 0}
    return best_time(load)[0]


@dataclass
class Racer:
    """`history` has earlier records by case and size. `marker` says what is running, should the process die."""

    history: dict
    marker: Path
    crashed: dict
    cap: float
    thorough: bool
    r: RSession = field(default_factory=RSession)
    warm: set = field(default_factory=set)

    def race(self, case, source):
        record = {"case": case.name, "topic": case.topic, "rows": source.rows, "sized": case.sized}
        record |= {"target": case.target, "alone": case.alone, "compared": case.tolerance is not None}
        record["ours"], record["peers"], answers = {}, [], []
        if self._too_long(case, source):
            return record | {"skipped": f"left out at {source.rows:,} rows for its length; --thorough runs it"}
        try:
            self._mark(case, source, "ratefit")
            record["ours"], answer = self._ours(case, source)
        except Exception as error:
            return record | {"failure": _brief(error)}
        for peer in self._ordered(case, source):
            entry, theirs = self._peer(case, source, peer, record)
            if theirs is not None and case.tolerance is not None and not agree(answer, theirs, case.tolerance):
                note = f"{theirs[:4]} of {theirs.size} against our {answer[:4]} of {answer.size}"
                entry = {"status": "disagrees", "note": note}
            answers += [] if theirs is None else [theirs]
            record["peers"].append({"name": peer.name} | entry)
        if case.limit and (answers or not case.peers or case.tolerance is None):
            value = float(case.limit.value(answer, answers))
            record["limits"] = [(f"{case.name}: {case.limit.name}", value, case.limit.most, case.limit.unit)]
        return record

    def _too_long(self, case, source):
        small, pilot = (
            self.history.get((case.name, rows), {}).get("ours", {}).get(case.via[0]) for rows in (SMALL, PILOT)
        )
        if self.thorough or source.rows <= PILOT or not (small and pilot):
            return False
        return _along_line(small["wall"], pilot["wall"], source.rows) > OUR_CAPS * self.cap

    def _mark(self, case, source, who):
        key = f"{case.name}|{source.rows}|{who}"
        if key in self.crashed:
            raise RuntimeError(self.crashed[key])
        self.marker.write_text(key, "utf-8")

    def _warm_up(self, case, who, work, source):
        """Imports and compilation are paid for on a small table."""
        key = "plots" if case.topic == "plots" else case.name, who  # plots are slow, and share their imports
        if key not in self.warm and case.topic != "french":
            self.warm.add(key)
            with suppress(Exception, Stopped), stopped_after(0 if who == "ratefit" else WARM_UP_CAP):
                work(replace(source, rows=SMALL))

    def _ours(self, case, source):
        times, first = {}, None
        self._warm_up(case, "ratefit", case.ours, source.through(case.via[0]))
        for via in case.via:
            slow = times and (via in FILES or times[case.via[0]]["wall"] > QUICK)
            if source.rows > PILOT and slow and not (case.every_interface or self.thorough):
                continue
            given = source.through(via)
            times[via], result = best_time(lambda given=given: case.ours(given))
            if (case.peers and case.tolerance is not None) or case.limit:
                answer = numbers(case.answer(result))
                first = answer if first is None else first
                if case.tolerance is not None and not agree(first, answer, case.tolerance):
                    raise AssertionError(f"the answer from {via} differs from that from {case.via[0]}")
        return times, first

    def _earlier(self, case, peer, rows):
        entries = self.history.get((case.name, rows), {}).get("peers", [])
        return next((entry for entry in entries if entry["name"] == peer.name and "own" in entry), None)

    def _expected(self, case, source, peer):
        small, pilot = (self._earlier(case, peer, rows) for rows in (SMALL, PILOT))
        if pilot is None:
            return np.inf
        if pilot["status"] != "timed":
            return 1e6 + pilot["own"]
        return _along_line(small["own"] if small else 0, pilot["own"], source.rows)

    def _ordered(self, case, source):
        """The likely winner goes first, so that the others can be stopped once they have lost."""
        if source.rows <= PILOT:
            return case.peers
        return sorted(case.peers, key=lambda peer: self._expected(case, source, peer))

    def _peer(self, case, source, peer, record):
        ours = [figures["wall"] for figures in record["ours"].values()]
        enough = 1.25 * case.target * max(ours)
        limit = max(SMALL_CAP if source.rows <= PILOT else self.cap, enough)
        if finished := [entry for entry in record["peers"] if entry["status"] == "timed"]:
            slowest = [max(figures["wall"] for figures in entry["times"].values()) for entry in finished]
            limit = limit if case.limit else min(limit, max(1.1 * min(slowest), 0.05))
        elif case.limit:
            limit = max(limit, WARM_UP_CAP)  # it needs an answer to compare with
        if case.topic == "french":
            limit = max(limit, 60)
        if source.rows > peer.most_rows or not set(peer.via) & set(record["ours"]):
            return {"status": "not started"}, None
        if source.rows > PILOT and not self._worth_starting(case, source, peer, limit, min(ours), finished):
            return self._not_started(case, peer, record), None
        try:
            self._mark(case, source, peer.name)
            return self._time_peer(case, source, peer, [via for via in record["ours"] if via in peer.via], limit)
        except Exception as error:
            missing = isinstance(error, ImportError | FileNotFoundError) or "no package called" in str(error)
            return {"status": "missing" if missing else "crashed", "note": _brief(error)}, None

    def _worth_starting(self, case, source, peer, limit, ours, finished):
        pilot = self._earlier(case, peer, PILOT)
        if pilot is None or pilot["setup"] * source.rows / PILOT > 5 * self.cap:
            return False
        if not finished and peer.takes in FRAMES and (limit < 2 * self.cap or case.every_interface):
            return True  # even if it is stopped, that shows the target to be met
        expected = self._expected(case, source, peer)
        if pilot["status"] == "stopped":
            expected = pilot["own"] * source.rows / PILOT
        return expected < limit or (not finished and expected < IN_DOUBT * case.target * ours)

    def _not_started(self, case, peer, record):
        """It cannot be quicker than it was on fewer rows, which gives a true if loose bound."""
        times = (self._earlier(case, peer, PILOT) or {}).get("times", {})
        return {"status": "not started", "times": {via: times[via] for via in record["ours"] if via in times}}

    def _time_peer(self, case, source, peer, vias, limit):
        def work(given):
            if peer.takes not in FRAMES:
                return peer.work(given)
            return peer.work(narrowed(given, case.columns), *[given] * peer.sourced)

        runs, answer = {}, None
        for via in vias if peer.takes == "same" else vias[:1]:
            if peer.takes == "R":
                if (case.name, peer.name) not in self.warm and source.rows <= PILOT and case.topic != "french":
                    self.warm.add((case.name, peer.name))
                    self.r.best_time(peer, replace(source, rows=SMALL), 5, once=True)
                runs[via], answer = self.r.best_time(peer, source, limit)
                continue
            given = source.through({"same": via, "model": "pandas"}.get(peer.takes, peer.takes))
            self._warm_up(case, peer.name, work, given)
            PREPARATION.used.clear()
            runs[via], result = best_time(lambda given=given: work(given), limit)
            runs[via]["setup"] = PREPARATION.seconds() if given.via == "pandas" else 0
            if runs[via]["status"] == "timed" and case.tolerance is not None:
                answer = peer.answer(result, given) if peer.held_out else peer.answer(result)
        first, times = runs[vias[0]], {}
        for via in vias:
            own, load = runs.get(via, first), loading(source.through(via), case.columns, peer.takes)
            times[via] = {clock: own[clock] + load[clock] for clock in ("wall", "cpu")} | {"status": own["status"]}
        entry = {"status": first["status"], "own": first["wall"], "setup": first.get("setup", 0), "times": times}
        return entry, numbers(answer) if first["status"] == "timed" and case.tolerance is not None else None


def _along_line(small, pilot, rows):
    """Seconds to expect, from those at the two small sizes. It decides what to start, and is never reported."""
    fixed = min(small, pilot)
    return fixed + (pilot - fixed) * rows / PILOT


def _brief(error):
    return f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
