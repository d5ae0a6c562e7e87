import pickle
import random
import threading

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces, wrappers

import foreplan as fp
from foreplan.search.problems import problem_of

OUTSIDE, CALLS = np.random.default_rng(5), []
ORIGINAL = gym.make("CartPole-v1")


class Coin(gym.Env):
    """Call one flip."""

    def __init__(self, flip):
        self.observation_space, self.action_space = spaces.Discrete(1), spaces.Discrete(2, start=5)
        self.flip, self.python, self.old = flip, random.Random(1), np.random.RandomState(1)
        self.action_space.seed(0)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.over = False
        return 0, {}

    def step(self, action):
        assert not self.over
        assert self.render_mode is None
        self.over = True
        return 0, float(action - 5 == self.flip(self)), True, False, {}


FLIPS = {
    "np_random": lambda env: env.np_random.integers(2),
    "Random": lambda env: env.python.randrange(2),
    "RandomState": lambda env: env.old.randint(2),
    "space": lambda env: env.action_space.sample() - 5,
    "global numpy": lambda env: np.random.randint(2),  # noqa: NPY002
    "global random": lambda env: random.randrange(2),
    "module": lambda env: OUTSIDE.integers(2),
}


def started(env, seed=0):
    env.reset(seed=seed)
    return env


@pytest.mark.parametrize("source", FLIPS)
def test_the_future_is_neither_seen_nor_changed(source):
    def flips(searching):
        random.seed(0), np.random.seed(0)  # noqa: NPY002
        OUTSIDE.bit_generator.state = np.random.PCG64(0).state
        env = started(Coin(FLIPS[source]))
        searcher, seen, wins = fp.MonteCarloSearch(env), [], 0
        for _ in range(60):
            action = searcher.search(simulations=4).action if searching else 5
            reward = env.step(action)[1]
            seen.append((action == 5) == reward)
            wins += reward
            env.reset()
        return seen, wins

    seen, wins = flips(True)
    assert seen == flips(False)[0]
    assert 17 <= wins <= 43


def test_cart_pole_is_balanced_and_left_alone():
    env = wrappers.RecordEpisodeStatistics(gym.make("CartPole-v1"))
    observation, _ = env.reset(seed=0)
    searcher = fp.MonteCarloSearch(env, horizon=25)
    for _ in range(40):
        before = pickle.dumps(env)
        action = searcher.search(observation, simulations=30).action
        assert pickle.dumps(env) == before
        observation, _, terminated, _, _ = env.step(action)
        assert not terminated
    with pytest.raises(fp.InputError, match="only from where it is now"):
        searcher.search(observation + 1)
    while not env.step(0)[2]:
        pass
    with pytest.raises(fp.InputError, match="episode is over"):
        searcher.search()


@pytest.mark.parametrize("scale", [1, 2])
def test_values_match_the_exact_ones_by_table_and_by_copies(scale):
    env = gym.make("FrozenLake-v1", desc=["SF", "HG"], max_episode_steps=2)
    exact = fp.evaluate(fp.MDP.from_gymnasium(env.unwrapped), "uniform", discount=0.9).q[0]
    env = started(env if scale == 1 else wrappers.TransformReward(env, lambda reward: 2 * reward))
    searcher = fp.MonteCarloSearch(env, discount=0.9)
    result = searcher.search(simulations=4_000)
    assert searcher.problem.compiled == (scale == 1)
    assert result.values / scale == pytest.approx(exact[result.actions], abs=0.05)


def test_a_table_follows_the_environment_and_its_mask():
    env = gym.make("Taxi-v4")
    searcher = fp.MonteCarloSearch(env, horizon=5)
    with pytest.raises(fp.InputError, match="reset"):
        searcher.search()
    _, info = env.reset(seed=1)
    for _ in range(5):
        result = searcher.search(simulations=20)
        assert sorted(result.actions) == np.flatnonzero(info["action_mask"]).tolist()
        info = env.step(result.action)[4]
    env.unwrapped.s = env.unwrapped.encode(0, 0, 4, 0)
    assert searcher.search(simulations=20).action == 5
    env.step(5)
    with pytest.raises(fp.InputError, match="episode is over"):
        searcher.search()


@pytest.mark.parametrize("wrap", [lambda env: env, lambda env: wrappers.TransformReward(env, float)])
def test_a_built_in_world_is_searched_in_its_present_phase(wrap):
    def model(best):
        return fp.MDP.from_arrays(np.ones((2, 1, 1)), np.eye(2)[[best]], layout="ast")

    from foreplan.worlds.tabular import TabularEnv

    env = started(wrap(TabularEnv({0: model(0), 2: model(1)})))
    searcher, chosen = fp.MonteCarloSearch(env, horizon=1), []
    for _ in range(4):
        chosen.append(searcher.search(simulations=2).action)
        env.step(0)
    assert chosen == [0, 0, 1, 1]


class Picks(gym.Env):
    """Take each of four cells once. Nothing but `info` shows the mask, and the class holds the list."""

    taken = []  # noqa: RUF012
    observation_space, action_space = spaces.Discrete(5), spaces.MultiDiscrete([2, 2])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.taken.clear()
        return 0, {"action_mask": np.ones(4, np.int8)}

    def step(self, action):
        cell = int(2 * action[0] + action[1])
        assert cell not in self.taken
        self.taken.append(cell)
        mask = np.array([each not in self.taken for each in range(4)], np.int8)
        return len(self.taken), cell / len(self.taken), False, len(self.taken) == 4, {"action_mask": mask}


def test_the_mask_at_the_root_is_retraced_or_given():
    env = started(Picks())
    searcher = fp.MCTS(env)
    for _ in range(3):
        observation, *_, info = env.step(searcher.search(simulations=300).action)
    assert env.taken == [3, 2, 1]
    with pytest.raises(fp.InputError, match=r"search\(\(observation, info\)\)"):
        fp.MCTS(env).search()
    assert fp.MCTS(env).search((observation, info), simulations=5).actions == [(0, 0)]


def test_what_the_observation_forgets_is_kept_apart():
    from foreplan.worlds.aliased import AliasedCorridor

    result = fp.MCTS(started(AliasedCorridor(2))).search(simulations=500)
    assert (result.action, result.values[0]) == (1, pytest.approx(1, abs=0.1))


def test_practice_episodes_and_rendering_stay_on_copies():
    env = Coin(FLIPS["np_random"])
    env.render_mode = "human"
    problem = problem_of(env)
    kit = problem.kit(0)
    assert {problem.advance(problem.start(kit), 0, kit.dice)[1] for _ in range(20)} == {0, 1}
    assert env.render_mode == "human"
    with pytest.raises(fp.InputError, match="not been reset"):
        problem.root(None, kit)


def test_closures_follow_the_copy():
    inner, seen = gym.make("FrozenLake-v1", is_slippery=False), []
    env = wrappers.TransformReward(inner, lambda _: seen.append(0) or inner.unwrapped.s)
    result = fp.MonteCarloSearch(started(wrappers.FlattenObservation(env)), horizon=1).search(simulations=4)
    assert (result.actions[:2], result.values[:2].tolist(), seen) == ([1, 2], [4, 1], [])


class Secret(Coin):
    def reset(self, *, seed=None, options=None):
        result = super().reset(seed=seed)
        self.side = self.np_random.integers(2)
        return result


class Restarting(Coin, gym.utils.EzPickle):
    pass


class Forgetful(Coin):
    def __getstate__(self):
        return vars(self) | {"over": True}


def coin_with(make):
    env = Coin(FLIPS["np_random"])
    env.extra = make(env)
    return started(env)


def sharing():
    return started(Coin(lambda env: CALLS.append(0) or len(CALLS) % 2))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: gym.make("Blackjack-v1"), "hidden random state"),
        (lambda: gym.make("Taxi-v4", fickle_passenger=True), "hidden random state"),
        (lambda: Secret(lambda env: env.side), "hidden random state"),
        (lambda: Restarting(FLIPS["np_random"]), "EzPickle"),
        (lambda: started(Forgetful(FLIPS["np_random"])), "over comes back changed"),
        (lambda: coin_with(lambda env: threading.Lock()), "cannot be copied"),
        (lambda: coin_with(lambda env: lambda: ORIGINAL.step(0)), "act on the original"),
        (sharing, "share something"),
        (lambda: gym.make("Pendulum-v1"), "DiscretizeAction"),
        (lambda: gym.make_vec("CartPole-v1", 2), "vector"),
        (lambda: gym.make("CartPole-v1").unwrapped, "not been reset"),
    ],
)
def test_refusals(make, cause):
    with pytest.raises(fp.InputError, match=cause):
        fp.MonteCarloSearch(make()).search(simulations=2)


class Levers(gym.Env):
    """A lever pays its number, and the last is masked."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(3)

    def action_masks(self):
        return np.array([True, True, False])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, float(action), False, False, {}


def test_dyna_2_learns_from_the_steps_of_an_environment_that_is_copied():
    env = Levers()
    env.reset(seed=0)
    agent = fp.Dyna2(env, discount=0.5, features=lambda observation, action: [f"lever {action}"])
    for action in (0, 1):
        agent.observe(0, action, env.step(action)[1], 0, terminated=True)
    assert agent.weights["lever 1"] > agent.weights["lever 0"] == 0
    assert agent.act((0, {})) == 1
