"""What goes wrong with files, disks and clusters costs time or gives an error that names it."""

import asyncio
import errno
import gc
import io
import os
import socket
import sys
import tempfile
import time

import numpy as np
import polars as pl
import psutil
import pytest
from book import assert_same_model, book, scan_folder, write_folder
from distributed import Client, LocalCluster

import ratefit as rf
from ratefit import progress
from ratefit.partitions import cluster as clusters
from ratefit.solver.partitioned import PartitionedProblem

FORMULA = "claims ~ area + ns(value, 3)"


def fit(data, formula=FORMULA):
    return rf.glm(formula, data, family="poisson", exposure="exposure")


def in_mid_fit(monkeypatch, action):
    """Do it once, before the solver's second pass."""
    passes, evaluate = [], PartitionedProblem.evaluate

    def interrupted(self, *arguments, **options):
        passes.append(None)
        if len(passes) == 2:
            action()
        return evaluate(self, *arguments, **options)

    monkeypatch.setattr(PartitionedProblem, "evaluate", interrupted)
    return passes


@pytest.fixture(params=["here", "cluster"])
def scheduler(request):
    return request.getfixturevalue("client") if request.param == "cluster" else None


@pytest.fixture
def spills(tmp_path, monkeypatch):
    """Every spill file that is opened, in a folder of their own."""
    files, original = [], tempfile.TemporaryFile
    (tmp_path / "spill").mkdir()
    monkeypatch.setenv("RATEFIT_MEMORY", "1KB")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "spill"))
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **options: files.append(original(**options)) or files[-1])
    return files


def test_a_killed_worker_changes_no_number(client, tmp_path, monkeypatch):
    data = scan_folder(book(), tmp_path, client)
    expected = fit(data)

    def kill():
        busiest = max(client.has_what().items(), key=lambda pair: len(pair[1]))[0]
        psutil.Process(client.run(os.getpid)[busiest]).kill()

    passes = in_mid_fit(monkeypatch, kill)
    found = fit(data)
    assert len(passes) > 2
    assert (found.coef, found.se, found.deviance) == (expected.coef, expected.se, expected.deviance)
    client.wait_for_workers(2)


def test_rows_stay_on_the_workers(client, tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise AssertionError("rows reached the client")

    data = scan_folder(book(), tmp_path, client)
    expected = fit(book())
    monkeypatch.setattr("ratefit.formula.staging.series_factor", refuse)
    monkeypatch.setattr("ratefit.solver.problem.Problem.evaluate", refuse)
    model = fit(data)
    monkeypatch.undo()
    assert_same_model(model, expected)
    held = sum(map(len, client.has_what().values()))
    del model
    gc.collect()
    deadline = time.monotonic() + 20
    while sum(map(len, client.has_what().values())) >= held and time.monotonic() < deadline:
        time.sleep(0.05)
    assert sum(map(len, client.has_what().values())) < held


def test_an_unreachable_scheduler(tmp_path, monkeypatch):
    monkeypatch.setattr(clusters, "CONNECT_SECONDS", 0.3)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unheard.getsockname()[1]}"
        with pytest.raises(rf.RatefitError, match=f"Cannot reach a Dask scheduler at {address}"):
            scan_folder(book(), tmp_path, address)


def test_a_cluster_with_no_workers_and_one_that_goes_away(tmp_path, monkeypatch):
    monkeypatch.setattr(clusters, "WORKERLESS_SECONDS", 0)
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        with Client(cluster, set_as_default=False) as own:
            data = scan_folder(book(), tmp_path, own)
            with pytest.raises(rf.RatefitError, match="has had no worker"):
                fit(data)
        with pytest.raises(rf.RatefitError, match="client is closed"):
            fit(data)


def test_a_scheduler_that_stops_answering(tmp_path, monkeypatch):
    async def never(**_):
        await asyncio.Event().wait()

    monkeypatch.setattr(clusters, "SILENT_SECONDS", 0.1)
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster, set_as_default=False) as own,
    ):
        cluster.scheduler.handlers["ncores"] = never
        with pytest.raises(rf.RatefitError, match="has not answered"):
            fit(scan_folder(book(), tmp_path, own))


def test_workers_of_another_release(client, tmp_path, monkeypatch):
    monkeypatch.setattr(clusters, "_RELEASE", "0.0.1")
    with pytest.raises(rf.RatefitError, match=r"A worker has ratefit .*, and the client 0\.0\.1"):
        fit(scan_folder(book(), tmp_path, client))


def test_a_model_outlives_its_client(client, tmp_path):
    with Client(client.scheduler.address, set_as_default=False) as own:
        model = rf.lm("log(size) ~ area", scan_folder(book(), tmp_path / "book", own))
    expected = rf.lm("log(size) ~ area", book())
    assert str(model.summary()) == str(expected.summary())
    model.save(tmp_path / "model.json")
    np.testing.assert_allclose(model.predict(book(), type="original"), expected.predict(book(), type="original"))


def test_nothing_opens_a_socket_unless_asked(in_files, monkeypatch):
    data = in_files(book())
    monkeypatch.setattr(socket.socket, "__init__", lambda *_, **__: pytest.fail("a socket was opened"))
    assert fit(data).nobs == book().height


@pytest.mark.parametrize("damage", ["cut", "emptied", "pages"])
def test_a_corrupt_file(tmp_path, scheduler, damage):
    file = write_folder(book(), tmp_path) / "part-3.parquet"
    whole = file.read_bytes()
    pages = len(whole) - int.from_bytes(whole[-8:-4], "little") - 8
    file.write_bytes(
        {"cut": whole[:-20], "emptied": b"", "pages": b"PAR1" + b"\xff" * (pages - 4) + whole[pages:]}[damage]
    )
    with pytest.raises(rf.RatefitError, match=r"Cannot read .*part-3\.parquet"):
        fit(rf.scan(tmp_path, scheduler=scheduler))


def test_a_column_that_one_file_lacks_or_has_as_another_kind(tmp_path):
    file = write_folder(book(), tmp_path) / "part-3.parquet"
    pl.read_parquet(file).drop("value").cast({"shape": pl.String}).write_parquet(file)
    for data in (tmp_path, rf.scan(tmp_path)):
        assert fit(data, "claims ~ area").nobs == book().height
        with pytest.raises(rf.RatefitError, match=r"part-3\.parquet has no column 'value'"):
            fit(data)
        with pytest.raises(rf.RatefitError, match=r"'shape' is .*String in .*part-3\.parquet"):
            fit(data, "claims ~ shape")


def test_a_file_changed_during_the_fit_or_before_it(tmp_path, scheduler, monkeypatch):
    data = scan_folder(book(), tmp_path, scheduler)
    in_mid_fit(monkeypatch, lambda: book().head(5).write_parquet(tmp_path / "part-3.parquet"))
    for _ in range(2):
        with pytest.raises(rf.RatefitError, match=r"part-3\.parquet changed while it was in use"):
            fit(data)
    (tmp_path / "part-3.parquet").unlink()
    hint = "Every worker must see the files" if scheduler else ""
    with pytest.raises(rf.RatefitError, match=rf"Cannot read .*part-3\.parquet.*{hint}"):
        fit(data)


def test_a_full_disk(tmp_path, spills, monkeypatch):
    class Full(io.BytesIO):
        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: Full())
    with pytest.raises(rf.RatefitError, match="Cannot keep partitions in .*spill: No space left on device"):
        fit(scan_folder(book(), tmp_path / "book"))


@pytest.mark.parametrize("ending", [None, KeyboardInterrupt, MemoryError])
def test_spill_files_are_private_and_go_away(tmp_path, spills, monkeypatch, ending):
    def look():
        assert spills
        if os.name == "posix":
            assert not list((tmp_path / "spill").iterdir())
            assert all(os.fstat(file.fileno()).st_mode & 0o077 == 0 for file in spills if not file.closed)
        if ending:
            raise ending

    in_mid_fit(monkeypatch, look)
    data = scan_folder(book(), tmp_path / "book")
    if ending:
        with pytest.raises(ending):
            fit(data)
    else:
        assert_same_model(fit(data), fit(book()))
    gc.collect()
    assert all(file.closed for file in spills)
    assert not list((tmp_path / "spill").iterdir())


def test_nothing_is_spilt_within_the_budget(tmp_path, spills, monkeypatch):
    monkeypatch.setenv("RATEFIT_MEMORY", "1 gb")
    fit(scan_folder(book(), tmp_path / "book"))
    assert not spills
    monkeypatch.setenv("RATEFIT_MEMORY", "lots")
    with pytest.raises(rf.RatefitError, match="RATEFIT_MEMORY is 'lots'"):
        fit(tmp_path / "book")


def test_folders_that_stand_for_a_column(tmp_path):
    for (year, fuel), part in book().partition_by("year", "fuel", as_dict=True, include_key=False).items():
        (folder := tmp_path / f"year={year}" / f"fuel={fuel}").mkdir(parents=True)
        part.write_parquet(folder / "0.parquet")
    (tmp_path / "_SUCCESS").touch()
    expected = fit(book(), "claims ~ year + fuel").coef
    for data in (tmp_path, rf.scan(tmp_path), rf.scan(tmp_path / "**" / "*.parquet")):
        assert fit(data, "claims ~ year + fuel").coef == pytest.approx(expected, rel=1e-7)


def test_sources_with_no_rows_or_with_rows_twice(tmp_path):
    with pytest.raises(rf.RatefitError, match="There is no Parquet file in"):
        fit(tmp_path)
    book().clear().write_parquet(tmp_path / "none.parquet")
    for data in (tmp_path, rf.scan(tmp_path), rf.scan(book().clear())):
        with pytest.raises(rf.RatefitError, match="The data has no rows"):
            fit(data)
    with pytest.raises(rf.RatefitError, match="named twice"):
        rf.scan([tmp_path, tmp_path / "none.parquet"])


def test_a_query_that_fails():
    with pytest.raises(rf.RatefitError, match="The LazyFrame's query failed"):
        fit(rf.scan(book().lazy().with_columns(value=pl.col("area").cast(pl.Float64))))


def test_an_identifier_is_refused():
    frame = pl.DataFrame({"id": np.arange(150_000), "y": np.arange(150_000) % 7}).with_columns(
        name=pl.format("p{}", "id")
    )
    for formula in ("y ~ name", "y ~ factor(id)"):
        with pytest.raises(rf.RatefitError, match="If it is an identifier"):
            rf.lm(formula, rf.scan(frame, partition_rows=70_000))


def test_long_work_shows_progress(in_files, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0)
    monkeypatch.setattr(sys, "stderr", Terminal())
    fit(in_files(book()))
    assert "partition/s" in sys.stderr.getvalue()
