"""The results as Markdown. A ratio is the fastest alternative's time over ours."""

import json
from dataclasses import dataclass
from itertools import groupby

BASE_ROWS = 100_000
MOST_GROWTH = 1.5  # a sort's time per row grows 1.4 times from 100,000 rows to 10 million
PLOT_SIZES, MOST_PLOT_GROWTH = (10_000, 10_000_000), 5
WORST = 15


def read_records(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()] if path.exists() else []


def latest(records):
    return {(record["case"], record["rows"]): record for record in records if "case" in record}


@dataclass(frozen=True)
class Ratio:
    record: dict
    via: str
    peer: str
    ours: float
    theirs: float
    status: str

    @property
    def value(self):
        return self.theirs / self.ours

    @property
    def short(self):
        return self.value < self.record["target"]

    @property
    def says_nothing(self):
        return self.short and self.status == "not started"

    def __str__(self):
        if self.says_nothing:
            return "not run"
        # A bound is rounded down, so that it stays true.
        digits = 0 if self.value >= 10 else 1 if self.value >= 1 else 2
        if self.status != "timed":
            return f">{int(self.value * 10**digits) / 10**digits:.{digits}f}"
        return f"**{self.value:.{digits}f}**" if self.short else f"{self.value:.{digits}f}"


def worst_ratio(record, clock):
    """Over the interfaces, or None if no alternative has a time."""
    ratios = []
    for via, ours in record["ours"].items():
        tried = [peer for peer in record["peers"] if via in peer.get("times", {})]
        started = [peer for peer in tried if peer["status"] != "not started"]
        if peer := min(started or tried, key=lambda peer: peer["times"][via][clock], default=None):
            theirs = peer["times"][via]
            status = theirs["status"] if started else "not started"
            ratios.append(Ratio(record, via, peer["name"], ours[clock], theirs[clock], status))
    return min(ratios, key=lambda ratio: ratio.value, default=None)


def seconds(time):
    return f"{time:.3g} s" if time >= 0.9995 else f"{time * 1e3:.3g} ms"


def cell(records, clock):
    """The worst of some cases at one size; or with no ratio, our longest time."""
    ratios = [ratio for record in records if (ratio := worst_ratio(record, clock))]
    if known := [ratio for ratio in ratios if not ratio.says_nothing]:
        worst = min(known, key=lambda ratio: ratio.value / ratio.record["target"])
        return f"{worst} {worst.peer}, {worst.via}{' †' if len(known) < len(ratios) else ''}"
    times = [figures[clock] for record in records for figures in record["ours"].values()]
    if not times:
        return "failed" if any("failure" in record for record in records) else "not run" if records else ""
    return seconds(max(times)) + (" †" if any(record["peers"] for record in records) else "")


def troubles(record):
    if "failure" in record:
        yield f"ratefit failed: {record['failure']}"
    if "skipped" in record:
        yield record["skipped"]
    for peer in record["peers"]:
        if "note" in peer:
            yield f"{peer['name']} {peer['status']}: {peer['note']}"


def time_over(results, case, few, many, clock):
    """Our time on many rows over that on few, through the case's first interface."""
    small, large = (results.get((case, rows), {}).get("ours") for rows in (few, many))
    return next((large[via][clock] / small[via][clock] for via in large), None) if small and large else None


def growth(results, clock):
    """By case, the time per row at the largest size over that at 100,000."""
    largest = max(rows for _, rows in results)
    found = {case: time_over(results, case, BASE_ROWS, largest, clock) for case, _ in results if largest > BASE_ROWS}
    return {case: times * BASE_ROWS / largest for case, times in found.items() if times}


def table(header, rows):
    return "\n".join("| " + " | ".join(row) + " |" for row in (header, ["---"] * len(header), *rows))


def _worst(results, clock):
    ratios = [ratio for record in results.values() if (ratio := worst_ratio(record, clock)) and not ratio.says_nothing]
    ratios.sort(key=lambda ratio: ratio.value / ratio.record["target"])
    by_case = {}
    for ratio in ratios:
        by_case.setdefault(ratio.record["case"], ratio)
    rows = [
        [case, _rows(r.record), r.via, seconds(r.ours), f"{r.peer}, {seconds(r.theirs)}", str(r)]
        for case, r in list(by_case.items())[:WORST]
    ]
    short = sum(ratio.short for ratio in by_case.values())
    header = ["Case", "Rows", "From", "ratefit", "Alternative", "Ratio"]
    return f"{short} of {len(by_case)} cases with an alternative fall short at some size.\n\n{table(header, rows)}"


def _rows(record):
    return f"{record['rows']:,}" if record["sized"] else ""


def _functions(results, grown, clock):
    def function(record):
        return record["topic"], record["case"].partition(",")[0]

    sizes, rows = sorted({rows for _, rows in results}), []
    for (topic, name), group in groupby(sorted(results.values(), key=function), function):
        records = list(group)
        cells = [cell([record for record in records if record["rows"] == size], clock) for size in sizes]
        most = max((grown[record["case"]] for record in records if record["case"] in grown), default=None)
        flagged = "" if most is None else f"**{most:.2f}**" if most > MOST_GROWTH else f"{most:.2f}"
        notes = {record["alone"] for record in records} if all(record["alone"] for record in records) else set()
        notes |= {"not compared" for record in records if record["peers"] and not record["compared"]}
        notes |= {"one size" for record in records if not record["sized"]}
        notes |= {f"target {record['target']:.2g}" for record in records if record["target"] != 2}
        rows.append([topic, f"`{name}`", *cells, flagged, "; ".join(sorted(notes))])
    return table(["Topic", "Function", *(f"{size:,} rows" for size in sizes), "Growth", "Note"], rows)


def _limits(records, results, clock):
    """Each at the largest size that has it."""
    ordered = sorted([*(r for r in records if "case" not in r), *results.values()], key=lambda r: r.get("rows", 0))
    limits = {name: rest for record in ordered for name, *rest in record.get("limits", [])}
    for case in sorted({record["case"] for record in results.values() if record["topic"] == "plots"}):
        if times := time_over(results, case, *PLOT_SIZES, clock):
            limits[f"{case}: 10 million rows over 10,000"] = times, MOST_PLOT_GROWTH, "times"
    rows = [
        [name, f"**{value:.3g}** {unit}" if value > most else f"{value:.3g} {unit}", f"{most:g}"]
        for name, (value, most, unit) in limits.items()
    ]
    return table(["Measure", "Result", "At most"], rows) if rows else ""


LEGEND = """A ratio is the fastest alternative's time over ratefit's, in {clock} time, for the function's worst case and
interface, which follow it. **Bold** is short of the target, which is 2 unless noted. After ">" the alternative was
stopped, or was not started and is given its time on fewer rows. † marks a case whose alternatives gave no useful
bound. A time is ratefit's alone. Growth is the time per row at the largest size over that at 100,000."""


def page(records, clock):
    results = latest(records)
    machines = dict.fromkeys(record["machine"] for record in records if "machine" in record)
    grown = growth(results, clock) if results else {}
    too_fast = [f"- {case}: {times:.2f} times" for case, times in grown.items() if times > MOST_GROWTH]
    notes = {f"- {record['case']}: {note}" for record in results.values() for note in troubles(record)}
    sections = {
        "Worst ratios": _worst(results, clock),
        "Growing faster than the job": "\n".join(too_fast),
        "Every function": _functions(results, grown, clock),
        "Other limits": _limits(records, results, clock),
        "Not measured": "\n".join(sorted(notes)),
        "Hardware and versions": "\n\n".join(machines),
    }
    return "\n\n".join([LEGEND.format(clock=clock), *(f"## {key}\n\n{text}" for key, text in sections.items() if text)])
