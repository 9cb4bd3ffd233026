"""From the study's files to the rows that are modelled, with an account of each step."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import polars as pl

from ratefit.actuarial.pricing.claims import attach_claims
from ratefit.data.columns import total_of
from ratefit.data.partitioned import PartitionedTable, outline
from ratefit.data.reading import open_table
from ratefit.data.sources import Source, path_source
from ratefit.data.table import Table, frame_table
from ratefit.datasets.named import example_data
from ratefit.errors import RatefitError, listed, warn
from ratefit.formula.columns import column, condition, named_node, subset
from ratefit.formula.scope import Scope
from ratefit.formula.streamed import meeting, parts_of, with_column
from ratefit.reporting import DataStep, InputFile
from ratefit.study.file import StudyFile
from ratefit.study.models import checked_terms
from ratefit.study.schema import RegressionStudy, Study
from ratefit.study.sections import Claims, Reading
from ratefit.study.streaming import fingerprint, open_data
from ratefit.study.wording import recorded, toml_key, within

Rows = TypeVar("Rows", bound=Source)


@dataclass
class Ledger:
    """The files read and the steps taken. `totalled` are the columns whose totals each step records."""

    source: StudyFile
    totalled: Collection[str]
    files: list[InputFile] = field(default_factory=list)
    steps: list[DataStep] = field(default_factory=list)

    def open(self, name: str, reading: Reading, role: str) -> Table:
        path = self.source.locate(name)
        table = open_table(path, reading.options())
        self.files.append(InputFile.of(path, rows=table.height, role=role))
        return table

    def note(self, reason: str, table: Rows) -> Rows:
        names = [name for name in self.totalled if name in table.names]

        def own(part: Table) -> tuple[int, dict[str, float]]:
            present = part.columns(names)
            return part.height, {
                name: total_of(values) for name, values in present.items() if values.dtype.is_numeric()
            }

        self.steps.append(DataStep(reason, *parts_of(table, names).total(own)))
        return table


def _name_taken(name: str) -> RatefitError:
    return RatefitError(
        f"The data already has a column {name!r}. Give the new one another name, so that a saved model cannot take "
        "the old column for it."
    )


def extended(table: Table, columns: Iterable[pl.Series]) -> Table:
    """With more columns. The others stay unread, so one that the study does not use cannot stop it."""
    added = {values.name: values for values in columns}
    for name in added.keys() & set(table.names):
        raise _name_taken(name)

    def load(names: list[str]) -> list[pl.Series]:
        found = table.columns(name for name in names if name not in added) | added
        return [found[name] for name in names]

    return Table([*table.names, *added], table.height, load, table.path)


def readable(table: Table) -> list[str]:
    """The columns that the reader has no doubt about."""
    names = []
    for name in table.names:
        with suppress(RatefitError):
            names.append(table[name].name)
    return names


def prepared(ledger: Ledger) -> Table:
    """For the kinds of study that `obstacle` keeps in memory."""
    table = prepared_source(ledger)
    assert isinstance(table, Table)
    return table


def prepared_source(ledger: Ledger, claims: Claims | None = None, client: Any = None) -> Source:
    """Read, attach the claims, and apply each condition in turn, deriving a column no sooner than it is needed."""
    data = ledger.source.study.data
    with within("data"):
        table = open_data(ledger.source, client) if data.file else _example(ledger.source)
    if isinstance(table, PartitionedTable):
        _check_names(table, ledger.source.study)
    with within("data"):
        ledger.note("The file as read" if data.file else f"The {data.example} example data", table)
        if not (rows := ledger.steps[-1].rows):
            raise RatefitError("The file has no rows.")
        if data.file:
            ledger.files.append(fingerprint(ledger.source.locate(data.file), rows, "data"))
    if claims is not None:
        assert isinstance(table, Table)
        with within("claims"):
            table = _with_claims(table, claims, ledger)
    _check_not_renamed(ledger.source)
    pending = dict(data.derive)
    for text in data.where:
        with within("data", "where"):
            used = [text] if text in pending else named_node(outline(table), text).columns
        while pending.keys() & set(used):
            table = _derived(table, pending)
        table = filtered(table, "data", [text], ledger)
    while pending:
        table = _derived(table, pending)
    return table


def _check_names(table: PartitionedTable, study: Study) -> None:
    """A misspelt column is named before any of a long reading."""
    blank = frame_table(pl.DataFrame(schema=dict.fromkeys([*table.names, *study.data.derive], pl.Null)))
    with within("data", "where"):
        Scope(blank).names(named_node(blank, text) for text in study.data.where)
    for name, spec in study.models.items() if isinstance(study, RegressionStudy) else ():
        checked_terms(name, spec, blank, study.seed)


def _check_not_renamed(source: StudyFile) -> None:
    """A name that the reader's `names` set free is still the raw column's when the file is scored."""
    data, headings = source.study.data, set[str]()
    if data.file and data.read.names and data.derive:
        with suppress(RatefitError), recorded():  # a file that needs the new names cannot be scored without them
            headings.update(
                path_source(source.locate(data.file), replace(data.read.options(), names={}, types={})).names
            )
    for name in (name for name in data.derive if name in headings):
        with within("data.derive", toml_key(name)):
            raise _name_taken(name)


def _example(source: StudyFile) -> Table:
    name, rows, seed = source.study.data.example, source.study.data.rows, source.study.seed
    return frame_table(example_data(str(name), rows, seed))


def _derived(table: Source, pending: dict[str, str]) -> Source:
    name = next(iter(pending))
    with within("data.derive", toml_key(name)):
        text = pending.pop(name)
        # A lone word is taken for a column's name, and a whole number must not be.
        text = f"({text})" if text.isdecimal() else text
        if isinstance(table, Table):
            return extended(table, [column(table, text).alias(name)])
        if name in table.names:
            raise _name_taken(name)
        return with_column(table, name, text)


def filtered(table: Rows, section: str, conditions: Sequence[str], ledger: Ledger | None) -> Rows:
    for text in conditions:
        with within(section, "where"):
            table, rows, gaps = _meeting(table, text)
            if not rows:
                raise RatefitError(f"No row meets {text!r}. Check the condition's values and spelling.")
            if gaps:
                counts = listed(f"{name}: {count:,}" for name, count in gaps.items())
                warn(f"The condition {text} also left out rows for which a gap leaves it undecided ({counts}).")
            if ledger is not None:
                ledger.note(f"Not meeting {text}", table)
    return table


def _meeting(table: Source, text: str) -> tuple[Any, int, dict[str, int]]:
    if isinstance(table, PartitionedTable):
        return meeting(table, text)
    keep, gaps, _ = condition(table, text)
    return subset(table, keep), int(keep.sum()), gaps


def _with_claims(table: Table, claims: Claims, ledger: Ledger) -> Table:
    """The first step gains the claims file's own totals, so that the account starts from both files."""
    records = ledger.open(claims.file, claims.read, "claims")
    chosen = filtered(records, "claims", claims.where, None)
    policies = table.frame([*claims.on, *filter(None, [claims.count])])
    options = claims.given("file", "read", "where")
    book = attach_claims(policies, chosen.frame([*claims.on, claims.amount]), **options).data
    table = extended(table, book[:, policies.width :])
    count, losses, excess = (claims.prefix + name for name in ("claim_count", "losses", "excess"))
    ledger.totalled = [*ledger.totalled, count, losses]
    first = ledger.steps.pop()

    def note(reason: str, number: float, amount: float) -> None:
        ledger.steps.append(DataStep(reason, table.height, {**first.totals, count: number, losses: amount}))

    note("The files as read", records.height, total_of(records[claims.amount]))
    if claims.where:
        note(f"Claims not meeting {' and '.join(claims.where)}", chosen.height, total_of(chosen[claims.amount]))
    uncapped = total_of(book[losses]) + (total_of(book[excess]) if claims.cap else 0)
    note("Claims with no policy or no amount", total_of(book[count]), uncapped)
    if claims.cap:
        ledger.note(f"The part of each claim above {claims.cap:,.10g}", table)
    return table
