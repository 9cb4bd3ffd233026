"""No formula, saved file or study can run code. Each attempt would, if it ran, make a file in the test's folder."""

import json
import pickle
import re
from contextlib import suppress
from pathlib import Path

import pytest
from fuzzing.documents import MODELS, PLANS, saved, write
from fuzzing.formulas import frame

import ratefit as rf
from ratefit.study.wording import toml_value

pytestmark = pytest.mark.filterwarnings("ignore::ratefit.RatefitWarning")
CODE = [
    "open('ran', 'w')",
    "I(__import__('pathlib').Path('ran').touch())",
    "I(x.tofile('ran'))",
    "eval(\"open('ran', 'w')\")",
    "I((lambda: open('ran', 'w'))())",
    "{open('ran', 'w')}",
    "`open('ran', 'w')`",
    "base::file.create('ran')",
    "log(x, __class__ = open('ran', 'w'))",
]


@pytest.fixture(autouse=True)
def nothing_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("code", CODE)
def test_in_a_formula_or_an_option(code):
    for formula in (f"y ~ {code}", f"{code} ~ x"):
        with pytest.raises(rf.RatefitError):
            rf.glm(formula, frame(), family="poisson")
    for option in ("where", "weights", "exposure", "repeats", "link"):
        with pytest.raises(rf.RatefitError):
            rf.glm("y ~ x", frame(), family="poisson", **{option: code})


def with_code(value, code):
    """Each version of a document that has the code in place of one text or key, wherever that occurs."""
    text = json.dumps(value)
    for old in sorted(set(text.split('"')[1::2])):
        yield json.loads(text.replace(f'"{old}"', json.dumps(code)))


@pytest.mark.parametrize("make", [MODELS[0], PLANS[1]], ids=["model", "plan"])
def test_in_any_text_of_a_saved_file(make, tmp_path):
    predicted = 0
    for document in with_code(json.loads(saved(make)), CODE[0]):
        with suppress(rf.RatefitError):
            loaded = rf.load(write(document, tmp_path / "changed.json"))
            loaded._repr_html_()
            predicted += len(loaded.predict(frame()))
    assert predicted


def test_a_pickle_is_not_opened(tmp_path):
    class Toucher:
        def __reduce__(self):
            return Path.touch, (Path("ran"),)

    (tmp_path / "model.json").write_bytes(pickle.dumps(Toucher()))
    with pytest.raises(rf.RatefitError, match="not a saved ratefit model"):
        rf.load(tmp_path / "model.json")


@pytest.mark.parametrize(
    ("data", "model"),
    [
        ("where = CODE", ""),
        ("derive = { z = CODE }", ""),
        ("read = { encoding = CODE }", ""),
        ("", "weights = CODE"),
        ("", "family = CODE"),
        ("", "candidates = CODE"),
    ],
)
def test_in_a_study(data, model, tmp_path):
    frame().select("x", "y").write_csv(tmp_path / "d.csv")
    text = f'version = 1\nkind = "regression"\n[data]\nfile = "d.csv"\n{data}\n[models.m]\nformula = "y ~ x"\n{model}'
    (tmp_path / "study.toml").write_text(text.replace("CODE", toml_value(CODE[0])))
    with pytest.raises(rf.RatefitError, match="open"):
        rf.run_study(tmp_path / "study.toml", progress=False)


def test_the_source_has_no_means_to_run_text():
    means = r"(?<![\w.])(eval|exec|compile|__import__)\(|(import|from) (pickle|marshal|shelve|subprocess|runpy)\b"
    sources = {path: path.read_text(encoding="utf-8") for path in Path(rf.__file__).parent.rglob("*.py")}
    found = {(path.name, match[0]) for path, text in sources.items() for match in re.finditer(means, text)}
    # Only the process's own partitions are pickled: to a file with no name, or to be exchanged. No input is unpickled.
    assert found <= {("spill.py", "import pickle"), ("parts.py", "import pickle")}
