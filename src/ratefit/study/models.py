"""A study's models: checked against the data, then fitted and selected."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from ratefit.data.partitioned import outline
from ratefit.data.sources import Source
from ratefit.data.table import Table
from ratefit.errors import RatefitError, counted, warn
from ratefit.evaluate.unseen import Known, sifted
from ratefit.formula.parser import parse_expression, parse_formula
from ratefit.formula.scope import Scope
from ratefit.formula.streamed import learnt_by
from ratefit.formula.terms import Terms, check_unpenalised
from ratefit.inference.refitting import refit
from ratefit.inference.scope import beyond, scope_terms
from ratefit.inference.stepwise import step
from ratefit.model.fitting import fit_sample, with_bases_for
from ratefit.model.model import Model
from ratefit.model.options import Options
from ratefit.model.partitioned_sample import any_sample
from ratefit.model.sample import AnySample, model_terms
from ratefit.study.sections import ModelSpec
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


def checked_terms(name: str, spec: ModelSpec, table: Table, seed: int) -> Terms:
    """The formula's, whose columns the table has."""
    with within(f"models.{name}", "formula"):
        terms = model_terms(spec.formula, table, spec.options(seed))
        Scope(table).names([*filter(None, [terms.response]), *terms.variables, *terms.offsets])
    return terms


def draft(name: str, spec: ModelSpec, source: Source, seed: int) -> Draft:
    """Evaluates every expression, so that a wrong column, function or level is named before any model is fitted."""
    section, options, table = f"models.{name}", spec.options(seed), outline(source)
    terms = checked_terms(name, spec, table, seed)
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
    found = sifted(test, [_known(model, test) for model in models])
    for (_, node), count in found.lost.items():
        warn(
            f"The tests leave out {counted(count, 'held-out row')} with a level of {node.brief} that "
            "was not fitted. The saved model cannot predict such rows: merge rare levels with group_levels()."
        )
    if found.is_all_lost:
        raise RatefitError(
            "Every held-out row has a level that the training rows lack. In a split by time, the period cannot be a "
            "factor: enter it as a number, or split at random."
        )
    return found.left


def _known(model: Model, test: Source) -> Known:
    where = model.options.where
    return Known(model.predictor.coding, where, {} if where is None else learnt_by(test, where))
