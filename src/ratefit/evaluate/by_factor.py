"""Observed against fitted, level by level."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from ratefit.arrays import Floats
from ratefit.data.frames import Data, as_table
from ratefit.data.table import Table
from ratefit.errors import RatefitError, check_count, counted, warn
from ratefit.evaluate.pooling import over_chunks
from ratefit.formula.call import Call
from ratefit.formula.columns import named_node, subset
from ratefit.formula.distinct import code_type
from ratefit.formula.factors import band
from ratefit.formula.scope import Scope
from ratefit.formula.syntax import Node
from ratefit.formula.values import Curve, Factor, Numbers, as_factor, to_series
from ratefit.model.model import Model, check_model
from ratefit.model.response import product
from ratefit.model.sample import Sample, make_sample

_CHUNK = 1 << 17
_SAMPLE = 50_000
_SECOND_BANDS = 4
_MOST_BANDS = 1_000
_MOST_CELLS = 1_000_000
_TOTALS = ("n", "exposure", "observed", "fitted")


def observed_fitted(model: Model, by: str | Sequence[str], data: Data = None, *, bands: int = 20) -> pl.DataFrame:
    """For each level of one or two factors: `n`, `exposure`, and `observed` and `fitted` per unit of exposure.

    Rows with a gap in `by` form a last level. Prior weights multiply the exposure, and without either each row is one
    unit.

    Args:
        model: A fitted model.
        by: One column or expression, or a list of two. They need not be in the model.
        data: Other rows than those fitted, such as a test set.
        bands: A number with more values is cut into at most this many bands of about equal rows; into four, if it comes
            second.
    """
    check_model(model, "observed_fitted()")
    check_count("bands", bands, 2)
    names: list[Any] = list(by) if isinstance(by, list | tuple) else [by]
    if len(names) not in (1, 2) or not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise RatefitError('by takes one factor or two different ones, as in "area" or ["age", "sex"].')
    if data is None:
        fit = model.fitted("observed_fitted() without data=")
        sample, means = fit.sample, fit.means.mu
    else:
        sample, means = held_out_rows(model, as_table(data))
    factors = [banded(variable_of(sample, name), name, most) for name, most in zip(names, (bands, _SECOND_BANDS))]
    shape = [len(factor.levels) + 1 for factor in factors]  # the last is for gaps
    if np.prod(shape) > _MOST_CELLS:
        raise RatefitError(f"by={by!r} makes over {_MOST_CELLS:,} cells. Merge levels with group_levels() or band().")
    totals = _totals(sample, means, factors, shape)
    cells = np.flatnonzero(totals[0])
    n, exposure, observed, fitted = totals[:, cells]
    keys = [
        to_series(Factor(np.where(codes < len(factor.levels), codes, -1), factor.levels), name)
        for name, factor, codes in zip(names, factors, np.unravel_index(cells, shape))
    ]
    results = n.astype(np.int64), exposure, observed / exposure, fitted / exposure
    keys = [key.alias(f"{key.name}_level") if key.name in _TOTALS else key for key in keys]
    return pl.DataFrame([*keys, *map(pl.Series, _TOTALS, results)])


def exposure_name(model: Model) -> str | None:
    """What the model's exposure is: that of `exposure=`, or else the argument of a lone offset(log())."""
    return model.options.exposure or (node.text if (node := model.predictor.coding.terms.logged_offset) else None)


def variable_of(sample: Sample, text: str) -> Numbers | Factor:
    """A column or expression on the sample's rows. One that the model holds is not encoded again."""
    node = named_node(sample.table, text)
    value = sample.values.get(node)
    if value is None:
        value = Scope(sample.table, sample.coding.learnt).column(node)
        value = value if sample.rows is None else value.take(sample.rows)
    return value.x if isinstance(value, Curve) else value


def banded(value: Numbers | Factor, name: str, most: int) -> Factor:
    """A factor as it is; a number as its few values, or else in at most `most` bands that start at round numbers."""
    if isinstance(value, Factor):
        return value
    if most > _MOST_BANDS:
        raise RatefitError(f"bands={most:,} is over the limit of {_MOST_BANDS:,}. For every value, use factor({name}).")
    some = value.values
    if len(some) > _SAMPLE:  # not every k-th row, which could fall in step with the data
        some = some[np.random.default_rng(0).integers(len(some), size=_SAMPLE)]
    some = np.sort(some[np.isfinite(some)])
    if len(np.unique(some)) <= most and (len((factor := as_factor(value)).levels) <= most or not len(some)):
        return factor
    edges = _round_edges(some, most, whole=value.kind == "date")
    codes = np.zeros(len(value.values), code_type(len(edges) + 1))

    def fill(rows: slice) -> None:
        numbers, out = value.values[rows], codes[rows]
        for edge in edges:  # several times quicker than a binary search, whose branches cannot be predicted
            out += (numbers >= edge).view(np.int8)
        out[np.isnan(numbers)] = -1

    list(over_chunks(fill, len(codes)))
    labelled = band(Call(Node(name, "name", name), {}, True, None), Numbers(np.array(edges), value.kind), [*edges])
    return Factor(codes, as_factor(labelled).levels)  # type: ignore[arg-type]


def _round_edges(ordered: Floats, bands: int, *, whole: bool) -> list[float]:
    """Quantiles, each rounded as far as the distance to its neighbours allows."""
    above = ordered[ordered > ordered[0]]
    inner = ordered[len(ordered) * np.arange(1, bands) // bands].clip(above[0] if len(above) else ordered[0] + 1)
    marks = np.unique([ordered[0], *inner])
    gaps = np.diff(marks)
    digits = -np.floor(np.log10(np.minimum(gaps, np.append(gaps[1:], np.inf)) / 2))
    return sorted({round(float(mark), int(min(d, 0) if whole else d)) for mark, d in zip(marks[1:], digits)})


def held_out_rows(model: Model, table: Table) -> tuple[Sample, Floats]:
    """New rows under the model's own where=, weights and exposure, and their means on the scale of the response's y."""
    coding = model.predictor.coding
    sample = make_sample(coding.terms.with_terms([]), table, replace(model.options, base=None))
    if any(coding.learnt.get(key) != value for key, value in sample.coding.learnt.items()):
        raise RatefitError("The response or an offset learns from the data, as scale() does. Make it a column first.")
    used = np.zeros(table.height, bool)
    used[slice(None) if sample.rows is None else sample.rows] = True
    means = model.predict(subset(table, used))
    means = means if sample.response.scale is None else means / sample.response.scale
    if (gaps := np.isnan(means)).all():
        raise RatefitError("Every row has a gap in a predictor, so none can be compared with its prediction.")
    if gaps.any():
        warn(f"Left out {counted(gaps.sum())} with a gap in a predictor.")
        sample, means = sample.take(np.flatnonzero(~gaps)), means[~gaps]
    return replace(sample, coding=replace(sample.coding, learnt=coding.learnt)), means


def _totals(sample: Sample, means: Floats, factors: list[Factor], shape: list[int]) -> Floats:
    """Rows, exposure, observed and fitted in each cell."""
    size = int(np.prod(shape))

    def add(rows: slice) -> Floats:
        cells = np.zeros(rows.stop - rows.start, np.intp)
        for factor, width in zip(factors, shape):
            codes = factor.codes[rows]
            cells *= width
            cells += codes
            cells[codes < 0] += width
        part = sample.response.take(rows)  # type: ignore[arg-type]
        weights = part.total_weights
        amounts = part.repeats, sample.exposures(rows), product(weights, part.y), product(weights, means[rows])
        return np.array([np.bincount(cells, amount, size) for amount in amounts], float)

    return sum(over_chunks(add, sample.size, max(_CHUNK, size)))  # type: ignore[return-value]
