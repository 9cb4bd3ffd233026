import errno
import os
import warnings

import numpy as np
import polars as pl
import pytest
from book import assert_same_table, book, write_folder

import ratefit as rf
from ratefit.data.parquet_output import ParquetOutput

NEW = book().drop_nulls()


@pytest.fixture(scope="module")
def model():
    return rf.glm("claims ~ area + ns(age, 3) + log(value)", NEW, family="poisson", exposure="exposure")


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def said(work):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        work()
    return [str(each.message) for each in caught]


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_scores_and_cautions_are_those_of_memory_wherever_the_rows_are(partitioned, out):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fitted = NEW.filter(pl.col("age") < 70, pl.col("value") < 5, pl.col("shape") < 10)
        m = rf.glm("claims ~ age + cred(shape) + log(value)", fitted, family="poisson", exposure="exposure")
        expected = m.predict_interval(book(), "prediction", level=0.9).rename({"fit": "prediction"}).fill_nan(None)
    rows = book().cast({"age": pl.Float64})  # as pandas has it, for its gaps
    data = partitioned(rows)
    cautions = said(lambda: rf.score(m, data, out / "scores", interval="prediction", level=0.9))
    assert cautions == [
        *said(lambda: m.predict(book())),
        "No prediction for 25 rows with a gap in a column that the model uses.",
    ]
    assert len(cautions) == 3
    found = pl.read_parquet(out / "scores").with_columns(pl.col("age").fill_nan(None))
    assert_same_table(found, rows.hstack(expected))
    assert os.listdir(out) == ["scores"]


@pytest.mark.parametrize("name", ["scores.parquet", "scores"])
@pytest.mark.parametrize("in_memory", [True, False])
def test_chosen_columns_replace_older_scores(model, in_files, out, name, in_memory):
    rf.score(model, in_files(NEW), out / name)
    data = NEW[:900] if in_memory else in_files(NEW[:900])
    assert rf.score(model, data, out / name, columns="policy", type="link") == 900
    assert_same_table(
        pl.read_parquet(out / name), NEW[:900].select("policy", prediction=model.predict(NEW[:900], type="link"))
    )


def test_one_file_keeps_the_order_of_many_partitions(model, out):
    rf.score(model, rf.scan(NEW.lazy(), partition_rows=400), out / "s.parquet", columns=[])
    assert_same_table(pl.read_parquet(out / "s.parquet"), pl.DataFrame({"prediction": model.predict(NEW)}))


def test_no_rows_give_the_columns(model, in_files, out):
    assert rf.score(model, in_files(NEW[:0]), out / "scores") == 0
    assert pl.read_parquet(out / "scores").columns == [*NEW.columns, "prediction"]


def test_a_plan_gives_premiums(in_files, out):
    plan = rf.rating_plan(rf.glm("claims ~ area + log(value)", NEW, family="poisson", exposure="exposure"))
    new = NEW.with_columns(pl.col("value") * 2)
    data = in_files(new)
    assert said(lambda: rf.score(plan, data, out / "scores")) == said(lambda: plan.predict(new)) != []
    with pytest.warns(rf.RatefitWarning):
        assert np.allclose(pl.read_parquet(out / "scores")["premium"], plan.predict(new), rtol=1e-12)


def test_a_model_of_partitions_scores_on_the_original_scale(in_files, out):
    data = in_files(NEW)
    rf.score(rf.lm("log(size) ~ area", data), data, out / "scores", type="original")
    expected = rf.lm("log(size) ~ area", NEW).predict(NEW, type="original")
    assert np.allclose(pl.read_parquet(out / "scores")["prediction"], expected, rtol=1e-9)


@pytest.mark.parametrize("name", ["scores.parquet", "scores"])
@pytest.mark.parametrize("fault", ["level", "disk", "interrupt"])
def test_a_fault_leaves_the_older_output_alone(model, in_files, out, monkeypatch, name, fault):
    rf.score(model, NEW[:5], out / name)
    before, write = contents(out), pl.DataFrame.write_parquet
    data = in_files(NEW.with_columns(pl.col("area").replace("Z", "new" if fault == "level" else "Z")))

    def failing(frame, file, metadata):
        write(frame, file, metadata=metadata)
        if "Z" in frame["area"]:
            raise OSError(errno.ENOSPC, "No space left") if fault == "disk" else KeyboardInterrupt

    monkeypatch.setattr(pl.DataFrame, "write_parquet", failing)
    words = {"level": "part-6.*'new'", "disk": "Cannot write .*scores.*No space left", "interrupt": None}[fault]
    with pytest.raises(rf.RatefitError if words else KeyboardInterrupt, match=words):
        rf.score(model, data, out / name)
    assert contents(out) == before


def test_what_a_lost_worker_left_is_not_published(model, in_files, out, monkeypatch):
    write = ParquetOutput.write
    monkeypatch.setattr(ParquetOutput, "write", lambda self, frame: [write(self, frame[:1]), write(self, frame)][1])
    rf.score(model, in_files(NEW), out / "scores")
    assert pl.read_parquet(out / "scores").height == NEW.height


@pytest.mark.parametrize("form", [str, rf.scan])
@pytest.mark.parametrize(
    ("data", "path"),
    [
        ("book", "book"),
        ("book", "book/scores"),
        ("book", "link/s.parquet"),
        ("book", "book/part-1.parquet"),
        ("book/*.parquet", "book/s.parquet"),
        ("book/**/*.parquet", "book/scores"),
        ("book/part-1.parquet", "link/part-1.parquet"),
        ("book/part-1.parquet", "book"),
    ],
)
def test_never_over_or_inside_an_input(model, tmp_path, monkeypatch, form, data, path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "link").symlink_to(write_folder(NEW, tmp_path / "book"))
    before = contents(tmp_path)
    with pytest.raises(rf.RatefitError, match="one of the inputs"):
        rf.score(model, form(data), path)
    assert contents(tmp_path) == before


def test_other_files_are_not_replaced(model, out):
    NEW.write_parquet(out / "book.parquet")
    for data, path, words in [
        (pl.scan_parquet(out / "book.parquet"), out / "book.parquet", "does not hold earlier scores"),
        (NEW, out, "holds book.parquet"),
        (NEW, out / "s.csv", "End the name in .parquet"),
        (NEW, out / "none" / "s.parquet", "Cannot write"),
    ]:
        with pytest.raises(rf.RatefitError, match=words):
            rf.score(model, data, path)
    assert os.listdir(out) == ["book.parquet"]


def test_predictions_come_back_if_they_fit_the_budget(model, in_files, monkeypatch):
    data = in_files(NEW)
    assert np.allclose(model.predict(data), model.predict(NEW), rtol=1e-12)
    assert_same_table(model.predict_interval(data), model.predict_interval(NEW))
    monkeypatch.setenv("RATEFIT_MEMORY", "40KB")
    with pytest.raises(rf.RatefitError, match=r"5,975 rows.*rf\.score"):
        model.predict(data)


@pytest.mark.parametrize("method", ["predict", "predict_interval", "augment", "residuals"])
def test_fitted_rows_in_partitions_point_to_score(in_files, method):
    with pytest.raises(rf.RatefitError, match=r"rf\.score"):
        getattr(rf.lm("size ~ area", in_files(NEW)), method)()


@pytest.mark.parametrize("form", [str, rf.scan])
def test_a_model_is_not_saved_over_one_of_its_files(tmp_path, form):
    for k in range(2):
        NEW.write_parquet(tmp_path / f"{k}.json")
    with pytest.raises(rf.RatefitError, match="one of the inputs"):
        rf.lm("size ~ area", form(tmp_path / "*.json")).save(tmp_path / "1.json")


def test_a_cluster_writes_only_a_folder(model, client, tmp_path, out):
    with pytest.raises(rf.RatefitError, match="the output is a folder"):
        rf.score(model, rf.scan(write_folder(NEW, tmp_path / "book"), scheduler=client), out / "s.parquet")
    assert not os.listdir(out)
