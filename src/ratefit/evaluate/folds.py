"""Cross-validation: a model's deviance on rows that it was not fitted to."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ratefit.arrays import Floats
from ratefit.data.columns import Columns
from ratefit.display import as_html, number
from ratefit.errors import RatefitError, check_count, counted, listed, warn
from ratefit.families.means import Means
from ratefit.model.fit import Fit
from ratefit.model.folds import in_folds
from ratefit.model.model import Model, check_model
from ratefit.model.predictor import Rows
from ratefit.model.sample import Sample
from ratefit.progress import with_progress
from ratefit.solver.problem import Problem, weighted_sum
from ratefit.solver.solve import Solution, solve


@dataclass(frozen=True, repr=False)
class CrossValidation:
    """A model's deviance on rows that it was not fitted to.

    Attributes:
        deviance: The held-out total.
        mean_deviance: That for one row.
        std_error: Of `mean_deviance`, between the folds.
        folds: A table of `fold`, `n`, `deviance` and `mean_deviance`.
        predictions: Each row's, from the fit without it.
    """

    deviance: float
    mean_deviance: float
    std_error: float
    folds: pl.DataFrame
    predictions: Floats

    def __repr__(self) -> str:
        return (
            f"{self.folds.height}-fold cross-validation: deviance = {self.deviance:.8g}, "
            f"{self.mean_deviance:.6g} a row (standard error {self.std_error:.3g})"
        )

    def _repr_html_(self) -> str:
        rows = [[str(fold), f"{n:,}", number(total), number(mean)] for fold, n, total, mean in self.folds.rows()]
        return as_html([repr(self), [["Fold", "Rows", "Deviance", "Mean deviance"], *rows]])


def cross_validate(
    model: Model, *, folds: int = 10, seed: int = 1, stratify: Columns = None, group: Columns = None
) -> CrossValidation:
    """Refit the model without each fold in turn, and score that fold by its deviance.

    For `lm` the deviance is the squared error. The terms, their knots, and theta or the power stay as they are.

    Args:
        model: From `lm` or `glm`, with no penalty.
        folds: How many.
        seed: Models of the same rows get the same folds from the same seed.
        stratify: Columns whose values are spread evenly over the folds, as in `split`.
        group: Columns, such as a policy number, whose rows stay in one fold.
    """
    check_model(model, "cross_validate()")
    check_count("folds", folds, least=2)
    fit = model.require_fit_in_memory("cross_validate()", likelihood=True)
    sample, numbers = in_folds(fit.sample, folds, seed, stratify, group)
    problem, predictions, deviances = sample.problem(fit.family), np.empty(sample.size), np.zeros(folds)
    start = None if fit.solution.unbounded else fit.solution.beta
    unbounded: list[str] = []
    for fold in with_progress(range(folds), "Folds"):
        held = np.flatnonzero(numbers == fold)
        solution = solve(problem.take(np.flatnonzero(numbers != fold)), start)
        predictions[held], deviances[fold] = _score(problem.take(held), solution, fit, unbounded)
    if unbounded:
        warn(
            f"The held-out deviance is infinite: without some fold, {listed(dict.fromkeys(unbounded))} has no finite "
            "estimate, and rules out what happened in that fold. Merge thin levels with group_levels()."
        )
    counts = np.bincount(numbers, sample.response.repeats, folds)
    with np.errstate(invalid="ignore"):
        means, mean = deviances / counts, deviances.sum() / counts.sum()
        error = np.sqrt(np.average((means - mean) ** 2, weights=counts) / (folds - 1))
    table = {
        "fold": np.arange(1, folds + 1),
        "n": counts.astype(np.int64),
        "deviance": deviances,
        "mean_deviance": means,
    }
    return CrossValidation(
        float(deviances.sum()), float(mean), float(error), pl.DataFrame(table), _by_row(sample, predictions)
    )


def _score(held: Problem, solution: Solution, fit: Fit, unbounded: list[str]) -> tuple[Floats, float]:
    """The held-out means and deviance. Adds to `unbounded` the coefficients that make it infinite."""
    layout, names = held.design.layout, np.array(fit.sample.coding.names)
    rows, extent = Rows(held.design, held.offset, None, len(held.y), None), layout.extent + np.abs(layout.centres)
    if (unseen := rows.along(solution.null.probe(extent))).any():
        lost = names[solution.null.aliased & ~fit.solution.null.aliased]
        raise RatefitError(
            f"{counted(unseen.sum())} of one fold cannot be predicted, since the other folds say nothing of "
            f"{listed(lost)}. Merge thin levels with group_levels(), or spread them over the folds with stratify=."
        )
    with np.errstate(all="ignore"):
        eta = rows.times(solution.beta)
        means = Means(held.family, eta if held.offset is None else eta + held.offset)
        halves = means.half_deviance(held.y)
    if not means.in_range():
        raise RatefitError(
            f"The {held.family.link.name} link takes some held-out predictions outside the range of a "
            f"{held.family.name} mean, where they have no deviance. Use the family's default link."
        )
    if solution.unbounded is not None:
        open_space = solution.unbounded.open
        if (halves[rows.along(open_space.probe(extent))] > 1e-6).any():
            unbounded.extend(names[open_space.involved])
            return means.mu, np.inf
    return means.mu, 2 * weighted_sum(halves, held.weights)


def _by_row(sample: Sample, means: Floats) -> Floats:
    """Totals for the rows of the data. A row with repeats gets the average over the rows that it stands for."""
    scale, repeats = sample.response.scale, sample.response.repeats
    totals = means if scale is None else means * scale
    if repeats is None or sample.rows is None:
        return sample.spread(totals)
    with np.errstate(invalid="ignore"):
        height = sample.table.height
        return np.bincount(sample.rows, totals * repeats, height) / np.bincount(sample.rows, repeats, height)
