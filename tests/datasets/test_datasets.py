import numpy as np
import polars as pl
import pytest

from ratefit import RatefitError, datasets


def test_galton_has_the_published_margins():
    heights = datasets.galton()
    by_parent, by_child = (heights.group_by(side).sum().sort(side)["count"].to_list() for side in ("parent", "child"))
    assert by_parent == [14, 23, 66, 78, 211, 219, 183, 68, 43, 19, 4]
    assert by_child == [5, 7, 32, 59, 48, 117, 138, 120, 167, 99, 64, 41, 17, 14]


def test_galton_regresses_two_thirds_of_the_way():
    parent, child, count = datasets.galton().to_numpy().T
    assert np.polyfit(parent, child, 1, w=np.sqrt(count))[0] == pytest.approx(2 / 3, abs=0.025)


@pytest.mark.parametrize("simulate", [datasets.motor, datasets.disability])
def test_a_seed_fixes_the_data(simulate):
    assert simulate(500).equals(simulate(500, seed=1))
    assert not simulate(500).equals(simulate(500, seed=2))


@pytest.mark.parametrize("size", [1, 2, 777])
def test_sizes_are_exact(size):
    assert datasets.motor(size).height == size
    assert datasets.disability(size)["policy_id"].n_unique() == size


@pytest.mark.parametrize("simulate", [datasets.motor, datasets.disability])
def test_bad_sizes_and_seeds_are_refused(simulate):
    for size in (0, -1, 1e3, True):
        with pytest.raises(RatefitError, match="whole number"):
            simulate(size)
    with pytest.raises(RatefitError, match="seed=None"):
        simulate(10, seed=None)


@pytest.mark.parametrize(("simulate", "age"), [(datasets.motor, "driver_age"), (datasets.disability, "age")])
def test_a_policy_has_one_row_a_year_and_ages_with_it(simulate, age):
    book = simulate(5000)
    assert book.select("policy_id", "year").is_unique().all()
    assert book.select("policy_id", pl.col("year") - pl.col(age)).n_unique() == book["policy_id"].n_unique()
    assert book["exposure"].is_between(0, 1, closed="right").all()
    assert book.null_count().sum_horizontal().item() == 0


def test_motor_claims_scatter_about_their_expected_values():
    book = datasets.motor(200_000)
    assert ((book["claims"] > 0) == (book["amount"] > 0)).all()
    cells = book.group_by("area", "fuel").agg(pl.col("claims", "expected_claims").sum())
    assert ((cells["claims"] - cells["expected_claims"]) / cells["expected_claims"].sqrt()).abs().max() < 3.5
    single = book.filter(claims=1)
    ratio = single["amount"] / single["expected_severity"]
    assert (ratio.mean(), ratio.var()) == pytest.approx((1, 1 / 1.5), rel=0.04)


def test_the_table_of_relativities_gives_the_expected_column():
    truth = dict(datasets.MOTOR_FREQUENCY.relativities.iter_rows())
    for row in datasets.motor(200).iter_rows(named=True):
        rate = np.prod([truth.get(name + row[name], 1) for name in ("area", "region", "fuel", "vehicle_group")])
        rate *= truth["pmax(30 - driver_age, 0)"] ** max(30 - row["driver_age"], 0)
        rate *= truth["pmax(driver_age - 65, 0)"] ** max(row["driver_age"] - 65, 0)
        rate *= truth["(Intercept)"] * truth["vehicle_age"] ** row["vehicle_age"]
        assert row["expected_claims"] == pytest.approx(rate * row["exposure"])
