"""A polars LazyFrame, run by its streaming engine a batch at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import polars as pl

from ratefit.data.partitioned import PartitionedTable, rows_for
from ratefit.partitions.local import THIS_MACHINE
from ratefit.partitions.parts import Partition, Partitions, SourceError


@contextmanager
def running_query() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise SourceError(f"The LazyFrame's query failed: {reason}") from error


@dataclass(frozen=True)
class _Batches:
    """Each use runs the query again."""

    query: pl.LazyFrame
    rows: int

    def __iter__(self) -> Iterator[Partition]:
        start = 0
        with running_query():
            for batch in self.query.collect_batches(chunk_size=self.rows, engine="streaming"):
                yield Partition(f"rows {start + 1:,} to {start + batch.height:,}", (THIS_MACHINE.handle(batch),))
                start += batch.height
            if not start:
                yield Partition("", (THIS_MACHINE.handle(pl.DataFrame(schema=self.query.collect_schema())),))


def scan_lazy(query: pl.LazyFrame, rows: int) -> PartitionedTable:
    with running_query():
        schema = query.collect_schema()

    def read(names: list[str]) -> Partitions[pl.DataFrame]:
        columns = query.select(pl.nth([schema.names().index(name) for name in names]))  # a name may look like a pattern
        return Partitions(THIS_MACHINE, _Batches(columns, rows_for(schema, rows)), lambda batch: batch)

    return PartitionedTable(schema, read, "a LazyFrame")
