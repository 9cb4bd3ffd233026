"""The simulated distribution of future payments: its moments, percentiles and tail means."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ratefit.arrays import Floats
from ratefit.caching import cached_property
from ratefit.display import Section, as_html
from ratefit.errors import check_share, counted, warn

_LEAST_RUNS_BEYOND = 10


def amounts_table(headings: list[str], rows: list[tuple[Any, ...]]) -> Section:
    """Each row is an origin and its amounts, which get decimals only if the largest has under five digits."""
    largest = max(abs(amount) for row in rows for amount in row[1:])
    places = max(5 - len(f"{largest:.0f}"), 0)
    return [
        ["Origin", *headings],
        *([str(origin), *(f"{a:,.{places}f}" for a in amounts)] for origin, *amounts in rows),
    ]


@dataclass(frozen=True, repr=False)
class Simulation:
    """Simulated future payments: `outcomes` has a row for each run and a column for each of the `origins`."""

    origins: pl.Series
    outcomes: Floats

    def __repr__(self) -> str:
        return f"{counted(len(self), 'run')}: mean {self.mean:,.1f}, standard deviation {self.sd:,.1f}"

    def _repr_html_(self) -> str:
        levels = [level for level in (0.5, 0.75, 0.95, 0.995) if self._reaches(level)]
        rows = [
            (origin, runs.mean(), runs.std(ddof=1), *np.quantile(runs, levels))
            for origin, runs in [*zip(self.origins, self.outcomes.T), ("Total", self.totals)]
        ]
        table = amounts_table(["Mean", "Std. Dev.", *(f"{100 * level:g}%" for level in levels)], rows)
        return as_html([f"Future payments in {counted(len(self), 'run')}", table])

    def __len__(self) -> int:
        return len(self.outcomes)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.totals, dtype, copy=copy)

    @cached_property
    def totals(self) -> Floats:
        """Each run's payments, over all origins."""
        return self.outcomes.sum(axis=1)

    @property
    def mean(self) -> float:
        """The mean of the totals."""
        return float(self.totals.mean())

    @property
    def sd(self) -> float:
        """The standard deviation of the totals."""
        return float(self.totals.std(ddof=1))

    def percentile(self, level: float) -> float:
        """The total that this share of the runs stay below: 0.995 for the value at risk of one year in 200."""
        return float(self._tails(self.totals, level)[0])

    def tail_mean(self, level: float) -> float:
        """The mean of the totals from that percentile up: the tail value at risk."""
        return float(self._tails(self.totals, level)[1])

    def by_origin(self, level: float = 0.995) -> pl.DataFrame:
        """Each origin's `mean`, `sd`, `percentile` and `tail_mean`."""
        percentile, tail_mean = self._tails(self.outcomes, level)
        moments = {"mean": self.outcomes.mean(axis=0), "sd": self.outcomes.std(axis=0, ddof=1)}
        return pl.DataFrame({"origin": self.origins, **moments, "percentile": percentile, "tail_mean": tail_mean})

    def _reaches(self, level: float) -> bool:
        return len(self) * min(level, 1 - level) >= _LEAST_RUNS_BEYOND - 1e-6

    def _tails(self, outcomes: Floats, level: float) -> tuple[Floats, Floats]:
        check_share("level", level)
        if not self._reaches(level):
            warn(
                f"Fewer than {_LEAST_RUNS_BEYOND} of the {counted(len(self), 'run')} lie beyond the {level:.6g} point, "
                f"so it is rough. Simulate at least {_LEAST_RUNS_BEYOND / min(level, 1 - level):,.0f}."
            )
        percentile = np.quantile(outcomes, level, axis=0)
        return percentile, np.mean(outcomes, axis=0, where=outcomes >= percentile)
