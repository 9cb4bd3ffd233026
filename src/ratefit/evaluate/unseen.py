"""Held-out rows with a level that a model never saw, and so cannot predict."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ratefit.arrays import Mask
from ratefit.data.partitioned import outline
from ratefit.data.sources import Source
from ratefit.data.table import Table
from ratefit.formula.coding import Coding
from ratefit.formula.columns import condition, named_node, subset
from ratefit.formula.scope import Scope
from ratefit.formula.streamed import keeping, parts_of
from ratefit.formula.syntax import Node
from ratefit.formula.values import Factor


@dataclass(frozen=True)
class Known:
    """A model's levels. They matter only `where` it applies; `learnt` is that condition's, from the held-out rows."""

    coding: Coding
    where: str | None = None
    learnt: dict[str, Any] = field(default_factory=dict)

    @property
    def factors(self) -> list[Node]:
        coding = self.coding
        return [node for node in coding.terms.variables if coding.variables[node].levels and not node.calls("cred")]

    def columns(self, table: Table) -> list[str]:
        return Scope(table).names([*self.factors, *([named_node(table, self.where)] if self.where else [])])

    def unseen(self, test: Table) -> dict[Node, Mask]:
        applies = np.ones(test.height, bool)
        if self.where is not None:
            applies = condition(test, self.where, Scope(test, self.learnt, frozen=True))[0]
        found = {}
        for node, value in Scope(test, self.coding.learnt, frozen=True).columns(self.factors).items():
            if isinstance(value, Factor):
                known = set(self.coding.variables[node].levels)
                found[node] = applies & (value.by_level([level not in known for level in value.levels], 0) == 1)
        return found


@dataclass(frozen=True)
class Sifted:
    """The rows `left`, and in memory a mask of those `kept`. A row `lost` counts under one model's place and factor."""

    left: Source
    kept: Mask | None
    lost: dict[tuple[int, Node], int]
    is_all_lost: bool = False


def sifted(test: Source, known: Sequence[Known]) -> Sifted:
    columns = [name for each in known for name in each.columns(outline(test))]

    def sift(part: Table) -> tuple[Mask, dict[tuple[int, Node], int]]:
        keep, counts = np.ones(part.height, bool), {}
        for place, each in enumerate(known):
            for node, unseen in each.unseen(part).items():
                counts[place, node] = int((unseen & keep).sum())
                keep &= ~unseen
        return keep, counts

    parts = parts_of(test, columns).map(sift)
    rows, counts = parts.total(lambda own: (int(own[0].sum()), own[1])) if columns else (0, {})
    if not (lost := {key: count for key, count in counts.items() if count}):
        return Sifted(test, None, {})
    if isinstance(test, Table):
        (kept,) = parts.each(lambda own: own[0])
        return Sifted(subset(test, kept), kept, lost, not rows)
    return Sifted(keeping(test, columns, lambda part: sift(part)[0]), None, lost, not rows)
