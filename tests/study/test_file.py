import copy
import tomllib
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import ratefit as rf
from ratefit.study.file import parse_study
from ratefit.study.wording import toml_key, toml_value

pytestmark = pytest.mark.filterwarnings("ignore::ratefit.RatefitWarning")

FAULTS = [
    ("tariff", "version = 1", "", "starts with the line version = 1"),
    ("tariff", "version = 1", "version = 2", "Upgrade ratefit"),
    ("tariff", "version = 1", "version = true", "starts with the line version = 1"),
    ("tariff", '"tariff"', '"tarif"', "Did you mean 'tariff'"),
    ("tariff", "family =", "famly =", "[models.frequency] famly is not a known key. Did you mean 'family'"),
    ("tariff", "[split]", "[spilt]", "Did you mean 'split'"),
    ("tariff", "balance = true", "seed = 2", "belongs at the top"),
    ("tariff", 'base = "largest"', 'criterion = "aic"', "belongs under [models.frequency.selection]"),
    ("tariff", '"poisson"', '"poison"', "Did you mean 'poisson'"),
    ("tariff", '"bic"', '"BIC"', "Did you mean 'bic'"),
    ("tariff", "cap = 8000", 'cap = "8000"', '[claims] cap must be a number, not "8000"'),
    ("tariff", "cap = 8000", "cap = nan", "cap must be a finite number"),
    ("tariff", "trend = 0.04", "trend = 4", "trend must be less than 1, not 4"),
    ("tariff", 'amount = "paid"', "", "[claims] amount is missing"),
    ("tariff", 'amount = "paid"', 'amount = "payd"', "Did you mean 'paid'"),
    ("tariff", '"claims.csv"', '"claim.csv"', "There is no file"),
    ("tariff", '"claims.csv"', '"C:\\Users\\claims.csv"', "Write folders with /"),
    ("tariff", '"claims.csv"', '"data\\new.csv"', "Write folders with /"),
    ("tariff", '"claims.csv"', "“claims.csv”", "Use straight quotes"),
    ("tariff", "fuel + year", "fuel + + ", "[models.severity] formula:"),
    ("tariff", "cap = ", "cap =\u00a0", "no-break space"),
    ("tariff", "fuel + year", "feul + year", "Did you mean 'fuel'"),
    ("tariff", "fuel + year", "fuel + lg(year)", "Did you mean 'log'"),
    ("tariff", "fuel + year", "__import__('os')", "There is no function __import__"),
    ("tariff", '"vehicle_age"]', '"vehicle_ag"]', "candidates: The data has no column 'vehicle_ag'"),
    ("tariff", "area + driver_age", "area + s(driver_age)", "cannot take the penalised term"),
    ("tariff", '"gamma"', '"gaussian"', 'needs a family with link = "log"'),
    ("tariff", "[models.severity]", "[models.size]", "[models.frequency] and [models.severity]"),
    ("tariff", "{ year = 2022 }", "{ yaer = 2022 }", "Did you mean 'year'"),
    ("tariff", "area = { E", "vehicle_age = { 3", "only a candidate"),
    ("tariff", '"premium"', '"premuim"', "Did you mean 'premium'"),
    ("tariff", 'segments = "area"', 'segments = "aera"', "Did you mean 'area'"),
    ("regression", "[models.lasso]", '[models."../lasso"]', "cannot name a model's file"),
    ("regression", "[models.lasso]", "[models.LINEAR]", "differ only in case"),
    ("regression", "size = ", "area = ", "no column 'size'"),
    ("regression", "{ size =", '{ area = "1", size =', "already has a column 'area'"),
    ("regression", '"petrol"', '"petrl"', "Did you mean 'petrol'"),
    ("regression", '"year"', '"yr"', "consistency: The data has no column 'yr'"),
    ("regression", 'separator = ";"', 'separator = ";;"', "one character"),
    ("regression", '"size > 100"', '"size < 0"', "No row meets"),
    ("experience", '"smoker",', '"smokes",', "Did you mean 'smoker'"),
    ("experience", 'exposure = "expected"', "", "multiple of the expected claims"),
    ("reserve", "cumulative = true", "", "[reserve] cumulative is missing"),
    ("reserve", "[reserve]", "[plan]\n[reserve]", "belongs to a study of the kind 'tariff'"),
    ("reserve", "[data]", "#" + "x" * 100_000, "at most 100,000 bytes"),
    ("reserve", "[data]", "a." * 20_000 + "a = 1", "full stops"),
    ("reserve", "[data]", "a = " + "[" * 20_000, "nested too deeply"),
]


@pytest.mark.parametrize(("kind", "old", "new", "message"), FAULTS, ids=[each[3] for each in FAULTS])
def test_a_fault_is_named_before_any_fit(edited, monkeypatch, kind, old, new, message):
    monkeypatch.setattr("ratefit.study.job.fitted", pytest.fail)
    path = edited(kind, old, new)
    with pytest.raises(rf.RatefitError) as error:
        rf.run_study(path)
    assert message in str(error.value)
    assert not (path.parent / "results").exists()


def test_all_wrong_keys_are_named_at_once():
    with pytest.raises(rf.RatefitError, match="(?s)seed must be a whole number.*origin is missing.*orign is not"):
        parse_study('version = 1\nkind = "reserve"\nseed = 1.5\ndata.file = "x"\nreserve.orign = "y"')


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_from_notepad(folder, reported, encoding):
    text = 'title = "Réserve à fin d’année"\n' + (folder / "reserve.toml").read_text("utf-8")
    (folder / "reserve.toml").write_text(
        text.replace('"triangle', "'.\\triangle").replace('csv"', "csv'"), encoding, newline="\r\n"
    )
    rf.run_study(folder / "reserve.toml")
    assert reported[0]["title"] == "Réserve à fin d’année"


def test_the_readers_way_out_is_a_key_and_an_unused_column_is_no_obstacle(tmp_path, reported):
    (tmp_path / "d.csv").write_text("y,x,day\n1,1,03/04/2020\n3,2,05/06/2020\n4,3,07/08/2020\n")
    study = 'version = 1\nkind = "regression"\ndata.file = "d.csv"\nmodels.m.formula = "y ~ {}"'
    (tmp_path / "s.toml").write_text(study.format("x"))
    assert rf.run_study(tmp_path / "s.toml").models["m"].coef["x"] == pytest.approx(1.5)
    (tmp_path / "s.toml").write_text(study.format("day"))
    with pytest.raises(rf.RatefitError, match=r'date_order = "dmy" under \[data.read\]'):
        rf.run_study(tmp_path / "s.toml")


def places(document, path=()):
    for key, value in document.items():
        yield (*path, key)
        yield from places(value, (*path, key)) if isinstance(value, dict) else ()


WORDS = ["", "year", "area", "paid", "claims", "life", "born", "1", "1/0", "~", "log(-1)", "gamma", "table.csv", "."]
SCALARS = st.one_of(
    st.sampled_from(WORDS),
    st.text(max_size=6),
    st.integers(-2, 3),
    st.integers(),
    st.floats(),
    st.booleans(),
    st.dates(),
)
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=2)
)
FUZZING = settings(
    max_examples=30, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck), phases=[Phase.generate]
)


@FUZZING
@given(st.data())
def test_any_change_to_a_study_gives_a_result_or_our_error(sources, folder, reported, data):
    kind = data.draw(st.sampled_from(["regression", "tariff", "experience", "reserve"]))
    document = section = copy.deepcopy(tomllib.loads((sources / f"{kind}.toml").read_text("utf-8")))
    *parents, key = data.draw(st.sampled_from(list(places(document))))
    for parent in parents:
        section = section[parent]
    if data.draw(st.integers(0, 4)):
        section[key] = data.draw(VALUES)
    else:
        del section[key]
    lines = [f"{toml_key(key)} = {toml_value(value)}" for key, value in document.items()]
    (folder / "fuzzed.toml").write_text("\n".join(lines), encoding="utf-8")
    with suppress(rf.RatefitError):
        assert rf.run_study(folder / "fuzzed.toml", output=folder / "out", progress=False).report.exists()


@FUZZING
@given(st.binary(max_size=60) | st.text("[]{}=.\"'\\\n ab1#", max_size=40).map(str.encode))
def test_any_other_bytes_give_our_error(tmp_path, content):
    (tmp_path / "s.toml").write_bytes(b'version = 1\nkind = "tariff"\n' + content)
    with pytest.raises(rf.RatefitError):
        rf.run_study(tmp_path / "s.toml")
