"""Likelihoods with several peaks, against a dense search from many starts."""

import numpy as np
import polars as pl
import pytest
from model.differential_cases import make_case
from scipy.optimize import minimize

import ratefit as rf
from ratefit.families.family import FAMILIES, make_family
from ratefit.families.links import LINKS
from ratefit.families.means import Means
from ratefit.solver import peaks, solve

LOWER_FIRST = [
    ("inverse_gaussian", "log", 5),
    ("gamma", "identity", 11),
    ("gaussian", "log", 16),
    ("inverse_gaussian", "identity", 5),
]
DEVIANCES = {
    "inverse_gaussian": lambda y, mu: (y / mu - 1) ** 2 / y,
    "gamma": lambda y, mu: 2 * (y / mu - 1 - np.log(y / mu)),
    "gaussian": lambda y, mu: (y - mu) ** 2,
}


def skewed(seed, rows=12):
    rng = np.random.RandomState(seed)
    return pl.DataFrame({"x": rng.lognormal(size=rows), "y": rng.lognormal(0, 1.5, rows)})


def least_of_many_starts(data, family, link):
    """From the curve through each pair of rows."""
    x, y = data["x"].to_numpy(), data["y"].to_numpy()

    def deviance(beta):
        mu = LINKS[link].inverse(np.polyval(beta, x))
        return DEVIANCES[family](y, mu).sum() if mu.min() > 0 else np.inf

    with np.errstate(all="ignore"):
        starts = [np.polyfit(x[[i, j]], LINKS[link].link(y[[i, j]]), 1) for i in range(len(y)) for j in range(i)]
        options = {"xatol": 1e-9, "fatol": 1e-11}
        return min(
            minimize(deviance, start, method="Nelder-Mead", options=options).fun
            for start in sorted(starts, key=deviance)[:12]
            if np.isfinite(deviance(start))
        )


@pytest.mark.parametrize(("family", "link", "seed"), LOWER_FIRST)
def test_the_highest_peak_is_found_where_the_first_is_lower(family, link, seed, monkeypatch):
    data = skewed(seed)
    least = least_of_many_starts(data, family, link)
    assert rf.glm("y ~ x", data, family=family, link=link).deviance == pytest.approx(least, rel=1e-7)
    monkeypatch.setattr(solve, "highest_peak", lambda problem, optimum, active: optimum)
    assert rf.glm("y ~ x", data, family=family, link=link).deviance > 1.001 * least


def test_the_highest_peak_that_r_reaches():
    with pytest.warns(rf.RatefitWarning, match="gaps"):
        assert make_case(11008).fit().deviance == pytest.approx(9.10275048e-05, rel=1e-7)


def test_a_thin_level_of_large_data_is_searched():
    family, link, seed = LOWER_FIRST[0]
    thin, rng = skewed(seed), np.random.RandomState(0)
    bulk = pl.DataFrame({"x": rng.normal(size=20_000), "y": rng.wald(1, 2, 20_000)})
    data = pl.concat([bulk.with_columns(g=pl.lit("bulk")), thin.with_columns(g=pl.lit("thin"))])
    apart = rf.glm("y ~ x", bulk, family=family, link=link).deviance + least_of_many_starts(thin, family, link)
    assert rf.glm("y ~ g * x", data, family=family, link=link).deviance == pytest.approx(apart, abs=1e-5)


def test_ordinary_data_takes_no_further_start(monkeypatch):
    rng = np.random.RandomState(0)
    data = pl.DataFrame({"x": rng.normal(size=5000), "y": rng.wald(1, 2, 5000)})
    monkeypatch.setattr(peaks, "_climb", lambda *_: pytest.fail("a further start was taken"))
    rf.glm("y ~ x", data, family="inverse_gaussian")


@pytest.mark.parametrize("name", FAMILIES)
def test_convexity_agrees_with_the_curvature_of_rows(name):
    binomial = name.endswith("binomial") and name != "negative_binomial"
    values = np.linspace(0.001, 0.999, 30) if binomial else np.geomspace(1e-3, 1e3, 30)
    y, mu = (grid.ravel() for grid in np.meshgrid(values, values))
    for link in (link for link in LINKS.values() if binomial or len(link.limits) < 2):
        family = make_family(name, link.name, theta=2 if name == "negative_binomial" else None)
        eta = link.link(mu)
        below, at, above = (Means(family, eta * (1 + shift)).half_deviance(y) for shift in (-1e-4, 0, 1e-4))
        assert peaks.is_convex(family) == (below + above - 2 * at > -1e-12 * (1 + at)).all(), link.name


@pytest.mark.parametrize(("family", "link", "seed"), LOWER_FIRST)
def test_partitions_are_searched_alike(family, link, seed, tmp_path):
    data = skewed(seed)
    for number, rows in enumerate(data.iter_slices(4)):
        rows.write_parquet(tmp_path / f"{number}.parquet")
    in_parts, whole = (rf.glm("y ~ x", source, family=family, link=link) for source in (rf.scan(tmp_path), data))
    assert in_parts.deviance == pytest.approx(whole.deviance, rel=1e-9)


def test_a_dropped_term_leaves_a_fit_as_good_as_a_fresh_one():
    rng = np.random.RandomState(56)
    rng.uniform()
    (x, z), level = rng.normal(size=(2, 115)), rng.randint(3, size=115)
    data = {"y": rng.gamma(1, np.exp(0.3 * x + 0.2 * level)), "x": x, "z": z, "g": [f"g{k}" for k in level]}
    larger, fresh = (rf.glm(f"y ~ {terms}", data, family="gamma", link="identity") for terms in ("x + z + g", "x + g"))
    assert rf.drop1(larger)["deviance"][2] == pytest.approx(fresh.deviance, rel=1e-8)
