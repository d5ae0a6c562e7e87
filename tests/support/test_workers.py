import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import foreplan as fp
from foreplan.support.compiled import THREADS
from foreplan.support.resuming import Store, resume
from foreplan.support.threads import in_parts
from foreplan.support.workers import spread


def test_a_killed_worker_loses_no_finished_job(tmp_path):
    def job(number, pulse):
        while number == 3 and len(list(tmp_path.glob("n*.json"))) < 3:
            time.sleep(0.01)
        return os._exit(1) if number == 3 else [number**2, os.environ["OPENBLAS_NUM_THREADS"]]

    store = Store(tmp_path, {}, encode=lambda got: {"got": got}, decode=lambda fields: fields["got"])
    items = {f"n{n}": n for n in range(4)}
    options = {"show": lambda done: None, "is_finished": bool}
    before = dict(os.environ)
    with pytest.raises(
        fp.WorkerError, match=r"after 3 of 4 jobs, a worker process died.*same again"
    ) as error:
        resume(job, items, store, workers=2, **options)
    share = before.get("OPENBLAS_NUM_THREADS", str(max(THREADS // 2, 1)))
    assert error.value.finished == [[0, share], [1, share], [4, share]]
    assert dict(os.environ) == before
    again, _ = resume(lambda number, pulse: ["late"], items, store, workers=1, **options)
    assert [first for first, *_ in again] == [0, 1, 4, "late"]


def test_threads_get_their_own_copy_and_start_no_more():
    seen = []

    def job(number, pulse):
        seen.append(number)
        return seen, set(in_parts(lambda *_: threading.get_ident(), 8, 10**6)) == {threading.get_ident()}

    with ThreadPoolExecutor(2) as pool:
        assert spread(job, [1, 2], executor=pool) == ([([1], True), ([2], True)], False)
        assert pool.submit(abs, -1).result() == 1


def test_ctrl_c_stops_an_executors_jobs():
    def job(number, pulse):
        while number and pulse(7):
            time.sleep(0.005)
        return number

    def press(done):
        if done == 7:
            signal.raise_signal(signal.SIGINT)

    with ThreadPoolExecutor(1) as pool:
        assert spread(job, range(50), executor=pool, show=press) == ([0], True)


@pytest.mark.parametrize(
    ("options", "words"),
    [({"executor": 4}, "not int"), ({"executor": ThreadPoolExecutor(), "workers": 2}, "give one")],
)
def test_refusals(options, words):
    with pytest.raises(fp.InputError, match=words):
        spread(max, [1], **options)


def test_a_job_that_cannot_travel_is_refused():
    lock = threading.Lock()
    with pytest.raises(fp.InputError, match="cannot be sent"):
        spread(lambda item, pulse: lock, [1, 2], workers=2)
