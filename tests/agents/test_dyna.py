from functools import partial

import gymnasium
import numpy as np
import pytest

import foreplan as fp
from foreplan.worlds import BlockingMaze, DynaMaze, ShortcutMaze

MODELS = ["auto", "counts", "tuples", "recent"]
PLANNERS = [*(partial(fp.DynaQ, model=model) for model in MODELS), fp.DynaQPlus, fp.PrioritizedSweeping]


class Doors(gymnasium.Env):
    """Spaces alone: the tests tell the agent its steps."""

    observation_space = gymnasium.spaces.Discrete(4)
    action_space = gymnasium.spaces.Discrete(2)


@pytest.mark.parametrize("model", MODELS)
def test_no_planning_is_exactly_q_learning(model):
    dyna = fp.DynaQ(DynaMaze(slip=0.2), discount=0.95, planning_steps=0, model=model, seed=3)
    plain = fp.QLearning(DynaMaze(slip=0.2), discount=0.95, seed=3)
    assert np.array_equal(dyna.train(steps=20_000).lengths, plain.train(steps=20_000).lengths)
    assert np.array_equal(dyna.q, plain.q)
    assert dyna.updates == 20_000


def mean_lengths(planning_steps, seeds):
    maze = DynaMaze()
    agents = (
        fp.DynaQ(maze, discount=0.95, planning_steps=planning_steps, seed=seed) for seed in range(seeds)
    )
    return np.mean([agent.train(episodes=30).lengths for agent in agents], axis=0)


@pytest.mark.parametrize(("planning_steps", "episode"), [(5, 5), (50, 3)])
def test_planning_solves_the_dyna_maze_in_a_few_episodes(planning_steps, episode):
    assert np.argmax(mean_lengths(planning_steps, 100) < 25) + 1 == episode


def test_without_planning_it_takes_25_episodes_and_the_first_is_a_random_walk():
    lengths = mean_lengths(0, 1000)
    # The mean of episode 25 is itself about 25 steps, so the crossing is there or just after.
    assert lengths[:24].min() > 25 > lengths[25]
    assert lengths[24] == pytest.approx(25, abs=2)
    costly = fp.worlds.Maze(DynaMaze().picture(), step_reward=-1, goal_reward=-1)
    assert fp.evaluate(costly.mdp, "uniform", discount=1).start_value == pytest.approx(-868.7, abs=0.05)
    assert lengths[0] == pytest.approx(868.7, abs=75)  # three standard errors


def finishes(kind, maze, steps, **options):
    agents = [kind(maze(), discount=0.95, step_size=1, seed=seed, **options) for seed in range(30)]
    return agents, [agent.train(steps=steps) for agent in agents]


def test_both_recover_in_the_blocking_maze_and_the_bonus_does_so_sooner():
    def goals_after_the_change(kind, **options):
        _, histories = finishes(kind, BlockingMaze, 3000, planning_steps=10, **options)
        return np.mean([np.sum(history.steps > 1020) for history in histories])

    plain = goals_after_the_change(fp.DynaQ)
    assert plain > 20
    assert goals_after_the_change(fp.DynaQPlus, kappa=1e-4) > 1.5 * plain


def test_only_the_bonus_finds_the_shortcut():
    _, plain = finishes(fp.DynaQ, ShortcutMaze, 6000, planning_steps=50)
    agents, plus = finishes(fp.DynaQPlus, ShortcutMaze, 6000, planning_steps=50, kappa=1e-3)
    assert np.mean([history.lengths.min() < 16 for history in plain]) < 0.1  # the old way has 16 steps
    assert all(history.lengths[-20:].mean() < 16 for history in plus)
    for agent in agents:  # the policy is free of the bonus, and takes the 10 steps
        assert fp.evaluate(agent.place.env.mdp, agent.policy, discount=0.95).start_value == pytest.approx(
            0.95**9
        )


@pytest.mark.parametrize("kind", PLANNERS[:-1])
def test_a_gamble_is_worth_its_mean_not_its_last_outcome(kind):
    agent, rng = kind(Doors(), discount=1, planning_steps=300, step_size=0.005), np.random.default_rng(0)
    agent.observe(1, 0, 1.0, 3, True)
    for won in [*(np.arange(400) % 4 == 0), True]:
        agent.observe(0, 0, rng.normal(2, 0.1), 1 if won else 2)
        agent.observe(1, 0, 1.0, 3, True)
    assert agent.q[0, 0] == pytest.approx(2.25, abs=0.08)


@pytest.mark.parametrize("kind", PLANNERS)
def test_a_slippery_maze_is_solved(kind):
    maze = DynaMaze(slip=0.3)
    options = {} if kind is fp.PrioritizedSweeping else {"step_size": 0.02}
    agent = kind(maze, discount=0.95, planning_steps=20, exploration=0.5, **options)
    agent.train(steps=100_000)
    best = fp.solve(maze.mdp, discount=0.95).start_value
    assert fp.evaluate(maze.mdp, agent.policy, discount=0.95).start_value > 0.93 * best


@pytest.mark.parametrize(("model", "value"), [("auto", 0), ("counts", 0.75), ("tuples", 0.75), ("recent", 0)])
def test_which_models_take_a_lasting_new_outcome_for_a_change(model, value):
    agent = fp.DynaQ(Doors(), discount=1, planning_steps=5000, step_size=0.001, model=model)
    for paid in [1.0] * 30 + [0.0] * 10:
        agent.observe(0, 0, paid, 3, True)
    assert agent.q[0, 0] == pytest.approx(value, abs=0.03)


def test_the_recent_model_follows_odds_that_change():
    agent = fp.DynaQPlus(Doors(), discount=1)
    for paid in [1.0, 1.0, 1.0, 0.0] * 500 + [1.0, 0.0, 0.0, 0.0] * 100:
        agent.observe(0, 0, paid, 3, True)
    assert agent.q[0, 0] == pytest.approx(0.25, abs=0.03)


def test_the_bonus_draws_the_agent_to_an_untried_action():
    agent = fp.DynaQPlus(Doors(), discount=0.5, kappa=0.1, step_size=1, exploration=0)
    for _ in range(100):
        agent.observe(0, 0, 1.0, 3, True)
    assert agent.table.q[0] == pytest.approx([1, 0.1 * 100**0.5 / (1 - 0.5)], abs=1e-3)
    assert (agent.act(0), agent.policy.action(0)) == (1, 0)


@pytest.mark.parametrize("kind", PLANNERS)
def test_masked_actions_are_never_planned(kind):
    env = gymnasium.make("Taxi-v4")
    agent = kind(env, discount=0.9, planning_steps=5)
    agent.train(steps=1500)
    for state in agent.model.mdp.states:
        if state in agent.brain.experience.steps["state"][:1500]:
            assert np.array_equal(np.isfinite(agent.q[state]), env.unwrapped.action_mask(state) == 1)


@pytest.mark.parametrize("kind", PLANNERS)
def test_the_python_loop_learns_what_the_compiled_one_does_in_any_batches(kind):
    compiled = kind(DynaMaze(), discount=0.95, planning_steps=5)
    wrapped = kind(gymnasium.Wrapper(DynaMaze()), discount=0.95, planning_steps=5)
    compiled.train(steps=4000)
    for steps in (1, 99, 3900):
        wrapped.train(steps=steps)
    acting = ~DynaMaze().mdp.terminal
    assert np.array_equal(compiled.q[acting], wrapped.q[acting])
    assert compiled.updates == wrapped.updates > 0


def test_the_model_is_the_counted_one():
    agent = fp.DynaQ(Doors(), discount=1)
    agent.observe(0, 0, 0.0, 1)
    for paid in [0.0, *[1.0] * 6, 0.0]:
        agent.observe(1, 0, paid, 3, True)
    assert fp.solve(agent.model.mdp, discount=1).value(0) == pytest.approx(0.75)
    assert agent.updates == 9 * 51


@pytest.mark.parametrize(
    ("kind", "option", "value"),
    [
        (fp.DynaQ, "planning_steps", -1),
        (fp.DynaQ, "planning_steps", 2.5),
        (fp.DynaQ, "model", "last"),
        (fp.DynaQPlus, "kappa", float("nan")),
        (fp.PrioritizedSweeping, "planning_steps", 0),
        (fp.PrioritizedSweeping, "threshold", -1),
    ],
)
def test_a_bad_option_is_named(kind, option, value):
    with pytest.raises(fp.InputError, match=option):
        kind(Doors(), discount=0.9, **{option: value})
