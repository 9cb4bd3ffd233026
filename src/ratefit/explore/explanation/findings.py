"""What is found of a model, before it is laid out for a programmer or for the reader of a report."""

from collections.abc import Mapping
from dataclasses import dataclass

from ratefit.explore.explanation.axes import Axis
from ratefit.explore.explanation.checks import Finding, checks_of
from ratefit.explore.explanation.effects import Effect, effects_of
from ratefit.explore.explanation.passages import Passage, passages, preface
from ratefit.explore.explanation.scales import Scale, scale_of
from ratefit.model.model import Model


@dataclass(frozen=True)
class Findings:
    """The `preface`, which may be empty, says how to read all the `passages`."""

    scale: Scale
    effects: list[Effect]
    preface: str
    passages: list[Passage]
    checks: list[Finding]


def findings_of(model: Model, axes: list[Axis], units: Mapping[str, str], level: float) -> Findings:
    scale, interval = scale_of(model, units), f"{100 * level:.10g}% interval"
    effects = effects_of(model, scale, axes, level)
    return Findings(
        scale,
        [effect for own in effects for effect in own],
        " ".join(preface(model, scale, axes, effects, interval)) if axes else "",
        list(passages(model, scale, axes, effects, units, interval)),
        checks_of(model),
    )
