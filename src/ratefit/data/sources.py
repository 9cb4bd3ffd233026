"""Whether data is held whole, or read in partitions."""

import os
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any, TypeAlias

import polars as pl

from ratefit.data.frames import Data, comes_from, frame_in_memory
from ratefit.data.partitioned import PARTITION_ROWS, PartitionedTable, row_bytes
from ratefit.data.reading import ReadOptions, open_table
from ratefit.data.scanning.lazy import running_query, scan_lazy
from ratefit.data.scanning.parquet import ParquetFiles, is_parquet
from ratefit.data.table import Table, frame_table
from ratefit.data.writing import as_path
from ratefit.errors import RatefitError, check_count
from ratefit.forks import check_polars_threads
from ratefit.partitions.budget import memory_budget, size_text
from ratefit.partitions.local import THIS_MACHINE
from ratefit.partitions.parts import Place

Source: TypeAlias = Table | PartitionedTable

# One file is read whole up to this many times the budget, since most of its columns are never loaded.
_FILE_ALLOWANCE = 4
# Real tables are not this many times larger than their Parquet files, so a small file need not be looked into.
_MOST_GROWTH = 1000


def scan(
    data: Data, *, reading: ReadOptions | None = None, scheduler: Any = None, partition_rows: int = PARTITION_ROWS
) -> PartitionedTable:
    """Data to be worked on in partitions, whatever its size. Pass the result as `data`.

    Args:
        data: A Parquet file, a folder, glob or list of them, a CSV file, a polars frame or a Dask DataFrame.
        reading: For a CSV file, the options of `read`, as in `rf.ReadOptions(decimal=",")`.
        scheduler: A `dask.distributed.Client` or a scheduler's address, to run there. The workers must see the
            files at the same paths.
        partition_rows: The most rows in a partition. A Dask DataFrame keeps its own partitions.
    """
    check_count("partition_rows", partition_rows)
    check_polars_threads()
    _check_no_options(reading)
    if comes_from(data, "dask"):
        from ratefit.data.scanning.dask_frames import scan_dask

        return scan_dask(data, None if scheduler is None else _cluster(scheduler))
    paths = [data] if isinstance(data, str | os.PathLike) else data
    if isinstance(paths, Sequence) and paths and all(isinstance(path, str | os.PathLike) for path in paths):
        files = ParquetFiles.open([as_path(path) for path in paths])
        return files.partitioned(THIS_MACHINE if scheduler is None else _cluster(scheduler), partition_rows)
    if not isinstance(data, pl.LazyFrame | pl.DataFrame):
        raise RatefitError(f"scan() takes paths, a polars frame or a Dask DataFrame, not a {type(data).__name__}.")
    if scheduler is not None:
        raise RatefitError(
            "A polars frame runs on this machine. For a cluster, pass Parquet paths or a Dask DataFrame."
        )
    return scan_lazy(data.lazy(), partition_rows)


def _check_no_options(reading: ReadOptions | None) -> None:
    if reading not in (None, ReadOptions()):
        raise RatefitError("In partitions, the reader's options apply only to one CSV or TSV file. Leave them out.")


def _cluster(scheduler: Any) -> Place:
    if find_spec("distributed") is None:
        raise RatefitError('A cluster needs Dask. Install ratefit with its extra "dask".')
    from ratefit.partitions.cluster import Cluster

    return Cluster.of(scheduler)


def as_source(data: Data) -> Source:
    """In memory if it is there already or fits the budget, and otherwise in partitions."""
    if isinstance(data, Table | PartitionedTable):
        return data
    if isinstance(data, str | os.PathLike):
        return path_source(data)
    if isinstance(data, pl.LazyFrame):
        with running_query():
            height = data.select(pl.len()).collect(engine="streaming").item()
            if height * row_bytes(data.collect_schema()) <= memory_budget():
                return frame_table(data.collect())
        return scan(data)
    return scan(data) if comes_from(data, "dask") else frame_in_memory(data)


def path_source(name: str | os.PathLike[str], reading: ReadOptions | None = None) -> Source:
    """As `as_source` for a path, with the reader's options."""
    path = as_path(name)
    several = os.path.isdir(path) or (not os.path.exists(path) and any(sign in str(path) for sign in "*?["))
    most = memory_budget() * (1 if several else _FILE_ALLOWANCE)
    is_large = os.path.isfile(path) and path.stat().st_size * _MOST_GROWTH > most
    if several or (is_large and reading in (None, ReadOptions()) and is_parquet(path)):
        _check_no_options(reading)
        files = ParquetFiles.open([path])
        if files.height * row_bytes(schema := files.schema) > most:
            return files.partitioned(THIS_MACHINE, PARTITION_ROWS)
        if several:
            return Table(schema.names(), files.height, files.frame, path.absolute())
    return open_table(name, reading)


def needs_memory(purpose: str, source: Source) -> RatefitError:
    assert isinstance(source, PartitionedTable)
    return RatefitError(
        f"{purpose} needs all the rows in memory, and {source.description} is read in partitions, as is whatever "
        f"comes from scan() or Dask or passes the memory budget of {size_text(memory_budget())}. Pass a DataFrame of "
        "the rows and columns that you need, or raise RATEFIT_MEMORY."
    )
