"""From a data file to a study file that runs as it stands."""

import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import polars as pl

from ratefit.actuarial.pricing.claims import attach_claims
from ratefit.data.columns import nan_as_gap
from ratefit.data.partitioned import PartitionedTable
from ratefit.data.reading import ReadOptions, open_table
from ratefit.data.scanning.parquet import is_several
from ratefit.data.sources import path_source
from ratefit.data.table import Table, frame_table
from ratefit.errors import RatefitError, counted, listed
from ratefit.study.file import check_size, parse_study
from ratefit.study.proposal import sections
from ratefit.study.proposal.choices import choose
from ratefit.study.proposal.columns import Column
from ratefit.study.proposal.document import Document
from ratefit.study.proposal.outcome import Outcome, find_outcome
from ratefit.study.proposal.triangles import find_triangle
from ratefit.study.rows import extended
from ratefit.study.streaming import obstacle
from ratefit.study.wording import in_toml

FIRST_ROWS = 500_000


def start_study(
    data: Path,
    output: Path,
    reading: ReadOptions,
    *,
    response: str | None = None,
    exposure: str | None = None,
    claims: Path | None = None,
) -> list[str]:
    """Write the study, never over another file, and return lines that say what it proposes."""
    output = Path(os.path.expanduser(output))
    if os.path.lexists(output):
        raise _taken(output)
    source = path_source(data, reading)
    streamed = not isinstance(source, Table)
    if streamed and claims is not None:
        source, streamed = _whole(data, reading), False
    table = source if isinstance(source, Table) else _first_rows(source)
    document = Document()
    first = [
        f"{data} is read in partitions, so this proposal is from its first {counted(table.height)} alone. Later rows "
        "may have other levels, ranges and gaps."
    ] * streamed
    for line in first:
        document.comment(line)
    notes = first + _propose(document, table, data, output, reading, response, exposure, claims, streamed)
    text = str(document)
    try:
        content = text.encode()
    except UnicodeError:
        raise RatefitError(f"The path of {data.name!r} cannot be written as UTF-8. Rename it.") from None
    check_size(content)
    if (reason := obstacle(parse_study(text))) and streamed:
        notes.append(f"It will not run in partitions: {reason}, or raise RATEFIT_MEMORY.")
    _write_new(output, content)
    return notes


def _taken(output: Path) -> RatefitError:
    return RatefitError(f"{output} exists, and is never replaced. Choose another name with --output.")


def _write_new(output: Path, content: bytes) -> None:
    try:
        with output.open("xb") as file:
            file.write(content)
    except FileExistsError:
        raise _taken(output) from None
    except OSError as error:
        if os.path.isfile(output):
            output.unlink()  # it was made just now, and is cut short
        raise RatefitError(f"Cannot write {output}: {error.strerror}.") from error


def _whole(data: Path, reading: ReadOptions) -> Table:
    if is_several(data.expanduser()):
        raise RatefitError(f"--claims needs all the rows in memory, and {data} is too large. Raise RATEFIT_MEMORY.")
    return open_table(data, reading)


def _first_rows(source: PartitionedTable) -> Table:
    parts, frames, wanted = source.partitions(source.names), [], FIRST_ROWS
    for partition in parts.partitions:
        frames.append(replace(parts, partitions=[partition]).each(Table.frame)[0].head(wanted))
        if not (wanted := wanted - frames[-1].height):
            break
    return frame_table(pl.concat(frames))


def _propose(
    document: Document,
    table: Table,
    data: Path,
    output: Path,
    reading: ReadOptions,
    response: str | None,
    exposure: str | None,
    claims: Path | None,
    streamed: bool,
) -> list[str]:
    if table.height < 3:
        raise RatefitError(f"{data} has too few rows to propose a study.")
    table.columns(filter(None, [response, exposure]))
    columns, left_out = _columns(table)
    source: dict[str, Any] = {"file": _relative(data, output)}
    options = {key: value for key, value in asdict(reading).items() if value not in (None, (), [], {})}
    if not (response or exposure or claims) and (triangle := find_triangle(table, list(columns.values()))):
        sections.write_heading(document, "reserve", f"Reserve from {data.name}")
        sections.write_source(document, "data", source, options)
        sections.write_triangle(document, triangle)
        basis = "totals to date" if triangle["cumulative"] else "each period's own"
        return [f"A reserve by {triangle['origin']}. Check that the amounts are {basis}."]
    joined = None
    if claims is not None:
        table, joined, outcome = _with_claims(table, columns, claims, response, exposure)
    else:
        outcome = _outcome(columns, response, exposure, left_out)
    choices = choose(table, list(columns.values()), outcome, left_out)
    kind = sections.kind_of(outcome)
    sections.write_heading(document, kind, f"{kind.capitalize()} study of {data.name}")
    document.set("consistency", None if streamed else choices.period, "compare each effect between these periods")
    if outcome.exposure is not None and (outcome.response.numbers[outcome.exposure.numbers == 0] != 0).any():
        source["where"] = f"{outcome.exposure.text} > 0"
    sections.write_source(document, "data", source, options)
    if claims is not None and joined is not None:
        sections.write_source(document, "claims", {"file": _relative(claims, output)} | joined, {})
        document.comment('cap = 100_000  # on each claim; then add excess = "excess" under [plan]')
    sections.write_analysis(document, outcome, choices, streamed=streamed)
    notes = [
        f"A study of the kind {kind}: {_described(outcome)}.",
        f"Candidates: {listed(choices.offers, 50) or 'none'}.",
    ]
    if response is None and claims is None:
        notes[0] += " To model another column, add --response."
    return notes + [f"Left out: {name} {reason}." for name, reason in choices.left_out.items()]


def _columns(table: Table) -> tuple[dict[str, Column], dict[str, str]]:
    columns, left_out = {}, {}
    for name in table.names:
        try:
            values = table[name]
        except RatefitError as error:
            doubt = str(error).removeprefix("Cannot read ").partition(". ")[2]
            left_out[name] = f"cannot be read yet. {in_toml(doubt, 'data').rstrip('.')}"
            continue
        if values.dtype.is_nested() or values.dtype in (pl.Binary, pl.Object):
            left_out[name] = "holds neither numbers nor text"
        else:
            columns[name] = Column(nan_as_gap(values))
    return columns, left_out


def _outcome(columns: dict[str, Column], response: str | None, exposure: str | None, unread: dict[str, str]) -> Outcome:
    """A column in doubt that may be the outcome or its exposure must be settled first."""
    for name, reason in unread.items():
        named = Column(pl.Series(name, []))
        is_open = response is None and named.suggests("amount", "claim", "count", "target")
        is_open |= exposure is None and named.suggests("exposure")
        if name in (response, exposure) or (is_open and "date" not in reason):
            raise RatefitError(f"{name} {reason}. Each key of [data.read] is an option of init too.")
    return find_outcome(list(columns.values()), columns.get(response or ""), columns.get(exposure or ""))


def _with_claims(
    table: Table, columns: dict[str, Column], path: Path, response: str | None, exposure: str | None
) -> tuple[Table, dict[str, Any], Outcome]:
    """The policies with their claims, the keys of [claims], and the tariff's outcome."""
    if response is not None:
        raise RatefitError("With --claims, the claims are the response. Leave out --response.")
    records = open_table(path)
    theirs = _columns(records)[0]
    shared = [c for c in columns.values() if c.name in theirs and not c.values.has_nulls()]
    on = [c.name for c in shared if c.is_identifier or c.suggests("identifier")]
    if not on or table.frame(on).is_duplicated().any():
        on = [c.name for c in shared]
    amounts = [c for c in theirs.values() if c.name not in on and c.is_number and not c.is_identifier]
    if not (on and amounts):
        raise RatefitError(f"{path} needs a column of amounts, and one that names the policy as the data's does.")
    amount = next((c for c in amounts if c.suggests("amount")), amounts[-1]).name
    own = [c.name for c in columns.values() if c.is_count and c.suggests("claim") and c.suggests("count")]
    keys: dict[str, Any] = {"on": on, "amount": amount, "count": next(iter(own), None)}
    keys["prefix"] = "attached_" if {"claim_count", "losses", "excess"} & set(table.names) else None
    policies = table.frame([*on, *own[:1]])
    book = attach_claims(policies, records.frame([*on, amount]), **{k: v for k, v in keys.items() if v}).data
    count, losses = map(Column, book[:, policies.width :])
    if not count.present.any():
        raise RatefitError(f"No claim of {path} matches a policy by {listed(on)}. Check both files' keys.")
    over = find_outcome([*columns.values(), count], count, columns.get(exposure or "")).exposure
    return extended(table, [count.values, losses.values]), keys, Outcome(count, "poisson", over, losses)


def _relative(path: Path, study: Path) -> str:
    """Relative where the two would move together, and otherwise in full."""
    file = Path(os.path.expanduser(path))
    file, folder = file.parent.resolve() / file.name, study.parent.resolve()
    if not file.is_file() and not is_several(file):
        raise RatefitError(f"{path} is not an ordinary file, so a study could not read it again. Save it first.")
    return Path(os.path.relpath(file, folder) if file.is_relative_to(folder.parent) else file).as_posix()


def _described(outcome: Outcome) -> str:
    roles = {"over": outcome.exposure, "against": outcome.expected, "weighted by": outcome.weights}
    roles |= {"with the rows counted by": outcome.repeats}
    parts = [outcome.response.name, *(f"{word} {column.name}" for word, column in roles.items() if column)]
    severity = f", and {outcome.amount.name} for each claim (gamma)" if outcome.amount else ""
    return f"{' '.join(parts)} ({outcome.family or 'least squares'}){severity}"
