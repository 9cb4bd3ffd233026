"""A distribution fitted to one variable, and a ranking of several."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ratefit.arrays import Floats
from ratefit.errors import RatefitError, check_choice, check_count, listed
from ratefit.explore.laws import LAWS
from ratefit.explore.samples import (
    Sample,
    as_points,
    as_probabilities,
    as_sample,
    check_number,
    elementwise,
    refuse_rows,
)

# Whole numbers are taken for counts below this median, and for rounded amounts from it on.
_LARGEST_TYPICAL_COUNT = 20


@dataclass(frozen=True, repr=False)
class Distribution:
    """A fitted or stated distribution. Its functions take a number or an array.

    Attributes:
        name: As in `fit_distribution`.
        params: By R's names.
        loglik: The log-likelihood of the fit. Like `aic` and `bic`, it is NaN for a stated distribution.
        nobs: The values fitted, counting repeats.
    """

    name: str
    params: dict[str, float]
    loglik: float = np.nan
    nobs: int = 0

    @property
    def aic(self) -> float:
        """2k − 2 loglik, for k parameters."""
        return 2 * len(self.params) - 2 * self.loglik

    @property
    def bic(self) -> float:
        """k log(n) − 2 loglik."""
        return float(np.log(max(self.nobs, 1))) * len(self.params) - 2 * self.loglik

    @property
    def discrete(self) -> bool:
        """Whether it is a distribution of counts."""
        return LAWS[self.name].support == "counts"

    @property
    def mean(self) -> float:
        """Infinite for a Pareto of shape 1 or less."""
        return float(self._law.mean(*self._arguments))

    @property
    def sd(self) -> float:
        """The standard deviation."""
        return float(self._law.std(*self._arguments))

    @property
    def skewness(self) -> float:
        """NaN where the third moment is infinite."""
        return float(self._law.stats(*self._arguments, moments="s"))

    def density(self, x: Any) -> Floats:
        """The density at `x`; for counts, the probability of each value."""
        with np.errstate(divide="ignore", over="ignore"):  # a density may be infinite at zero
            return np.exp(self._at(self._law.logpmf if self.discrete else self._law.logpdf, as_points(x, "x")))

    def cdf(self, x: Any) -> Floats:
        """The probability of `x` or less."""
        with np.errstate(over="ignore"):
            return self._at(self._law.cdf, as_points(x, "x"))

    def quantile(self, probability: Any) -> Floats:
        """The least value whose `cdf` reaches the `probability`."""
        found = self._at(self._law.ppf, as_probabilities(probability))
        return np.maximum(found, 0) if self.discrete else found  # SciPy puts a count's lowest quantile at -1

    def simulate(self, n: int, *, seed: int | np.random.Generator | None = None) -> Floats:
        """`n` independent draws."""
        check_count("n", n)
        return self._law.rvs(*self._arguments, size=n, random_state=np.random.default_rng(seed)).astype(np.float64)

    @property
    def _law(self) -> Any:
        """Not frozen with its arguments, which takes longer than most uses."""
        from scipy import stats

        return getattr(stats, LAWS[self.name].scipy_name)

    @property
    def _arguments(self) -> tuple[float, ...]:
        return LAWS[self.name].arguments(*self.params.values())

    def _at(self, function: Callable[..., Floats], points: Floats) -> Floats:
        return elementwise(lambda some: function(some, *self._arguments), points)

    def __repr__(self) -> str:
        fit = f": n = {self.nobs:,}, loglik = {self.loglik:.2f}, AIC = {self.aic:.2f}" if self.nobs else ""
        return f"{self.name}({_written(self.params)}){fit}"


def distribution(name: str, params: Mapping[str, float]) -> Distribution:
    """A distribution with stated parameters, for its densities, probabilities, quantiles and draws.

    Args:
        name: One of those of `fit_distribution`.
        params: All of its parameters by name, as in `{"shape": 5, "rate": 3}` for "gamma".
    """
    check_choice("distribution", name, LAWS)
    law = LAWS[name]
    if not isinstance(params, Mapping) or set(params) != set(law.parameters):
        raise RatefitError(f"The {name} distribution takes a dict of {listed(map(repr, law.parameters))}.")
    for key in law.parameters:
        check_number(key, params[key])
        if params[key] <= 0 and (name, key) not in (("normal", "mean"), ("lognormal", "meanlog")):
            raise RatefitError(f"{key}={params[key]!r} does not make a {name} distribution. It must be above 0.")
    return Distribution(name, {key: float(params[key]) for key in law.parameters})


def fit_distribution(values: Any, distribution: str, *, repeats: Any = None) -> Distribution:
    """Fit one distribution by maximum likelihood.

    Args:
        values: A list, array or series of numbers. Gaps are left out.
        distribution: "normal", "lognormal", "gamma", "weibull", "pareto" or "inverse_gaussian"; for counts, "poisson"
            or "negative_binomial".
        repeats: How often each value occurs.
    """
    check_choice("distribution", distribution, LAWS)
    return _fit(as_sample(values, repeats, "fit_distribution()"), distribution)


def rank_distributions(values: Any, distributions: Sequence[str] | None = None, *, repeats: Any = None) -> pl.DataFrame:
    """Fit several distributions, and list them from the lowest AIC.

    The columns are `distribution`, `params`, `loglik`, `aic`, `delta_aic`, `bic` and `note`. One that cannot fit comes
    last, with the reason in `note`.

    Args:
        values: A list, array or series of numbers. Gaps are left out.
        distributions: Names, all for counts or all for amounts. By default the two for counts if the values are whole,
            not negative and of median under 20, and otherwise the other six.
        repeats: How often each value occurs.
    """
    sample = as_sample(values, repeats, "rank_distributions()")
    rows: list[dict[str, object]] = []
    for name in _candidates(sample, distributions):
        try:
            fit = _fit(sample, name)
        except RatefitError as error:
            rows.append({"distribution": name, "note": str(error)})
        else:
            scores = {"loglik": fit.loglik, "aic": fit.aic, "bic": fit.bic}
            rows.append({"distribution": name, "params": _written(fit.params), **scores})
    if all("note" in row for row in rows):
        raise RatefitError(rows[0]["note"])
    scores_schema = dict.fromkeys(["loglik", "aic", "delta_aic", "bic"], pl.Float64)
    table = pl.DataFrame(rows, {"distribution": pl.String, "params": pl.String, **scores_schema, "note": pl.String})
    ranked = table.sort("aic", nulls_last=True, maintain_order=True)
    return ranked.with_columns(delta_aic=pl.col("aic") - pl.col("aic").min())


def _candidates(sample: Sample, chosen: Sequence[str] | None) -> list[str]:
    if chosen is None:
        small = sample.average((sample.values < _LARGEST_TYPICAL_COUNT).astype(np.float64)) > 0.5
        counts = small and not _not_counts(sample.values).any()
        return [name for name, law in LAWS.items() if (law.support == "counts") == counts]
    names = [chosen] if isinstance(chosen, str) else list(dict.fromkeys(chosen))
    for name in names:
        check_choice("distribution", name, LAWS)
    if len({LAWS[name].support == "counts" for name in names}) != 1:
        raise RatefitError(
            "Name distributions of counts (poisson, negative_binomial) or of amounts, and not both: a probability and "
            "a density are on different scales, so AIC cannot compare them."
        )
    return names


def _fit(sample: Sample, name: str) -> Distribution:
    law = LAWS[name]
    if law.support == "counts":
        way_out = f"The {name} distribution is for counts."
        refuse_rows(sample.name, _not_counts(sample.values), "is negative or not a whole number", way_out)
    else:
        sample.require_spread(2, f"The {name} distribution")
    if law.support == "positive" and sample.values.min() <= 0:
        way_out = f"Fit the {name} distribution to the values above zero."
        refuse_rows(sample.name, sample.values <= 0, "is zero or negative", way_out)
    *params, density = map(float, law.estimate(sample))
    return Distribution(name, dict(zip(law.parameters, params)), sample.n * density, sample.n)


def _not_counts(values: Floats) -> Any:
    return (values < 0) | (values != np.floor(values))


def _written(params: dict[str, float]) -> str:
    return ", ".join(f"{name} = {value:.5g}" for name, value in params.items())
