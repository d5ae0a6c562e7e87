import csv
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import foreplan as fp
from foreplan.agents.train import AGENTS

MAZE = "train DynaMaze --discount 0.95 --agent dyna-q"


def rows(name):
    return list(csv.DictReader(Path(name).read_text().splitlines()))


def test_the_curves_are_the_librarys(run):
    record = run(f"{MAZE} --episodes 30 --planning-steps 20 --seed 4 --seeds 2 -o curves.csv --json").json
    for seed, found in zip((4, 5), record["runs"], strict=True):
        history = fp.DynaQ(fp.worlds.DynaMaze(), discount=0.95, planning_steps=20, seed=seed).train(
            episodes=30
        )
        lengths = [int(row["length"]) for row in rows("curves.csv") if row["seed"] == str(seed)]
        assert lengths == history.lengths.tolist()
        assert (found["seed"], found["steps"], found["episodes"]) == (seed, sum(lengths), 30)
        assert found["optimal_value"] == pytest.approx(0.95**13)


@pytest.mark.parametrize(
    "env", ["BlockingMaze", "FrozenLake-v1 --option is_slippery=false", "model.csv --start new"]
)
def test_the_written_policy_has_the_value_shown(run, env):
    record = run(f"train {env} --discount 0.9 --steps 900 --agent dyna-q --policy p.csv --json").json
    checked = run(f"evaluate {env} --discount 0.9 --policy p.csv --json").json
    assert record["runs"][0]["value"] == pytest.approx(checked["start_value"])
    assert checked["policy"].items() <= record["policy"].items()


def test_workers_change_nothing(run):
    line = "train BlockingMaze --discount 0.95 --agent dyna-q --steps 3000 --seeds 3"
    alone = run(f"{line} -o alone.csv --policy a{{seed}}.csv")
    shared = run(f"{line} -o shared.csv --policy s{{seed}}.csv --workers 2")
    assert (shared.status, shared.out) == (0, alone.out)
    assert "median" in alone.out
    assert rows("alone.csv") == rows("shared.csv") != []
    assert rows("a2.csv") == rows("s2.csv")


def test_an_error_in_a_worker_is_one_message(run):
    result = run(f"{MAZE} --steps 5 --kappa 1 --seeds 2 --workers 2")
    (message,) = [line for line in result.err.splitlines() if not line.startswith("training")]
    assert (result.status, "no option kappa" in message) == (2, True)


@pytest.mark.parametrize("env", ["BlockingMaze", "FrozenLake-v1"])
def test_resuming_is_an_unbroken_run(run, env):
    line = f"train {env} --discount 0.95 --agent dyna-q-plus"
    whole = run(f"{line} --steps 2500 -o whole.csv --json").json
    assert run(f"{line} --steps 703 --save agent.npz").status == 0
    assert (
        run(f"train {env} --resume agent.npz --save agent.npz --steps 1797 -o parts.csv --json").json == whole
    )
    assert rows("parts.csv") == rows("whole.csv")
    assert "saved with 0.95" in run(f"train {env} --resume agent.npz --steps 1 --discount 0.5").refusal


def test_a_log_teaches_before_any_step(run):
    run("solve DynaMaze --discount 0.95 --sample walk.csv --episodes 5")
    (taught,) = run(f"{MAZE} --steps 0 --step-size 1 --log walk.csv --json").json["runs"]
    assert (taught["steps"], taught["value"]) == (0, pytest.approx(0.95**13))


@pytest.mark.parametrize("agent", AGENTS)
def test_every_agent_runs_and_is_in_the_help(run, agent):
    (found,) = run(f"train AliasedCorridor --discount 0.9 --episodes 20 --agent {agent} --json").json["runs"]
    assert (found["steps"], found["value"]) == (40, None)
    assert agent in "".join(run("train --help").out.split())


def test_a_time_limit_keeps_the_run(run):
    result = run(
        "train RiverSwim --discount 0.9 --agent q-learning --steps 1000000000000 --time-limit 0.05 --json"
    )
    assert result.json["runs"][0]["stopped_early"]
    assert "time limit" in result.err


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (MAZE, "--steps"),
        ("train DynaMaze --steps 5", "--discount"),
        ("train DynaMase --steps 5 --discount 0.9", "Did you mean DynaMaze"),
        ("train Maze --steps 5 --discount 0.9", "--option text="),
        ("train Pendulum-v1 --steps 5 --discount 0.9", "Box"),
        ("train RiverSwim --episodes 5 --discount 0.9 --agent sarsa", "no episode ever ends"),
        ("train DynaMaze --steps 5 --discount 0.9 --agent dyna", "dyna-q-plus"),
        ("train model.csv --steps 5 --discount 0.9 --policy model.csv", "overwrite"),
        ("train DynaMaze --steps 5 --resume none.npz", "no such file"),
        (f"{MAZE} --steps 5 --seeds 2 --save a.npz", "a-{seed}.npz"),
        (f"{MAZE} --steps 5 --save a.csv", ".npz"),
        (f"{MAZE} --steps 5 --policy a.csv -o a.csv", "overwrite"),
        (f"{MAZE} --steps 5 --workers 0", "--workers"),
        (f"{MAZE} --steps 5 --start 3", "--start"),
        (f"{MAZE} --time-limit nan", "--time-limit"),
    ],
)
def test_refusals(run, line, words):
    assert words in run(line).refusal


SIGNALLING = """
import os, gymnasium
from foreplan.worlds import AliasedCorridor

class Signalling(AliasedCorridor):
    taken = 0
    def step(self, action):
        self.taken += 1
        if self.taken == 50:
            os.write(2, b"under way\\n")
        return super().step(action)

gymnasium.register("Signalling-v0", Signalling)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
@pytest.mark.parametrize(("workers", "send"), [(1, "kill"), (2, "kill"), (2, "killpg")])
def test_ctrl_c_still_writes_the_outputs(tmp_path, workers, send):
    (tmp_path / "own.py").write_text(SIGNALLING)
    line = "train own:Signalling-v0 --discount 0.9 --agent q-learning --steps 1000000000 --seeds 3 --json"
    line += f" --workers {workers} -o curves.csv --save a{{seed}}.npz"
    command, pipes = [sys.executable, "-m", "foreplan", *line.split()], subprocess.PIPE
    with subprocess.Popen(
        command, cwd=tmp_path, stdout=pipes, stderr=pipes, text=True, process_group=0
    ) as child:
        try:
            for _ in range(workers):
                assert any("under way" in said for said in child.stderr)
            getattr(os, send)(child.pid, signal.SIGINT)
            out, err = child.communicate(timeout=120)
        finally:
            child.kill()
    runs = json.loads(out)["runs"]
    assert (child.returncode, "Traceback" in err, len(runs)) == (130, False, workers)
    assert len(rows(tmp_path / "curves.csv")) == sum(found["episodes"] for found in runs) >= 25
    assert fp.load_agent(tmp_path / "a0.npz", fp.worlds.AliasedCorridor()).steps == runs[0]["steps"]


def test_a_maze_is_solved_as_a_grid(run):
    lines = run("solve Maze --discount 0.5 --option", "text=S#G\n...").out.splitlines()
    assert [line.split() for line in lines[5:7]] == [["↓", "#", "."], ["→", "→", "↑"]]


def test_continuous_observations(tmp_path, capsys):
    from foreplan.cli import main

    saved, policy = tmp_path / "agent.npz", tmp_path / "policy.npz"
    start = f"train CartPole-v1 --steps 700 --discount 0.9 --features tiles:tilings=4,tiles=3 --save {saved}"
    for command in start, f"train CartPole-v1 --steps 300 --resume {saved} --policy {policy} --json":
        with pytest.raises(SystemExit) as stop:
            main(command.split())
        assert not stop.value.code
    assert '"steps": 1000' in capsys.readouterr().out
    whole = fp.train("CartPole-v1", discount=0.9, steps=1_000, features=fp.TileCoding(4, 3))
    assert (fp.read_policy(policy).weights == whole.policy.weights).all()


def test_vary_is_the_librarys_sweep(run):
    line = f"{MAZE} --episodes 4 --vary planning-steps=0,5 --seeds 3 --records kept"
    record = run(f"{line} -o curves.csv --json").json
    swept = fp.sweep(
        "DynaMaze", {"planning_steps": [0, 5]}, agent="dyna-q", discount=0.95, episodes=4, seeds=3
    )
    assert [int(row["length"]) for row in rows("curves.csv")] == swept.columns()["length"].tolist()
    assert record["settings"][1]["steps"] == swept.intervals[5]["steps"]._asdict()
    assert run(f"{line} --json").json == record
    assert "90% intervals" in run(line).out
    assert "its option step_size" in run(f"{line} --step-size 0.5").refusal
    assert "single agents" in run(f"{line} --save a{{seed}}.npz").refusal
    assert "NAME=VALUE" in run(f"{line} --vary kappa").refusal


DYING = """
import os, gymnasium
from foreplan.worlds import AliasedCorridor

class Dying(AliasedCorridor):
    def reset(self, *, seed=None, options=None):
        while seed >> 40 == 2:  # the agent's own seed
            if os.path.exists("a0.npz") and os.path.exists("a1.npz"):
                os._exit(1)
        return super().reset(seed=seed)

gymnasium.register("Dying-v0", Dying)
"""


def test_a_dead_worker_leaves_the_finished_runs_beside_the_output(run, tmp_path, monkeypatch):
    Path("dying.py").write_text(DYING)
    monkeypatch.syspath_prepend(tmp_path)
    line = "train dying:Dying-v0 --discount 0.9 --agent q-learning --episodes 3 --seeds 3 --workers 2"
    result = run(f"{line} --save a{{seed}}.npz -o curves.csv")
    assert (result.status, "after 2 of 3 jobs, a worker process died" in result.err) == (1, True)
    assert [row["seed"] for row in rows("curves-partial.csv")] == [*"000111"]
    assert not Path("curves.csv").exists()


def test_a_log_is_put_in_episodes_as_for_plan(run):
    Path("one.csv").write_text(
        "state,action,next_state,probability,reward\na,x,b,1,0\na,y,b,1,1\nb,x,c,1,0\n"
    )
    Path("trips.csv").write_text("trip,hour,state,action,reward\n1,2,b,x,0\n1,1,a,y,1\n")
    line = "train one.csv --discount 1 --steps 0 --agent q-learning --json --episode trip"
    assert "is for a log" in run(line).refusal
    assert run(f"{line} --log trips.csv --time hour --last-row ending").json["policy"]["a"] == {"y": 1}
