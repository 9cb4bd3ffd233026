"""The sentences and tables that state each predictor's effects."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from ratefit.display import Section
from ratefit.errors import listed
from ratefit.explore.explanation.axes import AVERAGE, Axis
from ratefit.explore.explanation.effects import Effect, partners_of
from ratefit.explore.explanation.scales import Scale, named
from ratefit.formula.parser import parse_expression
from ratefit.model.model import Model

_MOST_LINES = 24
_STEPPED = ("slope", "percent")
_NO_ESTIMATE = {"aliased": "cannot be told apart from other terms", "unbounded": "has no finite estimate"}
_ZEROED = "was set to zero by the penalty"
_REMARKS = _NO_ESTIMATE | {"unclear": "unclear", "zeroed": "set to zero"}


@dataclass(frozen=True)
class Passage:
    """About one predictor: `notes` on how to read it, and one of its effects as an `example`.

    The `sequel` is for a programmer. It ends the paragraph, and may lead into a `table` of all the effects.
    """

    axis: Axis
    notes: list[str]
    example: str = ""
    sequel: str = ""
    table: list[Section] = field(default_factory=list)

    @property
    def sections(self) -> list[Section]:
        return [" ".join(filter(None, [*self.notes, self.example, self.sequel])), *self.table]


def passages(
    model: Model, scale: Scale, axes: list[Axis], effects: list[list[Effect]], units: Mapping[str, str], interval: str
) -> Iterator[Passage]:
    for axis, own, partners in zip(axes, effects, partners_of(model, axes)):
        notes = list(_notes(model, axis, [axes[k].name for k in partners]))
        if not own:
            way_out = f"Pass values to compare, as in at={{{axis.name!r}: [...]}}."
            yield Passage(axis, [f"The effect of {axis.name} is a curve, and no range is known for it."], "", way_out)
        elif len(own) == 1:
            yield Passage(axis, notes, _sentence(scale, axis, own[0], units, interval))
        else:
            yield _tabulated(scale, axis, own, units, interval, notes)


def preface(model: Model, scale: Scale, axes: list[Axis], effects: list[list[Effect]], interval: str) -> Iterator[str]:
    if len(axes) > 1:
        yield "Each effect compares rows that are alike in the other predictors."
    if any(effect.status == "unclear" for own in effects for effect in own):
        yield f'An effect is "unclear" if its {interval} reaches both ways. That does not show it to be absent.'
    if scale.measure == "link":
        reference = [f"{axis.name} is {axis.labels[axis.start]}" for axis in axes]
        reference += ["the offset is 0"] * bool(model.predictor.coding.terms.offsets)
        yield (
            f"With the {model.link} link, the change in {scale.subject} depends on where a row starts. Unless they say "
            f"otherwise, the examples start where {', '.join(reference)}."
        )
        if model.link in ("inverse", "1/mu^2"):
            yield "A rise on the link's scale is a fall in the mean."


def _notes(model: Model, axis: Axis, partners: list[str]) -> Iterator[str]:
    if partners:
        yield f"The effect of {axis.name} is allowed to differ with {listed(partners)}."
    if axis.tied:
        yield (
            f"{axis.name} shares a column with {listed(axis.tied)}, which this holds fixed, so it is only a part of "
            "that column's effect."
        )
    exposure = model.options.exposure
    fixed = {name for offset in model.predictor.coding.terms.offsets for name in offset.columns}
    if exposure is not None:
        fixed.update(parse_expression(exposure).columns if "(" in exposure or "/" in exposure else [exposure])
    if both := sorted(fixed.intersection(name for node in axis.values for name in node.columns)):
        yield f"The offset or exposure also uses {listed(both)}, and its part comes on top of this."


def _move(axis: Axis, effect: Effect, units: Mapping[str, str]) -> str:
    name = named(axis.name, units)
    if axis.kind == "percent":
        return f"for each rise of {axis.step:.0%} in {axis.name}"
    if axis.kind == "slope":
        days = f" day{'s' * (axis.step != 1)}" if axis.spread and axis.spread.kind == "date" else ""
        return f"for each rise of {axis.step:,.10g}{days} in {name}"
    return f"where {name} is {effect.end} rather than {effect.start}"


def _sentence(scale: Scale, axis: Axis, effect: Effect, units: Mapping[str, str], interval: str) -> str:
    move = _move(axis, effect, units)
    opening = move[0].upper() + move[1:] + (f", among rows where {effect.where}" if effect.where else "")
    if effect.status in _NO_ESTIMATE:
        return f"{opening}, the effect {_NO_ESTIMATE[effect.status]}."
    if effect.status == "zeroed":
        return f"{opening}, the effect {_ZEROED}."
    text = f"{opening}, {scale.changed} {'are' if scale.plural else 'is'} {scale.size(effect.estimate)}"
    asides = [] if scale.rate is None else [f"{scale.measure} {scale.figure(effect.estimate)}"]
    if effect.status != "no interval":
        asides.append(f"{interval} {scale.figure(effect.lower)} to {scale.figure(effect.upper)}")
    text += f" ({'; '.join(asides)})." if asides else "."
    if effect.status == "unclear":
        text += " The direction is unclear."
    if scale.measure == "link" and (example := _example(scale, effect)):
        text += f" From {effect.start} to {effect.end}, {scale.subject} goes from {example}."
    return text


def _example(scale: Scale, effect: Effect) -> str:
    return (
        "" if np.isnan(effect.before + effect.after) else f"{scale.level(effect.before)} to {scale.level(effect.after)}"
    )


def _tabulated(
    scale: Scale, axis: Axis, effects: list[Effect], units: Mapping[str, str], interval: str, notes: list[str]
) -> Passage:
    """One of the effects in words, to show how the table reads, and then the table."""
    known = [effect for effect in effects if effect.status not in _NO_ESTIMATE]
    if len(statuses := {effect.status for effect in effects}) == 1 and not known:
        return Passage(axis, [f"The effect of {axis.name} {_NO_ESTIMATE[statuses.pop()]}."])
    if statuses == {"zeroed"}:
        return Passage(axis, [f"The effect of {axis.name} {_ZEROED}."])
    clear = [effect for effect in known if effect.status in ("clear", "no interval")]
    if axis.kind == "curve":
        notes = [f"The effect of {axis.name} is shown at chosen values, since it need not be a straight line.", *notes]
    start = AVERAGE if effects[0].start == AVERAGE else f"{axis.name} {effects[0].start}"
    against = _move(axis, effects[0], units) if axis.kind in _STEPPED else f"against {start}"
    example = _sentence(scale, axis, (clear or known or effects)[0], units, interval)
    return Passage(axis, notes, example, f"In full, {against}:", list(_table(scale, axis, effects, known, interval)))


def _table(scale: Scale, axis: Axis, effects: list[Effect], known: list[Effect], interval: str) -> Iterator[Section]:
    shown, stepped = _extremes(effects, known), axis.kind in _STEPPED
    columns = {
        " ": ["" if stepped else f"{axis.name} {effect.end}" for effect in shown],
        "  ": [effect.where and f"where {effect.where}" for effect in shown],
        "Link scale" if scale.measure == "link" else scale.measure.capitalize(): [
            "" if np.isnan(effect.estimate) else scale.figure(effect.estimate) for effect in shown
        ],
        interval: ["" if np.isnan(e.lower) else f"{scale.figure(e.lower)} to {scale.figure(e.upper)}" for e in shown],
        "Example": [_example(scale, effect) if scale.measure == "link" else "" for effect in shown],
        "   ": [_REMARKS.get(effect.status, "") for effect in shown],
    }
    yield [list(row) for row in zip(*([heading.strip(), *cells] for heading, cells in columns.items() if any(cells)))]
    if len(shown) < len(effects):
        lacking = f", of which {len(effects) - len(known):,} have no estimate" * (len(known) < len(effects))
        yield f"Those are the lowest and highest of {len(effects):,}{lacking}. The table `effects` has them all."


def _extremes(effects: list[Effect], known: list[Effect]) -> list[Effect]:
    if len(effects) <= _MOST_LINES:
        return effects
    ranked = sorted(known, key=lambda effect: effect.estimate)
    return [*ranked[:5], *ranked[5:][-5:]] or effects[:10]
