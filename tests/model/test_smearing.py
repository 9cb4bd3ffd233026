import numpy as np
import polars as pl
import pytest

import ratefit as rf

NEW = {"x": [0.2, 1.0, 1.9, None]}
INVERSES = {
    "log(y)": np.exp,
    "log1p(y)": np.expm1,
    "log10(y)": lambda z: 10**z,
    "log2(y)": np.exp2,
    "sqrt(y)": np.square,
    "boxcox(y, 0)": np.exp,
    "boxcox(y, 0.3)": lambda z: (1 + 0.3 * z) ** (1 / 0.3),
    "boxcox(y, power = -0.2)": lambda z: (1 - 0.2 * z) ** -5,
}


@pytest.fixture(scope="module")
def losses():
    random = np.random.default_rng(5)
    x = random.uniform(0, 2, 500)
    return pl.DataFrame(
        {"x": x, "y": np.exp(3 + 0.3 * x) * random.gamma(8, 1 / 8, 500), "n": random.integers(1, 4, 500)}
    )


def averaged(model, inverse):
    return inverse(model.predict(NEW)[:, None] + model.residuals("response")).mean(axis=1)


@pytest.mark.parametrize("response", INVERSES)
def test_it_is_the_average_over_the_residuals_even_once_saved(losses, response, tmp_path):
    model = rf.lm(f"{response} ~ x", losses)
    model.save(tmp_path / "model.json")
    for version in (model, rf.load(tmp_path / "model.json")):
        np.testing.assert_allclose(version.predict(NEW, type="original"), averaged(model, INVERSES[response]), 1e-10)


@pytest.mark.parametrize("response", ["log(y)", "boxcox(y, 0.3)"])
def test_repeats_are_the_rows_written_out(losses, response):
    long = rf.lm(f"{response} ~ x", losses[np.repeat(np.arange(500), losses["n"])])
    short = rf.lm(f"{response} ~ x", losses, repeats="n")
    np.testing.assert_allclose(short.predict(NEW, type="original"), averaged(long, INVERSES[response]), 1e-10)


@pytest.mark.parametrize("response", INVERSES)
def test_with_no_predictor_it_is_the_sample_mean(losses, response):
    np.testing.assert_allclose(rf.lm(f"{response} ~ 1", losses).predict(type="original"), losses["y"].mean())


def test_it_is_refused_where_the_residuals_are_not_alike_or_there_is_no_transform(losses):
    for model in (rf.lm("y ~ x", losses), rf.lm("log(y) ~ x", losses, weights="n")):
        with pytest.raises(rf.RatefitError, match="unweighted least-squares model of log"):
            model.predict(type="original")


def test_an_infinite_mean_is_refused():
    random = np.random.default_rng(1)
    x = random.uniform(0, 2, 200)
    model = rf.lm("boxcox(y, -1) ~ x", {"x": x, "y": np.exp(x + random.normal(size=200))})
    with pytest.raises(rf.RatefitError, match="mean is infinite"):
        model.predict(type="original")
