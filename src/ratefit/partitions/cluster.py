"""Partitions on the workers of a Dask cluster, whose scheduler makes again whatever a lost worker held."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from importlib.metadata import version
from typing import Any

import cloudpickle
import dask
from dask.delayed import Delayed
from distributed import Client, Future, KilledWorker

from ratefit.errors import RatefitError
from ratefit.partitions.parts import Outcome, Partition, SourceError, Work
from ratefit.partitions.spill import taken_apart
from ratefit.progress import pass_progress
from ratefit.threads import serial_blas, serially

CONNECT_SECONDS = 10
WORKERLESS_SECONDS = 30
# A scheduler is silent too while it takes in a large job.
SILENT_SECONDS = 120
# How many results one task adds up.
_FAN_IN = 16
_RELEASE = version("ratefit")


class _Packed:
    """A value that Dask does not look into. It states its size, by which a worker decides what to spill."""

    def __init__(self, value: Any, cautions: tuple[str, ...] = (), size: int = 0) -> None:
        self.value, self.cautions, self.size = value, cautions, size

    def __sizeof__(self) -> int:
        return self.size


def _run(work: _Packed, label: _Packed, *values: Any) -> Outcome:
    release, function = work.value
    if release != _RELEASE:  # much of the work is sent by name, and would mean something else here
        raise SourceError(f"A worker has ratefit {_RELEASE}, and the client {release}. Install the same everywhere.")
    try:
        with serially(), serial_blas():
            return cloudpickle.loads(function)(label.value, *(v.value if isinstance(v, _Packed) else v for v in values))
    except SourceError as error:
        if not isinstance(error.__cause__, FileNotFoundError | PermissionError):
            raise
        raise SourceError(f"On a worker: {error} Every worker must see the files at the client's paths.") from None


def _run_and_keep(work: _Packed, label: _Packed, *values: Any) -> _Packed:
    value, cautions = _run(work, label, *values)
    head, buffers = taken_apart(value)
    return _Packed(value, cautions, len(head) + sum(map(len, buffers)))


def _cautions(*kept: _Packed) -> tuple[str, ...]:
    return tuple(caution for packed in kept for caution in packed.cautions)


def _count(kept: _Packed) -> int:
    return len(kept.value)


def _piece(kept: _Packed, place: int) -> _Packed:
    return _Packed(kept.value[place], size=len(kept.value[place]))


def _combine(combine: bytes, *outcomes: Outcome) -> Outcome:
    return reduce(cloudpickle.loads(combine), outcomes)


@dataclass(frozen=True)
class Cluster:
    """A handle is a future, a Dask DataFrame's task, or a small value that goes with the task."""

    client: Client

    @classmethod
    def of(cls, scheduler: Client | str) -> "Cluster":
        if isinstance(scheduler, Client):
            return cls(scheduler)
        if not isinstance(scheduler, str):
            raise RatefitError(
                f"scheduler= is a {type(scheduler).__name__}. Give a dask.distributed.Client, or an address such as "
                '"tcp://host:8786".'
            )
        try:
            return cls(Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False))
        except (OSError, ValueError) as error:
            raise RatefitError(
                f"Cannot reach a Dask scheduler at {scheduler} ({error}). Check the address, and that `dask scheduler` "
                "is running there."
            ) from error

    def handle(self, value: Any) -> _Packed:
        return _Packed(value)

    def each(self, work: Work, partitions: Iterable[Partition]) -> Iterator[Outcome]:
        with self._watching():
            futures = self._start(_run, work, partitions)
            self._wait(futures)
            return iter(self.client.gather(futures))

    def total(
        self, work: Work, combine: Callable[[Outcome, Outcome], Outcome], partitions: Iterable[Partition]
    ) -> Outcome:
        with self._watching():
            futures, sent = self._start(_run, work, partitions), cloudpickle.dumps(combine)
            shares = futures
            while len(futures) > 1:
                groups = (futures[k : k + _FAN_IN] for k in range(0, len(futures), _FAN_IN))
                futures = [self.client.submit(_combine, sent, *group, pure=False) for group in groups]
            self._wait([*shares[:-1], futures[0]])
            return futures[0].result()

    def keep(self, work: Work, partitions: Iterable[Partition]) -> tuple[list[Partition], tuple[str, ...]]:
        partitions = list(partitions)
        with self._watching():
            futures = self._start(_run_and_keep, work, partitions)
            notes = self.client.map(_cautions, futures, pure=False)
            self._wait(notes)
            cautions = tuple(caution for own in self.client.gather(notes) for caution in own)
        return [Partition(partition.label, (future,)) for partition, future in zip(partitions, futures)], cautions

    def exchange(self, work: Work, partitions: Iterable[Partition]) -> tuple[list[Partition], tuple[str, ...]]:
        """Each piece is cut where its partition is, and goes from there to the worker that needs it."""
        split, cautions = self.keep(work, partitions)
        futures = [partition.handles[0] for partition in split]
        with self._watching():
            self._wait([count := self.client.submit(_count, futures[0], pure=False)])
            buckets = [self.client.map(_piece, futures, place=place, pure=False) for place in range(count.result())]
            self._wait([piece for bucket in buckets for piece in bucket])
        return [Partition("", tuple(bucket)) for bucket in buckets], cautions

    def _start(self, run: Callable[..., Any], work: Work, partitions: Iterable[Partition]) -> list[Future]:
        sent = _Packed((_RELEASE, cloudpickle.dumps(work)))
        arguments = [(sent, _Packed(partition.label), *partition.handles) for partition in partitions]
        if isinstance(arguments[0][2], Delayed):
            return self.client.compute([dask.delayed(run, pure=False)(*own) for own in arguments])
        return self.client.map(run, *zip(*arguments), pure=False)

    def _wait(self, futures: Sequence[Future]) -> None:
        """Until all are done or one has failed. With no worker at all, Dask would wait for ever."""
        staffed = time.monotonic()
        for future in pass_progress(futures, len(futures)):
            while not future.done():
                try:
                    future.exception(timeout=1)
                except TimeoutError:
                    for failed in (other for other in futures if other.status == "error"):
                        failed.result()
                    if self._has_workers():
                        staffed = time.monotonic()
                    elif time.monotonic() - staffed > WORKERLESS_SECONDS:
                        raise SourceError(
                            f"The Dask scheduler at {self._address} has had no worker for {WORKERLESS_SECONDS} "
                            "seconds. Start one with `dask worker`."
                        ) from None
            if future.status != "finished":
                future.result()

    def _has_workers(self) -> bool:
        try:
            return bool(self.client.nthreads(callback_timeout=SILENT_SECONDS))
        except TimeoutError:
            raise SourceError(
                f"The Dask scheduler at {self._address} has not answered for {SILENT_SECONDS} seconds. Check its "
                "machine and the network."
            ) from None

    @property
    def _address(self) -> str:
        return self.client.scheduler.address if self.client.scheduler else "its address"

    @contextmanager
    def _watching(self) -> Iterator[None]:
        address = self._address
        if self.client.status != "running":
            raise SourceError(
                "The Dask client is closed or has lost its scheduler, and the partitions on its workers are gone. "
                "Connect, scan and fit again."
            )
        try:
            yield
        except KilledWorker as error:
            raise SourceError(
                f"Workers of the Dask scheduler at {address} died again and again on one partition, as when they run "
                "out of memory. Give them more, or pass a smaller partition_rows= to rf.scan()."
            ) from error
        except (CancelledError, ConnectionError) as error:
            raise SourceError(
                f"Lost the Dask scheduler at {address}. Start it, and then scan and fit again."
            ) from error
