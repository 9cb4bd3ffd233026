"""Likelihoods with several peaks, against a dense search from many starts."""

import re

import numpy as np
import polars as pl
import pytest
from model.differential_cases import make_case
from scipy.optimize import minimize

import ratefit as rf
from ratefit.families.family import FAMILIES, make_family
from ratefit.families.links import LINKS
from ratefit.families.means import Means
from ratefit.solver import peaks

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


def fit_and_rival(formula, data, family, link):
    with pytest.warns(rf.RatefitWarning, match="several peaks"):
        m = rf.glm(formula, data, family=family, link=link)
    return m.deviance, float(re.search(r"another has (\S+),", m.cautions[0])[1])


@pytest.mark.parametrize(("family", "link", "seed"), LOWER_FIRST)
def test_a_higher_peak_is_told_of(family, link, seed):
    data = skewed(seed)
    own, rival = fit_and_rival("y ~ x", data, family, link)
    assert own > 1.001 * rival >= least_of_many_starts(data, family, link)


def test_the_higher_peak_that_r_reaches_is_told_of():
    with pytest.warns(rf.RatefitWarning):
        assert "another has 9.10275e-05" in make_case(11008).fit().cautions[0]


def test_a_wild_peak_is_not_taken():
    """z has no effect. At the highest peak its coefficient is 10."""
    rng = np.random.RandomState(10)
    rng.uniform()
    (x, z), level = rng.normal(size=(2, 70)), rng.randint(3, size=70)
    data = {"y": rng.gamma(1, np.exp(0.3 * x + 0.2 * level)), "x": x, "z": z, "g": [f"g{k}" for k in level]}
    with pytest.warns(rf.RatefitWarning, match="several peaks"):
        assert abs(rf.glm("y ~ x + z + g", data, family="inverse_gaussian").coef["z"]) < 0.5


def test_a_thin_level_of_large_data_is_searched():
    family, link, seed = LOWER_FIRST[0]
    thin, rng = skewed(seed), np.random.RandomState(0)
    bulk = pl.DataFrame({"x": rng.normal(size=20_000), "y": rng.wald(1, 2, 20_000)})
    data = pl.concat([bulk.with_columns(g=pl.lit("bulk")), thin.with_columns(g=pl.lit("thin"))])
    own, rival = fit_and_rival("y ~ g * x", data, family, link)
    assert own > rival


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
    in_parts, whole = (fit_and_rival("y ~ x", source, family, link) for source in (rf.scan(tmp_path), data))
    assert in_parts == pytest.approx(whole, rel=1e-9)


@pytest.mark.filterwarnings("ignore:.*several peaks")
def test_a_dropped_term_leaves_the_fit_that_a_fresh_one_has():
    rng = np.random.RandomState(56)
    rng.uniform()
    (x, z), level = rng.normal(size=(2, 115)), rng.randint(3, size=115)
    data = {"y": rng.gamma(1, np.exp(0.3 * x + 0.2 * level)), "x": x, "z": z, "g": [f"g{k}" for k in level]}
    larger, fresh = (rf.glm(f"y ~ {terms}", data, family="gamma", link="identity") for terms in ("x + z + g", "x + g"))
    assert rf.drop1(larger)["deviance"][2] == pytest.approx(fresh.deviance, rel=1e-8)
