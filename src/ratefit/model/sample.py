"""The rows that a model is fitted to, encoded once for any number of fits."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ratefit.arrays import Floats, Ints, Mask
from ratefit.data.resampling import RESAMPLE_WEIGHT
from ratefit.data.table import Table
from ratefit.design.build import build_design
from ratefit.design.design import Design
from ratefit.errors import RatefitError, counted, listed, warn
from ratefit.families.family import Family
from ratefit.families.likelihood import Likelihood
from ratefit.formula.coding import Coding
from ratefit.formula.columns import condition, subset
from ratefit.formula.scope import Scope
from ratefit.formula.syntax import Node
from ratefit.formula.terms import Terms, expand
from ratefit.formula.values import Column
from ratefit.formula.variables import learn_variable, with_bases
from ratefit.model.options import Options
from ratefit.model.response import Response, Roles, numbers, product, read_response
from ratefit.solver.problem import Problem


@dataclass(frozen=True)
class Account:
    """What became of the rows given. A row is counted under the first reason that applies."""

    given: int = 0
    outside_where: int = 0
    with_gaps: int = 0
    gaps_by_column: dict[str, int] = field(default_factory=dict)
    no_exposure: int = 0
    no_weight: int = 0
    resampled: bool = False

    def gaps_text(self) -> str:
        return listed((f"{name}: {count:,}" for name, count in self.gaps_by_column.items()), 50)

    def reasons(self) -> list[str]:
        reasons = {
            "by where=": self.outside_where,
            f"for gaps ({self.gaps_text()})": self.with_gaps,
            "for no exposure and no claim": self.no_exposure,
            "for zero weight": self.no_weight,
        }
        return [f"{count:,} {reason}" for reason, count in reasons.items() if count]


@dataclass(frozen=True)
class Sample:
    """`rows` are the places in `table` of the rows fitted, or None for all.

    Rows of zero weight are `idle`: they are not fitted, but have fitted values. So do the `unexposed`, of zero.
    `shared` are variables outside the model whose gaps also leave rows out, so that models can be compared.
    """

    table: Table
    rows: Ints | None
    coding: Coding
    values: dict[Node, Column]
    response: Response
    account: Account
    idle: "Sample | None" = None
    unexposed: Ints | None = None
    shared: tuple[Node, ...] = ()

    @property
    def size(self) -> int:
        return len(self.response.y)

    @property
    def nobs(self) -> int:
        return self.size if self.response.repeats is None else int(self.response.repeats.sum())

    @cached_property
    def design(self) -> Design:
        return build_design(self.coding, self.values, self.size)

    def problem(self, family: Family) -> Problem:
        return Problem(self.design, family, self.response.y, self.response.total_weights, self.response.offset)

    def likelihood(self, family: Family) -> Likelihood:
        response = self.response
        return Likelihood(family, response.y, response.weights, response.repeats, response.trials)

    def with_terms(self, terms: Terms) -> "Sample":
        """The same rows, for other terms in the same variables."""
        return replace(self, coding=self.coding.with_terms(terms), idle=self.idle and self.idle.with_terms(terms))

    def take(self, rows: Ints) -> "Sample":
        values = {node: value.take(rows) for node, value in self.values.items()}
        places = rows if self.rows is None else self.rows[rows]
        return Sample(
            self.table, places, self.coding, values, self.response.take(rows), self.account, shared=self.shared
        )

    def exposures(self, rows: slice = slice(None)) -> Floats | None:
        """Each row's weight times its exposure or its `logged_offset`; None if all are 1."""
        part = self.response.take(rows)  # type: ignore[arg-type]
        logged = part.exposure is None and self.coding.terms.logged_offset is not None
        time = np.exp(part.offset) if logged else part.exposure  # type: ignore[arg-type]
        return product(part.total_weights, time if part.scale is None else None)  # an amount's is among its weights

    def spread(self, values: Floats) -> Floats:
        """One value for each row of the table, NaN where it was not fitted."""
        if self.rows is None:
            return values
        result = np.full(self.table.height, np.nan)
        result[self.rows] = values
        return result


def model_terms(formula: str, table: Table, options: Options) -> Terms:
    """A dot in the formula leaves out the columns that have another role."""
    taken = (options.exposure, options.weights, options.repeats, RESAMPLE_WEIGHT)
    return expand(formula, [name for name in table.names if name not in taken])


def make_sample(
    terms: Terms, table: Table, options: Options, shared: tuple[Node, ...] = (), *, announce: bool = True
) -> Sample:
    family, (chosen, account) = options.make_family(), _chosen(table, options.where)
    scope = Scope(table if chosen is None else subset(table, chosen))
    roles = Roles.to_fit(scope, terms, options, family)
    scope.names(terms.removed)
    scope.table.columns(scope.names([*terms.variables, *roles.nodes]))
    scope.refuse_identifiers(terms.variables)
    if roles.repeats is not None:
        repeats = numbers(roles.repeats, scope.columns([roles.repeats])).values
        scope.repeats = np.nan_to_num(repeats, posinf=0).clip(0)
    checked = list(dict.fromkeys([*roles.nodes, *terms.variables, *shared]))
    values = scope.columns([*filter(None, [roles.log_exposure]), *checked])

    gaps, by_column = scope.gaps({node: values[node] for node in checked})
    unexposed = _unexposed(roles, values, gaps)
    skipped = gaps if unexposed is None else unexposed if gaps is None else gaps | unexposed
    for node in checked:
        scope.check_defined(node, values[node], skipped)
    response = read_response(scope, roles, values, family, gaps)
    for name, count in account.gaps_by_column.items():
        by_column[name] = by_column.get(name, 0) + count
    account = replace(
        account,
        with_gaps=account.with_gaps + _count(gaps),
        gaps_by_column=by_column,
        no_exposure=_count(unexposed),
        resampled=roles.resampled is not None,
    )

    places = None if chosen is None else np.flatnonzero(chosen)
    sample = Sample(
        table, places, Coding(terms, {}), {n: values[n] for n in terms.variables}, response, account, shared=shared
    )
    if skipped is not None:
        sample = sample.take(np.flatnonzero(~skipped))
    sample = _without_idle(sample, options, scope)
    if unexposed is not None:
        sample = replace(sample, unexposed=np.flatnonzero(unexposed) if places is None else places[unexposed])
    if announce and account.with_gaps:
        warn(f"Left out {account.with_gaps:,} of {counted(table.height)} for gaps ({account.gaps_text()}).")
    return sample


def _count(mask: Mask | None) -> int:
    return 0 if mask is None else int(mask.sum())


def _chosen(table: Table, where: str | None) -> tuple[Mask | None, Account]:
    if not table.height:
        raise RatefitError("The data has no rows.")
    if where is None:
        return None, Account(table.height)
    chosen, by_column, gaps = condition(table, where)
    if not chosen.any():
        raise RatefitError(f"No row meets where={where!r}. Check the condition's values and spelling.")
    return chosen, Account(table.height, table.height - _count(chosen) - _count(gaps), _count(gaps), by_column)


def _unexposed(roles: Roles, values: dict[Node, Column], gaps: Mask | None) -> Mask | None:
    if roles.exposure is None or numbers(roles.exposure, values).range[0] > 0:
        return None
    unexposed = numbers(roles.exposure, values).values == 0
    unexposed = unexposed if gaps is None else unexposed & ~gaps
    return unexposed if unexposed.any() else None


def _without_idle(sample: Sample, options: Options, scope: Scope) -> Sample:
    """Learn the levels, as R does with the rows of zero weight still in, and then set those rows aside."""
    response = sample.response
    weights = response.total_weights
    idle = None if weights is None or weights.min(initial=1) > 0 else weights == 0
    account = replace(sample.account, no_weight=_count(idle))
    if sample.size == account.no_weight:
        raise RatefitError(f"No row is left to fit. Of {account.given:,}, left out: {'; '.join(account.reasons())}.")
    variables, values = {}, {}
    for node, value in sample.values.items():
        variables[node], values[node] = learn_variable(node, value, sample.nobs)
    if options.base is not None:
        sizes = weights if response.exposure is None else product(response.exposure, response.repeats)
        variables = with_bases(variables, values, options.base, sizes)
    sample = replace(
        sample, coding=Coding(sample.coding.terms, variables, scope.learnt), values=values, account=account
    )
    if idle is None:
        return sample
    return replace(sample.take(np.flatnonzero(~idle)), idle=sample.take(np.flatnonzero(idle)))
