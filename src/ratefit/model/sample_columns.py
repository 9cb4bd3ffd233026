"""The data's own columns at the rows fitted, whether those are in memory or in partitions."""

from collections.abc import Iterable
from pathlib import Path

import polars as pl

from ratefit.data.sources import Source
from ratefit.data.table import Table
from ratefit.model.partitioned_sample import PartitionedSample
from ratefit.model.sample import AnySample, Sample
from ratefit.partitions.parts import Parts


def outline(source: Source) -> Table:
    """A table with the source's names and types."""
    return source if isinstance(source, Table) else source.empty


def files_of(source: Source) -> tuple[Path, ...]:
    return tuple(filter(None, [source.path])) if isinstance(source, Table) else source.files


def check_unchanged(source: Source) -> None:
    if not isinstance(source, Table):
        source.check()


def parts_with(sample: AnySample, names: Iterable[str]) -> Parts[Sample]:
    """Whose tables have these columns, beside those of the model."""
    return sample.parts_with(names) if isinstance(sample, PartitionedSample) else sample.parts


def part_sizes(sample: AnySample) -> tuple[int, ...]:
    return sample.sizes if isinstance(sample, PartitionedSample) else (sample.size,)


def fitted_column(part: Sample, name: str) -> pl.Series:
    return part.table[name] if part.rows is None else part.table[name].gather(part.rows)
