"""Score tests of every two-way interaction that a model lacks."""

import math
from dataclasses import replace
from itertools import combinations

import numpy as np
import polars as pl

from ratefit.arrays import Floats, Ints, Mask
from ratefit.errors import RatefitError, listed, warn
from ratefit.formula.coding import Coding, Variable
from ratefit.formula.syntax import Node, column_node
from ratefit.formula.terms import label
from ratefit.formula.values import Column, Curve, Factor
from ratefit.inference.diagnostics import fit_of
from ratefit.inference.scope import beyond
from ratefit.inference.single_terms import deviance_test, table
from ratefit.model.fit import Fit
from ratefit.model.model import Model
from ratefit.progress import with_progress
from ratefit.solver.inverse import Inverse

MAX_COLUMNS = 2_000
# A cell is thin if its total's excess kurtosis is above this, as a Poisson count's is below two expected claims.
_MOST_KURTOSIS = 0.5
_CELLS = column_node("(cells)")


def interactions(model: Model) -> pl.DataFrame:
    """Each pair of the model's main effects that it does not cross, the most significant first. Nothing is refitted.

    Columns: `term`, `df`, `statistic`, `p_value`, `p_adjusted` (Holm's, for the number of pairs), and the number of
    `thin_cells`, which have too little experience for the test and get no effect of their own.
    """
    fit = fit_of(model, "interactions", shrunk=True)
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


class _Search:
    def __init__(self, fit: Fit) -> None:
        self.fit, means, family = fit, fit.means, fit.family
        weights = fit.sample.response.total_weights
        gain = means.gain(weights)
        self.information = np.array(means.information(gain))
        self.scores = (fit.sample.response.y - means.mu) * (1 if gain is None else gain)
        # A cell's kurtosis is about `shape` over the sum of its rows' `experience`.
        self.shape = family.power * (2 * family.power - 1) * fit.dispersion
        experience = means.variance() if family.is_binomial else means.mu**2 / np.maximum(means.variance(), 1e-300)
        self.experience = experience if weights is None else experience * weights

    def score(self, pair: tuple[Node, ...]) -> tuple[float, int, int] | None:
        """The unscaled statistic, its degrees of freedom and the thin cells; None if it has too many columns."""
        sample, coding = self.fit.sample, self.fit.sample.coding
        values: dict[Node, Column] = {}
        variables, thin = {}, 0
        mains: dict[Node, Factor] = {}
        if factors := [value for node in pair if isinstance(value := sample.values[node], Factor)]:
            cells, thin = self._cells(factors)
            values[_CELLS], variables[_CELLS] = cells, Variable(levels=cells.levels)
            mains = _shrunk_effects({node: sample.values[node] for node in pair}, cells)
        for node in pair:
            value, variable = sample.values[node], coding.variables[node]
            if isinstance(value, Curve) and node.calls("s"):  # its straight part, since the rest is penalised
                node, value, variable = column_node(node.text + "'"), value.x, replace(variable, width=1)
            if not isinstance(value, Factor):
                values[node], variables[node] = value, variable
        if math.prod(len(v.levels) or v.width for v in variables.values()) > MAX_COLUMNS:
            return None
        terms = replace(coding.terms, terms=(*coding.terms.terms, *((node,) for node in mains), tuple(values)))
        variables |= {node: Variable(levels=main.levels) for node, main in mains.items()}
        values |= mains
        wider = replace(sample, coding=Coding(terms, coding.variables | variables), values=sample.values | values)
        if not (tested := len(wider.coding.blocks[-1].columns)):
            return 0, 0, thin
        problem, new = wider.problem(self.fit.family), np.arange(coding.width, wider.coding.width)
        own = self.fit.solution.inverse
        padded = Inverse(np.pad(own.diagonal, (0, len(new))), np.pad(own.root, ((0, len(new)), (0, 0))))
        cross = problem.gram(self.information).rows(new)
        left = cross[:, new] - cross @ padded.to_working(problem.design.layout).times(cross.T)
        return *_quadratic_form(left, cross[:, new].diagonal(), problem.transposed(self.scores)[new], tested), thin

    def _cells(self, factors: list[Factor]) -> tuple[Factor, int]:
        """A level for each combination with enough experience, after one for all the others."""
        codes = np.zeros(len(self.scores), np.int64)
        for factor in factors:
            codes = codes * len(factor.levels) + factor.codes
        if codes.max() > 4 * len(codes):
            codes = np.unique(codes, return_inverse=True)[1]
        experience = np.bincount(codes, self.experience)
        filled = np.bincount(codes) > 0
        thick = filled & (experience * _MOST_KURTOSIS >= self.shape)
        return _pooled(codes, thick), int((filled & ~thick).sum())


def _pooled(codes: Ints, kept: Mask) -> Factor:
    """A level for each code that is kept, after one for all the others."""
    return Factor(np.where(kept, np.cumsum(kept, dtype=np.intp), 0)[codes], tuple(map(str, range(kept.sum() + 1))))


def _shrunk_effects(pair: dict[Node, Column], cells: Factor) -> dict[Node, Factor]:
    """The levels of each cred() factor that have a cell under test. What shrinking left of them is no interaction."""
    effects = {}
    for node, value in pair.items():
        if node.calls("cred") and isinstance(value, Factor) and len(cells.levels) > 1:
            tested = np.bincount(value.codes[cells.codes > 0], minlength=len(value.levels)) > 0
            effects[column_node(node.text + "'")] = _pooled(value.codes, tested)
    return effects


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
