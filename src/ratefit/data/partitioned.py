"""Data that is never held whole: its columns' names and types, and a way to read it a partition at a time."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from ratefit.caching import cached_property
from ratefit.data.table import Table, frame_table
from ratefit.partitions.parts import Partitions

PARTITION_ROWS = 1 << 20
_PARTITION_BYTES = 1 << 28
_FEWEST_ROWS = 1 << 17


@dataclass(frozen=True, eq=False, repr=False)
class PartitionedTable:
    """What `scan` returns. It can be passed as `data`.

    `read` gives frames of the named columns. `check` raises if the data has changed since it was scanned. `files`
    are those that it is read from, where they are known.
    """

    schema: pl.Schema
    read: Callable[[list[str]], Partitions[pl.DataFrame]]
    description: str
    files: tuple[Path, ...] = ()
    check: Callable[[], None] = lambda: None

    def __repr__(self) -> str:
        return f"<ratefit data in partitions: {self.description}>"

    @property
    def names(self) -> list[str]:
        return self.schema.names()

    @cached_property
    def empty(self) -> Table:
        """The columns with no rows, on which names and formulas can be checked before anything is read."""
        return frame_table(pl.DataFrame(schema=self.schema))

    def partitions(self, columns: Iterable[str]) -> Partitions[Table]:
        """Tables that bear all the names, and have the values of these `columns`. Each use reads them again."""
        names, columns = self.names, list(dict.fromkeys(columns))
        self.empty.require(columns)
        # A frame of no columns has no rows.
        frames = self.read(columns or names[:1])
        return frames.map(lambda frame: Table(names, frame.height, lambda wanted: map(frame.get_column, wanted)))


def outline(source: Table | PartitionedTable) -> Table:
    """A table with the source's names and types."""
    return source if isinstance(source, Table) else source.empty


def check_unchanged(source: Table | PartitionedTable) -> None:
    if isinstance(source, PartitionedTable):
        source.check()


def row_bytes(schema: pl.Schema) -> int:
    """About what a row takes in memory."""
    return sum(16 if dtype == pl.String else 8 for dtype in schema.dtypes()) or 8


def rows_for(schema: pl.Schema, most: int) -> int:
    """Of a partition. It goes by all the columns, so that models of different columns have the same partitions."""
    return min(most, max(_PARTITION_BYTES // row_bytes(schema), _FEWEST_ROWS))
