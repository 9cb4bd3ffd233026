"""The bootstrap of the over-dispersed Poisson model: simulate the past, refit it, and simulate the future."""

from dataclasses import dataclass

import numpy as np

from ratefit.actuarial.reserving.chain_ladder import bases, to_ultimate
from ratefit.actuarial.reserving.simulation import Simulation
from ratefit.actuarial.reserving.triangle import Triangle
from ratefit.arrays import Floats
from ratefit.caching import cached_property
from ratefit.data.splitting import generator
from ratefit.errors import RatefitError, check_choice, check_count, warn
from ratefit.threads import thread_map

MAX_OUTCOMES = 10**8
_CELLS_A_BATCH = 1 << 17
# A factor divides by a gamma variable, whose reciprocal has no fourth moment unless its shape is above this.
_LEAST_SHAPE = 4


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
