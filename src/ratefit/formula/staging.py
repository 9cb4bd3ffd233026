"""A partition's columns in the small form in which they are kept, so that its source is read only once."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from ratefit.arrays import Mask
from ratefit.data.columns import is_text
from ratefit.data.partitioned import PartitionedTable
from ratefit.data.table import Table
from ratefit.formula.levels import MAX_CREDIBILITY_LEVELS
from ratefit.formula.values import Factor, series_factor, to_series
from ratefit.partitions.parts import Partitions


class StagedTable(Table):
    """Text is held as `factors`, and is written out again only if it is asked for."""

    def __init__(self, names: Sequence[str], height: int, stored: dict[str, Factor | pl.Series]) -> None:
        super().__init__(names, height, partial(_written_out, stored))
        self.stored = stored
        self.factors = {name: value for name, value in stored.items() if isinstance(value, Factor)}

    @classmethod
    def of(cls, table: Table, columns: Iterable[str]) -> "StagedTable":
        return cls(table.names, table.height, {name: _small(series) for name, series in table.columns(columns).items()})

    def __reduce__(self) -> tuple[Any, ...]:
        return StagedTable, (self.names, self.height, self.stored)

    def filter(self, keep: Mask) -> "StagedTable":
        mask = pl.Series(keep)

        def kept(value: Factor | pl.Series) -> Factor | pl.Series:
            if isinstance(value, pl.Series):
                return value.filter(mask)
            return replace(value.take(keep).without_unused(), all_occur=True) if value.all_occur else value.take(keep)

        return StagedTable(self.names, int(keep.sum()), {name: kept(value) for name, value in self.stored.items()})


def staged_columns(table: PartitionedTable, columns: Sequence[str]) -> Partitions[StagedTable]:
    return table.partitions(columns).map(lambda part: StagedTable.of(part, columns))


def _small(series: pl.Series) -> Factor | pl.Series:
    if series.dtype.is_signed_integer() and series.dtype != pl.Int128:
        return series.shrink_dtype()
    if not is_text(series.dtype):
        return series
    is_identifier = (
        series.gather_every(len(series) // 200 + 1).n_unique() > 150 and series.n_unique() > MAX_CREDIBILITY_LEVELS
    )
    return series if is_identifier else series_factor(series)


def _written_out(stored: dict[str, Factor | pl.Series], names: list[str]) -> list[pl.Series]:
    return [
        value if isinstance(value, pl.Series) else to_series(value, name).cast(pl.String)
        for name, value in ((name, stored[name]) for name in names)
    ]
