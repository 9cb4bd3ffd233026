"""The data's own columns at the rows fitted, whether those are in memory or in partitions."""

from collections.abc import Iterable

import polars as pl

from ratefit.model.partitioned_sample import PartitionedSample
from ratefit.model.sample import AnySample, Sample
from ratefit.partitions.parts import Parts


def parts_with(sample: AnySample, names: Iterable[str]) -> Parts[Sample]:
    """Whose tables have these columns, beside those of the model."""
    return sample.parts_with(names) if isinstance(sample, PartitionedSample) else sample.parts


def part_sizes(sample: AnySample) -> tuple[int, ...]:
    return sample.sizes if isinstance(sample, PartitionedSample) else (sample.size,)


def fitted_column(part: Sample, name: str) -> pl.Series:
    return part.table[name] if part.rows is None else part.table[name].gather(part.rows)
