"""A model in plain words."""

import html
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

import numpy as np
import polars as pl

from ratefit.arrays import Floats
from ratefit.display import Section, Summary
from ratefit.errors import RatefitError, check_share, suggestion, warn
from ratefit.explore.explanation import prose
from ratefit.explore.explanation.axes import Axis, axes_of, name_of
from ratefit.explore.explanation.checks import Check
from ratefit.explore.explanation.effects import Effect
from ratefit.explore.explanation.findings import findings_of
from ratefit.explore.samples import as_points
from ratefit.model.model import Model, check_model

_WIDTH = 100
_MOST_POINTS = 1_000


@dataclass(frozen=True, repr=False, eq=False)
class Explanation:
    """A model in plain words. Print it, or show it in a notebook.

    Attributes:
        sections: By title, plain-text paragraphs and tables. A table is rows of text, with a header first.
        effects: A table of the numbers behind each effect.
        checks: A table of each assumption's test and verdict.
    """

    sections: dict[str, list[Section]]
    effects: pl.DataFrame
    checks: pl.DataFrame

    def __repr__(self) -> str:
        parts: list[Section] = []
        for title, section in self.sections.items():
            parts += [f"{title}\n{'-' * len(title)}", *map(_wrapped, section)]
        return str(Summary.of(parts))

    def _repr_html_(self) -> str:
        return "".join(
            f"<h4>{html.escape(title)}</h4>{Summary.of(section)._repr_html_()}"
            for title, section in self.sections.items()
        )


def _wrapped(part: Section) -> Section:
    if not isinstance(part, str):
        return part
    return textwrap.fill(part, _WIDTH, break_long_words=False, break_on_hyphens=False)


def explain(
    model: Model,
    *,
    units: Mapping[str, str] | None = None,
    at: Mapping[str, Sequence[float]] | None = None,
    level: float = 0.95,
) -> Explanation:
    """What a model says, what its residuals say of it, and what it cannot show, in plain words.

    Args:
        model: A fitted, loaded or stated model.
        units: By column, as in `{"paid": "$", "age": "years"}`.
        at: Values of a numeric predictor to compare with the first of them, as in `{"age": [40, 20, 60]}`.
        level: Of the effects' Wald intervals.
    """
    check_model(model, "explain()")
    check_share("level", level)
    units, points = _checked_units(model, units), _checked_points(model, at)
    axes = axes_of(model, points)
    _check_used(points, axes)
    found = findings_of(model, axes, units, level)
    stated = [part for passage in found.passages for part in passage.sections]
    sections: dict[str, list[Section]] = {
        "The model": list(prose.overview(model, found.scale, units)),
        "Effects": [found.preface, *stated] if found.preface else stated,
        "The intercept": list(prose.intercept(model, found.scale, axes)),
        "Assumptions": list(prose.assumptions(model, found.checks)),
        "What it does not show": list(prose.limits(model, axes)),
    }
    return Explanation(
        {title: section for title, section in sections.items() if section},
        _table(Effect, found.effects),
        _table(Check, found.checks),
    )


def _table(kind: type[Effect | Check], rows: Sequence[Effect | Check]) -> pl.DataFrame:
    types = {field.name: pl.Float64 if field.type in (float, float | None) else pl.String for field in fields(kind)}
    return pl.DataFrame({name: [getattr(row, name) for row in rows] for name in types}, types).fill_nan(None)


def _checked_units(model: Model, units: Mapping[str, str] | None) -> Mapping[str, str]:
    if units is None:
        return {}
    if not isinstance(units, Mapping) or not all(isinstance(unit, str) and unit for unit in units.values()):
        raise RatefitError('units takes text by column, as in {"paid": "dollars", "age": "years"}.')
    terms = model.predictor.coding.terms
    nodes = [node for node in (terms.response, *terms.variables, *terms.offsets) if node]
    known = [name for node in nodes for name in (*node.columns, name_of(node))]
    known += filter(None, [model.options.exposure])
    for name in units:
        if name not in known:
            raise RatefitError(f"units: the model has no column {name!r}. {suggestion(name, dict.fromkeys(known))}")
    return units


def _checked_points(model: Model, at: Mapping[str, Sequence[float]] | None) -> dict[str, Floats]:
    if at is not None and not isinstance(at, Mapping):
        raise RatefitError('at takes values by column, as in {"age": [40, 20, 60]}.')
    known = dict.fromkeys(name for node in model.predictor.coding.terms.variables for name in node.columns)
    points = {name: as_points(values, f"at[{name!r}]") for name, values in (at or {}).items()}
    for name, values in points.items():
        if name not in known:
            raise RatefitError(f"at: the model has no predictor {name!r}. {suggestion(name, known)}")
        if values.ndim != 1 or not 2 <= len(values) <= _MOST_POINTS or not np.isfinite(values).all():
            raise RatefitError(
                f"at[{name!r}] needs from 2 to {_MOST_POINTS:,} finite numbers, the first to compare with."
            )
    return points


def _check_used(points: dict[str, Floats], axes: list[Axis]) -> None:
    for name, values in points.items():
        axis = next((axis for axis in axes if axis.name == name and axis.kind == "curve" and not axis.tied), None)
        if axis is None:
            raise RatefitError(f"at: {name!r} is in one expression with another column. Compare rows with predict().")
        if axis.spread and not all(prose.within(value, axis.spread) for value in values):
            warn(f"Extrapolating: at[{name!r}] goes outside the fitted range of {prose.span(axis.spread)}.")
