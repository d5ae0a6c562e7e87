"""Agents over features: their inner loops beside NumPy's, and what they learn with no tuning.

python benchmarks/features.py [loops] [returns]
"""

import sys
from time import process_time

import gymnasium
import numpy as np

import foreplan as fp

DISCOUNT = 0.99


def numpy_replay(rows, after, log, updates):
    weights, rng = np.zeros((rows.max() + 1 + after.max(), 3)), np.random.default_rng(0)
    for at in rng.integers(len(rows), size=updates).tolist():
        active, action = rows[at], log.choices[at]
        ahead = 0 if log.terminated[at] else weights[after[at]].sum(axis=0).max()
        error = log.rewards[at] + DISCOUNT * ahead - weights[active, action].sum()
        weights[active, action] += 0.3 / len(active) * error


def numpy_sarsa(rows, size, log, steps):
    weights, traces = np.zeros((size, 3)), np.zeros((size, 3))
    for at in range(steps - 1):
        active, action = rows[at], log.choices[at]
        error = log.rewards[at] + DISCOUNT * weights[rows[at + 1], log.choices[at + 1]].sum()
        error -= weights[active, action].sum()
        traces *= DISCOUNT * 0.9
        traces[active, action] = 1
        weights += 0.1 / len(active) * error * traces


def rate(work, count):
    best = np.inf
    for _ in range(3):
        started = process_time()
        work()
        best = min(best, process_time() - started)
    return count / best


def loops():
    """On one log of random steps. Our times include encoding the states, and NumPy's do not."""
    print("task, features, loop, NumPy's updates a second, ours, ratio")
    for name in "MountainCar-v0", "Acrobot-v1":
        env = gymnasium.make(name)
        log, tiles = (
            fp.LinearModel().fit(env, steps=20_000).transitions,
            fp.Replay(env, discount=DISCOUNT).features,
        )
        rows, after = tiles.encode(log.states)[0], tiles.encode(log.next_states)[0]
        theirs = rate(lambda: numpy_replay(rows, after, log, 20_000), 20_000)  # noqa: B023
        ours = rate(lambda: fp.Replay(env, discount=DISCOUNT).learn_from(log), 33 * len(log))  # noqa: B023
        print(f"{name} {tiles.size:,} replay {theirs:,.0f} {ours:,.0f} {ours / theirs:.0f}")
        theirs = rate(lambda: numpy_sarsa(rows, tiles.size, log, 1_000), 1_000)  # noqa: B023
        ours = rate(lambda: fp.LinearSarsa(env, discount=DISCOUNT, step_size=0.1).learn_from(log), len(log))  # noqa: B023
        print(f"{name} {tiles.size:,} Sarsa(0.9) {theirs:,.0f} {ours:,.0f} {ours / theirs:.0f}")


def mean_return(name, policy, episodes=30):
    env, total = gymnasium.make(name), 0
    for seed in range(episodes):
        observation, over = env.reset(seed=10**6 + seed)[0], False
        while not over:
            observation, reward, terminated, truncated, _ = env.step(policy.action(observation))
            total, over = total + reward, terminated or truncated
    return total / episodes


def returns():
    print(
        "task, agent, the greedy policy's mean return after 20,000 steps: median, worst and best of the seeds"
    )
    tasks = [(name, "auto", 9) for name in ("MountainCar-v0", "CartPole-v1", "Acrobot-v1")]
    for name, agent, seeds in tasks + [
        ("MountainCar-v0", agent, 3) for agent in ("linear-dyna", "sarsa", "q-learning")
    ]:
        agents = (
            fp.train(name, discount=DISCOUNT, steps=20_000, seed=100 + seed, agent=agent)
            for seed in range(seeds)
        )
        means = [mean_return(name, each.policy) for each in agents]
        print(f"{name} {agent} {np.median(means):.0f} {min(means):.0f} {max(means):.0f}", flush=True)


if __name__ == "__main__":
    for part in loops, returns:
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
