"""What is remarkable in new rows, in a form that adds up over partitions, so that each caution comes once."""

import re
from collections.abc import Callable, Hashable, Iterable
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import TypeAlias, TypeVar

import numpy as np

from ratefit.errors import cautions_held, counted, listed, warn
from ratefit.formula.levels import level_label, sort_levels
from ratefit.formula.values import Numbers, to_series
from ratefit.partitions.parts import added

Result = TypeVar("Result")

_MOST_LEVELS = 100_000
# A caution that has nothing to add up but its rows begins like "No premium for 12 rows".
_ROW_COUNT = re.compile(r"([A-Za-z ]+ for )([\d,]+) rows?\b(.*)", re.DOTALL)


@dataclass(frozen=True)
class Extrapolation:
    name: str
    low: float
    high: float
    is_date: bool
    rows: int
    furthest: float

    def __add__(self, other: "Extrapolation") -> "Extrapolation":
        furthest = max(self.furthest, other.furthest, key=lambda value: abs(value - (self.low + self.high) / 2))
        return replace(self, rows=self.rows + other.rows, furthest=furthest)

    def __str__(self) -> str:
        points = np.array([self.low, self.high, self.furthest])
        shown = map(level_label, to_series(Numbers(points, "date"))) if self.is_date else map("{:g}".format, points)
        return "{} is outside its fitted range of {} to {} in {rows}, as far as {}".format(
            self.name, *shown, rows=counted(self.rows)
        )


@dataclass(frozen=True)
class NewLevels:
    """Of a cred() term. `cut_short` says that there were too many to keep."""

    name: str
    levels: list[str]
    rows: int
    cut_short: bool = False

    def __add__(self, other: "NewLevels") -> "NewLevels":
        levels = list(sort_levels({*self.levels, *other.levels}))
        cut_short = self.cut_short or other.cut_short or len(levels) > _MOST_LEVELS
        return NewLevels(self.name, levels[:_MOST_LEVELS], self.rows + other.rows, cut_short)

    def __str__(self) -> str:
        return (
            f"{self.name} has the level {listed(map(repr, self.levels))}{' at least' * self.cut_short} in "
            f"{counted(self.rows)}, which the model was not fitted to. "
            "With no experience, it gets no effect of its own."
        )


Finding: TypeAlias = Extrapolation | NewLevels

_found: ContextVar[dict[Hashable, Finding | None] | None] = ContextVar("found", default=None)


def worded(subject: Hashable, finding: Finding | None) -> str | None:
    """Its words, unless it is being tallied and will be given later."""
    if (found := _found.get()) is None:
        return None if finding is None else str(finding)
    found[subject] = finding  # even None, which keeps the subjects in the formula's order
    return None


@dataclass(frozen=True)
class Tally:
    """`cautions` maps the words before and after a count of rows to that count, or to None where there is none."""

    findings: dict[Hashable, Finding | None]
    cautions: dict[tuple[str, str], int | None]

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(added(self.findings, other.findings), added(self.cautions, other.cautions))

    def give(self) -> None:
        findings = self.findings.values()
        for finding in findings:
            if isinstance(finding, NewLevels):
                warn(str(finding))
        warn_of_extrapolation([str(finding) for finding in findings if isinstance(finding, Extrapolation)])
        for (before, after), rows in self.cautions.items():
            warn(before if rows is None else before + counted(rows) + after)


def tallied(work: Callable[[], Result]) -> tuple[Result, Tally]:
    """The work's result, and the cautions that it would have given."""
    findings: dict[Hashable, Finding | None] = {}
    token = _found.set(findings)
    try:
        with cautions_held() as held:
            result = work()
    finally:
        _found.reset(token)
    return result, Tally(findings, dict(map(_apart, held)))


def _apart(caution: str) -> tuple[tuple[str, str], int | None]:
    match = _ROW_COUNT.fullmatch(caution)
    return ((caution, ""), None) if match is None else ((match[1], match[3]), int(match[2].replace(",", "")))


class Extrapolating(str):
    """A caution whose `detail` can be had without its opening word. Cautions are held, and cross a cluster, as text."""

    detail: str


def warn_of_extrapolation(words: Iterable[str | None]) -> None:
    if found := list(dict.fromkeys(filter(None, words))):
        detail = f"{'; '.join(found)}."
        caution = Extrapolating(f"Extrapolating: {detail}")
        caution.detail = detail
        warn(caution)
