"""A simulated book of policies with a response for every family, and the forms in which it can be passed."""

from functools import cache

import numpy as np
import polars as pl

import ratefit as rf

EDGES = [0, 0, 700, 701, 2500, 2500, 4100]


@cache
def book(rows=6000, seed=5):
    """The level "Z" is in the last rows alone, and `age` has gaps."""
    rng = np.random.default_rng(seed)
    area, age, value = rng.integers(0, 5, rows), rng.integers(18, 80, rows), rng.lognormal(0, 0.7, rows)
    area[-60:] = 5
    exposure, shape = rng.uniform(0.1, 1, rows), rng.integers(0, 12, rows)
    mean = np.exp(-0.5 + 0.15 * area + ((age - 50) / 40) ** 2 + 0.2 * np.log(value) + 0.4 * (shape > 6))
    claims = rng.poisson(mean * exposure * rng.gamma(2, 0.5, rows))
    return pl.DataFrame(
        {
            "policy": rng.integers(0, rows // 3, rows),
            "area": np.array(list("aBcDeZ"))[area],
            "fuel": rng.choice(["petrol", "diesel"], rows),
            "shape": shape,
            "age": pl.Series(age).scatter(rng.integers(0, rows, 25), None),
            "value": value,
            "year": 2015 + np.arange(rows) * 10 // rows,
            "exposure": exposure,
            "weight": rng.integers(0, 4, rows),
            "claims": claims,
            "claimed": claims > 0,
            "cost": rng.gamma(2 * claims, 50),
            "size": rng.gamma(4, mean / 4),
        }
    )


def slices(frame):
    """Of unequal sizes, with some of one row and some of none."""
    return [frame[a:b] for a, b in zip(EDGES, [*EDGES[1:], frame.height])]


def write_folder(frame, folder):
    """Its files differ in the order of their columns and in the width of their integers."""
    folder.mkdir(exist_ok=True)
    for k, part in enumerate(slices(frame)):
        part = part.select(part.columns[::-1]).cast({pl.Int64: pl.Int32}) if k % 2 else part
        part.write_parquet(folder / f"part-{k}.parquet")
    return folder


def scan_folder(frame, folder, scheduler=None):
    return rf.scan(write_folder(frame, folder), scheduler=scheduler, partition_rows=1000)


def dask_frame(frame):
    import dask.dataframe as dd

    parts = [part.to_pandas() for part in slices(frame)]
    return dd.from_map(lambda part: part, parts, meta=frame.to_pandas()[:0], enforce_metadata=False)


def assert_same_model(found, expected, rel=1e-9):
    assert found.fit is None, "the rows were collected"
    assert (found.formula, found.account, found.cautions) == (expected.formula, expected.account, expected.cautions)
    assert list(found.coef) == list(expected.coef)
    scale = np.nan_to_num(list(expected.se.values()))
    for name in ("coef", "se"):
        own, other = (np.array(list(getattr(model, name).values())) for model in (found, expected))
        assert np.isclose(own, other, rtol=rel, atol=rel * scale, equal_nan=True).all(), (name, own - other)
    assert_same_table(found.glance(), expected.glance(), rel)


def assert_same_table(found, expected, rel=1e-9):
    from polars.testing import assert_frame_equal

    assert_frame_equal(found, expected, rel_tol=rel, abs_tol=rel)
