"""The regression study, and the fitting and holding out that a tariff shares with it."""

from dataclasses import dataclass

from ratefit.data.partitioned import check_unchanged
from ratefit.data.sources import Source
from ratefit.errors import counted
from ratefit.study.job import Job, check_columns
from ratefit.study.models import Draft, draft, measures, scorable
from ratefit.study.rows import Ledger, prepared_source
from ratefit.study.schema import RegressionStudy
from ratefit.study.splitting import divided
from ratefit.study.wording import recorded, within


@dataclass(frozen=True)
class Setting:
    """`table` is the training rows and the `test` rows together."""

    ledger: Ledger
    table: Source
    test: Source | None
    drafts: list[Draft]


def set_up(job: Job, study: RegressionStudy) -> Setting:
    ledger = Ledger(job.source, measures(study.models.values()))
    with job.stage("Reading the data", reported=True):
        table = prepared_source(ledger, study.claims, job.client)
        train, test, rows = table, None, ledger.steps[-1].rows
        if study.split is not None:
            train, test = divided(table, study.split, study.seed)
            ledger.note("Held out for testing", train)
    training = ledger.steps[-1].rows
    held_out = "" if test is None else f", with {rows - training:,} more held out"
    with job.stage(f"Checking the study against {counted(training)}{held_out}", reported=True):
        check_columns(table, "", {"consistency": study.consistency})
        with recorded() as cautions:
            drafts = [draft(name, spec, train, study.seed) for name, spec in study.models.items()]
        if cautions:  # judge them on all rows: a level of group_levels() may be missing only from the training rows
            for name, spec in study.models.items():
                draft(name, spec, table, study.seed)
    return Setting(ledger, table, test, drafts)


def fit_and_hold_out(job: Job, study: RegressionStudy, setting: Setting) -> Source | None:
    """Fit the models, and give the held-out rows that they can predict."""
    job.fit(setting.drafts)
    with job.stage("", reported=True), within("split"):
        return None if setting.test is None else scorable(setting.test, job.models.values())


def run(job: Job, study: RegressionStudy) -> None:
    setting = set_up(job, study)
    test = fit_and_hold_out(job, study, setting)
    job.report(job.models, setting.ledger, test, study.consistency)
    check_unchanged(setting.table)
