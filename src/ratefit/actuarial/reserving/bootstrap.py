"""The bootstrap of the over-dispersed Poisson model: simulate the past, refit it, and simulate the future."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from ratefit.actuarial.reserving.chain_ladder import bases, to_ultimate
from ratefit.actuarial.reserving.triangle import Triangle
from ratefit.arrays import Floats
from ratefit.data.splitting import generator
from ratefit.display import Section, as_html
from ratefit.errors import RatefitError, check_choice, check_count, check_share, counted, warn
from ratefit.threads import thread_map

MAX_OUTCOMES = 10**8
_CELLS_A_BATCH = 1 << 17
_LEAST_RUNS_BEYOND = 10
# A factor divides by a gamma variable, whose reciprocal has no fourth moment unless its shape is above this.
_LEAST_SHAPE = 4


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


@dataclass(frozen=True)
class Bootstrap:
    """`means` and the Pearson `residuals` have a value for each cell."""

    triangle: Triangle
    means: Floats
    residuals: Floats
    dispersion: float
    tail: float

    def run(self, runs: int, seed: int, method: str) -> Simulation:
        check_count("n", runs, least=2)
        check_choice("method", method, ("gamma", "residuals"))
        if runs > (most := MAX_OUTCOMES // len(self.means)):
            raise RatefitError(f"n={runs:,} is over the limit of {most:,} for this triangle.")
        sizes = np.diff([*range(0, runs, max(_CELLS_A_BATCH // self.means.size, 1)), runs]).tolist()
        work = list(zip(sizes, generator(seed).spawn(len(sizes))))
        batches = thread_map(lambda job: self._batch(*job, method), work, runs * self.means.size)
        outcomes, redrawn = zip(*batches)
        payments = self.triangle.payments
        thinnest = bases(payments.sum(axis=1), payments.sum(axis=0), self.triangle.lengths).min()
        if sum(redrawn) or thinnest < _LEAST_SHAPE * self.dispersion:
            other = "" if method == "gamma" else 'method="gamma", or '
            warn(
                "In some runs a development factor rests on next to nothing, so the mean, the standard deviation and "
                f"the far tail change from seed to seed. Use {other}longer periods."
            )
        return Simulation(self.triangle.origins, np.concatenate(outcomes))

    @cached_property
    def _pool(self) -> Floats:
        """The residuals that were free to differ from zero, centred, with the dispersion as their variance."""
        fitted = self.triangle.past & (self.means > 0)
        free = self.residuals[fitted & (fitted.sum(axis=0) > 1) & (fitted.sum(axis=1, keepdims=True) > 1)]
        if not len(free) or not free.std():
            return np.zeros(1)
        return (free - free.mean()) * np.sqrt(self.dispersion) / free.std()

    def _batch(self, runs: int, rng: np.random.Generator, method: str) -> tuple[Floats, int]:
        expected, redrawn = self._reserves(runs, rng, method), 0
        while len(expected) < runs:
            redrawn += runs - len(expected)
            if redrawn > 20 * runs + 100:
                raise RatefitError("Hardly any simulated triangle has development factors. Use longer periods.")
            expected = np.concatenate([expected, self._reserves(runs - len(expected), rng, method)])
        # Gammas of one scale add up to a gamma, so an origin needs one draw. A negative mean keeps the right skew.
        return expected - np.abs(expected) + self._gammas(np.abs(expected), expected.shape, rng), redrawn

    def _gammas(self, means: Floats, shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
        if not self.dispersion:
            return np.broadcast_to(means, shape)
        return self.dispersion * rng.standard_gamma(means / self.dispersion, shape)

    def _reserves(self, runs: int, rng: np.random.Generator, method: str) -> Floats:
        """By origin, for those of this many simulated triangles that have development factors."""
        lengths, past = self.triangle.lengths, self.triangle.past
        means, payments = self.means[past], np.zeros((runs, *past.shape))
        if method == "gamma":
            payments[:, past] = self._gammas(means, (runs, len(means)), rng)
        else:
            payments[:, past] = means + np.sqrt(means) * rng.choice(self._pool, (runs, len(means)))
        by_origin, by_development = np.einsum("rij->ri", payments), np.einsum("rij->rj", payments)
        before = bases(by_origin, by_development, lengths)
        valid = (before > 0).all(axis=1)
        growth = to_ultimate(1 + by_development[valid, 1:] / before[valid], self.tail)
        return by_origin[valid] * (growth[:, lengths - 1] - 1)
