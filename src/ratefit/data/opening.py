"""Data named on a command line or in a study file: one file or many, here or on a cluster."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ratefit.data.reading import ReadOptions
from ratefit.data.scanning.parquet import is_several
from ratefit.data.sources import Source, cluster_at, path_source, scan
from ratefit.errors import RatefitError


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """A Dask client that is closed at the end; or, with no address, None."""
    if address is None:
        yield None
        return
    if not isinstance(address, str):
        raise RatefitError(f'The scheduler is a {type(address).__name__}. Give its address, as in "tcp://host:8786".')
    if not address.strip():  # Dask would take it as a wish for a cluster of its own
        raise RatefitError('The scheduler\'s address is empty. Give one such as "tcp://host:8786", or leave it out.')
    client = cluster_at(address).client
    try:
        yield client
    finally:
        client.close()


def is_one_file(paths: Sequence[Path]) -> bool:
    return len(paths) == 1 and not is_several(paths[0])


def open_source(paths: Sequence[Path], options: ReadOptions, client: Any = None, *, lazily: bool = False) -> Source:
    """In memory if it fits the budget, and otherwise, or for a cluster, in partitions."""
    if client is None and len(paths) == 1:
        return path_source(paths[0], options, lazily=lazily)
    return scan(paths[0] if len(paths) == 1 else list(paths), reading=options, scheduler=client)
