"""Large and hard fits, against iterated least squares on a dense matrix."""

import numpy as np
import polars as pl
import pytest

import ratefit as rf
from ratefit.solver import newton, solve

# The inverse link, dμ/dη and the variance function.
LAWS = {
    "gaussian": (lambda eta: eta, np.ones_like, np.ones_like),
    "poisson": (np.exp, lambda mu: mu, lambda mu: mu),
    "binomial": (lambda eta: 1 / (1 + np.exp(-eta)), lambda mu: mu * (1 - mu), lambda mu: mu * (1 - mu)),
    "gamma": (np.exp, lambda mu: mu, lambda mu: mu**2),
    "tweedie": (np.exp, lambda mu: mu, lambda mu: mu**1.5),
}


def portfolio(rows, family="poisson", levels=6):
    rng = np.random.default_rng(rows)
    zone, kind, x = rng.integers(levels, size=rows), rng.integers(3, size=rows), rng.normal(size=rows)
    mean = np.exp(0.3 * np.sin(zone) + 0.2 * kind + 0.2 * x - 1.5)
    counts = rng.poisson(mean)
    y = {"binomial": counts > 0, "gamma": rng.gamma(2, mean), "tweedie": rng.gamma(counts, 100)}.get(family, counts)
    return pl.DataFrame({"y": y * 1.0, "zone": zone, "kind": kind, "x": x, "w": rng.uniform(0.5, 2, rows)})


def fit(formula, data, family):
    return rf.glm(formula, data, family=family, weights="w", power=1.5 if family == "tweedie" else None)


def assert_is_the_optimum(m, data):
    """A dense step from the estimates goes nowhere, and gives the same errors."""
    inverse, slope, variance = LAWS[m.family]
    beta, se = np.array([list(m.coef.values()), list(m.se.values())])
    kept = ~np.isnan(beta)
    matrix, y, w = m.model_matrix().to_numpy()[:, kept], data["y"].to_numpy(), data["w"].to_numpy()
    mu = inverse(matrix @ beta[kept])
    pearson = (y - mu) * np.sqrt(w / variance(mu))
    weighted = matrix * (slope(mu) * np.sqrt(w / variance(mu)))[:, None]
    covariance = np.linalg.inv(weighted.T @ weighted)
    dispersion = 1 if m.family in ("poisson", "binomial") else pearson @ pearson / (len(y) - kept.sum())
    np.testing.assert_allclose(se[kept], np.sqrt(dispersion * covariance.diagonal()), rtol=1e-5)
    np.testing.assert_allclose(covariance @ (weighted.T @ pearson) / se[kept], 0, atol=1e-6)
    np.testing.assert_allclose(m.predict(data), mu, rtol=1e-9, atol=1e-12)
    return weighted, pearson, covariance


@pytest.mark.parametrize("family", LAWS)
def test_a_large_fit_starts_from_a_sample_and_adds_up_partitions(family, monkeypatch):
    starts, sample_start = [], solve.sample_start
    monkeypatch.setattr(solve, "sample_start", lambda problem: starts.append(sample_start(problem)) or starts[-1])
    data = portfolio(70_000, family).sort("y")
    m = fit("y ~ factor(zone) + factor(kind) * x", data, family)
    assert family == "gaussian" or starts[0] is not None
    assert len(m.fit.sample.problem(m.fit.family).shares) == 2
    assert_is_the_optimum(m, data)


def test_many_partitions_and_a_level_that_the_sample_misses():
    data = portfolio(400_000).with_columns(rare=pl.int_range(pl.len()).is_between(7, 9))
    data = data.with_columns(data["y"].scatter([7, 8, 9], [0, 1, 0]))
    m = fit("y ~ factor(kind) + rare + x", data, "poisson")
    assert len(m.fit.sample.problem(m.fit.family).shares) == 4
    assert_is_the_optimum(m, data)


@pytest.mark.parametrize("family", LAWS)
def test_a_wide_factor_is_eliminated_exactly(family):
    data = portfolio(8_000, family, levels=110)
    m = fit("y ~ x + factor(zone) + factor(kind) * x", data, family)
    assert len(m.fit.sample.design.layout.wide) == 109
    weighted, pearson, covariance = assert_is_the_optimum(m, data)
    influence = weighted @ covariance
    scores = influence * (pearson / (1 - (influence * weighted).sum(1)))[:, None]
    np.testing.assert_allclose(m.vcov("HC3").diagonal(), (scores**2).sum(0), rtol=1e-5)


@pytest.mark.parametrize(
    ("terms", "aliased"),
    [("factor(zone) + north", "northTRUE"), ("north + factor(zone)", "factor(zone)109")],
)
def test_the_later_column_is_aliased_beside_a_wide_factor(terms, aliased):
    data = portfolio(8_000, levels=110).with_columns(north=pl.col("zone") > 60)
    m = fit(f"y ~ {terms}", data, "poisson")
    assert [name for name, value in m.coef.items() if np.isnan(value)] == [aliased]
    assert_is_the_optimum(m, data)


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_raw_powers_of_a_year_fit_as_orthogonal_ones_do(family):
    data = portfolio(20_000, family, levels=30).with_columns(year=pl.col("zone") + 1995)
    raw = fit("y ~ factor(kind) * x + year + I(year^2) + I(year^3)", data, family)
    plain = fit("y ~ factor(kind) * x + poly(year, 3)", data, family)
    assert raw.fit.solution.change is not None
    np.testing.assert_allclose(raw.predict_interval(data), plain.predict_interval(data), rtol=1e-6)
    assert raw.vcov("HC1")[-1, -1] == pytest.approx(plain.vcov("HC1")[-1, -1], rel=1e-6)


# At the last four, Fisher's scoring alone never settles.
@pytest.mark.parametrize("seed", [0, 1, 2, 3, 42, 92, 192, 261])
def test_heavy_tails_and_uneven_weights_converge(seed):
    rng = np.random.default_rng(seed)
    y = rng.lognormal(5, 3, 40) * (rng.random(40) < 0.7)
    data = pl.DataFrame(
        {"y": y, "x": rng.lognormal(0, 1.5, 40), "z": rng.normal(size=40), "w": rng.lognormal(0, 2, 40)}
    )
    assert_is_the_optimum(fit("y ~ x * z", data, "tweedie"), data)


def test_running_out_of_iterations_is_an_error(monkeypatch):
    monkeypatch.setattr(newton, "MOST_ITERATIONS", 1)
    with pytest.raises(rf.RatefitError, match="did not converge after 1 iterations"):
        fit("y ~ x", portfolio(200), "poisson")


@pytest.mark.parametrize("link", ["identity", "sqrt"])
def test_an_optimum_on_the_edge_of_the_range_is_announced(link):
    data = {"y": [0, 0, 0, 2, 3, 1], "a": list("uuuvvv")}
    with pytest.warns(rf.RatefitWarning, match='3 rows lie on the edge of their range.*Try link="log"'):
        rf.glm("y ~ a", data, family="poisson", link=link)


def test_a_model_may_have_no_coefficients():
    m = rf.glm("y ~ 0 + offset(log(e))", {"y": [1, 0], "e": [1.0, 0.5]}, family="poisson")
    assert m.coef == {}
    assert m.deviance == pytest.approx(1)
    assert m.predict({"e": [3.0]}) == pytest.approx([3])


def test_the_tweedie_power_is_recovered():
    rng = np.random.default_rng(8)
    x = rng.normal(size=4_000)
    mean, power, dispersion = np.exp(1 + 0.4 * x), 1.4, 2.0
    claims = rng.poisson(mean ** (2 - power) / (dispersion * (2 - power)))
    y = rng.gamma(claims * (2 - power) / (power - 1), dispersion * (power - 1) * mean ** (power - 1))
    m = rf.glm("y ~ x", {"x": x, "y": y}, family="tweedie")
    assert m.power == pytest.approx(power, abs=0.02)
    assert m.dispersion == pytest.approx(dispersion, rel=0.1)


def test_counts_that_vary_too_little_give_the_poisson_fit():
    with pytest.warns(rf.RatefitWarning, match="theta is infinite"):
        m = rf.glm("y ~ 1", {"y": [2, 3, 2, 3, 2, 3]}, family="negative_binomial")
    assert m.theta == np.inf
    assert m.predict()[0] == pytest.approx(2.5)


def test_a_level_of_negative_mean_under_the_log_link_is_refused_with_its_cause():
    data = {"g": ["a"] * 4 + ["b"] * 2, "y": [1, 2, 1.5, 0.7, 0.3, -0.3001]}
    with pytest.raises(rf.RatefitError, match="average zero or less"):
        rf.glm("y ~ g", data, family="gaussian", link="log")
