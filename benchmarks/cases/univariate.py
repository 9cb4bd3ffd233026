"""Functions of one column, which is a polars or pandas series."""

import numpy as np
from registry import FRAMES, r, same, topic

import ratefit as rf

from .models import Lazy, column, sm, statistic, stats

case = topic("explore", via=FRAMES)
special = Lazy("scipy.special")
POWERS = (2, 1, 0.5, 0, -0.5, -1)


def scipy(work, name="cost", **options):
    return same("scipy", lambda s: work(s[name].to_numpy()), **options)


def loglik(name, values):
    family = getattr(stats, name)
    return family.logpdf(values, *family.fit(values, **({} if name == "norm" else {"floc": 0}))).sum()


def ladder(y):
    quantiles, rows = special.ndtri((np.arange(len(y)) + 0.5) / len(y)), []
    ordered = np.sort(y)
    for power in POWERS:
        z = np.sign(power) * ordered**power if power else np.log(ordered)
        rows.append((stats.skew(z), stats.kurtosis(z), np.corrcoef(z, quantiles)[0, 1]))
    return [row[0] for row in rows]


def sample_means(y):
    return y[np.random.default_rng(1).integers(len(y), size=(10_000, 25))].mean(axis=1)


def edgeworth(z):
    return special.ndtr(z) + np.exp(-z * z / 2) * (1 - z * z) * (2 / (6 * 5 * np.sqrt(2 * np.pi)))


AMOUNTS = {"normal": "norm", "lognormal": "lognorm", "gamma": "gamma", "weibull": "weibull_min"}
AMOUNTS |= {"inverse_gaussian": "invgauss"}
for name in ("gamma", "weibull", "lognormal"):
    case(
        f"fit_distribution, {name}",
        lambda s, name=name: rf.fit_distribution(s["cost"], name).loglik,
        scipy(lambda y, name=name: loglik(AMOUNTS[name], y)),
    )
case(
    "fit_distribution, negative binomial",
    lambda s: rf.fit_distribution(s["claims"], "negative_binomial").loglik,
    r("MASS::fitdistr(d$claims, 'negative binomial')$loglik"),
    tolerance=1e-4,
)
case(
    "rank_distributions",
    lambda s: rf.rank_distributions(s["cost"], list(AMOUNTS)),
    scipy(lambda y: sorted((loglik(name, y) for name in AMOUNTS.values()), reverse=True)),
    answer=column("loglik"),
)
case(
    "normality_test",
    lambda s: rf.normality_test(s["power"]),
    scipy(lambda y: stats.shapiro(y)[0] if len(y) <= 5000 else sm.stats.normal_ad(y)[0], "power"),
    answer=statistic,
    tolerance=1e-3,
)
case("ladder", lambda s: rf.ladder(s["cost"]), scipy(ladder), answer=column("skewness"))
case(
    "power_transform",
    lambda s: rf.power_transform(s["cost"], 0.25),
    same("NumPy", lambda s: s["cost"].to_numpy() ** 0.25),
)
case(
    "normal_percentile",
    lambda s: rf.normal_percentile(s["cost"], 0.75),
    scipy(lambda y: y.mean() + special.ndtri(0.75) * y.std(ddof=1)),
)
case(
    "simulate_mean",
    lambda s: rf.simulate_mean(s["cost"], 25, seed=1),
    scipy(lambda y: (sample_means(y), y.mean(), y.std(), stats.skew(y))[0], answer=np.std),
    answer=lambda found: np.std(found.means),
    tolerance=0.03,
)
case(
    "distribution",
    lambda s: rf.distribution("gamma", {"shape": 4, "rate": 0.004}).cdf(s["cost"]),
    scipy(lambda y: stats.gamma.cdf(y, 4, scale=250)),
)
case("edgeworth", lambda s: rf.edgeworth(s["mileage"], 25, 2), scipy(edgeworth, "mileage"))
