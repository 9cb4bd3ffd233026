"""A Dask DataFrame, whose partitions are converted where they are."""

from collections.abc import Iterable, Iterator
from typing import Any

import dask
import polars as pl
from dask.delayed import Delayed

from ratefit.data.frames import as_table
from ratefit.data.partitioned import PartitionedTable
from ratefit.errors import RatefitError
from ratefit.partitions.local import ThisMachine
from ratefit.partitions.parts import Outcome, Partition, Partitions, Place, Work
from ratefit.threads import serial_blas, serially, thread_count


class _DaskThreads(ThisMachine):
    """With no cluster, Dask's threads make the frame's partitions, which may share steps. What is kept is ours."""

    def each(self, work: Work, partitions: Iterable[Partition]) -> Iterator[Outcome]:
        partitions = list(partitions)
        if not isinstance(partitions[0].handles[0], Delayed):
            return super().each(work, partitions)

        def run(place: int, frame: Any) -> Outcome:
            with serially():
                own = partitions[place]
                return work(own.label, frame, *(handle() for handle in own.handles[1:]))

        tasks = [dask.delayed(run, pure=False)(place, own.handles[0]) for place, own in enumerate(partitions)]
        with serial_blas():
            return iter(dask.compute(*tasks, scheduler="threads", num_workers=thread_count()))


_DASK_THREADS = _DaskThreads()


def scan_dask(frame: Any, cluster: Place | None) -> PartitionedTable:
    """With no `cluster` it runs where the frame's own `compute()` would: on the current client, if there is one."""
    place = cluster or _current_cluster() or _DASK_THREADS
    labels = {str(label): label for label in frame.columns}
    example = as_table(frame._meta_nonempty)

    def dtype(name: str) -> pl.DataType:
        try:
            return example[name].dtype
        except RatefitError:  # a column that nobody uses raises no error
            return pl.Object()

    def read(names: list[str]) -> Partitions[pl.DataFrame]:
        tasks = frame[[labels[name] for name in names]].to_delayed()
        partitions = [Partition(f"the Dask DataFrame's partition {k}", (task,)) for k, task in enumerate(tasks)]
        return Partitions(place, partitions, lambda part: as_table(part).frame())

    return PartitionedTable(pl.Schema({name: dtype(name) for name in labels}), read, "a Dask DataFrame")


def _current_cluster() -> Place | None:
    from distributed import default_client

    from ratefit.partitions.cluster import Cluster

    try:
        return Cluster(default_client())
    except ValueError:
        return None
