from datetime import date

import numpy as np
import polars as pl
import pytest

from ratefit import RatefitError, datasets
from ratefit.data.resampling import RESAMPLE_WEIGHT, resample

BOOK = datasets.motor(2000).with_columns(claimed=pl.col("claims") > 0).with_row_index("row")
RARE = BOOK["claimed"].sum()
HYBRID = {"method": "hybrid", "predictors": ["driver_age", "vehicle_value", "area"]}


@pytest.mark.parametrize(
    ("how", "sizes"),
    [
        ({"method": "down"}, [RARE, RARE]),
        ({"method": "down", "size": 600}, [600, RARE]),
        ({"method": "up"}, [2000 - RARE] * 2),
        ({"method": "up", "size": 600}, [2000 - RARE, 600]),
        (HYBRID, [1000, 1000]),
        (HYBRID | {"size": 600}, [600, 600]),
    ],
)
def test_classes_reach_their_size_and_the_weights_restore_their_totals(how, sizes):
    result = resample(BOOK, "claimed", **how)
    classes = result.group_by("claimed").agg(pl.len(), pl.col(RESAMPLE_WEIGHT).sum()).sort("claimed")
    assert classes["len"].to_list() == sizes
    assert classes[RESAMPLE_WEIGHT].to_list() == pytest.approx([2000 - RARE, RARE])
    assert result.schema == {**BOOK.schema, RESAMPLE_WEIGHT: pl.Float64}
    assert resample(BOOK, "claimed", weight=False, **how).equals(result.drop(RESAMPLE_WEIGHT))
    assert not resample(BOOK, "claimed", seed=2, **how).equals(result)


def test_down_repeats_no_row_and_up_loses_none():
    assert resample(BOOK, "claimed", method="down")["row"].is_unique().all()
    up = resample(BOOK, "claimed", method="up", weight=False)
    assert up.unique(maintain_order=True).equals(BOOK)
    assert np.ptp(up.filter("claimed")["row"].unique_counts().to_numpy()) <= 1


def test_labels_may_name_more_than_two_classes():
    assert (
        resample(BOOK, "fuel", method="down")["fuel"].unique_counts().to_list()
        == [(BOOK["fuel"] == "electric").sum()] * 3
    )


def test_synthetic_rows_match_a_search_of_all_pairs():
    rng = np.random.default_rng(1)
    numbers, levels = rng.normal(size=(400, 2)) * [1, 1000], rng.choice(["a", "b"], 400)
    data = {"row": range(400), "y": np.arange(400) < 40, "u": numbers[:, 0], "v": numbers[:, 1], "f": levels}
    result = resample(data, "y", method="hybrid", predictors=["u", "v", "f"], neighbours=3)
    scaled = numbers[:40] / numbers[:40].std(axis=0)
    distance = ((scaled[:, None] - scaled) ** 2).sum(axis=2) + (levels[:40, None] != levels[:40])
    nearest = np.argsort(distance)[:, 1:4]
    synthetic = result.filter("y")[40:]
    assert synthetic.height == 160
    for row, u, v, level in synthetic.select("row", "u", "v", "f").iter_rows():
        steps = ([u, v] - numbers[row]) / (numbers[nearest[row]] - numbers[row])
        assert any(0 < along < 1 and along == pytest.approx(across) for along, across in steps)
        assert (levels[nearest[row]] == level).sum() >= 2


def test_synthetic_rows_keep_their_types():
    data = pl.DataFrame(
        {
            "y": [1, 1] + [0] * 18,
            "day": [date(2020, 1, 1), date(2020, 12, 31)] * 10,
            "small": pl.Series([250, 3] * 10, dtype=pl.UInt8),
            "kind": pl.Series(["b", None] * 10, dtype=pl.Enum(["b", "a"])),
            "flag": [True, False] * 10,
            "constant": 1.5,
        }
    )
    result = resample(data, "y", method="hybrid", predictors=data.columns[1:], weight=False)
    assert result.schema == data.schema
    assert result["day"].dt.year().unique().to_list() == [2020]
    assert result["day"].n_unique() > 2
    assert result["small"].is_between(3, 250).all()


def test_a_class_of_several_blocks_still_finds_close_neighbours():
    x = np.tile(np.arange(12_000.0), 3)
    result = resample({"y": np.arange(36_000) < 12_000, "x": x, "origin": x}, "y", method="hybrid", predictors=["x"])
    assert 0 < (result["x"] - result["origin"]).abs().max() < 40


@pytest.mark.parametrize(
    ("data", "by", "how", "message"),
    [
        (BOOK, "claimed", {"method": "dwon"}, "Did you mean 'down'"),
        (BOOK, "claims", {"method": "down"}, "such as claims > 0"),
        (BOOK.filter("claimed"), "claimed", {"method": "up"}, "one class only"),
        (BOOK.head(0), "claimed", {"method": "up"}, "no rows"),
        ({"y": [0, 1, None]}, "y", {"method": "up"}, "'y' has a gap in 1 row"),
        ({"y": [0, 1], RESAMPLE_WEIGHT: 1.0}, "y", {"method": "up"}, "original rows"),
        (BOOK, "claimed", {"method": "up", "size": 10**12}, "more than the data's 2,000 rows"),
        (BOOK, "claimed", {"method": "hybrid"}, "needs predictors="),
        (BOOK, "claimed", HYBRID | {"method": "up"}, "has no use"),
        (BOOK, "claimed", HYBRID | {"neighbours": 51}, "limit of 50"),
        (BOOK, "claimed", HYBRID | {"predictors": ["aera"]}, "Did you mean 'area'"),
        (BOOK.with_columns(driver_age=np.nan), "claimed", HYBRID, "'driver_age' has a gap"),
        (pl.concat([BOOK] * 2).with_columns(area=pl.row_index().cast(str)), "claimed", HYBRID, "'area' alone has"),
        ({"y": [0, 0, 0, 1], "x": range(4)}, "y", {"method": "hybrid", "predictors": ["x"]}, "no neighbours"),
    ],
)
def test_bad_input_is_refused(data, by, how, message):
    with pytest.raises(RatefitError, match=message):
        resample(data, by, **how)
