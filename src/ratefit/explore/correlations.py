"""Matrices of Pearson's and Spearman's correlations, each pair on the rows where both are known."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import reduce
from itertools import combinations

import numpy as np

from ratefit.arrays import Floats
from ratefit.explore.ranks import Ranked
from ratefit.partitions.parts import Parts
from ratefit.threads import serial_blas, thread_map

_CHUNK = 1 << 17
_SAMPLE = 10_000


def pearson(parts: Parts[tuple[list[Floats], Floats | None]]) -> Floats:
    """From variables and their repeats. NaN marks a gap, and in the result a pair of which one does not vary."""
    *_, squares, products = parts.total(lambda part: _comoments(*part), _pooled)
    lengths = np.sqrt(np.where(squares > 0, squares, np.nan))
    matrix = (products / (lengths * lengths.T)).clip(-1, 1)
    np.fill_diagonal(matrix, 1)
    return matrix


def _comoments(variables: list[Floats], repeats: Floats | None) -> Floats:
    """Five matrices, whose [i, j] is about variable i on the rows that it shares with j.

    They are the count of rows, a centre, the mean less that centre, and the sums of squares and of products.
    """
    if repeats is not None:
        variables, repeats = [values[repeats > 0] for values in variables], repeats[repeats > 0]
    gappy = [bool(np.isnan(values.min(initial=0))) for values in variables]

    def correlate(chosen: list[int]) -> Floats:
        own = [variables[k] for k in chosen]
        if not any(gappy[k] for k in chosen):
            return _pearson(own, repeats)
        rows = ~(np.isnan(own[0]) | np.isnan(own[1]))
        return _pearson([values[rows] for values in own], None if repeats is None else repeats[rows])

    return _pairwise(gappy, correlate, (5,))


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
    matrix = _pairwise([each.has_gaps for each in variables], lambda chosen: _spearman([variables[k] for k in chosen]))
    np.fill_diagonal(matrix, 1)
    return matrix


def _pairwise(gappy: list[bool], correlate: Callable[[list[int]], Floats], layers: tuple[int, ...] = ()) -> Floats:
    """The variables with no gap go to `correlate` all at once, and the other pairs one by one."""
    count, whole = len(gappy), [k for k, gaps in enumerate(gappy) if not gaps]
    if len(whole) == count:
        return correlate(whole)
    matrix = np.zeros((*layers, count, count))
    if len(whole) > 1:
        matrix[..., np.array(whole)[:, None], whole] = correlate(whole)
    for i, j in combinations(range(count), 2):
        if gappy[i] or gappy[j]:
            pair = correlate([i, j])
            matrix[..., i, j], matrix[..., j, i] = pair[..., 0, 1], pair[..., 1, 0]
    return matrix


def _pearson(variables: list[Floats], repeats: Floats | None) -> Floats:
    found = np.zeros((5, len(variables), len(variables)))
    if not (size := len(variables[0])):
        return found
    # About a centre near the mean, a large offset costs no digits, and a constant becomes exactly zero.
    step = size // _SAMPLE + 1 if repeats is None else 1
    centres = [values[0] + np.average(values[::step] - values[0], weights=repeats) for values in variables]

    def fill(rows: slice, block: Floats) -> None:
        for out, values, centre in zip(block, variables, centres):
            np.subtract(values[rows], centre, out=out)
        block[-1] = 1

    sums = _products(fill, len(variables) + 1, size, repeats)
    found[0], found[1].T[:], found[2] = sums[-1, -1], centres, sums[:-1, -1:] / sums[-1, -1]
    found[4] = sums[:-1, :-1] - np.outer(sums[-1, :-1], sums[-1, :-1]) / sums[-1, -1]
    found[3].T[:] = found[4].diagonal()
    return found


def _spearman(variables: list[Ranked]) -> Floats:
    """A pair, or any number that have no gaps."""
    size = len(variables[0].codes)
    if size > _SAMPLE and sum(len(each.gaps) for each in variables if each.has_gaps) > 0.9 * size:
        rows = ~(np.isnan(variables[0].values) | np.isnan(variables[1].values))
        if np.count_nonzero(rows) < 0.1 * size:  # so few may crowd into some of the cells of a rough ranking
            return _spearman([each.exactly_on(rows) for each in variables])
    scores, squares = zip(*thread_map(lambda k: variables[k].scores(variables[k - 1]), range(len(variables)), size))

    def fill(rows: slice, block: Floats) -> None:
        for out, variable, own in zip(block, variables, scores):
            own.take(variable.codes[rows], out=out, mode="clip")

    return _scaled(_products(fill, len(variables), size, variables[0].repeats), np.array(squares))


def _products(fill: Callable[[slice, Floats], None], count: int, size: int, repeats: Floats | None) -> Floats:
    """The sums of products of `count` variables, which `fill` writes a chunk of rows at a time."""
    chunk = max(_CHUNK // count, 1 << 12)

    def add(start: int) -> Floats:
        rows, block = slice(start, start + chunk), np.empty((count, min(chunk, size - start)))
        fill(rows, block)
        if repeats is not None:
            block *= np.sqrt(repeats[rows])
        return np.dot(block, block.T)

    with serial_blas() if size > chunk else nullcontext():
        return reduce(np.add, thread_map(add, range(0, size, chunk), size), np.zeros((count, count)))


def _scaled(products: Floats, squares: Floats) -> Floats:
    lengths = np.sqrt(np.where(squares > 0, squares, np.nan))
    return (products / np.outer(lengths, lengths)).clip(-1, 1)
