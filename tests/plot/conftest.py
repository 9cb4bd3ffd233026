import numpy as np
import polars as pl
import pytest

import ratefit as rf


def _portfolio(rows):
    rng = np.random.default_rng(4)
    area, age, exposure = rng.integers(4, size=rows), rng.integers(18, 80, rows), rng.uniform(0.1, 1, rows)
    x = rng.normal(size=rows)
    claims = rng.poisson(exposure * np.exp(-0.5 + 0.2 * area - 0.01 * age + 0.3 * x))
    columns = {"area": np.array(list("ABCD"))[area], "sex": rng.choice(["f", "m"], rows), "age": age, "x": x}
    cost = np.exp(6 + 0.5 * x + rng.normal(size=rows))
    return pl.DataFrame(columns | {"exposure": exposure, "claims": claims, "cost": cost})


@pytest.fixture(scope="session")
def short():
    return _portfolio(600)


@pytest.fixture(scope="session")
def long():
    """Enough rows to be pooled and thinned."""
    return _portfolio(300_000)


@pytest.fixture(scope="session")
def frequency(short):
    return rf.glm("claims ~ area + age + x", short, family="poisson", exposure="exposure")


@pytest.fixture(scope="session")
def long_frequency(long):
    return rf.glm("claims ~ area + age + x", long, family="poisson", exposure="exposure")
