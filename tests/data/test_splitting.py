from datetime import date, datetime

import numpy as np
import polars as pl
import pytest

from ratefit import RatefitError, datasets
from ratefit.data.frames import as_table
from ratefit.data.splitting import fold_numbers, split

BOOK = datasets.motor(4000).with_row_index("row")
DATED = BOOK.with_columns(day=pl.date("year", 7, 1))


@pytest.mark.parametrize(
    "how", [{}, {"stratify": "claims"}, {"group": "policy_id"}, {"stratify": "claims", "group": "policy_id"}]
)
def test_every_row_lands_once_in_order_and_the_seed_decides_where(how):
    train, test = split(BOOK, **how)
    assert train.merge_sorted(test, "row").equals(BOOK)
    assert train.height == pytest.approx(3000, abs=25 if "group" in how else 0)
    assert split(BOOK.to_pandas(), **how)[0]["row"].equals(train["row"])
    assert not split(BOOK, seed=2, **how)[0].equals(train)


def test_every_row_has_the_same_chance():
    rows = {"row": range(7), "kind": list("aaaabbc")}
    drawn = np.concatenate([split(rows, 0.7, seed=seed, stratify="kind")[0]["row"] for seed in range(500)])
    assert np.bincount(drawn) / 500 == pytest.approx([5 / 7] * 7, abs=0.07)


@pytest.mark.parametrize("stratify", [["claims"], ["area", "fuel"]])
def test_each_stratum_gets_its_share_to_within_one_row(stratify):
    train, _ = split(BOOK, 0.6, stratify=stratify)
    cells = BOOK.group_by(stratify).agg(pl.len(), drawn=pl.col("row").is_in(train["row"].implode()).sum())
    assert (cells["drawn"] - 0.6 * cells["len"]).abs().max() < 1


def test_amounts_are_stratified_by_size():
    large = BOOK["amount"].quantile(0.99)
    counts = [(split(BOOK, 0.5, seed=seed, stratify="amount")[0]["amount"] > large).sum() for seed in range(20)]
    assert max(abs(count - 20) for count in counts) <= 2


def test_gaps_are_a_stratum():
    train, _ = split({"x": [1.0, 1.0, None, np.nan]}, 0.5, stratify="x")
    assert (train["x"] == 1).sum() == 1


@pytest.mark.parametrize("dtype", [pl.Int64, pl.String, pl.Categorical])
def test_a_group_stays_on_one_side_whatever_the_order_of_rows(dtype):
    book = BOOK.with_columns(pl.col("policy_id").cast(pl.String).cast(dtype))
    train, test = split(book, group="policy_id")
    assert not set(train["policy_id"]) & set(test["policy_id"])
    assert split(book.reverse(), group="policy_id")[0].reverse().equals(train)


def test_groups_and_strata_together_balance_the_claims():
    for seed in range(10):
        train, test = split(BOOK, seed=seed, group="policy_id", stratify="claims")
        assert not set(train["policy_id"]) & set(test["policy_id"])
        assert train["claims"].sum() == pytest.approx(0.75 * BOOK["claims"].sum(), abs=6)


def test_neither_side_is_empty():
    assert [part.height for share in (0.01, 0.99) for part in split({"x": [1, 2, 3]}, share)] == [1, 2, 2, 1]


@pytest.mark.parametrize(
    ("how", "years"),
    [
        ({"time": "year"}, {2023}),
        ({"time": "day", "train": 0.4}, {2022, 2023}),
        ({"time": "year", "test_from": 2022}, {2022, 2023}),
        ({"time": "day", "test_from": date(2023, 7, 1)}, {2023}),
        ({"time": "day", "test_from": datetime(2022, 7, 1, 12)}, {2023}),
    ],
)
def test_a_split_by_time_tests_on_whole_later_periods(how, years):
    train, test = split(DATED, **how)
    assert (set(train["year"]), set(test["year"])) == ({2021, 2022, 2023} - years, years)


@pytest.mark.parametrize(
    ("data", "how", "message"),
    [
        (BOOK, {"train": 75}, "share between 0 and 1"),
        (BOOK, {"seed": None}, "seed=None"),
        (BOOK, {"group": "policy"}, "Did you mean 'policy_id'"),
        (BOOK, {"stratify": BOOK["claims"]}, "column's name"),
        (BOOK, {"time": "area"}, "not times"),
        (BOOK, {"time": "year", "group": "policy_id"}, "time= alone"),
        (BOOK, {"test_from": 2022}, "needs time="),
        (BOOK, {"time": "year", "test_from": 2030}, "from 2021 to 2023"),
        (DATED, {"time": "day", "test_from": 2022}, "cannot be compared"),
        (BOOK.head(1), {}, "Cannot divide 1 row"),
        (BOOK.head(0), {"stratify": ["claims", "area"], "group": "policy_id"}, "Cannot divide 0 groups"),
        ({"g": [1, 1]}, {"group": "g"}, "1 group of 'g'"),
        ({"g": [1, 2, None]}, {"group": "g"}, "'g' has a gap in 1 row"),
        ({"t": [1, 2, np.nan]}, {"time": "t"}, "'t' has a gap in 1 row"),
        ({"t": [1, 1]}, {"time": "t"}, "two different times"),
    ],
)
def test_bad_input_is_refused(data, how, message):
    with pytest.raises(RatefitError, match=message):
        split(data, **how)


def test_folds_are_even_within_each_stratum():
    folds = fold_numbers(as_table(BOOK), 7, 1, stratify="claims")
    assert np.ptp(np.bincount(folds)) <= 1
    for claims in BOOK["claims"].unique():
        assert np.ptp(np.bincount(folds[BOOK["claims"] == claims], minlength=7)) <= 1


def test_folds_keep_groups_whole_and_none_is_empty():
    folds = fold_numbers(as_table(BOOK), 5, 1, stratify="claims", group="region")
    assert len(set(zip(folds, BOOK["region"]))) == len(set(folds)) == 5
    with pytest.raises(RatefitError, match="5 groups of 'region' into 6"):
        fold_numbers(as_table(BOOK), 6, 1, group="region")
    with pytest.raises(RatefitError, match="folds=1"):
        fold_numbers(as_table(BOOK), 1, 1)
