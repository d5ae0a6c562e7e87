import dataclasses
import signal
from concurrent.futures import ThreadPoolExecutor

import gymnasium
import numpy as np
import pytest
from scipy import stats

import foreplan as fp

DYNA = {"agent": "dyna-q", "discount": 0.95, "episodes": 4}


def test_each_run_is_what_train_gives():
    env = fp.worlds.BlockingMaze()
    found = fp.sweep(env, {"planning_steps": np.array([5, 0])}, seeds=3, seed=2, confidence=0.8, **DYNA)
    assert (list(found.histories), env.clock) == ([5, 0], 0)
    for at, (planning, histories) in enumerate(found.histories.items()):
        agents = [fp.train("BlockingMaze", planning_steps=planning, seed=n, **DYNA) for n in (2, 3, 4)]
        assert [one.lengths.tolist() for one in histories] == [a.history.lengths.tolist() for a in agents]
        steps = [agent.steps for agent in agents]
        expected = [np.mean(steps), *stats.ttest_1samp(steps, 0).confidence_interval(0.8)]
        assert found.summary().loc[at, ["steps", "steps_low", "steps_high"]].tolist() == pytest.approx(
            expected
        )
        assert found.to_frame().query(f"planning_steps == {planning}")["length"].sum() == sum(steps)
    assert "planning_steps=5: steps" in repr(found)


def test_a_grid_is_the_same_on_threads():
    grid = {"agent": ["dyna-q", fp.QLearning], "discount": [0.9, 0.95]}
    alone = fp.sweep(fp.worlds.DynaMaze, grid, seeds=2, episodes=3)
    with ThreadPoolExecutor(3) as pool:
        shared = fp.sweep(fp.worlds.DynaMaze, grid, seeds=2, episodes=3, executor=pool)
    assert shared.to_frame().equals(alone.to_frame())
    assert list(shared.histories) == [(a, d) for a in ("dyna-q", "QLearning") for d in (0.9, 0.95)]


class Counting:
    """Makes mazes, and presses Ctrl-C at one of them."""

    made, press_at = 0, None

    def __call__(self):
        Counting.made += 1
        if Counting.made == Counting.press_at:
            signal.raise_signal(signal.SIGINT)
        return fp.worlds.DynaMaze()


def test_an_interrupted_sweep_resumes_and_grows(tmp_path):
    Counting.made, Counting.press_at = 0, 4
    with pytest.warns(fp.Notice, match="3 of 4 runs"):
        cut = fp.sweep(Counting(), {"planning_steps": [0, 5]}, seeds=2, records=tmp_path, **DYNA)
    assert [len(runs) for runs in cut.histories.values()] == [2, 1]
    whole = fp.sweep(Counting(), {"planning_steps": [0, 2, 5]}, seeds=3, records=tmp_path, **DYNA)
    assert Counting.made == 4 + 6
    fresh = fp.sweep("DynaMaze", {"planning_steps": [0, 2, 5]}, seeds=3, **DYNA)
    assert whole.to_frame().equals(fresh.to_frame())
    assert whole.intervals == fresh.intervals


def models():
    mdp = fp.worlds.DynaMaze().mdp
    return mdp, dataclasses.replace(mdp, rewards=2 * mdp.rewards)


def lakes():
    return [gymnasium.make("FrozenLake-v1", is_slippery=slippery) for slippery in (True, False)]


def logs():
    steps = {"episode": [0], "state": [0], "action": [0], "next_state": [1], "done": [True]}
    return [fp.learn(steps | {"reward": [reward]}) for reward in (1.0, 2.0)]


@pytest.mark.parametrize("pair", [models, lakes, logs])
def test_records_tell_apart_problems_that_print_alike(pair, tmp_path):
    one, other = pair()
    for same in one, one, pair()[0]:
        fp.sweep(same, seeds=1, records=tmp_path, **DYNA)
    with pytest.raises(fp.InputError, match="a different run: its environment"):
        fp.sweep(other, seeds=1, records=tmp_path, **DYNA)


@pytest.mark.parametrize(
    ("vary", "words"),
    [
        ({"planning_steps": 5}, "must be a list"),
        ({"planning_steps": [5, 5.0]}, "all differ"),
        ({"planning_steps": []}, "one or more"),
        ({"seed": [1]}, "cannot be varied"),
        ({"discount": [0.5]}, "both given and varied"),
        ({"planning": [1]}, "no option planning"),
        ({"kappa": range(2000), "step_size": range(2000)}, "vary less"),
    ],
)
def test_refusals(vary, words):
    with pytest.raises(fp.InputError, match=words):
        fp.sweep("DynaMaze", vary, **DYNA)


def test_the_picture_has_a_curve_for_each_setting():
    pytest.importorskip("matplotlib")
    found = fp.sweep("DynaMaze", {"planning_steps": [0, 5]}, seeds=2, **DYNA)
    (axes,) = found.plot(y="length").axes
    for line, histories in zip(axes.lines, found.histories.values(), strict=True):
        assert line.get_ydata() == pytest.approx(np.mean([one.lengths for one in histories], axis=0))


def test_episodes_may_end_on_a_transition_without_a_terminal_state():
    rows = {"state": [0], "action": [0], "next_state": [0], "probability": [1], "reward": [2], "done": [1]}
    world = fp.worlds.TabularEnv({0: fp.read_mdp({name: np.array(cells) for name, cells in rows.items()})})
    assert fp.sweep(world, seeds=1, **DYNA).runs[0].history.returns.tolist() == [2] * 4
