"""A real Dask scheduler with two worker processes, all on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest

import foreplan as fp
from foreplan.cli import main
from foreplan.support.workers import spread

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.skipif(os.name != "posix", reason="sends signals")

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": True}
IMPATIENT = {"distributed.comm.timeouts.connect": "0.6s"}
GAME = """
class Pile:
    def start(self): return 7, 0
    def actions(self, state): return [1, 2][: state[0]]
    def player(self, state): return state[1]
    def step(self, state, action, rng):
        return (state[0] - action, 1 - state[1]), 0 if state[0] > action else 1 - 2 * state[1]
"""


@contextmanager
def cluster_of(workers):
    with (
        distributed.LocalCluster(n_workers=workers, threads_per_worker=1, **LOOPBACK) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def client():
    """The workers start before any test changes folder, so they do not share its files."""
    with cluster_of(2) as client:
        yield client


def command(line):
    with pytest.raises(SystemExit) as stop:
        main(line.split())
    return stop.value.code or 0


def soon(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_the_files_of_train_are_the_same_and_stay_at_home(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = "train BlockingMaze --discount 0.95 --agent dyna-q --steps 700 --seeds 3"
    for name, where in ("here", ""), ("there", f"--scheduler {client.scheduler.address}"):
        assert command(f"{first} --save {name}{{seed}}.npz {where}") == 0
        files = f"--resume {name}{{seed}}.npz --policy {name}{{seed}}.csv -o {name}.csv"
        assert command(f"train BlockingMaze --steps 2000 --seeds 3 {files} {where}") == 0
    for ending in ".csv", "0.csv", "2.csv":
        assert Path(f"here{ending}").read_text() == Path(f"there{ending}").read_text()
    assert len(Path("there.csv").read_text().splitlines()) > 3


def test_a_users_game_travels_with_a_match(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("distant_pile.py").write_text(GAME)
    line = "match distant_pile.py:Pile random random --games 6"
    assert command(f"{line} -o here.csv") == 0
    assert command(f"{line} -o there.csv --scheduler {client.scheduler.address}") == 0
    assert Path("here.csv").read_text() == Path("there.csv").read_text()


def test_a_large_job_and_its_notices(client):
    table = np.arange(200_000.0)

    def job(at, pulse):
        import warnings

        warnings.warn(f"looked at {at}", fp.Notice, stacklevel=1)
        return table[at]

    with pytest.warns(fp.Notice) as told:
        assert spread(job, [5, 5, 199_999], executor=client) == ([5, 5, 199_999], False)
    assert {str(one.message) for one in told} == {"looked at 5", "looked at 199999"}


def test_ctrl_c_frees_the_workers(client, tmp_path):
    def endless(number, pulse):
        (tmp_path / f"began{number}").touch()
        while pulse(0):
            time.sleep(0.01)
        (tmp_path / f"ended{number}").touch()

    def press(done):
        if len(list(tmp_path.glob("began*"))) == 2:
            signal.raise_signal(signal.SIGINT)

    assert spread(endless, range(6), executor=client, show=press) == ([], True)
    soon(lambda: len(list(tmp_path.glob("ended*"))) == len(list(tmp_path.glob("began*"))))
    assert spread(lambda number, pulse: -number, [1, 2], executor=client) == ([-1, -2], False)


def test_a_worker_that_is_killed_loses_nothing(client, tmp_path):
    def maze():
        (tmp_path / f"made-{time.monotonic_ns()}").touch()
        if len(list(tmp_path.glob("made-*"))) >= 4:
            with suppress(FileExistsError):
                (tmp_path / "killed").touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)
        return fp.worlds.DynaMaze()

    options = {"agent": "dyna-q", "discount": 0.95, "episodes": 5, "seeds": 4}
    found = fp.sweep(maze, {"planning_steps": [0, 5]}, executor=client, **options)
    alone = fp.sweep("DynaMaze", {"planning_steps": [0, 5]}, **options)
    assert (tmp_path / "killed").exists()
    assert len(found.runs) == 8
    assert found.to_frame().equals(alone.to_frame())


def test_a_scheduler_without_workers():
    with cluster_of(0) as empty, dask.config.set(IMPATIENT), pytest.warns(fp.Notice, match="no workers"):  # noqa: SIM117
        with pytest.raises(fp.WorkerError, match=r"dask worker tcp://127\.0\.0\.1"):
            spread(max, [1], executor=empty)


def test_a_scheduler_that_goes_away():
    with cluster_of(0) as doomed, pytest.warns(fp.Notice), pytest.raises(fp.WorkerError, match="went away"):
        spread(max, [1], executor=doomed.scheduler.address, show=lambda done: doomed.cluster.close())


def test_an_address_where_nothing_listens():
    with socket.socket() as ours, dask.config.set(IMPATIENT):
        ours.bind(("127.0.0.1", 0))
        with pytest.raises(fp.InputError, match="no Dask scheduler answers"):
            spread(max, [1], executor=f"tcp://127.0.0.1:{ours.getsockname()[1]}")


def test_a_missing_extra_is_named():
    code = "import sys; sys.modules['distributed'] = None; import foreplan.support.cluster"
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert 'pip install "dask[distributed]>=' in said.splitlines()[-1]
