import numpy as np
import pytest

import ratefit as rf
from ratefit.plot.experience import actual_vs_expected

CLAIMS = rf.datasets.disability(3000)


@pytest.mark.parametrize("by", [[], ["occupation"], ["age"], ["waiting_period", "sex"]])
def test_draws_each_ratio_and_interval(by):
    table = rf.actual_vs_expected(CLAIMS, "claims", "standard_claims", by)
    lines = actual_vs_expected(table).axes[0].lines
    ratios, ends = (
        np.concatenate([a.get_ydata() for a in lines if a.get_gid() == gid]) for gid in ("ratio", "interval")
    )
    assert sorted(ratios) == sorted(table["ratio"])
    assert sorted(ends[~np.isnan(ends)]) == sorted([*table["lower"], *table["upper"]])


def test_bad_input_is_named():
    with pytest.raises(rf.RatefitError, match="Pass the table"):
        actual_vs_expected(CLAIMS)
    with pytest.raises(rf.RatefitError, match="by 3 columns"):
        actual_vs_expected(rf.actual_vs_expected(CLAIMS, "claims", "standard_claims", ["sex", "smoker", "year"]))
