import numpy as np
import pytest

import ratefit as rf
from ratefit.plot import pricing


def drawn(figure, name):
    return [line for line in figure.axes[0].lines if line.get_gid() == name]


@pytest.mark.parametrize("term", ["area", "driver_age"])
def test_consistency_draws_each_period(frequency, term):
    result = rf.consistency(frequency, "year", terms=term)
    figure = pricing.consistency(result)
    shown = np.concatenate([line.get_ydata() for line in drawn(figure, "relativity")])
    np.testing.assert_allclose(shown, result.tables[term]["relativity"])
    assert [text.get_text() for text in figure.axes[0].get_legend().get_texts()] == ["2021", "2022", "2023"]


def test_dislocation_draws_bands_and_segments():
    book = {"was": [100, 100], "now": [110, 80], "area": ["$a$", None]}
    result = rf.dislocation("was", "now", book, by="area", breaks=[0])
    (bars,) = pricing.dislocation(result).axes[0].patches
    assert bars.get_path().vertices[:, 1].max() == 0.5
    np.testing.assert_allclose(drawn(pricing.dislocation(result, segments=True), "change")[0].get_ydata(), [0.1, -0.2])
    with pytest.raises(rf.RatefitError, match="no segments"):
        pricing.dislocation(rf.dislocation("was", "now", book), segments=True)
