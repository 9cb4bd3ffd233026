import numpy as np
import polars as pl
import pytest
from plot.drawn import artists, bars, points, words
from scipy import stats

import ratefit as rf
from ratefit import explore, plot
from ratefit.evaluate.pooling import pool
from ratefit.formula.values import Factor


@pytest.mark.parametrize(("table", "tolerance"), [("short", 1e-12), ("long", 2e-4)])
def test_histogram_has_numpy_bars_and_the_fitted_curve(request, table, tolerance):
    data = request.getfixturevalue(table)
    figure, x = plot.histogram(data, "x", bins=20), data["x"].to_numpy()
    counts, edges = np.histogram(x, 20)
    left, _, _, top = bars(figure, "bars")
    assert left == pytest.approx(edges[:-1])
    assert top == pytest.approx(counts / len(x), abs=tolerance)
    at, height = points(figure, "curve")
    assert height == pytest.approx(stats.norm.pdf(at, x.mean(), x.std()) * (edges[1] - edges[0]), abs=1e-5)


def test_counts_get_a_bar_each_and_their_probabilities(long):
    figure, claims = plot.histogram(long, "claims", fit="poisson"), long["claims"].to_numpy()
    assert bars(figure, "bars")[3] == pytest.approx(np.bincount(claims) / len(claims))
    at, height = points(figure, "curve")
    assert height == pytest.approx(stats.poisson.pmf(at, claims.mean()))
    assert claims.max() in points(figure, "rare")[0]


def test_a_curve_on_a_log_axis_holds_all_the_rows(short):
    figure = plot.histogram(short, "cost", fit="lognormal", log=True)
    left, right, _, _ = bars(figure, "bars")
    at, height = points(figure, "curve")
    assert np.trapezoid(height, np.log(at)) / np.log(right[0] / left[0]) == pytest.approx(1, abs=0.01)


def test_repeats_are_repeated_rows():
    counted = plot.qq({"y": [3.0, 1, 2], "n": [2, 3, 0]}, "y", repeats="n")
    assert points(counted, "points") == pytest.approx(points(plot.qq([1, 1, 1, 3, 3]), "points"))


@pytest.mark.parametrize(("table", "tolerance"), [("short", 1e-12), ("long", 1e-3)])
def test_boxes_are_the_quartiles_and_keep_the_extremes(request, table, tolerance):
    data = request.getfixturevalue(table)
    figure = plot.box(data, "cost", by="area")
    (_, _, lower, upper), (places, far) = bars(figure, "boxes"), points(figure, "outliers")
    whiskers = points(figure, "whiskers")[1].reshape(-1, 3)
    for k, area in enumerate("ABCD"):
        cost = data.filter(area=area)["cost"].to_numpy()
        q1, q3 = np.quantile(cost, [0.25, 0.75])
        assert (lower[k], upper[k]) == pytest.approx((q1, q3), rel=tolerance)
        assert whiskers[k, 1] == pytest.approx(cost[cost <= q3 + 1.5 * (q3 - q1)].max(), rel=2 * tolerance)
        assert far[places == k].max() == cost.max()


def test_qq_is_qqnorm_with_qqline(short):
    figure, cost = plot.qq(short["cost"]), np.sort(short["cost"])
    assert points(figure, "points") == pytest.approx(np.array([stats.norm.ppf((np.arange(600) + 0.5) / 600), cost]))
    at_quartiles = np.interp(stats.norm.ppf([0.25, 0.75]), *points(figure, "quartile line"))
    assert at_quartiles == pytest.approx(np.quantile(cost, [0.25, 0.75]))


def test_a_long_qq_plot_has_few_points_and_exact_tails(long):
    (z, drawn), cost = points(plot.qq(long, "cost"), "points"), np.sort(long["cost"])
    assert len(z) < 1000
    assert drawn[-100:].tolist() == cost[-100:].tolist()
    assert drawn == pytest.approx(cost[(stats.norm.cdf(z) * len(cost)).astype(int)], rel=1e-3)


def test_pp_fits_each_group(short):
    figure, logs = plot.pp(short, "cost", by="sex", distribution="lognormal"), np.log(short.filter(sex="m")["cost"])
    expected = stats.norm.cdf(np.sort(logs), logs.mean(), logs.std(ddof=0))
    assert points(figure.axes[1], "points")[0] == pytest.approx(expected)


def test_gaps_in_by_are_a_level_and_a_lone_row_has_no_fit():
    with pytest.warns(rf.RatefitWarning, match="no fit for 1 level"):
        figure = plot.histogram({"y": [1.5, 2, 4, None, 7], "g": ["a", "a", "a", "a", None]}, "y", by="g")
    assert [ax.get_title("left") for ax in figure.axes] == ["g: a", "g: (missing)"]
    assert len(artists(figure, "curve")) == 1


@pytest.mark.parametrize("kind", ["sorted", "mostly nil", "offset", "heavy", "ties", "rare group"])
def test_pooling_keeps_counts_extremes_and_quantiles(kind):
    rng = np.random.default_rng(1)
    z = rng.normal(size=150_000)
    nil = np.where(z > 3.3, z, 0)
    values = {"sorted": np.sort(z), "mostly nil": nil, "offset": 1e12 + z, "heavy": np.exp(5 * z), "ties": z.round(1)}
    keys, codes = (
        values.get(kind, z),
        (np.arange(len(z)) % (50_000 if kind == "rare group" else 2) == 1).astype(np.int8),
    )
    pools = pool(lambda rows: (keys[rows], [None]), len(keys), Factor(codes, ("a", "b")))
    for code, pooled in enumerate(pools):
        own, rebuilt = np.sort(keys[codes == code]), pooled.keys.repeat(pooled.sums[0].astype(int))
        assert (rebuilt[0], rebuilt[-1]) == (own[0], own[-1])
        assert (np.abs(rebuilt - own) <= {"heavy": 2e-3 * own, "ties": 0, "mostly nil": 0}.get(kind, 1e-3)).all()


def test_ladder_names_each_rung_with_its_skewness(short):
    figure = plot.ladder(short, "cost")
    assert len(figure.axes) == 4
    assert figure.axes[2].get_title("left") == f"log(y): skewness {stats.skew(np.log(short['cost'])):.2f}"


def test_curves(short):
    x, height = points(plot.density("gamma", {"shape": 5, "rate": 3}), "density")
    assert height == pytest.approx(stats.gamma.pdf(x, 5, scale=1 / 3))
    gallery = plot.families(mean=4, variance=8)
    assert bars(gallery.axes[1], "density")[3][:5] == pytest.approx(stats.nbinom.pmf(range(5), 4, 0.5))
    x, height = points(gallery.axes[5], "density")
    assert height == pytest.approx(stats.gamma.pdf(x, 2, scale=2), abs=1e-3)
    found = explore.boxcox("cost ~ x", short)
    assert pytest.approx(found.profile.to_numpy()) == points(plot.boxcox(found), "profile").T
    means = rf.simulate_mean(short["cost"], 50, draws=500, seed=1)
    figure = plot.sample_means(means)
    peaks = [x[y.argmax()] for x, y in (points(figure, "edgeworth"), points(figure, "normal"))]
    assert peaks[0] < peaks[1] == pytest.approx(means.mean, rel=0.01)
    assert points(plot.scree(rf.pca(short, ["x", "cost", "age"])), "cumulative")[1, -1] == pytest.approx(1)


def test_one_value_is_one_bar():
    figure = plot.histogram(pl.Series("fee", [2.5] * 3))
    assert bars(figure, "bars")[3].tolist() == [1]
    assert "Distribution of fee" in words(figure)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: plot.histogram(d), "table and its column"),
        (lambda d: plot.histogram(d, "cots"), "Did you mean 'cost'"),
        (lambda d: plot.histogram(d, "x", fit="gamma"), "'x' is zero or negative in"),
        (lambda d: plot.histogram(d, "x", bins=10**9), "at most 5,000"),
        (lambda d: plot.box(d, "claims", log=True), "log scale"),
        (lambda d: plot.qq([1, np.inf]), "infinite in 1 row"),
        (lambda d: plot.qq([]), "nothing to draw"),
        (lambda d: plot.qq(d, "x", by="factor(age)"), "62 levels"),
        (lambda d: plot.density("gamma", {"shape": 1}), "'shape', 'rate'"),
        (lambda d: plot.density("gamma", {"shape": -1, "rate": 1}), "above 0"),
        (lambda d: plot.boxcox(d), "result of rf.boxcox"),
    ],
)
def test_refusals(short, call, message):
    with pytest.raises(rf.RatefitError, match=message):
        call(short)
