import numpy as np
import pytest

import foreplan as fp
from foreplan.worlds import DynaMaze


def random_mdp(seed):
    rng = np.random.default_rng(seed)
    return fp.MDP.from_arrays(rng.dirichlet([0.3] * 12, (12, 3)), rng.normal(size=(12, 3)), layout="sat")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("threshold", [1e-9, 1e-2])
def test_an_empty_queue_means_that_the_counted_model_is_solved_within_the_threshold(seed, threshold):
    agent = fp.PrioritizedSweeping(
        random_mdp(seed), discount=0.8, planning_steps=10**6, threshold=threshold, exploration=1
    )
    agent.train(steps=1500)
    exact = fp.solve(agent.model.mdp, discount=0.8, tol=1e-10)
    assert agent.q.max(axis=1) == pytest.approx(exact.values, abs=threshold / (1 - 0.8) + 1e-9)


def test_the_queue_holds_the_true_errors_with_the_largest_first():
    agent = fp.PrioritizedSweeping(
        random_mdp(0), discount=0.9, planning_steps=2, threshold=0.01, exploration=1
    )
    for _ in range(20):
        agent.train(steps=25)
        steps = agent.brain.experience.steps[: agent.steps]
        pairs = steps["state"] * 3 + steps["action"]
        surprises = steps["reward"] + 0.9 * agent.q.max(axis=1)[steps["after"]] - agent.q.ravel()[pairs]
        errors = np.bincount(pairs, surprises, 36) / np.maximum(np.bincount(pairs, minlength=36), 1)
        queue = agent.brain.queue
        assert queue.errors == pytest.approx(errors, abs=1e-9)
        assert sorted(queue.heap[1 : queue.heap[0] + 1]) == list(np.flatnonzero(abs(errors) > 0.01))
        assert abs(errors[queue.heap[1]]) == pytest.approx(abs(errors).max())
    assert agent.updates <= 2 * agent.steps


def updates_until_nearly_shortest(agent, maze, shortest):
    while True:
        agent.train(episodes=1)
        if fp.evaluate(maze.mdp, agent.policy, discount=0.95).start_value >= 0.95 ** (1.2 * shortest - 1):
            return agent.updates
        assert len(agent.history) < 500


@pytest.mark.parametrize(("scale", "shortest"), [(2, 27), (3, 40)])
def test_it_needs_a_fifth_of_the_updates_of_dyna_q_on_larger_mazes(scale, shortest):
    def total(kind, **options):
        maze = DynaMaze(scale=scale)
        agents = (kind(maze, discount=0.95, planning_steps=5, seed=seed, **options) for seed in range(4))
        return sum(updates_until_nearly_shortest(agent, maze, shortest) for agent in agents)

    assert total(fp.PrioritizedSweeping) <= total(fp.DynaQ, step_size=1) / 5
