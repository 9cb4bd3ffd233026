import numpy as np
import polars as pl
import pytest

import ratefit as rf


@pytest.mark.parametrize(
    ("response", "options"),
    [("claims", {"family": "poisson", "exposure": "exposure"}), ("amount", {"family": "gamma", "exposure": "claims"})],
)
def test_it_is_the_interaction_with_the_period(motor, response, options):
    model = rf.glm(f"{response} ~ fuel + ns(driver_age, 2) + year", motor, **options, base={"fuel": "petrol"})
    found = rf.consistency(model, "year")
    assert found.tests["term"].to_list() == ["fuel", "driver_age"]
    same = model.update(". ~ . + factor(year)")
    for row, term in zip(found.tests.to_dicts(), ["fuel", "ns(driver_age, 2)"]):
        test = rf.anova(same, same.update(f". ~ . + {term}:factor(year)"))["statistic", "p_value"].row(1)
        assert [row["df"], row["statistic"], row["p_value"]] == pytest.approx([4, *test], 1e-6)
    nested, name = model.update(". ~ ns(driver_age, 2) + factor(year) / fuel"), "factor(year)2022:fueldiesel"
    direct = np.exp([nested.coef[name], nested.coef[name] - 1.959964 * nested.se[name]])
    row = found.tables["fuel"].filter(fuel="diesel", period="2022")
    assert row["relativity", "lower"].row(0) == pytest.approx(direct, rel=1e-6)


def test_it_finds_an_effect_that_changes(book):
    rng = np.random.default_rng(3)
    data = book.with_columns(claims=rng.poisson(2 + 2 * ((book["fuel"] == "petrol") & book["garage"]).to_numpy()))
    tests = rf.consistency(rf.glm("claims ~ fuel * area", data, family="poisson"), "garage").tests
    assert tests["term", "df"].rows() == [("fuel", 1), ("area", 3), ("fuel:area", 3)]
    assert tests["p_value"][0] < 1e-10 < 0.01 < tests["p_value"][2]


def test_random_halves(frequency, motor):
    first, again, other = (rf.consistency(frequency, terms="area", group="policy_id", seed=s) for s in (1, 1, 2))
    assert first.tests.equals(again.tests) and not first.tests.equals(other.tests)
    halves = first.tables["area"].group_by("period").agg(pl.col("exposure").sum())["exposure"]
    assert halves.to_list() == pytest.approx([motor["exposure"].sum() / 2] * 2, rel=0.05)


def test_bad_input(frequency):
    with pytest.raises(rf.RatefitError, match="from 2 to 50 periods"):
        rf.consistency(frequency, "policy_id")
    with pytest.raises(rf.RatefitError, match="no rating variable 'region'"):
        rf.consistency(frequency, "year", terms="region")
