"""A table as the user sees it: relativities, intervals and exposure, at each level or at points along a number."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ratefit.actuarial.pricing.axes import Axis, FactorAxis, NumberAxis, level_codes
from ratefit.actuarial.pricing.loadings import Key, Loadings, check_cells, combined, kron, picks
from ratefit.actuarial.pricing.portfolio import Policies
from ratefit.actuarial.pricing.scheme import Scheme
from ratefit.actuarial.pricing.selection import Selection
from ratefit.actuarial.pricing.tables import ALIASED, NO_DATA, NO_ESTIMATE, RatingTable, is_flagged
from ratefit.arrays import Floats, Ints, Mask
from ratefit.caching import cached_property
from ratefit.formula.values import Numbers, to_series
from ratefit.partitions.parts import Parts
from ratefit.significance import critical_value

_COLUMNS = ("relativity", "indicated", "lower", "upper", "selected", "frequency", "severity", "exposure", "note")
# Where numbers cross, each is shown at about this many points.
_CROSSED_POINTS = 10

# Policies, and their exposure or zero where they have no price: as indicated, and in the final plan.
Priced = tuple[Policies, Floats, Floats]


@dataclass(frozen=True, eq=False)
class Cells:
    """The rows of one table's exhibit."""

    scheme: Scheme
    key: Key
    selections: Sequence[Selection] = ()

    @cached_property
    def points(self) -> list[Any]:
        points = [self._points(k, axis) for k, axis in enumerate(self.key)]
        check_cells(self.key, int(np.prod([len(each) for each in points], dtype=float)))
        return points

    def _points(self, place: int, axis: Axis) -> Any:
        if isinstance(axis, FactorAxis):
            return np.arange(axis.size)
        grid, crossed = self.scheme.grids[axis], sum(isinstance(each, NumberAxis) for each in self.key) > 1
        points = grid.points[:: len(grid.points) // _CROSSED_POINTS + 1 if crossed else 1]
        return np.union1d(points, [grid.base, grid.points[-1], *(each.cell[place] for each in self.selections)])

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.points))

    @cached_property
    def matrix(self) -> Any:
        """From the table's entries to the rows shown."""
        return kron(
            [
                picks(points, axis.size) if isinstance(axis, FactorAxis) else self._along(axis, points)
                for axis, points in zip(self.key, self.points)
            ]
        )

    def _along(self, axis: NumberAxis, points: Floats) -> Floats:
        return self.scheme.columns_at(axis, points) * (points != self.scheme.grids[axis].base)[:, None]

    @property
    def placer(self) -> Callable[[Policies], tuple[Ints, Mask]]:
        """It gives each policy's row, a number going to its nearest point; and whether it has one."""
        axes = [(axis, points, self.scheme.grids.get(axis)) for axis, points in zip(self.key, self.points)]

        def place(policies: Policies) -> tuple[Ints, Mask]:
            rows, placed = np.zeros(len(policies.exposure), np.intp), np.ones(len(policies.exposure), bool)
            for axis, points, grid in axes if len(rows) else ():
                if isinstance(axis, FactorAxis):
                    codes = level_codes(axis, policies.values)
                else:
                    assert grid is not None
                    numbers = grid.by_policy(axis.expressions[0], policies)
                    codes, placed = (
                        np.searchsorted((points[1:] + points[:-1]) / 2, numbers),
                        placed & ~np.isnan(numbers),
                    )
                rows = rows * len(points) + codes
            return rows, placed

        return place

    def exposures(self, priced: Parts[Priced] | None) -> Floats:
        """In each row: all of it, that with an indicated price, and that with a final one."""
        place, count = self.placer, self.matrix.shape[0]

        def own(part: Priced) -> Floats:
            rows, placed = place(part[0])
            return np.array([np.bincount(rows, each * placed, count) for each in (part[0].exposure, *part[1:])], float)

        return np.full((3, count), np.nan) if priced is None else priced.total(own)

    def labels(self, taken: Sequence[str] = _COLUMNS) -> list[pl.Series]:
        places = np.indices(self.shape).reshape(len(self.key), self.matrix.shape[0])
        series = []
        for axis, points, place in zip(self.key, self.points, places):
            name = f"{axis.name} (level)" if axis.name in taken else axis.name
            if isinstance(axis, FactorAxis):
                series.append(pl.Series(name, axis.levels).gather(place))
            else:
                series.append(to_series(Numbers(points[place], self.scheme.grids[axis].kind), name))
        return series

    def indicated(self, loadings: Sequence[Loadings], level: float, unpriced: Mask | None = None) -> dict[str, Floats]:
        """Relativities and their Wald limits. The models are taken as independent."""
        log, aliased, unbounded = (
            self.matrix @ combined(loadings, self.key, layer).ravel() for layer in ("log", "aliased", "unbounded")
        )
        unknown = is_flagged(unbounded) | (is_flagged(aliased) & (True if unpriced is None else unpriced))
        spread = critical_value(level) * np.sqrt(sum(each.variances(self.key, self.matrix) for each in loadings))
        log, spread = np.where(unknown, np.nan, log), np.where(is_flagged(aliased), np.nan, spread)
        with np.errstate(over="ignore"):
            return {"indicated": np.exp(log), "lower": np.exp(log - spread), "upper": np.exp(log + spread)}

    def selected(self) -> Floats:
        selected = np.full(self.shape, np.nan)
        for each in self.selections:
            selected[tuple(map(np.searchsorted, self.points, each.cell))] = each.relativity
        return selected.ravel()


def exhibit(
    cells: Cells, table: RatingTable, loadings: Sequence[Loadings], level: float, priced: Parts[Priced] | None
) -> pl.DataFrame:
    exposure, *with_price = cells.exposures(priced)
    before, after = (each == 0 for each in with_price)
    log, aliased, unbounded = (cells.matrix @ layer.ravel() for layer in (table.log, table.aliased, table.unbounded))
    open_cell = is_flagged(aliased) & after & (not table.numbers)
    empty = open_cell & (exposure == 0)
    lacking = ~empty & (is_flagged(unbounded) | open_cell)
    selected = cells.selected()
    relativity = np.where(np.isnan(selected), np.exp(np.where(empty | lacking, np.nan, log)), selected)
    columns = {"relativity": relativity, **cells.indicated(loadings, level, before), "selected": selected}
    if len(loadings) > 1:
        columns |= {each.part.role: cells.indicated([each], level, before)["indicated"] for each in loadings}
    notes = np.select([empty, lacking, is_flagged(aliased)], [NO_DATA, NO_ESTIMATE, ALIASED], "")
    return pl.DataFrame(
        [
            *cells.labels(),
            *(pl.Series(name, values, nan_to_null=True) for name, values in (columns | {"exposure": exposure}).items()),
            pl.Series("note", notes, pl.String).replace("", None),
        ]
    )
