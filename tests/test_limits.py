"""Input past a limit is refused before it fills the memory, and a full disk damages nothing."""

import subprocess
import sys
from contextlib import contextmanager
from itertools import count, cycle, repeat
from pathlib import Path

import numpy as np
import pytest
from toy_envs import Corridor, random_mdp

import foreplan as fp
from foreplan.core import reachable
from foreplan.support.resuming import Store
from foreplan.worlds.go.weights import no_weights, save_weights

resource = pytest.importorskip("resource")
pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="the caps are those of Linux"),
    pytest.mark.filterwarnings("ignore::foreplan.Notice", "error::pytest.PytestUnraisableExceptionWarning"),
]
STORED = Path(__file__).parent / "stored"
BOX = {"low": [0, 0], "high": [1, 1]}


@contextmanager
def capped(kind, most):
    before = resource.getrlimit(kind)
    resource.setrlimit(kind, (most, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(kind, before)


@contextmanager
def refused(words):
    """Within 2 GB more than the process has now."""
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    with pytest.raises(fp.InputError, match=words), capped(resource.RLIMIT_AS, in_use + 2**31):
        yield


def ring(size, actions):
    """A log or a model in which each row has a state of its own."""
    states, ones = np.arange(size), np.ones(size)
    columns = {"state": states, "action": states % actions, "next_state": (states + 1) % size}
    return columns | {"reward": ones, "probability": ones}


@pytest.mark.parametrize(
    ("start", "actions", "outcomes", "words"),
    [
        (0, ["on"], lambda state, _: [(1, state + 1, 0)], "more than 1,000 states"),
        (
            0,
            ["on"],
            lambda *_: ((0.5**n, 0, n) for n in count(1)),
            'action "on" has more than 1,000 outcomes',
        ),
        (0, lambda _: count(), lambda *_: [(1, 0, 0)], "more than 1,000 actions"),
        (0, count(), lambda *_: [], "more than 1,000 actions"),
        (0, ["on"], lambda state, _: repeat((0.002, state + 1, 0), 500), "more than 100,000 outcomes"),
        ((), ["on"], lambda state, action: [(1, (*state, action), 0)], "250,000 items"),
        ((), ["on"], lambda state, action: [(1, (state, action), 0)], "250,000 items"),
        ((0, "x"), ["on"], lambda state, _: [(1, (0, state[1] * 2), 0)], "20,000 items"),
        (2, ["on"], lambda state, _: [(1, state**2, 0)], "20,000 items"),
    ],
)
def test_a_function_that_never_closes(monkeypatch, start, actions, outcomes, words):
    monkeypatch.setattr(reachable, "USUAL_STATES", 1_000)  # the other bounds follow it
    with refused(words):
        fp.MDP.from_function(start, actions, outcomes, max_states=1_000)


TOO_LARGE = {
    "solve": (lambda: fp.solve(random_mdp(), horizon=10**12), "horizon"),
    "few states": (lambda: fp.solve(random_mdp(), horizon=10**8 + 1), "100,000,000 steps"),
    "evaluate": (lambda: fp.evaluate(random_mdp(), "uniform", horizon=10**12), "horizon"),
    "search": (lambda: fp.MCTS(random_mdp(), horizon=10**12).search(0, simulations=1), "shorter horizon"),
    "sample": (lambda: fp.solve(random_mdp(), discount=0.5).sample(episodes=10**12), "100,000,000 rows"),
    "episodes": (
        lambda: fp.QLearning(Corridor(), discount=1).train(episodes=10**30),
        "episodes may be at most",
    ),
    "fit": (lambda: fp.GaussianModel().fit(Corridor(), steps=10**12), "too many"),
    "tilings": (lambda: fp.TileCoding(tilings=10**9, **BOX), "features"),
    "tiles": (lambda: fp.TileCoding(tiles=10**30, **BOX), "tiles may be at most"),
    "unique states": (lambda: fp.learn(ring(10_001, 2)), "10,001 rows has a state of its own"),
    "unique actions": (lambda: fp.worlds.TabularEnv({0: fp.read_mdp(ring(20_000, 20_000))}), "times actions"),
    "maze": (lambda: fp.worlds.Maze("SG", scale=2_000), "8,000,000 cells"),
    "changes": (
        lambda: fp.worlds.Maze("SG", scale=1_000, changes=dict.fromkeys(range(1, 999), "SG")),
        "in all",
    ),
    "river": (lambda: fp.worlds.RiverSwim(10**9), "at most 4,000,000"),
    "corridor": (lambda: fp.worlds.AliasedCorridor(10**9), "at most 4,000,000"),
    "minefield": (lambda: fp.worlds.Minefield(10**9), "at most 2,000"),
    "position": (lambda: fp.worlds.ConnectFour().position(cycle([1, 2])), "the game is over"),
}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_too_large(name):
    job, words = TOO_LARGE[name]
    with refused(words):
        job()


def test_unique_states_are_counted_on_request_or_if_they_come_again():
    log = ring(10_001, 2)
    assert fp.learn(log, continuous=False).mdp.n_pairs == 10_001
    assert fp.learn({name: np.tile(cells, 2) for name, cells in log.items()}).n_rows == 20_002


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("log.csv", "state,action" + ",x" * 20_000 + "\n", "20,002 columns"),
        ("log.csv", "state,action" + ",x" * 200_000 + "\n", "100,000 characters"),
        ("log.jsonl", '{"state":' + "[" * 100_000 + "\n", "line 1"),
    ],
    ids=["columns", "header", "nesting"],
)
def test_a_table_past_its_limits(tmp_path, name, text, words):
    (tmp_path / name).write_text(text)
    with refused(words):
        fp.learn(tmp_path / name)


def keep_game(path):
    store = Store(path.parent, {}, encode=dict, decode=dict)
    return lambda _: store.put("game", {"moves": list(range(50))}, {".sgf": b"(;B[aa])" * 20})


def report(_):
    solution = fp.solve(random_mdp(), discount=0.5)
    return lambda path: fp.report(solution, path)


# For each file, what gives the function that writes it.
WRITERS = {
    **{f"model.{kind}": lambda _: random_mdp().save for kind in ("csv", "jsonl.gz", "parquet", "xlsx")},
    "learned.parquet": lambda _: fp.learn(ring(5, 2)).save,
    "measured.npz": lambda _: fp.load_model(STORED / "measured_model_1.npz").save,
    "fitted.npz": lambda _: fp.load_model(STORED / "linear_model_1.npz").save,
    "policy.npz": lambda _: fp.read_policy(STORED / "tiles_policy_1.npz").save,
    "agent.npz": lambda _: fp.QLearning(Corridor(), discount=1).save,
    "memory.npz": lambda _: lambda path: save_weights(path, no_weights(5), 5, 0),
    "game.sgf": keep_game,
    "report.html": report,
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_full_disk_leaves_the_old_file_and_nothing_else(tmp_path, name):
    write = WRITERS[name](path := tmp_path / name)
    write(path)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(fp.InputError) as refusal, capped(resource.RLIMIT_FSIZE, len(before[path]) // 2):
        write(path)
    assert str(refusal.value) == f"{path}: cannot be written: File too large; nothing there was changed"
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_a_full_temporary_folder_is_named(tmp_path):
    random_mdp().save(path := tmp_path / "model.jsonl")
    with pytest.raises(fp.InputError, match=r"model\.jsonl.*TMPDIR"), capped(resource.RLIMIT_FSIZE, 100):
        fp.read_mdp(path)


def test_a_killed_process_leaves_the_old_file(tmp_path):
    script = """
import os, signal
from foreplan.support.output import atomic_write
with atomic_write("table.csv") as draft:
    draft.write_text("half")
    os.kill(os.getpid(), signal.SIGKILL)
"""
    (tmp_path / "table.csv").write_text("old")
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -9
    assert [path.read_text() for path in tmp_path.glob("[!.]*")] == ["old"]
