"""The rows that a model is fitted to, encoded once for any number of fits."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl

from ratefit.arrays import Floats, Ints, Mask
from ratefit.caching import cached_property
from ratefit.data.resampling import RESAMPLE_WEIGHT
from ratefit.data.sources import Source
from ratefit.data.table import Table
from ratefit.design.build import build_design
from ratefit.design.design import Design
from ratefit.errors import RatefitError, counted, listed, warn
from ratefit.families.family import Family
from ratefit.families.likelihood import Likelihood, Responses
from ratefit.formula.coding import Coding
from ratefit.formula.columns import condition, named_node, subset
from ratefit.formula.scope import Scope
from ratefit.formula.syntax import Node
from ratefit.formula.terms import Terms, expand
from ratefit.formula.values import Column, Factor
from ratefit.formula.variables import learn_variable, with_bases
from ratefit.model.options import Options
from ratefit.model.response import Response, Roles, numbers, product, read_response
from ratefit.partitions.parts import Parts, Whole, added
from ratefit.solver.problem import AnyProblem, Problem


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

    def __add__(self, other: "Account") -> "Account":
        sums = added(vars(self), vars(other))
        return Account(**sums | {"resampled": self.resampled})

    @property
    def fitted(self) -> int:
        return self.given - self.outside_where - self.with_gaps - self.no_exposure - self.no_weight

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


class AnySample(ABC):
    """Rows in memory or in partitions. `shared` are variables outside the model whose gaps also leave rows out."""

    coding: Coding
    account: Account
    shared: tuple[Node, ...]

    @property
    @abstractmethod
    def parts(self) -> "Parts[Sample]": ...

    @abstractmethod
    def parts_with(self, names: Iterable[str]) -> "Parts[Sample]":
        """Whose tables have these columns too. If that takes a new reading, they cannot be `paired` with others."""

    @property
    @abstractmethod
    def source(self) -> Source: ...

    @property
    @abstractmethod
    def sizes(self) -> tuple[int, ...]:
        """The rows fitted in each of the `parts`."""

    @property
    def size(self) -> int:
        return sum(self.sizes)

    @property
    @abstractmethod
    def nobs(self) -> int:
        """The rows with their repeats."""

    @property
    @abstractmethod
    def encoded(self) -> Collection[Node]:
        """The variables that it has values for."""

    @abstractmethod
    def problem(self, family: Family) -> AnyProblem: ...

    @abstractmethod
    def with_coding(self, coding: Coding) -> Self:
        """The same rows, for other columns in the same variables."""

    @abstractmethod
    def mapped(self, change: "Callable[[Sample], Sample]") -> Self:
        """With other rows or responses."""

    @abstractmethod
    def narrowed(self, terms: Terms) -> Self:
        """For these terms alone, and on the same rows even if it is made again."""

    def with_terms(self, terms: Terms) -> Self:
        return self.with_coding(self.coding.with_terms(terms))

    def likelihood(self, family: Family) -> Likelihood:
        responses = self.parts.map(lambda part: part.response)
        return Likelihood(family, responses.map(lambda r: Responses(r.y, r.weights, r.repeats, r.trials)))

    def _shared_beside(self, terms: Terms) -> tuple[Node, ...]:
        others = [node for node in self.encoded if node not in terms.variables] if self.account.with_gaps else []
        return (*self.shared, *others)


@dataclass(frozen=True)
class Sample(AnySample):
    """`rows` are the places in `table` of the rows fitted, or None for all.

    Rows of zero weight are `idle`: they are not fitted, but have fitted values. So do the `unexposed`, of zero.
    A partition has the `typical` values of the whole.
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
    typical: dict[Node, float] | None = None

    @property
    def parts(self) -> "Whole[Sample]":
        return Whole(self)

    def parts_with(self, names: Iterable[str]) -> "Whole[Sample]":
        return self.parts

    @property
    def source(self) -> Table:
        return self.table

    @property
    def encoded(self) -> Collection[Node]:
        return self.values

    @property
    def sizes(self) -> tuple[int]:
        return (len(self.response.y),)

    @property
    def nobs(self) -> int:
        return self.size if self.response.repeats is None else int(self.response.repeats.sum())

    @cached_property
    def design(self) -> Design:
        return build_design(self.coding, self.values, self.size, typical=self.typical)

    def problem(self, family: Family) -> Problem:
        return Problem(self.design, family, self.response.y, self.response.total_weights, self.response.offset)

    def with_coding(self, coding: Coding) -> "Sample":
        return replace(self, coding=coding, idle=self.idle and self.idle.with_coding(coding))

    def mapped(self, change: "Callable[[Sample], Sample]") -> "Sample":
        return change(self)

    def narrowed(self, terms: Terms) -> "Sample":
        values = {node: self.values[node] for node in terms.variables}
        return replace(self.with_terms(terms), values=values, shared=self._shared_beside(terms))

    def take(self, rows: Ints) -> "Sample":
        values = {node: value.take(rows) for node, value in self.values.items()}
        places = rows if self.rows is None else self.rows[rows]
        return replace(self, rows=places, values=values, response=self.response.take(rows), idle=None, unexposed=None)

    def column(self, name: str) -> pl.Series:
        """The data's own column, at the rows fitted."""
        return self.table[name] if self.rows is None else self.table[name].gather(self.rows)

    def exposures(self, rows: slice = slice(None)) -> Floats | None:
        """Each row's weight times its exposure or its `logged_offset`; None if all are 1."""
        part = self.response.take(rows)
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


def model_terms(formula: str, table: Source, options: Options) -> Terms:
    """A dot in the formula leaves out the columns that have another role."""
    taken = (options.exposure, options.weights, options.repeats, RESAMPLE_WEIGHT)
    return expand(formula, [name for name in table.names if name not in taken])


def columns_read(scope: Scope, terms: Terms, options: Options, shared: tuple[Node, ...] = ()) -> list[str]:
    """By the formula, the options and the `shared` variables. All of them must exist."""
    roles = Roles.to_fit(scope, terms, options, options.make_family())
    where = [] if options.where is None else [named_node(scope.table, options.where)]
    return scope.names([*terms.variables, *roles.nodes, *shared, *where])


def make_sample(
    terms: Terms, table: Table, options: Options, shared: tuple[Node, ...] = (), *, announce: bool = True
) -> Sample:
    if options.where is not None:  # so that a file is not parsed once for the condition and again for the model
        table.columns(columns_read(Scope(table), terms, options, shared))
    chosen, account = chosen_rows(Scope(table), options.where)
    check_chosen(account, options.where)
    scope = Scope(table if chosen is None else subset(table, chosen))
    sample = evaluated(scope, terms, options, shared, account)
    if chosen is not None:
        places = np.flatnonzero(chosen)
        rows, unexposed = (None if own is None else places[own] for own in (sample.rows, sample.unexposed))
        sample = replace(sample, table=table, rows=places if rows is None else rows, unexposed=unexposed)
    check_left(sample.account)
    # As in R, levels are learnt with the rows of zero weight still in.
    variables, values = {}, {}
    for node, value in sample.values.items():
        variables[node], values[node] = learn_variable(node, value, sample.nobs)
    variables = with_bases(variables, options.base, lambda node: level_sizes(values[node], sample.response))
    if announce:
        announce_gaps(sample.account)
    return without_idle(replace(sample, coding=Coding(terms, variables, scope.learnt), values=values))


def evaluated(scope: Scope, terms: Terms, options: Options, shared: tuple[Node, ...], account: Account) -> Sample:
    """The scope's rows, checked and less those with gaps, before any levels are learnt."""
    family = options.make_family()
    roles = Roles.to_fit(scope, terms, options, family)
    scope.names(terms.removed)
    scope.load([*terms.variables, *roles.nodes])
    if not scope.frozen:
        scope.refuse_identifiers(terms.variables)
        scope.repeats = None if roles.repeats is None else scope.counts(roles.repeats)
    checked = list(dict.fromkeys([*roles.nodes, *terms.variables, *shared]))
    values = scope.columns([*filter(None, [roles.log_exposure]), *checked])

    gaps, by_column = scope.gaps({node: values[node] for node in checked})
    unexposed = _unexposed(roles, values, gaps)
    skipped = gaps if unexposed is None else unexposed if gaps is None else gaps | unexposed
    for node in checked:
        scope.check_defined(node, values[node], skipped)
    response = read_response(scope, roles, values, family, gaps)
    own = {node: values[node] for node in terms.variables}
    sample = Sample(scope.table, None, Coding(terms, {}), own, response, account, shared=shared)
    if skipped is not None:
        sample = sample.take(np.flatnonzero(~skipped))
    weights = sample.response.total_weights
    account = replace(
        account,
        with_gaps=account.with_gaps + _count(gaps),
        gaps_by_column=added(by_column, account.gaps_by_column),
        no_exposure=_count(unexposed),
        no_weight=0 if weights is None or weights.min(initial=1) > 0 else _count(weights == 0),
        resampled=roles.resampled is not None,
    )
    return replace(sample, account=account, unexposed=None if unexposed is None else np.flatnonzero(unexposed))


def _count(mask: Mask | None) -> int:
    return 0 if mask is None else int(mask.sum())


def chosen_rows(scope: Scope, where: str | None) -> tuple[Mask | None, Account]:
    height = scope.table.height
    if where is None:
        return None, Account(height)
    chosen, by_column, gaps = condition(scope.table, where, scope)
    return chosen, Account(height, height - _count(chosen) - _count(gaps), _count(gaps), by_column)


def check_chosen(account: Account, where: str | None) -> None:
    if not account.given:
        raise RatefitError("The data has no rows.")
    if not account.fitted:
        raise RatefitError(f"No row meets where={where!r}. Check the condition's values and spelling.")


def check_left(account: Account) -> None:
    if not account.fitted:
        raise RatefitError(f"No row is left to fit. Of {account.given:,}, left out: {'; '.join(account.reasons())}.")


def announce_gaps(account: Account) -> None:
    if account.with_gaps:
        warn(f"Left out {account.with_gaps:,} of {counted(account.given)} for gaps ({account.gaps_text()}).")


def level_sizes(value: Column, response: Response) -> Floats:
    """The exposure at each level or, if there is none, the weight."""
    assert isinstance(value, Factor)
    sizes = response.total_weights if response.exposure is None else product(response.exposure, response.repeats)
    return value.counts(sizes)


def _unexposed(roles: Roles, values: dict[Node, Column], gaps: Mask | None) -> Mask | None:
    if roles.exposure is None or numbers(roles.exposure, values).range[0] > 0:
        return None
    unexposed = numbers(roles.exposure, values).values == 0
    unexposed = unexposed if gaps is None else unexposed & ~gaps
    return unexposed if unexposed.any() else None


def without_idle(sample: Sample) -> Sample:
    if not sample.account.no_weight:
        return sample
    idle = np.asarray(sample.response.total_weights) == 0
    return replace(
        sample.take(np.flatnonzero(~idle)), idle=sample.take(np.flatnonzero(idle)), unexposed=sample.unexposed
    )
