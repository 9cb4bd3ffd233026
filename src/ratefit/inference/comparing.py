"""Whether two models can be compared, and whether one lies within the other."""

import operator
from itertools import starmap

import numpy as np

from ratefit.arrays import Floats, Mask
from ratefit.errors import RatefitError
from ratefit.formula.values import Column, Factor, Numbers
from ratefit.inference.refits import regress, regression
from ratefit.model.fit import AnyFit
from ratefit.model.model import Model
from ratefit.model.sample import AnySample, Sample
from ratefit.partitions.parts import Partitions
from ratefit.solver.conditioning import unrelated
from ratefit.solver.problem import Problem


def _same(a: Floats | None, b: Floats | None, absent: float = 1) -> bool:
    first, second = (absent if values is None else values for values in (a, b))
    return a is b or np.array_equal(first, second) or bool(np.allclose(first, second, rtol=1e-12, atol=0))


def _are_aligned(first: AnyFit, second: AnyFit) -> bool:
    a, b = first.sample.parts, second.sample.parts
    if isinstance(a, Partitions) and isinstance(b, Partitions):
        return a.place == b.place and len(first.problem.sizes) == len(second.problem.sizes)
    return type(a) is type(b)


def _differences(a: Sample, b: Sample) -> list[str]:
    elsewhere = a.rows is not None and b.rows is not None and a.table.height == b.table.height
    if a.size != b.size or (elsewhere and not np.array_equal(a.rows, b.rows)):  # type: ignore[arg-type]
        return ["rows"]
    same_weights = _same(a.response.weights, b.response.weights) and _same(a.response.repeats, b.response.repeats)
    return ["responses"] * (not _same(a.response.y, b.response.y)) + ["weights"] * (not same_weights)


def check_same_data(first: AnyFit, second: AnyFit) -> None:
    a, b = first.sample, second.sample
    names = f"{a.coding.terms.text!r} and {b.coding.terms.text!r}"
    if not _are_aligned(first, second):
        raise RatefitError(
            f"The models {names} were fitted to data in different places or partitions. Fit both to the same data."
        )
    differences = ["rows"] if a.size != b.size else a.parts.paired(b.parts, _differences).total(list, operator.add)
    if "rows" in differences:
        counts = [
            f"{s.size:,} rows" + (f" (left out: {'; '.join(r)})" if (r := s.account.reasons()) else "") for s in (a, b)
        ]
        raise RatefitError(
            f"The models {names} were fitted to different rows: {counts[0]} and {counts[1]}. Fit both to the same "
            "rows, with where= or by dropping the gaps first."
        )
    if "responses" in differences:
        differ = "responses" if a.coding.terms.response != b.coding.terms.response else "rows or values of the response"
        raise RatefitError(f"The models {names} were fitted to different {differ}, so they cannot be compared.")
    if "weights" in differences:
        raise RatefitError(f"The models {names} have different weights, so they cannot be compared.")


def why_not_nested(small: Model, large: Model) -> str | None:
    """None if the larger model can give every set of means that the smaller can."""
    inner, outer = small.require_fit("A comparison"), large.require_fit("A comparison")
    estimated = small.options.estimates_shape and large.options.estimates_shape
    if (small.family, small.link) != (large.family, large.link) or not (estimated or inner.family == outer.family):
        return "not nested: the families, links, theta or power differ"
    everything = np.ones(inner.sample.coding.width, bool)
    if _has_same_columns(inner.sample, outer.sample) or _is_spanned(inner, outer, everything, offsets=True):
        return None
    blocks, places = inner.sample.coding.blocks, np.arange(len(everything))
    absent = [
        block.label
        for block in blocks
        if block.term and not _is_spanned(inner, outer, np.isin(places, block.columns), offsets=False)
    ]
    cause = f"{', '.join(absent)} in the smaller" if absent else "the smaller's offset or intercept"
    return f"not nested: the larger model cannot stand in for {cause}"


def _has_same_columns(inner: AnySample, outer: AnySample) -> bool:
    """Whether each of the inner sample's terms is the outer's too, value for value. It saves a regression."""

    def same_values(own: Sample, other: Sample) -> bool:
        pairs = ((own.values[node], other.values[node]) for node in own.coding.terms.variables)
        return _same(own.response.offset, other.response.offset, 0) and all(starmap(_same_column, pairs))

    blocks = {block.parts for block in outer.coding.blocks}
    has_blocks = all(block.parts in blocks for block in inner.coding.blocks)
    return has_blocks and inner.parts.paired(outer.parts, same_values).total(bool, operator.and_)


def _same_column(a: Column, b: Column) -> bool:
    if isinstance(a, Factor) and isinstance(b, Factor):
        return np.array_equal(a.codes, b.codes)
    return isinstance(a, Numbers) and isinstance(b, Numbers) and np.array_equal(a.values, b.values)


def _is_spanned(inner: AnyFit, outer: AnyFit, columns: Mask, *, offsets: bool) -> bool:
    """Whether those of the inner fit's columns, with any difference in the offsets, lie among the outer's.

    One arbitrary combination of them does only if they all do.
    """
    smaller, larger = inner.problem, outer.problem
    extent = smaller.layout.extent
    combination = unrelated(len(extent)) / np.where(extent > 0, extent, 1) * (columns & ~inner.solution.null.aliased)
    if not offsets and not larger.layout.intercept:  # which could not make up for the centring
        combination = smaller.layout.to_working(combination)

    def on_larger(own: Problem, other: Problem) -> Problem:
        target = own.design.times(combination)
        for sign, offset in ((1, own.offset), (-1, other.offset)) if offsets else ():
            target = target if offset is None else target + sign * offset
        return regression(other.design, target, None)

    explained, total, _ = regress(larger.with_parts(smaller.parts.paired(larger.parts, on_larger).kept()))
    return total - explained <= 1e-14 * total
