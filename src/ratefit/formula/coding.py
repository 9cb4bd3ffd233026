"""What a formula learnt from its data, as plain data: enough to name every coefficient and to code new rows."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from ratefit.caching import cached_property
from ratefit.errors import RatefitError
from ratefit.formula.levels import MAX_CREDIBILITY_LEVELS
from ratefit.formula.syntax import Node
from ratefit.formula.terms import Term, Terms, label, penalty_of

INTERCEPT = "(Intercept)"
# Beside those of the largest factor, which costs little because its dummies never overlap.
MAX_COEFFICIENTS = 4_000


@dataclass(frozen=True)
class Variable:
    """A factor has `levels` and a `base` among them; a number or curve has a fitted `range` and a `width`."""

    levels: tuple[str, ...] = ()
    base: int = 0
    range: tuple[float, float] | None = None
    width: int = 1


@dataclass(frozen=True)
class Part:
    """One variable within one term. For a factor, `kept` lists the levels that get a column."""

    node: Node
    variable: Variable
    kept: tuple[int, ...]

    @property
    def names(self) -> list[str]:
        if self.variable.levels:
            return [self.node.text + self.variable.levels[level] for level in self.kept]
        return [self.node.text] if len(self.kept) == 1 else [f"{self.node.text}{k + 1}" for k in self.kept]


@dataclass(frozen=True)
class Block:
    """A term's columns: every product of its parts' columns, the first part's varying fastest."""

    term: Term
    parts: tuple[Part, ...]
    columns: range

    @property
    def label(self) -> str:
        return label(self.term) or INTERCEPT

    @property
    def names(self) -> list[str]:
        combinations = product(*(part.names for part in reversed(self.parts)))
        return [":".join(reversed(names)) or INTERCEPT for names in combinations]

    @property
    def penalty(self) -> str | None:
        """The function, if any, that penalises it: "s", "cred" or "fuse"."""
        return penalty_of(self.term)

    @property
    def only_factors(self) -> bool:
        return all(part.variable.levels for part in self.parts)


@dataclass(frozen=True)
class Coding:
    terms: Terms
    variables: dict[Node, Variable]
    learnt: dict[str, Any] = field(default_factory=dict)

    def with_terms(self, terms: Terms) -> "Coding":
        return replace(self, terms=terms)

    @cached_property
    def blocks(self) -> list[Block]:
        """The intercept, as a term of no variables, and then each term.

        R's rule: a factor loses its base level in a term if the rest of that term is part of an earlier one.
        With no intercept, the first factor of all keeps it.
        """
        blocks = [Block((), (), range(1))] if self.terms.intercept else []
        constant_covered, start = self.terms.intercept, len(blocks)
        earlier: dict[Node, list[frozenset[Node]]] = {}
        for term in self.terms.terms:
            parts = []
            for node in term:
                variable = self.variables[node]
                kept = tuple(range(len(variable.levels) or variable.width))
                rest = frozenset(term) - {node}
                if variable.levels and not node.calls("cred"):
                    has_margin = not rest or any(rest <= other for other in earlier.get(min(rest, key=hash), []))
                    if has_margin and constant_covered:
                        kept = tuple(k for k in kept if k != variable.base)
                    constant_covered = True
                parts.append(Part(node, variable, kept))
            for node in term:
                earlier.setdefault(node, []).append(frozenset(term))
            end = start + math.prod(len(part.kept) for part in parts)
            blocks.append(Block(term, tuple(parts), range(start, end)))
            start = end
            if end > MAX_COEFFICIENTS + MAX_CREDIBILITY_LEVELS + 1:
                break  # too many, whichever factor is the largest
        _check_size(blocks)
        return blocks

    @property
    def is_penalised(self) -> bool:
        return any(map(penalty_of, self.terms.terms))

    @property
    def width(self) -> int:
        return self.blocks[-1].columns.stop if self.blocks else 0

    @cached_property
    def _briefs(self) -> dict[str, str]:
        counts = Counter(node.brief for node in self.terms.variables)
        nodes = sorted(self.terms.variables, key=lambda node: -len(node.text))
        return {node.text: node.brief for node in nodes if node.brief != node.text and counts[node.brief] == 1}

    def shortened(self, name: str) -> str:
        """A term's or a coefficient's name for display, with long calls cut short where that confuses no two."""
        for text, brief in self._briefs.items():
            name = name.replace(text, brief)
        return name

    @cached_property
    def names(self) -> list[str]:
        names = [name for block in self.blocks for name in block.names]
        if len(set(names)) < len(names):
            twice = Counter(names).most_common(1)[0][0]
            raise RatefitError(f"Two coefficients would both be named {twice!r}. Rename one of their columns.")
        return names


def _check_size(blocks: list[Block]) -> None:
    sizes = {block.label: block.columns.stop - block.columns.start for block in blocks}
    exempt = max((sizes[b.label] for b in blocks if b.only_factors and len(b.parts) == 1), default=0)
    if sum(sizes.values()) - exempt > MAX_COEFFICIENTS:
        largest = max(sizes, key=sizes.__getitem__)
        raise RatefitError(
            f"The model would have at least {sum(sizes.values()):,} coefficients, {sizes[largest]:,} of them for "
            f"{largest}. The limit is {MAX_COEFFICIENTS:,} beside those of the largest factor. Merge levels with "
            "group_levels() or band(), or drop an interaction."
        )
