import re

import polars as pl
import pytest
from book import book, scan_folder
from distributed import Client

import ratefit as rf

pytestmark = pytest.mark.filterwarnings("ignore::ratefit.RatefitWarning")


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr("ratefit.reporting.document.Document.figure", lambda *_, **__: None)


def fit(data):
    return rf.glm("claims ~ area", data, family="poisson", exposure="exposure")


def test_a_tariff_is_tested_as_in_memory_on_the_levels_that_it_knows(in_files, tmp_path):
    train = book().filter(pl.col("area") != "Z")
    frequency, severity = fit(train), rf.glm("cost ~ fuel + age", train, family="gamma", exposure="claims")
    tariff, test = rf.Tariff(rf.rating_plan(frequency, severity), frequency, severity), book(seed=6)
    whole, parted = (
        rf.report(tariff, tmp_path / "report.html", test=rows).read_text("utf-8").split("Reproducing this report<")[1]
        for rows in (test, in_files(test))
    )
    assert "The prediction is frequency times severity" in parted
    assert 'class="caution"' not in parted
    assert re.findall(r"<tr>.*?</tr>|<dd>.*?</dd>", parted) == re.findall(r"<tr>.*?</tr>|<dd>.*?</dd>", whole)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Left out 60 rows at levels of area that were never fitted" in page
    assert f"leaves out {test.filter(pl.col('area') != 'Z')['age'].null_count()} held-out policies with a gap" in page


def test_a_file_that_changes_stops_the_report(in_files, tmp_path):
    test = in_files(book(seed=6))
    book().head(5).write_parquet(test.files[3])
    with pytest.raises(rf.RatefitError, match=r"part-3\.parquet changed while it was in use"):
        rf.report(fit(book()), tmp_path / "report.html", test=test)
    assert not (tmp_path / "report.html").exists()


def test_a_lost_cluster_stops_the_report(client, tmp_path):
    with Client(client.scheduler.address, set_as_default=False) as own:
        test = scan_folder(book(seed=6), tmp_path / "test", own)
    with pytest.raises(rf.RatefitError, match="client is closed"):
        rf.report(fit(book()), tmp_path / "report.html", test=test)
    assert not (tmp_path / "report.html").exists()
