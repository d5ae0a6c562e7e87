from collections import Counter

import numpy as np
import pytest
from gymnasium import spaces
from toy_envs import Corridor, log_of

import foreplan as fp
from foreplan.agents.places import Place
from foreplan.agents.table_logs import steps_of

pytestmark = pytest.mark.filterwarnings("ignore::foreplan.Notice")


def test_a_file_comes_episode_by_episode_with_costs_negated(tmp_path):
    (path := tmp_path / "log.csv").write_text(
        "episode,state,action,cost,next_state,done\na,1,1,2,2,0\nb,2,0,5,1,0\na,2,1,3,goal,1\n"
    )
    assert list(steps_of(path, Place(Corridor()))) == [
        (1, 1, -2, 2, False, False),
        (2, 1, -3, 2, True, False),
        (2, 0, -5, 1, False, True),
    ]


def test_columns_of_a_file_match_tuple_states(tmp_path):
    (path := tmp_path / "log.csv").write_text("x,y,action,reward,x2,y2,done\n1,0,1,4,1,1,1\n")
    model = fp.learn(path, state=["x", "y"], next_state=["x2", "y2"])
    assert list(steps_of(model, Place(Corridor(spaces.MultiDiscrete([2, 2]))))) == [(2, 1, 4, 3, True, False)]


def test_a_break_truncates_the_row_before():
    log = log_of([(0, 0, 1, 1, 1, False), (0, 2, 0, 2, 1, False), (0, 1, 1, 3, 3, True)])
    assert [step[4:] for step in steps_of(log, Place(Corridor()))] == [
        (False, True),
        (False, False),
        (True, False),
    ]


def test_a_row_without_its_next_state_is_left_out():
    log = {"episode": [0, 0, 1, 1], "state": [0, 1, 1, 2], "action": [1] * 4, "reward": [1, 2, 3, 4]}
    model = fp.learn(log | {"done": [False, False, False, True]})
    assert [(step[0], step[2], *step[4:]) for step in steps_of(model, Place(Corridor()))] == [
        (0, 1, False, True),
        (1, 3, False, False),
        (2, 4, True, False),
    ]


def test_listed_terminal_states_terminate():
    log = {"state": [2], "action": [1], "reward": [1], "next_state": [3]}
    assert list(steps_of(fp.learn(log, terminal=[3]), Place(Corridor()))) == [(2, 1, 1, 3, True, False)]


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ((1, 9, 1, 0, 1, True), 'unknown state "9"'),
        ((1, 1, 1, 0, 8, False), 'unknown state "8"'),
        ((1, 1, 5, 0, 2, True), 'unknown action "5"'),
    ],
)
def test_unknown_labels_are_refused_before_any_learning(row, words):
    agent = fp.QLearning(Corridor(), discount=1)
    with pytest.raises(fp.InputError, match=words):
        agent.learn_from(log_of([(0, 0, 1, 7, 1, True), row]))
    assert not agent.q.any()


def test_an_action_that_the_model_does_not_allow_is_refused():
    model = fp.learn(log_of([(0, "a", "x", 0, "b", False), (0, "b", "y", 1, "end", True)]))
    with pytest.raises(fp.InputError, match='action "y" in state "a"'):
        fp.QLearning(model, discount=1).learn_from(log_of([(0, "a", "y", 0, "b", True)]))


def test_a_log_longer_than_its_trail_keeps_its_counts_and_reward_sums():
    rng, size = np.random.default_rng(0), 700_000
    states, actions, rewards = rng.integers(4, size=size + 1), rng.integers(2, size=size), rng.random(size)
    log = {"state": states[:-1], "action": actions, "reward": rewards, "next_state": states[1:]}
    model = fp.learn(log | {"episode": np.arange(size) // 50})
    assert len(model.trail) < size - 200_000
    counts, sums = Counter(), np.zeros(4)
    for state, action, reward, after, _, _ in steps_of(model, Place(Corridor())):
        counts[state, action, after] += 1
        sums[after] += reward
    assert counts == Counter(zip(states[:-1].tolist(), actions.tolist(), states[1:].tolist(), strict=True))
    np.testing.assert_allclose(sums, np.bincount(states[1:], rewards))


def test_a_log_teaches_without_counting_as_real_steps():
    log = log_of([(0, 0, 1, 1, 1, False), (0, 1, 1, 2, 2, False), (0, 2, 1, 4, 3, True)])
    agent = fp.Sarsa(Corridor(), discount=0.5, trace_decay=1).learn_from(log)
    assert (agent.q[:3, 1].tolist(), agent.steps) == ([3, 4, 4], 0)


@pytest.mark.filterwarnings("ignore::foreplan.Notice")
def test_an_agent_with_a_table_refuses_measurements():
    states = [at / 7 for at in range(90)]
    log = {"state": states, "action": [0] * 90, "reward": [1] * 90, "next_state": states}
    agent = fp.QLearning("FrozenLake-v1", discount=0.9)
    with pytest.raises(fp.InputError, match="states are measurements"):
        agent.learn_from(fp.learn(log))
    with pytest.raises(fp.InputError, match="state"):
        agent.learn_from(log)
