"""Rows beside a model's means for them: its own rows or others, in memory or in partitions."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from ratefit.arrays import Floats
from ratefit.data.partitioned import PartitionedTable
from ratefit.data.sources import Source
from ratefit.data.table import Table
from ratefit.errors import RatefitError, cautions_held, counted, warn
from ratefit.formula.columns import named_node, subset
from ratefit.formula.partitioned_scope import PartitionedScope
from ratefit.formula.scope import Scope
from ratefit.formula.staging import StagedTable
from ratefit.model.model import Model
from ratefit.model.partitioned_sample import PartitionedSample
from ratefit.model.predictor import Predictor
from ratefit.model.response import Roles
from ratefit.model.sample import (
    Account,
    Sample,
    announce_gaps,
    check_chosen,
    check_left,
    chosen_rows,
    evaluated,
    make_sample,
    without_idle,
)
from ratefit.partitions.parts import Partitions, Parts, Whole, added

# The means are on the scale of the response's y.
Compared = tuple[Sample, Floats]
_ROWS = re.compile(r"([\d,]+) rows?\b")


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
    rows = predictor.checked_rows(subset(sample.table, used))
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
    terms, names = predictor.coding.terms, Scope(source.empty, predictor.coding.learnt, frozen=True)
    where = [] if options.where is None else [named_node(source.empty, options.where)]
    roles = Roles.to_fit(names, terms, options, options.make_family())
    columns = list(dict.fromkeys([*names.names([*terms.variables, *roles.nodes, *where]), *more]))
    tables, learnt = source.partitions(columns).map(lambda table: StagedTable.of(table, columns)), {}
    if where:
        tables = tables.kept()
        chosen_rows(scope := PartitionedScope(source.names, tables), options.where)
        learnt = scope.learnt

    def own(table: Table) -> tuple[Compared, Account, list[str]]:
        keep, account = chosen_rows(Scope(table, learnt, frozen=True), options.where)
        scope = Scope(table if keep is None else subset(table, keep), predictor.coding.learnt, frozen=True)
        sample = replace(without_idle(evaluated(scope, terms.with_terms([]), options, (), account)), idle=None)
        with cautions_held() as cautions:
            return _predicted(predictor, sample), account, cautions

    parts = tables.map(own).kept()
    source.check()
    notes = parts.each(lambda part: (part[1], part[0][0].account, part[0][0].size, part[2]))
    check_chosen(sum((note[0] for note in notes), Account()), options.where)
    check_left(account := sum((note[1] for note in notes), Account()))
    announce_gaps(account)
    warn_together(caution for note in notes for caution in note[3])
    _announce(account.fitted, sum(note[2] for note in notes))
    return parts.map(lambda part: part[0])


def warn_together(cautions: Iterable[str]) -> None:
    """Cautions that differ only in their counts of rows are given once, with the totals."""
    counts: dict[tuple[str, ...], list[int]] = {}
    for caution in cautions:
        texts = [caution]
        if caution.startswith("Extrapolating: "):  # which variables, and how far, differs between partitions
            found = caution.removeprefix("Extrapolating: ").split("; ")
            texts = [f"Extrapolating: {text.partition(', as far as')[0]}." for text in found]
        for pieces in map(_ROWS.split, texts):
            words = tuple(pieces[::2])
            counts[words] = added(counts.get(words), [int(count.replace(",", "")) for count in pieces[1::2]])
    for words, totals in counts.items():
        warn("".join(word + counted(total) for word, total in zip(words, totals)) + words[-1])
