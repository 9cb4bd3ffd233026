import polars as pl
import pytest

import ratefit as rf

POLICIES = pl.DataFrame({"id": [3, 1, 2, 4], "n": [2, 0, 2, 0], "years": [1.0, 1.0, 0.5, 1.0]})
CLAIMS = pl.DataFrame({"id": [3.0, 3.0, 2.0, 9.0, None, 4.0, 2.0], "paid": [700.0, 900.0, 50.0, 10.0, 5.0, 20.0, None]})


def test_each_claim_is_capped_and_mismatches_are_reported():
    with pytest.warns(rf.RatefitWarning, match="2 claims for 15.00 in all.* 1 claim in 'n' without an amount"):
        found = rf.attach_claims(POLICIES, CLAIMS, on="id", amount="paid", count="n", cap=800)
    added = [(3, 2, 1500, 100), (1, 0, 0, 0), (2, 1, 50, 0), (4, 1, 20, 0)]
    assert found.data["id", "claim_count", "losses", "excess"].rows() == added
    assert found.without_policy["paid"].to_list() == [10, 5]
    assert [table["id"].to_list() for table in (found.without_amount, found.without_count, found.nil_claims)] == [
        [2],
        [4],
        [2],
    ]
    plan = rf.rating_plan(rf.glm("losses ~ 1", found, family="tweedie", power=1.5, exposure="years"), excess="excess")
    assert plan.base_rate == pytest.approx(1670 / 3.5)


def test_several_keys_and_no_claims():
    policies = {"id": ["007", "007", "7"], "year": [1, 2, 1]}
    claims = pl.DataFrame(
        {"id": ["007"], "year": [2], "paid": [5]}, {"id": pl.Categorical, "year": pl.Int8, "paid": int}
    )
    for rows, losses in ((claims, [0, 5, 0]), (claims.clear(), [0, 0, 0])):
        found = rf.attach_claims(policies, rows, on=["id", "year"], amount="paid", prefix="fire_")
        assert found.data["fire_losses"].to_list() == losses


@pytest.mark.parametrize(
    ("policies", "claims", "options", "message"),
    [
        (POLICIES[[0, 1, 0]], CLAIMS, {}, r"repeat id in 2 rows \(1, 3\)"),
        (POLICIES.with_columns(id=pl.Series([1, 2, 3, None])), CLAIMS, {}, "'id' has a gap"),
        (POLICIES.cast({"id": pl.String}), CLAIMS, {}, "String values in the policies"),
        (POLICIES.rename({"n": "losses"}), CLAIMS, {}, "already have a column 'losses'"),
        (
            POLICIES,
            CLAIMS.with_columns(paid=60 - pl.col("paid")),
            {},
            "negative or infinite in 2 rows of the claims: 1, 2",
        ),
        (POLICIES, CLAIMS.drop("id"), {}, "In the claims: The data has no column 'id'"),
        (POLICIES, CLAIMS.cast({"paid": pl.String}), {}, "Convert it to numbers"),
        (POLICIES, CLAIMS, {"cap": 0}, "positive amount"),
    ],
)
def test_bad_input(policies, claims, options, message):
    with pytest.raises(rf.RatefitError, match=message):
        rf.attach_claims(policies, claims, on="id", amount="paid", **options)
