"""A sample's rows, dealt to the folds of a cross-validation."""

from dataclasses import replace

import numpy as np

from ratefit.arrays import Ints
from ratefit.data.splitting import Columns, fold_numbers, generator
from ratefit.errors import RatefitError, counted
from ratefit.formula.columns import subset
from ratefit.model.sample import Sample


def in_folds(sample: Sample, folds: int, seed: int, stratify: Columns, group: Columns) -> tuple[Sample, Ints]:
    """The rows that one row with repeats stands for are dealt to the folds like any others."""
    if sample.account.resampled:
        raise RatefitError(
            "The rows were resampled, so a row and its copies would be on both sides of a fold. "
            "Cross-validate a fit to the original rows."
        )
    repeats = sample.response.repeats
    if repeats is None or group is not None:
        chosen = np.isfinite(sample.spread(np.zeros(sample.size)))
        table = sample.table if sample.rows is None else subset(sample.table, chosen)
        return sample, fold_numbers(table, folds, seed, stratify, group)
    if sample.nobs < folds:
        raise RatefitError(f"Cannot divide {counted(sample.nobs)} into {folds} folds. Each needs at least one.")
    if stratify is not None:
        raise RatefitError("stratify= does not apply to a model with repeats=, whose rows are each dealt to all folds.")
    dealt = generator(seed).multinomial(repeats.astype(np.int64), np.full(folds, 1 / folds))
    if not dealt.any(axis=0).all():
        raise RatefitError(f"{counted(sample.nobs)} leave one of {folds} folds empty. Use fewer folds.")
    rows, numbers = np.nonzero(dealt)
    sample = sample.take(rows)
    return replace(sample, response=replace(sample.response, repeats=dealt[rows, numbers].astype(float))), numbers
