import datetime
import io
import socket
from pathlib import Path

import polars as pl
import pytest
from book import assert_same_table, book, write_folder

FILES = " ".join(f"parts/part-{k}.parquet" for k in range(7))
FIT = "'claims ~ area + ns(value, 3)' --family poisson --exposure exposure"


@pytest.fixture(autouse=True)
def files(ratefit, monkeypatch):
    """parts/ passes the budget, and whole.parquet, of the same rows, does not."""
    frame = book().with_columns(start=pl.lit(datetime.date(2020, 1, 1)) + pl.duration(days=pl.col("age")))
    write_folder(frame, Path("parts"))
    frame.write_parquet("whole.parquet")
    monkeypatch.setenv("RATEFIT_MEMORY", "400KB")
    monkeypatch.setattr("ratefit.data.sources.PARTITION_ROWS", 2000)


@pytest.mark.parametrize("data", ["parts", "'parts/*.parquet'", FILES])
def test_fit_and_predict_as_on_one_file(ratefit, data):
    expected = ratefit(f"fit whole.parquet {FIT} --json").json
    assert ratefit(f"fit {data} {FIT} --json --save m.json").json["coef"] == pytest.approx(expected["coef"], rel=1e-9)
    ratefit("predict m.json whole.parquet -o expected.parquet")
    for output in ("scores", "scores.parquet"):
        assert "Wrote 6,000 rows" in ratefit(f"predict m.json {data} -o {output}").err
        assert_same_table(pl.read_parquet(output), pl.read_parquet("expected.parquet"))
    texts = [ratefit(f"predict m.json {each}").out for each in (data, "whole.parquet")]
    assert_same_table(*(pl.read_csv(io.StringIO(text)) for text in texts))


@pytest.mark.parametrize("data", ["parts", FILES])
def test_describe_as_on_one_file(ratefit, data):
    rest = "area start 'value - mean(value)' 'cut(shape, c(-1, 5, 20))' --by fuel --repeats weight --json"
    rest += " --where 'size > median(size)'"
    found, expected = (ratefit(f"describe {each} {rest}").json for each in (data, "whole.parquet"))
    assert_same_table(pl.DataFrame(found.pop("numbers")), pl.DataFrame(expected.pop("numbers")))
    assert found == expected


def test_describe_leaves_out_a_column_of_too_many_levels(ratefit, monkeypatch):
    monkeypatch.setattr("ratefit.cli.frequencies.MOST_CELLS", 3)
    found = ratefit("describe parts area fuel --json").json
    assert [each["variable"] for each in found["text"]] == ["fuel"]
    assert "Left out 'area'" in found["cautions"][0]


def test_refusals(refusal, model):
    assert "one of the inputs" in refusal(f"fit parts {FIT} --save parts/part-1.parquet")
    assert "one of the inputs" in refusal("predict model.json parts -o parts/scores.csv")
    assert "The formula is missing" in refusal(f"fit {FILES}")
    assert "quotation marks" in refusal("fit parts claims + area")
    assert "reader's options" in refusal(f"fit parts {FIT} --decimal ,")
    assert "no column 'years'" in refusal("predict model.json parts -o scores")
    assert "Name a folder" in refusal("predict model.json parts --scheduler ''")
    assert "address is empty" in refusal("describe parts --scheduler ''")


def test_an_unreachable_scheduler_is_named(refusal, monkeypatch):
    monkeypatch.setattr("ratefit.partitions.cluster.CONNECT_SECONDS", 0.2)
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{held.getsockname()[1]}"
    assert address in refusal(f"fit parts {FIT} --scheduler {address} --save m.json")


def test_on_a_cluster_and_the_client_is_closed(ratefit, refusal, client):
    def clients():
        return {each for each in type(client)._instances if each.status == "running"}

    before, there = clients(), f"--scheduler {client.scheduler.address}"
    found = ratefit(f"fit parts {FIT} --json --save m.json {there}").json
    assert found["deviance"] == pytest.approx(ratefit(f"fit whole.parquet {FIT} --json").json["deviance"], rel=1e-9)
    ratefit(f"predict m.json parts -o scores {there}")
    assert pl.read_parquet("scores")["prediction"].sum() == pytest.approx(book()["claims"].sum())
    assert ratefit(f"describe parts area --where 'claims >= 0' --json {there}").json["rows"] == 6000
    assert "no column" in refusal(f"fit parts y~x {there}")
    assert clients() == before


def test_a_large_csv_file_is_read_in_partitions(ratefit, monkeypatch):
    pl.read_parquet("whole.parquet").write_csv("large.csv", separator=";", decimal_comma=True)
    expected = ratefit(f"fit whole.parquet {FIT} --json --save m.json").json
    monkeypatch.setenv("RATEFIT_MEMORY", "100KB")
    assert "is read whole" in ratefit("predict m.json large.csv -o scores.csv").err
    monkeypatch.setattr("ratefit.data.reading.opening._open", None)
    assert ratefit(f"fit large.csv {FIT} --json --decimal ,").json["coef"] == pytest.approx(expected["coef"], rel=1e-9)
    assert ratefit("describe large.csv value --json").json["rows"] == 6000
    ratefit("predict m.json large.csv -o scores.parquet")
    assert pl.read_parquet("scores.parquet")["prediction"].sum() == pytest.approx(book()["claims"].sum())
