"""`run_study`: from a study file to a folder of results."""

import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from ratefit.actuarial.pricing import RatingPlan
from ratefit.actuarial.reserving.reserves import Reserve, reserve
from ratefit.data.inputs import with_their_files
from ratefit.data.opening import connected
from ratefit.data.scanning.parquet import is_several
from ratefit.data.writing import as_path
from ratefit.errors import RatefitError, warn
from ratefit.model.model import Model
from ratefit.study import experience, regression, tariff
from ratefit.study.file import StudyFile, read_study
from ratefit.study.folder import Folder
from ratefit.study.job import REPORT, Job
from ratefit.study.rows import Ledger, prepared
from ratefit.study.schema import ExperienceStudy, RegressionStudy, ReserveStudy, Study, TariffStudy
from ratefit.study.streaming import check_for_cluster
from ratefit.study.wording import within


@dataclass(frozen=True, eq=False)
class StudyResult:
    """The files written, and what is in them. Only a tariff has a `plan`, and only a reserve study a `reserve`."""

    report: Path
    files: list[Path]
    models: dict[str, Model]
    plan: RatingPlan | None
    reserve: Reserve | None
    cautions: list[str]


def run_study(
    path: str | os.PathLike[str],
    *,
    output: str | os.PathLike[str] | None = None,
    progress: bool = True,
    scheduler: str | None = None,
) -> StudyResult:
    """Run a study file, as `ratefit run` does. A failure leaves earlier results as they were.

    Args:
        output: The folder of results, in place of the study's own.
        progress: Whether to name each stage on standard error.
        scheduler: The address of a Dask scheduler, in place of any in the study.
    """
    file = as_path(path)
    try:
        source = read_study(file)
        folder = _folder(source, None if output is None else as_path(output))
        tell = _tell if progress else lambda _: None
        if (address := source.study.scheduler if scheduler is None else scheduler) is not None:
            check_for_cluster(source.study)
            tell(f"Connecting to {address!r}")
        with tempfile.TemporaryDirectory(prefix="ratefit-") as drafts, connected(address) as client:
            job = Job(source, Path(drafts), tell, client)
            try:
                plan, reserves = _work(job, source.study)
            finally:
                for caution in job.cautions:
                    warn(caution)
            files = folder.publish(job.drafts)
    except RatefitError as error:
        raise RatefitError(f"{path}: {error}") from error.__cause__
    return StudyResult(folder.path / REPORT, files, job.models, plan, reserves, job.cautions)


def _tell(doing: str) -> None:
    if doing:
        print(f"{doing}...", file=sys.stderr, flush=True)


def _work(job: Job, study: Study) -> tuple[RatingPlan | None, Reserve | None]:
    match study:
        case TariffStudy():
            return tariff.run(job, study), None
        case ReserveStudy():
            return None, _reserve(job, study)
        case RegressionStudy():
            regression.run(job, study)
        case ExperienceStudy():
            experience.run(job, study)
    return None, None


def _reserve(job: Job, study: ReserveStudy) -> Reserve:
    asked = study.reserve
    ledger = Ledger(job.source, [asked.value] if asked.value and not asked.cumulative else [])
    with job.stage("Reading the data", reported=True):
        table = prepared(ledger)
    with job.stage("Fitting the triangle", reported=True), within("reserve"):
        result = reserve(table, **asked.given())
    job.report(result, ledger)
    return result


def _folder(source: StudyFile, output: Path | None) -> Folder:
    study = source.study
    inputs, names = [study.data.file], [REPORT]
    if isinstance(study, RegressionStudy | ExperienceStudy):
        names += [f"{name}.json" for name in study.models]
    if isinstance(study, RegressionStudy) and study.claims:
        inputs.append(study.claims.file)
    if isinstance(study, TariffStudy):
        inputs.append(study.plan.current_plan)
        names += tariff.FILES
    if isinstance(study, ExperienceStudy) and study.table:
        scale = study.expected.improvement
        inputs += [study.table.file, scale if isinstance(scale, str) else None]
    paths = [source.locate(name) for name in inputs if name]
    for path in paths:
        is_data = study.data.file and path == source.locate(study.data.file)
        if not os.path.isfile(path) and not (is_data and is_several(path)):
            raise RatefitError(f"There is no file {path}. Paths start from the study file's folder.")
    place = output or source.locate(study.output or f"{source.path.stem}-results")
    folder = Folder(place, source.path.name, [source.path, *with_their_files(paths)])
    folder.check(names)
    return folder
