"""Observed against fitted, level by level."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from ratefit.arrays import Floats, Ints
from ratefit.data.frames import Data
from ratefit.data.partitioned import PartitionedTable, outline
from ratefit.data.sources import as_source
from ratefit.data.table import Table
from ratefit.design.chunks import over_chunks
from ratefit.errors import RatefitError, check_count
from ratefit.evaluate.compared import Compared, compared
from ratefit.formula.call import Call
from ratefit.formula.columns import named_node
from ratefit.formula.distinct import code_type
from ratefit.formula.factors import band
from ratefit.formula.partitioned_scope import PartitionedScope, limited_levels, merged_levels
from ratefit.formula.scope import Scope
from ratefit.formula.staging import staged_columns
from ratefit.formula.sums import sums_by
from ratefit.formula.syntax import Node
from ratefit.formula.values import Curve, Factor, Numbers, as_factor, to_series
from ratefit.model.model import Model, check_model
from ratefit.model.response import product
from ratefit.model.sample import Sample
from ratefit.partitions.parts import Partitions, Parts, Whole, starts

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
    source = None if data is None else as_source(data)
    origin = model.require_fit("observed_fitted() without data=").sample.source if source is None else source
    empty = outline(origin)
    nodes = [named_node(empty, name) for name in names]
    columns = Scope(empty).names(nodes)
    parts = compared(model, source, "observed_fitted()", columns)
    limits = list(zip(names, (bands, _SECOND_BANDS)))
    if isinstance(parts, Whole):
        factors = [banded(variable_of(parts.value[0], name), name, most) for name, most in limits]
        return _cells(parts, names, [(factor, Whole(factor)) for factor in factors])
    tables = parts.map(lambda part: part[0].table)
    if model.options.where is not None and any(part.kind == "call" for node in nodes for part in node.walk()):
        assert isinstance(origin, PartitionedTable)
        tables = _all_rows(origin, columns)
    coded = [_coded(model, parts, tables, name, most) for name, most in limits]
    return _cells(parts, names, coded)


def _all_rows(source: PartitionedTable, columns: list[str]) -> Partitions[Table]:
    """As in memory, a call such as mean() learns from the rows outside where= too, which the samples have lost."""
    tables = staged_columns(source, columns).kept()
    source.check()
    return tables


def _cells(parts: Parts[Compared], names: list[str], coded: Sequence[tuple[Factor, Parts[Factor]]]) -> pl.DataFrame:
    """`coded` has, for each name, a factor with all the levels and the rows on those."""
    by = names[0] if len(names) == 1 else names
    factors = [outline for outline, _ in coded]
    shape = [len(factor.levels) + 1 for factor in factors]  # the last is for gaps
    if math.prod(shape) > _MOST_CELLS:
        raise RatefitError(f"by={by!r} makes over {_MOST_CELLS:,} cells. Merge levels with group_levels() or band().")
    codes_by_name = coded[0][1].map(lambda first: [first])
    for _, second in coded[1:]:
        codes_by_name = codes_by_name.paired(second, lambda own, other: [*own, other])
    totals = parts.paired(codes_by_name, lambda part, own: _totals(*part, own, shape)).total(lambda sums: sums)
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
    _check_bands(name, most)
    some = value.values[_drawn(len(value.values))]
    some = np.sort(some[np.isfinite(some)])
    if len(np.unique(some)) <= most and (len((factor := as_factor(value)).levels) <= most or not len(some)):
        return factor
    return _in_bands(value, name, _round_edges(some, most, whole=value.kind == "date"))


def _in_bands(value: Numbers, name: str, edges: list[float]) -> Factor:
    codes = np.zeros(len(value.values), code_type(len(edges) + 1))

    def fill(rows: slice) -> None:
        numbers, out = value.values[rows], codes[rows]
        for edge in edges:  # several times quicker than a binary search, whose branches cannot be predicted
            out += (numbers >= edge).view(np.int8)
        out[np.isnan(numbers)] = -1

    list(over_chunks(fill, len(codes)))
    labelled = band(Call(Node(name, "name", name), {}, True, None), Numbers(np.array(edges), value.kind), [*edges])
    return Factor(codes, as_factor(labelled).levels)  # type: ignore[arg-type]


def _check_bands(name: str, most: int) -> None:
    if most > _MOST_BANDS:
        raise RatefitError(f"bands={most:,} is over the limit of {_MOST_BANDS:,}. For every value, use factor({name}).")


def _drawn(size: int) -> Ints:
    """Not every k-th row, which could fall in step with the data."""
    return np.random.default_rng(0).integers(size, size=_SAMPLE) if size > _SAMPLE else np.arange(size)


def _coded(
    model: Model, parts: Partitions[Compared], tables: Partitions[Table], name: str, most: int
) -> tuple[Factor, Parts[Factor]]:
    """A factor with all the levels or bands, and the rows on those. Calls learn from the `tables`."""
    all_names = tables.total(lambda table: table.names, lambda first, _: first)
    scope = PartitionedScope(all_names, tables)  # type: ignore[arg-type]
    scope.learnt.update(model.predictor.coding.learnt)
    node = named_node(scope.table, name)
    outline, learnt = scope.column(node), scope.learnt

    def own(part: Compared) -> Numbers | Factor:
        return variable_of(replace(part[0], coding=replace(part[0].coding, learnt=learnt)), name)

    values = parts.map(own).kept()
    if isinstance(outline, Factor):
        joined = partial(limited_levels, name)
        levels = merged_levels(values.total(lambda value: as_factor(value).levels, joined), outline.levels)
        return replace(outline, levels=levels), values.map(lambda value: as_factor(value).recoded(levels))
    _check_bands(name, most)
    blank = outline.x if isinstance(outline, Curve) else outline
    # A column of nothing but gaps has no real type.
    numbers = values.map(lambda v: v.values if isinstance(v, Numbers) else np.full(len(v.codes), np.nan))
    code = _banding(numbers, blank, name, most)
    return code(np.zeros(0)), numbers.map(code)


def _banding(parts: Partitions[Floats], blank: Numbers, name: str, most: int) -> Callable[[Floats], Factor]:
    """What `banded` would make of all the rows, from the same sample of them."""
    sizes = parts.each(len)
    drawn = _drawn(sum(sizes))
    places = [drawn[(drawn >= start) & (drawn < start + size)] - start for start, size in zip(starts(sizes), sizes)]
    some = np.concatenate(parts.paired(places, lambda values, rows: values[rows]).each(lambda values: values))
    some = np.sort(some[np.isfinite(some)])
    if len(np.unique(some)) <= most:
        few = parts.total(lambda v: np.unique(v[~np.isnan(v)])[: most + 1], lambda a, b: np.union1d(a, b)[: most + 1])
        if len(few) <= most:
            known = as_factor(replace(blank, values=few))
            return lambda values: replace(known, codes=np.append(known.codes, -1)[few.searchsorted(values)])
        some = some if len(some) else few[np.isfinite(few)]
    edges = _round_edges(some, most, whole=blank.kind == "date")
    return lambda values: _in_bands(replace(blank, values=values), name, edges)


def _round_edges(ordered: Floats, bands: int, *, whole: bool) -> list[float]:
    """Quantiles, each rounded as far as the distance to its neighbours allows."""
    above = ordered[ordered > ordered[0]]
    inner = ordered[len(ordered) * np.arange(1, bands) // bands].clip(above[0] if len(above) else ordered[0] + 1)
    marks = np.unique([ordered[0], *inner])
    gaps = np.diff(marks)
    digits = -np.floor(np.log10(np.minimum(gaps, np.append(gaps[1:], np.inf)) / 2))
    return sorted({round(float(mark), int(min(d, 0) if whole else d)) for mark, d in zip(marks[1:], digits)})


def _totals(sample: Sample, means: Floats, factors: list[Factor], shape: list[int]) -> Floats:
    """Rows, exposure, observed and fitted in each cell."""
    size = math.prod(shape)
    if not sample.size:
        return np.zeros((len(_TOTALS), size))

    def add(rows: slice) -> Floats:
        cells = np.zeros(rows.stop - rows.start, np.intp)
        for factor, width in zip(factors, shape):
            codes = factor.codes[rows]
            cells *= width
            cells += codes
            cells[codes < 0] += width
        part = sample.response.take(rows)
        weights = part.total_weights
        amounts = part.repeats, sample.exposures(rows), product(weights, part.y), product(weights, means[rows])
        return np.array(sums_by(cells, size, amounts), float)

    return sum(over_chunks(add, sample.size, max(_CHUNK, size)))  # type: ignore[return-value]
