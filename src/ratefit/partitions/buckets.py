"""Bringing equal keys together from all the partitions, in buckets that each fit in memory."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from ratefit.arrays import Ints
from ratefit.errors import RatefitError
from ratefit.partitions.budget import memory_budget, size_text

MOST_BUCKETS = 4096
# A few buckets are in hand at once, each in several copies.
_SHARE_OF_BUDGET = 16


def _hashing() -> tuple[int, ...]:
    probes = ([1], [0.5], ["a"], ["a key of more than sixteen letters"])
    return tuple(pl.Series(probe).hash().item() for probe in probes)


@dataclass(frozen=True)
class Buckets:
    """`hashing` tells whether another machine would put a key in the same bucket."""

    count: int
    hashing: tuple[int, ...]

    @classmethod
    def holding(cls, size: float, purpose: str) -> "Buckets":
        """Enough for that many bytes."""
        count = max(1, math.ceil(size * _SHARE_OF_BUDGET / max(memory_budget(), 1)))
        if count > MOST_BUCKETS:
            raise RatefitError(
                f"{purpose} would exchange {size_text(size)} between partitions. Raise RATEFIT_MEMORY to "
                f"{size_text(1.01 * size * _SHARE_OF_BUDGET / MOST_BUCKETS)} or more."
            )
        return cls(count, _hashing())

    def rows(self, keys: pl.Series) -> list[Ints]:
        """Those of each bucket. The keys must have the same type in every partition."""
        if _hashing() != self.hashing:
            raise RatefitError("A worker's polars hashes values differently. Install the same version everywhere.")
        buckets = (keys.hash().to_numpy() % np.uint64(self.count)).astype(np.uint16)
        return np.split(buckets.argsort(kind="stable"), np.bincount(buckets, minlength=self.count).cumsum()[:-1])
