"""The form in which a column is offered to a model."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ratefit.formula.levels import level_label
from ratefit.formula.syntax import printed
from ratefit.study.proposal.columns import Column
from ratefit.study.proposal.outcome import Outcome

MOST_LEVELS = 100
_MOST_CODES = 10
# In events, or else rows. A level with fewer may have none left once some are held out.
_LEAST_IN_LEVEL = 10
_LEAST_FOR_CURVE = 1_000


@dataclass(frozen=True)
class Offer:
    """`plain` is the term for a model with little to learn from, such as severity, and `banded` is a factor."""

    term: str
    plain: str
    banded: str


def obstacle(column: Column) -> str | None:
    """Why the column cannot be a term as it stands."""
    if column.values.dtype.is_temporal():
        return "is a date or time: derive an age or a duration from it"
    if not (column.is_number or column.is_text):
        return "holds neither numbers nor text"
    if column.is_number and not np.isfinite(column.present).all():
        return "has an infinite value"
    if _is_factor(column) and column.distinct > MOST_LEVELS:
        return f"has {column.distinct:,} levels: try cred({column.text}) in the formula"
    return None


def _is_factor(column: Column) -> bool:
    if column.is_text or not column.is_whole:
        return column.is_text
    has_few = 2 < column.distinct <= min(_MOST_CODES, len(column.values) / 20)
    return has_few or (column.suggests("code") and column.distinct > 2)


def offer(column: Column, outcome: Outcome) -> Offer | None:
    """None if its levels are all too thin to tell apart."""
    has_gaps = column.values.has_nulls()
    if _is_factor(column) or (column.distinct <= 2 and (has_gaps or outcome.counts_events)):
        term = _factor(column, outcome)
        return None if term is None else Offer(term, term, term)
    breaks = sorted({float(f"{each:.3g}") for each in np.quantile(column.present, [0.25, 0.5, 0.75])})
    banded = f"band({column.text}, c({', '.join(map(level_label, breaks))}))"
    if has_gaps:
        return Offer(*[f"addNA({banded})"] * 3)
    plain = column.text
    if column.is_quantity and column.distinct > _MOST_CODES and column.is_skewed:
        plain = f"{'log' if column.present.min() > 0 else 'log1p'}({plain})"
    knots = np.quantile(column.present, [0, 0.2, 0.4, 0.6, 0.8, 1])
    can_bend = outcome.size >= _LEAST_FOR_CURVE and (np.diff(knots) > 0).all()
    return Offer(f"ns({plain}, 4)" if can_bend else plain, plain, banded)


def _factor(column: Column, outcome: Outcome) -> str | None:
    """Thin levels are merged, with the next thinnest if they are still too thin together."""
    size = outcome.response.numbers > 0 if outcome.counts_events else np.ones(len(column.values))
    levels = pl.DataFrame({"level": column.values, "size": size}).drop_nulls().group_by("level").sum()
    sizes = sorted((size, level_label(level)) for level, size in levels.rows())
    least = min(_LEAST_IN_LEVEL, size.sum() / 20)
    thin = sum(size < least for size, _ in sizes)
    thin += 0 < sum(size for size, _ in sizes[:thin]) < least or (thin > 0 and sizes[thin - 1][0] == 0)
    if thin >= len(sizes) > 1:
        return None
    term = column.text if column.is_text or column.distinct <= 2 else f"factor({column.text})"
    if thin > 1:
        merged = ", ".join(printed("string", label, (), ()) for label in sorted(label for _, label in sizes[:thin]))
        name = next(each for each in ("Other", "Others", "Rare levels") if each not in {label for _, label in sizes})
        term = f"group_levels({term}, {printed('name', name, (), ())} = c({merged}))"
    return f"addNA({term})" if column.values.has_nulls() else term
