"""A problem whose rows are in partitions. Each is a problem in memory, and all share one working basis."""

from dataclasses import dataclass, replace

import numpy as np

from ratefit.arrays import Floats
from ratefit.caching import cached_property
from ratefit.design.layout import Layout
from ratefit.families.family import Family
from ratefit.partitions.parts import Partitions, Parts
from ratefit.solver.problem import AnyProblem, Curvature, Point, Problem


@dataclass(frozen=True)
class _Outline:
    """`layout` has the basis alone, since each partition stores its columns as suits its own values."""

    layout: Layout
    family: Family
    sizes: tuple[int, ...]
    has_offset: bool

    @classmethod
    def of(cls, part: Problem) -> "_Outline":
        layout = replace(part.layout, slots=(), dense=part.layout.dense[:0])
        return cls(layout, part.family, (part.size,), part.has_offset)

    def __add__(self, other: "_Outline") -> "_Outline":
        layout = replace(self.layout, extent=np.maximum(self.layout.extent, other.layout.extent))
        return _Outline(layout, self.family, self.sizes + other.sizes, self.has_offset or other.has_offset)


@dataclass(frozen=True, eq=False)
class PartitionedProblem(AnyProblem):
    partitions: Partitions[Problem]

    @cached_property
    def _outline(self) -> _Outline:
        return self.partitions.total(_Outline.of)

    @property
    def parts(self) -> Partitions[Problem]:
        return self.partitions

    @property
    def layout(self) -> Layout:
        return self._outline.layout

    @property
    def family(self) -> Family:  # type: ignore[override]
        return self._outline.family

    @property
    def sizes(self) -> tuple[int, ...]:
        return self._outline.sizes

    @property
    def has_offset(self) -> bool:
        return self._outline.has_offset

    def with_parts(self, parts: Parts[Problem]) -> "PartitionedProblem":
        assert isinstance(parts, Partitions)
        return PartitionedProblem(parts)

    def evaluate(self, beta: Floats, curvature: Curvature | None = None, *, rough: bool = False) -> Point:
        def share(part: Problem) -> Point:
            return replace(part.evaluate(beta, curvature, rough=rough), beta=beta[:0])

        return replace(self.partitions.total(share), beta=beta)
