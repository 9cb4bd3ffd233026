"""The middle of a clustered covariance, for clusters whose rows may be in any of the partitions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ratefit.arrays import Floats, Ints
from ratefit.data.columns import is_text, nan_as_gap
from ratefit.data.partitioned import PartitionedTable
from ratefit.design.clusters import cluster_products, cluster_sums, merged_products
from ratefit.design.design import Design
from ratefit.errors import RatefitError, counted
from ratefit.formula.coding import Coding
from ratefit.formula.columns import column, named_node, one_column
from ratefit.formula.keys import distinct_values
from ratefit.formula.partitioned_scope import PartitionedScope
from ratefit.formula.scope import Scope
from ratefit.formula.staging import staged_columns
from ratefit.formula.syntax import Node
from ratefit.formula.values import to_series
from ratefit.model.fit import AnyFit, Fit
from ratefit.model.partitioned_sample import PartitionedSample
from ratefit.model.sample import Sample
from ratefit.partitions.buckets import Buckets
from ratefit.partitions.parts import Partitions

# From a fit to its design, and each row's score.
Scored = Callable[[Fit], tuple[Design, Floats]]

_BYTES_AN_ENTRY = 12


def cluster_meat(fit: AnyFit, cluster: str, scored: Scored) -> tuple[Floats, int]:
    """The sum over clusters of s s', where s is the sum of score · x over one; and the number of clusters."""
    if isinstance(fit, Fit):
        labels = _at_fitted_rows(column(fit.sample.table, cluster), fit.sample)
        _check_complete(cluster, labels.null_count())
        codes, count = _numbered(labels)
        meat = cluster_products(*scored(fit), codes)
    else:
        meat, count, gaps = _exchanged(fit, cluster, scored).total(_bucket_meat)
        _check_complete(cluster, gaps)
    if count < 2:
        raise RatefitError(f"cluster={cluster!r} has one value, and clustered errors need at least two clusters.")
    return meat, count


def _at_fitted_rows(labels: pl.Series, sample: Sample) -> pl.Series:
    return nan_as_gap(labels if sample.rows is None else labels.gather(sample.rows))


def _check_complete(cluster: str, gaps: int) -> None:
    if gaps:
        raise RatefitError(f"cluster={cluster!r} has gaps in {counted(gaps)}. Give every row a cluster.")


def _numbered(labels: pl.Series) -> tuple[Ints, int]:
    """Not every number need be used."""
    is_narrow = labels.dtype.is_integer() and labels.dtype not in (pl.UInt64, pl.Int128)
    if is_narrow and int(labels.max()) - int(labels.min()) < 4 * len(labels):  # type: ignore[arg-type]
        codes = labels.to_numpy().astype(np.int64) - labels.min()  # type: ignore[operator]
        return codes, int(np.count_nonzero(np.bincount(codes)))
    codes, firsts = distinct_values(labels)
    return codes, len(firsts)


@dataclass(frozen=True)
class _Piece:
    """One partition's `sums` for the clusters of one bucket, and its rows there that have no cluster."""

    labels: pl.Series
    sums: Any
    gaps: int


def _exchanged(fit: AnyFit, cluster: str, scored: Scored) -> Partitions[list[_Piece | None]]:
    sample = fit.sample
    assert isinstance(sample, PartitionedSample)
    names = Scope(sample.table.empty).names([named_node(sample.table.empty, cluster)])
    if not names:
        raise RatefitError(f"cluster={cluster!r} reads no column. Name the one that holds the clusters.")
    read = _label_reader(sample.table, cluster, names)
    buckets = Buckets.holding(_exchange_bytes(sample.table, names, sample.coding), f"cluster={cluster!r}")

    def split(part: Fit) -> Iterator[_Piece | None]:
        labels, (design, scores) = read(part.sample), scored(part)
        for rows in buckets.rows(labels):
            if not len(rows):
                yield None
                continue
            own = labels.gather(rows)
            codes, firsts = distinct_values(own)
            sums = cluster_sums(design.take(rows), scores[rows], codes, len(firsts))
            yield _Piece(own.gather(firsts), sums, own.null_count())

    parts = fit.on(sample.parts_with(names))
    assert isinstance(parts, Partitions)
    pieces = parts.exchanged(split)
    sample.table.check()
    return pieces


def _exchange_bytes(table: PartitionedTable, names: list[str], coding: Coding) -> int:
    """About the most that the sums can take. A row has an entry for each factor, and one for its cluster."""
    width = coding.width + 1
    entries = 1 + sum(int(np.prod([max(part.variable.width, 1) for part in block.parts])) for block in coding.blocks)

    def most(frame: pl.DataFrame) -> int:
        return min(frame.height * entries, frame.n_unique() * width)

    return _BYTES_AN_ENTRY * table.partitions(names).total(lambda part: most(part.frame(names)))


def _label_reader(table: PartitionedTable, cluster: str, names: list[str]) -> Callable[[Sample], pl.Series]:
    """Its labels have one type in all the partitions. An expression learns from all the rows."""
    node, learnt, example = named_node(table.empty, cluster), {}, table.empty[names[0]]
    if node.kind != "name":
        whole = PartitionedScope(table.names, staged_columns(table, names).kept())
        example, learnt = _labels(whole, node), whole.learnt
    dtype = _widest(example.dtype)

    def read(part: Sample) -> pl.Series:
        labels = _at_fitted_rows(_labels(Scope(part.table, learnt, frozen=True), node), part)
        common = labels.cast(dtype, strict=False)
        alike = _widest(labels.dtype) == dtype or (labels.dtype.is_numeric() and dtype.is_numeric())
        if labels.count() and not (alike and common.cast(labels.dtype, strict=False).equals(labels)):
            raise RatefitError(f"cluster={cluster!r} differs in type between partitions. Give it one type.")
        return common

    return read


def _labels(scope: Scope, node: Node) -> pl.Series:
    return scope.table[node.value] if node.kind == "name" else to_series(one_column(scope, node))


def _widest(dtype: pl.DataType) -> pl.DataType:
    if dtype.is_integer():
        return pl.Int128() if dtype in (pl.UInt64, pl.Int128) else pl.Int64()
    return pl.Float64() if dtype.is_float() else pl.String() if is_text(dtype) else dtype


def _bucket_meat(bucket: list[_Piece | None]) -> Any:
    """The products, the clusters and the gaps; None if it is empty."""
    if not (pieces := [piece for piece in bucket if piece is not None]):
        return None
    codes, firsts = distinct_values(pl.concat([piece.labels for piece in pieces], rechunk=True))
    meat = merged_products([piece.sums for piece in pieces], codes, len(firsts))
    return meat, len(firsts), sum(piece.gaps for piece in pieces)
