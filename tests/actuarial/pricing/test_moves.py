import numpy as np
import polars as pl
import pytest

import ratefit as rf

BOOK = {"was": [100, 100, 200, 200], "now": [110, 80, 200, 300], "years": [1, 0.5, 1, 2], "area": list("baba")}


def test_moves_in_all_by_band_and_by_segment():
    found = rf.dislocation("was", "now", BOOK, exposure="years", by="area", breaks=[-0.2, 0, 0.1])
    np.testing.assert_allclose(found.change, [0.1, -0.2, 0, 0.5])
    assert found.overall.row(0) == pytest.approx((4, 4.5, 750, 950, 950 / 750 - 1, 3 / 4.5, 0.5 / 4.5, -0.2, 0.5))
    bands = [("below -20%", 0), ("-20% to 0%", 1.5), ("0% to +10%", 1), ("above +10%", 2)]
    assert found.bands["band", "exposure"].rows() == bands
    assert found.segments["area", "old", "new"].rows() == [("a", 450, 640), ("b", 300, 310)]
    assert rf.dislocation("was", "now", BOOK, exposure="years", rebalance=True).overall["new"][0] == pytest.approx(750)


def test_between_plans(frequency, motor):
    old, new = rf.rating_plan(frequency), rf.rating_plan(frequency, trend=0.03, trend_years=1)
    found = rf.dislocation(old, new, motor, by=["fuel", "band(driver_age, 30)"])
    np.testing.assert_allclose(found.segments["change"], [0.03] * 6)
    assert found.bands.filter(pl.col("share") == 1)["band"].item() == "+2% to +5%"


def test_gaps_and_bad_input(frequency):
    with pytest.warns(rf.RatefitWarning, match="Left out 1 of 4"):
        assert rf.dislocation("was", "now", BOOK | {"now": [None, 1, 2, 3]}).overall["old"][0] == 500
    with pytest.raises(rf.RatefitError, match="'was' is zero, negative or infinite in 1 row: 2"):
        rf.dislocation("was", "now", BOOK | {"was": [1, 0, 2, 3]})
    with pytest.raises(rf.RatefitError, match="must be rising"):
        rf.dislocation("was", "now", BOOK, breaks=[0.1, 0])
    with pytest.raises(rf.RatefitError, match="new plan is a Model"):
        rf.dislocation("was", frequency, BOOK)
