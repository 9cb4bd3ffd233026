"""From the values of a model's variables to its design."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ratefit.arrays import Floats, Ints
from ratefit.design.design import Design, even_slices
from ratefit.design.layout import Layout, Slot
from ratefit.errors import RatefitError
from ratefit.formula.coding import Block, Coding, Part
from ratefit.formula.syntax import Node
from ratefit.formula.values import Column, Curve, Factor, Numbers
from ratefit.short_jobs import worth_importing
from ratefit.threads import thread_map

Values = Mapping[Node, Column]

# A matrix this small is quicker to multiply whole than to lay out in codes.
_SMALL_MATRIX = 1 << 17
# Variables share a joint code while its cross-tabulations still fit in cache.
_JOINT_CELLS = 256
_CURVE_CELLS = 4096
_WIDE_LEVELS = 100
_DENSE_TABLE = 1 << 15


@dataclass(frozen=True)
class _Split:
    """A block's columns as a grid: one axis from its `coded` parts and one from its `numeric` parts."""

    block: Block
    coded: tuple[Part, ...]
    numeric: tuple[Part, ...]

    def offsets(self, parts: tuple[Part, ...]) -> Ints:
        offsets, stride = np.zeros(1, np.intp), 1
        for part in self.block.parts:
            if part in parts:
                offsets = (stride * np.arange(len(part.kept))[:, None] + offsets).ravel()
            stride *= len(part.kept)
        return offsets


def typical_rows(rows: int, start: int = 0) -> slice:
    """Those whose mean is a variable's typical value, in a partition that has `start` of the `rows` before it."""
    stride = rows // 256 + 1
    return slice(-start % stride, None, stride)


def build_design(
    coding: Coding,
    values: Values,
    rows: int,
    *,
    centre: bool = True,
    whole: bool = False,
    typical: Mapping[Node, float] | None = None,
) -> Design:
    """`centre` takes typical values off numeric columns, if there is an intercept. `whole` stores every column.

    A partition is given the `typical` values of all the rows, so that its working basis is that of the others.
    """
    is_small = rows * coding.width <= worth_importing(_SMALL_MATRIX) and coding.width < _WIDE_LEVELS
    whole = whole or (typical is None and is_small)
    splits = [_split(block, values, whole) for block in coding.blocks]
    coded = [split for split in splits if split.coded]
    if coding.terms.intercept and any(not split.numeric for split in coded):
        coded.append(splits.pop(0))
    stored = [split for split in splits if not split.coded]
    scaled = list(dict.fromkeys(_nodes(split.numeric) for split in coded if split.numeric))
    scaled_parts = {_nodes(split.numeric): split.numeric for split in coded}

    extent, centres = np.ones(coding.width), np.zeros(coding.width)
    for block in coding.blocks:
        if block.only_factors:
            continue
        place = slice(block.columns.start, block.columns.stop)
        with np.errstate(all="ignore"):
            extent[place] = _product([_extent(part, values[part.node]) for part in block.parts])[:, 0]
        if not (extent[place] < 1e150).all():
            raise RatefitError(f"{block.label} is too large to square. Divide it by a constant, as in I(x / 1e100).")
        if ((extent[place] > 0) & (extent[place] < np.finfo(float).tiny)).any():
            raise RatefitError(f"{block.label} is too small to square. Multiply it by a constant, as in I(x * 1e100).")
        numeric = {node: value for node in block.term if isinstance(value := values[node], Numbers)}
        if centre and coding.terms.intercept and (rows or typical) and len(numeric) == len(block.term):
            own = typical or {node: value.values[typical_rows(rows)].mean() for node, value in numeric.items()}
            centres[place] = math.prod(own[node] for node in block.term)
            if len(block.parts) == 1:
                extent[place] = np.abs(np.array(block.parts[0].variable.range) - centres[place]).max()

    groups = _joint_codes(coded, values, min(_JOINT_CELLS, math.isqrt(rows // 4)))
    wide = _widest(coded)
    slots = _slots(coded, groups, wide, {key: scaled_parts[key] for key in scaled}, values)
    dense = np.array([column for split in stored for column in split.block.columns], np.intp)
    wide_columns = np.array(wide.block.columns if wide else (), np.intp)
    layout = Layout(slots, dense, wide_columns, extent, centres, coding.terms.intercept)
    scale_count = sum(_width(scaled_parts[key]) for key in scaled)
    design = Design(
        layout, np.empty((len(groups), rows), np.uint16), np.empty((scale_count, rows)), np.empty((len(dense), rows))
    )

    def fill(chunk: slice) -> None:
        for group, out in zip(groups, design.codes[:, chunk]):
            _fill_codes(out, group, values, chunk)
        _fill_columns(design.scales, [scaled_parts[key] for key in scaled], values, chunk, np.zeros(scale_count))
        _fill_columns(design.dense, [split.block.parts for split in stored], values, chunk, centres[dense])

    list(thread_map(fill, even_slices(0, rows, 2 * (rows >> 18) + 1 + (rows > 1 << 15)), rows))
    return design


def _nodes(parts: Sequence[Part]) -> tuple[tuple[Node, tuple[int, ...]], ...]:
    return tuple((part.node, part.kept) for part in parts)


def _width(parts: Sequence[Part]) -> int:
    return math.prod(len(part.kept) for part in parts)


def _cells(value: Column) -> int:
    """How many codes the variable has, or 0 if it has none."""
    if isinstance(value, Curve):
        return 0 if value.grid is None or not len(value.x.values) else len(value.grid)
    return len(value.levels) if isinstance(value, Factor) else 0


def _joint_cells(nodes: Sequence[Node], values: Values) -> int:
    return math.prod(_cells(values[node]) for node in nodes)


def _split(block: Block, values: Values, whole: bool) -> _Split:
    coded = [] if whole else [part for part in block.parts if _cells(values[part.node])]
    if _joint_cells([part.node for part in coded], values) > _CURVE_CELLS:
        coded = [part for part in coded if part.variable.levels]
    while _joint_cells([part.node for part in coded], values) > 1 << 16:  # many two-level factors, one column each
        coded.remove(min(coded, key=lambda part: len(part.kept)))
    return _Split(block, tuple(coded), tuple(part for part in block.parts if part not in coded))


def _widest(coded: list[_Split]) -> _Split | None:
    dummies = (split for split in coded if split.block.only_factors and not split.numeric)
    dummies = (split for split in dummies if split.block.penalty != "fuse")  # whose penalty ties its levels together
    widest = max(dummies, key=lambda split: len(split.block.columns), default=None)
    return widest if widest and len(widest.block.columns) >= _WIDE_LEVELS else None


def _joint_codes(coded: list[_Split], values: Values, most: int) -> list[list[Node]]:
    """Groups of variables that share a code, such that each term's coded variables are together in one."""
    groups: list[list[Node]] = []
    needed = [[part.node for part in split.coded] for split in coded]
    for nodes in sorted(needed, key=lambda nodes: -_joint_cells(nodes, values)):
        if any(set(nodes) <= set(group) for group in groups):
            continue
        for group in groups:
            joined = list(dict.fromkeys(group + nodes))
            if _joint_cells(joined, values) <= most:
                group[:] = joined
                break
        else:
            groups.append(nodes)
    return groups


def _slots(
    coded: list[_Split],
    groups: list[list[Node]],
    wide: _Split | None,
    scaled: dict[Any, tuple[Part, ...]],
    values: Values,
) -> tuple[Slot, ...]:
    first_scale = dict(zip(scaled, np.cumsum([0, *map(_width, scaled.values())]).tolist()))
    pieces: dict[tuple[bool, int, int], list[tuple[Ints, Ints, Floats]]] = {}
    for split in sorted(coded, key=lambda split: not split.coded):
        nodes = {part.node for part in split.coded}
        homes = [g for g, group in enumerate(groups) if nodes <= set(group)]
        # The intercept joins a slot that exists anyway, if it can.
        shared = [g for g in homes if (True, g, -1) in pieces and not nodes]
        code = min(shared or homes, key=lambda g: _joint_cells(groups[g], values))
        places, entries = _entries(split.coded, groups[code], values)
        columns = split.block.columns.start + split.offsets(split.coded)
        for k, offset in enumerate(split.offsets(split.numeric)):
            scale = first_scale[_nodes(split.numeric)] + k if split.numeric else -1
            pieces.setdefault((split is not wide, code, scale), []).append((columns + offset, places, entries))
    return tuple(_slot(code, scale, pieces[later, code, scale]) for later, code, scale in sorted(pieces))


def _entries(parts: Sequence[Part], group: list[Node], values: Values) -> tuple[Ints, Floats]:
    """For each cell of the group, which of the parts' product columns may be non-zero, and their values."""
    cells = np.arange(_joint_cells(group, values))
    places, entries, stride = np.zeros((len(cells), 1), np.intp), np.ones((len(cells), 1)), 1
    for part in parts:
        value = values[part.node]
        codes = cells // _joint_cells(group[group.index(part.node) + 1 :], values) % _cells(value)
        if isinstance(value, Curve) and value.grid is not None:
            # Rows that were dropped may leave gaps or infinities in the grid.
            own_entries = value.basis(np.clip(np.nan_to_num(value.grid), *value.x.range))[codes]
            own_places = np.broadcast_to(np.arange(len(part.kept)), own_entries.shape)
        else:
            place = np.full(_cells(value), -1)
            place[list(part.kept)] = np.arange(len(part.kept))
            own_places, own_entries = np.maximum(place, 0)[codes, None], (place >= 0)[codes, None].astype(float)
        places = (stride * own_places[:, :, None] + places[:, None]).reshape(len(cells), -1)
        entries = (own_entries[:, :, None] * entries[:, None]).reshape(len(cells), -1)
        stride *= len(part.kept)
    return places, entries


def _slot(code: int, scale: int, pieces: list[tuple[Ints, Ints, Floats]]) -> Slot:
    starts = np.cumsum([0, *(len(columns) for columns, _, _ in pieces)])
    places = np.hstack([start + places for start, (_, places, _) in zip(starts, pieces)])
    entries = np.hstack([entries for _, _, entries in pieces])
    shape, cells = (len(places), int(starts[-1])), np.arange(len(places))
    if shape[0] * shape[1] <= max(_DENSE_TABLE, 8 * entries.size):
        table: Any = np.zeros(shape)
        table[cells[:, None], places] = entries
    else:
        from scipy.sparse import csr_array

        table = csr_array((entries.ravel(), (cells.repeat(places.shape[1]), places.ravel())), shape)
    return Slot(code, scale, np.concatenate([columns for columns, _, _ in pieces]), table)


def _fill_codes(out: np.ndarray, group: list[Node], values: Values, rows: slice) -> None:
    for k, node in enumerate(group):
        codes = getattr(values[node], "codes")[rows]  # noqa: B009
        if k:
            out *= np.uint16(_cells(values[node]))
            out += codes.astype(np.uint16)
        else:
            out[:] = codes


def _fill_columns(out: Floats, products: list[tuple[Part, ...]], values: Values, rows: slice, centres: Floats) -> None:
    start = 0
    for parts in products:
        stop = start + _width(parts)
        np.subtract(_columns(parts, values, rows), centres[start:stop, None], out=out[start:stop, rows])
        start = stop


def _columns(parts: Sequence[Part], values: Values, rows: slice) -> Floats:
    """The products of the parts' columns, one to a row of the result."""
    factors = []
    for part in parts:
        value = values[part.node]
        if isinstance(value, Factor):
            factors.append(np.equal.outer(np.array(part.kept), value.codes[rows]) * 1.0)
        else:
            factors.append(
                value.basis(value.x.values[rows]).T if isinstance(value, Curve) else value.values[None, rows]
            )
    return _product(factors)


def _product(factors: list[Floats]) -> Floats:
    result = factors[0] if factors else np.ones((1, 1))
    for factor in factors[1:]:
        result = (factor[:, None] * result[None]).reshape(len(factor) * len(result), -1)
    return result


def _extent(part: Part, value: Column) -> Floats:
    if part.variable.range is None:
        return np.ones((len(part.kept), 1))
    low, high = part.variable.range
    if not isinstance(value, Curve):
        return np.array([[max(abs(low), abs(high))]])
    return np.abs(value.basis(np.linspace(low, high, 8 * len(part.kept)))).max(axis=0)[:, None]
