import numpy as np
import polars as pl
import pytest
from plot.drawn import artists, points, saved, words

import ratefit as rf
from ratefit import plot


@pytest.fixture(scope="module")
def book():
    rng = np.random.default_rng(3)
    zone, age, sex = rng.integers(12, size=3000), rng.integers(18, 60, 3000), rng.choice(["f", "m"], 3000)
    y = rng.normal(0, 0.5, 12)[zone] + (age < 30) * (1 + (sex == "m")) + rng.normal(size=3000)
    return pl.DataFrame({"zone": [f"$z{k:02}" for k in zone], "age": age, "sex": sex, "y": y, "z": rng.random(3000)})


@pytest.fixture(scope="module")
def shrunk(book):
    return rf.lm("y ~ s(age, by = sex) + cred(zone)", book)


@pytest.fixture(scope="module")
def net(book):
    return rf.glm("y ~ zone + age + z", book, family="gaussian", penalty=rf.ElasticNet(folds=3))


@pytest.fixture(scope="module")
def fused(book):
    return rf.lm("y ~ fuse(age) + fuse(zone) + fuse(z, bins = 4)", book)


def test_a_credibility_factor_is_compared_with_the_average_level(book):
    model = rf.lm("y ~ cred(zone)", book)
    x = np.column_stack([np.ones(len(book)), book["zone"].to_dummies().to_numpy()])
    inverse = np.linalg.inv(x.T @ x + np.diag([0, *[model.penalised.terms["strength"][0]] * 12]))
    effects, errors = (inverse @ x.T @ book["y"].to_numpy())[1:], np.sqrt(model.dispersion * inverse.diagonal()[1:])
    table, said = rf.relativities(model, "zone"), rf.explain(model).effects
    assert table.row(-1)[:4] == ("(unseen)", 0, 0, 0)
    for found in (table[:-1].select("effect", "upper"), said.select("estimate", "upper")):
        np.testing.assert_allclose(found.to_numpy().T, [effects, effects + 1.96076 * errors], atol=1e-5)
    assert set(said["start"]) == {"an average level"}


@pytest.mark.parametrize("term", ["age", "s(age)", "s(age, by = sex)", "sex:s(age)"])
def test_a_smooth_by_a_factor_has_a_curve_and_a_band_for_each_level(shrunk, term):
    table = rf.relativities(shrunk, term)
    x = shrunk.model_matrix(table.select("age", "sex", zone=pl.lit("$z00"))).to_numpy()
    x = x - x[table["note"].to_list().index("base")]
    np.testing.assert_allclose(table["effect"], x @ list(shrunk.coef.values()), atol=1e-10)
    errors = np.sqrt(np.einsum("ij,jk,ik->i", x, shrunk.vcov(), x))
    np.testing.assert_allclose(table["upper"] - table["effect"], 1.96076 * errors, atol=1e-5)
    figure = plot.relativities(shrunk, term)
    assert len(artists(figure, "effects")) == len(artists(figure, "intervals")) == 2


def test_credibility_draws_each_level_and_names_the_extremes(shrunk):
    figure, levels = plot.credibility(shrunk), shrunk.penalised.credibility.filter(pl.col("exposure") > 0)
    for panel, name in zip(figure.axes, ("credibility", "estimate"), strict=True):
        np.testing.assert_allclose(points(panel, "points"), [levels["exposure"], levels[name]])
    assert saved(figure)
    assert levels.sort("estimate")["level"][-1] in words(figure)


def test_thousands_of_levels_are_thinned_but_keep_their_extremes():
    rng = np.random.default_rng(1)
    zone = rng.integers(6000, size=30_000)
    data = {"zone": [f"z{k}" for k in zone], "n": rng.poisson(rng.lognormal(0, 0.4, 6000)[zone])}
    model = rf.glm("n ~ cred(zone)", data, family="poisson")
    drawn, effects = (
        points(plot.credibility(model, "zone").axes[1], "points")[1],
        model.penalised.credibility["estimate"],
    )
    assert len(drawn) < 3000
    assert [drawn.min(), drawn.max()] == pytest.approx(np.exp([effects.min(), effects.max()]))


def test_the_paths_pass_through_the_model_at_the_chosen_strength(net):
    figure = plot.path(net)
    x, y = np.hstack([points(figure, "paths"), points(figure, "other paths")])
    at_chosen = y[x == artists(figure, "chosen")[0].get_xdata()[0]]
    np.testing.assert_allclose(np.sort(at_chosen), sorted(list(net.coef.values())[1:]), atol=2e-3)
    assert "age" in words(figure).split(" | ")  # its coefficient is small, but its column is wide
    assert saved(figure)


def test_cross_validation_draws_the_held_out_deviance(fused):
    tried = fused.penalised.path
    figure = plot.cross_validation(fused)
    np.testing.assert_allclose(points(figure, "held out"), [tried["strength"], tried["held_out"]])
    assert points(figure, "least")[1] == tried["held_out"].min()
    assert len(artists(plot.path(fused), "paths")) == 3


@pytest.mark.parametrize("name", ["net", "fused"])
def test_nothing_claims_precision_after_selection(name, request):
    model = request.getfixturevalue(name)
    explanation = rf.explain(model)
    assert rf.relativities(model, "zone")["lower"].is_null().all()
    assert explanation.effects["lower"].is_null().all()
    assert explanation.checks["p_value"].is_null().all()
    assert "No intervals" in words(plot.relativities(model, "age"))
    assert "No leverage" in words(plot.diagnostics(model))


def test_what_the_penalty_removed_is_said(net, fused):
    assert rf.explain(net).effects.filter(predictor="z")["status"].to_list() == ["zeroed"]
    assert "No step was found in fuse(z" in rf.explain(fused).sections["The model"][2]
    with pytest.raises(rf.RatefitError, match="no steps in z"):
        rf.relativities(fused, "z")


def test_a_fused_term_is_found_as_written_and_named_briefly(fused):
    table = rf.relativities(fused, "fuse(zone)")
    assert table.columns[0] == "group_levels(zone, ...)"
    assert table.equals(rf.relativities(fused, table.columns[0]))


def test_a_line_has_bands_only_where_they_are_valid(book):
    assert artists(plot.fitted_line(rf.lm("y ~ s(age)", book)), "confidence")
    assert "95%" not in words(plot.fitted_line(rf.lm("y ~ fuse(age)", book)))


def test_tests_that_would_refit_without_the_penalty_are_not_run(shrunk):
    assert rf.explain(shrunk).checks["verdict"].to_list()[:3] == ["not checked"] * 3


def test_a_model_without_the_penalty_is_refused(shrunk, net):
    for draw in (plot.path, plot.cross_validation):
        with pytest.raises(rf.RatefitError, match="cross-validated"):
            draw(shrunk)
    with pytest.raises(rf.RatefitError, match=r"cred\(\) factor"):
        plot.credibility(net)
    with pytest.raises(rf.RatefitError, match=r"no cred\(\) term 'sex'"):
        plot.credibility(shrunk, "sex")
