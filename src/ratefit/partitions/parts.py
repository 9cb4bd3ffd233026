"""Partitions, and the few things that can be done with them wherever they are."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, Generic, NoReturn, Protocol, TypeAlias, TypeVar

import numpy as np

from ratefit.errors import RatefitError, cautions_held, warn

Part = TypeVar("Part", covariant=True)
Other = TypeVar("Other")
Result = TypeVar("Result")

# What a piece of work gave, and the cautions that came with it.
Outcome: TypeAlias = tuple[Any, tuple[str, ...]]
Work: TypeAlias = Callable[..., Outcome]


def added(first: Any, second: Any) -> Any:
    """Tuples and lists add item by item, and dicts key by key. None is nothing."""
    if first is None or second is None:
        return second if first is None else first
    if type(first) in (tuple, list):
        return type(first)(added(a, b) for a, b in zip(first, second, strict=True))
    if isinstance(first, dict):
        return {key: added(first.get(key), second.get(key)) for key in first | second}
    with np.errstate(all="ignore"):  # a trial step may overflow; that shows in the sums
        return first + second


@dataclass(frozen=True)
class Partition:
    """`label` says which rows these are, for messages. Only the `Place` knows what the `handles` are."""

    label: str
    handles: tuple[Any, ...]


class Place(Protocol):
    """Where partitions are. It calls `work` with each one's label and the values of its handles."""

    def handle(self, value: Any) -> Any:
        """For a small value that is to go with one partition."""

    def each(self, work: Work, partitions: Iterable[Partition]) -> Iterator[Outcome]:
        """In order."""

    def total(
        self, work: Work, combine: Callable[[Outcome, Outcome], Outcome], partitions: Iterable[Partition]
    ) -> Outcome:
        """Combined in an order that depends on the number of partitions alone."""

    def keep(self, work: Work, partitions: Iterable[Partition]) -> tuple[list[Partition], tuple[str, ...]]:
        """Partitions with one handle each, to what the work gave; and the cautions."""

    def exchange(self, work: Work, partitions: Iterable[Partition]) -> tuple[list[Partition], tuple[str, ...]]:
        """The work gives as many pieces of bytes for each partition. The k-th new one has a handle to every k-th."""


@dataclass(frozen=True)
class Partitions(Generic[Part]):
    """Each is made by `make` from its handles' values, afresh whenever it is used. There is at least one.

    Functions given to the methods may be sent to other machines, so they must hold only small things.
    """

    place: Place
    partitions: Iterable[Partition]
    make: Callable[..., Part]

    def map(self, function: Callable[[Part], Result]) -> "Partitions[Result]":
        """Nothing runs yet."""
        make = self.make
        return Partitions(self.place, self.partitions, lambda *values: function(make(*values)))

    def paired(
        self, others: "Parts[Other] | Sequence[Other]", function: Callable[[Part, Other], Result]
    ) -> "Partitions[Result]":
        """As `map`, with the partition of the same rows from `others`, or with an item each. Both must be `kept`."""
        if isinstance(others, Sequence):
            handles = [Partition("", (self.place.handle(item),)) for item in others]
            others = Partitions(self.place, handles, _same)
        assert isinstance(others, Partitions)
        pairs = list(zip(self.partitions, others.partitions, strict=True))
        first, second, count = self.make, others.make, len(pairs[0][0].handles)
        return Partitions(
            self.place,
            [replace(own, handles=own.handles + other.handles) for own, other in pairs],
            lambda *values: function(first(*values[:count]), second(*values[count:])),
        )

    def kept(self) -> "Partitions[Part]":
        """Made once, and stored for as long as the result is referred to."""
        partitions, cautions = self.place.keep(_labelled(self.make), self.partitions)
        _give(cautions)
        return Partitions(self.place, partitions, _same)

    def exchanged(self, split: Callable[[Part], Iterable[Result]]) -> "Partitions[list[Result]]":
        """`split` cuts each partition into the same number of pieces. The k-th new partition lists all the k-th."""
        pieces = self.map(lambda part: [pickle.dumps(piece, 5) for piece in split(part)])
        partitions, cautions = self.place.exchange(_labelled(pieces.make), self.partitions)
        _give(cautions)
        return Partitions(self.place, partitions, lambda *sent: [pickle.loads(piece) for piece in sent])

    def each(self, function: Callable[[Part], Result]) -> list[Result]:
        outcomes = list(self.place.each(_labelled(self.map(function).make), self.partitions))
        _give(caution for _, cautions in outcomes for caution in cautions)
        return [result for result, _ in outcomes]

    def total(self, function: Callable[[Part], Result], combine: Callable[[Result, Result], Result] = added) -> Result:
        def both(first: Outcome, second: Outcome) -> Outcome:
            return combine(first[0], second[0]), tuple(dict.fromkeys(first[1] + second[1]))

        result, cautions = self.place.total(_labelled(self.map(function).make), both, self.partitions)
        _give(cautions)
        return result

    def __reduce__(self) -> NoReturn:
        raise RatefitError("Data in partitions cannot be pickled or copied. To keep a model of it, use its save().")


@dataclass(frozen=True)
class Whole(Generic[Part]):
    """All the rows as one partition in memory, so that what is written for `Partitions` serves here too."""

    value: Part

    def map(self, function: Callable[[Part], Result]) -> "Whole[Result]":
        return Whole(function(self.value))

    def paired(
        self, others: "Parts[Other] | Sequence[Other]", function: Callable[[Part, Other], Result]
    ) -> "Whole[Result]":
        assert not isinstance(others, Partitions)
        return Whole(function(self.value, others.value if isinstance(others, Whole) else others[0]))

    def kept(self) -> "Whole[Part]":
        return self

    def each(self, function: Callable[[Part], Result]) -> list[Result]:
        return [function(self.value)]

    def total(self, function: Callable[[Part], Result], combine: Callable[[Result, Result], Result] = added) -> Result:
        return function(self.value)


Parts: TypeAlias = Partitions[Other] | Whole[Other]


def starts(sizes: Sequence[int]) -> list[int]:
    """How many rows come before each partition."""
    return list(accumulate(sizes[:-1], initial=0))


def _same(value: Other) -> Other:
    return value


def _labelled(make: Callable[..., Any]) -> Work:
    """Errors say which partition they are about, and cautions travel back with the result."""

    def work(label: str, *values: Any) -> Outcome:
        try:
            with cautions_held() as cautions:
                return make(*values), tuple(cautions)
        except RatefitError as error:
            if not label or isinstance(error, SourceError):
                raise
            raise RatefitError(f"In {label}: {error}") from None

    return work


class SourceError(RatefitError):
    """A fault of a file, a disk or a cluster, which it names already."""


def _give(cautions: Iterable[str]) -> None:
    for caution in dict.fromkeys(cautions):
        warn(caution)
