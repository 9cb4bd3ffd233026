"""The Box-Cox power that best suits a linear model, by profile likelihood."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from sys import float_info

import numpy as np
import polars as pl

from ratefit.arrays import Floats
from ratefit.data.frames import Data, as_table
from ratefit.errors import RatefitError, check_share, counted
from ratefit.explore.samples import dot
from ratefit.formula.terms import check_unpenalised
from ratefit.model.options import Options
from ratefit.model.sample import Sample, make_sample, model_terms
from ratefit.significance import critical_value
from ratefit.solver.conditioning import condition
from ratefit.solver.inverse import invert
from ratefit.threads import serial_blas

MAX_POWER = 10

_Profile = Callable[[float], float]


@dataclass(frozen=True, repr=False)
class BoxCox:
    """The best Box-Cox power, and the likelihood around it.

    Attributes:
        response: Its name.
        power: That of the highest likelihood.
        interval: The powers that a likelihood-ratio test at `level` accepts. An open end is infinite.
        profile: A table of `power` and `loglik`. Like that of R's `MASS::boxcox`, the log-likelihood leaves out a
            constant.
    """

    response: str
    power: float
    interval: tuple[float, float]
    level: float
    profile: pl.DataFrame

    def __repr__(self) -> str:
        lower, upper = self.interval
        return (
            f"Box-Cox power for {self.response}: {self.power:.4g}, "
            f"{100 * self.level:g}% interval {lower:.4g} to {upper:.4g}"
        )


def boxcox(
    formula: str,
    data: Data,
    *,
    weights: str | None = None,
    repeats: str | None = None,
    where: str | None = None,
    level: float = 0.95,
) -> BoxCox:
    """The power at which (y^power − 1) / power, or log(y) at 0, is most like a normal linear model of the terms.

    Args:
        formula: With a positive response, an intercept and no offset. For one variable by itself, write "y ~ 1".
        data: A table, or the path of a file.
        weights: A column of prior weights, as in `lm`.
        repeats: A column that counts how many identical rows each row stands for.
        where: A condition that the rows must meet, such as "claims > 0".
        level: Of the interval for the power.
    """
    check_share("level", level)
    table, options = as_table(data, "boxcox()"), Options("lm", weights=weights, repeats=repeats, where=where)
    sample = make_sample(model_terms(formula, table, options), table, options)
    check_unpenalised(sample.coding.terms.terms, "boxcox()")
    name = _checked_response(sample)
    loglik, drop = _profile(sample, name), critical_value(level) ** 2 / 2
    with serial_blas():  # once, and not for each power
        grid = _enclosing_grid(loglik, drop)
        power = _peak(loglik, grid, name)
        cutoff = loglik(power) - drop
        lower, upper = (
            _crossing(loglik, power, side, cutoff) for side in (grid[grid < power][::-1], grid[grid > power])
        )
        powers = np.unique([*grid, power, *_close_up(power, lower), *_close_up(power, upper)])
        profile = pl.DataFrame({"power": powers, "loglik": list(map(loglik, powers))})
    return BoxCox(name, power, (lower, upper), level, profile)


def _checked_response(sample: Sample) -> str:
    coding, y = sample.coding, sample.response.y
    assert coding.terms.response is not None
    name = coding.terms.response.text
    if coding.terms.offsets:
        raise RatefitError("An offset is on the response's scale, which each power changes. Make it a predictor.")
    if not any(block.only_factors for block in coding.blocks):
        raise RatefitError(f"With no intercept, the best power would depend on the units of {name}. Put it back.")
    if y.min() <= 0:
        raise RatefitError(
            f"{name} is zero or negative in {counted((y <= 0).sum())}, and a Box-Cox power needs positive values. Use "
            f'where="{name} > 0", or add a constant, as in I({name} + 1) ~ ...'
        )
    if y.min() == y.max():
        raise RatefitError(f"{name} is {y[0]:g} in every row, so no power is better than another. Check the response.")
    return name


def _profile(sample: Sample, name: str) -> _Profile:
    """-n/2 · log(residual sum of squares) by power. Only the response changes, so X'WX is inverted once."""
    problem = sample.problem(Options("lm").make_family())
    conditioned = condition(problem, np.ones(len(sample.coding.names), bool))
    if sample.nobs < conditioned.active.sum() + 2:
        raise RatefitError(
            f"{counted(sample.nobs)} and {counted(conditioned.active.sum(), 'coefficient')} leave too little to "
            f"choose a power for {name}. Use fewer terms."
        )
    problem, weights = conditioned.problem, problem.weights
    assert conditioned.gram is not None
    inverse = invert(conditioned.gram, conditioned.active)
    assert inverse is not None
    logs = np.log(problem.y)
    logs -= np.average(logs, weights=sample.response.repeats)  # at a geometric mean of 1 the Jacobian is 1

    @cache
    def loglik(power: float) -> float:
        with np.errstate(all="ignore"):
            values = np.expm1(power * logs) / power if power else logs.copy()
            values -= problem.design.times(
                inverse.times(problem.transposed(values if weights is None else values * weights))
            )
            squares = dot(values, values if weights is None else values * weights)
        return -sample.nobs / 2 * math.log(max(squares, float_info.min) if math.isfinite(squares) else float_info.max)

    return loglik


def _enclosing_grid(loglik: _Profile, drop: float) -> Floats:
    """Tenths from -2 to 2, widened until each end is `drop` below the highest or at the limit."""
    low, high = -2, 2
    while True:
        grid = np.arange(10 * low, 10 * high + 1) / 10
        cutoff = max(map(loglik, grid)) - drop
        down, up = (loglik(end) > cutoff and abs(end) < MAX_POWER for end in grid[[0, -1]])
        if not down and not up:
            return grid
        low, high = low - down, high + up


def _peak(loglik: _Profile, grid: Floats, name: str) -> float:
    from scipy import optimize

    best = int(np.argmax(list(map(loglik, grid))))
    if best in (0, len(grid) - 1):
        raise RatefitError(
            f"The likelihood is still rising at a power of {grid[best]:g}, so no sensible power suits {name}. That "
            f"happens when values vary little beside their size: subtract a constant, or leave {name} as it is."
        )
    found = optimize.minimize_scalar(
        lambda power: -loglik(power), bounds=(grid[best - 1], grid[best + 1]), options={"xatol": 1e-7}
    )
    return float(max(found.x, grid[best], key=loglik))


def _crossing(loglik: _Profile, peak: float, outwards: Floats, cutoff: float) -> float:
    from scipy import optimize

    beyond = next((power for power in outwards if loglik(power) < cutoff), None)
    if beyond is None:
        return float(np.copysign(np.inf, outwards[-1]))
    return float(optimize.brentq(lambda power: loglik(power) - cutoff, peak, beyond, xtol=1e-8))


def _close_up(peak: float, limit: float) -> list[float]:
    """Powers out to twice the limit's distance, since with many rows the interval is narrower than the grid's step."""
    return [limit + (limit - peak) * step / 4 for step in range(-3, 5)] if np.isfinite(limit) else []
