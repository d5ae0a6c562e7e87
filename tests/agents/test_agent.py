from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from toy_envs import Corridor, random_mdp

import foreplan as fp

KINDS = [fp.QLearning, partial(fp.Sarsa, trace_decay=0.5), fp.MonteCarloControl]


@pytest.mark.parametrize(
    "options",
    [
        {"observations": spaces.Discrete(4, start=-2), "shown": lambda cell: np.int64(cell - 2)},
        {"observations": spaces.MultiDiscrete([2, 2]), "shown": lambda cell: np.array(divmod(cell, 2))},
        {"observations": spaces.MultiBinary(2), "shown": lambda cell: np.array(divmod(cell, 2), np.int8)},
        {
            "observations": spaces.Tuple([spaces.Discrete(2, start=5), spaces.MultiDiscrete([2], start=[1])]),
            "shown": lambda cell: (5 + cell // 2, np.array([1 + cell % 2])),
        },
        {"actions": spaces.Discrete(2, start=7), "second": 8},
        {"actions": spaces.MultiDiscrete([1, 2]), "second": [0, 1]},
        {"actions": spaces.Tuple([spaces.Discrete(2), spaces.Discrete(1, start=3)]), "second": (1, 3)},
    ],
)
def test_every_discrete_space(options):
    env = Corridor(**options)
    agent = fp.QLearning(env, discount=1, step_size=1, exploration=1)
    agent.train(steps=500)
    assert agent.q.tolist() == [[-4, -3], [-4, -2], [-3, -1], [0, 0]]
    assert np.array_equal(agent.policy.action(agent.place.states[0]), env.second)


@pytest.mark.parametrize("kind", KINDS)
def test_masked_actions_are_neither_taken_nor_valued(kind):
    env = Corridor(mask=lambda cell: [cell != 2, 1])
    agent = kind(env, discount=1, exploration=1)
    agent.train(steps=500)
    assert set(env.taken) == {(0, 0), (0, 1), (1, 0), (1, 1), (2, 1)}
    assert agent.q[2].tolist() == [-np.inf, pytest.approx(-1, abs=0.01)]
    assert np.isfinite(agent.q[:2]).all()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"observations": spaces.Box(0, 1, (2,))}, "is not 2 finite numbers"),
        ({"actions": spaces.Box(0, 1, (2,))}, "action space Box.* is continuous"),
        ({"observations": spaces.Discrete(2)}, r"observation 2 is outside .*Discrete\(2\)"),
        ({"shown": lambda cell: cell - 1}, "observation -1 is outside"),
        ({"shown": lambda cell: cell + 0.5}, "observation 0.5 is outside"),
        ({"shown": lambda cell: None}, "observation None is outside"),
        ({"mask": lambda cell: [0, 0]}, "allows no action"),
        ({"mask": lambda cell: [1, 1, 1]}, "has 3 entries"),
    ],
)
def test_a_bad_environment_is_named(options, words):
    with pytest.raises(fp.InputError, match=words):
        fp.QLearning(Corridor(**options), discount=1).train(steps=500)


@pytest.mark.parametrize("reward", [float("nan"), float("inf"), None])
def test_a_bad_reward_is_named_and_not_learned(reward):
    agent = fp.QLearning(env := Corridor(), discount=1)
    env.reward = reward
    with pytest.raises(fp.InputError, match=f"in state 0, the reward is {reward}"):
        agent.train(steps=5)
    with pytest.raises(fp.InputError, match=f"in state 1, the reward is {reward}"):
        agent.observe(1, 1, reward, 2)
    assert not agent.q.any()


@pytest.mark.parametrize("kind", KINDS)
def test_act_and_observe_equal_train(kind):
    trained, driven = (kind("Taxi-v4", discount=0.9, seed=4) for _ in range(2))
    trained.train(steps=700)
    env, over = driven.place.env, True
    for _ in range(700):
        if over:
            observation, info = driven.reset()
        action = driven.act(observation, info)
        after, reward, terminated, truncated, info = env.step(action)
        driven.observe(observation, action, reward, after, terminated, truncated, info)
        observation, over = after, terminated or truncated
    assert np.array_equal(driven.q, trained.q)
    assert driven.history.returns.tolist() == trained.history.returns.tolist() != []


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "make", [random_mdp, partial(gymnasium.make, "FrozenLake-v1"), partial(Corridor, slip=0.3)]
)
def test_several_calls_equal_one(kind, make):
    whole, parts = (kind(make(), discount=0.9, seed=2, episode_steps=9) for _ in range(2))
    whole.train(steps=1_000)
    assert len(parts.train(episodes=3)) == 3
    for steps in (1, 0, 333):
        parts.train(steps=steps)
    parts.train(steps=1_000 - parts.steps)
    assert np.array_equal(parts.q, whole.q)
    assert parts.history.steps.tolist() == whole.history.steps.tolist()
    assert whole.history.lengths.max() == 9


def test_ctrl_c_keeps_what_was_learned():
    stopped, peer = (fp.QLearning(Corridor(slip=0.3), discount=0.9) for _ in range(2))
    stopped.place.env.interrupt_at = 150
    with pytest.raises(KeyboardInterrupt):
        stopped.train(steps=1_000)
    peer.train(steps=150)
    assert stopped.steps == 150
    assert np.array_equal(stopped.q, peer.q)
    stopped.train(steps=50)
    assert stopped.steps == 200


def test_an_observed_step_into_a_models_terminal_state_ends_the_episode():
    agent = fp.QLearning(random_mdp(), discount=0.9, step_size=1)
    agent.observe(0, 1, 2.0, 4)
    assert (agent.q[0, 1], len(agent.history)) == (2, 1)


def test_a_models_terminal_state_has_no_action():
    with pytest.raises(fp.InputError, match="4 is terminal"):
        fp.QLearning(random_mdp(), discount=0.9).act(4)


def test_costs_are_minimised_and_reported_as_costs():
    mdp = random_mdp(minimise=True)
    agent = fp.QLearning(mdp, discount=0.7, step_size=0.002, exploration=1)
    assert agent.train(steps=200_000).returns.min() > 0
    np.testing.assert_allclose(agent.q[:4].min(axis=1), fp.solve(mdp, discount=0.7).values[:4], atol=0.05)
