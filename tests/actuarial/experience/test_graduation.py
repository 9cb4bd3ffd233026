from itertools import combinations, groupby

import numpy as np
import pytest
from scipy import stats

import ratefit as rf

ACTUAL = np.array([14, 18, 23, 21, 20, 29, 33, 38, 52, 55, 61, 49])
EXPECTED = np.array([12.5, 15.1, 18.2, 22.4, 26.0, 31.3, 36.6, 41.2, 45.9, 50.3, 54.1, 57.7])
DATA = {"age": np.arange(60, 72)[::-1], "d": ACTUAL[::-1], "e": EXPECTED[::-1]}


def positive_runs(signs):
    return sum(sign for sign, _ in groupby(signs))


def test_each_statistic_against_scipy_or_enumeration():
    tests = rf.graduation_tests(DATA, "d", "e", "age", parameters=2)
    z = (ACTUAL - EXPECTED) / EXPECTED**0.5
    assert tests.deviations["z"].to_numpy() == pytest.approx(z)
    assert (tests.chi_square.df, tests.chi_square.p_value) == pytest.approx((10, stats.chi2.sf(z @ z, 10)))
    assert tests.standardised_deviations.p_value == pytest.approx(stats.chisquare([sum(z < 0), sum(z > 0)]).pvalue)
    orders = [positive_runs([i in chosen for i in range(12)]) for chosen in combinations(range(12), 6)]
    assert (tests.runs.statistic, tests.runs.p_value) == pytest.approx((2, np.mean(np.array(orders) <= 2)))
    total = (ACTUAL - EXPECTED).sum() / EXPECTED.sum() ** 0.5
    assert tests.cumulative_deviations.p_value == pytest.approx(2 * stats.norm.sf(abs(total)))
    assert tests.serial_correlation.p_value == pytest.approx(stats.norm.sf(stats.pearsonr(z[:-1], z[1:])[0] * 12**0.5))
    assert tests.tidy().height == 6
    heavier = rf.graduation_tests(DATA | {"e": DATA["e"] * 0.87}, "d", "e", "age", parameters=0).signs
    assert (heavier.statistic, heavier.p_value) == pytest.approx((10, stats.binomtest(10, 12).pvalue))


def test_a_true_table_passes_and_a_tilted_one_fails():
    rng, ages = np.random.default_rng(1), np.arange(40)
    studies = [{"age": ages, "d": rng.poisson(200.5, 40), "e": np.full(40, 200.5)} for _ in range(100)]
    p_values = np.array([rf.graduation_tests(s, "d", "e", "age", parameters=0).tidy()["p_value"] for s in studies])
    assert ((p_values < 0.05).mean(axis=0) < 0.12).all()
    tilted = rf.graduation_tests(studies[0] | {"e": 120.0 + 4 * ages}, "d", "e", "age", parameters=0)
    failed = tilted.chi_square, tilted.standardised_deviations, tilted.runs, tilted.serial_correlation
    assert all(test.p_value < 0.001 for test in failed)


def test_thin_ages_are_merged_and_initial_exposure_is_binomial():
    data = {
        "age": list(range(8)),
        "d": [1, 5, 6, 7, 9, 8, 1, 0],
        "e": [2.0, 4, 6, 7, 8, 9, 1, 1],
        "initial_exposure": [20] * 8,
    }
    cells = rf.graduation_tests(data, "d", "e", "age", parameters=0).deviations
    assert cells.select("first", "last", "actual").rows() == [(0, 1, 6), (2, 2, 6), (3, 3, 7), (4, 4, 9), (5, 7, 9)]
    assert cells["sd"][1] == pytest.approx(stats.binom.std(20, 0.3))
    with pytest.raises(rf.RatefitError, match="12 cells.*one more than parameters=12"):
        rf.graduation_tests(DATA, "d", "e", "age", parameters=12)


def test_a_smooth_graduation_takes_its_effective_degrees_of_freedom():
    data = DATA | {"d": np.round(DATA["e"] * (1 + 0.6 * np.sin(DATA["age"] / 2)))}
    model = rf.glm("d ~ s(age, k = 8)", data, family="poisson", exposure="e")
    tests = rf.graduation_tests(data | {"fitted": model.predict()}, "d", "fitted", "age", parameters=model.edf)
    assert model.edf != round(model.edf)
    assert tests.tidy()["df"][0] == 12 - model.edf
    assert tests.chi_square.p_value == pytest.approx(stats.chi2.sf(tests.chi_square.statistic, 12 - model.edf))
    with pytest.raises(rf.RatefitError, match="parameters=-1"):
        rf.graduation_tests(DATA, "d", "e", "age", parameters=-1)
