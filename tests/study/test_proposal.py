"""Leaks are given names that tell nothing, so that only their values can give them away."""

import tomllib
from contextlib import suppress

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import ratefit as rf
from ratefit.data.reading import ReadOptions
from ratefit.study.proposal import start_study

pytestmark = pytest.mark.filterwarnings("ignore::ratefit.RatefitWarning")
RNG = np.random.default_rng(2)
MOTOR = rf.datasets.motor(8_000)


@pytest.fixture
def propose(tmp_path, reported):
    """The proposed study, which has been run, and the reason for each column that was left out."""

    def propose(frame, **options):
        frame.write_parquet(tmp_path / "d.parquet")
        (tmp_path / "s.toml").unlink(missing_ok=True)
        notes = start_study(tmp_path / "d.parquet", tmp_path / "s.toml", ReadOptions(), **options)
        try:
            rf.run_study(tmp_path / "s.toml", progress=False)
        except rf.RatefitError as error:
            pytest.fail(f"{error}\n{(tmp_path / 's.toml').read_text('utf-8')}")
        left_out = dict(note.split(" ", 3)[2:] for note in notes if note.startswith("Left out"))
        return tomllib.loads((tmp_path / "s.toml").read_text(encoding="utf-8")), left_out

    return propose


def test_a_tariff_leaves_out_identifiers_and_leaks(propose):
    claimed = pl.col("claims") > 0
    leaks = {
        "a": claimed,
        "b": pl.when(claimed).then(pl.lit("garage")),
        "c": pl.col("amount") * pl.Series(RNG.random(MOTOR.height)),
        "d": claimed & pl.Series(RNG.random(MOTOR.height) < 0.2),
        "e": pl.col("exposure").log(),
        "f": pl.int_range(pl.len()).shuffle(1),
        "g": pl.int_range(pl.len()).cast(pl.String) + "x",
        "h": pl.col("area").str.to_lowercase(),
    }
    study, left_out = propose(MOTOR.with_columns(**leaks))
    truths = {"expected_claims", "expected_amount", "expected_severity"}
    assert set(left_out) == {*leaks, *truths, "policy_id", "year"}
    assert all("gives the outcome away" in left_out[name] for name in "abcd")
    assert (study["kind"], study["consistency"], study["split"]["group"]) == ("tariff", "year", "policy_id")
    assert [(m["formula"], m["family"], m["exposure"]) for m in study["models"].values()] == [
        ("claims ~ 1", "poisson", "exposure"),
        ("amount ~ 1", "gamma", "claims"),
    ]


def test_a_column_with_one_value_for_all_in_force_leaks_but_a_strong_predictor_does_not(propose):
    risky = RNG.random(3_000) < 0.3
    time = RNG.exponential(np.where(risky, 2, 20))
    gone = time < 5
    market = np.where(gone, RNG.normal(size=3_000).round(1), 0.3)
    lapse = gone & (RNG.random(3_000) < 0.7)
    study, left_out = propose(pl.DataFrame({"duration": time.clip(max=5), "x": market, "z": risky, "lapse": lapse}))
    assert list(left_out) == ["x"]
    assert (study["models"]["model"]["exposure"], study["models"]["model"]["candidates"]) == ("duration", ["z"])


def test_forms_of_an_amount_leak(propose):
    sizes = MOTOR.filter(claims=1).select("area", "amount", u=pl.col("amount").log(), v=pl.col("amount") > 2_000)
    study, left_out = propose(sizes)
    assert (list(left_out), study["models"]["model"]["family"]) == (["u", "v"], "gamma")


@pytest.mark.parametrize(("name", "leaks"), [("x", False), ("age", False), ("rank", True)])
def test_the_ages_of_a_life_table_are_no_leak(propose, name, leaks):
    ages = np.arange(100)
    table = pl.DataFrame({name: ages, "lx": 1e5 * np.exp(-((ages / 80) ** 4))})
    study, left_out = propose(table, response="lx")
    assert (name in left_out, study["models"]["model"].get("candidates", [])) == (leaks, [] if leaks else [name])


def test_a_claims_file_is_attached(propose, sources):
    study, left_out = propose(rf.read(sources / "policies.csv").drop("amount"), claims=sources / "claims.csv")
    assert (study["claims"]["on"], study["claims"]["amount"]) == (["policy_id", "year"], "paid")
    assert "gives the outcome away" in left_out["claims"]


def test_expected_claims_make_an_experience_study(propose):
    study, _ = propose(rf.datasets.disability(4_000))
    assert (study["kind"], study["experience"]["expected"]) == ("experience", "standard_claims")


def test_the_users_response_comes_first(propose):
    study, _ = propose(MOTOR.select("area", "vehicle_value", "vehicle_age"), response="vehicle_age")
    assert study["models"]["model"]["formula"] == "vehicle_age ~ 1"


@pytest.mark.parametrize("cumulative", [True, False])
@pytest.mark.parametrize("wide", [True, False])
def test_a_triangle(propose, cumulative, wide):
    cells = pl.DataFrame(
        [(j, 2015 + i, (90 + 7 * i * j % 11) // j) for i in range(6) for j in range(1, 7 - i)],
        ["p", "q", "r"],
        orient="row",
    )
    cells = cells.with_columns(pl.col("r").cum_sum().over("q")) if cumulative else cells
    study, _ = propose(cells.pivot("p", index="q") if wide else cells)
    assert (study["reserve"]["origin"], study["reserve"]["cumulative"]) == ("q", cumulative)


def test_rare_levels_gaps_and_odd_names_run(propose):
    names = {"area": 'a "b"\n[split]', "fuel": "<i>`$x$`\\", "vehicle_value": "Стоимость"}
    rare = pl.when(pl.int_range(pl.len()) < 3).then(pl.lit('it\'s "rare"')).otherwise("area")
    gappy = pl.when(pl.col("policy_id") % 9 > 0).then(pl.col("fuel", "vehicle_value"))
    book = MOTOR.with_columns(gappy, area=rare, **{"same\nkind = 1": 1}).rename(names)
    study, _ = propose(book)
    assert len(study["models"]["frequency"]["candidates"]) == 7


NAMES = ["claims", "amount", "exposure", "id", "year", "x", "lapse", "duration", "count", "expected", "zone"]
CELLS = [
    st.integers(0, 1),
    st.integers(0, 4),
    st.integers(-5, 99),
    st.sampled_from([0, 0.25, 1.5, 700.0]),
    st.sampled_from("abc"),
]


@settings(
    max_examples=40, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck), phases=[Phase.generate]
)
@given(st.data())
def test_whatever_is_proposed_runs(propose, data):
    rows, columns = data.draw(st.integers(3, 25)), {}
    for name in data.draw(st.lists(st.sampled_from(NAMES), min_size=1, max_size=5, unique=True)):
        cells = data.draw(st.sampled_from(CELLS))
        cells = cells | st.none() if data.draw(st.integers(0, 3)) == 3 else cells
        columns[name] = data.draw(st.lists(cells, min_size=rows, max_size=rows))
    with suppress(rf.RatefitError):
        propose(pl.DataFrame(columns, strict=False))
