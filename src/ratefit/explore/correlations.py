"""Matrices of Pearson's and Spearman's correlations, each pair on the rows where both are known."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import reduce
from itertools import combinations

import numpy as np

from ratefit.arrays import Floats, Mask
from ratefit.design.chunks import over_chunks
from ratefit.explore.ranks import Ranked
from ratefit.explore.samples import dot
from ratefit.partitions.parts import Parts
from ratefit.short_jobs import worth_importing
from ratefit.threads import serial_blas, thread_map

_CHUNK = 1 << 13
_TASK = 1 << 17
_FEW, _ROWS_WORTH_NUMBA = 8, 1 << 16
_SAMPLE = 10_000
_CENTRING = 2_000


def pearson(parts: Parts[tuple[list[Floats], Floats | None]]) -> Floats:
    """From variables and their repeats. NaN marks a gap, and in the result a pair of which one does not vary."""
    *_, squares, products = parts.total(lambda part: comoments(*part), _pooled)
    matrix = _scaled(products, squares)
    np.fill_diagonal(matrix, 1)
    return matrix


def comoments(variables: list[Floats], repeats: Floats | None) -> Floats:
    """Five matrices, whose [i, j] is about variable i on the rows that it shares with j.

    They are the count of rows, a centre, the mean less that centre, and the sums of squares and of products.
    """
    if repeats is not None:
        variables, repeats = [values[repeats > 0] for values in variables], repeats[repeats > 0]
    found, doubtful = _about_centres(variables, repeats)
    for i, j in zip(*doubtful.nonzero()):
        if i < j:
            rows = ~(np.isnan(variables[i]) | np.isnan(variables[j]))
            pair, _ = _about_centres(
                [variables[i][rows], variables[j][rows]], None if repeats is None else repeats[rows]
            )
            found[:, i, j], found[:, j, i] = pair[:, 0, 1], pair[:, 1, 0]
    return found


def _about_centres(variables: list[Floats], repeats: Floats | None) -> tuple[Floats, Mask]:
    """`comoments`, and the pairs for which so little is left without their gaps that rounding may matter."""
    count, size = len(variables), len(variables[0])
    centres = np.array([_centre(values, repeats) for values in variables])
    if repeats is None and count <= _FEW and size > worth_importing(_ROWS_WORTH_NUMBA):
        n, sums, squares, products = _pair_by_pair(variables, centres)
    else:
        n, sums, squares, products = _less_gaps(variables, centres, repeats)
    shift = sums / np.where(n > 0, n, 1)
    whole, squares = squares.diagonal()[:, None], squares - sums * shift
    doubtful = ~(squares > 1e-3 * whole) & (n < (size if repeats is None else repeats.sum()) - 0.5)
    found = np.array([n, centres.repeat(count).reshape(count, -1), shift, squares, products - sums * shift.T])
    return found, doubtful | doubtful.T


def _pair_by_pair(variables: list[Floats], centres: Floats) -> Floats:
    """For each pair's own rows: their count, and the sums of distances from the centres, of squares and of products."""
    from ratefit.explore.kernels import pair_sums

    def add(rows: slice) -> Floats:
        block = np.empty((len(variables), rows.stop - rows.start))
        for out, values, centre in zip(block, variables, centres):
            np.subtract(values[rows], centre, out=out)
        return pair_sums(block)

    return reduce(np.add, over_chunks(add, len(variables[0]), _ROWS_WORTH_NUMBA))


def _less_gaps(variables: list[Floats], centres: Floats, repeats: Floats | None) -> Floats:
    """The same from one product of matrices, less what the rows with gaps add. That suits many variables."""

    def add(rows: slice, block: Floats) -> Floats:
        """The sums of products; then the sums and the sums of squares of each row of the block, at each one's gaps."""
        for out, values, centre in zip(block, variables, centres):
            np.subtract(values[rows], centre, out=out)
        block[-1] = 1
        if repeats is not None:
            block *= np.sqrt(repeats[rows])
        sums = np.zeros((4, len(block), len(block)))
        for j in np.isnan(block.min(axis=1)).nonzero()[0]:
            lost = block.take(gaps := np.isnan(block[j]).nonzero()[0], axis=1)
            lost[unknown := np.isnan(lost)] = 0
            sums[1:, :, j] = lost @ lost[-1], np.vecdot(lost, lost), unknown @ lost[-1] ** 2
            block[j, gaps] = 0
        sums[0] = _products(block)
        return sums

    products, lost, lost_squares, both = _summed(add, len(variables) + 1, len(variables[0]), (4,))
    both, gaps = both[:-1, :-1], lost[-1, :-1]
    # A variable's gaps are zero by the time that a later one's are looked at, so each pair is counted once.
    both = np.tril(both) + np.tril(both, -1).T if gaps.any() else both
    n, sums = products[-1, -1] - gaps - gaps[:, None] + both, products[:-1, -1:] - lost[:-1, :-1]
    return np.array([n, sums, products.diagonal()[:-1, None] - lost_squares[:-1, :-1], products[:-1, :-1]])


def _centre(values: Floats, repeats: Floats | None) -> float:
    """About a value near the mean, a large offset costs no digits, and a constant becomes exactly zero."""
    some = values[:: len(values) // _CENTRING + 1] if repeats is None else values
    if not len(some):
        return 0.0
    steps = some - some[0]
    centre = float(some[0] + (steps.sum() / len(some) if repeats is None else dot(steps, repeats) / repeats.sum()))
    if centre == centre:
        return centre
    known = np.isfinite(some)
    return 0.0 if known.all() else _centre(some[known], None if repeats is None else repeats[known])


def _pooled(first: Floats, second: Floats) -> Floats:
    """Chan's formulas for the comoments of two sets of rows together."""
    first, second = np.where(first[0] >= second[0], [first, second], [second, first])
    (own, centre, shift), n = first[:3], first[0] + second[0]
    share = second[0] / np.where(n > 0, n, 1)
    apart = (second[1] - centre) + (second[2] - shift)
    between = own * share * np.array([apart * apart, apart * apart.T])
    return np.array([n, centre, shift + share * apart, *(first[3:] + second[3:] + between)])


def spearman(variables: list[Ranked]) -> Floats:
    """Pearson's correlation of the ranks, which for each pair are those among its own rows."""
    count, whole = len(variables), [k for k, each in enumerate(variables) if not each.has_gaps]
    matrix = np.zeros((count, count))
    if len(whole) > 1:
        matrix[np.array(whole)[:, None], whole] = _spearman([variables[k] for k in whole])
    for i, j in combinations(range(count), 2):
        if variables[i].has_gaps or variables[j].has_gaps:
            matrix[i, j] = matrix[j, i] = _spearman([variables[i], variables[j]])[0, 1]
    np.fill_diagonal(matrix, 1)
    return matrix


def _spearman(variables: list[Ranked]) -> Floats:
    """A pair, or any number that have no gaps."""
    size = len(variables[0].codes)
    if size > _SAMPLE and sum(len(each.gaps) for each in variables if each.has_gaps) > 0.9 * size:
        rows = ~(np.isnan(variables[0].values) | np.isnan(variables[1].values))
        if np.count_nonzero(rows) < 0.1 * size:  # so few may crowd into some of the cells of a rough ranking
            return _spearman([each.exactly_on(rows) for each in variables])
    scores, squares = zip(*thread_map(lambda k: variables[k].scores(variables[k - 1]), range(len(variables)), size))

    def add(rows: slice, block: Floats) -> Floats:
        for out, variable, own in zip(block, variables, scores):
            own.take(variable.codes[rows], out=out, mode="clip")
        if (repeats := variables[0].repeats) is not None:
            block *= np.sqrt(repeats[rows])
        return _products(block)

    return _scaled(_summed(add, len(variables), size), np.array(squares)[:, None])


def _summed(add: Callable[[slice, Floats], Floats], count: int, size: int, layers: tuple[int, ...] = ()) -> Floats:
    """The total of what `add` gives for each chunk of rows, in a block with room for `count` variables."""

    def several(first: int) -> Floats:
        block, total = np.empty((count, min(_CHUNK, size - first))), np.zeros((*layers, count, count))
        for start in range(first, min(first + _TASK, size), _CHUNK):
            total += add(slice(start, start + _CHUNK), block[:, : size - start])
        return total

    with serial_blas() if count > _FEW and size > _TASK else nullcontext():
        return reduce(np.add, thread_map(several, range(0, size, _TASK), size), np.zeros((*layers, count, count)))


def _products(block: Floats) -> Floats:
    """BLAS multiplies matrices of a few long rows slowly."""
    return block @ block.T if len(block) > _FEW else np.vecdot(block[:, None], block)


def _scaled(products: Floats, squares: Floats) -> Floats:
    lengths = np.sqrt(np.where(squares > 0, squares, np.nan))
    return np.minimum(np.maximum(products / (lengths * lengths.T), -1), 1)
