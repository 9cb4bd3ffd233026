import numpy as np
import polars as pl
import pytest
from scipy import stats

import ratefit as rf


def test_counts_get_the_exact_poisson_interval():
    data = {"g": ["b", "a", "b", "c", "d"], "d": [4, 0, 6, 2000, 0], "e": [3.0, 2.0, 5.0, 1900.0, 0.0]}
    table = rf.actual_vs_expected(data, "d", "e", "g", level=0.9)
    assert table.columns == ["g", "actual", "expected", "ratio", "difference", "lower", "upper", "credibility"]
    none, some, many, empty = table.iter_rows(named=True)
    assert (some["ratio"], some["difference"]) == (1.25, 2)
    assert stats.poisson.sf(9, some["lower"] * 8) == pytest.approx(0.05)
    assert stats.poisson.cdf(10, some["upper"] * 8) == pytest.approx(0.05)
    assert some["credibility"] == pytest.approx((10 / 1082.217) ** 0.5)
    assert (none["lower"], none["upper"], none["credibility"]) == pytest.approx((0, -np.log(0.05) / 2, 0))
    assert many["credibility"] == 1
    assert empty["ratio"] is empty["lower"] is empty["upper"] is None


def test_equal_amounts_and_lone_policies_change_no_ratio():
    data = {"d": [1, 0, 1, 0], "e": [0.5] * 4, "size": [250.0] * 4, "life": [1, 2, 3, 4]}
    by_count = rf.actual_vs_expected(data, "d", "e").row(0)
    by_amount = rf.actual_vs_expected(data, "d", "e", amount="size", cluster="life").row(0)
    assert by_amount == pytest.approx(np.multiply(by_count, [250, 250, 1, 250, 1, 1, 1]))


def test_clusters_get_the_sandwich_variance_of_a_poisson_fit():
    rng = np.random.default_rng(1)
    life = np.repeat(np.arange(3000), rng.integers(1, 5, 3000))
    data = pl.DataFrame(
        {"life": life, "d": (rng.random(3000) < 0.05)[life] * 1, "e": rng.uniform(0.03, 0.06, len(life))}
    )
    variance = rf.glm("d ~ 1", data, family="poisson", exposure="e").vcov(cluster="life")[0, 0]
    credibility = rf.actual_vs_expected(data, "d", "e", cluster="life")["credibility"].item()
    assert credibility == pytest.approx(0.05 / stats.norm.ppf(0.95) / variance**0.5, rel=1e-6)


@pytest.mark.parametrize("policies", [1, 4])
def test_intervals_by_amount_cover_the_truth(policies):
    rng = np.random.default_rng(2)
    life = np.repeat(np.arange(400 * 1000), policies)
    data = {"study": life // 1000, "life": life, "d": (rng.random(400_000) < 0.04)[life], "e": np.full(len(life), 0.05)}
    data["size"] = rng.lognormal(10, 0.8, len(life))

    def coverage(**options):
        table = rf.actual_vs_expected(data, "d", "e", "study", amount="size", **options)
        return ((table["lower"] < 0.8) & (table["upper"] > 0.8)).mean()

    assert 0.93 < coverage(cluster="life" if policies > 1 else None) < 0.99
    assert policies == 1 or coverage() < 0.85


def test_a_cell_without_claims_borrows_the_clustering_of_the_rest():
    data = {"g": [1] * 12 + [2] * 4, "life": np.arange(16) // 4, "d": [1] * 4 + [0] * 12, "e": [0.25] * 16}
    plain, clustered = (rf.actual_vs_expected(data, "d", "e", "g", cluster=c)["upper"][1] for c in (None, "life"))
    assert clustered == pytest.approx(4 * plain)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"d": [0.5, 1]}, {}, "amount="),
        ({"e": [None, 1.0]}, {}, "'e' has a gap.*row 1"),
        ({"e": [-1.0, 1.0]}, {}, "negative"),
        ({"e": [0.0, 1.0]}, {"by": "g"}, "'e' is 0 in {'g': 'a'}"),
        ({"g": ["a", "a"]}, {"cluster": "g"}, "one value only"),
        ({}, {"level": 95}, "share"),
    ],
)
def test_bad_input_is_named(columns, options, message):
    with pytest.raises(rf.RatefitError, match=message):
        rf.actual_vs_expected({"g": ["a", "b"], "d": [1, 1], "e": [1.0, 1.0]} | columns, "d", "e", **options)
