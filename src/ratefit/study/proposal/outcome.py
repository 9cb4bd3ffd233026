"""The guess at what a file's study should model."""

from dataclasses import dataclass

import numpy as np

from ratefit.errors import RatefitError
from ratefit.study.proposal.columns import Column

# Claims that are typically above this are taken for money, unless they are named as a count.
_LEAST_AMOUNT = 200


@dataclass(frozen=True)
class Outcome:
    """With an `amount`, the `response` is its count of claims. `expected` is a standard to compare a count with."""

    response: Column
    family: str | None
    exposure: Column | None = None
    amount: Column | None = None
    expected: Column | None = None
    weights: Column | None = None
    repeats: Column | None = None

    @property
    def columns(self) -> list[Column]:
        roles = self.response, self.exposure, self.amount, self.expected, self.weights, self.repeats
        return [each for each in roles if each is not None]

    @property
    def counts_events(self) -> bool:
        """Whether the rows with a response above 0 are what there is to learn from."""
        return self.family in ("poisson", "binomial", "tweedie")

    @property
    def size(self) -> float:
        """The events, or else the rows."""
        y = self.response.present
        return float(y.sum() if self.family == "poisson" else (y > 0).sum() if self.counts_events else len(y))


def is_outcome(column: Column) -> bool:
    """Whether its name says that it is known only once the cover has run."""
    return column.suggests("claim", "exit") and not column.suggests("history")


def find_outcome(columns: list[Column], response: Column | None, exposure: Column | None) -> Outcome:
    """`response` and `exposure` are the user's choices, if any."""
    numbers = [c for c in columns if c.is_number and c.distinct > 1 and np.isfinite(c.present).all()]
    if response is not None and response not in numbers:
        raise RatefitError(f"The response {response.name!r} must hold finite numbers that vary, or true and false.")
    if exposure is not None and (not exposure.is_quantity or exposure is response):
        raise RatefitError(f"The exposure {exposure.name!r} must hold numbers of 0 or more, and not be the response.")
    numbers = [c for c in numbers if not c.is_identifier and c is not exposure]
    exposure = exposure or next((c for c in numbers if _is_exposure(c) and c is not response), None)
    observed = [c for c in numbers if c is not exposure and not c.suggests("prediction", "history")]
    counts = sorted(filter(_is_claim_count, observed), key=lambda c: (not c.suggests("count"), -_hits(c)))
    amounts = [c for c in observed if _is_amount(c) and c not in counts and c.distinct > 10]
    pairs = [(n, a) for n in counts for a in amounts if response in (None, n, a) and _is_total_of(a, n)]
    if pairs:
        count, amount = pairs[0]
        return Outcome(count, "poisson", exposure, amount)
    response = response or _response(observed, counts, amounts)
    others = [c for c in numbers if c is not response]
    repeats = next((c for c in others if _is_repeats(c)), None)
    if response in counts or response.is_flag:
        return _events(response, exposure, others, repeats)
    weights = next((c for c in counts if c.present.min() > 0), None) if response.suggests("average") else None
    if not response.is_quantity or not (_is_amount(response) or exposure):
        return Outcome(response, "gaussian" if exposure else None, exposure, weights=weights, repeats=repeats)
    family = "gamma" if response.present.min() > 0 else "tweedie"
    return Outcome(response, family, exposure, weights=weights, repeats=repeats)


def _is_exposure(column: Column) -> bool:
    return column.suggests("exposure") and column.is_quantity and not column.is_flag


def _is_repeats(column: Column) -> bool:
    return column.suggests("repeats") and column.is_count and bool(column.present.min() > 0)


def _is_claim_count(column: Column) -> bool:
    """A name alone will not do: claims may be their amounts, and a claimant has an age."""
    if not column.is_count or column.suggests("amount") or _is_repeats(column):
        return False
    is_small = column.suggests("exit") or np.median(column.present[column.present > 0]) < _LEAST_AMOUNT
    return column.suggests("count") or bool(is_outcome(column) and _is_bare(column) and is_small)


def _is_bare(column: Column) -> bool:
    """Whether the name is the outcome's word, and not a longer one that holds it, as clmage does."""
    return column.is_flag or any(
        word in ("claim", "claims", "deaths", "actual", "events") for word in column.words.split()
    )


def _is_amount(column: Column) -> bool:
    return column.suggests("amount") or (column.suggests("claim") and _is_bare(column))


def _hits(column: Column) -> int:
    return int((column.present > 0).sum())


def _is_total_of(amount: Column, count: Column) -> bool:
    both = ~np.isnan(amount.numbers) & ~np.isnan(count.numbers)
    agree = (amount.numbers[both] > 0) == (count.numbers[both] > 0)
    has_none = bool((count.numbers[both] == 0).any())
    return amount.is_quantity and not amount.suggests("average") and has_none and bool(agree.all())


def _response(observed: list[Column], counts: list[Column], amounts: list[Column]) -> Column:
    named = [c for c in observed if c.suggests("target")]
    events = [c for c in counts if c.present.min() == 0]
    claims = [c for c in events if is_outcome(c)]
    measured = [c for c in observed if not c.is_year and not _is_repeats(c)]
    complete = [c for c in measured if not c.values.has_nulls()] or measured
    varied = [c for c in complete if c.distinct > 10]
    fractional = [c for c in varied if not c.is_whole]
    for found in (
        named,
        claims,
        amounts,
        events,
        list(filter(is_outcome, counts)),
        fractional[::-1],
        varied[::-1],
        complete[::-1],
    ):
        if found:
            return found[0]
    raise RatefitError("No column of numbers looks like a response. Name one with --response.")


def _events(response: Column, exposure: Column | None, others: list[Column], repeats: Column | None) -> Outcome:
    standards = [c for c in others if c.suggests("prediction") and _expects(c, response)]
    if standards:
        shared = set(response.words.split())
        best = max(standards, key=lambda c: (len(shared & set(c.words.split())), "standard" in c.words))
        return Outcome(response, "poisson", exposure, expected=best)
    if exposure is None and response.is_flag and response.suggests("exit"):
        times = (c for c in others if c.suggests("time") and c.is_quantity and not is_outcome(c))
        exposure = next((c for c in times if c.distinct > 10 and c.present.min() > 0), None)
    return Outcome(response, "binomial" if response.is_flag and not exposure else "poisson", exposure, repeats=repeats)


def _expects(standard: Column, count: Column) -> bool:
    if not standard.is_quantity or standard.values.has_nulls() or count.values.has_nulls():
        return False
    return bool(standard.present.min() > 0 and 1 / 3 < standard.present.sum() / count.present.sum() < 3)
