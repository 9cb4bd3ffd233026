import re

import numpy as np
import polars as pl
import pytest
from model.policies import policies

import ratefit as rf

DATA = policies()
POISSON = {"family": "poisson", "exposure": "years"}


def spoilt(name, value):
    """With the value in two rows that have claims."""
    column = DATA[name] if name == "area" else DATA[name].cast(pl.Float64)
    return DATA.with_columns(column.clone().scatter(np.flatnonzero(DATA["claims"] > 0)[:2], value))


@pytest.mark.parametrize(
    ("formula", "data", "options", "message"),
    [
        ("claims ~ aera", DATA, {}, "no column 'aera'. Did you mean 'area'?"),
        ("claims ~ age + * area", DATA, {}, "claims ~ age + * area\n" + " " * 19 + "^"),
        ("claims ~ age", DATA, {"weights": "yeras"}, "Did you mean 'years'?"),
        ("claims ~ age", DATA, {"family": "poison"}, "Did you mean 'poisson'?"),
        ("claims ~ age", spoilt("claims", -1), POISSON, "claims is negative in 2 rows, such as where claims is -1"),
        ("claims ~ age", DATA, {"family": "binomial"}, "claims is outside 0 to 1 in"),
        ("amount ~ age", DATA, {"family": "gamma"}, 'use where="amount > 0"'),
        ("area ~ age", DATA, {"family": "binomial"}, 'as in area == "C" ~'),
        ("claims ~ age", spoilt("count", -3), {"weights": "count"}, "count is negative in 2 rows, such as where count"),
        ("claims ~ age", spoilt("count", 0.5), {"repeats": "count"}, "count is not a whole number in 2 rows"),
        ("claims ~ age", spoilt("age", np.inf), {}, "age is infinite in 2 rows, such as where age is Inf"),
        ("claims ~ age", spoilt("years", 0), POISSON, "claims/years is a claim on no exposure in 2 rows"),
        ("claims ~ age", spoilt("years", -1), POISSON, "years is negative in 2 rows"),
        (
            "claims ~ log(age)",
            spoilt("age", -5),
            {},
            "2 rows, such as where age is -5. Leave those rows out with where=",
        ),
        ("claims ~ cut(age, c(20, 50))", DATA, {}, "use band()"),
        ("claims ~ policy", DATA, {}, "policy has at least 400 levels"),
        ("claims ~ value", DATA.cast({"value": pl.String}), {}, "value is text, but its 400 values look like numbers"),
        ("claims ~ age", DATA, {"weights": DATA["years"].to_numpy()}, "weights= takes the name of a column"),
        ("claims ~ age", DATA, {"exposure": DATA["years"]}, "exposure= takes the name of a column"),
        ("claims > 0 ~ age", DATA, {"family": "binomial", "exposure": "years"}, 'Use link="cloglog"'),
        ("claims ~ offset(log(years))", DATA, POISSON, "exposure= already adds offset(log(years))"),
        ("cbind(claims, count) ~ age", DATA, POISSON, 'needs family="binomial"'),
        ("claims ~ age", DATA, POISSON | {"where": "claims == 0"}, "claims is 0 in every row fitted"),
        ("claims ~ age", DATA, {"where": "age > 200"}, "No row meets where='age > 200'"),
        ("claims ~ area", DATA, {"base": {"area": "D"}}, "area has no level 'D'"),
        ("claims ~ age", DATA.clear(), {}, "The data has no rows"),
        ("~ age", DATA, {}, "needs a response"),
        (DATA, "claims ~ age", {}, "The formula comes first"),
        ("I(premium * 1e200) ~ age", DATA, {}, "too large or too small to square"),
        ("premium ~ I(age * 1e200)", DATA, {}, "too large to square"),
        ("premium ~ I(age * 1e-200)", DATA, {}, "too small to square"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_fit_names_the_fault(formula, data, options, message):
    with pytest.raises(rf.RatefitError, match=re.escape(message)):
        rf.glm(formula, data, **{"family": "gaussian"} | options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.predict(spoilt("area", "Z")), "area has the level 'Z' in 2 rows"),
        (lambda m: m.predict(spoilt("age", np.inf)), "age is infinite in 2 rows"),
        (lambda m: m.predict(spoilt("years", -1)), "years is negative in 2 rows"),
        (lambda m: m.predict(DATA.drop("years")), "for rates, add that column with the value 1"),
        (lambda m: m.predict(DATA.cast({"age": pl.String})), "numbers are needed"),
        (lambda m: m.predict(DATA, type="links"), "Did you mean 'link'?"),
        (lambda m: m.predict_interval(DATA, level=95), "level=95 must be a share"),
        (lambda m: m.residuals("person"), "Did you mean 'pearson'?"),
        (lambda m: m.residuals("quantile", seed=-1), "seed=-1 must be a whole number"),
        (lambda m: m.vcov("HC3", cluster="area"), "HC3 is not offered with cluster="),
        (lambda m: m.vcov(cluster="years > 5"), "at least two clusters"),
        (lambda m: m.r_squared, "belong to least squares"),
    ],
)
def test_a_model_names_the_fault(call, message):
    m = rf.glm("claims ~ area + age", DATA, **POISSON)
    with pytest.raises(rf.RatefitError, match=re.escape(message)):
        call(m)


def test_gaps_are_left_out_counted_and_announced_once():
    data = spoilt("area", None).with_columns(DATA["value"].clone().scatter([399], np.nan))
    with pytest.warns(rf.RatefitWarning) as caught:
        m = rf.lm("premium ~ area + value", data)
    assert [str(warning.message) for warning in caught] == ["Left out 3 of 400 rows for gaps (area: 2, value: 1)."]
    assert caught[0].filename == __file__
    assert "Left out: 3 for gaps (area: 2, value: 1)" in m.summary()
    assert m.coef == rf.lm("premium ~ area + value", data.drop_nulls().drop_nans()).coef
    gaps = (data["area"].is_null() | data["value"].is_nan()).to_list()
    for values in (m.predict(), m.predict(data), m.residuals()):
        assert np.isnan(values).tolist() == gaps


def test_an_exact_fit_is_announced():
    with pytest.warns(rf.RatefitWarning, match="fits the response exactly"):
        rf.lm("I(2 * value + 1) ~ value + age", DATA)
    with pytest.warns(rf.RatefitWarning, match="as many coefficients as rows"):
        rf.lm("premium ~ value", DATA.head(2))
    assert not rf.lm("I(1e9 + premium / 1e4) ~ age", DATA).cautions


def test_amounts_fitted_as_counts_are_announced():
    with pytest.warns(rf.RatefitWarning, match='family="quasipoisson"'):
        rf.glm("amount ~ age", DATA, family="poisson")
