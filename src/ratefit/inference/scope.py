"""Which terms may enter or leave a model, and the rows on which they can all be compared."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

from ratefit.errors import RatefitError, counted, warn
from ratefit.formula.terms import Term, Terms, check_unpenalised, updated
from ratefit.model.fit import AnyFit
from ratefit.model.model import Model
from ratefit.model.partitioned_sample import any_sample
from ratefit.model.sample import AnySample

Scope: TypeAlias = str | Sequence[str] | Model | None


def scope_terms(scope: Scope, own: Terms, option: str) -> list[Term]:
    """From a formula in which a dot is the model's own terms, a list of term labels, or another model."""
    if scope is None:
        return []
    if isinstance(scope, Model):
        check_unpenalised(scope.predictor.coding.terms.terms, f"{option}=")
        return list(scope.predictor.coding.terms.terms)
    if not isinstance(scope, Sequence) or not all(isinstance(item, str) for item in scope):
        raise RatefitError(f'{option}= takes a formula, such as "~ . + area", a list of terms, or a model.')
    text = scope if isinstance(scope, str) else " + ".join(scope) or "1"
    terms = updated(own, text if "~" in text else f"~ {text}")
    if extra := [offset for offset in terms.offsets if offset not in own.offsets]:
        raise RatefitError(f"{option}= has {extra[0].text}, but offsets are not selected. Put it in the model itself.")
    check_unpenalised(terms.terms, f"{option}=")
    return list(terms.terms)


def beyond(terms: Sequence[Term], present: Sequence[Term]) -> list[Term]:
    known = set(map(frozenset, present))
    return list({frozenset(term): term for term in terms if frozenset(term) not in known}.values())


def droppable(terms: Sequence[Term]) -> list[Term]:
    """Marginality: a term stays while an interaction contains it."""
    sets = list(map(frozenset, terms))
    return [term for term, members in zip(terms, sets) if not any(members < other for other in sets)]


def addable(scope: Sequence[Term], present: Sequence[Term]) -> list[Term]:
    """Marginality: an interaction waits for those of its margins that are in the scope."""
    absent = beyond(scope, present)
    sets = list(map(frozenset, absent))
    return [term for term, members in zip(absent, sets) if not any(other < members for other in sets)]


def common_sample(model: Model, fit: AnyFit, scope: Sequence[Term]) -> tuple[AnySample, AnyFit | None]:
    """The model's rows, less any with a gap in the scope; and the model's own fit, if it still applies."""
    own = fit.sample
    if all(node in own.encoded for term in scope for node in term):
        return own, fit
    widest = replace(own.coding.terms, terms=(*own.coding.terms.terms, *beyond(scope, own.coding.terms.terms)))
    sample = any_sample(widest, own.source, model.options, own.shared, announce=False)
    if sample.size == own.size:
        return sample, fit
    warn(
        f"Gaps in the scope ({sample.account.gaps_text()}) leave {sample.size:,} of the model's {counted(own.size)}. "
        "Every model is compared on those. To keep a factor's gaps as a level, use addNA()."
    )
    return sample, None
