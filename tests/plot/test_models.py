import numpy as np
import polars as pl
import pytest
from plot.drawn import artists, bars, points, saved, words
from scipy import stats

import ratefit as rf
from ratefit import plot
from ratefit.evaluate.by_factor import observed_fitted
from ratefit.inference.effects import relativities


def test_a_long_scatter_keeps_real_rows_and_every_lonely_one(long):
    data = long.with_columns(long["cost"].clone().scatter([5, 77], [9e4, None]))
    figure = plot.scatter(data, "x", "cost")
    drawn, rows = set(zip(*points(figure, "points"))), data.select("x", "cost").drop_nulls()
    assert len(drawn) < 10_000
    assert drawn <= set(rows.iter_rows())
    assert {rows.row(5), rows.row(rows["x"].arg_min()), rows.row(rows["x"].arg_max())} <= drawn
    assert len(saved(figure, "svg")) < 200_000


def test_the_trend_of_a_line_is_that_line():
    x = np.linspace(0, 10, 5000)
    at, trend = points(plot.scatter({"x": x, "y": 3 * x}, "x", "y", trend=True), "trend")
    assert trend == pytest.approx(3 * at, abs=0.02)


def test_fitted_line_has_the_textbook_bands(short):
    figure = plot.fitted_line(rf.lm("log(cost) ~ x", short))
    x, y = short["x"].to_numpy(), np.log(short["cost"].to_numpy())
    (at, fit), coefficients = points(figure, "fit"), np.polyfit(x, y, 1)
    assert fit == pytest.approx(np.polyval(coefficients, at))
    scale = stats.t.ppf(0.975, 598) * np.std(y - np.polyval(coefficients, x), ddof=2)
    leverage = 1 / 600 + (at - x.mean()) ** 2 / (600 * x.var())
    assert points(figure, "prediction upper")[1] == pytest.approx(fit + scale * np.sqrt(1 + leverage))
    band = artists(figure, "confidence")[0].get_paths()[0].vertices
    assert band[:, 1].max() == pytest.approx((fit + scale * np.sqrt(leverage)).max())


def test_fitted_line_of_a_glm_shows_rates(short, frequency):
    figure = plot.fitted_line(rf.glm("claims ~ poly(x, 2)", short, family="poisson", exposure="exposure"))
    assert points(figure, "points")[1] == pytest.approx(short["claims"] / short["exposure"])
    with pytest.raises(rf.RatefitError, match="reads area, age, x"):
        plot.fitted_line(frequency)


def test_pairs_and_correlations(short):
    columns = short.select("age", "x", "cost")
    assert pytest.approx(columns[:, 1:].to_numpy()) == points(plot.scatter_matrix(columns).axes[7], "points").T
    image = plot.correlation(columns).axes[0].images[0].get_array()
    assert np.asarray(image) == pytest.approx(np.corrcoef(columns.to_numpy().T))


def test_the_four_residual_plots(short):
    model = rf.glm("claims ~ area + x", short, family="poisson", exposure="exposure", where="age > 25")
    axes, kept = plot.diagnostics(model).axes, short["age"].to_numpy() > 25
    hat, standard, _, cooks = rf.influence(model).to_numpy().T
    pearson = model.residuals("pearson")
    assert points(axes[0], "points") == pytest.approx(np.array([model.predict(type="link"), pearson])[:, kept])
    assert points(axes[1], "points")[1] == pytest.approx(np.sort(standard[kept]))
    assert points(axes[2], "points")[1] == pytest.approx(np.abs(standard[kept]) ** 0.5)
    assert points(axes[3], "points") == pytest.approx(np.array([hat, pearson / np.sqrt(1 - hat)])[:, kept])
    assert {int(text.get_text()) for text in axes[3].texts} == set(np.argsort(-cooks)[:3])


def test_residuals_against_a_number_a_factor_and_the_row(short, frequency):
    residual = frequency.residuals()
    assert points(plot.residuals(frequency, "cost"), "points") == pytest.approx(np.array([short["cost"], residual]))
    assert points(plot.residual_order(frequency), "points") == pytest.approx(np.array([np.arange(600), residual]))
    severity = rf.glm("cost ~ x", short, family="gamma", weights="age")
    standardized = points(plot.residual_order(severity, type="standardized"), "points")[1]
    assert standardized == pytest.approx(rf.influence(severity)["std_residual"])
    medians = points(plot.residuals(frequency, "sex"), "medians")[1, ::3]
    assert medians == pytest.approx([np.median(residual[short["sex"] == sex]) for sex in "fm"])
    top = bars(plot.residual_histogram(frequency, type="quantile", bins=9), "bars")[3]
    assert top == pytest.approx(np.histogram(frequency.residuals("quantile"), 9)[0] / 600)


@pytest.mark.parametrize(("name", "share"), [("frequency", 1e-9), ("long_frequency", 0.1)])
def test_binned_residuals_are_the_table(request, name, share):
    model = request.getfixturevalue(name)
    figure, table = plot.binned_residuals(model, bins=10), rf.binned_residuals(model, bins=10)
    drawn = np.hstack([points(figure, "within"), points(figure, "beyond")])
    fitted, residual = drawn[:, drawn[0].argsort()]
    assert fitted == pytest.approx(table["fitted"], rel=share / 100)
    assert residual == pytest.approx(table["residual"], abs=share * table["two_se"].min())
    band = artists(figure, "band")[0].get_paths()[0].vertices
    assert band[:, 1].max() == pytest.approx(table["two_se"].max(), rel=share / 100)


def test_observed_fitted_draws_its_table(frequency):
    figure, table = plot.observed_fitted(frequency, ["area", "sex"]), observed_fitted(frequency, ["area", "sex"])
    for name in ("observed", "fitted"):
        assert points(figure, name)[1] == pytest.approx(table.sort("sex", "area")[name])
    assert bars(figure, "exposure")[3] == pytest.approx(table["exposure"].to_numpy().reshape(4, 2).sum(axis=1))


def test_relativities_draw_their_table(frequency):
    figure, table = plot.relativities(frequency, "area"), relativities(frequency, "area")
    assert points(figure, "effects")[1] == pytest.approx(table["relativity"])
    assert points(figure, "intervals")[1, 1::3] == pytest.approx(table["upper"])
    assert points(figure, "base").ravel().tolist() == [0, 1]
    curve = relativities(frequency, "age")[:, :2].to_numpy()
    assert pytest.approx(curve) == points(plot.relativities(frequency, "age"), "effects").T


def test_a_level_with_no_claims_is_an_arrow(short):
    with pytest.warns(rf.RatefitWarning):
        model = rf.glm('I(claims * (area != "C")) ~ area', short, family="poisson")
    figure = plot.relativities(model, "area")
    assert points(figure, "no finite estimate")[0].tolist() == [2]
    assert np.isnan(points(figure, "effects")[1, 2])


def test_one_way_keeps_the_largest_levels_and_says_so(short):
    figure = plot.one_way(short, "age", amount="cost")
    assert "60 largest of 62" in words(figure)
    means = short.group_by("age").agg(pl.col("cost").mean())["cost"]
    assert set(bars(figure, "rates")[1].round(6)) < set(means.to_numpy().round(6))


@pytest.mark.parametrize(("table", "name"), [("short", "frequency"), ("long", "long_frequency")])
def test_rankings_are_their_tables(request, table, name):
    data, predicted = request.getfixturevalue(table), request.getfixturevalue(name).predict()
    claims, exposure, close = data["claims"], data["exposure"], 1e-12 if table == "short" else 2e-3
    figure, found = plot.roc(claims > 0, predicted), rf.roc(claims > 0, predicted)
    assert np.trapezoid(*points(figure, "curve")[::-1]) == pytest.approx(found.auc, abs=1e-4)
    assert f"AUC {found.auc:.3f}" in words(figure)
    assert f"Gini {rf.gini(claims, predicted, exposure=exposure):.3f}" in words(
        plot.lorenz(claims, predicted, exposure=exposure)
    )
    expected = rf.lift(claims, predicted, exposure=exposure)["actual_rate"]
    assert points(plot.lift(claims, predicted, exposure=exposure), "actual")[1] == pytest.approx(expected, rel=close)
    given = claims, predicted, exposure * data["age"]
    expected = rf.double_lift(*given, exposure=exposure)["current_rate"]
    assert points(plot.double_lift(*given, exposure=exposure), "current")[1] == pytest.approx(expected, rel=close)
    bands = rf.calibration(claims, predicted)
    assert points(plot.calibration(bands), "ratios")[1] == pytest.approx(bands["ratio"])


def test_crowded_scores_keep_their_order(long):
    score = np.where(long["age"] > 20, 1 - 1e-7 / long["cost"], 0)
    assert f"AUC {rf.roc(long['x'] > 0, score).auc:.3f}" in words(plot.roc(long["x"] > 0, score))


def test_long_rankings_have_the_checks_of_their_tables(long, long_frequency):
    claims, predicted, exposure = long["claims"], long_frequency.predict(), long["exposure"]
    with pytest.raises(rf.RatefitError, match="neither 0 nor 1"):
        plot.roc(claims, predicted)
    with pytest.raises(rf.RatefitError, match="differ in length"):
        plot.lift(claims, predicted[1:])
    with pytest.warns(rf.RatefitWarning, match="does not grow"):
        plot.lift(claims, predicted / exposure.to_numpy(), exposure=exposure)
    with pytest.warns(rf.RatefitWarning, match="Left out 1 row"):
        plot.lorenz(claims, np.append(predicted[1:], np.nan))


@pytest.mark.parametrize("gap", [0.0, np.nan])
def test_a_long_heat_map_is_exact(long, gap):
    data = long.select(
        "age", "cost", twice=2 * pl.col("age"), x=pl.col("x") + 1e6 + pl.when(age=20).then(gap).otherwise(0)
    )
    image = plot.correlation(data).axes[0].images[0].get_array()
    assert np.asarray(image) == pytest.approx(rf.correlation(data)[:, 1:].to_numpy(), abs=1e-9)
