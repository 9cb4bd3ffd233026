"""A study's models: checked against the data, then fitted and selected."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ratefit.arrays import Mask
from ratefit.data.sources import Source
from ratefit.data.table import Table
from ratefit.errors import RatefitError, counted, warn
from ratefit.formula.coding import Coding
from ratefit.formula.columns import condition, named_node, subset
from ratefit.formula.parser import parse_expression, parse_formula
from ratefit.formula.scope import Scope
from ratefit.formula.streamed import keeping, learnt_by, outline, parts_of
from ratefit.formula.syntax import Node
from ratefit.formula.terms import Terms, check_unpenalised
from ratefit.formula.values import Curve, as_factor
from ratefit.inference.refitting import refit
from ratefit.inference.scope import beyond, scope_terms
from ratefit.inference.stepwise import step
from ratefit.model.fitting import fit_sample, with_bases_for
from ratefit.model.model import Model
from ratefit.model.options import Options
from ratefit.model.partitioned_sample import any_sample
from ratefit.model.sample import AnySample, model_terms
from ratefit.study.schema import ModelSpec
from ratefit.study.wording import within


@dataclass(frozen=True)
class Draft:
    """A model before its fit. `sample` encodes the formula's own `terms` and every candidate."""

    name: str
    spec: ModelSpec
    options: Options
    terms: Terms
    sample: AnySample


def measures(specs: Iterable[ModelSpec]) -> list[str]:
    """The columns whose totals a reviewer reconciles: exposures, and the responses that are totals over them."""
    names: list[str] = []
    for spec in specs:
        response = parse_formula(spec.formula)[0]
        assert response is not None
        is_column = response.kind == "name"
        names += filter(
            None, [spec.repeats] if spec.repeats else [spec.exposure, response.value if is_column else None]
        )
    return list(dict.fromkeys(names))


def draft(name: str, spec: ModelSpec, source: Source, seed: int) -> Draft:
    """Evaluates every expression, so that a wrong column, function or level is named before any model is fitted."""
    section, options, table = f"models.{name}", spec.options(seed), outline(source)
    with within(section, "formula"):
        terms = model_terms(spec.formula, table, options)
        Scope(table).names([*filter(None, [terms.response]), *terms.variables, *terms.offsets])
    with within(section, "candidates"):
        for text in spec.candidates:
            parse_expression(text)
        offered = beyond(scope_terms(spec.candidates, terms, "candidates"), terms.terms)
        Scope(table).names(node for term in offered for node in term)
        if spec.candidates:
            check_unpenalised(terms.terms, "Stepwise selection")
    with within(section):
        if spec.refit and not (spec.penalty or any(node.calls("fuse") for node in terms.variables)):
            raise RatefitError("refit is for a model with fuse() or a penalty, and this one has neither.")
        table.require([spec.penalty.group] if spec.penalty and spec.penalty.group else [])
        widest = terms.with_terms([*terms.terms, *offered]) if offered else terms
        sample = any_sample(widest, source, options, announce=False)
    return Draft(name, spec, options, terms, sample)


def fitted(model: Draft) -> Model:
    spec, sample = model.spec, model.sample
    if (account := sample.account).with_gaps:
        rows = f"{account.with_gaps:,} of {counted(account.given)}"
        warn(f"{model.name} leaves out {rows} for gaps ({account.gaps_text()}).")
    with within(f"models.{model.name}"):
        if not spec.candidates:
            result = fit_sample(sample, model.options)
            return refit(result) if spec.refit else result
        widest = sample.coding.terms
        first = widest if spec.selection.direction == "backward" else model.terms
        # The start keeps the candidates' values and the options, so the selection need not encode them again.
        start = fit_sample(sample.with_terms(first), with_bases_for(model.options, first))
        start = replace(start, options=model.options)
        return step(start, widest.labels, keep=model.terms.labels or None, **spec.selection.given())


def scorable(test: Source, models: Iterable[Model]) -> Source:
    """Less the held-out rows that have a level which a model never saw, and so cannot predict."""
    known = [_Known.of(model, test) for model in models]
    columns = [name for each in known for name in each.columns(outline(test))]

    if not columns:
        return test

    def sifted(part: Table) -> tuple[Mask, dict[tuple[int, str], int]]:
        keep, counts = np.ones(part.height, bool), {}
        for place, each in enumerate(known):
            for term, unseen in each.unseen(part).items():
                counts[place, term] = int((unseen & keep).sum())
                keep &= ~unseen
        return keep, counts

    rows, counts = parts_of(test, columns).map(sifted).total(lambda own: (int(own[0].sum()), own[1]))
    for (_, term), count in counts.items():
        if count:
            warn(
                f"The tests leave out {counted(count, 'held-out row')} with a level of {term} that "
                "was not fitted. The saved model cannot predict such rows: merge rare levels with group_levels()."
            )
    if not rows:
        raise RatefitError(
            "Every held-out row has a level that the training rows lack. In a split by time, the period cannot be a "
            "factor: enter it as a number, or split at random."
        )
    if not any(counts.values()):
        return test
    return subset(test, sifted(test)[0]) if isinstance(test, Table) else keeping(test, columns, lambda p: sifted(p)[0])


@dataclass(frozen=True)
class _Known:
    """A model's levels, and its `where` with what that has `learnt` from the held-out rows."""

    coding: Coding
    where: str | None
    learnt: dict[str, Any]

    @classmethod
    def of(cls, model: Model, test: Source) -> "_Known":
        where = model.options.where
        return cls(model.predictor.coding, where, {} if where is None else learnt_by(test, where))

    @property
    def factors(self) -> list[Node]:
        return [node for node, variable in self.coding.variables.items() if variable.levels and not node.calls("cred")]

    def columns(self, table: Table) -> list[str]:
        return Scope(table).names([*self.factors, *([named_node(table, self.where)] if self.where else [])])

    def unseen(self, test: Table) -> dict[str, Mask]:
        applies = np.ones(test.height, bool)
        if self.where is not None:
            applies = condition(test, self.where, Scope(test, self.learnt, frozen=True))[0]
        found = {}
        for node, value in Scope(test, self.coding.learnt, frozen=True).columns(self.factors).items():
            assert not isinstance(value, Curve)
            factor, known = as_factor(value), set(self.coding.variables[node].levels)
            found[node.brief] = applies & (factor.by_level([level not in known for level in factor.levels], 0) == 1)
        return found
