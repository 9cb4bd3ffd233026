"""Rows of a model matrix that is never built, and their products."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ratefit.arrays import Floats, Ints, Mask
from ratefit.design.layout import Change, Layout
from ratefit.short_jobs import worth_importing
from ratefit.threads import serial_blas, thread_map

# A chunk's arrays should stay in cache, yet take long enough that threads seldom wait for the interpreter.
_CHUNK_ROWS = 1 << 17
_CHUNK_VALUES = 1 << 18
_ROWS_WORTH_DIVIDING = 4096


def even_slices(start: int, stop: int, count: int) -> list[slice]:
    edges = [start + (stop - start) * k // count for k in range(count + 1)]
    return [slice(a, b) for a, b in zip(edges, edges[1:])]  # noqa: RUF007


@dataclass(frozen=True)
class Design:
    """`codes`, `scales` and `dense` each have a column for every row of data. Products are in the working basis."""

    layout: Layout
    codes: NDArray[np.uint16]
    scales: Floats
    dense: Floats

    def __len__(self) -> int:
        return int(self.dense.shape[1])

    def take(self, rows: Ints) -> "Design":
        arrays: tuple[Any, ...] = (self.codes, self.scales, self.dense)
        taken: list[Any] = [np.empty((len(array), len(rows)), array.dtype) for array in arrays]
        lines = [pair for array, out in zip(arrays, taken) for pair in zip(array, out)]
        list(thread_map(lambda pair: pair[0].take(rows, out=pair[1], mode="wrap"), lines, len(rows)))
        return Design(self.layout, *taken)

    def for_columns(self, active: Mask) -> "Design":
        """Without the other dense columns, which would cost most of a pass. It serves fits of these alone."""
        kept = active[self.layout.dense]
        if kept.all():
            return self
        return Design(replace(self.layout, dense=self.layout.dense[kept]), self.codes, self.scales, self.dense[kept])

    def chunks(self, rows: slice, width: int = 0) -> Iterator[slice]:
        size = min(_CHUNK_ROWS, max(256, _CHUNK_VALUES // max(len(self.dense), width, 1)))
        yield from even_slices(rows.start, rows.stop, max(1, round((rows.stop - rows.start) / size)))

    def _run(self, kernel: str, rows: slice, *arguments: Any) -> None:
        if self.layout.slots:
            from ratefit.design import kernels  # importing numba takes longer than a small fit does

            getattr(kernels, kernel)(self.codes, self.scales, self.layout.slot_array, rows.start, *arguments)

    def multiplier(self, coefficients: Floats) -> Callable[[slice], Floats]:
        """A function from a chunk of rows to X · coefficients, which are one vector or the columns of a matrix."""
        by_cell, by_dense = self.layout.to_cells(coefficients), coefficients[self.layout.dense]

        def product(rows: slice) -> Floats:
            if len(by_dense) == 1:  # BLAS is slow at this shape
                out = np.multiply.outer(self.dense[0, rows], by_dense[0])
            else:
                out = self.dense[:, rows].T @ by_dense
            self._run("gather" if coefficients.ndim == 1 else "gather_rows", rows, by_cell, out)
            return out

        return product

    def transposed_sums(self) -> list[Floats]:
        """Zeros for `add_transposed`. `Layout.from_cells` turns the totals into X'v."""
        return [np.zeros(self.layout.starts[-1]), np.zeros(len(self.dense))]

    def add_transposed(self, sums: list[Floats], rows: slice, values: Floats) -> None:
        self._run("scatter", rows, _plain(values)[None], sums[0][None])
        # `@` would hold the interpreter's lock for so small a result.
        sums[1] += np.vecdot(self.dense[:, rows], values)

    def gram_sums(self) -> list[Floats]:
        """Zeros for `add_gram`. `Layout.gram` turns the totals into X'WX."""
        dense = len(self.dense)
        return [
            np.zeros(self.layout.crossed_cells),
            np.zeros((dense, self.layout.starts[-1])),
            np.zeros((dense, dense)),
        ]

    def add_gram(self, sums: list[Floats], rows: slice, weights: Floats) -> None:
        weights, dense = _plain(weights), self.dense[:, rows]
        self._run("cross", rows, self.layout.pairs, weights, sums[0])
        if not len(dense):
            return
        if len(dense) <= 3:
            weighted = dense * weights
            self._run("scatter", rows, weighted, sums[1])
            sums[2] += np.einsum("ji,ki->jk", weighted, dense)
            return
        self._run("scatter_columns", rows, self.dense, weights, sums[1])
        if weights.min(initial=0) >= 0:
            rooted = dense * np.sqrt(weights)
            sums[2] += np.dot(rooted, rooted.T)  # BLAS halves the work for a matrix times its own transpose
        else:
            sums[2] += np.dot(dense * weights, dense.T)

    def each_chunk(self, work: Callable[[slice], None], width: int = 0) -> None:
        """Call `work` on all the chunks, on every core."""

        def run(partition: slice) -> None:
            for rows in self.chunks(partition, width):
                work(rows)

        is_divided = len(self) > worth_importing(_ROWS_WORTH_DIVIDING)
        partitions = even_slices(0, len(self), 2 * (len(self) // (2 * _CHUNK_ROWS) + 1) if is_divided else 1)
        with serial_blas() if len(partitions) > 1 else nullcontext():  # which would import SciPy for a few rows
            list(thread_map(run, partitions, len(self) * max(1, width // 8)))

    def times(self, coefficients: Floats) -> Floats:
        """X · coefficients for all rows."""
        product, out = self.multiplier(coefficients), np.empty((len(self), *coefficients.shape[1:]))
        self.each_chunk(lambda rows: out.__setitem__(rows, product(rows)), out[:1].size)
        return out

    def squared_norms(self, root: Floats, diagonal: Floats) -> Floats:
        """x'(root · root' + diag(diagonal))x for each row x. The diagonal may cover only one factor's dummies."""
        out = self.times(diagonal) if diagonal.any() else np.zeros(len(self))
        product = self.multiplier(root)

        def add(rows: slice) -> None:
            block = product(rows)
            out[rows] += np.einsum("ij,ij->i", block, block)

        self.each_chunk(add, root.shape[1])
        return out

    def rebased(self, change: Change) -> "Design":
        """With the change's columns stored dense. It applies to a design that has had none."""
        layout, fresh = self.layout, self.times(change.vectors).T
        slots = []
        for slot in layout.slots:
            stay = np.flatnonzero(~np.isin(slot.columns, change.columns))
            slots.append(replace(slot, columns=slot.columns[stay], table=slot.table[:, stay]))
        stay = np.flatnonzero(~np.isin(layout.dense, change.columns))
        extent = layout.extent.copy()
        extent[change.columns] = np.abs(fresh).max(axis=1, initial=0)
        dense = np.concatenate([layout.dense[stay], change.columns])
        layout = replace(layout, slots=tuple(slots), dense=dense, extent=extent, change=change)
        return Design(layout, self.codes, self.scales, np.ascontiguousarray(np.concatenate([self.dense[stay], fresh])))


def _plain(values: Floats) -> Floats:
    """Contiguous and writable, so that each kernel is compiled for one signature."""
    return values if values.flags.writeable and values.flags.c_contiguous else values.copy()
