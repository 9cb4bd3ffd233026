"""The middle of a clustered covariance."""

from typing import Any

import numpy as np

from ratefit.arrays import Floats, Ints
from ratefit.design.design import Design, even_slices
from ratefit.threads import thread_map


def cluster_products(design: Design, scores: Floats, clusters: Ints) -> Floats:
    """The sum over clusters of s s', where s is the sum of score · x over the cluster's rows."""
    layout, width = design.layout, design.layout.width
    if not layout.slots:
        sums = np.array([np.bincount(clusters, scores * values) for values in design.dense]).reshape(width, -1)
        sums = sums[np.argsort(layout.dense)]
        return sums @ sums.T

    from scipy.sparse import csr_array

    from ratefit.design import kernels

    tables = [csr_array(slot.table) for slot in layout.slots]
    table = (
        np.cumsum(np.concatenate([[0], *(np.diff(table.indptr) for table in tables)]), dtype=np.int64),
        np.concatenate([slot.columns[table.indices] for slot, table in zip(layout.slots, tables)]).astype(np.uint32),
        np.concatenate([table.data for table in tables]),
    )
    # A sparse matrix with a row for each cluster is a counting sort of the rows.
    members = csr_array((np.ones(len(clusters), bool), (clusters, np.arange(len(clusters)))))
    order, ends = members.indices.astype(np.int64), members.indptr.astype(np.int64)
    dense = (layout.dense.astype(np.uint32), design.dense)

    def products(some: slice) -> Floats:
        out, bounds = np.zeros((width, width)), ends[some.start : some.stop + 1]
        kernels.cluster_products(
            design.codes, design.scales, layout.slot_array, table, dense, scores, order, bounds, out
        )
        return out

    half = sum(thread_map(products, even_slices(0, len(ends) - 1, 8 if width < 1000 else 1), len(design)), np.zeros(1))
    return half + half.T - np.diag(half.diagonal())


def cluster_sums(design: Design, scores: Floats, clusters: Ints, count: int) -> Any:
    """A sparse matrix with a row for each cluster: the sum of score · x over its rows."""
    from scipy.sparse import csr_array, hstack

    layout = design.layout
    dense = np.array([np.bincount(clusters, scores * values, count) for values in design.dense], float)
    blocks = [csr_array(dense.reshape(len(design.dense), count).T)]
    for slot in layout.slots:
        values = scores if slot.scale < 0 else scores * design.scales[slot.scale]
        places = clusters.astype(np.int32), design.codes[slot.code].astype(np.int32)
        blocks.append(csr_array((values, places), (count, slot.cells)) @ csr_array(slot.table, dtype=float))
    sums = hstack(blocks, "csr")
    columns = np.concatenate([layout.dense, *(slot.columns for slot in layout.slots)]).astype(sums.indices.dtype)
    return csr_array((sums.data, columns[sums.indices], sums.indptr), (count, layout.width))


def merged_products(pieces: list[Any], clusters: Ints, count: int) -> Floats:
    """As `cluster_products`, from several `cluster_sums` whose rows, taken in turn, belong to these clusters."""
    from scipy.sparse import csr_array, vstack

    members = csr_array((np.ones(len(clusters)), (clusters, np.arange(len(clusters)))), (count, len(clusters)))
    sums = members @ vstack(pieces, "csr")
    width = sums.shape[1]
    if 20 * sums.nnz < count * width:
        return (sums.T @ sums).toarray()
    blocks = (sums[rows].toarray() for rows in even_slices(0, count, count * width // 2**20 + 1))
    return sum((block.T @ block for block in blocks), np.zeros((width, width)))
