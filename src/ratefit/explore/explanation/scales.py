"""What a model's linear predictor measures, and the words for a change in it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ratefit.arrays import Floats
from ratefit.explore.explanation.axes import name_of
from ratefit.formula.syntax import Node
from ratefit.model.model import Model
from ratefit.model.smearing import transform_of

_CURRENCIES = ("$", "£", "€", "¥")
_LINK_WORDS = {"probit": "the probit", "inverse": "the reciprocal", "sqrt": "the square root"}


@dataclass(frozen=True)
class Scale:
    """A change of d in the linear predictor adds d to `changed` or, given a `rate`, multiplies it by exp(rate · d).

    `subject` is what the model predicts, in `unit`. A `measure` of "link" has no constant effect on the subject.
    """

    subject: str
    changed: str
    measure: str
    unit: str = ""
    rate: float | None = None
    plural: bool = False
    chance: bool = False

    def effect(self, change: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return change if self.rate is None else np.exp(self.rate * change)

    def level(self, value: float) -> str:
        return f"{number(100 * value)}%" if self.chance else with_unit(value, self.unit)

    def size(self, effect: float) -> str:
        """As in '150 dollars lower', '12% higher' or '3.1 times as high'."""
        if self.rate is not None and effect >= 2:
            return f"{number(effect)} times as high"
        change = effect if self.rate is None else effect - 1
        if not change:
            return "the same"
        if self.rate is not None:
            if effect < 0.01:
                return f"{number(effect)} times as high"
            text = f"{number(100 * abs(change), 3)}%"
        elif self.measure == "link":
            text = number(abs(change))
        elif self.chance or self.unit == "%":
            text = f"{number(abs(change) * (100 if self.chance else 1))} percentage points"
        else:
            text = with_unit(abs(change), self.unit)
        return f"{text} {'higher' if change > 0 else 'lower'}"

    def figure(self, effect: float) -> str:
        """For a table. A ratio near 1 keeps two figures of its distance from 1."""
        if self.rate is None:
            points = self.chance and self.measure == "difference"
            return "+" * bool(effect > 0) + (f"{number(100 * effect)} points" if points else number(effect))
        if 0.1 <= effect < 10:
            return f"{effect:.{int(np.clip(1 - np.floor(np.log10(abs(effect - 1) or 1)), 3, 8))}f}"
        return number(effect)


def number(value: float, digits: int = 4) -> str:
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e13 else f"{value + 0.0:,.{digits}g}"


def with_unit(value: float, unit: str) -> str:
    if unit in _CURRENCIES:
        cents = 10 <= abs(value) < 1000 and round(value, 2) % 1
        return f"{'-' * bool(value < 0)}{unit}{f'{abs(value):.2f}' if cents else number(abs(value))}"
    return f"{number(value)}{'' if unit == '%' else ' '}{unit}".rstrip()


def named(name: str, units: Mapping[str, str]) -> str:
    return f"{name} ({units[name]})" if name in units else name


def scale_of(model: Model, units: Mapping[str, str]) -> Scale:
    response, exposure = model.predictor.coding.terms.response, model.options.exposure
    per = "" if exposure is None else f" per unit of {named(exposure, units)}"
    if model.predictor.family.is_binomial:
        return _chance(model.link, _event(response), per.replace(" per ", " over one "))
    name = "response" if response is None else name_of(response)
    transform = transform_of(response)
    if response and transform and not transform.power and model.link == "identity" and not per:
        name = name_of(response.args[0])
        subject = _centre(model, "geometric mean", f"1 + {name}" if transform.added else name)
        return Scale(subject, subject, "ratio", units.get(name, ""), 1 / transform.scale)
    subject, unit = _centre(model, "mean", name) + per, units.get(name, "")
    if model.link == "identity":
        return Scale(subject, subject, "difference", unit)
    if model.link == "log":
        return Scale(subject, subject, "relativity", unit, 1.0)
    return Scale(subject, f"{_LINK_WORDS.get(model.link, 'one over the square')} of {subject}", "link", unit)


def _centre(model: Model, mean: str, name: str) -> str:
    tau = model.options.tau
    if model.options.method == "rq" and tau is not None:
        return f"the median of {name}" if tau == 0.5 else f"the {100 * tau:.10g}% quantile of {name}"
    return f"the {'robust centre' if model.options.method == 'rlm' else mean} of {name}"


def _event(response: Node | None) -> str:
    if response is None:
        return "of the event"
    if response.calls("cbind"):
        return f"of the event counted by {name_of(response.args[0])}"
    compares = response.kind == "operator" and response.value in ("==", "!=", "<", ">", "<=", ">=", "%in%")
    return f"that {response.text}" if compares else f"of the event {name_of(response)}"


def _chance(link: str, event: str, per: str) -> Scale:
    subject = f"the probability {event}{per}"
    match link:
        case "logit":
            return Scale(subject, f"the odds {event}", "odds ratio", rate=1.0, plural=True, chance=True)
        case "cloglog":
            return Scale(subject, f"the hazard {event}", "hazard ratio", rate=1.0, chance=True)
        case "log":
            return Scale(subject, subject, "relative risk", rate=1.0, chance=True)
        case "identity":
            return Scale(subject, subject, "difference", chance=True)
    return Scale(subject, f"{_LINK_WORDS.get(link, 'one over the square')} of {subject}", "link", chance=True)


def predicted(model: Model, scale: Scale, eta: Floats) -> Floats:
    """The subject at these linear predictors; NaN where the family has no such mean."""
    if scale.measure == "ratio":
        return scale.effect(eta)
    family = model.predictor.family
    with np.errstate(all="ignore"):
        mean = family.link.mean(eta)
    possible = np.isfinite(mean) & ((mean > 0) | (not family.power)) & ((mean <= 1) | (not family.is_binomial))
    return np.where(possible, mean, np.nan)
