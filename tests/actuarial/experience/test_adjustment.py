from itertools import product

import numpy as np
import polars as pl
import pytest

import ratefit as rf

AGES = np.arange(60, 80)
TABLE = rf.read_table({"age": AGES, "qx": 0.02 * 1.1 ** (AGES - 60)}, age_basis="last")


def fitted(formula, kind="central"):
    cells = pl.DataFrame(
        list(product(AGES.tolist(), range(1, 6), "NS")), ["age_last", "policy_year", "smoker"], orient="row"
    )
    cells = rf.expected(cells.with_columns(pl.lit(500.0).alias(f"{kind}_exposure")), TABLE)
    means = cells.select(pl.col("expected") * (1 + (pl.col("smoker") == "S")) * (0.5 + pl.col("policy_year") / 10))
    cells = cells.with_columns(actual=np.random.default_rng(1).poisson(means.to_series().to_numpy()))
    return cells, rf.glm(formula, cells, family="poisson", exposure="expected")


@pytest.mark.parametrize("kind", ["central", "initial", "initial_quarterly"])
def test_the_written_table_expects_what_the_model_fits(tmp_path, kind):
    cells, model = fitted("actual ~ smoker + age_last + factor(pmin(policy_year, 3))", kind)
    rf.adjusted_table(TABLE, model, levels={"smoker": ["N", "S"]}, select_period=2).write(tmp_path / "adjusted.csv")
    again = rf.expected(cells, rf.read_table(tmp_path / "adjusted.csv", keys="smoker"), name="adjusted")
    assert again["adjusted"].to_numpy() == pytest.approx(model.predict(), rel=1e-12)


def test_one_level_and_some_ages():
    _, model = fitted("actual ~ smoker", "initial")
    table = rf.adjusted_table(TABLE, model, levels={"smoker": "N"}, ages=(60, 61))
    assert table.keys == ()
    assert table.rates["qx"].to_numpy() == pytest.approx(np.array([0.02, 0.022]) * np.exp(model.coef["(Intercept)"]))


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("actual ~ smoker", {}, "levels=.*'smoker'"),
        ("actual ~ pmin(policy_year, 3)", {}, "changes with the policy year after year 1"),
        ("actual ~ 1", {"kind": "initial"}, "kind='initial'"),
    ],
)
def test_bad_input_is_named(formula, options, message):
    with pytest.raises(rf.RatefitError, match=message):
        rf.adjusted_table(TABLE, fitted(formula)[1], **options)


def test_the_model_must_be_against_the_table_and_its_kind_known():
    cells, _ = fitted("actual ~ 1")
    with pytest.raises(rf.RatefitError, match="not a multiple of the table"):
        rf.adjusted_table(TABLE, rf.glm("actual ~ 1", cells, family="poisson", exposure="central_exposure"))
    with pytest.raises(rf.RatefitError, match="State kind="):
        rf.adjusted_table(
            TABLE, rf.glm("actual ~ 1", cells.drop("central_exposure"), family="poisson", exposure="expected")
        )


def test_time_at_risk_of_any_name_is_not_taken_for_expected_claims():
    cells = fitted("actual ~ 1")[0].with_columns(years="central_exposure", standard="expected")
    with pytest.raises(rf.RatefitError, match="'years', which looks like time at risk"):
        rf.adjusted_table(TABLE, rf.glm("actual ~ 1", cells, family="poisson", exposure="years"))
    table = rf.adjusted_table(TABLE, rf.glm("actual ~ 1", cells, family="poisson", exposure="standard"))
    assert table.rates["qx"][0] == pytest.approx(1 - 0.98 ** (cells["actual"].sum() / cells["expected"].sum()))


def test_an_age_at_entry_is_not_taken_for_the_tables_age():
    cells, model = fitted("actual ~ age_last")
    options = {"family": "poisson", "exposure": "expected"}
    same = rf.glm("actual ~ age", cells.with_columns(age="age_last"), **options)
    assert rf.adjusted_table(TABLE, same).rates.equals(rf.adjusted_table(TABLE, model).rates)
    at_entry = cells.with_columns(age=pl.col("age_last") - pl.col("policy_year") + 1)
    with pytest.raises(rf.RatefitError, match="'age' is not the attained age, 'age_last'"):
        rf.adjusted_table(TABLE, rf.glm("actual ~ age", at_entry, **options))
