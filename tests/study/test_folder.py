import json
from pathlib import Path

import pytest

import ratefit as rf

STUDY = 'version = 1\nkind = "regression"\ndata.file = "in/d.csv"\n'


@pytest.fixture
def run(tmp_path, monkeypatch, reported):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    Path("in/d.csv").write_text("y,x\n1,1\n3,2\n4,3\n")

    def run(*models, output=None, name="s.toml"):
        Path(name).write_text(STUDY + "".join(f'models.{model}.formula = "y ~ x"\n' for model in models))
        return rf.run_study(name, output=output)

    return run


def contents():
    return {file.name: file.read_text("utf-8") for file in Path("s-results").iterdir() if file.name != ".ratefit.json"}


def test_a_run_replaces_and_removes_only_its_own_files(run):
    run("a", "b", "c")
    Path("s-results/notes.txt").write_text("mine")
    Path("s-results/c.json").write_text("edited")
    run("a")
    assert sorted(contents()) == ["a.json", "c.json", "notes.txt", "report.html"]
    assert [contents()[name] for name in ("c.json", "notes.txt", "report.html")] == ["edited", "mine", "report 2"]


@pytest.mark.parametrize(("name", "fault"), [("report.html", "has changed"), ("b.json", "was not written")])
def test_a_file_that_would_be_lost_stops_the_run_before_it_starts(run, reported, name, fault):
    run("a")
    Path("s-results", name).write_text("mine")
    before = contents()
    with pytest.raises(rf.RatefitError, match=fault):
        run("a", "b")
    assert (contents(), len(reported)) == (before, 1)


def test_another_studys_results_are_kept(run):
    run("a")
    with pytest.raises(rf.RatefitError, match="results of another study, s.toml"):
        run("a", name="copy.toml", output="s-results")


@pytest.mark.parametrize("output", [".", "..", "in", "in/d.csv", "s.toml", "link", "in/../in"])
def test_an_output_that_is_or_holds_an_input_is_refused(run, output):
    Path("link").symlink_to("in")
    with pytest.raises(rf.RatefitError, match="is or holds the input"):
        run("a", output=output)


def test_an_output_under_a_file_is_refused(run):
    with pytest.raises(rf.RatefitError, match="not a folder"):
        run("a", output="in/d.csv/results")


def test_the_record_cannot_name_a_file_outside_the_folder(run):
    run("a")
    record = json.loads(Path("s-results/.ratefit.json").read_text("utf-8"))
    Path("kept.html").write_text("report 1")
    record["files"]["../kept.html"] = record["files"]["report.html"]
    Path("s-results/.ratefit.json").write_text(json.dumps(record))
    run("a")
    assert Path("kept.html").exists()


def test_a_failure_in_the_last_stage_changes_nothing(run, monkeypatch):
    run("a")
    before = contents()
    monkeypatch.setattr("ratefit.study.job.report", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run("b")
    assert contents() == before


@pytest.mark.parametrize(
    ("fault", "raised"), [(KeyboardInterrupt, KeyboardInterrupt), (PermissionError, rf.RatefitError)]
)
def test_a_fault_while_files_are_exchanged_is_undone(run, monkeypatch, fault, raised):
    run("a")
    before, replace = contents(), Path.replace

    def failing(source, target):
        if source.parts[-2:] == ("new", "report.html"):
            raise fault
        return replace(source, target)

    with monkeypatch.context() as patch, pytest.raises(raised):
        patch.setattr(Path, "replace", failing)
        run("b")
    assert contents() == before
    run("b")
    assert sorted(contents()) == ["b.json", "report.html"]
