import book
import pytest

import ratefit as rf


@pytest.fixture(scope="session")
def client():
    """A real cluster of two worker processes, on loopback."""
    from distributed import Client, LocalCluster

    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**options) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture(params=["files", "lazy", "cluster", "dask"])
def partitioned(request, tmp_path, monkeypatch):
    """A function from a frame to the same rows in partitions, for each place where they can be."""
    monkeypatch.setenv("RATEFIT_MEMORY", "200KB")

    def convert(frame):
        if request.param == "lazy":
            return rf.scan(frame.lazy(), partition_rows=1700)
        if request.param == "dask":
            return rf.scan(book.dask_frame(frame), scheduler=request.getfixturevalue("client"))
        scheduler = request.getfixturevalue("client") if request.param == "cluster" else None
        return book.scan_folder(frame, tmp_path / f"book-{id(frame)}", scheduler)

    return convert


@pytest.fixture
def in_files(tmp_path, monkeypatch):
    """As `partitioned`, on this machine alone, for tests of which there are many."""
    monkeypatch.setenv("RATEFIT_MEMORY", "200KB")
    return lambda frame: book.scan_folder(frame, tmp_path / f"book-{id(frame)}")
