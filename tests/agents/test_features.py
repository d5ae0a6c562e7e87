import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import foreplan as fp


class Boyan(gymnasium.Env):
    """From 12 down to 0 by one or two, at -3 a step; from 1 at -2. The value of state s is -2 s."""

    observation_space, action_space = spaces.Box(0, 12, (1,)), spaces.Discrete(1)

    def __init__(self):
        self.steps = []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = 12
        return np.array([12.0]), {}

    def step(self, action):
        before, reward = self.state, -2.0 if self.state == 1 else -3.0
        self.state = max(before - int(self.np_random.integers(1, 3)), 0)
        self.steps.append((before, reward, self.state))
        return np.array([float(self.state)]), reward, self.state == 0, False, {}


def hats(state):
    return np.maximum(1 - np.abs(state[0] - np.array([12, 8, 4, 0])) / 4, 0)


class Drift(gymnasium.Env):
    """Steer an unbounded position to 0; the observation has a constant and a doubled copy too."""

    observation_space, action_space = (
        spaces.Box(-np.inf, np.inf, (3,), np.float64),
        spaces.Discrete(3, start=-1),
    )

    def __init__(self, scale=1.0, masked=False):
        self.scale, self.masked = scale, masked

    def _seen(self):
        info = {"action_mask": np.array([1, 0, 1], np.int8)} if self.masked else {}
        return np.array([self.x * 1e4, 7.0, self.x * 2e4]), info

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.time = self.np_random.uniform(-3, 3), 0
        return self._seen()

    def step(self, action):
        assert action in (-1, 0, 1) and not (self.masked and action == 0)
        self.x, self.time = self.x + 0.5 * action + self.np_random.normal(0, 0.05), self.time + 1
        observation, info = self._seen()
        return observation, -abs(self.x) * self.scale, False, self.time == 20, info


def steers(policy):
    return [policy.action([x * 1e4, 7, x * 2e4]) for x in (-2.5, -1.5, 1.5, 2.5)] == [1, 1, -1, -1]


def test_linear_dyna_reaches_lstd_on_the_boyan_chain():
    agent = fp.LinearDyna(env := Boyan(), "uniform", discount=1, features=hats)
    agent.train(episodes=60)
    now, after = (np.array([hats([step[at]]) * (step[at] > 0) for step in env.steps]) for at in (0, 2))
    lstd = np.linalg.solve(now.T @ (now - after), now.T @ [step[1] for step in env.steps])
    assert agent.weights[:, 0] == pytest.approx(lstd, abs=1e-6)
    assert agent.value([12]) == pytest.approx(-24, abs=1)


def test_td_learns_the_boyan_chain():
    agent = fp.TDEvaluation(Boyan(), lambda state: 0, discount=1, features=hats, trace_decay=0.5)
    agent.train(episodes=500)
    assert [agent.value([state]) for state in (12, 8, 4)] == pytest.approx([-24, -16, -8], abs=1)


@pytest.mark.parametrize(("kind", "options"), [(fp.Sarsa, {"trace_decay": 0.6}), (fp.QLearning, {})])
def test_one_hot_features_give_the_table(kind, options):
    env, options = (
        gymnasium.make("FrozenLake-v1"),
        options | {"discount": 0.9, "step_size": 0.2, "exploration": 0.1},
    )
    table, linear = kind(env, **options), kind(env, features="one-hot", **options)
    state, rng = env.reset(seed=0)[0], np.random.default_rng(0)
    for _ in range(3_000):
        after, reward, terminated, truncated, _ = env.step(action := int(rng.integers(4)))
        for agent in table, linear:
            agent.observe(state, action, reward + 0.1, after, terminated, truncated)
        state = env.reset()[0] if terminated or truncated else after
    assert linear.weights == pytest.approx(table.q, abs=1e-12) and table.q.max() > 0.2


def test_train_drives_the_mountain_car():
    agent, env, total = (
        fp.train("MountainCar-v0", discount=0.99, steps=20_000),
        gymnasium.make("MountainCar-v0"),
        0,
    )
    policy = agent.policy
    for seed in range(20):
        observation, over = env.reset(seed=seed)[0], False
        while not over:
            observation, reward, terminated, truncated, _ = env.step(policy.action(observation))
            total, over = total + reward, terminated or truncated
    assert total / 20 >= -115
    assert agent.value([-0.5, 0]) == pytest.approx(-(1 - 0.99**105) / 0.01, abs=6)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
@pytest.mark.parametrize("agent", ["auto", "sarsa", "q-learning", "linear-dyna"])
def test_unbounded_constant_and_collinear_columns_on_any_scale(agent, scale):
    assert steers(fp.train(Drift(scale), discount=0.8, steps=3_000, agent=agent).policy)


@pytest.mark.parametrize(
    "features", ["fourier", "radial", fp.OneHot(9), lambda x: [1, x[0] / 3e4, abs(x[0]) / 3e4]]
)
def test_each_kind_of_features(features):
    assert steers(fp.train(Drift(), discount=0.8, steps=2_000, features=features).policy)


def test_masks_are_heeded():
    agent = fp.train(Drift(masked=True), discount=0.8, steps=1_000)
    assert agent.act([0, 7, 0], {"action_mask": np.array([0, 0, 1])}) == 1


@pytest.mark.parametrize("steps", [110, 810])
@pytest.mark.parametrize("kind", [fp.Replay, fp.LinearSarsa, fp.LinearDyna])
def test_a_saved_agent_goes_on_exactly(kind, steps, tmp_path):
    agent = kind(Drift(), discount=0.8)
    agent.train(steps=steps)
    agent.save(tmp_path / "agent.npz")
    loaded = fp.load_agent(tmp_path / "agent.npz", Drift())
    for each in agent, loaded:
        each.train(steps=600)
    assert np.array_equal(agent.weights, loaded.weights) and agent.weights.any()
    with pytest.raises(fp.InputError, match="was saved with"):
        fp.load_agent(tmp_path / "agent.npz", Boyan())


def test_a_log_gives_a_start():
    env, rows, rng = Drift(), [], np.random.default_rng(0)
    for episode in range(100):
        state = env.reset(seed=episode)[0]
        for action in rng.integers(-1, 2, 20).tolist():
            after, reward, *_ = env.step(action)
            rows.append((episode, *state, action, reward, *after, False))
            state = after
    names = ["episode", "a", "b", "c", "action", "reward", "next_a", "next_b", "next_c", "done"]
    log = {name: np.array(column) for name, column in zip(names, zip(*rows, strict=True), strict=True)}
    model = fp.LinearModel().fit(log, state=["a", "b", "c"], next_state=["next_a", "next_b", "next_c"])
    agent = fp.train(Drift(), discount=0.8, steps=0, log=model)
    assert agent.steps == 0 and steers(agent.policy)


def test_divergence_is_raised():
    agent = fp.LinearSarsa(Drift(), discount=0.99, features="fourier", step_size=1, trace_decay=1)
    with pytest.raises(fp.DivergenceError, match="step_size"):
        agent.train(steps=5_000)


@pytest.mark.parametrize(
    ("env", "options", "message"),
    [
        ("Pendulum-v1", {}, "DiscretizeAction"),
        ("CartPole-v1", {"agent": "optimism"}, "needs a table"),
        ("CartPole-v1", {"features": "waves"}, "features must be"),
        ("CartPole-v1", {"features": fp.Fourier(30)}, "active at once"),
        ("CartPole-v1", {"features": lambda state: [np.nan]}, "finite numbers"),
    ],
)
def test_refusals(env, options, message):
    with pytest.raises(fp.InputError, match=message):
        fp.train(env, discount=0.9, steps=10, **options)
