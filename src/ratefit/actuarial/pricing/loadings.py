"""From a model's coefficients to a plan's tables.

Along each axis a term is split into its value at the base and its difference from that. So a term in a and b gives
parts of the base rate and of the tables a, b and a:b, and every table is 1 wherever one of its axes is at its base.
The map is linear, so it serves for estimates, their variances, the probes, and constraints on a refit.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product
from typing import Any

import numpy as np

from ratefit.actuarial.pricing.axes import Axis, Expression, FactorAxis, NumberAxis, feature_columns, level_codes
from ratefit.actuarial.pricing.components import Component
from ratefit.actuarial.pricing.scheme import Scheme, feature_in
from ratefit.actuarial.pricing.tables import Layer, table_name
from ratefit.arrays import Floats
from ratefit.caching import cached_property
from ratefit.errors import RatefitError, warn
from ratefit.formula.levels import UNSEEN
from ratefit.formula.variables import beyond_range, conform

Key = tuple[Axis, ...]
MAX_CELLS = 1_000_000


def sparse(*arguments: Any, shape: tuple[int, int] | None = None) -> Any:
    from scipy.sparse import csr_array

    return csr_array(*arguments, shape=shape, dtype=float)


def kron(matrices: Sequence[Any]) -> Any:
    import scipy.sparse

    return reduce(lambda a, b: scipy.sparse.kron(a, b, "csr"), map(sparse, matrices or [np.ones((1, 1))]))


def picks(places: Any, width: int) -> Any:
    """A row for each place, with a 1 there; or empty, for a place of -1."""
    places = np.asarray(places, np.intp)
    columns, starts = places[places >= 0], np.append(0, places >= 0).cumsum()
    return sparse((np.ones(len(columns)), columns, starts), shape=(len(places), width))


def size(key: Key) -> int:
    return math.prod(axis.size for axis in key)


@dataclass(frozen=True)
class _Split:
    """Some of a term's variables, by their places in it: their columns at the base, and along `axis` from there."""

    axis: Axis | None
    places: list[int]
    at_base: Any
    along: Any = None


@dataclass(frozen=True, eq=False)
class Loadings:
    """For each table, the matrix from the model's coefficients, and a 1 for each offset, to the table's entries."""

    part: Component
    scheme: Scheme
    only: Key = ()  # the tables that lack any of these axes are not wanted

    @property
    def width(self) -> int:
        return self.part.predictor.coding.width

    @cached_property
    def matrices(self) -> dict[Key, Any]:
        blocks, total = self.part.predictor.coding.blocks, self.width + len(self.part.offsets)
        kept = [[piece.kept for piece in block.parts] for block in blocks] + [[(0,)]] * len(self.part.offsets)
        starts = [block.columns.start for block in blocks] + list(range(self.width, total))
        found: dict[Key, Any] = {(): sparse((1, total))}
        for term, columns, start in zip(self.part.terms, kept, starts):
            if not {self.scheme.axis_of.get(each) for each in term}.issuperset(self.only):
                continue
            splits, sizes = list(self._splits(term, columns)), [len(each) for each in columns]
            places = np.arange(start, start + math.prod(sizes)).reshape(sizes, order="F")
            spread = picks(places.transpose([k for split in splits for k in split.places]).ravel(), total)
            ways = ((True,) if s.axis in self.only else (False, True) if s.axis else (False,) for s in splits)
            for varies in product(*ways):
                key = tuple(split.axis for split, chosen in zip(splits, varies) if chosen and split.axis)
                check_cells(key, size(key))
                matrix = kron([s.along if chosen else s.at_base for s, chosen in zip(splits, varies)]) @ spread
                if matrix.count_nonzero():
                    found[key] = found[key] + matrix if key in found else matrix
        return found

    def _splits(self, term: tuple[Expression, ...], kept: list[tuple[int, ...]]) -> Iterator[_Split]:
        scheme = self.scheme
        for k, each in enumerate(term):
            if each in scheme.held:
                yield _Split(None, [k], self._held(each, kept[k]))
        for axis in scheme.ordered(scheme.axis_of[each] for each in term if each not in scheme.held):
            feature = feature_in(term, axis.expressions)
            places = [term.index(each) for each in feature]
            if isinstance(axis, NumberAxis):
                own = axis.place(feature)
                yield _Split(axis, places, axis.origin[None, own], np.eye(axis.size)[:, own])
            else:
                yield _Split(axis, places, *_contrasts(axis, feature[0].variable.levels, kept[places[0]]))

    def _held(self, expression: Expression, kept: tuple[int, ...]) -> Floats:
        try:
            values = {expression: conform(expression.node, expression.variable, self.scheme.held[expression])}
        except RatefitError as error:
            raise RatefitError(f"hold: {str(error).partition(' Otherwise')[0].replace(' in 1 row', '')}") from None
        if expression.variable.levels:
            return np.equal([kept], level_codes(FactorAxis("", expression), values)[0]) * 1.0
        return feature_columns([(expression,)], values)

    def warn_of_extrapolation(self) -> None:
        for each in dict.fromkeys(each for term in self.part.terms for each in term if each in self.scheme.held):
            if words := beyond_range(each.node, each.variable, self.scheme.held[each]):
                warn(f"hold= extrapolates the {self.part.role}: {words.replace(' in 1 row', '')}.")

    def entries(self, key: Key, layer: Layer) -> Floats:
        predictor = self.part.predictor
        vector = {"log": predictor.beta, "aliased": predictor.aliasing, "unbounded": predictor.separation}[layer]
        vector = np.append(vector, np.full(len(self.part.offsets), float(layer == "log")))
        entries = self.matrices[key] @ vector if key in self.matrices else np.zeros(size(key))
        if (
            layer == "unbounded"
            and len(key) == 1
            and isinstance(axis := key[0], FactorAxis)
            and not axis.takes_new_levels
        ):
            for own in {each.variable.levels for term in self.part.terms for each in term if each == axis.expression}:
                entries = entries + ~np.isin(axis.levels, own) * np.pi
        return entries

    def variances(self, key: Key, shown: Any) -> Floats:
        """Of `shown` times the table's entries."""
        covariance = self.part.predictor.covariance
        if key not in self.matrices or covariance is None:
            return np.full(shown.shape[0], np.nan if key in self.matrices else 0.0)
        contrasts = (shown @ self.matrices[key])[:, : self.width]
        variances = (contrasts * contrasts) @ covariance.diagonal
        for start in range(0, len(variances), 2048):
            variances[start : start + 2048] += np.square(contrasts[start : start + 2048] @ covariance.root).sum(axis=1)
        return variances


def _contrasts(axis: FactorAxis, fitted: tuple[str, ...], kept: tuple[int, ...]) -> tuple[Any, Any]:
    """A level that this model never saw is put at the base, and flagged as unbounded; but cred() prices new levels."""
    column = dict.fromkeys(fitted, -1) | {fitted[level]: k for k, level in enumerate(kept)}
    base = column[axis.levels[axis.base]]
    unseen = column[UNSEEN] if axis.takes_new_levels else base
    along = picks([column.get(level, unseen) for level in axis.levels], len(kept)) - picks(
        [base] * axis.size, len(kept)
    )
    return picks([base], len(kept)), along


def check_cells(key: Key, cells: int) -> None:
    if cells > MAX_CELLS:
        raise RatefitError(
            f"The table {table_name(key)} would have {cells:,} cells; the limit is {MAX_CELLS:,}. Merge levels, or "
            "drop the interaction."
        )


def table_keys(loadings: Sequence[Loadings]) -> list[Key]:
    """The base rate's, then one-way tables, then interactions."""
    axes = loadings[0].scheme.axes
    keys = {key for each in loadings for key in each.matrices}
    return sorted(keys, key=lambda key: (len(key), [axes.index(axis) for axis in key]))


def combined(loadings: Sequence[Loadings], key: Key, layer: Layer) -> Floats:
    """The models' sum, with a row for each combination of levels. Probes are weighted so that they cannot cancel."""
    weights = (1.0, 1.0 if layer == "log" else np.e)
    total = sum(weight * each.entries(key, layer) for weight, each in zip(weights, loadings))
    return np.reshape(total, (size(tuple(axis for axis in key if isinstance(axis, FactorAxis))), -1))
