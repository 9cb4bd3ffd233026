"""The response, weights, exposure and offsets of some rows, checked against the family."""

from dataclasses import dataclass, fields
from functools import reduce

import numpy as np

from ratefit.arrays import Floats, Ints, Mask
from ratefit.data.resampling import RESAMPLE_WEIGHT
from ratefit.errors import RatefitError, warn
from ratefit.families.family import Family
from ratefit.formula.call import Call
from ratefit.formula.columns import named_node
from ratefit.formula.parser import parse_expression
from ratefit.formula.scope import Scope
from ratefit.formula.syntax import Node, column_node
from ratefit.formula.terms import Terms
from ratefit.formula.values import Column, Factor, Numbers
from ratefit.model.options import Options, exposure_is_offset

_LEAVE_OUT = "Correct those rows, or leave them out with where=."


def product(*factors: Floats | None) -> Floats | None:
    present = [factor for factor in factors if factor is not None]
    return reduce(np.multiply, present) if present else None


@dataclass(frozen=True)
class Roles:
    """The expressions that a model reads beside its predictors. `responses` are two for cbind()."""

    responses: tuple[Node, ...] = ()
    offsets: tuple[Node, ...] = ()
    exposure: Node | None = None
    log_exposure: Node | None = None
    weights: Node | None = None
    repeats: Node | None = None
    resampled: Node | None = None

    @classmethod
    def to_predict(cls, scope: Scope, terms: Terms, exposure: str | None, family: Family) -> "Roles":
        for offset in terms.offsets:
            if len(offset.args) != 1:
                raise offset.error("offset() takes one argument.")
        node = None if exposure is None else named_node(scope.table, exposure)
        logged = parse_expression(f"log({node.text})") if node and exposure_is_offset(family) else None
        offsets = tuple(offset.args[0] for offset in terms.offsets)
        if logged in offsets:
            raise RatefitError(f"exposure= already adds offset(log({exposure})). Take that offset out of the formula.")
        return cls(offsets=offsets, exposure=node, log_exposure=logged)

    @classmethod
    def to_fit(cls, scope: Scope, terms: Terms, options: Options, family: Family) -> "Roles":
        if terms.response is None:
            raise RatefitError("The formula needs a response before the ~, as in claims ~ age.")
        responses = terms.response.args if terms.response.calls("cbind") else (terms.response,)
        if terms.response.calls("cbind") and (len(responses) != 2 or not family.is_binomial):
            raise terms.response.error('cbind(successes, failures) takes two counts, and needs family="binomial".')
        roles = cls.to_predict(scope, terms, options.exposure, family)
        weights, repeats = (
            None if t is None else named_node(scope.table, t) for t in (options.weights, options.repeats)
        )
        resampled = column_node(RESAMPLE_WEIGHT) if RESAMPLE_WEIGHT in scope.table.names else None
        resampled = None if resampled == weights else resampled
        return cls(responses, roles.offsets, roles.exposure, roles.log_exposure, weights, repeats, resampled)

    @property
    def nodes(self) -> list[Node]:
        """Those whose gaps and infinities count."""
        return [
            *self.responses,
            *self.offsets,
            *filter(None, [self.exposure, self.weights, self.repeats, self.resampled]),
        ]

    def offset(self, values: dict[Node, Column]) -> Floats | None:
        parts = [numbers(node, values).values for node in (*self.offsets, self.log_exposure) if node]
        return reduce(np.add, parts) if parts else None


def numbers(node: Node, values: dict[Node, Column]) -> Numbers:
    return Call(node, {}, True, None).numbers(values[node])


def not_negative(scope: Scope, node: Node | None, values: dict[Node, Column], skipped: Mask | None) -> Floats | None:
    if node is None:
        return None
    value = numbers(node, values)
    if not value.range[0] >= 0:
        scope.refuse(node, value.values < 0, skipped, "is negative", _LEAVE_OUT)
    return value.values


@dataclass(frozen=True)
class Response:
    """As the solver sees it: `y` is a share for grouped binomial data, and a rate for amounts with exposure.

    `weights` are prior weights, and then include the `trials` or the exposure. `scale` turns a rate into a total.
    """

    y: Floats
    weights: Floats | None
    repeats: Floats | None
    trials: Floats | None
    offset: Floats | None
    exposure: Floats | None
    scale: Floats | None

    def take(self, rows: Ints | Mask | slice) -> "Response":
        taken: dict[int, Floats] = {}  # one array may serve in several fields
        arrays = [getattr(self, field.name) for field in fields(self)]
        for array in arrays:
            if array is not None and id(array) not in taken:
                taken[id(array)] = array[rows]
        return Response(*(taken.get(id(array)) for array in arrays))  # type: ignore[arg-type]

    @property
    def total_weights(self) -> Floats | None:
        return product(self.weights, self.repeats)


def read_response(
    scope: Scope, roles: Roles, values: dict[Node, Column], family: Family, skipped: Mask | None
) -> Response:
    """For all the scope's rows. Those `skipped` are not checked, and nor are their values meaningful."""
    weights, repeats, resampled, exposure = (
        not_negative(scope, node, values, skipped)
        for node in (roles.weights, roles.repeats, roles.resampled, roles.exposure)
    )
    if roles.repeats is not None and repeats is not None:
        way_out = "repeats= counts identical rows. For other weights, use weights=."
        scope.refuse(roles.repeats, repeats != np.floor(repeats), skipped, "is not a whole number", way_out)
    node, trials, scale = roles.responses[0], None, None
    y = _response_values(node, values, family)
    if len(roles.responses) == 2:
        successes, failures = (not_negative(scope, count, values, skipped) for count in roles.responses)
        trials = np.add(successes, failures)  # type: ignore[arg-type]
        y = np.divide(y, trials, out=np.zeros(len(y)), where=trials > 0)
    else:
        _check_range(scope, node, numbers(node, values), family, skipped, exposure)
    if family.power == 1 and not family.estimates_dispersion and not _surely_whole(scope, roles, values):
        _notice_fractions(node, y, product(weights, trials), family, skipped)
    if roles.exposure is not None and exposure is not None:
        if not numbers(roles.exposure, values).range[0] > 0:
            total = node.text if node.kind == "name" else f"({node.text})"
            both = parse_expression(f"{total} / {roles.exposure.text}")
            bad = (exposure == 0) & (y != 0)
            scope.refuse(both, bad, skipped, "is a claim on no exposure", _LEAVE_OUT)
        if not exposure_is_offset(family):
            scale, y = exposure, np.divide(y, exposure, out=np.zeros(len(y)), where=exposure > 0)
    for node in roles.offsets:
        if 1e150 < np.abs(numbers(node, values).range).max() < np.inf:
            raise RatefitError(f"The offset {node.text} is too large to square. Change its units.")
    prior = product(weights, resampled, trials, scale)
    return Response(y, prior, repeats, trials, roles.offset(values), exposure, scale)


def _response_values(node: Node, values: dict[Node, Column], family: Family) -> Floats:
    value = values[node]
    if isinstance(value, Factor) and value.levels and family.is_binomial:
        example = f'{node.text} == "{value.levels[-1]}"'
        raise RatefitError(f"The response {node.text} is text. Say which value is the event, as in {example} ~ ...")
    return numbers(node, values).values


def _check_range(
    scope: Scope, node: Node, y: Numbers, family: Family, skipped: Mask | None, exposure: Floats | None
) -> None:
    low, high = y.range
    if 1e150 < max(-low, high) < np.inf or 0 < max(-low, high) < 1e-150:
        raise RatefitError(f"{node.text} is too large or too small to square. Change its units, as in I(y / 1e100).")
    if family.is_binomial and not 0 <= low <= high <= 1:
        way_out = f"A {family.name} response is an event or a share. For counts, write cbind(events, others) ~ ..."
        scope.refuse(node, (y.values < 0) | (y.values > 1), skipped, "is outside 0 to 1", way_out)
    elif family.power >= 2 and not low > 0:
        way_out = f'The {family.name} family needs positive values: use where="{node.text} > 0", or family="tweedie".'
        bad = y.values <= 0 if exposure is None else (y.values <= 0) & (exposure != 0)
        scope.refuse(node, bad, skipped, "is zero or negative", way_out)
    elif family.power and not low >= 0:
        scope.refuse(
            node, y.values < 0, skipped, "is negative", f"The {family.name} family has no such values. {_LEAVE_OUT}"
        )


def _surely_whole(scope: Scope, roles: Roles, values: dict[Node, Column]) -> bool:
    return all(
        numbers(node, values).kind == "condition"
        or (node.kind == "name" and node.value in scope.table.names and scope.table[node.value].dtype.is_integer())
        for node in roles.responses
    )


def _notice_fractions(node: Node, y: Floats, weights: Floats | None, family: Family, skipped: Mask | None) -> None:
    rows = np.flatnonzero(y != np.floor(y) if skipped is None else (y != np.floor(y)) & ~skipped)
    counts = y[rows] if weights is None else y[rows] * weights[rows]
    if (np.abs(counts - np.round(counts)) > 1e-3).any():
        quasi = "quasibinomial" if family.is_binomial else "quasipoisson"
        warn(
            f"{node.text} does not count whole events, even after weighting, so the {family.name} standard errors and "
            f'likelihood may not apply. Give the totals as weights=, or use family="{quasi}".'
        )
