"""Partitions on this machine, a few at a time, on the pool of threads."""

from collections.abc import Callable, Iterable, Iterator, Sized
from functools import reduce
from typing import Any

from ratefit.partitions.budget import memory_budget
from ratefit.partitions.parts import Outcome, Partition, Work
from ratefit.partitions.spill import Store
from ratefit.progress import pass_progress
from ratefit.threads import serial_blas, thread_count, thread_stream

# About what a partition takes while it is read and encoded.
_BYTES_IN_HAND = 250 * 10**6


class ThisMachine:
    """A handle is a function that gives its value."""

    def handle(self, value: Any) -> Callable[[], Any]:
        return lambda: value

    def each(self, work: Work, partitions: Iterable[Partition]) -> Iterator[Outcome]:
        def run(partition: Partition) -> Outcome:
            return work(partition.label, *(handle() for handle in partition.handles))

        most = min(thread_count() + 1, max(2, memory_budget() // _BYTES_IN_HAND))
        count = len(partitions) if isinstance(partitions, Sized) else None
        with serial_blas():
            yield from pass_progress(thread_stream(run, partitions, most), count)

    def total(
        self, work: Work, combine: Callable[[Outcome, Outcome], Outcome], partitions: Iterable[Partition]
    ) -> Outcome:
        return reduce(combine, self.each(work, partitions))

    def keep(self, work: Work, partitions: Iterable[Partition]) -> tuple[list[Partition], tuple[str, ...]]:
        return self._stored(work, partitions, lambda value: [value])

    def exchange(self, work: Work, partitions: Iterable[Partition]) -> tuple[list[Partition], tuple[str, ...]]:
        split, cautions = self._stored(work, partitions, list)
        return [Partition("", handles) for handles in zip(*(own.handles for own in split), strict=True)], cautions

    def _stored(
        self, work: Work, partitions: Iterable[Partition], pieces: Callable[[Any], list[Any]]
    ) -> tuple[list[Partition], tuple[str, ...]]:
        store = Store()

        def put(label: str, *values: Any) -> Outcome:
            value, cautions = work(label, *values)
            return Partition(label, tuple(map(store.put, pieces(value)))), cautions

        outcomes = list(self.each(put, partitions))
        return [kept for kept, _ in outcomes], tuple(caution for _, cautions in outcomes for caution in cautions)


THIS_MACHINE = ThisMachine()
