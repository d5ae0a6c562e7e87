from functools import partial

import gymnasium
import numpy as np
import pytest
from toy_envs import Corridor, log_of, random_mdp

import foreplan as fp

EVALUATORS = [fp.MonteCarloEvaluation, fp.TDEvaluation, partial(fp.TDEvaluation, trace_decay=0.7)]
MIXED = np.tile([0.8, 0.2], (5, 1))


@pytest.mark.parametrize("kind", EVALUATORS)
@pytest.mark.parametrize(
    ("policy", "ends", "minimise"),
    [("uniform", True, False), (MIXED, True, True), ([1, 0, 1, 0, 1], False, False)],
)
def test_values_approach_the_exact_ones_though_episodes_are_cut(kind, policy, ends, minimise):
    mdp = random_mdp(ends=ends, minimise=minimise)
    agent = kind(mdp, policy, discount=0.7, episode_steps=4)
    agent.train(steps=400_000)
    exact = fp.evaluate(mdp, policy, discount=0.7).values
    np.testing.assert_allclose(agent.values, exact, atol=0.06)
    assert agent.value(1) == agent.values[1]
    np.testing.assert_allclose(fp.evaluate(mdp, agent.policy, discount=0.7).values, exact, atol=1e-5)


@pytest.mark.parametrize("kind", [fp.MonteCarloControl, fp.Sarsa, partial(fp.Sarsa, trace_decay=0.7)])
def test_control_learns_the_values_of_the_best_exploring_policy(kind):
    mdp = random_mdp()
    agent = kind(mdp, discount=0.7, exploration=0.4, episode_steps=6)
    agent.train(steps=600_000)
    best = fp.solve(mdp, discount=0.7).policy
    weights = 0.2 + 0.6 * np.eye(2)[[best.action(state) for state in range(4)]]
    exact = fp.evaluate(mdp, np.vstack([weights, [1, 0]]), discount=0.7).values
    np.testing.assert_allclose((agent.q[:4] * weights).sum(axis=1), exact[:4], atol=0.06)


def test_only_the_first_visit_counts():
    agent = fp.MonteCarloEvaluation(Corridor(), discount=1)
    for step in [(0, 0, 1, 0), (0, 1, 2, 1), (1, 1, 4, 3, True), (0, 1, 1, 3, True)]:
        agent.observe(*step)
    assert agent.values.tolist() == [(7 + 1) / 2, 4, 0, 0]
    assert agent.visits.tolist() == [2, 1, 0, 0]


@pytest.mark.parametrize("truncated", [True, False])
def test_an_unfinished_episode_is_completed_by_the_estimate(truncated):
    agent = fp.MonteCarloEvaluation(Corridor(), discount=0.5)
    for step in [(1, 1, 8, 3, True), (0, 1, 1, 1, False, truncated), (2, 1, 100, 3, True)]:
        agent.observe(*step)
    assert agent.values.tolist() == [1 + 0.5 * 8, 8, 100, 0]


def test_sarsa_heeds_the_action_that_the_user_took():
    agent = fp.Sarsa(Corridor(), discount=1, step_size=1)
    for step in [(1, 0, -5, 3, True), (0, 1, 1, 1), (1, 0, -5, 3, True)]:
        agent.observe(*step)
    assert agent.q[0, 1] == -4


def test_the_ab_example():
    rows = [(0, "A", "go", 0, "B", False), (0, "B", "go", 0, "end", True), (7, "B", "go", 0, "end", True)]
    model = fp.learn(log_of(rows + [(episode, "B", "go", 1, "end", True) for episode in range(1, 7)]))
    assert fp.solve(model.mdp, discount=1).value("A") == pytest.approx(0.75)
    real = fp.MonteCarloEvaluation(model, discount=1).learn_from(model)
    assert (real.value("A"), real.value("B")) == (0, pytest.approx(0.75))
    for kind in EVALUATORS:
        sampled = kind(model, discount=1)
        sampled.train(episodes=100_000)
        assert sampled.value("A") == pytest.approx(0.75, abs=0.04)


@pytest.mark.parametrize("kind", [fp.QLearning, fp.Sarsa, fp.MonteCarloControl])
def test_planning_from_a_learned_models_samples(kind):
    rows = [
        (0, "a", "quit", 1, "end", True),
        (1, "a", "on", 0, "b", False),
        (1, "b", "quit", 3, "end", True),
    ]
    agent = kind(fp.learn(log_of(rows)), discount=0.9)
    agent.train(steps=5_000)
    assert agent.policy.to_dict() == {"a": {"on": 1}, "b": {"quit": 1}}


@pytest.mark.parametrize("kind", EVALUATORS)
def test_every_form_of_policy_in_a_python_environment(kind, tmp_path):
    (path := tmp_path / "policy.csv").write_text("state,action\n0,1\n1,1\n2,1\n")
    for policy in [{0: 1, 1: 1, 2: 1}, [1] * 4, np.eye(2)[[1] * 4], fp.Policy.everywhere(1), path]:
        agent = kind(Corridor(), policy, discount=1)
        agent.train(episodes=200)
        np.testing.assert_allclose(agent.values, [-3, -2, -1, 0], atol=1e-3)


def test_a_solved_policy_fits_its_environment():
    env = gymnasium.make("FrozenLake-v1", is_slippery=False)
    agent = fp.MonteCarloEvaluation(
        env, fp.solve(fp.MDP.from_gymnasium(env), discount=0.9).policy, discount=0.9
    )
    agent.train(episodes=2)
    assert agent.value(0) == pytest.approx(0.9**5)


def test_a_built_in_world_takes_a_policy_in_its_models_labels():
    env = fp.worlds.DynaMaze()
    agent = fp.MonteCarloEvaluation(env, fp.solve(env.mdp, discount=0.9).policy, discount=0.9)
    again = fp.MonteCarloEvaluation(env, agent.policy, discount=0.9)
    assert agent.train(episodes=1).lengths.tolist() == again.train(episodes=1).lengths.tolist() == [14]


@pytest.mark.parametrize(
    ("policy", "words"),
    [({0: 1}, 'no action in state "1"'), ({9: 1}, 'unknown state "9"'), ([0] * 4, "mask forbids")],
)
def test_a_policy_that_does_not_fit_is_refused(policy, words):
    with pytest.raises(fp.InputError, match=words):
        fp.TDEvaluation(Corridor(mask=lambda cell: [cell > 0, 1]), policy, discount=1).train(steps=9)


def test_another_policys_steps_are_refused():
    with pytest.raises(fp.InputError, match='never takes action "0" in state "2"'):
        fp.MonteCarloEvaluation(Corridor(), [1] * 4, discount=1).observe(2, 0, -1, 1)


@pytest.mark.parametrize("kind", [fp.Sarsa, fp.TDEvaluation])
@pytest.mark.parametrize("option", [{"step_size": 0}, {"trace_decay": 1.5}, {"trace_decay": float("nan")}])
def test_bad_options(kind, option):
    with pytest.raises(fp.InputError, match=next(iter(option))):
        kind(Corridor(), discount=1, **option)
