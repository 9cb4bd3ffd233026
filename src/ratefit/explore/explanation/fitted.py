"""What the fitted rows show of a column or a variable, wherever they are."""

from collections.abc import Callable

import numpy as np
import polars as pl

from ratefit.arrays import Floats
from ratefit.data.columns import is_text
from ratefit.data.partitioned import outline
from ratefit.explore.explanation.points import Spread
from ratefit.explore.variables import levels_of
from ratefit.formula.levels import MAX_CREDIBILITY_LEVELS, check_level_count
from ratefit.formula.observed import Observed
from ratefit.formula.syntax import Node
from ratefit.formula.values import Curve, Numbers, from_series
from ratefit.model.sample import AnySample, Sample


def column_type(sample: AnySample, name: str) -> pl.DataType:
    return outline(sample.source)[name].dtype


def column_levels(sample: AnySample, name: str) -> pl.Series | None:
    """The values of a column of text or conditions, in order; None for any other."""
    dtype = column_type(sample, name)
    if not is_text(dtype) and dtype != pl.Boolean:
        return None
    plain = pl.Boolean if dtype == pl.Boolean else pl.String

    def joined(first: pl.Series, second: pl.Series) -> pl.Series:
        both = pl.concat([first, second]).unique()
        check_level_count(name, len(both), np.inf, MAX_CREDIBILITY_LEVELS)
        return both

    found = sample.parts.total(lambda part: part.column(name).unique().drop_nulls().cast(plain), joined)
    declared = found.cast(dtype, strict=False)
    return levels_of(found if declared.has_nulls() else declared)


def column_spread(sample: AnySample, name: str) -> Spread | None:
    """None for text."""
    if is_text(column_type(sample, name)):
        return None
    return _spread(sample, lambda part: from_series(part.column(name)), np.asarray)


def variable_spread(sample: AnySample, node: Node, undo: Callable[[Floats], Floats]) -> Spread:
    """Of the variable's own values, or a curve's argument, after `undo`."""
    return _spread(sample, lambda part: value.x if isinstance(value := part.values[node], Curve) else value, undo)


def _spread(sample: AnySample, read: Callable[[Sample], object], undo: Callable[[Floats], Floats]) -> Spread:
    def own(part: Sample) -> tuple[Numbers, Floats | None]:
        numbers = read(part)
        # A column of nothing but gaps has no real type.
        return numbers if isinstance(numbers, Numbers) else Numbers(np.full(part.size, np.nan)), part.response.repeats

    parts = sample.parts.map(own).kept()
    kinds = set(parts.each(lambda part: part[0].kind)) - {"number"}
    observed = Observed.of(parts.map(lambda part: (undo(part[0].values), part[1])))
    return Spread.of(observed, kinds.pop() if kinds else "number")
