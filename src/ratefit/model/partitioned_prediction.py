"""Predicting for rows in partitions, with the code that predicts in memory."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

import polars as pl

from ratefit.data.partitioned import PartitionedTable
from ratefit.data.table import Table
from ratefit.errors import RatefitError, counted
from ratefit.formula.findings import Tally, tallied
from ratefit.partitions.budget import memory_budget, size_text
from ratefit.partitions.parts import Parts

if TYPE_CHECKING:
    from ratefit.model.model import Model

Result = TypeVar("Result")


def without_rows(model: "Model", *, smearing: bool = False) -> "Model":
    """One that predicts the same, and can be sent to a worker."""
    points = model.smearing if smearing else None
    return replace(model, any_fit=None, stored=model.stored | {"dispersion": model.dispersion}, saved_smearing=points)


def check_rows_held(model: "Model", purpose: str) -> None:
    if model.any_fit is not None and model.fit is None:
        raise RatefitError(
            f"{purpose} gives a value for each fitted row, and those rows are in partitions. Write them out with "
            'their predictions instead: rf.score(model, data, "scores").'
        )


def rehearsed(work: Callable[[Table], Result], source: PartitionedTable) -> tuple[list[str], Result]:
    """The columns that the work reads, and its result on no rows. A missing column is refused before any is read."""
    used: list[str] = []

    def load(names: list[str]) -> list[pl.Series]:
        used.extend(names)
        return [source.empty[name] for name in names]

    result, _ = tallied(lambda: work(Table(source.names, 0, load)))
    return used, result


def each_tallied(parts: Parts[Table], work: Callable[[Table], Result]) -> tuple[list[Result], Tally]:
    """Each partition's result in order, and the cautions of all."""

    def own(table: Table) -> tuple[list[Result], Tally]:
        result, tally = tallied(lambda: work(table))
        return [result], tally

    return parts.total(own, lambda first, second: (first[0] + second[0], first[1] + second[1]))


def gathered(source: PartitionedTable, work: Callable[[Table], pl.DataFrame], purpose: str) -> pl.DataFrame:
    """Numbers for every row, brought into memory if they fit the budget."""
    columns, empty = rehearsed(work, source)
    rows = source.partitions(columns[:1]).total(lambda table: table.height)
    if (size := 8 * rows * empty.width) > memory_budget():
        raise RatefitError(
            f"{purpose} would take {size_text(size)} for the {counted(rows)} of {source.description}, which passes the "
            f"memory budget of {size_text(memory_budget())}. Write the predictions to Parquet with "
            'rf.score(model, data, "scores"), or raise RATEFIT_MEMORY.'
        )
    frames, tally = each_tallied(source.partitions(columns), work)
    source.check()
    tally.give()
    return pl.concat(frames)
