import gymnasium
import numpy as np
import pytest

import foreplan as fp

pytestmark = pytest.mark.filterwarnings("ignore::foreplan.Notice")


def loss(mdp, agent, discount=0.99):
    best = fp.solve(mdp, discount=discount).start_value
    return abs(best - fp.evaluate(mdp, agent.policy, discount=discount).start_value) / abs(best)


@pytest.mark.parametrize(
    ("name", "steps", "seeds"),
    [("Taxi-v4", 10_000, 1), ("FrozenLake8x8-v1", 20_000, 7), ("CliffWalkingSlippery-v1", 8_000, 7)],
)
def test_train_ends_near_the_optimum(name, steps, seeds):
    agents = [fp.train(name, discount=0.99, steps=steps, seed=seed) for seed in range(seeds)]
    assert np.median([loss(fp.MDP.from_gymnasium(name), agent) for agent in agents]) < 0.05
    assert not any(agent.fell_back for agent in agents)


@pytest.mark.parametrize("agent", ["auto", "optimism", "posterior-sampling"])
def test_the_far_prize_of_the_river_is_found(agent):
    river = fp.worlds.RiverSwim()
    assert loss(river.mdp, fp.train(river, discount=0.99, steps=6_000, agent=agent)) < 1e-9


@pytest.mark.parametrize("factor", [1e-9, 1e9])
def test_the_unit_of_the_rewards_does_not_matter(factor):
    env = gymnasium.wrappers.TransformReward(
        gymnasium.make("CliffWalking-v1"), lambda reward: factor * reward
    )
    assert loss(fp.MDP.from_gymnasium("CliffWalking-v1"), fp.train(env, discount=1, steps=2_000), 1) < 1e-9


def test_costs_are_minimised():
    table = {
        "state": ["a", "a"],
        "action": ["dear", "cheap"],
        "next_state": ["end"] * 2,
        "probability": [1, 1],
    }
    agent = fp.train(fp.read_mdp(table | {"cost": [5, 2]}), discount=1, steps=50)
    assert agent.policy.action("a") == "cheap"
    assert agent.q[0].tolist() == [5, 2]


@pytest.mark.parametrize("length", [1, 2])
def test_a_model_that_misleads_is_given_up(length):
    planner = fp.train(fp.worlds.AliasedCorridor(length), discount=0.95, steps=10_000, agent="optimism")
    with pytest.warns(fp.Notice, match="leaves out something"):
        agent = fp.train(fp.worlds.AliasedCorridor(length), discount=0.95, steps=10_000)
    assert planner.policy.action(0) == 0
    assert agent.fell_back and all(agent.policy.action(cell) == 1 for cell in range(length + 1))


def test_a_log_gives_a_head_start():
    mdp = fp.MDP.from_gymnasium("FrozenLake-v1")
    log = fp.evaluate(mdp, "uniform", discount=0.99).sample(5_000)
    assert loss(mdp, fp.train("FrozenLake-v1", discount=0.99, steps=0, log=log)) < 0.1


def test_ctrl_c_returns_what_was_learned():
    class Interrupted(gymnasium.Wrapper):
        left = 1_500

        def step(self, action):
            self.left -= 1
            if self.left < 0:
                raise KeyboardInterrupt
            return super().step(action)

    agent = fp.train(Interrupted(gymnasium.make("CliffWalking-v1")), discount=0.99, steps=10**6)
    assert agent.interrupted and agent.steps == agent.model.n_rows == 1_500


def test_unknown_agents_and_options_are_named():
    with pytest.raises(fp.InputError, match="one of auto"):
        fp.train("FrozenLake-v1", discount=0.9, steps=1, agent="best")
    with pytest.raises(fp.InputError, match="no option step_size"):
        fp.train("FrozenLake-v1", discount=0.9, steps=1, step_size=0.1)


def test_the_plan_is_kept_while_it_earns_more_than_the_fallback():
    class Seasons(gymnasium.Env):
        """Action 1 always pays 1 more, on top of a season that is not observed."""

        observation_space, action_space = gymnasium.spaces.Discrete(1), gymnasium.spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            self.day = 0
            return 0, {}

        def step(self, action):
            self.day += 1
            return 0, action + 20.0 * (self.day // 25 % 2), False, False, {}

    agents = [fp.train(Seasons(), discount=0.95, steps=5_000, seed=seed) for seed in range(4)]
    assert all(agent.fell_back and agent.policy.action(0) == 1 for agent in agents)


def test_a_world_without_an_end():
    with pytest.raises(fp.InputError, match="no episode ends"):
        fp.train("RiverSwim", discount=0.9, episodes=2)
    assert fp.train("RiverSwim", discount=0.9, steps=6_000, agent="monte-carlo").q.max() > 0


def test_info_in_the_place_of_truncated_is_refused():
    with pytest.raises(fp.InputError, match="as flags"):
        fp.QLearning("FrozenLake-v1", discount=0.9).observe(0, 1, 0, 4, False, {"prob": 0.3})
