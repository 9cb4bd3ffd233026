"""A whole plan in the small language: each table's relativity, and the test that a policy has a price at all."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from ratefit.actuarial.pricing.axes import Expression, FactorAxis, NumberAxis, bare
from ratefit.actuarial.pricing.exports.curves import pieces
from ratefit.actuarial.pricing.exports.form import Form, balanced, form, lookup, number
from ratefit.actuarial.pricing.exports.levels import Outcomes, by_level
from ratefit.actuarial.pricing.exports.numerals import finite
from ratefit.actuarial.pricing.exports.reading import arguments
from ratefit.actuarial.pricing.exports.translation import Translator
from ratefit.actuarial.pricing.tables import NO_DATA, PROBE_TOLERANCE, RatingTable, is_flagged
from ratefit.arrays import Floats
from ratefit.caching import cached_property
from ratefit.errors import RatefitError, listed

if TYPE_CHECKING:
    from ratefit.actuarial.pricing.plan import RatingPlan


class Premium:
    def __init__(self, plan: "RatingPlan") -> None:
        _check_exportable(plan)
        self.plan = plan
        self._forms = {each: self._translated(each) for each in plan.expressions}

    def _translated(self, expression: Expression) -> Form:
        """A factor's place among its levels; a number; or a curve's argument."""
        translator, node = Translator(expression, self.plan.inputs, self.plan.held), bare(expression.node)
        if levels := expression.variable.levels:
            return by_level(translator, node, Outcomes({level: k for k, level in enumerate(levels)}))
        return translator.numeric(node if expression.basis is None else arguments(node)["x"])

    @cached_property
    def relativities(self) -> dict[str, Form]:
        return {table.name: self._relativity(table) for table in self.plan.rating_tables[1:]}

    def _relativity(self, table: RatingTable) -> Form:
        if table.numbers:
            return form("exp", self._sum(table, table.log))
        return Form("entry", (self._cell(table.factors),), table.name, outcomes=tuple(table.exhibit["relativity"]))

    @cached_property
    def bounded(self) -> list[Form]:
        """Tests that no number is infinite."""
        return [finite(x) for each, x in self._forms.items() if not each.variable.levels]

    @cached_property
    def estimable(self) -> Form | None:
        """Where terms are aliased, the test that a policy is of a kind that the models saw."""
        parts = []
        for table in self.plan.rating_tables:
            probe = table.aliased
            if not table.numbers:  # a cell with no data has no relativity anyway
                probe = probe * is_flagged(probe) * table.exhibit["note"].ne_missing(NO_DATA).to_numpy()[:, None]
            if probe.any():
                parts.append(self._sum(table, probe))
        return form("<=", form("abs", balanced(Form.__add__, parts, number(0))), PROBE_TOLERANCE) if parts else None

    def _cell(self, factors: Sequence[FactorAxis]) -> Form:
        cell = None
        for axis in factors:
            cell = self._forms[axis.expression] if cell is None else cell * axis.size + self._forms[axis.expression]
        return cell or number(0)

    def _sum(self, table: RatingTable, layer: Floats) -> Form:
        """One of the table's layers, at a policy."""
        cell, entries = self._cell(table.factors), layer.reshape(len(layer), *(axis.size for axis in table.numbers))
        for k, axis in enumerate(table.numbers, 1):
            at_base = np.expand_dims(np.tensordot(entries, axis.origin, (k, 0)), k)
            entries = np.concatenate([entries, -at_base], axis=k)
        terms = []
        for chosen in product(*map(_features, table.numbers)):
            expressions = [each for feature, _ in chosen for each in feature]
            weights = entries[(slice(None), *(place for _, place in chosen))]
            if weights.any() or (expressions and len(table.axes) == 1):
                shape = (len(layer), *(each.variable.width for each in expressions))
                terms.append(self._product(cell, expressions, weights.reshape(shape)))
        return balanced(Form.__add__, terms, number(0))

    def _product(self, cell: Form, expressions: Sequence[Expression], weights: Floats) -> Form:
        """The sum of weights[cell, j, k, ...] times column j of the first expression, k of the second, and so on."""
        if not expressions:
            return lookup(cell, weights.tolist())
        first, *rest = expressions
        curve, x = pieces(first.basis), self._forms[first]
        if not rest:
            return curve.combination(x, cell, weights)
        terms = (
            curve.combination(x, number(0), unit[None]) * self._product(cell, rest, weights[:, j])
            for j, unit in enumerate(np.eye(first.variable.width))
        )
        return balanced(Form.__add__, terms, number(0))


def _features(axis: NumberAxis) -> Iterator[tuple[tuple[Expression, ...], slice]]:
    """With their columns. After them comes a constant, which takes off the value at the base."""
    yield from ((feature, axis.place(feature)) for feature in axis.features)
    yield (), slice(axis.size, axis.size + 1)


def _check_exportable(plan: "RatingPlan") -> None:
    if lacking := [cell for table in plan.rating_tables for cell in table.without_estimate()]:
        raise RatefitError(
            f"The plan cannot be exported: there is no finite estimate for {listed(lacking)}. Group each such level "
            "with group_levels(), or give it a value with rating_plan(selected=...)."
        )
    for name, column in plan.inputs.items():
        if column.kind == "duration":
            raise RatefitError(f"The column {name!r} holds durations. To export the plan, fit it as a number of days.")
        if column.kind == "unknown":
            raise RatefitError(
                f"The model does not record whether {name!r} is text, a number or a date, which an export needs. "
                "Pass some policies to rating_plan() as data=."
            )
