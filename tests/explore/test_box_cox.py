import numpy as np
import polars as pl
import pytest
from scipy import stats

import ratefit as rf
from ratefit.explore import boxcox

FORMULA = "loss ~ a + area * lawyer"


def test_the_profile_is_that_of_mass(r, claims):
    profile = boxcox(FORMULA, claims).profile
    assert profile["power"].is_sorted()
    found = dict(profile.rows())
    assert [found[power] for power in r["boxcox"]["x"]] == pytest.approx(r["boxcox"]["y"], rel=1e-9)


def test_one_variable_agrees_with_scipy(claims):
    _, power, interval = stats.boxcox(claims["loss"].to_numpy(), alpha=0.1)
    found = boxcox("loss ~ 1", claims, level=0.9)
    assert (found.power, *found.interval) == pytest.approx((power, *interval), abs=1e-6)
    assert "90% interval" in repr(found)


def test_weighted_limits_are_where_the_refitted_likelihood_has_fallen(claims):
    def loglik(power):
        fit = rf.lm(f"boxcox(loss, {power}) ~ a + area", claims, weights="years")
        return fit.loglik + (power - 1) * claims["loss"].log().sum()

    found = boxcox("loss ~ a + area", claims, weights="years")
    top = loglik(found.power)
    assert top > max(loglik(found.power - 1e-4), loglik(found.power + 1e-4))
    assert [2 * (top - loglik(limit)) for limit in found.interval] == pytest.approx([stats.chi2.ppf(0.95, 1)] * 2)


def test_repeats_are_the_rows_written_out(claims, repeated):
    short, long = boxcox(FORMULA, claims, repeats="count"), boxcox(FORMULA, repeated)
    assert short.interval == pytest.approx(long.interval, abs=1e-6)


@pytest.mark.parametrize(
    "formula", ["I(loss * 1e9) ~ a + area", "loss ~ a + I(2 * a) + area", "loss ~ 0 + area + I(a + 1e6)"]
)
def test_units_aliasing_and_coding_change_nothing(claims, formula):
    assert boxcox(formula, claims).interval == pytest.approx(boxcox("loss ~ a + area", claims).interval, abs=1e-6)


def test_a_power_beyond_the_usual_grid_is_found():
    random = np.random.default_rng(3)
    x = random.uniform(1, 30, 400)
    lower, upper = boxcox("y ~ x", {"x": x, "y": (x + random.normal(0, 0.2, 400)) ** (1 / 3.5)}).interval
    assert 3.3 < lower < 3.5 < upper < 3.7


def test_an_interval_that_never_closes_is_infinite():
    assert boxcox("y ~ 1", {"y": [99.0, 100, 101]}).interval == (-np.inf, np.inf)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("count ~ a", r'count is zero or negative in \d+ rows.*where="count > 0"'),
        ("loss ~ a + offset(b)", "offset"),
        ("loss ~ a - 1", "no intercept"),
        ("I(0 * loss + 2) ~ a", "is 2 in every row"),
        ("I(loss + 1e7) ~ a", "still rising"),
        ("loss ~ factor(loss)", "too little"),
        ("~ a", "needs a response"),
    ],
)
def test_refusals(claims, formula, message):
    with pytest.raises(rf.RatefitError, match=message):
        boxcox(formula, claims.filter(pl.col("loss").is_first_distinct()))
