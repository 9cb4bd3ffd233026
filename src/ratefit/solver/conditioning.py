"""Telling dependent columns from nearly dependent ones: the first are aliased, the second orthogonalised.

X'WX alone cannot tell them apart, since it squares the condition number. So what the earlier columns leave of a
suspect column is worked out on the rows themselves.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from ratefit.arrays import Floats, Ints, Mask
from ratefit.design.gram import Gram
from ratefit.design.layout import Change
from ratefit.errors import RatefitError
from ratefit.solver.inverse import Screening, screen
from ratefit.solver.problem import AnyProblem, Problem, weighted_sum

# A column is dependent if less is left of it than this share of its length (the tolerance of R's `glm`), or than
# rounding leaves of the columns that make it up.
_ALIAS_SHARE = 1e-11
_ROUNDING_SHARE = 1e-14
_NEGLIGIBLE = 1e-8
_MOST_ROUNDS = 30

Kind = TypeVar("Kind", bound=AnyProblem)


@dataclass(frozen=True)
class NullSpace:
    """Coefficients that the rows cannot determine, in the model's basis.

    The `empty` columns are zero. Each of `vectors` is 1 at its entry of `columns`, and X · vector is zero.
    """

    empty: Mask
    columns: Ints
    vectors: Floats

    @property
    def aliased(self) -> Mask:
        aliased = self.empty.copy()
        aliased[self.columns] = True
        return aliased

    @property
    def involved(self) -> Mask:
        return self.empty | self.vectors.any(axis=1)

    def through(self, coefficients: Floats) -> Floats:
        """The null vector that agrees with `coefficients` on the aliased columns."""
        return self.empty * coefficients + self.vectors @ coefficients[self.columns]

    def probe(self, extent: Floats) -> Floats:
        """One null vector that has a product of zero with a row only if all the others do."""
        if not self.empty.any() and not len(self.columns):
            return np.zeros(len(extent))
        return self.through(unrelated(len(extent)) / np.where(extent > 0, extent, 1))


@dataclass(frozen=True)
class Conditioned(Generic[Kind]):
    """A problem whose `active` columns are well conditioned, with their X'WX at the prior weights."""

    problem: Kind
    active: Mask
    null: NullSpace
    gram: Gram | None


def no_null_space(width: int) -> NullSpace:
    return NullSpace(np.zeros(width, bool), np.zeros(0, np.intp), np.zeros((width, 0)))


def unrelated(count: int) -> Floats:
    """Numbers of about the same size, of which no simple combination is zero."""
    return 1 + np.sin(np.arange(1.0, count + 1) ** 2) / 2


def check_not_tiny(extent: Floats) -> None:
    if ((extent > 0) & (extent < 1e-150)).any():
        raise RatefitError("A column's values are too small to square. Multiply it by a constant, as in I(x * 1e100).")


def condition(problem: Kind, active: Mask, gram: Gram | None = None) -> Conditioned[Kind]:
    """Alias the later column of each dependence among the `active` ones, as R does. `gram` saves a pass."""
    gram = gram or problem.prior_gram()
    if not np.isfinite(gram.squares()).all():
        raise RatefitError("A column's values are too large to square. Divide it by a constant, as in I(x / 1e100).")
    layout = problem.layout
    check_not_tiny(layout.extent)
    lengths = np.sqrt(gram.squares() + layout.centres**2 * (gram.squares()[0] if layout.intercept else 0))
    found = _search(problem, active, gram, lengths)
    if len(layout.wide) and len(found.null.columns):
        # Eliminating the wide factor first may have aliased a column that comes before it.
        null = _latest_columns(found.null, lengths)
        if set(null.columns) != set(found.null.columns):
            found = _search(problem, active & ~null.aliased, gram, lengths)
            return Conditioned(found.problem, found.active, null, found.gram)
    return found


def _search(base: Kind, active: Mask, gram: Gram, lengths: Floats) -> Conditioned[Kind]:
    problem, empty = base, active & (lengths == 0)
    active = active & ~empty
    columns, vectors = [], []
    for _ in range(_MOST_ROUNDS):
        to_model = problem.layout.to_model
        # Centring leaves nothing of a constant column, and orthogonalising little of a dependent one.
        for column in np.flatnonzero(active & (gram.squares() <= (_ALIAS_SHARE * lengths) ** 2)):
            active[column] = False
            columns.append(column)
            vectors.append(to_model(np.eye(1, len(active), int(column))[0]))
        screening = screen(gram, active)
        dependent = _dependent(problem, screening, lengths) if len(screening.suspects) else np.zeros(0, bool)
        active[screening.suspects[dependent]] = False
        columns.extend(screening.suspects[dependent])
        vectors.extend(to_model(screening.vectors[:, dependent]).T)
        if dependent.all():
            null = _cleaned(np.array(vectors).reshape(len(columns), len(active)).T, lengths)
            return Conditioned(problem, active, NullSpace(empty, np.array(columns, np.intp), null), gram)
        change = Change(screening.suspects[~dependent], screening.vectors[:, ~dependent])
        problem = orthogonalised(base, problem, change)
        gram = problem.prior_gram()
    raise RatefitError("The columns are too nearly dependent to fit. Use poly() or ns() in place of raw powers.")


def orthogonalised(base: Kind, current: Kind, change: Change) -> Kind:
    """`current` after one more change, worked out afresh from `base` so that rounding does not build up."""
    earlier = current.layout.change
    if earlier is not None:
        stay = ~np.isin(earlier.columns, change.columns)
        vectors = np.hstack([earlier.vectors[:, stay], earlier.undo(change.vectors)])
        change = Change(np.concatenate([earlier.columns[stay], change.columns]), vectors)
    return base.rebased(change)


def _dependent(problem: AnyProblem, screening: Screening, lengths: Floats) -> Mask:
    made_of = lengths @ np.abs(problem.layout.to_model(screening.vectors))
    floors = np.maximum(_ALIAS_SHARE * lengths[screening.suspects], _ROUNDING_SHARE * made_of)
    scaled = screening.vectors * (unrelated(len(floors)) / floors)

    def all_vanish(chosen: Ints) -> bool:
        vector = scaled[:, chosen].sum(axis=1)

        def left(part: Problem) -> Floats:
            return part.design.times(vector)

        if (squares := problem.parts.total(lambda part: weighted_sum(left(part) ** 2, part.weights))) <= 1:
            return True
        if not squares < 1e8:
            return False
        # Part of what is left is only the error in the vectors, and lies along the trusted columns.
        along = problem.column_totals(left)
        return squares - float(along @ screening.inverse.times(along)) <= 1

    dependent = np.zeros(len(floors), bool)
    dependent[_passing(np.arange(len(floors)), all_vanish)] = True
    return dependent


def _passing(items: Ints, all_pass: Callable[[Ints], bool]) -> Ints:
    """Group testing: hundreds of aliased dummies cost one pass between them."""
    if all_pass(items):
        return items
    if len(items) == 1:
        return items[:0]
    return np.concatenate([_passing(half, all_pass) for half in np.array_split(items, 2)])


def _cleaned(vectors: Floats, lengths: Floats) -> Floats:
    sizes = np.abs(vectors) * lengths[:, None]
    return np.where(sizes > _NEGLIGIBLE * sizes.max(axis=0, initial=0), vectors, 0)


def _latest_columns(null: NullSpace, lengths: Floats) -> NullSpace:
    """The same space, with each vector ending at its own column: Gauss-Jordan elimination from the last column."""
    vectors, columns = null.vectors.copy(), np.zeros_like(null.columns)
    waiting = np.ones(len(columns), bool)
    largest = (np.abs(vectors) * lengths[:, None]).max(axis=0)
    for column in np.flatnonzero(vectors.any(axis=1))[::-1]:
        sizes = waiting * np.abs(vectors[column]) * lengths[column] / largest
        if sizes.max() > _NEGLIGIBLE:
            k = sizes.argmax()
            pivot, others = vectors[:, k] / vectors[column, k], np.flatnonzero(vectors[column])
            vectors[:, others] -= np.outer(pivot, vectors[column, others])
            vectors[:, k], columns[k], waiting[k] = pivot, column, False
    return NullSpace(null.empty, columns, _cleaned(vectors, lengths))
