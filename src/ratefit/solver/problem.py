"""What is to be fitted, and the pass over its rows: the one place that decides where work runs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from ratefit.arrays import Floats, Ints
from ratefit.design.design import Design, even_slices
from ratefit.design.gram import Gram
from ratefit.families.family import Family
from ratefit.families.means import Means
from ratefit.threads import serial_blas, thread_map

Curvature = Literal["expected", "observed"]
_PARTITION_ROWS = 1 << 17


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


@dataclass(frozen=True)
class Problem:
    """Every weight is positive."""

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

    @cached_property
    def total_weight(self) -> float:
        return float(len(self.y) if self.weights is None else self.weights.sum())

    @cached_property
    def partitions(self) -> list[slice]:
        """They depend on the data alone, so the order of additions does not depend on the number of threads."""
        size = max(_PARTITION_ROWS, self.design.layout.crossed_cells // 2)
        rows = len(self.y)
        return even_slices(0, rows, 2 * max(1, round(rows / size / 2)) if rows > size // 3 else 1)

    def total(self, zeros: Callable[[], list[Floats]], add: Callable[[list[Floats], slice], None]) -> list[Floats]:
        """In each partition, `add` each chunk's share to fresh `zeros`; then add up the partitions in order."""

        def run(partition: slice) -> list[Floats]:
            sums = zeros()
            with np.errstate(all="ignore"):  # a trial step may overflow; that shows in the sums
                for rows in self.design.chunks(partition):
                    add(sums, rows)
            return sums

        with serial_blas(), np.errstate(all="ignore"):
            results = thread_map(run, self.partitions, len(self.y))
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

    def sum_of(self, beta: Floats, each: Callable[[Means, Floats], Floats]) -> float:
        """The weighted sum over rows of each(means, y)."""
        means = self.means(beta)

        def add(sums: list[Floats], rows: slice) -> None:
            sums[0] += weighted_sum(each(means(rows), self.y[rows]), part(self.weights, rows))

        return float(self.total(lambda: [np.zeros(())], add)[0])

    def deviance(self, beta: Floats) -> float:
        """NaN if a mean is out of range."""
        return 2 * self.sum_of(beta, lambda means, y: means.half_deviance(y) if means.in_range() else y * np.nan)

    def evaluate(self, beta: Floats, curvature: Curvature | None = None, *, rough: bool = False) -> Point:
        """One pass. Pearson's statistic comes with the expected curvature, where the dispersion is estimated.

        A `rough` pass serves only to get near the optimum: it finds no deviance, and seven digits of each mean.
        """
        design, family, means_of = self.design, self.family, self.means(beta, rough=rough)
        if curvature and family.is_canonical:
            curvature = "expected"
        pearson = curvature == "expected" and family.estimates_dispersion and family.power != 0

        def zeros() -> list[Floats]:
            return [np.zeros(2), *design.transposed_sums(), *(design.gram_sums() if curvature else ())]

        def add(sums: list[Floats], rows: slice) -> None:
            means, y, weights = means_of(rows), self.y[rows], part(self.weights, rows)
            gain, score = means.gain(weights), y - means.mu
            if gain is not None:
                score *= gain
            design.add_transposed(sums[1:3], rows, score)
            if not means.in_range():
                sums[0][0] = np.nan
            if not rough:
                sums[0][0] += 2 * weighted_sum(means.half_deviance(y), weights)
            if pearson:
                sums[0][1] += weighted_sum(means.pearson(y), weights)
            if curvature:
                expected = curvature == "expected"
                design.add_gram(
                    sums[3:], rows, means.information(gain) if expected else means.observed_information(gain, score)
                )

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
