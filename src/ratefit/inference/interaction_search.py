"""Score tests of every two-way interaction that a model lacks."""

import math
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import polars as pl

from ratefit.arrays import Floats, Ints
from ratefit.data.table import frame_table
from ratefit.design.layout import Layout
from ratefit.errors import RatefitError, listed, warn
from ratefit.formula.coding import Coding, Variable
from ratefit.formula.syntax import Node, column_node
from ratefit.formula.terms import label
from ratefit.formula.values import Column, Curve, Factor
from ratefit.inference.diagnostics import any_fit_of
from ratefit.inference.scope import beyond
from ratefit.inference.single_terms import deviance_test, table
from ratefit.model.fit import AnyFit, Fit
from ratefit.model.model import Model
from ratefit.model.sample import Sample
from ratefit.partitions.parts import added
from ratefit.progress import with_progress
from ratefit.solver.inverse import Inverse

MAX_COLUMNS = 2_000
# A cell is thin if its total's excess kurtosis is above this, as a Poisson count's is below two expected claims.
_MOST_KURTOSIS = 0.5
_MOST_CELLS = 4_000_000
_CELLS = column_node("(cells)")


def interactions(model: Model) -> pl.DataFrame:
    """Each pair of the model's main effects that it does not cross, the most significant first. Nothing is refitted.

    Columns: `term`, `df`, `statistic`, `p_value`, `p_adjusted` (Holm's, for the number of pairs), and the number of
    `thin_cells`, which have too little experience for the test and get no effect of their own.
    """
    fit = any_fit_of(model, "interactions", shrunk=True)
    terms = fit.sample.coding.terms.terms
    pairs = beyond(list(combinations((term[0] for term in terms if len(term) == 1), 2)), terms)
    if not pairs:
        raise RatefitError("The model has no two main effects that it does not cross already.")
    search, rows, skipped = _Search(fit), [], []
    for pair in with_progress(pairs, "Interactions"):
        if (found := search.score(pair)) is None:
            skipped.append(label(pair))
        elif found[1]:
            statistic, df, thin = found
            test = deviance_test(statistic, df, model.dispersion, model.df_test)
            excess = (statistic / model.dispersion - df) / np.sqrt(df)  # orders the p-values that round to zero
            rows.append((label(pair), df, test.statistic, test.p_value, thin, excess))
    if skipped:
        warn(f"{listed(skipped)} would need more than {MAX_COLUMNS:,} coefficients, and went untested. Merge levels.")
    if not rows:
        raise RatefitError("No interaction can be tested: the cells are too thin, too many, or already fitted.")
    rows.sort(key=lambda row: (row[3], -row[5]))
    adjusted = np.minimum(np.maximum.accumulate([row[3] * (len(rows) - k) for k, row in enumerate(rows)]), 1)
    ranked: list[tuple[object, ...]] = [(*row[:4], p, row[4]) for row, p in zip(rows, adjusted)]
    return table(ranked, "term", "df", "statistic", "p_value", "p_adjusted", "thin_cells")


@dataclass(frozen=True)
class _Rows:
    sample: Sample
    information: Floats
    scores: Floats
    experience: Floats

    @classmethod
    def of(cls, fit: Fit) -> "_Rows":
        means, weights = fit.means, fit.sample.response.total_weights
        gain = means.gain(weights)
        scores = (fit.sample.response.y - means.mu) * (1 if gain is None else gain)
        variance = means.variance()
        experience = variance if fit.family.is_binomial else means.mu**2 / np.maximum(variance, 1e-300)
        sample = replace(fit.sample, table=frame_table(pl.DataFrame()))  # which need not be kept again
        return cls(sample, np.array(means.information(gain)), scores, experience * (1 if weights is None else weights))

    def cells(self, factors: dict[Node, int]) -> Ints:
        """A number for each row's combination of these factors, which have so many levels."""
        codes = np.zeros(self.sample.size, np.int64)
        for node, levels in factors.items():
            factor = self.sample.values[node]
            assert isinstance(factor, Factor)
            codes = codes * levels + factor.codes
        return codes


class _Search:
    def __init__(self, fit: AnyFit) -> None:
        self.fit, self.rows = fit, fit.parts.map(_Rows.of).kept()
        # A cell's kurtosis is about `shape` over the sum of its rows' `experience`.
        self.shape = fit.family.power * (2 * fit.family.power - 1) * fit.dispersion

    def score(self, pair: tuple[Node, ...]) -> tuple[float, int, int] | None:
        """The unscaled statistic, its degrees of freedom and the thin cells; None if it has too many columns."""
        coding, family = self.fit.sample.coding, self.fit.family
        factors = {node: len(levels) for node in pair if (levels := coding.variables[node].levels)}
        coded = self.rows.map(lambda rows: (rows, rows.cells(factors)))
        thick: Ints = np.zeros(0, np.int64)
        thin = 0
        if factors:
            filled, experience = coded.total(lambda part: _tallied(part[1], part[0].experience), _both_tallies)
            thick = filled[experience * _MOST_KURTOSIS >= self.shape]
            thin = len(filled) - len(thick)
        crossing = _Crossing(pair, factors, thick)
        if math.prod(len(v.levels) or v.width for v in crossing.variables(coding).values()) > MAX_COLUMNS:
            return None
        wider = crossing.coding(coding)
        if not (tested := len(wider.blocks[-1].columns)):
            return 0, 0, thin
        new = np.arange(coding.width, wider.width)

        def sums(part: tuple[_Rows, Ints]) -> tuple[tuple[Floats, Floats], Layout]:
            rows, cells = part
            problem = crossing.sample(rows.sample, cells, wider).problem(family)
            products = problem.gram(rows.information).rows(new), problem.transposed(rows.scores)[new]
            return products, replace(problem.layout, slots=())

        (cross, scores), layout = coded.total(sums, lambda first, second: (added(first[0], second[0]), first[1]))
        own = self.fit.solution.inverse
        padded = Inverse(np.pad(own.diagonal, (0, len(new))), np.pad(own.root, ((0, len(new)), (0, 0))))
        left = cross[:, new] - cross @ padded.to_working(layout).times(cross.T)
        return *_quadratic_form(left, cross[:, new].diagonal(), scores, tested), thin


def _tallied(cells: Ints, experience: Floats) -> tuple[Ints, Floats]:
    """The cells that occur, in order, and the experience of each."""
    if cells.max(initial=0) > 4 * len(cells):
        filled, places = np.unique(cells, return_inverse=True)
        return filled, np.bincount(places, experience).astype(float)
    filled = np.flatnonzero(np.bincount(cells))
    return filled, np.bincount(cells, experience)[filled].astype(float)


def _both_tallies(first: tuple[Ints, Floats], second: tuple[Ints, Floats]) -> tuple[Ints, Floats]:
    both = _tallied(np.append(first[0], second[0]), np.append(first[1], second[1]))
    if len(both[0]) > _MOST_CELLS:
        raise RatefitError(f"interactions() in partitions takes {_MOST_CELLS:,} cells to a pair at most. Merge levels.")
    return both


@dataclass(frozen=True)
class _Crossing:
    """The columns that cross a pair. Of the cells of its `factors`, only the `thick` ones get an effect."""

    pair: tuple[Node, ...]
    factors: dict[Node, int]
    thick: Ints

    def variables(self, coding: Coding) -> dict[Node, Variable]:
        """Those of the term under test. A smooth gives its straight part, since the rest is penalised."""
        variables = {_CELLS: _pooled_variable(self.thick)} if self.factors else {}
        for node in self.pair:
            if node not in self.factors:
                variable = coding.variables[node]
                variables |= {_primed(node): replace(variable, width=1)} if node.calls("s") else {node: variable}
        return variables

    @property
    def shrunk(self) -> dict[Node, Ints]:
        """The levels of each cred() factor that have a cell under test. What shrinking left is no interaction."""
        if not len(self.thick):
            return {}
        levels = np.unravel_index(self.thick, tuple(self.factors.values()))
        return {node: np.unique(own) for node, own in zip(self.factors, levels) if node.calls("cred")}

    def coding(self, own: Coding) -> Coding:
        mains = {_primed(node): _pooled_variable(levels) for node, levels in self.shrunk.items()}
        crossed = self.variables(own)
        terms = replace(own.terms, terms=(*own.terms.terms, *((node,) for node in mains), tuple(crossed)))
        return Coding(terms, own.variables | crossed | mains)

    def sample(self, own: Sample, cells: Ints, wider: Coding) -> Sample:
        values: dict[Node, Column] = {_CELLS: _pooled(cells, self.thick)} if self.factors else {}
        typical, shrunk = {}, self.shrunk
        for node in self.pair:
            value = own.values[node]
            if isinstance(value, Factor) and node in shrunk:
                values[_primed(node)] = _pooled(value.codes, shrunk[node])
            elif isinstance(value, Curve) and node.calls("s"):
                values[_primed(node)], typical[_primed(node)] = value.x, sum(wider.variables[node].range or ()) / 2
        all_typical = None if own.typical is None else own.typical | typical
        return replace(own, coding=wider, values=own.values | values, typical=all_typical)


def _primed(node: Node) -> Node:
    return column_node(node.text + "'")


def _pooled_variable(kept: Ints) -> Variable:
    return Variable(levels=tuple(map(str, range(len(kept) + 1))))


def _pooled(codes: Ints, kept: Ints) -> Factor:
    """A level for each code that is kept, after one for all the others."""
    levels, size = _pooled_variable(kept).levels, int(max(codes.max(initial=0), kept.max(initial=0))) + 1
    if size > _MOST_CELLS:
        return Factor(np.where(np.isin(codes, kept), kept.searchsorted(codes) + 1, 0), levels)
    table = np.zeros(size, np.intp)
    table[kept] = np.arange(1, len(kept) + 1)
    return Factor(table[codes], levels)


def _quadratic_form(matrix: Floats, sizes: Floats, scores: Floats, tested: int) -> tuple[float, int]:
    """scores' · matrix⁻ · scores, and the rank, of the last `tested` columns given those before them."""
    given, last = slice(None, -tested), slice(-tested, None)
    root = _inverse_root(matrix[given, given], sizes[given])
    shared = matrix[last, given] @ root
    left = scores[last] - shared @ (scores[given] @ root)
    root = _inverse_root(matrix[last, last] - shared @ shared.T, sizes[last])
    return float(((left @ root) ** 2).sum()), root.shape[1]


def _inverse_root(matrix: Floats, sizes: Floats) -> Floats:
    """R with R · R' = matrix⁻, where `sizes` is what the diagonal was before the model's share."""
    scale = np.divide(1, np.sqrt(sizes), out=np.zeros(len(sizes)), where=sizes > 0)
    variances, directions = np.linalg.eigh(matrix * scale * scale[:, None])
    kept = variances > 1e-5
    return scale[:, None] * directions[:, kept] / np.sqrt(variances[kept])
