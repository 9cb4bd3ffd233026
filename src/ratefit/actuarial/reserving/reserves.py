"""The over-dispersed Poisson model of a triangle: reserves and their prediction errors."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
import polars as pl

from ratefit.actuarial.reserving.bootstrap import Bootstrap
from ratefit.actuarial.reserving.chain_ladder import bases, to_ultimate
from ratefit.actuarial.reserving.layouts import Development, read_cells
from ratefit.actuarial.reserving.simulation import Simulation, amounts_table
from ratefit.actuarial.reserving.triangle import Triangle, make_triangle
from ratefit.arrays import Floats
from ratefit.data.frames import Data, as_table
from ratefit.display import as_html
from ratefit.errors import RatefitError, listed, warn
from ratefit.model.fitting import fit_shape
from ratefit.model.options import Options
from ratefit.model.sample import make_sample, model_terms
from ratefit.solver.inverse import Inverse
from ratefit.threads import SETTINGS_LOCK


@dataclass(frozen=True, repr=False)
class Reserve:
    """`total` is the sum of future payments, and `prediction_error` the root of its mean squared error.

    Attributes:
        by_origin: `origin`, `latest`, `ultimate`, `reserve`, `prediction_error`.
        factors: `development`, the `factor` from it to the next period (from the last, the tail), and `to_ultimate`.
        cells: `origin`, `development`, `calendar` (from 1), the incremental `actual` and `fitted` payments, and the
            Pearson `residual` over the root of the dispersion. Future cells have only `fitted`.
    """

    total: float
    prediction_error: float
    dispersion: float
    by_origin: pl.DataFrame
    factors: pl.DataFrame
    cells: pl.DataFrame
    _bootstrap: Bootstrap

    def __repr__(self) -> str:
        with (
            SETTINGS_LOCK,
            pl.Config(tbl_rows=-1, tbl_hide_dataframe_shape=True, tbl_hide_column_data_types=True, float_precision=1),
        ):
            table = str(self.by_origin)
        return f"Reserve {self.total:,.1f}, with a prediction error of {self.prediction_error:,.1f}\n{table}"

    def _repr_html_(self) -> str:
        total = ("Total", *self.by_origin.select("latest", "ultimate").sum().row(0), self.total, self.prediction_error)
        amounts = amounts_table(["Latest", "Ultimate", "Reserve", "Prediction error"], [*self.by_origin.rows(), total])
        factors = [[str(period), f"{factor:.4f}", f"{growth:.4f}"] for period, factor, growth in self.factors.rows()]
        return as_html([amounts, [["Development", "Factor", "To ultimate"], *factors]])

    def simulate(self, n: int = 10_000, *, seed: int = 1, method: str = "gamma") -> Simulation:
        """The distribution of future payments from `n` bootstrap runs, with both estimation and process error.

        Each run's past payments are "gamma" draws with the model's mean and variance, or are made from resampled
        "residuals", as England and Verrall do.
        """
        return self._bootstrap.run(n, seed, method)


def reserve(
    data: Data,
    origin: str | None = None,
    development: Development = None,
    value: str | None = None,
    *,
    cumulative: bool,
    tail: float = 1.0,
) -> Reserve:
    """Fit log E[payment] = origin + development, with variance proportional to the mean. It equals the chain ladder.

    Args:
        data: A row for each cell, or a row for each origin and a column for each development period.
        origin: The column of accident periods, or a pandas index. For a wide table, by default the first.
        development: The column of development periods. For a wide table, its columns; by default all the others.
        value: The column of amounts, for a table with a row for each cell.
        cumulative: Whether an amount is the total to date, and not the period's own.
        tail: The factor from the last period to ultimate. It is taken as known.
    """
    if not isinstance(cumulative, bool | np.bool_):
        raise RatefitError(f"cumulative={cumulative!r} must be True for totals to date, or False for increments.")
    if isinstance(tail, bool) or not isinstance(tail, Real) or not 1 <= float(tail) < np.inf:
        raise RatefitError(f"tail={tail!r} must be a factor of 1 or more, such as 1.05.")
    triangle = make_triangle(read_cells(data, origin, development, value), cumulative)
    payments, past = triangle.payments, triangle.past
    spare = int(past.sum()) - (sum(past.shape) - 1)
    if spare < 1:
        raise RatefitError("The triangle has as many parameters as cells. It needs three origins and three periods.")
    if past.all() and tail == 1:
        warn("Every origin has an amount for every period, so there is nothing to reserve. Leave future cells empty.")
    factors = _factors(triangle)
    means, inverse = _fit(triangle, factors)
    pearson = np.divide(payments - means, np.sqrt(means), out=np.zeros(past.shape), where=past & (means > 0))
    dispersion = float((pearson**2).sum() / spare)

    future = means * (~past + (tail - 1))
    reserves, latest = future.sum(axis=1), payments.sum(axis=1)
    errors = _prediction_errors(future, means, inverse, dispersion)
    by_origin = {"latest": latest, "ultimate": latest + reserves, "reserve": reserves, "prediction_error": errors[:-1]}
    by_period = {"factor": np.append(factors, tail), "to_ultimate": to_ultimate(factors, tail)}
    return Reserve(
        float(reserves.sum()),
        float(errors[-1]),
        dispersion,
        pl.DataFrame({"origin": triangle.origins, **by_origin}),
        pl.DataFrame({"development": triangle.developments, **by_period}),
        _cells(triangle, means, pearson / (np.sqrt(dispersion) or 1)),
        Bootstrap(triangle, means, pearson, dispersion, tail),
    )


def _factors(triangle: Triangle) -> Floats:
    """The development factors, once it is sure that they make every mean positive, or zero where nothing was paid."""
    payments, noise = triangle.payments, 1e-12 * np.abs(triangle.payments).sum()
    by_origin, by_development = payments.sum(axis=1), payments.sum(axis=0)
    sides = (("development period", triangle.developments, 0), ("origin", triangle.origins, 1))
    for name, periods, axis in sides:
        if (bad := (payments.sum(axis=axis) <= noise) & (payments < 0).any(axis=axis)).any():
            raise RatefitError(
                f"The payments of {name} {listed(periods.filter(bad))} add up to zero or less, so the model has no "
                "positive mean for them. Check cumulative=, merge it with its neighbour, or take out recoveries."
            )
    before = bases(by_origin, by_development, triangle.lengths)
    if len(baseless := triangle.developments[1:].filter(before <= noise)):
        raise RatefitError(
            f"The origins that have reached development period {listed(baseless)} had paid zero or less before it, so "
            "it has no development factor. Use longer periods."
        )
    if not by_origin.all():
        warn(
            f"Nothing has been paid for origin {listed(triangle.origins.filter(by_origin == 0))}, so the chain ladder "
            "holds no reserve for it."
        )
    return 1 + by_development[1:] / before


def _fit(triangle: Triangle, factors: Floats) -> tuple[Floats, Inverse]:
    """The mean of every cell, and the coefficients' inverse information. Periods with no payment have none."""
    payments = triangle.payments
    paying = np.outer(payments.any(axis=1), payments.any(axis=0))
    if (payments < 0).any():
        # The Poisson deviance needs payments of zero or more, but its estimates depend only on the totals by origin
        # and by period. The chain ladder's own payments have the same totals.
        developed = 1 / to_ultimate(factors, 1.0)
        payments = np.outer(payments.sum(axis=1) / developed[triangle.lengths - 1], np.diff(developed, prepend=0))
    rows, columns = np.nonzero(paying & triangle.past)
    table = as_table({"paid": payments[rows, columns], "origin": rows, "development": columns})
    terms = [f"factor({name})" for name, codes in (("origin", rows), ("development", columns)) if np.ptp(codes)]
    options = Options("glm", "quasipoisson")
    sample = make_sample(model_terms(f"paid ~ {' + '.join(['1', *terms])}", table, options), table, options)
    solution = fit_shape(sample, options).solution
    intercept, by_origin, by_development = np.split(solution.beta, [1, len(np.unique(rows))])
    means = np.zeros(payments.shape)
    means[paying] = np.exp(intercept + np.add.outer(np.append(0, by_origin), np.append(0, by_development))).ravel()
    return means, solution.inverse


def _prediction_errors(future: Floats, means: Floats, inverse: Inverse, dispersion: float) -> Floats:
    """√(dispersion · (reserve + s' inverse s)) for each origin and then the total; s is the reserve's gradient."""
    reserves = future.sum(axis=1)
    slopes = np.vstack([reserves, np.diag(reserves)[means.any(axis=1)][1:], future.T[means.any(axis=0)][1:]])
    slopes = np.column_stack([slopes, slopes.sum(axis=1)])
    return np.sqrt(dispersion * (np.append(reserves, reserves.sum()) + (slopes * inverse.times(slopes)).sum(axis=0)))


def _cells(triangle: Triangle, means: Floats, residuals: Floats) -> pl.DataFrame:
    rows, columns = (index.ravel() for index in np.indices(means.shape))
    cells = {
        "origin": triangle.origins.gather(rows),
        "development": triangle.developments.gather(columns),
        "calendar": triangle.step * rows + columns + 1,
        "actual": np.where(triangle.past, triangle.payments, np.nan).ravel(),
        "fitted": means.ravel(),
        "residual": np.where(triangle.past, residuals, np.nan).ravel(),
    }
    return pl.DataFrame(cells, nan_to_null=True)
