import json
from functools import cache
from pathlib import Path

import polars as pl
import pytest

import ratefit as rf

RIGHT = "~ area + sex * age + log(value) + noise"
MODELS = {
    "lm": ("y", {}),
    "weighted": ("y", {"weights": "w"}),
    "gaussian": ("y", {"family": "gaussian", "link": "log"}),
    "poisson": ("claims", {"family": "poisson", "exposure": "years"}),
    "quasipoisson": ("spread", {"family": "quasipoisson", "exposure": "years"}),
    "binomial": ("cbind(events, w - events)", {"family": "binomial"}),
    "probit": ("claims > 1", {"family": "binomial", "link": "probit"}),
    "gamma": ("cost", {"family": "gamma", "weights": "w"}),
}


@pytest.fixture(scope="session")
def r():
    return json.loads(Path(__file__).with_name("reference.json").read_text(encoding="utf-8"))


@pytest.fixture(scope="session")
def data(r):
    return pl.DataFrame(r["data"], strict=False)


@pytest.fixture(scope="session")
def fit(data):
    """One of the models of reference.R, by name."""

    @cache
    def fitted(name):
        response, options = MODELS[name]
        return (rf.glm if "family" in options else rf.lm)(f"{response} {RIGHT}", data, **options)

    return fitted


@pytest.fixture(params=MODELS)
def name(request):
    return request.param
