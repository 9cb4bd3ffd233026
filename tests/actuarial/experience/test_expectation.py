import numpy as np
import polars as pl
import pytest

import ratefit as rf

RATES = {"sex": ["F", "F", "M", "M"], "age": [60, 61] * 2, "qx": [0.1, 0.2, 0.3, 1.0]}
TABLE = rf.read_table(RATES, keys="sex", age_basis="nearest")
ROWS = pl.DataFrame({"sex": ["M", "F"], "age_nearest": [60, 61], "initial_exposure": [2.0, 0.5]})


@pytest.mark.parametrize(
    ("kind", "wanted"),
    [("initial", 0.6), ("central", -2 * np.log(0.7)), ("initial_monthly", 24 * (1 - 0.7 ** (1 / 12)))],
)
def test_the_kind_of_exposure_sets_the_rate(kind, wanted):
    named = rf.expected(ROWS.rename({"initial_exposure": f"{kind}_exposure"}), TABLE)
    plain = ROWS.rename({"initial_exposure": "e", "age_nearest": "x", "sex": "gender"})
    stated = rf.expected(plain, TABLE, exposure="e", kind=kind, age="x", age_basis="nearest", keys={"sex": "gender"})
    assert named["expected"][0] == stated["expected"][0] == pytest.approx(wanted)


@pytest.mark.parametrize("basis", ["last", "nearest", "exact"])
@pytest.mark.parametrize(
    ("kind", "period"), [("central", "policy_year"), ("initial", "policy_year"), ("initial", "policy_quarter")]
)
def test_lives_that_follow_the_table_meet_it_after_grouping_and_a_file(tmp_path, basis, kind, period):
    """Gompertz lives on an even lattice of entry ages and chances, so there is next to no sampling error."""
    size = 17_711
    ages, chances = 80 + 10 * (np.arange(size) + 0.5) / size, (np.arange(size) * 10_946 % size + 0.5) / size
    lifetime = 10 * np.log(1 - np.log(chances) / np.exp((ages - 88) / 10))
    lives = {"age": ages, "time": np.minimum(lifetime, 4), "died": lifetime < 4}
    whole = np.arange(70, 105)
    table = rf.read_table({"age": whole, "lx": np.exp(-np.exp((whole - 88) / 10))}, age_basis="exact")
    options = {"status": "died", "target": True, "duration": "time", "unit": "years", "entry_age": "age"}
    rows = rf.expose(lives, policy=None, **options, age_basis=basis, period=period, kind=kind)
    rf.group(rows, f"age_{basis}", rows.columns[-2:]).write_csv(tmp_path / "cells.csv")
    cells = rf.expected(tmp_path / "cells.csv", table.on_basis(basis))
    assert cells["actual"].sum() / cells["expected"].sum() == pytest.approx(1, abs=0.005)


def test_select_rates_give_way_to_ultimate_ones():
    wide = {"x": [40, 41], "1": [0.1, 0.11], "2": [0.2, 0.21], "u": [0.3, 0.31]}
    table = rf.read_table(wide, issue_age="x", qx=["1", "2"], ultimate="u", age_basis="last")
    rows = pl.DataFrame({"age_last": [41, 41, 42, 42, 43], "policy_year": [1, 2, 2, 3, 9], "initial_exposure": 1.0})
    assert rf.expected(rows, table)["expected"].to_list() == [0.11, 0.2, 0.21, 0.3, 0.31]
    with pytest.raises(rf.RatefitError, match="no rate for age 42, policy year 1"):
        rf.expected(rows.with_columns(policy_year=1), table)
    lapses = rf.read_table({"policy_year": [1, 2], "qx": [0.2, 0.1]})
    assert rf.expected(rows[:2], lapses)["expected"].to_list() == [0.2, 0.1]
    with pytest.raises(rf.RatefitError, match="no rate for policy year 3; policy year 9"):
        rf.expected(rows, lapses)


def test_numbered_keys_match_whatever_their_type():
    table = rf.read_table({"band": [1, 2], "age": [60, 60], "qx": [0.1, 0.2]}, keys="band", age_basis="last")
    rows = {"band": [2.0, 1.0], "age_last": [60, 60], "initial_exposure": [1, 1]}
    assert rf.expected(rows, table)["expected"].to_list() == [0.2, 0.1]


def test_improvement_compounds_from_the_base_year():
    def factors(improvement, year):
        improved = rf.expected(ROWS, TABLE, improvement=improvement, base_year=2000, year=year)
        return (improved["expected"] / rf.expected(ROWS, TABLE)["expected"]).to_list()

    assert factors(0.02, 2003) == pytest.approx([0.98**3] * 2)
    assert factors(rf.read_improvement({"age": [60, 61], "rate": [1, 2]}, per=100), 1998) == pytest.approx(
        [0.99**-2, 0.98**-2]
    )
    wide = {"age": [60, 61], "2000": [0.05, 0.06], "2001": [0.01, 0.02], "2002+": [0.03, 0.04]}
    scale = rf.read_improvement(wide, rate=["2000", "2001", "2002+"])
    assert factors(scale, 2004) == pytest.approx([0.99 * 0.97**3, 0.98 * 0.96**3])
    assert factors(scale, 2001.5) == pytest.approx([0.99 * 0.97**0.5, 0.98 * 0.96**0.5])
    assert factors(scale, 1999) == pytest.approx([1 / 0.95, 1 / 0.94])
    for lacking, year in ((scale, 1998), (rf.read_improvement({"age": [61], "year": [2001], "rate": [0.01]}), 2001)):
        with pytest.raises(rf.RatefitError, match="lacks rates for age 60"):
            factors(lacking, year)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (ROWS.with_columns(age_nearest=pl.Series([59, 61])), {}, r"no rate for sex M, age 59 \(1 row\)"),
        (ROWS.with_columns(sex=pl.Series(["m", None])), {}, "no sex 'm', None"),
        (ROWS.drop("sex"), {}, "by 'sex', which the data lacks"),
        (ROWS.rename({"age_nearest": "age_last"}), {}, r"table.on_basis\('last'\)"),
        (ROWS.rename({"age_nearest": "age"}), {}, "with age=, and state age_basis="),
        (ROWS.rename({"age_nearest": "age"}), {"age": "age"}, "State age_basis="),
        (ROWS.rename({"initial_exposure": "e"}), {"exposure": "e"}, "State kind="),
        (ROWS, {"exposure": "initial_exposure", "kind": "central"}, "contradicts"),
        (ROWS.with_columns(central_exposure=1.0), {}, "more than one"),
        (ROWS.with_columns(central_exposure=1.0, age_nearest=61), {"kind": "central"}, "rate is 1 for sex M, age 61"),
        (ROWS.with_columns(age_nearest=60.5), {}, "not a whole number"),
        (ROWS.with_columns(expected=1), {}, "name="),
        (ROWS, {"improvement": 0.01}, "base_year="),
        (ROWS, {"improvement": 0.01, "base_year": 2000}, "needs year="),
        (ROWS, {"improvement": 1.5, "base_year": 2000, "year": 2001}, "0.015 for 1.5%"),
    ],
)
def test_nothing_is_guessed(rows, options, message):
    with pytest.raises(rf.RatefitError, match=message):
        rf.expected(rows, TABLE, **options)
