"""The one or two models behind a plan, each as a rate per unit of its own exposure."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ratefit.actuarial.pricing.axes import Expression
from ratefit.actuarial.pricing.portfolio import Experience, Portfolio
from ratefit.arrays import Floats
from ratefit.caching import cached_property
from ratefit.data.partitioned import outline
from ratefit.data.resampling import RESAMPLE_WEIGHT
from ratefit.data.sources import Source
from ratefit.data.table import Table
from ratefit.errors import RatefitError, suggestion
from ratefit.formula.coding import Variable
from ratefit.formula.columns import named_node, subset
from ratefit.formula.scope import Scope
from ratefit.formula.syntax import Node
from ratefit.model.fit import AnyFit
from ratefit.model.model import Model, check_model
from ratefit.model.options import Options, exposure_is_offset
from ratefit.model.predictor import Predictor
from ratefit.model.response import numbers, product
from ratefit.model.sample import Sample
from ratefit.partitions.parts import Whole
from ratefit.solver.solve import Solution

_BAD_EXPOSURE = "The exposure in data= is negative, missing or nil. Correct or filter those rows."


@dataclass(frozen=True, eq=False)
class Component:
    """`offset_exposure` is the x of an offset(log(x)) that stands for exposure. Other offsets are part of the rate."""

    role: str
    options: Options
    predictor: Predictor
    fit: AnyFit | None
    offset_exposure: Node | None
    penalised: bool

    @cached_property
    def offsets(self) -> list[Node]:
        offsets = (offset.args[0] for offset in self.predictor.coding.terms.offsets)
        return [node for node in offsets if self.offset_exposure is None or _logged(node) != self.offset_exposure]

    def expression(self, node: Node) -> Expression:
        coding = self.predictor.coding
        return Expression.of(node, coding.learnt, coding.variables.get(node, Variable()))

    @cached_property
    def terms(self) -> list[tuple[Expression, ...]]:
        """Those of the coding's blocks, and then the offsets."""
        terms = [*(block.term for block in self.predictor.coding.blocks), *((node,) for node in self.offsets)]
        return [tuple(map(self.expression, term)) for term in terms]

    @cached_property
    def portfolio(self) -> Portfolio | None:
        """The rows fitted."""
        if self.fit is None:
            return None
        sample, offset, learnt = self.fit.sample, self.offset_exposure, self.predictor.coding.learnt
        if isinstance(sample, Sample):
            whole = Whole(_fitted(sample, offset, learnt))
            return Portfolio(sample.table, lambda _: whole)
        return Portfolio(
            sample.source, lambda names: sample.parts_with(names).map(lambda part: _fitted(part, offset, learnt))
        )

    def exposed(self, source: Source) -> Portfolio:
        """Other policies than those fitted."""
        stated, names = self.options.exposure or self.options.weights, outline(source)
        exposure = self.offset_exposure or (named_node(names, stated) if stated else None)
        nodes = list(
            filter(None, [exposure, named_node(names, self.options.repeats) if self.options.repeats else None])
        )
        learnt = self.predictor.coding.learnt
        if isinstance(source, Table):
            whole = Whole(_exposed(source, nodes, learnt))
            portfolio = Portfolio(source, lambda _: whole)
        else:
            own = Scope(names, learnt, frozen=True).names(nodes)
            portfolio = Portfolio(
                source, lambda more: source.partitions([*own, *more]).map(lambda part: _exposed(part, nodes, learnt))
            )
        if not portfolio.totals[0]:
            raise RatefitError(_BAD_EXPOSURE)
        return portfolio


def _fitted(sample: Sample, offset_exposure: Node | None, learnt: dict[str, Any]) -> Experience:
    """With no exposure, the response is an average over the weights."""
    response = sample.response
    table = subset(sample.table, ~np.isnan(sample.spread(np.zeros(sample.size))))
    exposure = response.exposure if offset_exposure is None else _read(table, offset_exposure, learnt)
    if exposure is None:
        weights = np.ones(sample.size) if response.total_weights is None else response.total_weights
        return Experience(table, weights, response.y * weights)
    resampled = table[RESAMPLE_WEIGHT].to_numpy() if sample.account.resampled else None
    copies = product(np.ones(sample.size), response.repeats, response.trials, resampled)
    assert copies is not None
    return Experience(table, exposure * copies, product(response.y, response.scale, copies))


def _exposed(table: Table, nodes: list[Node], learnt: dict[str, Any]) -> Experience:
    exposure = product(np.ones(table.height), *(_read(table, node, learnt) for node in nodes))
    if exposure is None or not ((exposure >= 0) & np.isfinite(exposure)).all():
        raise RatefitError(_BAD_EXPOSURE)
    return Experience(table, exposure, None)


def _read(table: Table, node: Node, learnt: dict[str, Any]) -> Floats:
    return numbers(node, Scope(table, learnt, frozen=True).columns([node])).values if table.height else np.zeros(0)


def components(model: Model, severity: Model | None, exposure: Sequence[str] | None, purpose: str) -> list[Component]:
    """`exposure` names the offsets that are exposure; None leaves it to be seen from the models."""
    models = {"model": model} if severity is None else {"frequency": model, "severity": severity}
    for role, each in models.items():
        check_model(each, purpose)
        if each.link != "log":
            raise RatefitError(
                f"The {role} {each.formula!r} has the {each.link} link, so it is not multiplicative and has no "
                'relativities. Fit it with glm() and link="log".'
            )
    if severity is not None and not exposure_is_offset(model.predictor.family):
        raise RatefitError(
            f"The frequency model comes first and counts claims, but this one is {model.family}. Pass frequency and "
            "then severity, or one model of the losses alone."
        )
    response = model.predictor.coding.terms.response
    found = [
        Component(
            role,
            each.options,
            each.predictor,
            each.any_fit,
            _offset_exposure(each, exposure, response),
            each.penalised is not None,
        )
        for role, each in models.items()
    ]
    taken = {name: None for each in found if each.offset_exposure for name in _spellings(each.offset_exposure)}
    taken |= {each.options.exposure: None for each in found if each.options.exposure}
    for name in exposure or ():
        if name not in taken:
            hint = suggestion(name, taken) if taken else "Fit the model with exposure= instead."
            raise RatefitError(f"exposure={name!r} must be the x of one offset(log(x)) in a model's formula. {hint}")
    return found


def probes(solution: Solution, extent: Floats) -> tuple[Floats, Floats]:
    """A predictor's `aliasing` and `separation`, for a refit that is not to become a model and give its cautions."""
    unbounded = solution.unbounded
    return solution.null.probe(extent), np.zeros(len(extent)) if unbounded is None else unbounded.open.probe(extent)


def _logged(node: Node) -> Node | None:
    return node.args[0] if node.calls("log") and len(node.args) == 1 else None


def _spellings(node: Node) -> list[str]:
    return [node.text, *node.columns]


def _offset_exposure(model: Model, named: Sequence[str] | None, counts: Node | None) -> Node | None:
    offsets = model.predictor.coding.terms.offsets
    if model.options.exposure is not None or not offsets:
        return None
    logged = [inner for offset in offsets if (inner := _logged(offset.args[0]))]
    if named is not None:
        return next((node for node in logged if set(_spellings(node)) & set(named)), None)
    plain = [node for node in logged if node == counts or "expos" in node.text.lower()]
    if len(plain) == 1:
        return plain[0]
    if model.options.weights is not None and not plain:
        return None
    example = logged[0].text if logged else "years"
    raise RatefitError(
        f"{offsets[0].text} may be exposure, or a fixed part of the rate. Pass exposure={example!r} if an "
        f"offset(log({example})) is exposure, or exposure=[] if none is; or fit the model with exposure=."
    )
