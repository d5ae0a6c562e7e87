import json

import numpy as np
import pytest

import foreplan as fp
from foreplan.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::foreplan.Notice")


def random_model(minimise):
    rng = np.random.default_rng(0)
    chances, rewards = rng.dirichlet(np.ones(9), (3, 9)), rng.normal(size=(3, 9, 9))
    return fp.MDP.from_arrays(chances, rewards, layout="ast", minimise=minimise), chances, rewards


@pytest.mark.parametrize("minimise", [False, True])
@pytest.mark.parametrize("goal", [{"discount": 0.9}, {"discount": 0}, {"horizon": 3}, {"average": True}])
@pytest.mark.parametrize("uniform", [False, True])
def test_the_lines_add_up_to_the_value(minimise, goal, uniform):
    mdp, chances, rewards = random_model(minimise)
    solution = fp.evaluate(mdp, "uniform", **goal) if uniform else fp.solve(mdp, **goal)
    now = later = solution.bias if "average" in goal else solution.values
    if "horizon" in goal:
        now, later = solution.values_at(1), solution.values_at(2)
    backup = solution.why(4, step=1)
    gain = solution.gain[4] if "average" in goal else 0
    expected = (chances[:, 4] * (rewards[:, 4] - gain + goal.get("discount", 1) * later)).sum(axis=1)
    for branch in backup.branches:
        lines = backup.lines(branch, 4)
        assert sum(line.amount for line in lines) == pytest.approx(expected[branch.action])
        assert eval(lines[0].working) == pytest.approx(lines[0].amount, rel=1e-3, abs=1e-5)
    assert sum(one.share * one.value for one in backup.branches) == pytest.approx(now[4], abs=1e-5)
    assert backup.value == now[4]
    assert backup.branches[0].action == (expected.argmin() if minimise else expected.argmax())
    assert ("better by" in backup.text()) == uniform


def test_a_rare_disaster_is_shown_among_a_thousand_outcomes():
    outcomes = [(0.9999 / 999, n, 1) for n in range(999)] + [(0.0001, "ruin", -1e6)]
    mdp = fp.MDP.from_function("s", lambda state: ["go"] * (state == "s"), lambda *_: outcomes)
    solution = fp.solve(mdp, discount=1)
    text = solution.why("s").text()
    assert '"ruin"' in text and "995 other outcomes" in text and len(text) < 800
    assert len(solution.why("s").to_frame()) == 1000
    assert "terminal" in solution.why("ruin").text()
    with pytest.raises(fp.InputError, match="unknown state"):
        solution.why("nowhere")


def test_an_action_that_lowers_the_gain_says_so():
    moves = {"s": {"up": ("a", 0), "down": ("b", 100)}, "a": {"stay": ("a", 2)}, "b": {"stay": ("b", 1)}}
    mdp = fp.MDP.from_function("s", lambda s: list(moves[s]), lambda s, a: [(1, *moves[s][a])])
    first, second = fp.solve(mdp, average=True).why("s").branches
    assert (first.action, second.remark) == ("up", "changes the gain to 1")


def test_advice_shows_the_counts_and_adds_up():
    rng = np.random.default_rng(0)
    ages, fixes = rng.uniform(0, 20, 601), rng.integers(2, size=600)
    log = {"age": ages[:-1], "next_age": ages[1:], "action": fixes, "cost": 5 - fixes + rng.normal(size=600)}
    advice = fp.plan(fp.learn(log, state="age", bins={"age": [10]}), discount=0.5)
    backup, young = advice.why(3), ages[:-1] < 10
    best = backup.branches[0]
    assert (backup.state, best.action) == ("<10", 1)
    assert best.remark == f"in {fixes[young].sum()} of {young.sum()} rows"
    assert best.value == pytest.approx(4 / (1 - 0.5), abs=0.3)
    assert abs(best.allowance) < 0.1 and abs(backup.rest) < 0.01
    assert sum(line.amount for line in backup.lines(best, 9)) == pytest.approx(best.value)


@pytest.mark.parametrize("command", [["solve"], ["evaluate", "--policy", "uniform"]])
def test_the_command_line(command, capsys, tmp_path):
    def run(*more):
        with pytest.raises(SystemExit) as stop:
            main([*command, "gridworld", "--discount", "0.9", *more])
        return stop.value.code, *capsys.readouterr()

    record = json.loads(run("--why", "1,0", "--json")[1])
    (outcome,) = record["why"]["actions"][0]["outcomes"]
    assert outcome["next_state"] == "1,4"
    assert outcome["amount"] == pytest.approx(10 + 0.9 * record["values"]["1,4"])
    assert 'In state "1,0"' in run("--why", "1,0")[1]
    status, _, error = run("--why", "9,9", "--output", str(tmp_path / "out.csv"))
    assert status == 2 and "--why: unknown state" in error and not list(tmp_path.iterdir())


def test_among_measurements_scores_are_relative():
    rng = np.random.default_rng(0)
    ages, fixes = rng.normal(50, 15, 401), rng.integers(2, size=400)
    log = {"age": ages[:-1], "next_age": ages[1:], "action": fixes, "cost": fixes * (50 - ages[:-1])}
    model = fp.learn(log | {"episode": np.arange(400) // 8}, state="age", continuous=True)
    backup = fp.plan(model, discount=0.5).why("70")
    fix, run = backup.branches
    assert (backup.worth, fix.action, fix.value) == ("relative score", 1, 0)
    assert run.value == pytest.approx(-20, abs=3)
