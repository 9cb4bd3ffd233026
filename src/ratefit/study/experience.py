"""The experience study: exposure, expected claims from a standard table, and actual against expected."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import polars as pl

from ratefit.actuarial.experience import RateTable, expected, expose, read_improvement, read_table
from ratefit.actuarial.experience.columns import AGE_COLUMNS, EXPOSURE_COLUMNS
from ratefit.data.table import Table
from ratefit.errors import counted
from ratefit.reporting import Experience, InputFile
from ratefit.study.job import Job, check_columns
from ratefit.study.models import draft
from ratefit.study.rows import Ledger, filtered, prepared, readable
from ratefit.study.schema import ExperienceStudy
from ratefit.study.sections import Exposure, StandardTable
from ratefit.study.wording import within


def run(job: Job, study: ExperienceStudy) -> None:
    asked = study.experience
    totalled = [study.expected.exposure, *EXPOSURE_COLUMNS.values(), asked.actual]
    ledger = Ledger(job.source, list(filter(None, totalled)))
    with job.stage("Reading the data", reported=True):
        rows = prepared(ledger)
        table = None if study.table is None else _standard(study.table, ledger)
    if study.exposure is not None:
        with job.stage(f"Working out the exposure of {counted(rows.height, 'record')}", reported=True):
            rows = filtered(_exposed(rows, study.exposure, ledger), "exposure", study.exposure.where, ledger)
    with job.stage(f"Checking the study against {counted(rows.height)}", reported=True):
        rows = rows if table is None else _with_expected(rows, table, study, ledger)
        check_columns(rows, "experience", dict(asked))
        check_columns(rows, "", {"consistency": study.consistency})
        drafts = [draft(name, spec, rows, study.seed) for name, spec in study.models.items()]
    job.fit(drafts)
    ages = [name for name in (study.expected.age, *AGE_COLUMNS.values()) if name in rows.names]
    subject = Experience(rows, **asked.given(), model=next(iter(job.models.values()), None), table=table)
    name = None if study.table is None else study.table.name or job.source.locate(study.table.file).name
    subject = replace(subject, table_name=name, age=asked.age or next(iter(ages), None))
    job.report(subject, ledger, periods=study.consistency)


def _standard(asked: StandardTable, ledger: Ledger) -> RateTable:
    with within("table"):
        source: Any = ledger.source.locate(asked.file)
        if asked.read.given():
            source = ledger.open(asked.file, asked.read, "standard table")
        table = read_table(source, **asked.given("file", "name", "read"))
        if not asked.read.given():
            ledger.files.append(InputFile.of(source, role="standard table"))
    return table


def _through(rows: Table, work: Callable[[list[str]], pl.DataFrame]) -> Table:
    """The result of work on the readable columns. Each of the others still gives the reader's error if asked for."""
    clear = readable(rows)
    result = work(clear)
    doubtful = [name for name in rows.names if name not in clear and name not in result.columns]

    def load(names: list[str]) -> list[pl.Series]:
        return [rows[name] if name in doubtful else result[name] for name in names]

    return Table([*result.columns, *doubtful], result.height, load, rows.path)


def _exposed(records: Table, asked: Exposure, ledger: Ledger) -> Table:
    options = asked.given("where")
    options["policy"] = asked.policy
    spent = (asked.status, asked.exit, asked.duration)
    with within("exposure"):
        rows = _through(records, lambda names: expose(records, keep=[n for n in names if n not in spent], **options))
    return ledger.note("Cut into periods of exposure", rows)


def _with_expected(rows: Table, table: RateTable, study: ExperienceStudy, ledger: Ledger) -> Table:
    asked, options = study.expected, study.expected.given()
    options["name"] = study.experience.expected
    with within("expected"):
        if isinstance(asked.improvement, str):
            path = ledger.source.locate(asked.improvement)
            options["improvement"] = read_improvement(path)
            ledger.files.append(InputFile.of(path, role="scale of improvement"))
        wanted = [asked.exposure, asked.age, *table.keys, *asked.keys.values()]
        rows.columns(name for name in rows.names if name in wanted)
        return _through(rows, lambda names: expected(rows.frame(names), table, **options))
