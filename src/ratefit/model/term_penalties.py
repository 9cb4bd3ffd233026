"""Each kind of penalised term, as the solver's penalties on its columns."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from ratefit.arrays import Floats, Ints
from ratefit.errors import RatefitError
from ratefit.formula.coding import MAX_COEFFICIENTS, Block, Coding
from ratefit.model.penalties import ElasticNet
from ratefit.solver.penalty import Quadratic, Selection
from ratefit.solver.problem import AnyProblem


@dataclass(frozen=True)
class Shrunk:
    """One strength's worth of a block. `direction` is a monotone curve's."""

    label: str
    block: Block
    quadratic: Quadratic
    direction: int = 0


def shrunk_parts(coding: Coding) -> Iterator[Shrunk]:
    """For s() and cred(); and for fuse(), the quadratic of the first fit, which says where to look for steps."""
    for block in coding.blocks:
        columns = np.array(block.columns)
        if block.penalty == "s":
            yield from _curves(block, coding)
        elif block.penalty == "cred":
            yield Shrunk(block.label, block, Quadratic(columns, None, len(columns)))
        elif block.penalty == "fuse":
            levels = np.eye(len(columns) + 1)
            root = np.diff(levels, axis=0) if _is_ordered(block, coding) else levels - 1 / len(levels)
            yield Shrunk(block.label, block, Quadratic(columns, root[:, block.parts[0].kept], len(columns)))


def _curves(block: Block, coding: Coding) -> Iterator[Shrunk]:
    """A curve for each level that the smooth is by. Its coefficients are steps, so their differences are bends."""
    smooth = next(part for part in block.parts if part.node.calls("s"))
    width, others = len(smooth.kept), [part for part in block.parts if part is not smooth]
    grid = np.array(block.columns).reshape([len(part.kept) for part in block.parts], order="F")
    curves = np.moveaxis(grid, block.parts.index(smooth), -1).reshape(-1, width)
    for names, columns in zip(product(*(part.names for part in others)), curves):
        quadratic = Quadratic(columns, np.diff(np.eye(width), axis=0), width - 1)
        yield Shrunk(":".join([smooth.node.text, *names]), block, quadratic, coding.learnt[smooth.node.text].direction)


def _is_ordered(block: Block, coding: Coding) -> bool:
    return bool(coding.learnt[block.label] != "unordered")


def level_effects(block: Block, beta: Floats) -> Floats:
    """Of every level of a factor's own block, the base's being zero."""
    effects = np.zeros(len(block.parts[0].variable.levels))
    effects[list(block.parts[0].kept)] = beta[block.columns]
    return effects


def fusing_order(block: Block, coding: Coding, first: Floats) -> Ints:
    """Levels with no order of their own are lined up by their effects in the `first` fit."""
    effects = level_effects(block, first)
    return np.arange(len(effects)) if _is_ordered(block, coding) else np.argsort(effects, kind="stable")


def fusion(block: Block, coding: Coding, first: Floats, adaptive: bool) -> Selection:
    """A lasso on the steps between neighbours.

    If it is `adaptive`, a step costs less, the larger it was at `first`; and a block that had none can take none.
    """
    part, order = block.parts[0], fusing_order(block, coding, first)
    passed = (np.argsort(order)[:, None] > np.arange(len(order) - 1)).astype(float)
    steps = np.abs(np.diff(level_effects(block, first)[order]))
    weights = 1 / np.maximum(steps, 1e-6 * steps.max() + 1e-100) if adaptive else np.ones(len(steps))
    return Selection.singly(np.array(block.columns), passed[list(part.kept)] - passed[part.variable.base], weights)


def net(penalty: ElasticNet, blocks: list[Block], problem: AnyProblem) -> list[Selection]:
    """A selection for each block."""
    if (count := sum(len(block.columns) for block in blocks)) > MAX_COEFFICIENTS:
        raise RatefitError(
            f"The elastic net would cover {count:,} coefficients, and its limit is {MAX_COEFFICIENTS:,}. Put a factor "
            "of that many levels in cred()."
        )
    total, gram = problem.total_weight, problem.prior_gram()
    means = problem.column_totals(lambda part: np.ones(part.size)) / total
    lasso, ridge = total * penalty.l1_ratio, total * (1 - penalty.l1_ratio)
    spreads = np.sqrt(np.maximum(gram.squares() / total - means**2, 0)) if penalty.standardize else np.ones(len(means))
    selections = []
    for block in blocks:
        columns = np.array(block.columns)
        selection = Selection.singly(columns, None, lasso * spreads[columns], ridge * spreads[columns] ** 2)
        if penalty.whole_terms and len(columns) > 1:
            covariance = gram.rows(columns)[:, columns] / total - np.outer(means[columns], means[columns])
            transform = _whitening(covariance) if penalty.standardize else np.eye(len(columns))
            size = np.array([transform.shape[1]])
            group = {"weights": lasso * np.sqrt(size), "ridges": np.array([ridge]), "signs": np.zeros(1)}
            selection = replace(selection, transform=transform, sizes=size, **group) if size else selection
        selections.append(selection)
    return selections


def _whitening(covariance: Floats) -> Floats:
    """To columns that are uncorrelated and of variance 1, so that a factor's penalty does not depend on its base."""
    spreads = np.sqrt(np.maximum(covariance.diagonal(), 0))
    scale = np.divide(1, spreads, out=np.zeros(len(spreads)), where=spreads > 0)
    variances, directions = np.linalg.eigh(covariance * scale * scale[:, None])
    kept = variances > 1e-10
    return scale[:, None] * directions[:, kept] / np.sqrt(variances[kept])
