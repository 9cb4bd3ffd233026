"""A rating table as plain data, and the sum of several over some policies."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from ratefit.actuarial.pricing.axes import Axis, FactorAxis, NumberAxis, Values, level_codes, row_products
from ratefit.arrays import Floats
from ratefit.design.chunks import over_chunks

Layer = Literal["log", "aliased", "unbounded"]
LAYERS: tuple[Layer, ...] = ("log", "aliased", "unbounded")
# A model scales its probes to about 1, so less than this is rounding.
PROBE_TOLERANCE = 1e-7
NO_ESTIMATE, NO_DATA, ALIASED = "no finite estimate", "no data", "aliased"
_CHUNK_VALUES = 1 << 18


@dataclass(frozen=True, eq=False)
class RatingTable:
    """Each layer has a row for each combination of the factors' levels and a column for each of the numbers' columns.

    `log` gives the log of the relativity. The other two are the models' probes: a policy has a price only if each
    adds up to zero over all the tables. Factors come first among the `axes`, and the last axis varies fastest.
    """

    axes: tuple[Axis, ...]
    log: Floats
    aliased: Floats
    unbounded: Floats
    exhibit: pl.DataFrame

    @property
    def name(self) -> str:
        return table_name(self.axes)

    @property
    def factors(self) -> list[FactorAxis]:
        return [axis for axis in self.axes if isinstance(axis, FactorAxis)]

    @property
    def numbers(self) -> list[NumberAxis]:
        return [axis for axis in self.axes if isinstance(axis, NumberAxis)]

    def without_estimate(self) -> list[str]:
        """The cells that bar an export, in words."""
        cells = self.exhibit.filter(pl.col("note") == NO_ESTIMATE)[:, : len(self.factors)]
        if not self.factors:
            return [self.name or "the base rate"] if NO_ESTIMATE in self.exhibit["note"] else []
        return [f"{self.name} at {', '.join(map(repr, row))}" for row in cells.unique(maintain_order=True).rows()]


def table_name(axes: Iterable[Axis]) -> str:
    return ":".join(axis.name for axis in axes)


def layer_sum(tables: Iterable[RatingTable], layer: Layer, values: Values, height: int) -> Floats:
    used = [(table, getattr(table, layer)) for table in tables if getattr(table, layer).any()]
    total = np.zeros(height)

    def fill(rows: slice) -> None:
        for table, coefficients in used:
            step = max(_CHUNK_VALUES // coefficients.shape[1], 256)
            for start in range(rows.start, rows.stop, step):
                some = slice(start, min(start + step, rows.stop))
                total[some] += _part(table, coefficients, values, some)

    list(over_chunks(fill, height))
    return total


def _part(table: RatingTable, coefficients: Floats, values: Values, rows: slice) -> Floats:
    cells = np.zeros(1, np.intp)
    for axis in table.factors:
        cells = cells * axis.size + level_codes(axis, values)[rows]
    if not table.numbers:
        return coefficients[:, 0].take(cells)
    columns = row_products([axis.columns(values, rows) for axis in table.numbers])
    return np.einsum("ij,ij->i", columns, coefficients[cells])


def is_flagged(probe: Floats) -> np.ndarray:
    return np.abs(probe) > PROBE_TOLERANCE
