"""A study's data in partitions: what stands in the way, and how it is opened."""

import hashlib
from pathlib import Path
from typing import Any

from ratefit.data.opening import open_source
from ratefit.data.partitioned import PartitionedTable
from ratefit.data.reading import open_table
from ratefit.data.scanning.parquet import is_several, parquet_files
from ratefit.data.sources import Source
from ratefit.errors import RatefitError
from ratefit.partitions.budget import memory_budget, size_text
from ratefit.reporting import InputFile
from ratefit.study.file import StudyFile
from ratefit.study.schema import RegressionStudy, Study, TariffStudy


def obstacle(study: Study) -> str | None:
    """The setting that needs all the rows in memory, with the way out."""
    if not isinstance(study, RegressionStudy):
        return f'kind = "{study.kind}" needs all the rows in memory. Add them up into cells first'
    if study.claims is not None:
        return "[claims] needs all the rows in memory. Put each policy's claims in its own row first"
    if study.split is not None and study.split.time is None:
        return (
            '[split] at random needs all the rows in memory. Split on a column, as in time = "year" with '
            "test_from = 2024"
        )
    if study.consistency is not None:
        return "consistency needs all the rows in memory. Leave it out"
    for name, spec in study.models.items():
        if (penalty := spec.penalty) and penalty.strength is None and (penalty.group or spec.repeats):
            return f"[models.{name}] penalty, with group or repeats, needs all the rows in memory. Give it a strength"
    if isinstance(study, TariffStudy) and (study.plan.current or study.plan.current_plan):
        key = "current" if study.plan.current else "current_plan"
        return f"[plan] {key} needs all the rows in memory. Leave it out"
    return None


def check_for_cluster(study: Study) -> None:
    if study.data.file is None:
        raise RatefitError("An example is made in memory. Leave out the scheduler, or give Parquet files as the data.")
    if reason := obstacle(study):
        raise RatefitError(f"With a scheduler the data is in partitions, but {reason}, or leave out the scheduler.")


def open_data(source: StudyFile, client: Any) -> Source:
    """One file is read whole, whatever its size, if the study needs that."""
    data, reason = source.study.data, obstacle(source.study)
    path, options = source.locate(str(data.file)), data.read.options()
    # A split in partitions has limits that one in memory has not.
    is_split = isinstance(source.study, RegressionStudy) and source.study.split is not None
    if client is None and not is_several(path) and (reason or is_split):
        return open_table(path, options)
    table = open_source([path], options, client)
    if reason and isinstance(table, PartitionedTable):
        raise RatefitError(
            f"{path} passes the memory budget of {size_text(memory_budget())} and is read in partitions, but {reason}, "
            "or raise RATEFIT_MEMORY."
        )
    return table


def fingerprint(path: Path, rows: int, role: str) -> InputFile:
    """Of several files, it is the hash of their hashes, a line each in the order of their names."""
    if not is_several(path):
        return InputFile.of(path, rows=rows, role=role)
    lines = "".join(f"{InputFile.of(file).sha256}\n" for file in parquet_files(path))
    return InputFile(path, hashlib.sha256(lines.encode()).hexdigest(), rows, role)
