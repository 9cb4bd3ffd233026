"""Sorting a file's columns into those that are offered to the models and those that are left out."""

from dataclasses import dataclass, field

import polars as pl

from ratefit.data.table import Table
from ratefit.errors import RatefitError
from ratefit.formula.terms import expand
from ratefit.model.options import Options
from ratefit.model.sample import make_sample
from ratefit.study.proposal.columns import Column
from ratefit.study.proposal.leaks import leak
from ratefit.study.proposal.outcome import Outcome
from ratefit.study.proposal.terms import Offer, obstacle, offer
from ratefit.study.wording import recorded

MOST_CANDIDATES = 50
_MOST_PERIODS = 20
_ROWS_GLANCED = 1_000


@dataclass
class Choices:
    """`left_out` has a reason for each name. `group` identifies a policy of several rows, and `period` is a year.

    An experience study shows its ratios by each of `exhibits`, and tests them along `age`.
    """

    left_out: dict[str, str]
    offers: dict[str, Offer] = field(default_factory=dict)
    group: str | None = None
    period: str | None = None
    age: str | None = None
    exhibits: list[str] = field(default_factory=list)


def choose(table: Table, columns: list[Column], outcome: Outcome, left_out: dict[str, str]) -> Choices:
    choices = Choices(dict(left_out))
    for column in columns:
        if column not in outcome.columns and (reason := _consider(column, table, outcome, choices)):
            choices.left_out[column.name] = reason
    return choices


def _consider(column: Column, table: Table, outcome: Outcome, choices: Choices) -> str | None:
    is_complete = not column.values.has_nulls()
    if column.distinct < 1 + is_complete:
        return "is the same in every row" if column.distinct else "is empty"
    if column.is_identifier:
        if is_complete and column.distinct < table.height and column.suggests("identifier"):
            choices.group = choices.group or column.name
        return "is an identifier"
    if reason := leak(column, outcome) or obstacle(column):
        return reason
    if column.is_year and is_complete and column.distinct <= _MOST_PERIODS and choices.period is None:
        choices.period = column.name
        if outcome.amount is not None:
            return "is the period, which new policies will not share: add it as a term, and hold it under [plan]"
    if outcome.amount is not None and column.suggests("price") and column.distinct > _MOST_PERIODS:
        return "is named like today's price: give it as current under [plan]"
    if len(choices.offers) == MOST_CANDIDATES:
        return f"comes after the first {MOST_CANDIDATES} candidates"
    if twin := next((name for name in choices.offers if _are_twins(column.values, table[name])), None):
        return f"is {twin} under other labels"
    found = offer(column, outcome)
    if found is None:
        return "has too little experience outside one level"
    if refusal := _refusal(found.term, table, outcome):
        return f"cannot be a term as it stands: {refusal}"
    choices.offers[column.name] = found
    choices.exhibits.append(found.banded)
    if column.words.strip() in ("age", "attained age") and column.is_count and is_complete:
        choices.age = column.name
    return None


def _are_twins(one: pl.Series, other: pl.Series) -> bool:
    """Whether two factors divide the rows alike."""
    if one.head(_ROWS_GLANCED).n_unique() != other.head(_ROWS_GLANCED).n_unique():
        return False
    levels = one.n_unique()
    return levels <= len(one) / 10 and levels == other.n_unique() == pl.DataFrame([one, other]).n_unique()


def _refusal(term: str, table: Table, outcome: Outcome) -> str | None:
    try:
        with recorded():
            make_sample(expand(f"{outcome.response.text} ~ {term}"), table, Options("lm"))
    except RatefitError as error:
        return str(error).partition("\n")[0].rstrip(".")
    return None
