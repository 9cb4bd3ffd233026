"""The unpenalised fit of what a penalty selected."""

from collections.abc import Mapping
from dataclasses import replace

from ratefit.arrays import Floats
from ratefit.errors import RatefitError
from ratefit.formula.terms import Terms
from ratefit.model.fitting import fit_sample, with_bases_for
from ratefit.model.model import Model, check_model
from ratefit.model.sample import AnySample

_AFTER_SELECTION = (
    "The terms were chosen on these same rows. The standard errors, p-values and intervals ignore that selection, so "
    "they overstate how sure the effects are."
)


def refit(model: Model) -> Model:
    """The bands that fuse() found, or the terms that an elastic net kept, fitted without that penalty.

    A term stays whole if any of its coefficients is not zero. Smooth and credibility terms stay as they were.
    """
    check_model(model, "refit()")
    if model.penalised is None or not model.penalised.selects:
        raise RatefitError("refit() is for a model with fuse() or an ElasticNet, and this one has neither.")
    sample, coding = model.require_fit("refit()").sample, model.predictor.coding
    kept = [b.term for b in coding.blocks if b.term and (b.penalty or model.predictor.beta[b.columns].any())]
    options = replace(model.options, penalty=None)
    if isinstance(options.base, Mapping):  # a base level may now be part of a band
        options = replace(options, base={n.text: v.levels[v.base] for n, v in coding.variables.items() if v.levels})
    return selected_model(replace(model, options=options), sample, sample.coding.terms.with_terms(kept))


def selected_model(model: Model, sample: AnySample, terms: Terms, start: Floats | None = None) -> Model:
    """A fit of these terms, with the model's options, that stays on the rows that they were selected on."""
    result = fit_sample(sample.narrowed(terms), with_bases_for(model.options, terms), start)
    return replace(result, cautions=(*result.cautions, _AFTER_SELECTION))
