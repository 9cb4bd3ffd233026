"""How a design's columns are stored, whatever its rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ratefit.arrays import Floats, Ints
from ratefit.caching import cached_property
from ratefit.design.gram import Gram


@dataclass(frozen=True)
class Slot:
    """In row i, `columns` hold table[codes[code, i]], times scales[scale, i] unless `scale` is -1.

    `table` is an array or, if large, a SciPy sparse array.
    """

    code: int
    scale: int
    columns: Ints
    table: Any

    @property
    def cells(self) -> int:
        return int(self.table.shape[0])


@dataclass(frozen=True)
class Change:
    """A change of basis: the `columns` of X are replaced by X · `vectors`."""

    columns: Ints
    vectors: Floats

    def undo(self, coefficients: Floats) -> Floats:
        """Coefficients of the new columns, as coefficients of the old."""
        result = coefficients.copy()
        result[self.columns] = 0
        return result + self.vectors @ coefficients[self.columns]

    def apply(self, coefficients: Floats) -> Floats:
        replaced = np.linalg.solve(self.vectors[self.columns], coefficients[self.columns])
        result = coefficients - self.vectors @ replaced
        result[self.columns] = replaced
        return result


@dataclass(frozen=True)
class Layout:
    """Each column is in one slot, or among the `dense` ones. If there are `wide` columns, they are the first slot.

    Products are in a working basis: the model's columns, less their `centres`, after any `change`. `extent` bounds
    the size of each working column's values.
    """

    slots: tuple[Slot, ...]
    dense: Ints
    wide: Ints
    extent: Floats
    centres: Floats
    intercept: bool
    change: Change | None = None

    @property
    def width(self) -> int:
        return len(self.extent)

    def to_model(self, coefficients: Floats) -> Floats:
        """From the working basis: one vector of coefficients, or a column of a matrix each."""
        result = coefficients.copy() if self.change is None else self.change.undo(coefficients)
        if self.intercept:
            result[0] -= self.centres @ result
        return result

    def to_working(self, coefficients: Floats) -> Floats:
        result = coefficients.copy()
        if self.intercept:
            result[0] += self.centres @ result
        return result if self.change is None else self.change.apply(result)

    @cached_property
    def starts(self) -> list[int]:
        """Where each slot's cells start among all cells, and then their number."""
        return [0, *np.cumsum([slot.cells for slot in self.slots], dtype=int).tolist()]

    @cached_property
    def slot_array(self) -> Ints:
        rows = [(slot.code, slot.scale, start, slot.cells) for slot, start in zip(self.slots, self.starts)]
        return np.array(rows, np.int64).reshape(-1, 4)

    @cached_property
    def pairs(self) -> Ints:
        """Each pair of slots, with the start and end of its cross-tabulation."""
        rows, end = [], 0
        for a, first in enumerate(self.slots):
            for b, second in enumerate(self.slots[a:], a):
                start, end = end, end + first.cells * (1 if first.code == second.code else second.cells)
                rows.append((a, b, start, end))
        return np.array(rows, np.int64).reshape(-1, 4)

    @property
    def crossed_cells(self) -> int:
        return int(self.pairs[-1, 3]) if self.slots else 0

    @cached_property
    def rest(self) -> Ints:
        return np.delete(np.arange(self.width), self.wide)

    def to_cells(self, coefficients: Floats) -> Floats:
        """Each cell's part of X · coefficients."""
        parts = [slot.table @ coefficients[slot.columns] for slot in self.slots]
        return np.ascontiguousarray(np.concatenate(parts)) if parts else coefficients[:0]

    def from_cells(self, by_cell: Floats, by_dense: Floats) -> Floats:
        """X'v, from the sums of v by cell and its products with the dense columns."""
        result = np.zeros((self.width, *by_dense.shape[1:]))
        result[self.dense] = by_dense
        for slot, start in zip(self.slots, self.starts):
            result[slot.columns] = slot.table.T @ by_cell[start : start + slot.cells]
        return result

    def gram(self, crossed: Floats, cell_by_dense: Floats, dense_by_dense: Floats) -> Gram:
        """X'WX, from the weighted cross-tabulations and the weighted products with the dense columns."""
        wide, rest = self.wide, self.rest
        place = np.zeros(self.width, np.intp)
        place[rest] = np.arange(len(rest))
        diagonal, cross, core = np.zeros(len(wide)), np.zeros((len(wide), len(rest))), np.zeros((len(rest),) * 2)
        with_dense = self.from_cells(cell_by_dense.T, dense_by_dense)
        cross[:, place[self.dense]] = with_dense[wide]
        core[:, place[self.dense]] = with_dense[rest]
        core[place[self.dense]] = with_dense[rest].T
        for a, b, start, end in self.pairs.tolist():
            first, second, counts = self.slots[a], self.slots[b], crossed[start:end]
            if len(wide) and a == b == 0:
                diagonal = first.table.T @ counts
                continue
            if first.code == second.code:
                block = first.table.T @ (second.table * counts[:, None])
                block = block if isinstance(block, np.ndarray) else block.toarray()
            else:
                block = first.table.T @ (counts.reshape(first.cells, second.cells) @ second.table)
            rows, columns = place[first.columns], place[second.columns]
            if len(wide) and a == 0:
                cross[:, columns] = block
            else:
                core[rows[:, None], columns] = block
                core[columns[:, None], rows] = block.T
        return Gram(wide, rest, diagonal, cross, core)
