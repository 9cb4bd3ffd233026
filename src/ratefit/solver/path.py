"""A selection's fits over falling strengths, and their deviance on held-out rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ratefit.arrays import Floats, Ints
from ratefit.partitions.parts import Parts
from ratefit.progress import with_progress
from ratefit.solver.descent import Descent
from ratefit.solver.newton import NotConvergedError
from ratefit.solver.problem import AnyProblem

_STRENGTHS = 100
_PATH_TOLERANCE = 1e-3
_FOLD_TOLERANCE = 2e-2


@dataclass(frozen=True)
class Validation:
    """By strength: the held-out `deviance`, and the standard `error` of its excess over the least."""

    deviance: Floats
    error: Floats

    def choice(self, rule: str) -> int:
        """The place of the least deviance, or of the greatest strength within one standard error of it."""
        best = int(np.argmin(self.deviance))
        return best if rule == "min" else int(np.argmax(self.deviance - self.error <= self.deviance[best]))


def strengths_for(descent: Descent, least_share: float, at_most: float = np.inf) -> Floats:
    """From the least strength that holds every value at zero, down to a share of it. A ridge starts as glmnet's."""
    selection = descent.selection
    descent.settle(1e30, 1e-6)
    pull = selection.lengths(descent.stepper.pull(descent.gradient()))
    weights = selection.weights
    if not weights.any():
        weights = 1e-3 * np.sqrt(selection.ridges * descent.problem.total_weight)
    greatest = float(np.divide(pull, weights, out=np.zeros(len(pull)), where=weights > 0).max()) * (1 + 1e-4) or 1.0
    return np.geomspace(greatest, min(greatest * least_share, at_most), _STRENGTHS)


def follow(descent: Descent, strengths: Floats, tolerance: float = _PATH_TOLERANCE) -> Iterator[tuple[Floats, Floats]]:
    """The coefficients and values at each strength, for as long as there is a finite fit."""
    for place, strength in enumerate(strengths):
        try:
            yield descent.settle(strength, tolerance)
        except NotConvergedError:
            if not place:
                raise
            return


def validate(
    problem: AnyProblem, folds: Parts[Ints], start: Callable[[AnyProblem], Descent], strengths: Floats
) -> Validation:
    """`folds` numbers each row. Strengths are for each unit of weight, so they carry over from all rows to most."""

    def rows(fold: int, inside: bool) -> AnyProblem:
        parts = problem.parts.paired(
            folds, lambda part, numbers: part.take(np.flatnonzero((numbers == fold) == inside))
        )
        return problem.with_parts(parts.kept())

    scores, sizes = [], []
    for fold in with_progress(folds.total(np.unique, np.union1d).tolist(), "Folds"):
        held, descent = rows(fold, True), start(rows(fold, False))
        share = descent.problem.total_weight / problem.total_weight
        scores.append([held.deviance(beta) for beta, _ in follow(descent, share * strengths, _FOLD_TOLERANCE)])
        sizes.append(held.total_weight)
    count, shares = min(map(len, scores)), np.array(sizes) / sum(sizes)
    table = np.nan_to_num([score[:count] for score in scores], nan=np.inf, posinf=np.inf)
    deviance = table.sum(axis=0)
    with np.errstate(invalid="ignore"):
        # Folds differ far more from each other than strengths do, so each is compared with itself at the best.
        excess = (table - table[:, [np.argmin(deviance)]]) / shares[:, None]
        return Validation(deviance, np.sqrt(shares @ (excess - shares @ excess) ** 2 / (len(shares) - 1)))
