import io
import threading
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import numpy as np
import pytest
from threadpoolctl import threadpool_info

import ratefit as rf
from ratefit import threads
from ratefit.caching import cached_property
from ratefit.errors import cautions_held, warn
from ratefit.reporting.document import Document
from ratefit.study.wording import recorded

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


def together(function, count=3):
    start = threading.Barrier(count)

    def run(_):
        start.wait()
        return function()

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(run, range(count)))


def small_model():
    return rf.glm("claims ~ area + region", DATA[:3000], family="poisson", exposure="exposure")


def test_threads_share_a_model_that_has_not_been_used():
    def uses(m):
        return m.predict(DATA).tobytes(), m.predict_interval(DATA[:50]).rows(), m.aic, str(m.summary())

    shared = small_model()
    assert together(lambda: uses(shared)) == [uses(small_model())] * 3


def test_threads_share_data_in_partitions(in_files):
    scanned = in_files(DATA[:6000])

    def fit():
        return rf.glm("claims ~ area + driver_age", scanned, family="poisson").coef

    assert together(fit) == [fit()] * 3


def test_plots_are_drawn_side_by_side():
    def picture():
        rf.plot.relativities(m, "area").savefig(buffer := io.BytesIO(), format="raw", dpi=40)
        return buffer.getvalue()

    m = small_model()
    assert together(picture, 2) == [picture()] * 2


def test_reports_side_by_side_are_alike_and_leave_the_settings_alone(tmp_path):
    def page():
        text = rf.report(m, tmp_path / f"{threading.get_ident()}.html").read_text("utf-8")
        return [figure.partition("</svg>")[0] for figure in text.split("<svg")[1:]]

    m = rf.lm("child ~ parent", rf.datasets.galton(), repeats="count")
    with matplotlib.rc_context({"font.size": 17}):
        first, second = together(page, 2)
        assert first and first == second
        assert (matplotlib.rcParams["font.size"], matplotlib.rcParams["svg.hashsalt"]) == (17, None)


def test_a_report_or_study_does_not_take_in_another_threads_cautions():
    page = Document(1, False)
    with pytest.warns(rf.RatefitWarning, match="theirs"), recorded() as cautions, page.attempt("It"):
        together(lambda: warn("theirs"), 1)
        warn("ours")
    assert [concern.text for concern in page.concerns] == ["It: ours"]
    assert cautions == []


def test_cautions_from_the_pool_reach_whoever_holds_them(monkeypatch):
    monkeypatch.setenv("RATEFIT_THREADS", "2")
    with cautions_held() as cautions:
        list(threads.thread_map(warn, "ab", threads.ROWS_WORTH_THREADS))
        list(threads.thread_stream(warn, "cd", 2))
    assert sorted(cautions) == list("abcd")


def test_one_instances_cached_property_does_not_wait_for_anothers():
    meeting = threading.Barrier(2)

    class Sample:
        @cached_property
        def design(self):
            return meeting.wait(timeout=20)

    assert sorted(together(lambda: Sample().design, 2)) == [0, 1]


def test_ctrl_c_abandons_the_items_not_yet_begun(monkeypatch):
    monkeypatch.setenv("RATEFIT_THREADS", "2")
    pressed, done, caller = threading.Event(), [], threading.current_thread()

    def work(_):
        if threading.current_thread() is caller:
            raise KeyboardInterrupt
        done.append(pressed.wait(20))

    with pytest.raises(KeyboardInterrupt):
        list(threads.thread_map(work, range(50), threads.ROWS_WORTH_THREADS))
    pressed.set()
    threading.Event().wait(0.05)
    assert len(done) <= 1


def test_results_keep_their_order_and_the_first_error_is_the_one_raised(monkeypatch):
    monkeypatch.setenv("RATEFIT_THREADS", "3")

    def work(k):
        if k in (40, 41):
            threading.Event().wait(0.02 * (k == 40))
            raise ValueError(k)
        return k

    results = threads.thread_map(work, range(100), threads.ROWS_WORTH_THREADS)
    assert [next(results) for _ in range(40)] == list(range(40))
    with pytest.raises(ValueError, match="40"):
        next(results)


def test_ctrl_c_that_reaches_only_a_pools_thread_ends_the_map(monkeypatch):
    monkeypatch.setenv("RATEFIT_THREADS", "2")
    both_begun, raised = threading.Barrier(2), []

    def work(_):
        both_begun.wait(20)
        if threading.current_thread() is not caller:
            raise KeyboardInterrupt

    def call():
        try:
            list(threads.thread_map(work, range(2), threads.ROWS_WORTH_THREADS))
        except KeyboardInterrupt as error:
            raised.append(error)

    (caller := threading.Thread(target=call, daemon=True)).start()
    caller.join(5)
    assert raised
