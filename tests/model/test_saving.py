import json
from pathlib import Path

import numpy as np
import pytest
from model.policies import fit, policies

import ratefit as rf

DATA = policies()
# Files that released versions wrote, and what the original models predicted. Add to them; never write them anew.
SAVED = Path(__file__).with_name("saved")
EXPECTED = json.loads((SAVED / "expected.json").read_text(encoding="utf-8"))


@pytest.fixture
def path(tmp_path):
    fit("poisson", DATA).save(tmp_path / "model.json")
    return tmp_path / "model.json"


@pytest.mark.parametrize("name", EXPECTED["predictions"])
def test_a_file_of_an_earlier_release_predicts_as_it_did(name):
    m = rf.load(SAVED / name)
    limits = m.predict_interval(EXPECTED["new"])
    for column, values in EXPECTED["predictions"][name].items():
        found = m.predict(EXPECTED["new"], type="original") if column == "original" else limits[column]
        np.testing.assert_allclose(found, values, rtol=1e-10)
    assert m.formula in m.summary()


def test_a_file_holds_no_rows(tmp_path):
    sizes = []
    for data in (DATA, policies(8_000)):
        rf.lm("sqrt(premium) ~ area + ns(value, 3)", data).save(tmp_path / "model.json")
        text = (tmp_path / "model.json").read_text(encoding="utf-8")
        sizes.append(len(text))
        assert "policy" not in text
        assert sum(repr(value) in text for value in data["value"]) <= 4  # its least, its greatest and two knots
    assert sizes[1] < 1.05 * sizes[0]


@pytest.mark.parametrize(
    "call",
    [
        lambda m: m.predict(),
        lambda m: m.predict_interval(),
        lambda m: m.contributions(),
        lambda m: m.model_matrix(),
        lambda m: m.residuals(),
        lambda m: m.augment(),
        lambda m: m.vcov("HC1"),
        lambda m: m.tidy(cluster="area"),
        lambda m: m.update(". ~ . + count"),
    ],
)
def test_a_loaded_model_says_what_needs_the_data(path, call):
    with pytest.raises(rf.RatefitError, match="needs the fitted data, which is not part of a saved model"):
        call(rf.load(path))


@pytest.mark.parametrize(
    "content", [b"", b"[1]", b'{"format": "other"}', b"a,b\n1,2\n", b"\xff\xfe\x00", b"[" * 10**5], ids=len
)
def test_a_foreign_file_is_refused(path, content):
    path.write_bytes(content)
    with pytest.raises(rf.RatefitError, match="model.json is not a saved ratefit model"):
        rf.load(path)


def test_a_file_that_is_missing_or_cut_short_is_refused(path):
    path.write_bytes(path.read_bytes()[:-200])
    for name, message in ((path, "cut short"), (path.with_name("none.json"), "Cannot read"), (None, "name of a file")):
        with pytest.raises(rf.RatefitError, match=message):
            rf.load(name)


def test_damage_to_any_part_is_noticed(path):
    document = json.loads(path.read_bytes())
    spoilt = [document | {"beta": [value + 1e-9 for value in document["beta"]]}]
    for key in document.keys() - {"format", "version"}:
        spoilt += [document | {key: "?"}, {name: value for name, value in document.items() if name != key}]
    for damaged in spoilt:
        path.write_text(json.dumps(damaged))
        with pytest.raises(rf.RatefitError, match="model.json is damaged"):
            rf.load(path)


def test_a_file_may_be_laid_out_afresh(path):
    expected = rf.load(path).coef
    path.write_text(json.dumps(json.loads(path.read_bytes()), indent=2, sort_keys=True), newline="\r\n")
    assert rf.load(path).coef == expected


def test_a_later_version_asks_for_an_upgrade(path):
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"version": 2}))
    with pytest.raises(rf.RatefitError, match="format version 2.*Upgrade"):
        rf.load(path)


@pytest.mark.parametrize("opened", [str, rf.read], ids=["by path", "as a frame"])
def test_saving_never_overwrites_the_data(tmp_path, opened):
    DATA.write_csv(source := tmp_path / "policies.csv")
    before = source.read_bytes()
    with pytest.raises(rf.RatefitError, match="would be overwritten"):
        fit("lm", opened(source)).save(source)
    assert source.read_bytes() == before
    assert list(tmp_path.iterdir()) == [source]


def test_saving_replaces_an_earlier_model_of_any_name(tmp_path):
    for kind in ("lm", "poisson"):
        fit(kind, DATA).save(tmp_path / "frequency.model")
    assert rf.load(tmp_path / "frequency.model").family == "poisson"
