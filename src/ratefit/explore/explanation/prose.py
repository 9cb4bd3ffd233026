"""The sentences about a model as a whole: its variables, its intercept and its limits."""

from collections.abc import Iterator, Mapping
from itertools import compress

import numpy as np

from ratefit.errors import counted, listed
from ratefit.explore.explanation.axes import Axis, name_of
from ratefit.explore.explanation.checks import THRESHOLD, Finding
from ratefit.explore.explanation.points import Spread
from ratefit.explore.explanation.scales import Scale, named, number, predicted, with_unit
from ratefit.inference.effects import fused_away
from ratefit.model.model import Model
from ratefit.model.smearing import transform_of
from ratefit.model.tables import is_least_squares

_MANY_ROWS = 10_000


def overview(model: Model, scale: Scale, units: Mapping[str, str]) -> Iterator[str]:
    terms, options = model.predictor.coding.terms, model.options
    columns = list(dict.fromkeys(name for node in terms.variables for name in node.columns if name != "pi"))
    response = "not named" if terms.response is None else named(name_of(terms.response), units)
    if terms.response is not None and terms.response.kind != "name":
        response += "".join(f", with {name} in {units[name]}" for name in terms.response.columns if name in units)
    predictors = listed((named(name, units) for name in columns), 30)
    roles = {0: "There is no predictor", 1: f"The predictor is {predictors}"}
    yield (
        f"The response is {response}. {roles.get(len(columns), f'The predictors are {predictors}')}. The model "
        f"describes {scale.subject}{', given the predictors' * bool(columns)}."
        + " A single row can lie above or below it."
        * (not scale.chance)
    )
    if options.method == "given":
        yield "Its coefficients were stated and not fitted, so nothing is known here of their precision or range."
    else:
        yield " ".join(_fit(model, units))
    if notes := " ".join(_penalties(model)):
        yield notes
    if notes := " ".join(_scale_notes(model, scale)):
        yield notes
    predictor = model.predictor
    lost = np.isnan(predictor.estimates) & (predictor.separation == 0)
    if aliased := [predictor.coding.shortened(name) for name in compress(predictor.coding.names, lost)]:
        yield (
            f"Aliased, and so not estimated: {listed(aliased)}. Either no row has that combination, or it repeats what "
            "other terms say. Dropping or merging those terms lets the effects tied to them be stated."
        )
    yield from (f"Caution: {caution}" for caution in model.cautions)


def _fit(model: Model, units: Mapping[str, str]) -> Iterator[str]:
    options, terms = model.options, model.predictor.coding.terms
    how = {"lm": "by least squares", "rlm": "by robust regression", "rq": "by quantile regression"}
    method = how.get(options.method, f"with the {model.family} family and the {model.link} link")
    where = "" if options.where is None else f" where {options.where}"
    weighted = "" if options.weights is None else f", weighted by {options.weights}"
    yield f"It was fitted {method} to {counted(model.nobs)}{where}{weighted}."
    if reasons := model.account.reasons():
        yield f"Rows left out: {'; '.join(reasons)}."
    if not (is_least_squares(model) and model.df_residual > 0 and terms.response and model.null_deviance > 0):
        return
    name = name_of(terms.response)
    if terms.intercept and terms.terms and not terms.offsets and options.exposure is None:
        yield f"In those rows it accounts for {number(100 * model.r_squared, 3)}% of the variance of {name}."
    if options.weights is None and options.exposure is None and not model.account.resampled:
        yield f"They scatter about it with a standard deviation of {with_unit(model.sigma, units.get(name, ''))}."


def _penalties(model: Model) -> Iterator[str]:
    if model.penalised is None:
        return
    terms, shortened, flat = model.penalised.terms, model.predictor.coding.shortened, fused_away(model)
    for term, edf in terms.filter(penalty="smooth").select("term", "edf").rows():
        yield f"{shortened(term)} is a smooth curve with {number(edf, 2)} effective degrees of freedom."
    for term in terms.filter(penalty="credibility")["term"]:
        yield f"The levels of {shortened(term)} are shrunk towards their average, the more so the less data each has."
    if fused := [term for term in terms.filter(penalty="fused")["term"] if term not in flat]:
        yield f"The bands or groups of {listed(fused)} were chosen from the data, and the steps between them shrunk."
    if flat:
        yield f"No step was found in {listed(flat)}, which left the model. That does not show an effect to be absent."
    if model.options.penalty is not None:
        yield "An elastic net shrank the effects towards zero. One that it set to zero need not be absent."
    if model.penalised.selects:
        yield "No interval is valid after that; refit() gives those that ignore the selection."


def _scale_notes(model: Model, scale: Scale) -> Iterator[str]:
    terms = model.predictor.coding.terms
    if model.options.exposure is not None:
        grows = "The hazard" if scale.chance else "A row's total"
        yield f"{grows} is taken to be in proportion to {model.options.exposure}."
    if terms.offsets:
        offsets = " + ".join(offset.args[0].text for offset in terms.offsets)
        yield f"The offset {offsets} has a fixed coefficient of 1. Effects are for rows with the same offset."
    if scale.measure == "ratio" and model.options.method != "rq":
        yield "Since the response is logged, effects multiply, and undoing the log does not give the mean."
    elif transform_of(terms.response) is not None and scale.measure != "ratio":
        yield "Effects are on the transformed scale. On the original one, their size depends on where a row starts."
    if model.smearing is not None:
        yield 'predict(type="original") estimates the mean on the original scale.'
    if model.options.method == "rlm":
        yield "The robust centre gives less weight to outlying rows, so for a skewed response it is not the mean."
    if scale.measure == "odds ratio":
        yield "The odds are p / (1 - p). A ratio of odds is near the ratio of probabilities only where those are small."
    if scale.measure == "hazard ratio":
        yield "The hazard is -log(1 - p), which is near the probability p where that is small."


def intercept(model: Model, scale: Scale, axes: list[Axis]) -> Iterator[str]:
    coding, value = model.predictor.coding, model.predictor.estimates[:1]
    if not coding.terms.intercept:
        yield "The model has no intercept."
        return
    if not np.isfinite(value[0]):
        yield "The intercept has no finite estimate."
        return
    if blockers := _without_origin(model, axes):
        yield f"The intercept, {number(value[0])}, has no reading of its own, given how the model codes {blockers}."
        return
    places = [f"{axis.name} is {_origin(axis)}" for axis in axes] + ["the offset is 0"] * bool(coding.terms.offsets)
    where, mean = f" where {_joined(places)}" if places else "", float(predicted(model, scale, value)[0])
    if np.isnan(mean):
        text = f"The intercept, {number(value[0])}, gives no possible value of {scale.subject}{where}."
    else:
        text = f"The intercept, {number(value[0])}, puts {scale.subject} at {scale.level(mean)}{where}."
    yield f"{text} {_support(model, axes)}".strip()


def _without_origin(model: Model, axes: list[Axis]) -> str:
    """What keeps any row from having the intercept alone as its linear predictor."""
    blocks = model.predictor.coding.blocks[1:]
    names = [axis.name for axis in axes if axis.origin is None or axis.tied]
    whole = [b for b in blocks if b.only_factors and not b.penalty and all(p.variable.base in p.kept for p in b.parts)]
    names += [model.predictor.coding.shortened(block.label) for block in whole]
    if not names and (model.predictor.aliasing[0] and np.isnan(model.predictor.estimates).any()):
        probe = np.abs(model.predictor.aliasing)
        names = ["its aliased terms"] * bool(probe[0] > 1e-7 * probe.max())
    return listed(dict.fromkeys(names))


def _origin(axis: Axis) -> str:
    if isinstance(axis.origin, str) or axis.origin is None:
        return str(axis.origin)
    return (axis.spread or Spread.between(0, 1)).label(axis.origin, 6)


def _support(model: Model, axes: list[Axis]) -> str:
    numeric = [(axis, axis.origin) for axis in axes if isinstance(axis.origin, float)]
    if not numeric:
        return ""
    if model.options.method == "given":
        return "With no data, it is not known whether such a row can occur, or is one that the model was meant for."
    outside = [
        f"{axis.name} runs from {span(axis.spread)}"
        for axis, origin in numeric
        if axis.spread and not within(origin, axis.spread)
    ]
    if outside:
        return f"That lies outside the data, in which {_joined(outside)}: it anchors the model, and describes no row."
    if any(axis.spread is None for axis, _ in numeric):
        return "The saved model does not show whether that lies within the data."
    if len(axes) == 1:
        return "That lies within the range of the data."
    return "Each of those values is within the range of the data, though they need not occur together."


def within(value: float, spread: Spread) -> bool:
    slack = 1e-12 * max(abs(spread.low), abs(spread.high))
    return spread.low - slack <= value <= spread.high + slack


def span(spread: Spread) -> str:
    return f"{spread.label(spread.low, 5)} to {spread.label(spread.high, 5)}"


def _joined(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def assumptions(model: Model, checks: list[Finding]) -> Iterator[str]:
    if model.options.method == "given":
        yield "With no data, none of these was checked. deviations() compares the model with observed values."
    elif model.any_fit is None:
        yield "A saved model holds no rows, so none of these was checked. update(data=...) refits it."
    elif model.options.method in ("rlm", "rq"):
        yield "None of these was checked, since the tests are made for lm() and glm()."
    elif model.penalised is not None and model.penalised.selects:
        yield "None of these was checked, since the tests do not hold after selection. They can be run on refit()."
    elif model.account.resampled:
        yield "None of these was checked, since the tests do not hold for resampled rows."
    yield from (f"{check.assumption}. {check.text}" for check in checks)
    if any(check.test for check in checks):
        large = " With this many rows, a departure can be clear and yet too small to matter." * (
            model.nobs > _MANY_ROWS
        )
        yield f"A p-value under {THRESHOLD} counts as evidence. A test that finds none proves no assumption.{large}"


def limits(model: Model, axes: list[Axis]) -> Iterator[str]:
    if axes:
        yield (
            "These are associations. They do not show that changing a predictor would change the response: something "
            "left out of the model may move both. Only a study's design, such as random assignment, can show cause."
        )
    if ranges := [f"{axis.name} {span(axis.spread)}" for axis in axes if axis.spread and axis.kind != "levels"]:
        yield f"The data says nothing beyond its ranges: {'; '.join(ranges)}."
    if model.steps is not None:
        yield "The terms were selected on these same rows, so intervals may be too narrow and effects overstated."
