import datetime

import numpy as np
import pytest
from plot.drawn import artists, bars, points, saved, words

import ratefit as rf

PAID = np.random.default_rng(2).gamma(200 * 0.7 ** np.arange(6), 10, (6, 6))


def reserve(origins=range(2019, 2025)):
    columns = {f"{12 * (j + 1)}m": [*PAID[: 6 - j, j], *[None] * j] for j in range(6)}
    return rf.reserve({"year": list(origins), **columns}, "year", cumulative=False)


def test_each_panel_has_every_past_cell_at_its_period():
    found = reserve()
    figure, (rows, columns) = rf.plot.reserve_residuals(found), np.nonzero(np.fliplr(np.tri(6).T))
    residuals = found.cells["residual"].drop_nulls().to_numpy()
    for panel, places in zip(figure.axes, (rows, columns, rows + columns), strict=True):
        np.testing.assert_allclose(points(panel, "points"), [places, residuals])
        np.testing.assert_allclose(points(panel, "means")[1], [residuals[places == k].mean() for k in range(6)])
    assert "2019" in words(figure)
    assert "12m" in words(figure)


@pytest.mark.parametrize(
    "origins", [[datetime.date(2019 + k, 1, 1) for k in range(6)], [f"$\\x{k}$" for k in range(1, 7)]]
)
def test_periods_may_be_dates_or_any_text(origins):
    figure = rf.plot.reserve_residuals(reserve(origins))
    assert saved(figure)
    assert str(origins[0]) in words(figure)


def test_the_distribution_marks_the_percentile_and_the_mean_beyond_it():
    runs = reserve().simulate(2_000)
    figure, point = rf.plot.reserve_distribution(runs, level=0.9), np.quantile(runs.totals, 0.9)
    drawn = [artists(figure, name)[0].get_xdata()[0] for name in ("mean", "percentile", "tail mean")]
    assert drawn == pytest.approx([runs.totals.mean(), point, runs.totals[runs.totals >= point].mean()])
    assert bars(figure, "bars")[3].sum() == pytest.approx(1)
    assert "90% point" in words(figure)


def test_the_wrong_result_is_refused():
    with pytest.raises(rf.RatefitError, match="simulate"):
        rf.plot.reserve_distribution(reserve())
    with pytest.raises(rf.RatefitError, match="result of reserve"):
        rf.plot.reserve_residuals(PAID)
