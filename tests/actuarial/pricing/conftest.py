import datetime

import numpy as np
import polars as pl
import pytest

import ratefit as rf

AWKWARD = [
    "=1+1",
    "O'Neil",
    "A*",
    "AB",
    "ab",
    "ab ",
    "007",
    "7",
    "?",
    'say "hi"',
    "a\\b",
    "é中",
    "${x}",
    "<r>x</r>",
    "~",
]


def simulated(rows, seed):
    rng = np.random.default_rng(seed)

    def gappy(values):
        return pl.Series(values).scatter(np.flatnonzero(rng.random(rows) < 0.1), None)

    return pl.DataFrame(
        {
            "area": rng.choice(list("ABCD"), rows, p=[0.2, 0.2, 0.4, 0.2]),
            "home": rng.choice(list("ABCD"), rows),
            "fuel": rng.choice(["diesel", "petrol"], rows),
            "odd": rng.choice(AWKWARD, rows),
            "code": rng.choice(["01", "2", "3.5"], rows),
            "age": rng.integers(18, 80, rows),
            "cars": rng.integers(0, 4, rows),
            "value": np.round(rng.lognormal(2, 0.5, rows), 3),
            "share": pl.Series(rng.integers(1, 6, rows) / 10, dtype=pl.Float32),
            "garage": rng.random(rows) < 0.4,
            "start": [datetime.date(2022, 1, 1) + datetime.timedelta(int(d)) for d in rng.integers(0, 6, rows) * 100],
            "colour": gappy(rng.choice(["red", "blue", "grey"], rows)),
            "miles": gappy(rng.integers(1, 30, rows) * 1.0),
            "years": rng.uniform(0.2, 1, rows),
            "claims": rng.poisson(2, rows),
        }
    )


@pytest.fixture(scope="session")
def book():
    return simulated(1500, 1)


@pytest.fixture(scope="session")
def strangers():
    """Policies beyond every fitted range, and with a gap in each column in turn."""
    new = simulated(60, 2).with_columns(years=1.0)
    new = new.with_columns(age=new["age"].scatter([0, 1], [15, 86]), value=new["value"].scatter([2, 3], [0.9, 48.0]))
    return new.with_columns(new[name].scatter(10 + k, None) for k, name in enumerate(new.columns[:-2]))


@pytest.fixture(scope="session")
def motor():
    return rf.datasets.motor(12_000)


@pytest.fixture(scope="session")
def frequency(motor):
    return rf.glm("claims ~ area + fuel + ns(driver_age, 3)", motor, family="poisson", exposure="exposure")


@pytest.fixture(scope="session")
def severity(motor):
    return rf.glm("amount ~ fuel + region + driver_age + year", motor, family="gamma", exposure="claims")
