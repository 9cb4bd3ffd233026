import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info

import ratefit as rf
from ratefit import threads

DATA = rf.datasets.motor(90_000)


def answers(_=None):
    m = rf.glm(
        "claims ~ area + region + ns(driver_age, 3) + vehicle_value", DATA, family="poisson", exposure="exposure"
    )
    return m.coef, m.se, m.deviance, m.predict(DATA).sum(), m.vcov(cluster="policy_id").tolist()


def test_the_number_of_threads_changes_no_digit(monkeypatch):
    found = []
    for count in ("1", "2", "5"):
        monkeypatch.setenv("RATEFIT_THREADS", count)
        found.append(answers())
    assert found[0] == found[1] == found[2]


def test_fits_run_side_by_side_and_give_blas_its_threads_back():
    expected, before = answers(), threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(answers, range(4))) == [expected] * 4
    assert threadpool_info() == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_fits_as_its_parent_did(monkeypatch):
    monkeypatch.setenv("RATEFIT_THREADS", "2")
    expected = answers()
    with threads._blas_lock:  # as if another thread were just starting a fit
        pool = multiprocessing.get_context("fork").Pool(1)
    with pool:
        assert pool.apply_async(answers).get(timeout=60) == expected


def test_work_that_maps_again_does_not_wait_for_itself(monkeypatch):
    monkeypatch.setenv("RATEFIT_THREADS", "2")
    rows = threads.ROWS_WORTH_THREADS
    totals = threads.thread_map(lambda k: sum(threads.thread_map(abs, range(k), rows)), range(6), rows)
    assert list(totals) == np.cumsum([0, *range(5)]).tolist()


@pytest.mark.parametrize("setting", ["0", "-1", "many"])
def test_a_bad_thread_count_is_named(monkeypatch, setting):
    monkeypatch.setenv("RATEFIT_THREADS", setting)
    with pytest.raises(rf.RatefitError, match="RATEFIT_THREADS"):
        threads.thread_count()


def test_any_thread_can_hold_blas_and_give_it_back():
    def held():
        with threads.serial_blas():
            return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    here, before = held(), threadpool_info()
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(held).result() == here <= {1}
    assert threadpool_info() == before
