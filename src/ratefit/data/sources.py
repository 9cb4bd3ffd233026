"""Whether data is held whole, or read in partitions."""

import glob
import os
from collections.abc import Sequence
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import polars as pl

from ratefit.data.frames import Data, comes_from, frame_in_memory
from ratefit.data.partitioned import PARTITION_ROWS, PartitionedTable, row_bytes
from ratefit.data.scanning.lazy import running_query, scan_lazy
from ratefit.data.scanning.parquet import ParquetFiles, is_parquet, is_several
from ratefit.data.table import Table, frame_table
from ratefit.data.writing import as_path
from ratefit.errors import RatefitError, check_count, listed
from ratefit.forks import check_polars_threads
from ratefit.partitions.budget import memory_budget, size_text
from ratefit.partitions.local import THIS_MACHINE

if TYPE_CHECKING:
    from ratefit.data.reading import ReadOptions
    from ratefit.partitions.cluster import Cluster

Source: TypeAlias = Table | PartitionedTable

# One file is read whole up to this many times the budget, since most of its columns are never loaded.
_FILE_ALLOWANCE = 4
# Real tables are not this many times larger than their files, so a small file need not be looked into.
_MOST_GROWTH = 1000
_TEXT_ENDINGS = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz")


def scan(
    data: Data, *, reading: "ReadOptions | None" = None, scheduler: Any = None, partition_rows: int = PARTITION_ROWS
) -> PartitionedTable:
    """Data to be worked on in partitions, whatever its size. Pass the result as `data`.

    Args:
        data: A Parquet file, a folder, glob or list of them, a CSV or TSV file, gzipped or not, a polars frame or a
            Dask DataFrame.
        reading: For a CSV file, the options of `read`, as in `rf.ReadOptions(decimal=",")`.
        scheduler: A `dask.distributed.Client` or a scheduler's address, to run there. The workers must see the
            files at the same paths.
        partition_rows: The most rows in a partition; wide data gets fewer. A Dask DataFrame keeps its own partitions.
    """
    check_count("partition_rows", partition_rows)
    check_polars_threads()
    paths = _paths(data)
    if len(paths) == 1 and os.path.isfile(paths[0]) and not _is_meant_as_parquet(paths[0]):
        if scheduler is not None:
            raise RatefitError(
                f"{paths[0]} is read on this machine, as any CSV file is. For a cluster, save it as Parquet."
            )
        from ratefit.data.scanning.text import scan_text

        return scan_text(paths[0], _options(reading), partition_rows)
    _check_no_options(reading)
    if comes_from(data, "dask"):
        from ratefit.data.scanning.dask_frames import scan_dask

        return scan_dask(data, None if scheduler is None else cluster_at(scheduler))
    if paths:
        files = _parquet(paths)
        return files.partitioned(THIS_MACHINE if scheduler is None else cluster_at(scheduler), partition_rows)
    if not isinstance(data, pl.LazyFrame | pl.DataFrame):
        raise RatefitError(f"scan() takes paths, a polars frame or a Dask DataFrame, not a {type(data).__name__}.")
    if scheduler is not None:
        raise RatefitError(
            "A polars frame runs on this machine. For a cluster, pass Parquet paths or a Dask DataFrame."
        )
    return scan_lazy(data.lazy(), partition_rows)


def _paths(data: Data) -> list[Path]:
    names = [data] if isinstance(data, str | os.PathLike) else data
    are_paths = isinstance(names, Sequence) and all(isinstance(name, str | os.PathLike) for name in names)
    return [as_path(name) for name in names] if are_paths else []


def _is_meant_as_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet" or is_parquet(path)


def _parquet(paths: list[Path]) -> ParquetFiles:
    """Each text file has its own header, separator and types, so several do not make one table."""
    try:
        return ParquetFiles.open(paths)
    except RatefitError as error:
        found = (p.rglob("*") if os.path.isdir(p) else map(Path, glob.iglob(str(p), recursive=True)) for p in paths)
        names = [file.name.lower() for file in chain.from_iterable(found) if file.is_file()]
        if not names or not all(name.endswith(_TEXT_ENDINGS) for name in names):
            raise
        raise RatefitError(
            f"{listed(paths)}: a folder, glob or list must be of Parquet files, and these are CSV or TSV. Name one "
            "file, join them into one, or save them as Parquet."
        ) from error


def _options(reading: "ReadOptions | None") -> "ReadOptions":
    from ratefit.data.reading import ReadOptions

    if not isinstance(reading, ReadOptions | None):
        raise RatefitError(f'reading= is a {type(reading).__name__}. Give options, as in rf.ReadOptions(decimal=",").')
    return reading or ReadOptions()


def _has_options(reading: "ReadOptions | None") -> bool:
    return reading is not None and _options(reading) != _options(None)


def _check_no_options(reading: "ReadOptions | None") -> None:
    if _has_options(reading):
        raise RatefitError("In partitions, the reader's options apply only to one CSV or TSV file. Leave them out.")


def cluster_at(scheduler: Any) -> "Cluster":
    if find_spec("distributed") is None:
        raise RatefitError('A cluster needs Dask. Install ratefit with its extra "dask".')
    from ratefit.partitions.cluster import Cluster

    return Cluster.of(scheduler)


def as_source(data: Data) -> Source:
    """In memory if it is there already or fits the budget, and otherwise in partitions."""
    if isinstance(data, Table | PartitionedTable):
        return data
    if isinstance(data, str | os.PathLike):
        return path_source(data, lazily=True)
    if isinstance(data, pl.LazyFrame):
        with running_query():
            height = data.select(pl.len()).collect(engine="streaming").item()
            if height * row_bytes(data.collect_schema()) <= memory_budget():
                return frame_table(data.collect())
        return scan(data)
    return scan(data) if comes_from(data, "dask") else frame_in_memory(data)


def path_source(name: str | os.PathLike[str], reading: "ReadOptions | None" = None, *, lazily: bool = False) -> Source:
    """As `as_source` for a path, with the reader's options. Unless `lazily`, the reader's warning comes now."""
    from ratefit.data.reading import open_lazily, open_table
    from ratefit.data.reading.source import SNAPSHOT_BYTES

    path = as_path(name)
    several = is_several(path)
    if several or (_may_be_large(path) and not _has_options(reading) and is_parquet(path)):
        _check_no_options(reading)
        files = _parquet([path])
        if files.height * row_bytes(schema := files.schema) > memory_budget() * (1 if several else _FILE_ALLOWANCE):
            return files.partitioned(THIS_MACHINE, PARTITION_ROWS)
        if several or (lazily and path.stat().st_size >= SNAPSHOT_BYTES):
            return Table(schema.names(), files.height, files.frame, path.absolute())
    elif is_large_text(path):
        return scan(path, reading=reading)
    return (open_lazily if lazily else open_table)(name, reading)


def _may_be_large(path: Path) -> bool:
    return os.path.isfile(path) and path.stat().st_size * _MOST_GROWTH > memory_budget() * _FILE_ALLOWANCE


def is_large_text(path: Path) -> bool:
    """Whether it is a CSV file that is read in partitions."""
    if not _may_be_large(path):
        return False
    from ratefit.data.scanning.text import estimated_bytes

    return estimated_bytes(path) > memory_budget() * _FILE_ALLOWANCE


def needs_memory(purpose: str, source: Source) -> RatefitError:
    assert isinstance(source, PartitionedTable)
    return RatefitError(
        f"{purpose} needs all the rows in memory, and {source.description} is read in partitions, as is whatever "
        f"comes from scan() or Dask or passes the memory budget of {size_text(memory_budget())}. Pass a DataFrame of "
        "the rows and columns that you need, or raise RATEFIT_MEMORY."
    )
