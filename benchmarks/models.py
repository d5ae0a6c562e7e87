"""Search in a Gaussian model learned from 2,000 random steps, and act in the real environment.

python benchmarks/models.py [--seeds 5] [--episodes 4] [--simulations 1000] [ENV ...]
"""

import argparse
from time import perf_counter

import gymnasium
import numpy as np

import foreplan as fp


def play(env, choose, seed):
    observation, total, over = env.reset(seed=seed)[0], 0.0, False
    while not over:
        observation, reward, terminated, truncated, _ = env.step(choose(observation))
        total, over = total + reward, terminated or truncated
    return total


def control(name, seeds, episodes, simulations):
    env, searched, at_random, endings = gymnasium.make(name), [], [], []
    for seed in range(seeds):
        model = fp.GaussianModel().fit(env, steps=2_000, seed=seed)
        searcher, rng = fp.MCTS(model, discount=0.99, seed=seed), np.random.default_rng(seed)
        starts = range(1_000 + seed * episodes, 1_000 + (seed + 1) * episodes)

        def search(observation, searcher=searcher):
            return searcher.search(observation, simulations=simulations).action

        searched.append(np.mean([play(env, search, start) for start in starts]))
        at_random += [play(env, lambda _, rng=rng: rng.integers(env.action_space.n), at) for at in starts]
        endings.append(int(model.transitions.terminated.sum()))
    print(
        f"{name}: mean return {np.mean(searched):.1f}, by seed {np.round(searched).tolist()}; "
        f"random actions {np.mean(at_random):.1f}; endings in the data {endings}",
        flush=True,
    )


class InNumPy:
    """The same model of CartPole as one would write it by hand, without the guard."""

    def __init__(self, model):
        self.means = [model.coefficients(action) for action in (0, 1)]
        self.roots = [np.linalg.cholesky(model.predict(self.start(), at).covariance) for at in (0, 1)]

    def start(self):
        return np.zeros(4)

    def actions(self, state):
        return (0, 1)

    def step(self, state, action, rng):
        slopes, offset = self.means[action]
        state = slopes @ state + offset + self.roots[action] @ rng.standard_normal(4)
        return state, 1.0, abs(state[2]) > 0.2094


def speed():
    model, rates = fp.GaussianModel().fit(gymnasium.make("CartPole-v1")), []
    for simulator in model, InNumPy(model):
        searcher = fp.MCTS(simulator, discount=0.99)
        started = perf_counter()
        simulations = searcher.search(np.zeros(4), seconds=1).simulations
        rates.append(simulations / (perf_counter() - started))
    print(f"MCTS: {rates[0]:,.0f} simulations a second, {rates[0] / rates[1]:.0f} times the model in NumPy")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["CartPole-v1", "Acrobot-v1"])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--episodes", type=int, default=4)
    parser.add_argument("--simulations", type=int, default=1_000)
    options = parser.parse_args()
    for name in options.names:
        control(name, options.seeds, options.episodes, options.simulations)
    speed()
