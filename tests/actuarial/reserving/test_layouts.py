import numpy as np
import pandas as pd
import pytest

import ratefit as rf

YEARS, AGES = range(2018, 2024), range(12, 84, 12)
PAST = np.add.outer(range(6), range(6)) < 6
AMOUNTS = np.random.default_rng(1).gamma(50, 20 / np.arange(1, 7), (6, 6)).round()
PAID = pd.DataFrame(AMOUNTS, pd.Index(YEARS, name="year"), pd.Index(AGES, name="age")).where(PAST)
TO_DATE = PAID.cumsum(axis=1)
LONG = PAID.stack().dropna().rename("paid").reset_index()
TOTALLED = LONG.pivot_table("paid", "year", "age", "sum", margins=True, margins_name="Total")
CELLS = ("year", "age", "paid")
MONTHS = ["Oct-23", "Nov-23", "Dec-23", "Jan-24", "Feb-24", "Mar-24"]


def reserves(*arguments, cumulative=False):
    return rf.reserve(*arguments, cumulative=cumulative).by_origin["reserve"].to_list()


@pytest.mark.parametrize(
    "arguments",
    [
        (PAID,),
        (PAID, "year"),
        (PAID.rename_axis(None),),
        (PAID.reset_index(), "year", list(AGES)),
        (PAID.iloc[::-1, ::-1],),
        (LONG.pivot(index="year", columns="age"),),
        (LONG.set_index(["year", "age"])["paid"], *CELLS),
        (TOTALLED,),
        (TOTALLED.stack().dropna().rename("paid"), *CELLS),
        (PAID.reset_index().reindex(range(8)), "year"),
        (PAID.set_axis(MONTHS),),
        (PAID.set_axis(MONTHS).iloc[::-1],),
        (PAID.set_axis(pd.period_range("2023Q3", periods=6, freq="Q")),),
        (LONG.assign(age=(LONG["age"] / 48).astype(str)), *CELLS),
    ],
)
def test_a_triangle_in_any_layout(arguments):
    assert reserves(*arguments) == pytest.approx(reserves(LONG, *CELLS))


@pytest.mark.filterwarnings("ignore:.*holds totals")
@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_sheet_with_totals_both_ways(suffix, tmp_path):
    path = tmp_path / f"paid.{suffix}"
    (TOTALLED.to_csv if suffix == "csv" else TOTALLED.to_excel)(path)
    assert reserves(path) == pytest.approx(reserves(LONG, *CELLS))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((TO_DATE.ffill(axis=1),), "no payment from 24 on. Leave future cells empty"),
        ((TO_DATE.iloc[:-1].fillna(0),), "no payment from 36 on"),
        ((TO_DATE.T,), "transpose"),
        ((TO_DATE.assign(premium=100)[["premium", *AGES]], "year"), "development periods are: 'premium'"),
        ((TO_DATE.rename(index={2018: "Average"}),), "'Average' among its periods"),
        ((TO_DATE.drop(index=2019, columns=60),), "leap from 48 to 72"),
        ((TO_DATE, "year", [12, 12, 24]), "'12' is named twice"),
        ((TO_DATE, "year", 3), "name both"),
        ((LONG, "year"), "name all three columns"),
    ],
)
def test_slips_are_refused(arguments, message):
    with pytest.raises(rf.RatefitError, match=message):
        reserves(*arguments, cumulative=True)


def test_totals_to_date_given_as_increments_are_noticed():
    with pytest.warns(rf.RatefitWarning, match="use cumulative=True"):
        reserves(TO_DATE)


def test_a_completed_square_is_noticed():
    with pytest.warns(rf.RatefitWarning, match="nothing to reserve"):
        reserves(PAID.fillna(100))
