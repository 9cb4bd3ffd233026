"""One R process for all the cases. It holds the tables, with factors already coded, and times itself."""

import json
import subprocess
from pathlib import Path

import polars as pl
import timing

COMPARED = 200  # of an answer's numbers, from its start
SETUP_SECONDS, GRACE_SECONDS = 120, 2


class RSession:
    def __init__(self):
        self.process, self.loaded = None, set()

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait()
        self.process, self.loaded = None, set()

    def best_time(self, peer, source, limit, once=False):
        """As timing.best_time, but with the answer. R is killed if compiled code keeps it from seeing the limit."""
        if self.process is None or self.process.poll() is not None:
            self.close()
            command = ["Rscript", Path(__file__).with_name("session.R")]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            self.process = subprocess.Popen(command, text=True, cwd=source.folder, **pipes)
        needed = [source, source.other(f"{source.table} held out")] if peer.held_out else [source]
        request = {"code": peer.work, "setup": peer.setup, "answer": peer.answer, "limit": limit, "compared": COMPARED}
        request |= {"enough": timing.ENOUGH_SECONDS, "long": timing.LONG_RUN, "runs": 1 if once else timing.MOST_RUNS}
        request |= {"table": _name(source), "tables": [_export(table) for table in needed if table not in self.loaded]}
        self.loaded.update(needed)
        print(json.dumps(request), file=self.process.stdin, flush=True)
        if self._reply(SETUP_SECONDS) is None:
            raise TimeoutError("R took too long to prepare")
        if (reply := self._reply(1.5 * limit + GRACE_SECONDS)) is None:
            return {"status": "stopped", "wall": limit, "cpu": limit, "runs": 1}, None
        return reply["figures"], reply["answer"]

    def _reply(self, seconds):
        try:
            with timing.stopped_after(seconds):
                line = next((line for line in self.process.stdout if line.startswith("@")), None)
        except timing.Stopped:
            self.close()
            return None
        reply = json.loads(line[1:]) if line else {"status": "error", "message": "R crashed"}
        if reply["status"] == "error":
            raise RuntimeError(reply["message"])
        return reply


def _name(source):
    return f"{source.rows} {source.table}"


def _export(source):
    """Raw columns, since reading CSV would take R longer than most of the jobs do."""
    path, levels = source.path("columns"), {}
    with path.open("wb") as file:
        for column in source.frame:
            if column.dtype.is_numeric():
                levels[column.name], values = [], column.cast(pl.Float64)
            else:
                text = column.cast(pl.String)
                levels[column.name] = text.drop_nulls().unique().sort().to_list()
                codes = text.cast(pl.Enum(levels[column.name])).to_physical().cast(pl.Int32) + 1
                values = codes.fill_null(-(2**31))  # R's NA
            values.to_numpy().tofile(file)
    return {"name": _name(source), "path": str(path), "rows": source.frame.height, "levels": levels}
