"""A sample's rows, dealt to the folds of a cross-validation."""

from dataclasses import replace

import numpy as np

from ratefit.arrays import Ints
from ratefit.data.columns import Columns
from ratefit.data.sources import needs_memory
from ratefit.data.splitting import check_folds, fold_numbers, generator, single_folds
from ratefit.errors import RatefitError, counted
from ratefit.formula.columns import subset
from ratefit.model.partitioned_sample import PartitionedSample
from ratefit.model.sample import AnySample, Sample
from ratefit.partitions.parts import Parts, Whole, starts


def in_folds(sample: Sample, folds: int, seed: int, stratify: Columns, group: Columns) -> tuple[Sample, Ints]:
    """The rows that one row with repeats stands for are dealt to the folds like any others."""
    _check_not_resampled(sample)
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


def in_any_folds(sample: AnySample, folds: int, seed: int, group: Columns) -> tuple[AnySample, Parts[Ints]]:
    """Single rows get the same folds in partitions as in memory."""
    if isinstance(sample, Sample):
        dealt, numbers = in_folds(sample, folds, seed, None, group)
        return dealt, Whole(numbers)
    assert isinstance(sample, PartitionedSample)
    _check_not_resampled(sample)
    size = sample.size
    if group is not None or sample.nobs != size:
        raise needs_memory("Choosing a strength with group= or repeats=", sample.source)
    check_folds(size, folds)
    runs = list(zip(starts(sample.sizes), sample.sizes))
    return sample, sample.staged.paired(runs, lambda _, run: single_folds(size, folds, seed, *run)).kept()


def _check_not_resampled(sample: AnySample) -> None:
    if sample.account.resampled:
        raise RatefitError(
            "The rows were resampled, so a row and its copies would be on both sides of a fold. "
            "Cross-validate a fit to the original rows."
        )
