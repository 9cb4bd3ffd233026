"""Selected relativities, as linear constraints under which the models are refitted."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from ratefit.actuarial.pricing.axes import Axis, FactorAxis
from ratefit.actuarial.pricing.components import Component, probes
from ratefit.actuarial.pricing.loadings import Key, Loadings, kron, picks
from ratefit.actuarial.pricing.names import find_table, level_place
from ratefit.actuarial.pricing.scheme import Scheme
from ratefit.actuarial.pricing.tables import table_name
from ratefit.arrays import Floats, Ints
from ratefit.design.build import build_design
from ratefit.design.design import Design
from ratefit.design.layout import Change
from ratefit.errors import RatefitError
from ratefit.model.sample import Sample
from ratefit.solver.problem import Problem
from ratefit.solver.solve import solve

Selected = Mapping[str, Mapping[Any, float]]
_EXAMPLE = '{"area": {"E": 1.5}, "area:fuel": {("E", "petrol"): 0.9}}'


@dataclass(frozen=True, eq=False)
class Selection:
    """`cell` has a level's place or a number for each axis; `row` picks that cell from the table's entries."""

    key: Key
    cell: tuple[float, ...]
    row: Any
    relativity: float
    words: str

    @property
    def only_factors(self) -> bool:
        return all(isinstance(axis, FactorAxis) for axis in self.key)


def read_selections(selected: Selected, scheme: Scheme, keys: Sequence[Key]) -> list[Selection]:
    if not isinstance(selected, Mapping) or not all(isinstance(cells, Mapping) for cells in selected.values()):
        raise RatefitError(f"selected= takes relativities by table and level, as in {_EXAMPLE}.")
    found: dict[Any, Selection] = {}
    for name, cells in selected.items():
        axes = find_table("selected", name, [key for key in keys if key])
        for cell, relativity in cells.items():
            selection = _selection(scheme, axes, cell if isinstance(cell, tuple) else (cell,), relativity)
            if found.setdefault((selection.key, selection.cell), selection) is not selection:
                raise RatefitError(f"selected: {selection.words} is given twice.")
    return list(found.values())


def _selection(scheme: Scheme, axes: Key, levels: tuple[Any, ...], relativity: Any) -> Selection:
    words = f"{table_name(axes)} at {', '.join(map(repr, levels))}"
    if len(levels) != len(axes):
        raise RatefitError(f"selected: {words} needs one level for each variable, as in {_EXAMPLE}.")
    if isinstance(relativity, bool) or not isinstance(relativity, Real) or not 0 < float(relativity) < np.inf:
        raise RatefitError(f"selected: the relativity for {words} must be a positive number, not {relativity!r}.")
    stated, key = dict(zip(axes, levels)), scheme.ordered(axes)
    cell, rows, at_base = zip(*(_place(scheme, axis, stated[axis]) for axis in key))
    if any(at_base) and relativity != 1:
        raise RatefitError(
            f"selected: {words} is at the base, so its relativity is 1, not {relativity}. Name the level that your "
            "relativities are measured from with base=."
        )
    return Selection(key, cell, kron(rows) * (not any(at_base)), float(relativity), words)


def _place(scheme: Scheme, axis: Axis, level: Any) -> tuple[float, Any, bool]:
    if isinstance(axis, FactorAxis):
        place = level_place("selected", axis.name, axis.levels, level)
        return place, picks([place], axis.size), place == axis.base
    grid = scheme.grids[axis]
    number = grid.number(axis.name, level)
    return number, scheme.columns_at(axis, np.array([number])), number == grid.base


def refitted(loadings: Sequence[Loadings], selections: Sequence[Selection]) -> list[Loadings]:
    """Each selection is met by the first model that can move it. Severity goes first, as frequency allows for it."""
    current = list(loadings)
    moving = [each for each in selections if each.row.count_nonzero()]
    owners = [next((k for k, own in enumerate(loadings) if _contrast(own, each).any()), None) for each in moving]
    for k in reversed(range(len(current))):
        if own := [each for each, owner in zip(moving, owners) if owner == k]:
            current[k] = _refit(current[k], own, np.array([_shortfall(current, each) for each in own]))
    for each, owner in zip(moving, owners):
        unseen_level = owner is None and each.only_factors
        if not unseen_level and abs(_shortfall(current, each)) > 1e-8:
            raise RatefitError(
                f"selected: the model's terms cannot give {each.words} the relativity {each.relativity:g} along with "
                "the other selections. A straight line, for one, takes a single selection. Select fewer, or use band()."
            )
    return current


def _contrast(loadings: Loadings, selection: Selection) -> Floats:
    if selection.key not in loadings.matrices:
        return np.zeros(loadings.width)
    return (selection.row @ loadings.matrices[selection.key]).toarray()[0, : loadings.width]


def _shortfall(loadings: Sequence[Loadings], selection: Selection) -> float:
    now = sum((selection.row @ each.entries(selection.key, "log"))[0] for each in loadings)
    return float(np.log(selection.relativity) - now)


def _refit(loadings: Loadings, selections: list[Selection], shortfalls: Floats) -> Loadings:
    part = loadings.part
    if part.fit is None:
        raise RatefitError(
            f"selected= refits the {part.role} around the selections, which needs its fitted data. Refit it with "
            "update(data=...), or put the relativities into given()."
        )
    if part.penalised:
        raise RatefitError(
            f"selected= cannot refit a penalised {part.role}. Fit it without penalties, with ns() and plain factors, "
            "or put the selections in the formula as an offset."
        )
    contrasts = np.array([_contrast(loadings, each) for each in selections])
    pivots, reduced, targets = _echelon(contrasts, contrasts @ part.predictor.beta + shortfalls)
    return Loadings(_constrained(part, pivots, reduced, targets), loadings.scheme)


def _echelon(contrasts: Floats, targets: Floats) -> tuple[Ints, Floats, Floats]:
    """The independent constraints, each solved for one coefficient."""
    rows, pivots = np.column_stack([contrasts, targets]), {}
    for k, scale in enumerate(np.abs(contrasts).max(axis=1)):
        pivot = int(np.abs(rows[k, :-1]).argmax())
        if abs(rows[k, pivot]) > 1e-10 * scale:
            rows[k] /= rows[k, pivot]
            others = np.setdiff1d(np.flatnonzero(rows[:, pivot]), k)
            rows[others] -= np.outer(rows[others, pivot], rows[k])
            pivots[k] = pivot
    return np.array(list(pivots.values())), rows[list(pivots), :-1], rows[list(pivots), -1]


def _constrained(part: Component, pivots: Ints, reduced: Floats, targets: Floats) -> Component:
    """The fit with reduced · β = targets: the pivots move into the offset, and into the columns tied to them."""
    assert part.fit is not None
    family, width = part.fit.family, reduced.shape[1]
    free = ~np.isin(np.arange(width), pivots)

    def completed(vector: Floats, goal: Floats | float = 0.0) -> Floats:
        vector = vector * free
        vector[pivots] = goal - reduced @ vector
        return vector

    tied = np.flatnonzero(reduced.any(axis=0) & free)
    vectors = [completed(1.0 * (np.arange(width) == k)) for k in tied]

    def constrained(sample: Sample) -> Problem:
        design = build_design(sample.coding, sample.values, sample.size, centre=False, typical=sample.typical)
        offset = design.times(completed(np.zeros(width), targets))
        offset += 0 if sample.response.offset is None else sample.response.offset
        design = _with_columns(design, tied, np.column_stack(vectors)) if vectors else design
        return Problem(design, family, sample.response.y, sample.response.total_weights, offset)

    problem = part.fit.problem.with_parts(part.fit.sample.parts.map(constrained).kept())
    solution = solve(problem, active=free)
    aliasing, separation = probes(solution, problem.layout.extent)
    predictor = replace(
        part.predictor,
        beta=completed(solution.beta, targets),
        aliasing=completed(aliasing),
        separation=completed(separation),
    )
    return replace(part, predictor=predictor)


def _with_columns(design: Design, columns: Ints, vectors: Floats) -> Design:
    """With X · vectors in place of those columns, as a model in its own right."""
    design = design.rebased(Change(columns, vectors))
    wide = design.layout.wide
    wide = wide[:0] if np.isin(columns, wide).any() else wide
    return replace(design, layout=replace(design.layout, change=None, wide=wide))


def by_table(selections: Sequence[Selection], key: Key) -> Iterator[Selection]:
    return (each for each in selections if each.key == key)
