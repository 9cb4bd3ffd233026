import warnings

import numpy as np
import polars as pl
import pytest
from scipy.optimize import linprog

import ratefit as rf


def separated_rows(matrix, outward):
    """By linear programming: the rows that some direction moves outward, while it moves no other row adversely."""
    free, width = outward != 0, matrix.shape[1]
    count = int(free.sum())
    found = linprog(
        np.r_[np.zeros(width), -np.ones(count)],
        np.c_[-matrix[free] * outward[free, None], np.eye(count)],
        np.zeros(count),
        np.c_[matrix[~free], np.zeros((len(free) - count, count))],
        np.zeros(len(free) - count),
        [(None, None)] * width + [(0, 1)] * count,
    )
    return np.flatnonzero(free)[found.x[width:] > 0.5]


@pytest.mark.parametrize("seed", range(60))
def test_the_separated_rows_are_those_of_a_linear_programme(seed):
    rng = np.random.RandomState(seed)
    rows, link = rng.choice([20, 40]), ["log", "logit", "probit", "cloglog"][seed % 4]
    x, z, a = rng.normal(size=rows), rng.normal(size=rows), np.arange(rows) % 3
    counts = rng.poisson(np.exp(rng.choice([1, 4]) * np.minimum(x, 1) - a))
    y = counts if link == "log" else np.minimum(counts, 1)
    data, family = {"y": y, "x": x, "z": z, "a": a}, "poisson" if link == "log" else "binomial"
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", rf.RatefitWarning)
        m = rf.glm("y ~ factor(a) * x + z", data, family=family, link=link)
    expected = separated_rows(m.model_matrix().to_numpy(), (y == 1) * (link != "log") * 1.0 - (y == 0))
    unbounded = m.fit.solution.unbounded
    assert expected.tolist() == ([] if unbounded is None else np.flatnonzero(unbounded.rows(m.fit.problem)).tolist())
    assert len(caught) == bool(len(expected))
    np.testing.assert_allclose(m.predict()[expected], y[expected], atol=1e-9)


@pytest.mark.parametrize(("rows", "levels"), [(300, 4), (8_000, 110), (70_000, 8)])
def test_a_level_with_no_claims_leaves_the_others_as_they_are_without_it(rows, levels):
    rng = np.random.default_rng(1)
    zone = rng.integers(levels, size=rows)
    data = pl.DataFrame({"zone": zone, "x": rng.normal(size=rows), "y": rng.poisson(0.5, rows) * (zone != 2)})
    with pytest.warns(
        rf.RatefitWarning, match=r"No finite estimate for factor\(zone\)2: .* no claims or events at '2'"
    ):
        m = rf.glm("y ~ factor(zone) + x", data, family="poisson")
    without = rf.glm("y ~ factor(zone) + x", data, family="poisson", where="zone != 2")
    assert m.coef == pytest.approx(without.coef | {"factor(zone)2": -np.inf}, abs=1e-8)
    assert m.se == pytest.approx(without.se | {"factor(zone)2": np.nan}, rel=1e-5, nan_ok=True)
    assert m.deviance == pytest.approx(without.deviance)
    line = next(line for line in m.summary().splitlines() if line.startswith("factor(zone)2 "))
    assert line.split() == ["factor(zone)2", "-Inf", "no", "finite", "estimate"]
    with pytest.warns(rf.RatefitWarning, match="1 row rest on coefficients that have no finite estimate"):
        limits = m.predict_interval({"zone": [2, 1], "x": [0.0, 0.0]})
    assert limits["fit"][0] < 1e-12
    assert limits["upper"].is_nan().to_list() == [True, False]


def test_a_base_level_with_no_claims_is_named():
    data = {"y": [0, 0, 1, 2, 3, 1], "a": list("uuvvww")}
    with pytest.warns(rf.RatefitWarning, match="The base level is among them"):
        m = rf.glm("y ~ a", data, family="poisson")
    assert list(m.coef.values()) == [-np.inf, np.inf, np.inf]
    assert m.predict() == pytest.approx([0, 0, 1.5, 1.5, 2, 2])
