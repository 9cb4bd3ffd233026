import numpy as np
import polars as pl
import pytest

from ratefit.formula.keys import distinct_values
from ratefit.formula.values import series_factor
from ratefit.formula.views import text_views


def drawn(values, rows=30_000, dtype=None):
    """The first values are common and the last are rare."""
    chances = 1 / np.arange(1, len(values) + 1) ** 2
    return pl.Series(values, dtype=dtype).gather(
        np.random.default_rng(1).choice(len(values), rows, p=chances / sum(chances))
    )


SHORT = [f"level{k}" for k in range(400)]
LONG = [f"the same long start {k}" for k in range(400)]
COLUMNS = {
    "short": drawn(SHORT),
    "few rows": drawn([None, *SHORT], 500),
    "long": drawn(LONG),
    "rarely long": drawn([*SHORT[:90], *LONG]) + "",
    "empty and padded": drawn(["", "a", "a\0", "\0", "é", "twelve bytes", "twelve byteS"]),
    "equal sums of words": drawn(["aaaaaaaabbbb", "bbbbaaaaaaaa"]),
    "gaps": drawn(["", None, *SHORT]),
    "sliced": drawn(SHORT)[1_234:],
    "chunked": pl.concat([drawn(SHORT)[7:9_000], drawn(SHORT[::-1])[:0], drawn(SHORT[::-1])[3:]], rechunk=False),
    "all different": pl.Series(np.arange(5_000)).cast(pl.String),
    "crowded": drawn(SHORT, 80_000) + pl.Series(np.arange(80_000) % 3_000).cast(pl.String),
    "too many to hash": pl.Series(np.arange(140_000) % 70_000),
    "categorical": drawn(SHORT).cast(pl.Categorical),
    "long integers": drawn([2**62 + k for k in range(300)]),
    "unsigned": drawn([2**64 - 1 - k for k in range(300)], dtype=pl.UInt64),
    "integers with gaps": drawn([0, None, -1, 1]),
    "floats": drawn([0.0, -0.0, np.nan, None, 0.1, np.inf]),
    "no rows": pl.Series([], dtype=pl.String),
}


def assert_exact(series):
    codes, rows = distinct_values(series)
    assert len(rows) == series.n_unique()
    assert series.gather(rows[codes]).equals(series)


@pytest.mark.parametrize("case", COLUMNS)
def test_codes_are_equal_just_where_values_are(case):
    assert_exact(COLUMNS[case])


@pytest.mark.parametrize("case", COLUMNS)
def test_no_hash_collision_merges_values(case, monkeypatch):
    monkeypatch.setattr(pl.Series, "hash", lambda self: pl.Series(np.zeros(len(self), np.uint64)))
    assert_exact(COLUMNS[case])


def test_polars_still_exports_views():
    """Results would be right without them, but slower."""
    with text_views(pl.Series(["skipped", "ab"])[1:]) as (views,):
        assert views.tobytes() == b"\2\0\0\0ab" + bytes(10)


def test_levels_are_ordered_without_regard_to_case_or_locale():
    assert series_factor(pl.Series(["b", "É", "B", None, "a", "Z"])).levels == ("a", "b", "B", "Z", "É")
    assert series_factor(pl.Series([10.0, 1e15 + 1, 2.5, 1e15, np.nan])).levels == (
        "2.5", "10", "1000000000000000", "1000000000000001",
    )  # fmt: skip
