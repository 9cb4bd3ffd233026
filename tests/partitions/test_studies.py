import warnings

import polars as pl
import pytest
from book import assert_same_model, book, write_folder

import ratefit as rf
from ratefit.data.reading import ReadOptions
from ratefit.study.file import parse_study
from ratefit.study.proposal import start_study
from ratefit.study.streaming import obstacle

STUDY = """
version = 1
kind = "regression"
[data]
file = "parts"
where = ["age > 19", "relative < quantile(relative, 0.99)"]
derive = { relative = "value / mean(value)", band = "cut(shape, c(-1, 2, 9, 20))" }
[split]
time = "year"
test_from = 2023
[models.frequency]
formula = "claims ~ band + log(relative)"
family = "poisson"
exposure = "exposure"
candidates = ["area", "fuel"]
"""


@pytest.fixture
def study(tmp_path, monkeypatch):
    """Runs the study with some of its text replaced. parts/ passes the budget, and whole.parquet does not."""
    write_folder(book(), tmp_path / "parts")
    book().write_parquet(tmp_path / "whole.parquet")
    monkeypatch.setenv("RATEFIT_MEMORY", "400KB")
    monkeypatch.setattr("ratefit.data.sources.PARTITION_ROWS", 4000)

    def run(*changes, scheduler=None):
        text = STUDY
        for old, new in changes:
            text = text.replace(old, new)
        (tmp_path / "study.toml").write_text(text)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", rf.RatefitWarning)
            return rf.run_study(tmp_path / "study.toml", progress=False, scheduler=scheduler)

    return run


@pytest.fixture
def reported(monkeypatch):
    calls = []
    monkeypatch.setattr("ratefit.study.job.report", lambda _, path, **options: (calls.append(options), path.touch()))
    return calls


WHOLE = ('"parts"', '"whole.parquet"')
NO_SPLIT = ('[split]\ntime = "year"\ntest_from = 2023', "")
AT_RANDOM = ('time = "year"\ntest_from = 2023', "train = 0.7")


@pytest.mark.parametrize(("data", "split"), [('"parts"', "test_from = 2023"), ('"parts/*.parquet"', "train = 0.62")])
def test_the_same_models_rows_and_cautions_as_in_memory(study, reported, data, split):
    how = ("test_from = 2023", split)
    found, expected = study(('"parts"', data), how), study(WHOLE, how)
    assert_same_model(found.models["frequency"], expected.models["frequency"])
    assert found.cautions == expected.cautions
    assert any("held-out rows with a level of area" in caution for caution in found.cautions)
    own, other = reported
    assert pl.concat(own["test"].partitions(["size"]).each(lambda part: part["size"])).equals(other["test"]["size"])
    for step, wanted in zip(own["provenance"].steps, other["provenance"].steps, strict=True):
        assert (step.reason, step.rows, step.totals) == (wanted.reason, wanted.rows, pytest.approx(wanted.totals))


def test_a_tariff_gets_its_plan_and_report(study):
    result = study(('"regression"', '"tariff"'))
    assert {"plan.json", "tariff.xlsx", "report.html"} <= {file.name for file in result.files}
    assert "Not meeting age" in result.report.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (AT_RANDOM, r"\[split\] at random"),
        (("[split]", '[claims]\nfile = "whole.parquet"\non = "policy"\namount = "cost"\n[split]'), r"\[claims\] needs"),
        (("[data]", 'consistency = "year"\n[data]'), "consistency needs"),
        (('candidates = ["area", "fuel"]', 'penalty = { group = "policy" }'), "Give it a strength"),
        (("claims ~", "claim ~"), "no column 'claim'"),
        (("age > 19", "aeg > 19"), "no column 'aeg'"),
    ],
)
def test_what_cannot_run_is_refused_before_any_reading(study, monkeypatch, tmp_path, change, words):
    monkeypatch.setattr("ratefit.data.scanning.parquet._Piece.read", None)
    with pytest.raises(rf.RatefitError, match=words):
        study(change)
    assert not (tmp_path / "study-results").exists()


def test_one_large_file_is_read_whole_only_if_the_study_needs_it(study, reported, monkeypatch):
    monkeypatch.setenv("RATEFIT_MEMORY", "100KB")
    assert study(WHOLE, AT_RANDOM).models["frequency"].fit is not None
    assert study(WHOLE, NO_SPLIT).models["frequency"].fit is None


def test_a_small_folder_can_do_all_that_a_file_can(study, reported, monkeypatch):
    monkeypatch.delenv("RATEFIT_MEMORY")
    found, expected = study(AT_RANDOM), study(WHOLE, AT_RANDOM)
    assert found.models["frequency"].coef == pytest.approx(expected.models["frequency"].coef)


def test_on_a_cluster(study, reported, client):
    there = ("[data]", f'scheduler = "{client.scheduler.address}"\n[data]')
    plain = ('candidates = ["area", "fuel"]', "")
    assert_same_model(study(there, plain).models["frequency"], study(WHOLE, plain).models["frequency"])
    with pytest.raises(rf.RatefitError, match="leave out the scheduler"):
        study(AT_RANDOM, scheduler=client.scheduler.address)


@pytest.mark.parametrize("data", ["parts", "parts/*.parquet"])
def test_init_proposes_from_the_first_rows(study, reported, tmp_path, monkeypatch, data):
    monkeypatch.setattr("ratefit.study.proposal.starting.FIRST_ROWS", 1500)
    notes = start_study(tmp_path / data, tmp_path / "first.toml", ReadOptions(), response="claims")
    text = (tmp_path / "first.toml").read_text()
    assert "first 1,500 rows" in notes[0]
    assert f'file = "{data}"' in text
    assert obstacle(parse_study(text)) is None
