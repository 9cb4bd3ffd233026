"""The compiled loops over rows of codes: products, and the pivots of the simplex method, which call them.

`slots` has a row for each slot: its row of `codes`, its row of `scales` (or -1), its first cell and its number
of cells. Kernels work on the rows from `start` on, as many as their per-row argument holds.
"""

import heapq
from typing import Any

import numpy as np

from ratefit.compiling import kernel

# Neighbouring rows often share a cell. Giving each cell this many sums keeps one addition from waiting for the last.
LANES = 4


@kernel
def gather(codes: Any, scales: Any, slots: Any, start: int, table: Any, out: Any) -> None:
    """out[i] += table[cell] · scale, over slots."""
    stop = start + len(out)
    for s in range(len(slots)):
        code, values = codes[slots[s, 0], start:stop], table[slots[s, 2] :]
        if slots[s, 1] < 0:
            for i in range(len(out)):
                out[i] += values[code[i]]
        else:
            scale = scales[slots[s, 1], start:stop]
            for i in range(len(out)):
                out[i] += values[code[i]] * scale[i]


@kernel
def gather_rows(codes: Any, scales: Any, slots: Any, start: int, table: Any, out: Any) -> None:
    """out[i, :] += table[cell, :] · scale, over slots."""
    for i in range(out.shape[0]):
        for s in range(len(slots)):
            cell = np.uint64(slots[s, 2] + codes[slots[s, 0], start + i])
            scale = 1.0 if slots[s, 1] < 0 else scales[slots[s, 1], start + i]
            for j in range(out.shape[1]):
                out[i, j] += table[cell, j] * scale


@kernel
def add_by_cell(code: Any, values: Any, out: Any) -> None:
    """out[cell] += values[i]."""
    lanes = np.zeros((len(out), LANES))
    for step in range(len(values) // LANES):
        for lane in range(LANES):
            i = np.uint64(step * LANES + lane)
            lanes[code[i], lane] += values[i]
    for last in range(len(values) // LANES * LANES, len(values)):
        lanes[code[last], 0] += values[last]
    for cell in range(len(out)):
        for lane in range(LANES):
            out[cell] += lanes[cell, lane]


@kernel
def times_scale(scales: Any, scale: int, start: int, values: Any) -> Any:
    if scale < 0:
        return values
    factor, out = scales[scale, start:], np.empty(len(values))
    for i in range(len(values)):
        out[i] = values[i] * factor[i]
    return out


@kernel
def scatter(codes: Any, scales: Any, slots: Any, start: int, values: Any, out: Any) -> None:
    """out[j, cell] += values[j, i] · scale, over slots."""
    for j in range(values.shape[0]):
        for s in range(len(slots)):
            scaled = times_scale(scales, slots[s, 1], start, values[j])
            add_by_cell(codes[slots[s, 0], start:], scaled, out[j, slots[s, 2] : slots[s, 2] + slots[s, 3]])


@kernel
def scatter_columns(codes: Any, scales: Any, slots: Any, start: int, dense: Any, weights: Any, out: Any) -> None:
    """out[j, cell] += dense[j, i] · weights[i] · scale, over slots. Four columns at a time share the work of a row."""
    spare = np.zeros(out.shape[1])
    for j in range(0, len(dense), 4):
        b, c, d = min(j + 1, len(dense) - 1), min(j + 2, len(dense) - 1), min(j + 3, len(dense) - 1)
        x0, x1, x2, x3 = dense[j, start:], dense[b, start:], dense[c, start:], dense[d, start:]
        for s in range(len(slots)):
            code, weight = codes[slots[s, 0], start:], times_scale(scales, slots[s, 1], start, weights)
            first = slots[s, 2]
            sum0, sum1 = out[j, first:], out[b, first:] if b > j else spare
            sum2, sum3 = out[c, first:] if c > b else spare, out[d, first:] if d > c else spare
            for i in range(len(weight)):
                cell, w = code[i], weight[i]
                sum0[cell] += w * x0[i]
                sum1[cell] += w * x1[i]
                sum2[cell] += w * x2[i]
                sum3[cell] += w * x3[i]


@kernel
def cross(codes: Any, scales: Any, slots: Any, start: int, pairs: Any, weights: Any, out: Any) -> None:
    """Weighted cross-tabulations. `pairs` holds two slots, and where their table starts and ends in `out`.

    Two slots on one code have a diagonal table, and only the diagonal is kept.
    """
    for p in range(len(pairs)):
        a, b, sums = pairs[p, 0], pairs[p, 1], out[pairs[p, 2] : pairs[p, 3]]
        weight = times_scale(scales, slots[b, 1], start, times_scale(scales, slots[a, 1], start, weights))
        first, second, stride = codes[slots[a, 0], start:], codes[slots[b, 0], start:], np.uint64(slots[b, 3])
        if slots[a, 0] == slots[b, 0]:
            add_by_cell(first, weight, sums)
        else:
            for i in range(len(weight)):
                sums[first[i] * stride + second[i]] += weight[i]


@kernel
def cluster_products(
    codes: Any, scales: Any, slots: Any, table: Any, dense: Any, scores: Any, order: Any, ends: Any, out: Any
) -> None:
    """The sum over clusters of s s', where s is the sum of score · x over the rows order[ends[g]:ends[g + 1]].

    `table` is the cells' columns as a compressed sparse matrix, and `dense` is (columns, values). Each product
    goes into one of its two places in `out`, so the result is out + out', less the diagonal.
    """
    pointers, columns, entries = table
    dense_columns, dense_values = dense
    sums = np.zeros(len(out))
    touched, seen = np.empty(len(out) + 1, np.uint32), np.zeros(len(out), np.bool_)
    for g in range(len(ends) - 1):
        count = len(dense_columns)
        for j in range(count):
            touched[j] = dense_columns[j]
        for place in range(ends[g], ends[g + 1]):
            i = np.uint64(order[place])
            for j in range(len(dense_columns)):
                sums[dense_columns[j]] += scores[i] * dense_values[j, i]
            for s in range(len(slots)):
                cell = slots[s, 2] + codes[slots[s, 0], i]
                score = scores[i] if slots[s, 1] < 0 else scores[i] * scales[slots[s, 1], i]
                for k in range(pointers[cell], pointers[cell + 1]):
                    column = columns[k]
                    touched[count] = column
                    count += not seen[column]
                    seen[column] = True
                    sums[column] += score * entries[k]
        for a in range(count):
            first = touched[a]
            for b in range(a, count):
                out[first, touched[b]] += sums[first] * sums[touched[b]]
            sums[first], seen[first] = 0.0, False


@kernel
def _times(matrix: Any, coefficients: Any, out: Any) -> None:
    """out = X · coefficients, where `matrix` is a `solver.products.Parts`."""
    codes, scales, slots, pointers, columns, entries, dense_columns, dense = matrix
    for i in range(len(out)):
        out[i] = 0.0
    for j in range(len(dense_columns)):
        coefficient, values = coefficients[dense_columns[j]], dense[j]
        for i in range(len(out)):
            out[i] += coefficient * values[i]
    by_cell = np.zeros(len(pointers) - 1)
    for cell in range(len(by_cell)):
        for k in range(pointers[cell], pointers[cell + 1]):
            by_cell[cell] += entries[k] * coefficients[columns[k]]
    gather(codes, scales, slots, np.int64(0), by_cell, out)


@kernel
def _add_row(matrix: Any, i: int, multiple: float, out: Any) -> None:
    """out += multiple · X[i]."""
    codes, scales, slots, pointers, columns, entries, dense_columns, dense = matrix
    for j in range(len(dense_columns)):
        out[dense_columns[j]] += multiple * dense[j, i]
    for s in range(len(slots)):
        cell = slots[s, 2] + codes[slots[s, 0], i]
        scaled = multiple if slots[s, 1] < 0 else multiple * scales[slots[s, 1], i]
        for k in range(pointers[cell], pointers[cell + 1]):
            out[columns[k]] += scaled * entries[k]


@kernel
def place_rows(
    matrix: Any, y: Any, beta: Any, hairs: Any, rounding: float, slack: float, residuals: Any, sides: Any
) -> None:
    """Work out `residuals` afresh, but for the infinite ones, and the `sides` (1 or -1) of the fit that rows are on.

    A row within `rounding` of the fit, or past it by no more than `slack`, keeps its side and is a hair away.
    """
    fitted = np.empty(len(y))
    _times(matrix, beta, fitted)
    for i in range(len(y)):
        residual = np.inf if residuals[i] == np.inf else y[i] - fitted[i]
        residuals[i] = sides[i] * hairs[i] if -slack <= residual * sides[i] <= rounding else residual
        sides[i] = 1.0 if residuals[i] > 0 else -1.0


@kernel
def _choose_edge(
    edges: Any, basis: Any, weights: Any, slope: Any, squares: Any, preferred: Any, flat: float
) -> tuple[int, float, float]:
    """The steepest edge down; or else an empty place in the basis; or else the flat edge that is most `preferred`.

    Gives its place, its way (1 or -1) and how fast the loss falls along it. If there is none, the place is -1 and
    the rate is that of the least steep edge up.
    """
    tilts, lengths, gains = np.zeros(len(basis)), np.zeros(len(basis)), np.zeros(len(basis))
    for j in range(len(basis)):
        row, pull, square, preference = edges[j], slope[j], squares[j], preferred[j]
        for k in range(len(basis)):
            tilts[k] += pull * row[k]
            lengths[k] += square * row[k] * row[k]
            gains[k] += preference * row[k]
    best, choice, flattest = (0, 0.0), (-1, 0.0, 0.0), -np.inf
    for k in range(len(basis)):
        half = 0.0 if basis[k] < 0 else weights[basis[k]] / 2
        way, excess = 1.0 if tilts[k] > half else -1.0, abs(tilts[k] - half) - half
        flattest = max(flattest, excess)
        if excess > flat:
            merit = (3, (excess - flat) / np.sqrt(lengths[k]))
        elif basis[k] < 0:
            merit = (2, 0.0)
        else:
            merit = (int(excess >= -flat and way * gains[k] > 1e-12), way * gains[k])
        if merit[0] and merit > best:
            best, choice = merit, (k, way, excess)
    return choice if best[0] else (-1, 0.0, flattest)


@kernel
def _rows_met(change: Any, residuals: Any, weights: Any, fall: float, speeds: Any) -> Any:
    """The rows that a moving fit meets until they have used up the loss's rate of `fall`; none if they never do.

    They come as a heap of (speed, row), with the last to be met on top.
    """
    for i in range(len(change)):
        change[i] = change[i] if abs(change[i]) >= 1e-11 else 0.0
        speeds[i] = change[i] / residuals[i]
    met, total, least = [(0.0, 0) for _ in range(0)], 0.0, 0.0
    for i in range(len(speeds)):
        if speeds[i] > least:
            heapq.heappush(met, (speeds[i], i))
            total += abs(change[i]) * weights[i]
            while total >= fall:
                least, last = met[0]
                without = total - abs(change[last]) * weights[last]
                if without < fall or len(met) == 1:
                    break
                heapq.heappop(met)
                total = without
    if least == 0:
        met.clear()
    return met


@kernel
def _exchange(edges: Any, place: int, row: Any) -> None:
    """Keep `edges` the inverse of the basis, as `row` takes that place in it."""
    along = np.zeros(len(row))
    for j in range(len(row)):
        if row[j] != 0:
            for k in range(len(row)):
                along[k] += row[j] * edges[j, k]
    for j in range(len(row)):
        entry = edges[j, place] / along[place]
        for k in range(len(row)):
            edges[j, k] -= entry * along[k]
        edges[j, place] = entry


@kernel
def pivot(
    matrix: Any, rows: Any, vertex: Any, slope: Any, squares: Any, preferred: Any, limits: Any
) -> tuple[int, bool]:
    """Move a quantile regression's `vertex` until no edge is worth following; `solver.simplex` explains the terms.

    Gives the number of pivots, or -1 if they stall, and whether the last vertex has a flat edge.
    """
    weights, hairs, residuals, sides = rows
    beta, basis, edges = vertex
    flat, rounding, least_length, most_pivots = limits
    change, speeds, edge = np.empty(len(sides)), np.empty(len(sides)), np.empty(len(beta))
    for pivots in range(most_pivots):
        place, way, excess = _choose_edge(edges, basis, weights, slope, squares, preferred, flat)
        if place < 0:
            return pivots, excess >= -flat
        for j in range(len(edge)):
            edge[j] = way * edges[j, place]
        _times(matrix, edge, change)
        met = _rows_met(change, residuals, weights, excess - flat, speeds)
        if len(met) == 0:
            break
        entering, leaving = met[0][1], basis[place]
        length = residuals[entering] / change[entering]
        for _, i in met:
            if i != entering or sides[i] < 0:
                sides[i] = -sides[i]
                _add_row(matrix, i, sides[i] * weights[i], slope)
        if leaving >= 0:
            residuals[leaving], change[leaving], sides[leaving] = 0.0, way, -way
            _add_row(matrix, leaving, min(-way, 0.0) * weights[leaving], slope)
        basis[place], residuals[entering] = entering, np.inf
        tie = rounding if length > least_length else 0.0
        for i in range(len(sides)):
            residual = residuals[i] - length * change[i]
            residuals[i] = residual if residual * sides[i] > tie else sides[i] * hairs[i]
        for j in range(len(beta)):
            beta[j] += length * edge[j]
        row = np.zeros(len(beta))
        _add_row(matrix, entering, 1.0, row)
        _exchange(edges, place, row)
    return -1, False
