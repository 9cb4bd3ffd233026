"""Rows beside a model's means for them: its own rows or others, in memory or in partitions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ratefit.arrays import Floats
from ratefit.data.partitioned import PartitionedTable
from ratefit.data.sources import Source
from ratefit.data.table import Table
from ratefit.errors import RatefitError, counted, warn
from ratefit.formula.columns import subset
from ratefit.formula.findings import Tally, tallied
from ratefit.formula.scope import Scope
from ratefit.formula.staging import staged_columns
from ratefit.model.model import Model
from ratefit.model.partitioned_sample import Chosen, Encoder, PartitionedSample
from ratefit.model.predictor import Predictor
from ratefit.model.sample import (
    Account,
    Sample,
    announce_gaps,
    check_chosen,
    check_left,
    columns_read,
    make_sample,
    without_idle,
)
from ratefit.partitions.parts import Partitions, Parts, Whole

# The means are on the scale of the response's y.
Compared = tuple[Sample, Floats]


def compared(model: Model, source: Source | None, purpose: str, columns: Sequence[str] = ()) -> Parts[Compared]:
    """The tables have these `columns` too. Partitions are read at most once, and can be paired."""
    if isinstance(source, Table):
        return Whole(held_out_rows(model, source))
    if source is not None:
        return _held_out_partitions(model, source, columns)
    fit = model.require_fit(f"{purpose} without data=")
    sample = fit.sample
    if not isinstance(sample, PartitionedSample) or set(columns) <= set(sample.columns):
        return fit.parts.map(lambda part: (part.sample, part.means.mu))
    parts = fit.on(sample.parts_with(columns)).map(lambda part: (replace(part.sample), part.means.mu)).kept()
    sample.table.check()
    return parts


def held_out_rows(model: Model, table: Table) -> Compared:
    """New rows under the model's own where=, weights and exposure."""
    coding = model.predictor.coding
    sample = make_sample(coding.terms.with_terms([]), table, replace(model.options, base=None))
    if any(coding.learnt.get(key) != value for key, value in sample.coding.learnt.items()):
        raise RatefitError("The response or an offset learns from the data, as scale() does. Make it a column first.")
    found = _predicted(model.predictor, sample)
    _announce(sample.size, found[0].size)
    return found


def predictions(predictor: Predictor, sample: Sample) -> Floats:
    """On the scale of the response's y, and NaN for a row with a gap."""
    if not sample.size:
        return np.zeros(0)
    used = np.zeros(sample.table.height, bool)
    used[slice(None) if sample.rows is None else sample.rows] = True
    rows = predictor.checked_rows(subset(sample.table, used), numbered=sample.size == sample.account.given)
    means = rows.spread(predictor.totals(rows, predictor.means(rows)))
    return means if sample.response.scale is None else means / sample.response.scale


def _predicted(predictor: Predictor, sample: Sample) -> Compared:
    means = predictions(predictor, sample)
    if (gaps := np.isnan(means)).any():
        sample, means = sample.take(np.flatnonzero(~gaps)), means[~gaps]
    return replace(sample, coding=replace(sample.coding, learnt=predictor.coding.learnt)), means


def _announce(usable: int, left: int) -> None:
    if not left:
        raise RatefitError("Every row has a gap in a predictor, so none can be compared with its prediction.")
    if left < usable:
        warn(f"Left out {counted(usable - left)} with a gap in a predictor.")


def _held_out_partitions(model: Model, source: PartitionedTable, more: Sequence[str]) -> Partitions[Compared]:
    predictor, options = model.predictor, replace(model.options, base=None)
    terms, learnt = predictor.coding.terms, predictor.coding.learnt
    columns = [*columns_read(Scope(source.empty, learnt, frozen=True), terms, options), *more]
    tables = staged_columns(source, list(dict.fromkeys(columns)))
    tables = tables if options.where is None else tables.kept()  # the condition learns from them first
    encoder = replace(Encoder.of(terms.with_terms([]), options, (), source.names, tables), learnt=learnt)

    def own(chosen: Chosen) -> tuple[Compared, Account, Tally]:
        sample = replace(without_idle(encoder.evaluated(chosen)), idle=None)
        found, tally = tallied(lambda: _predicted(predictor, sample))
        return found, chosen[1], tally

    parts = tables.map(encoder.chosen).map(own).kept()
    source.check()
    by_where, account, left, tally = parts.total(lambda part: (part[1], part[0][0].account, part[0][0].size, part[2]))
    check_chosen(by_where, options.where)
    check_left(account)
    announce_gaps(account)
    tally.give()
    _announce(account.fitted, left)
    return parts.map(lambda part: part[0])
