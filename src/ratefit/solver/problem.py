"""What is to be fitted, and the pass over its rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from ratefit.arrays import Floats, Ints, Mask
from ratefit.caching import cached_property
from ratefit.design.design import Design, even_slices
from ratefit.design.gram import Gram
from ratefit.design.layout import Change, Layout
from ratefit.families.family import Family
from ratefit.families.means import Means
from ratefit.partitions.parts import Parts, Whole, added
from ratefit.threads import serial_blas, thread_map

# "convex" is the observed, but for rows whose deviance bends the wrong way: those keep a little of the expected.
Curvature = Literal["expected", "observed", "convex"]
_LEAST_CURVATURE = 0.01
_SHARE_ROWS = 1 << 17


def part(values: Floats | None, rows: slice | Ints) -> Floats | None:
    return None if values is None else values[rows]


def weighted_sum(values: Floats, weights: Floats | None) -> float:
    return float(values.sum() if weights is None else np.dot(values, weights))


@dataclass(frozen=True)
class Point:
    """What one pass found at `beta`, in the working basis. `gradient` is that of minus half the deviance."""

    beta: Floats
    gradient: Floats
    deviance: float
    pearson: float
    gram: Gram | None
    curvature: Curvature | None

    @property
    def valid(self) -> bool:
        return bool(np.isfinite(self.gradient).all() and np.isfinite(self.deviance))

    def __add__(self, other: "Point") -> "Point":
        """Of the rows of both."""
        sums = added(*((point.gradient, point.deviance, point.pearson, point.gram) for point in (self, other)))
        return Point(self.beta, *sums, self.curvature)  # type: ignore[call-arg]


class AnyProblem(ABC):
    """All that the solver knows of the rows: it reaches them through `parts`, wherever those are."""

    family: Family

    @property
    @abstractmethod
    def parts(self) -> "Parts[Problem]": ...

    @property
    @abstractmethod
    def layout(self) -> Layout: ...

    @property
    @abstractmethod
    def sizes(self) -> tuple[int, ...]:
        """The rows in each of the parts."""

    @property
    @abstractmethod
    def has_offset(self) -> bool: ...

    @abstractmethod
    def with_parts(self, parts: "Parts[Problem]") -> Self: ...

    @abstractmethod
    def evaluate(self, beta: Floats, curvature: Curvature | None = None, *, rough: bool = False) -> Point:
        """One pass. Pearson's statistic comes with the expected curvature, where the dispersion is estimated.

        A `rough` pass serves only to get near the optimum: it finds no deviance, and seven digits of each mean.
        """

    @property
    def size(self) -> int:
        return sum(self.sizes)

    @cached_property
    def total_weight(self) -> float:
        return float(self.parts.total(lambda part: part.size if part.weights is None else part.weights.sum()))

    def mapped(self, change: "Callable[[Problem], Problem]") -> Self:
        """Partitions are changed afresh in each pass, so the change should be a cheap one."""
        return self.with_parts(self.parts.map(change))

    def where(self, keep: "Callable[[Problem], Mask]") -> Self:
        return self.with_parts(self.parts.map(lambda part: part.take(np.flatnonzero(keep(part)))).kept())

    def with_family(self, family: Family) -> Self:
        return self.mapped(lambda part: replace(part, family=family))

    def rebased(self, change: Change | None) -> Self:
        if change is None:
            return self
        return self.with_parts(self.parts.map(lambda part: part.with_design(part.design.rebased(change))).kept())

    def prior_gram(self) -> Gram:
        return self.parts.total(lambda part: part.gram(part.weights))

    def column_totals(self, values: "Callable[[Problem], Floats]") -> Floats:
        """X'Wv, at the prior weights."""
        return self.parts.total(
            lambda part: part.transposed(values(part) * (1 if part.weights is None else part.weights))
        )

    def sum_of(self, beta: Floats, each: Callable[[Means, Floats], Floats]) -> float:
        """The weighted sum over rows of each(means, y)."""

        def own(problem: Problem) -> float:
            means = problem.means(beta)

            def add(sums: list[Floats], rows: slice) -> None:
                sums[0] += weighted_sum(each(means(rows), problem.y[rows]), part(problem.weights, rows))

            return float(problem.total(lambda: [np.zeros(())], add)[0])

        return self.parts.total(own)

    def deviance(self, beta: Floats) -> float:
        """NaN if a mean is out of range."""
        return 2 * self.sum_of(beta, lambda means, y: means.half_deviance(y) if means.in_range() else y * np.nan)


@dataclass(frozen=True)
class Problem(AnyProblem):
    """Rows in memory. Every weight is positive."""

    design: Design
    family: Family
    y: Floats
    weights: Floats | None = None
    offset: Floats | None = None

    def take(self, rows: Ints) -> "Problem":
        return Problem(
            self.design.take(rows), self.family, self.y[rows], part(self.weights, rows), part(self.offset, rows)
        )

    def with_design(self, design: Design) -> "Problem":
        return self if design is self.design else replace(self, design=design)

    @property
    def parts(self) -> "Whole[Problem]":
        return Whole(self)

    @property
    def layout(self) -> Layout:
        return self.design.layout

    @property
    def sizes(self) -> tuple[int, ...]:
        return (len(self.y),)

    @property
    def has_offset(self) -> bool:
        return self.offset is not None

    def with_parts(self, parts: "Parts[Problem]") -> "Problem":
        assert isinstance(parts, Whole)
        return parts.value

    def times(self, coefficients: Floats) -> Floats:
        """X · coefficients, which are in the model's basis."""
        return self.design.times(self.layout.to_working(coefficients))

    def eta(self, coefficients: Floats) -> Floats:
        return self.working_eta(self.layout.to_working(coefficients))

    def working_eta(self, beta: Floats) -> Floats:
        """The linear predictor at a `beta` in the working basis."""
        return self.design.times(beta) if self.offset is None else self.design.times(beta) + self.offset

    @cached_property
    def shares(self) -> list[slice]:
        """What a thread takes at a time. They depend on the data alone, and so does the order of additions."""
        size = max(_SHARE_ROWS, self.design.layout.crossed_cells // 2)
        rows = len(self.y)
        return even_slices(0, rows, 2 * max(1, round(rows / size / 2)) if rows > size // 3 else 1)

    def total(self, zeros: Callable[[], list[Floats]], add: Callable[[list[Floats], slice], None]) -> list[Floats]:
        """In each share of the rows, `add` each chunk to fresh `zeros`; then add up the shares in order."""

        def run(share: slice) -> list[Floats]:
            sums = zeros()
            with np.errstate(all="ignore"):  # a trial step may overflow; that shows in the sums
                for rows in self.design.chunks(share):
                    add(sums, rows)
            return sums

        with serial_blas(), np.errstate(all="ignore"):
            results = thread_map(run, self.shares, len(self.y))
            totals = next(results)
            for sums in results:
                for total, more in zip(totals, sums):
                    total += more
        return totals

    def means(self, beta: Floats, *, rough: bool = False) -> Callable[[slice], Means]:
        """A function from a chunk of rows to their means at `beta`."""
        product = self.design.multiplier(beta)

        def means(rows: slice) -> Means:
            eta = product(rows)
            if self.offset is not None:
                eta += self.offset[rows]
            return Means(self.family, eta, rough=rough)

        return means

    def evaluate(self, beta: Floats, curvature: Curvature | None = None, *, rough: bool = False) -> Point:
        design, family, means_of = self.design, self.family, self.means(beta, rough=rough)
        if curvature and family.is_canonical:
            curvature = "expected"
        pearson = curvature == "expected" and family.estimates_dispersion and family.power != 0

        def zeros() -> list[Floats]:
            return [np.zeros(2), *design.transposed_sums(), *(design.gram_sums() if curvature else ())]

        def add(sums: list[Floats], rows: slice) -> None:
            means, y, weights = means_of(rows), self.y[rows], part(self.weights, rows)
            gain = means.gain(weights)
            score = means.score(y, gain)
            design.add_transposed(sums[1:3], rows, score)
            if not means.in_range():
                sums[0][0] = np.nan
            if not rough:
                sums[0][0] += 2 * weighted_sum(means.half_deviance(y), weights)
            if pearson:
                sums[0][1] += weighted_sum(means.pearson(y), weights)
            if curvature:
                bends = means.information(gain) if curvature == "expected" else means.observed_information(gain, score)
                if curvature == "convex":
                    bends = np.maximum(bends, _LEAST_CURVATURE * means.information(gain))
                design.add_gram(sums[3:], rows, bends)

        totals, by_cell, by_dense, *crossed = self.total(zeros, add)
        with np.errstate(all="ignore"):
            gram = design.layout.gram(*crossed) if curvature else None
            gradient = design.layout.from_cells(by_cell, by_dense)
        return Point(beta, gradient, float(totals[0]), float(totals[1] if family.power else totals[0]), gram, curvature)

    def gram(self, weights: Floats | None) -> Gram:
        """X'WX for any weights."""

        def add(sums: list[Floats], rows: slice) -> None:
            self.design.add_gram(sums, rows, np.ones(rows.stop - rows.start) if weights is None else weights[rows])

        return self.design.layout.gram(*self.total(self.design.gram_sums, add))

    def transposed(self, values: Floats) -> Floats:
        """X'v."""
        sums = self.total(
            self.design.transposed_sums, lambda s, rows: self.design.add_transposed(s, rows, values[rows])
        )
        return self.design.layout.from_cells(*sums)
